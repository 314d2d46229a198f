"""From a table to a design, with an account of all that was set aside."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stablegraph.bridges.preprocessing.design import Design
from stablegraph.bridges.preprocessing.features import covariate_basis, feature_blocks
from stablegraph.bridges.preprocessing.rows import FREE_ROWS, shuffled, strata, usable_rows
from stablegraph.bridges.preprocessing.slabs import by_slabs, stacked
from stablegraph.bridges.preprocessing.transforms import transformed
from stablegraph.data.account import Account
from stablegraph.data.arrays import Array, offsets
from stablegraph.data.errors import InputError, listing, warn
from stablegraph.data.table import Column, Table

LEVELS = 30
COVARIATE_LEVELS = 200
_HEAVY_TAILS = 20  # a fourth moment; that of a normal variable is 3

_CONSTANT = "constant"
_RARE = "rarely present"
_WORDY = "text of too many levels"
_EXPLAINED = "fixed by the environment or the covariates"


class Prepared(NamedTuple):
    design: Design
    rows: Array  # of the table, in the design's order
    columns: list[Column]  # of the design's variables and rows, after the transforms
    untransformed: dict[str, list[Column]]  # by group: the columns that went into its transform
    covariates: list[Column]
    account: Account


class _Variable(NamedTuple):
    column: Column
    group: str
    block: Array  # features by rows


def prepare(
    table: Table,
    transforms: Mapping[str, str],
    min_present: float | Mapping[str, float],
    curved: bool,
    seed: int,
    within: bool = False,
) -> Prepared:
    """With links `within` the groups, one group is enough."""
    if len(table.groups) < 2 and not within:
        raise InputError(
            "Links join two groups, but there is only one. Give `groups` or a table for each group, or give `within` "
            "for the links inside it."
        )
    shares = min_present if isinstance(min_present, Mapping) else {"*": min_present}
    _check_groups(table, transform=transforms, min_present=shares.keys() - {"*"})
    groups = {name: sorted(table.groups[name], key=lambda column: column.name) for name in sorted(table.groups)}
    covariates = sorted(table.covariates, key=lambda column: column.name)
    rows, account = usable_rows(table)
    rows = shuffled(rows, table, [column for columns in (*groups.values(), covariates) for column in columns], seed)
    environment_of = strata(table)[rows]
    covariates = [_on_rows(column, rows) for column in covariates]
    side_of = None if table.side_of is None else table.side_of[rows]
    basis = _adjustment(covariates, curved, environment_of, side_of)

    aside: dict[str, list[str]] = {reason: [] for reason in (_CONSTANT, _RARE, _WORDY, _EXPLAINED)}
    variables = []
    untransformed = {}
    for group, columns in groups.items():
        usable = _screened(columns, rows, shares.get(group, shares.get("*", 0)), aside)
        untransformed[group] = usable
        if usable and group in transforms:
            usable = transformed(group, usable, transforms[group])
        for column, block in zip(usable, _blocks(usable, curved, environment_of, basis), strict=True):
            if len(block):
                variables.append(_Variable(column, group, block))
            else:
                aside[_EXPLAINED].append(column.name)

    aside = {reason: [table.labels.get(name, name) for name in names] for reason, names in aside.items()}
    account = _with_set_aside(account, aside, list(groups), [variable.group for variable in variables], within)
    if len(rows) < len(table) or any(aside.values()):
        account = account.extended(counts={"rows fitted": len(rows), "variables fitted": len(variables)})
    design = _design(variables, table, rows, len(basis))
    if design.empty is not None:
        account = account.extended(counts={"empty cells": int(design.empty.sum())})
    return Prepared(design, rows, [variable.column for variable in variables], untransformed, covariates, account)


def skewed_groups(prepared: Prepared) -> list[str]:
    """The groups in which a few extreme rows dominate most numeric variables."""
    design = prepared.design
    numeric = np.array([column.levels is None for column in prepared.columns])
    seen = 1 if design.empty is None else 1 - design.empty.mean(axis=1)
    squares = design.values[:, design.indptr[:-1]] ** 2
    heavy = seen * np.mean(squares**2, axis=0) > _HEAVY_TAILS * squares.mean(axis=0) ** 2
    most = 2 * np.bincount(design.group_of, heavy & numeric) > np.bincount(design.group_of, numeric)
    return [design.groups[at] for at in np.flatnonzero(most)]


def _blocks(columns: Sequence[Column], curved: bool, environment_of: Array, basis: Array) -> list[Array]:
    return by_slabs(lambda slab: feature_blocks(columns[slab], curved, environment_of, basis), columns)


def _design(variables: Sequence[_Variable], table: Table, rows: Array, adjusted: int) -> Design:
    columns, groups, blocks = zip(*variables, strict=True)
    widths = np.array([len(block) for block in blocks])
    empty = np.array([np.isnan(column.values) for column in columns])
    return Design(
        values=np.concatenate(blocks).T,
        indptr=offsets(widths),
        names=tuple(column.name for column in columns),
        groups=tuple(sorted(set(groups))),
        group_of=np.unique(np.array(groups, object), return_inverse=True)[1],
        signed=np.array([column.levels is None for column in columns]) | (widths == 1),
        empty=empty if empty.any() else None,
        varies=_varies(columns, table.environment_of[rows], len(table.environments)),
        environment_of=strata(table)[rows],
        adjusted=adjusted,
        subject_of=None if table.subject_of is None else _by_first_row(table.subject_of[rows]),
        side_of=None if table.side_of is None else table.side_of[rows],
    )


def _by_first_row(codes: Array) -> Array:
    """Numbered in the order in which they turn up, so that the order of the input has no effect."""
    _, first_rows, code_of = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows))[code_of]


def _with_set_aside(
    account: Account, aside: Mapping[str, list[str]], groups: list[str], left: list[str], within: bool
) -> Account:
    """`left` has the group of each variable that is left."""
    notes = [f"Set aside as {reason}: {listing(names)}." for reason, names in aside.items() if names]
    if len(left) < 2 and within:
        raise InputError(" ".join([f"A link needs two variables, but {len(left)} can be used.", *notes]))
    if lost := sorted(set(groups) - set(left)):
        if len(set(left)) < 2 and not within:
            raise InputError(" ".join([f"Links need two groups, but no variable is left in {listing(lost)}.", *notes]))
        warn(f"No variable is left in {listing(lost)}.")
    if aside[_WORDY]:
        warn(
            f"Set aside {listing(aside[_WORDY])}: text with over {LEVELS} levels, or with hardly a repeated value, "
            "can't be a variable. Name ids with `id`, or merge rare levels."
        )
    counts = {f"variables set aside: {reason}": len(names) for reason, names in aside.items() if names}
    return account.extended(*notes, counts=counts)


def _check_groups(table: Table, **by_group: Iterable[str]) -> None:
    for keyword, named in by_group.items():
        if unknown := [group for group in named if group not in table.groups]:
            raise InputError(f"`{keyword}` names {listing(unknown)}, but the groups are {listing(table.groups)}.")


def _on_rows(column: Column, rows: Array) -> Column:
    return Column(column.name, column.values[rows], column.levels)


def _level_count(column: Column) -> int:
    return 0 if column.levels is None else len(np.unique(column.values[~np.isnan(column.values)]))


def _adjustment(covariates: Sequence[Column], curved: bool, environment_of: Array, side_of: Array | None) -> Array:
    for column in covariates:
        if (levels := _level_count(column)) > COVARIATE_LEVELS:
            raise InputError(
                f"The covariate '{column.name}' has {levels:,} levels, past the limit of {COVARIATE_LEVELS}. "
                f"Give it as `env`, or merge some. For one slope over numbers, give `adjust='{column.name}:number'`."
            )
    basis = covariate_basis(covariates, curved, environment_of, side_of)
    if len(environment_of) - np.count_nonzero(np.bincount(environment_of)) - len(basis) < FREE_ROWS:
        raise InputError(
            f"Adjusting for {listing(column.name for column in covariates)} uses up nearly all of the "
            f"{len(environment_of):,} rows. Adjust for fewer columns, or for text with fewer levels."
        )
    return basis


def _screened(columns: Sequence[Column], rows: Array, min_present: float, aside: dict[str, list[str]]) -> list[Column]:
    """The columns that can be variables, on these rows. The names of the others are added to `aside`, by reason."""

    def with_reasons(slab: slice) -> Iterable[tuple[Column, str]]:
        own = [_on_rows(column, rows) for column in columns[slab]]
        values = stacked(own)
        levels = np.array(list(map(_level_count, own)))
        seen = np.count_nonzero(~np.isnan(values), axis=1)
        present = seen - np.count_nonzero(values == 0, axis=1) * (levels == 0)
        applies = {
            _CONSTANT: ~(np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)),
            _RARE: present / len(rows) < min_present,
            _WORDY: levels > np.clip(seen / 2, 2, LEVELS),
        }
        return zip(own, np.select(list(applies.values()), list(applies), "").tolist(), strict=True)

    usable = []
    for column, reason in by_slabs(with_reasons, columns):
        if reason:
            aside[reason].append(column.name)
        else:
            usable.append(column)
    return usable


def _varies(columns: Sequence[Column], environment_of: Array, environments: int) -> Array:
    order = np.argsort(environment_of, kind="stable")
    present, starts = np.unique(environment_of[order], return_index=True)

    def in_slab(slab: slice) -> Array:
        values = stacked(columns[slab]).take(order, axis=1)
        return np.asarray(np.fmax.reduceat(values, starts, axis=1) > np.fmin.reduceat(values, starts, axis=1))

    varies = np.zeros((len(columns), environments), bool)
    varies[:, present] = by_slabs(in_slab, columns)
    return varies
