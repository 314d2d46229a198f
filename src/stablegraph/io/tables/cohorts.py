"""`env='@folder'`: each cohort's tables are read apart, and then stacked. Variables match by name."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stablegraph.data.account import Account
from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, counted, holding_warnings, listing, warn
from stablegraph.data.table import Column, Table
from stablegraph.io.formats.inputs import is_path, list_files, stem
from stablegraph.io.tables.reader import read_table

PER_FOLDER = "@folder"
_PER_COHORT = ("variables", "groups")  # counts of the account that don't add up


def read_cohorts(tables: Any, groups: Any, covariates: Any, **keywords: Any) -> Table:
    """`tables` are files or folders, or a mapping from each cohort's name to its tables, as `read_table` takes them."""
    if isinstance(tables, Mapping):
        tables_of = {str(name): own for name, own in tables.items()}
        covariates_of = _covariates(covariates, dict.fromkeys(tables_of))
    else:
        tables_of, covariates_of = _by_folder(tables, covariates)
    if len(tables_of) < 2:
        raise InputError(f"`env='{PER_FOLDER}'` needs a folder for each cohort, and found only {listing(tables_of)}.")
    cohorts = {}
    for name, own in tables_of.items():
        try:
            with holding_warnings() as warnings:
                cohorts[name] = read_table(own, groups, within=True, covariates=covariates_of[name], **keywords)
        except InputError as fault:
            raise InputError(f"In the cohort '{name}': {fault}") from fault
        for warning in warnings:
            warn(f"In the cohort '{name}': {warning}")
    return _stacked(cohorts)


