"""Reading tables of variables, with their groups, environments and covariates."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stablegraph.core import limits, progress
from stablegraph.core.account import Account
from stablegraph.core.errors import InputError, counted, listing, warn
from stablegraph.core.table import Column, Table
from stablegraph.io.coded import Coded
from stablegraph.io.columns import Rows, read_columns
from stablegraph.io.environments import ONLY_ENVIRONMENT, Environments
from stablegraph.io.groups import read_groups
from stablegraph.io.inputs import file_names, is_path, list_files, load, single_file, with_header
from stablegraph.io.joining import Keyed, Transposed, join, upright

Place = tuple[int, int]  # a table, and a position in its header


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
    if groups is None and len(named) < 2:
        raise InputError("One table needs --groups, a file of variable,group. Or give several tables, one per group.")
    adjusted = [adjust] if isinstance(adjust, str) else list(dict.fromkeys(adjust))
    environments = Environments(env, date_format)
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
        adjust_places = [_places(keyed, name, "--adjust") for name in adjusted]
        env_places = [] if environments.column is None else _places(keyed, environments.column, "--env")
        taken = set(env_places).union(*adjust_places)
        taken |= {(at, table.position) for at, table in enumerate(keyed) if table.position is not None}
        taken |= {(at, 0) for at, table in enumerate(keyed) if table.source.has_row_names}
        main = dict(zip(named, keyed, strict=False))
        group_of = _group_by_table(main, taken) if pairs is None else _group_by_pairs(main, pairs, taken)
        if len(group_of) > limits.VARIABLES:
            raise InputError(
                f"There are {len(group_of):,} variables, and the limit is {limits.VARIABLES:,}. "
                "Choose some of them with --groups."
            )
        rows, counts = join(keyed, by_position=not any(is_path(part) for part, _, _ in inputs))
        rows, environment, unplaced = _environments(rows, env_places, environments)
        adjusting = [_agreed(rows, places) for places in adjust_places]
        columns, notes = _read(rows, [*group_of, *adjusting])
    grouped = _gather(group_of, columns, keyed)
    counts |= {"set aside: no environment": unplaced}
    counts = {caption: count for caption, count in counts.items() if count}
    counts |= {"rows": len(environment), "variables": sum(map(len, grouped.values())), "groups": len(grouped)}
    if env is not None:
        counts["environments"] = len(environment.values)
    notes += _notes(keyed, id)
    if covariates is not None and not context:
        warn("--covariates supplies columns for --env and --adjust, and neither was given.")
    adjustments = tuple(columns[place] for place in adjusting)
    return Table(grouped, tuple(environment.names()), environment.codes, adjustments, Account(counts, tuple(notes)))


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
    return places or [(len(tables) - 1, tables[-1].source.position(name, option))]


def _agreed(rows: Sequence[Rows], places: Sequence[Place]) -> Place:
    """The column for --env or --adjust. Where several tables have it, they must agree."""
    if len(places) > 1:
        cells = [np.array(rows[at].text([position])[0].column().to_pylist(), object) for at, position in places]
        for (at, position), other in zip(places[:-1], cells, strict=False):
            if (differing := (other != cells[-1]) & (other != "")).any():
                rows[at].refuse(position, differing, f"differs from {rows[places[-1][0]].source.name}. Keep one.")
    return places[-1]


def _group_by_table(tables: Mapping[str, Keyed], taken: set[Place]) -> dict[Place, str]:
    group_of: dict[Place, str] = {}
    for at, (group, table) in enumerate(tables.items()):
        header = table.source.header
        if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
            raise InputError(f"{table.source.name} has several variables named {listing(repeated)}. Rename them.")
        group_of |= {(at, position): group for position in range(len(header)) if (at, position) not in taken}
    return group_of


def _group_by_pairs(tables: Mapping[str, Keyed], pairs: list[tuple[str, str]], taken: set[Place]) -> dict[Place, str]:
    group_of: dict[Place, str] = {}
    absent, reserved = [], []
    sources = [(at, name, table.source) for at, (name, table) in enumerate(tables.items())]
    for variable, group in pairs:
        found = {name: (at, s.position(variable, "--groups")) for at, name, s in sources if s.has(variable)}
        for at, name, source in sources:
            if not found and source.has(bare := variable.removeprefix(f"{name}:")):
                found[name] = at, source.position(bare, "--groups")
        if len(found) > 1 and group not in found:
            raise InputError(
                f"The variable '{variable}' is in the tables {listing(found)}. "
                f"In the groups, say which is meant, as in '{next(iter(found))}:{variable}'."
            )
        if not found:
            absent.append(variable)
        elif (place := found.get(group) or next(iter(found.values()))) in taken:
            reserved.append(variable)
        elif group_of.setdefault(place, group) != group:
            raise InputError(
                f"The variable '{variable}' is in two groups, '{group_of[place]}' and '{group}'. Keep one."
            )
    if not group_of:
        name, columns = sources[0][2].name, listing(filter(None, sources[0][2].header))
        raise InputError(f"The groups name {listing(absent + reserved)}, but {name} has {columns}. Name its columns.")
    if absent:
        warn(f"The groups name {counted(len(absent), 'variable')} that no table has: {listing(absent, 20)}.")
    if reserved:
        warn(f"Not used as variables, since --id, --env or --adjust names them: {listing(reserved)}.")
    return dict(sorted(group_of.items()))


def _environments(rows: list[Rows], places: Sequence[Place], choice: Environments) -> tuple[list[Rows], Coded, int]:
    """The rows that have an environment, their environments, and how many have none."""
    if choice.column is None:
        return rows, Coded.constant(ONLY_ENVIRONMENT, len(rows[0].chosen)), 0
    at, position = _agreed(rows, places)
    (column,) = rows[at].text([position])
    kept = np.flatnonzero(~choice.missing(column))
    if not len(kept):
        raise InputError(f"No row is left: the column '{choice.column}' of --env is empty. Name another.")
    if unplaced := len(column) - len(kept):
        warn(f"Set aside {counted(unplaced, 'row')} with no value in '{choice.column}'.")
    environment = choice.named(column.take(kept))
    choice.warn_if_small(environment.names(), np.bincount(environment.codes), "row")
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


def _gather(
    group_of: dict[Place, str], columns: dict[Place, Column], tables: Sequence[Keyed]
) -> dict[str, tuple[Column, ...]]:
    """Each group's columns, under names that are distinct across groups."""
    uses = Counter(columns[place].name for place in group_of)
    grouped: dict[str, list[Column]] = {}
    for place, group in group_of.items():
        column = columns[place]
        if column.name:
            name = f"{group}:{column.name}" if uses[column.name] > 1 else column.name
            grouped.setdefault(group, []).append(replace(column, name=name))
        elif not np.isnan(column.values).all():
            raise InputError(f"Variable {place[1] + 1} of {tables[place[0]].source.name} has no name. Give it one.")
    names = Counter(column.name for members in grouped.values() for column in members)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(f"Several variables would be named {listing(repeated)}. Rename all but one.")
    if len(grouped) < 2:
        raise InputError(
            f"Bridges need two groups or more, but the variables lie in {listing(grouped) or 'none'}. Check the groups."
        )
    return {group: tuple(members) for group, members in grouped.items()}


def _notes(tables: Sequence[Keyed], id: str | None) -> list[str]:
    notes = []
    for table in tables:
        if isinstance(table.source, Transposed):
            notes.append(f"{table.source.name} has a column per sample, so it was transposed.")
        elif table.position is not None and not table.names_id and (id is not None or len(tables) > 1):
            notes.append(f"The ids of {table.source.name} are its row names.")
    if len(tables) > 1 and all(table.position is None for table in tables):
        notes.append("With no id, the frames were joined row by row.")
    return notes
