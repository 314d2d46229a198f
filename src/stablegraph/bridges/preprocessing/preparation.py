"""From a table to a design, with an account of all that was set aside."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stablegraph.bridges.preprocessing.design import Design
from stablegraph.bridges.preprocessing.features import covariate_basis, feature_block, hidden_variance
from stablegraph.bridges.preprocessing.rows import FREE_ROWS, shuffled, usable_rows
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


class _Variable(NamedTuple):
    name: str
    group: str
    text: bool
    block: Array  # features by rows
    empty: Array
    varies: Array
    hidden: float


def prepare(
    table: Table, transforms: Mapping[str, str], min_present: float, curved: bool, seed: int
) -> tuple[Design, Account]:
    _check_groups(table, transforms)
    groups = {name: sorted(table.groups[name], key=lambda column: column.name) for name in sorted(table.groups)}
    covariates = sorted(table.covariates, key=lambda column: column.name)
    rows, account = usable_rows(table)
    rows = shuffled(rows, table, [column for columns in (*groups.values(), covariates) for column in columns], seed)
    environment_of = table.environment_of[rows]
    basis = _adjustment([_on_rows(column, rows) for column in covariates], curved, environment_of)

    aside: dict[str, list[str]] = {reason: [] for reason in (_CONSTANT, _RARE, _WORDY, _EXPLAINED)}
    variables = []
    for group, columns in groups.items():
        usable = _screened((_on_rows(column, rows) for column in columns), min_present, aside)
        hidden = {column.name: hidden_variance(column) for column in usable}
        for column in transformed(group, usable, transforms[group]) if usable and group in transforms else usable:
            block = feature_block(column, curved, environment_of, basis)
            if len(block):
                varies = _varies(column.values, environment_of, len(table.environments))
                text, empty = column.levels is not None, np.isnan(column.values)
                variables.append(_Variable(column.name, group, text, block, empty, varies, hidden[column.name]))
            else:
                aside[_EXPLAINED].append(column.name)

    account = _with_set_aside(account, aside, list(groups), {variable.group for variable in variables})
    if len(rows) < len(table) or any(aside.values()):
        account = account.extended(counts={"rows fitted": len(rows), "variables fitted": len(variables)})
    if holes := sum(int(variable.empty.sum()) for variable in variables):
        rule = "An empty cell counts as its environment's mean in the fit. The tests for `fdr` leave its row out."
        account = account.extended(rule, counts={"empty cells": holes})
    skewed = [group for group in groups if group not in transforms and not curved and _skewed(variables, group)]
    if skewed:
        account = account.extended(
            f"A few extreme rows dominate most variables of {listing(skewed)}, which hides links. "
            "Consider `transform`, and `min_present` for variables that are mostly zero."
        )
    return _design(variables, environment_of, len(basis)), account


def _design(variables: Sequence[_Variable], environment_of: Array, adjusted: int) -> Design:
    names, groups, text, blocks, empty, varies, hidden = zip(*variables, strict=True)
    widths = np.array([len(block) for block in blocks])
    return Design(
        values=np.ascontiguousarray(np.concatenate(blocks).T),
        starts=offsets(widths),
        names=names,
        group_of=np.unique(np.array(groups, object), return_inverse=True)[1],
        signed=~np.array(text) | (widths == 1),
        empty=np.array(empty) if any(cells.any() for cells in empty) else None,
        hidden=np.array(hidden),
        varies=np.array(varies),
        environment_of=environment_of,
        adjusted=adjusted,
    )


def _with_set_aside(account: Account, aside: Mapping[str, list[str]], groups: list[str], left: set[str]) -> Account:
    notes = [f"Set aside as {reason}: {listing(names)}." for reason, names in aside.items() if names]
    if lost := [group for group in groups if group not in left]:
        if len(left) < 2:
            raise InputError(" ".join([f"Links need two groups, but no variable is left in {listing(lost)}.", *notes]))
        warn(f"No variable is left in {listing(lost)}.")
    if aside[_WORDY]:
        warn(
            f"Set aside {listing(aside[_WORDY])}: text with over {LEVELS} levels, or with hardly a repeated value, "
            "can't be a variable. Name ids with `id`, or merge rare levels."
        )
    counts = {f"variables set aside: {reason}": len(names) for reason, names in aside.items() if names}
    return account.extended(*notes, counts=counts)


def _check_groups(table: Table, transforms: Mapping[str, str]) -> None:
    if len(table.groups) < 2:
        raise InputError("Links join two groups, but there is only one. Give `groups`, or a table for each group.")
    if unknown := [group for group in transforms if group not in table.groups]:
        raise InputError(f"`transform` names {listing(unknown)}, but the groups are {listing(table.groups)}.")


def _on_rows(column: Column, rows: Array) -> Column:
    return replace(column, values=column.values[rows])


def _level_count(column: Column) -> int:
    return 0 if column.levels is None else len(np.unique(column.values[~np.isnan(column.values)]))


def _adjustment(covariates: Sequence[Column], curved: bool, environment_of: Array) -> Array:
    for column in covariates:
        if (levels := _level_count(column)) > COVARIATE_LEVELS:
            raise InputError(
                f"The covariate '{column.name}' is text with {levels:,} levels, past the limit of {COVARIATE_LEVELS}. "
                "Give it as `env`, or merge levels."
            )
    basis = covariate_basis(covariates, curved, environment_of)
    if len(environment_of) - np.count_nonzero(np.bincount(environment_of)) - len(basis) < FREE_ROWS:
        raise InputError(
            f"Adjusting for {listing(column.name for column in covariates)} uses up nearly all of the "
            f"{len(environment_of):,} rows. Adjust for fewer columns, or for text with fewer levels."
        )
    return basis


def _screened(columns: Iterable[Column], min_present: float, aside: dict[str, list[str]]) -> list[Column]:
    """The columns that can be variables. The names of the others are added to `aside`, by reason."""
    usable = []
    for column in columns:
        seen = column.values[~np.isnan(column.values)]
        present = np.count_nonzero(seen) if column.levels is None else len(seen)
        if not len(seen) or seen.min() == seen.max():
            aside[_CONSTANT].append(column.name)
        elif present / len(column.values) < min_present:
            aside[_RARE].append(column.name)
        elif _level_count(column) > min(LEVELS, max(2, len(seen) / 2)):
            aside[_WORDY].append(column.name)
        else:
            usable.append(column)
    return usable


def _varies(values: Array, environment_of: Array, environments: int) -> Array:
    seen = ~np.isnan(values)
    any_value = np.zeros(environments)
    any_value[environment_of[seen]] = values[seen]
    return np.bincount(environment_of, seen & (values != any_value[environment_of]), environments) > 0


def _skewed(variables: Sequence[_Variable], group: str) -> bool:
    seen = [each.block[0, ~each.empty] for each in variables if each.group == group and not each.text]
    return 2 * sum(
        bool(np.mean(np.square(values**2)) > _HEAVY_TAILS * np.mean(values**2) ** 2) for values in seen
    ) > len(seen)