def _by_folder(tables: Any, covariates: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each cohort's tables by their group, and its covariates."""
    files = [Path(file).absolute() for file in list_files(tables) if isinstance(file, Path)]
    if not files:
        raise InputError(f"`env='{PER_FOLDER}'` reads folders on this machine. Copy the files there.")
    folders = list(dict.fromkeys(file.parent for file in files))
    if repeated := [name for name, count in Counter(folder.name for folder in folders).items() if count > 1]:
        raise InputError(f"Each folder names its cohort, and several are called {listing(repeated)}. Rename them.")
    covariates_of = _covariates(covariates, {folder.name: folder for folder in folders})
    of_covariates = {Path(own).absolute() for own in covariates_of.values() if is_path(own)}
    tables_of: dict[str, dict[str, Path]] = {folder.name: {} for folder in folders}
    for file in files:
        if file not in of_covariates and tables_of[file.parent.name].setdefault(stem(file), file) != file:
            raise InputError(f"{file.parent} has two tables called '{stem(file)}'. Name the files to read.")
    return tables_of, covariates_of


def _covariates(covariates: Any, folders: Mapping[str, Path | None]) -> dict[str, Any]:
    """By cohort: as given, or else the file of that name in each folder, or else one table for all."""
    if isinstance(covariates, Mapping):
        if lacking := [name for name in folders if name not in covariates]:
            raise InputError(f"`covariates` has no table for {listing(lacking)}. Give each cohort one.")
        return dict(covariates)
    if is_path(covariates):
        own = {name: folder / Path(covariates).name for name, folder in folders.items() if folder is not None}
        found = [name for name, file in own.items() if file.exists()]
        if len(found) == len(folders):
            return own
        if found:
            raise InputError(f"Only {listing(found)} has a file '{Path(covariates).name}'. Give each cohort its own.")
    return dict.fromkeys(folders, covariates)


def _stacked(cohorts: Mapping[str, Table]) -> Table:
    tables = list(cohorts.values())
    sizes = [len(table) for table in tables]
    variables, labels = _variables(cohorts)
    shares = [len(own) for own in variables.values()]
    if max(shares) < 2:
        examples = "; ".join(f"'{name}' has {listing(_names(table), 3)}" for name, table in cohorts.items())
        raise InputError(f"No variable is in two cohorts: {examples}. Give their files and columns the same names.")

    # A name that two groups have takes its group before it, as in one cohort.
    uses = Counter(name for _, name in variables)
    name_of = {(group, name): f"{group}:{name}" if uses[name] > 1 else name for group, name in variables}
    groups: dict[str, list[Column]] = {}
    for (group, name), own in variables.items():
        groups.setdefault(group, []).append(_stacked_column(name_of[group, name], own, cohorts))

    # Each cohort has its own slopes, since a covariate's units and effects may differ.
    covariates = [_only_in(name, column, cohorts) for name, table in cohorts.items() for column in table.covariates]
    sides = {table.sides for table in tables}
    if len(sides) > 1:
        raise InputError(f"The cohorts have other sides of `contrast`: {listing(map(' and '.join, sorted(sides)))}.")
    return Table(
        {group: tuple(columns) for group, columns in groups.items()},
        environments=tuple(cohorts),
        environment_of=np.repeat(np.arange(len(tables), dtype=np.int32), sizes),
        covariates=tuple(covariates),
        account=_account(cohorts, shares, len(groups)),
        subject_of=_joined(tables, lambda table: table.subject_of, apart=True),
        sides=sides.pop(),
        side_of=_joined(tables, lambda table: table.side_of),
        labels={name_of[variable]: label for variable, label in labels.items()},
        environment_noun="cohort",
        source_name=", ".join(cohorts),
        rows_read=sum(table.rows_read for table in tables),
        place_of=_joined(tables, lambda table: table.places, apart=True),
        ids=tuple(f"{name}/{table.row_name(row)}" for name, table in cohorts.items() for row in range(len(table))),
        time_of=_joined(tables, lambda table: table.time_of),
        own_units=True,
        unnamed=tuple(
            replace(each, column=_stacked_column(each.column.name, {name: each.column}, cohorts))
            for name, table in cohorts.items()
            for each in table.unnamed
        ),
    )


def _names(table: Table) -> list[str]:
    return [f"{group}: {column.name}" for group, columns in table.groups.items() for column in columns]


def _variables(
    cohorts: Mapping[str, Table],
) -> tuple[dict[tuple[str, str], dict[str, Column]], dict[tuple[str, str], str]]:
    """By group and name: the column of each cohort that has it, and any label."""
    variables: dict[tuple[str, str], dict[str, Column]] = {}
    labels = {}
    for cohort, table in cohorts.items():
        for group, columns in table.groups.items():
            for column in columns:
                variable = group, column.name.removeprefix(f"{group}:")
                variables.setdefault(variable, {})[cohort] = column
                if column.name in table.labels:
                    labels[variable] = table.labels[column.name]
    return variables, labels


def _stacked_column(name: str, column_of: Mapping[str, Column], cohorts: Mapping[str, Table]) -> Column:
    """It is empty in the cohorts that lack it."""
    column_of = {cohort: column for cohort, column in column_of.items() if not np.isnan(column.values).all()}
    worded = [cohort for cohort, column in column_of.items() if column.levels is not None]
    if 0 < len(worded) < len(column_of):
        raise InputError(f"'{name}' holds text in {listing(worded)}, and numbers elsewhere. Write it alike.")
    levels = tuple(dict.fromkeys(level for column in column_of.values() for level in column.levels or ()))
    parts = []
    for cohort, table in cohorts.items():
        column = column_of.get(cohort)
        values = np.full(len(table), np.nan) if column is None else column.values.copy()
        if column is not None and column.levels is not None:
            seen = ~np.isnan(values)
            values[seen] = np.array([levels.index(level) for level in column.levels])[values[seen].astype(int)]
        parts.append(values)
    return Column(name, np.concatenate(parts), levels if worded else None)


def _only_in(cohort: str, covariate: Column, cohorts: Mapping[str, Table]) -> Column:
    """It is constant in the other cohorts, and so explains nothing there."""
    usual = covariate.values[~np.isnan(covariate.values)][:1].sum()
    parts = [covariate.values if name == cohort else np.full(len(table), usual) for name, table in cohorts.items()]
    return replace(covariate, values=np.concatenate(parts))


def _joined(tables: Sequence[Table], field: Callable[[Table], Array | None], apart: bool = False) -> Array | None:
    """The cohorts' values in turn. Numbers that must stay `apart` go on from the last cohort's."""
    parts = [part for part in map(field, tables) if part is not None]
    if not parts:
        return None
    starts = np.cumsum([0, *(part.max() + 1 for part in parts[:-1])]) if apart else [0] * len(parts)
    return np.concatenate([part + start for part, start in zip(parts, starts, strict=True)])


def _account(cohorts: Mapping[str, Table], shares: Sequence[int], groups: int) -> Account:
    """`shares` has, for each variable, the number of cohorts that have it."""
    counts: Counter[str] = Counter()
    for table in cohorts.values():
        counts.update({caption: count for caption, count in table.account.counts.items() if caption not in _PER_COHORT})
    matched = {
        "variables": len(shares),
        "variables in every cohort": shares.count(len(cohorts)),
        "variables in one cohort only": shares.count(1),
        "groups": groups,
        "environments": len(cohorts),
    }
    notes = [f"In the cohort '{name}': {note}" for name, table in cohorts.items() for note in table.account.notes]
    uses = Counter(id for table in cohorts.values() for id in table.ids)
    if recurring := [id for id, count in uses.items() if count > 1]:
        notes.append(
            f"{counted(len(recurring), 'id')} recur in several cohorts, and count as different samples: "
            f"{listing(recurring, 3)}. If they are the same people, keep them in one cohort."
        )
    return Account({**counts, **matched}, tuple(notes))
