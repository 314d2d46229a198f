"""From a table to a design, with an account of all that was set aside."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from stablegraph.bridges.design import Design
from stablegraph.bridges.features import covariate_basis, feature_block
from stablegraph.bridges.transforms import transformed
from stablegraph.core.account import Account
from stablegraph.core.arrays import Array, offsets
from stablegraph.core.errors import InputError, counted, listing, warn
from stablegraph.core.table import Column, Table

LEVELS = 30
COVARIATE_LEVELS = 200
FREE_ROWS = 5
# A group is called skewed when most of its features have a fourth moment above this; a normal one has 3.
_HEAVY_TAILS = 20

_CONSTANT = "constant"
_RARE = "rarely present"
_WORDY = "text of too many levels"
_EXPLAINED = "fixed by the environment or the covariates"


def prepare(
    table: Table, transforms: Mapping[str, str], min_present: float, curved: bool, seed: int
) -> tuple[Design, Account]:
    _check_groups(table, transforms)
    groups = {name: sorted(table.groups[name], key=lambda column: column.name) for name in sorted(table.groups)}
    covariates = sorted(table.covariates, key=lambda column: column.name)
    rows, account = _usable_rows(table)
    rows = _shuffled(rows, table, [column for columns in (*groups.values(), covariates) for column in columns], seed)
    environment_of = table.environment_of[rows]
    basis = _adjustment([_on_rows(column, rows) for column in covariates], curved, environment_of)

    aside: dict[str, list[str]] = {reason: [] for reason in (_CONSTANT, _RARE, _WORDY, _EXPLAINED)}
    blocks, empty, varies, names, signed, group_of = [], [], [], [], [], []
    for index, (group, columns) in enumerate(groups.items()):
        usable = _screened((_on_rows(column, rows) for column in columns), min_present, aside)
        if usable and group in transforms:
            usable = transformed(group, usable, transforms[group])
        for column in usable:
            block = feature_block(column, curved, environment_of, basis)
            if not len(block):
                aside[_EXPLAINED].append(column.name)
                continue
            blocks.append(block)
            empty.append(np.isnan(column.values))
            varies.append(_varies(column.values, environment_of, len(table.environments)))
            names.append(column.name)
            signed.append(column.levels is None or len(block) == 1)
            group_of.append(index)
        if group not in transforms and not curved:
            numeric = {column.name for column in usable if column.levels is None}
            account = account.extended(
                *_skew_notes(group, [b for b, n in zip(blocks, names, strict=True) if n in numeric])
            )

    reasons = [f"Set aside as {reason}: {listing(found)}." for reason, found in aside.items() if found]
    if len(set(group_of)) < 2:
        lost = [group for index, group in enumerate(groups) if index not in group_of]
        raise InputError(" ".join([f"Links need two groups, but no variable is left in {listing(lost)}.", *reasons]))
    if aside[_WORDY]:
        warn(
            f"{listing(aside[_WORDY])}: text with over {LEVELS} levels, or with hardly a repeated value, can't be a "
            "variable. Name ids with --id, mend stray text among numbers, or merge rare levels."
        )
    holes = np.array(empty)
    counts = {f"variables set aside as {reason}": len(found) for reason, found in aside.items() if found}
    counts |= {"rows fitted": len(rows), "variables fitted": len(names)}
    if holes.any():
        counts["empty cells among them"] = int(holes.sum())
        reasons.append("An empty cell counts as its environment's mean in the fit, and its row is left out of tests.")
    design = Design(
        values=np.ascontiguousarray(np.concatenate(blocks).T),
        starts=offsets(np.array([len(block) for block in blocks])),
        names=tuple(names),
        group_of=np.unique(group_of, return_inverse=True)[1],
        signed=np.array(signed),
        empty=holes if holes.any() else None,
        varies=np.array(varies),
        environment_of=environment_of,
        adjusted=len(basis),
    )
    return design, account.extended(*reasons, counts=counts)


def _check_groups(table: Table, transforms: Mapping[str, str]) -> None:
    if len(table.groups) < 2:
        raise InputError("Links join two groups, but there is only one. Give --groups, or a table for each group.")
    if unknown := [group for group in transforms if group not in table.groups]:
        raise InputError(f"--transform names {listing(unknown)}, but the groups are {listing(table.groups)}.")


def _on_rows(column: Column, rows: Array) -> Column:
    return replace(column, values=column.values[rows])


def _usable_rows(table: Table) -> tuple[Array, Account]:
    """A row needs all its covariates, and another row of its environment to be compared with."""
    known = np.ones(len(table), bool)
    for column in table.covariates:
        known &= ~np.isnan(column.values)
    sizes = np.bincount(table.environment_of[known], minlength=len(table.environments))
    paired = known & (sizes[table.environment_of] > 1)
    account = table.account
    for caption, lost in (("with an empty covariate", ~known), ("alone in their environment", known & ~paired)):
        if lost.any():
            account = account.extended(counts={f"rows set aside {caption}": int(lost.sum())})
            warn(f"Set aside {lost.sum():,} of {counted(len(table), 'row')} {caption}.")
    if paired.sum() - (sizes > 1).sum() < FREE_ROWS:
        raise InputError(
            f"{counted(int(paired.sum()), 'usable row')} in {counted(int((sizes > 1).sum()), 'environment')} "
            f"can't show a link. It takes at least {FREE_ROWS} more rows than environments: add rows, or choose a "
            "coarser --env."
        )
    return np.flatnonzero(paired), account


def _shuffled(rows: Array, table: Table, columns: Sequence[Column], seed: int) -> Array:
    """The rows in a random order that depends on what they hold, but not on where they stood or on their units."""
    key = _alphabetical(table.environments)[table.environment_of[rows]]
    for column in columns:
        values = np.nan_to_num(column.values[rows], nan=-1 if column.levels else -np.inf)
        if column.levels:
            values = np.append(_alphabetical(column.levels), -1)[values.astype(int)]
        distinct, key = np.unique(key * len(rows) + np.unique(values, return_inverse=True)[1], return_inverse=True)
        if len(distinct) == len(rows):
            break
    return np.random.default_rng(seed).permutation(rows[np.argsort(key)])


def _alphabetical(names: Sequence[str]) -> Array:
    return np.argsort(np.argsort(np.array(names, dtype=object)))


def _level_count(column: Column) -> int:
    return 0 if column.levels is None else len(np.unique(column.values[~np.isnan(column.values)]))


def _adjustment(covariates: Sequence[Column], curved: bool, environment_of: Array) -> Array:
    for column in covariates:
        if (levels := _level_count(column)) > COVARIATE_LEVELS:
            raise InputError(
                f"--adjust '{column.name}' is text with {levels:,} levels, past the limit of {COVARIATE_LEVELS}. "
                "Give it as --env, or merge levels."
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


def _skew_notes(group: str, blocks: Sequence[Array]) -> list[str]:
    heavy = sum(np.mean(np.square(np.square(block))) > _HEAVY_TAILS for block in blocks)
    if 2 * heavy <= len(blocks):
        return []
    return [f"A few extreme rows dominate most variables of '{group}'. Consider --transform and --min-present."]
