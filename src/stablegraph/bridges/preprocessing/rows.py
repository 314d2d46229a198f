"""Which rows are fitted, and in what order."""

from collections.abc import Sequence

import numpy as np

from stablegraph.data.account import Account
from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, counted, warn
from stablegraph.data.table import Column, Table

FREE_ROWS = 5


def usable_rows(table: Table) -> tuple[Array, Account]:
    """A row needs all its covariates, and another row of its environment to be compared with."""
    known = np.ones(len(table), bool)
    for column in table.covariates:
        known &= ~np.isnan(column.values)
    sizes = np.bincount(table.environment_of[known], minlength=len(table.environments))
    paired = known & (sizes[table.environment_of] > 1)
    account = table.account
    for caption, lost in (("with an empty covariate", ~known), ("alone in their environment", known & ~paired)):
        if lost.any():
            account = account.extended(counts={f"set aside: rows {caption}": int(lost.sum())})
            warn(f"Set aside {lost.sum():,} of {counted(len(table), 'row')} {caption}.")
    if paired.sum() - (sizes > 1).sum() < FREE_ROWS:
        raise InputError(
            f"{counted(int(paired.sum()), 'usable row')} in {counted(int((sizes > 1).sum()), 'environment')} "
            f"can't show a link. It takes at least {FREE_ROWS} more rows than environments: add rows, or choose a "
            "coarser `env`."
        )
    return np.flatnonzero(paired), account


def shuffled(rows: Array, table: Table, columns: Sequence[Column], seed: int) -> Array:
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
