"""Reading tables of variables, with their groups, environments and covariates."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from stablegraph.data import limits
from stablegraph.data.account import Account
from stablegraph.data.errors import InputError, counted, warn
from stablegraph.data.table import Column, Table
from stablegraph.io.cells.dictionary import DictionaryArray, codes, constant, select
from stablegraph.io.environments import ONLY_ENVIRONMENT, EnvironmentColumn
from stablegraph.io.formats.inputs import file_names, is_path, list_files, load, single_file, with_header
from stablegraph.io.tables.columns import Rows, read_columns
from stablegraph.io.tables.groups import Place, gather, group_by_pairs, group_by_table, read_groups
from stablegraph.io.tables.joining import join
from stablegraph.io.tables.orientation import Keyed, Transposed, upright
from stablegraph.runtime import progress


def read_table(
    tables: Any,
    groups: Any = None,
    *,
    id: str | None = None,
    covariates: Any = None,
    env: str | None = None,
    adjust: Iterable[str] = (),
    encoding: str = "utf-8",
    sheet: str | None = None,
    date_format: str | None = None,
) -> Table:
    """Read a path or frame, a list of paths, or a mapping of group name to path or frame, joined on `id`.

    `groups` is a `variable,group` file or frame, or a mapping in either direction; without it, each table is a group.
    Nothing is transformed or filled in.
    """
    named = _named(tables)
    if not named:
        raise InputError("No table was given. Give a path or a data frame.")
    if groups is None and len(named) < 2:
        raise InputError("One table needs `groups`, a file of variable,group. Or give several tables, one per group.")
    adjusted = [adjust] if isinstance(adjust, str) else list(dict.fromkeys(adjust))
    environments = EnvironmentColumn(env, date_format)
    context = [*adjusted, *([environments.column] if environments.column else [])]
    with progress.step("Reading tables"):
        pairs = None if groups is None else read_groups(groups, encoding, sheet)
        variables = [variable for variable, _ in pairs or ()]
        inputs: list[tuple[Any, str, str | None]]
        inputs = [(part, f"The frame '{name}'" if name else "The data frame", None) for name, part in named.items()]
        if covariates is not None:
            part = single_file(covariates) if is_path(covariates) else covariates
            inputs.append((part, "The frame of covariates", "covariates"))
        keyed = []
        for part, title, companion in inputs:
            wanted = [id] if id is not None else context if companion else variables
            keyed.append(Keyed(with_header(load(part, encoding, sheet, title, companion), str(part), wanted), id))
        keyed = upright(keyed, variables)
        adjust_places = [_places(keyed, name, "`adjust`") for name in adjusted]
        env_places = [] if environments.column is None else _places(keyed, environments.column, "`env`")
        taken = set(env_places).union(*adjust_places)
        taken |= {(at, table.position) for at, table in enumerate(keyed) if table.position is not None}
        taken |= {(at, 0) for at, table in enumerate(keyed) if table.source.has_row_names}
        main = dict(zip(named, keyed, strict=False))
        group_of = group_by_table(main, taken) if pairs is None else group_by_pairs(main, pairs, taken)
        if len(group_of) > limits.VARIABLES:
            raise InputError(
                f"There are {len(group_of):,} variables, and the limit is {limits.VARIABLES:,}. "
                "Choose some of them with `groups`."
            )
        rows, counts = join(keyed, id, frames=not any(is_path(part) for part, _, _ in inputs))
        rows, environment, unplaced = _environments(rows, env_places, environments)
        adjusting = [_agreed(rows, places) for places in adjust_places]
        columns, notes = _read(rows, [*group_of, *adjusting])
    grouped = gather(group_of, columns, keyed)
    counts |= {"set aside: no environment": unplaced}
    counts = {caption: count for caption, count in counts.items() if count}
    counts |= {"rows": len(environment), "variables": sum(map(len, grouped.values())), "groups": len(grouped)}
    if env is not None:
        counts["environments"] = len(environment.dictionary)
    notes += _notes(keyed, id)
    if covariates is not None and not context:
        warn("`covariates` supplies columns for `env` and `adjust`, and neither was given.")
    adjustments = tuple(columns[place] for place in adjusting)
    return Table(
        grouped,
        tuple(environment.dictionary.to_pylist()),
        codes(environment).astype(np.int32),
        adjustments,
        Account(counts, tuple(notes)),
    )


def _named(tables: Any) -> dict[str, Any]:
    if isinstance(tables, Mapping):
        return {str(name): single_file(part) if is_path(part) else part for name, part in tables.items()}
    if isinstance(tables, list | tuple) and not all(map(is_path, tables)):
        raise InputError('Give several data frames as a mapping that names them: {"genes": genes, "lipids": lipids}.')
    if is_path(tables) or isinstance(tables, list | tuple):
        files = list_files(tables)
        return dict(zip(file_names(files), files, strict=True))
    return {"": tables}


def _places(tables: Sequence[Keyed], name: str, option: str) -> list[Place]:
    """Every table's column of that name. There must be one."""
    places = [(at, table.source.position(name, option)) for at, table in enumerate(tables) if table.source.has(name)]
    if not places:
        raise tables[-1].source.lacks(name, option)
    return places


