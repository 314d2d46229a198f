"""What a cell probably held, if it is empty or only known to lie below a detection limit.

A variable that is held fixed needs a value in every row. All arrays are columns by rows.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from stablegraph.bridges.preprocessing.design import Design
from stablegraph.bridges.preprocessing.slabs import centred
from stablegraph.data.arrays import Array

# A hub that is mostly below its limit settles slowly. Until it has, it is only partly held fixed and links its effects.
_LIMIT_ROUNDS = 24
_PCA_ROUNDS = 6  # further rounds change next to nothing
# Cells that are empty at random settle in a few rounds. Those that are empty because of other values take dozens.
_MOST_EM_ROUNDS = 200
_SETTLED = 0.02  # the largest move of a correlation in one round, in standard errors
_PRIOR_ROWS = 5  # of unrelated columns. They keep equal columns invertible, and EM from fitting its own guesses
_SLAB = 2**21


def amounts_below_limits(
    columns: Array, usable: Array, limits: Mapping[int, Array], design: Design
) -> dict[int, Array]:
    """By column: what its amounts below a detection limit add to it, as the other `usable` columns show them.

    `limits` has a column's limit in the rows that are below it, and NaN elsewhere. Each result ends in a made-up row
    of its own, with the variance that the expected amounts lack. Without that, the chance correlations that they were
    filled from would look like links. With few rows, only a column's own group is asked, or none.
    """
    group_of = np.repeat(design.group_of, design.widths)[usable]
    pools = [usable] if 2 * len(usable) <= design.free else [usable[group_of == group] for group in np.unique(group_of)]
    added: dict[int, Array] = {}
    for pool in pools:
        limited = np.flatnonzero(np.isin(pool, list(limits)))
        if not len(limited) or 2 * len(pool) > design.free:
            continue
        limit = np.array([limits[column] for column in pool[limited].tolist()])
        amounts, lost = _expected_amounts(columns[pool].astype(float), limited, limit, design)
        for column, amount, variance in zip(pool[limited].tolist(), amounts, lost, strict=True):
            own = columns[column]
            beyond = amount - own * (own @ amount) / (own @ own)
            added[column] = np.concatenate([beyond, np.zeros(len(added)), [np.sqrt(variance)]])
    return added


def _expected_amounts(values: Array, limited: Array, limit: Array, design: Design) -> tuple[Array, Array]:
    """The `limited` columns at their expectations, and the sums of their variances, by the EM algorithm.

    For a normal amount with mean μ and deviation σ given the others, the expectation below a limit L is
    μ − σ·φ(a) / Φ(a), with a = (L − μ) / σ (Tobin 1958).
    """
    from scipy.special import log_ndtr

    rows = limit.shape[1]
    below = ~np.isnan(limit)
    column_of = np.nonzero(below)[0]
    lost = np.zeros(len(values))
    # The fewer rows a column is known in, the less its covariances are trusted.
    known_rows = np.full(len(values), rows)
    known_rows[limited] -= below.sum(axis=1)
    ridge = len(values) / 2 / np.maximum(known_rows, 1)
    for _ in range(_LIMIT_ROUNDS):
        gram = values @ values.T + np.diag(lost)
        precision = np.linalg.inv(gram + np.diag(ridge * gram.diagonal()))
        residuals = precision[limited] @ values / precision.diagonal()[limited, None]
        spread = np.sqrt((np.vecdot(residuals, residuals) + lost[limited]) / rows)[column_of]

        amounts = values[limited, :rows]
        means = (amounts - residuals[:, :rows])[below]
        deviate = (limit[below] - means) / spread
        hazard = np.exp(-(deviate**2) / 2 - log_ndtr(deviate)) / np.sqrt(2 * np.pi)
        amounts[below] = means - spread * hazard
        lost[limited] = np.bincount(column_of, spread**2 * (1 - hazard * (deviate + hazard)), len(limited))

        # The limits move with the amounts when those are centred in their sites again.
        values[limited, :rows] = [centred(amount, design.environment_of) for amount in amounts]
        limit = limit + values[limited, :rows] - amounts
    return values[limited], lost[limited]


def expected_cells(columns: Array, design: Design) -> tuple[Array, Array]:
    """The columns with each empty cell at its expectation, and made-up rows with the covariance that this leaves out.

    This is the EM algorithm for normal variables (Dempster, Laird and Rubin 1977).
    """
    width, rows = columns.shape
    if design.empty is None:
        return columns, np.zeros((width, 0), np.float32)
    empty = design.empty_columns.T
    known = np.where(empty, 0, columns.T.astype(float))
    values = known.copy()
    batches = list(_alike_rows(empty))
    lost = np.diag(empty.sum(axis=0) / (~empty).sum(axis=0))
    gram = np.zeros_like(lost)
    for _ in range(_MOST_EM_ROUNDS):
        means = values.mean(axis=0)
        before = gram
        gram = values.T @ values - rows * np.outer(means, means) + lost
        scales = np.sqrt(gram.diagonal())
        if (np.abs(gram - before) * np.sqrt(rows) < _SETTLED * np.outer(scales, scales)).all():
            break
        precision = np.linalg.inv(gram + np.eye(width) * _PRIOR_ROWS / rows)
        gradient = (means - known) @ precision
        lost = np.zeros_like(lost)
        for at, cells in batches:
            covariance = np.linalg.inv(precision[cells[:, :, None], cells[:, None]])
            values[at, cells] = np.vecdot(covariance, gradient[at, cells][:, None])
            places = cells[:, :, None] * width + cells[:, None]
            lost += np.bincount(places.ravel(), covariance.ravel(), lost.size).reshape(lost.shape) / rows
    variances, directions = np.linalg.eigh(lost)
    made_up = directions * np.sqrt(np.maximum(variances, 0))
    return (values - values.mean(axis=0)).T.astype(np.float32), made_up.astype(np.float32)


def _alike_rows(unknown: Array) -> Iterator[tuple[Array, Array]]:
    """Batches of the rows that have equally many unknown cells, each with the columns of those cells."""
    counts = unknown.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        for batch in np.array_split(rows, 1 + len(rows) * count**2 // _SLAB):
            yield batch[:, None], np.nonzero(unknown[batch])[1].reshape(-1, count)


def rough_cells(columns: Array, design: Design) -> Array:
    """The columns with each empty cell at a shrunken fit of its group, where the full covariance is out of reach.

    This is regularised iterative PCA (Josse and Husson 2012). It asks no other group, so it makes no link between them.
    """
    if design.empty is None:
        return columns
    columns = columns.copy()
    for group in np.unique(design.group_of[design.empty.any(axis=1)]):
        own = design.features_of(np.flatnonzero(design.group_of == group))
        values = columns[own]
        empty = design.empty_columns[own]
        ridge = 1 + values.shape[0] / values.shape[1]  # about the variance that noise gives a principal axis
        short = values if len(values) <= values.shape[1] else values.T  # a view, with the shorter side first
        for _ in range(_PCA_ROUNDS):
            gram = short @ short.T
            fitted = np.linalg.solve(gram + ridge * np.eye(len(gram), dtype=gram.dtype), gram) @ short
            values[empty] = (fitted if short is values else fitted.T)[empty]
        columns[own] = values
    return columns
