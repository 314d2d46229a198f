"""Which variable belongs to which group."""

from collections.abc import Mapping
from typing import Any

from stablegraph.core.errors import InputError, listing, warn
from stablegraph.io.columns import read_text
from stablegraph.io.inputs import is_path, load, single_file, with_header


def read_groups(groups: Any, encoding: str, sheet: str | None) -> list[tuple[str, str]]:
    """Distinct (variable, group) pairs, from a file, a frame, or a mapping in either direction."""
    if isinstance(groups, Mapping) or (hasattr(groups, "items") and not hasattr(groups, "columns")):
        pairs = [pair for key, value in groups.items() for pair in _pairs(key, value)]
    else:
        pairs = _from_table(single_file(groups) if is_path(groups) else groups, encoding, sheet)
    pairs = list(dict.fromkeys((variable.strip(), group.strip()) for variable, group in pairs))
    if ungrouped := [variable for variable, group in pairs if variable and not group]:
        warn(f"Left out, since their group is empty: {listing(ungrouped)}.")
    if nameless := [group for variable, group in pairs if group and not variable]:
        warn(f"The groups hold a line with no variable, for {listing(nameless)}.")
    pairs = [pair for pair in pairs if all(pair)]
    if not pairs:
        raise InputError("The groups name no variable. Give one line of variable,group for each.")
    return pairs


def _pairs(key: Any, value: Any) -> list[tuple[str, str]]:
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        return [(str(key), "" if value is None or value != value else str(value))]
    return [(str(variable), str(key)) for variable in value]


def _from_table(table: Any, encoding: str, sheet: str | None) -> list[tuple[str, str]]:
    wanted = ("variable", "group")
    source = with_header(load(table, encoding, sheet, "The frame of groups", companion="groups"), str(table), wanted)
    if not all(map(source.has, wanted)):
        raise InputError(
            f"{source.name} needs the header variable,group, but starts with {listing(filter(None, source.header))}. "
            "Add that header, or rename the columns."
        )
    variables, groups = read_text(source, [source.position(name, "--groups") for name in wanted])
    return list(zip(variables.column().to_pylist(), groups.column().to_pylist(), strict=True))