def _agreed(rows: Sequence[Rows], places: Sequence[Place]) -> Place:
    """The column for `env` or `adjust`. Where several tables have it, they must agree."""
    if len(places) > 1:
        cells = [np.array(rows[at].text([position])[0].to_pylist(), object) for at, position in places]
        for (at, position), other in zip(places[:-1], cells, strict=False):
            if (differing := (other != cells[-1]) & (other != "")).any():
                rows[at].refuse(position, differing, f"differs from {rows[places[-1][0]].source.name}. Keep one.")
    return places[-1]


def _environments(
    rows: list[Rows], places: Sequence[Place], choice: EnvironmentColumn
) -> tuple[list[Rows], DictionaryArray, int]:
    """The rows that have an environment, their environments, and how many have none."""
    if choice.column is None:
        return rows, constant(ONLY_ENVIRONMENT, len(rows[0].chosen)), 0
    at, position = _agreed(rows, places)
    (column,) = rows[at].text([position])
    kept = np.flatnonzero(~choice.missing(column))
    if not len(kept):
        raise InputError(f"No row is left: the column '{choice.column}' of `env` is empty. Name another.")
    if unplaced := len(column) - len(kept):
        warn(f"Set aside {counted(unplaced, 'row')} with no value in '{choice.column}'.")
    environment = choice.named(select(column, kept))
    if "NA" in environment.dictionary.to_pylist():
        warn(f"'NA' in '{choice.column}' was read as the name of an environment. If it means missing, empty the cells.")
    choice.warn_if_unsuitable(environment.dictionary.to_pylist(), np.bincount(codes(environment)), "row")
    return [part.take(kept) for part in rows], environment, unplaced


def _read(rows: Sequence[Rows], places: Sequence[Place]) -> tuple[dict[Place, Column], list[str]]:
    columns: dict[Place, Column] = {}
    notes = []
    for at, part in enumerate(rows):
        own = [place for place in dict.fromkeys(places) if place[0] == at]
        read, noted = read_columns(part, [position for _, position in own])
        columns |= dict(zip(own, read, strict=True))
        notes += noted
    return columns, notes


def _notes(tables: Sequence[Keyed], id: str | None) -> list[str]:
    notes = []
    for table in tables:
        if isinstance(table.source, Transposed):
            notes.append(f"{table.source.name} has a column per sample, so it was transposed.")
        elif table.position is not None and not table.names_id and (id is not None or len(tables) > 1):
            notes.append(f"The ids of {table.source.name} are its row names.")
            if len(tables) > 1 and table.side == [str(row + 1) for row in range(len(table.side))]:
                warn(f"{table.source.name} was joined on its row names, 1, 2, 3 and so on. Check that these are ids.")
    if len(tables) > 1 and all(table.position is None for table in tables):
        notes.append("With no id, the frames were joined row by row.")
    return notes
