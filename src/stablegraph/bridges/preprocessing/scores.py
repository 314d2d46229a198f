"""The columns that the tests read: near to normal, with repeated measures weighed and hidden factors taken out."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from stablegraph.bridges.preprocessing.design import Design
from stablegraph.bridges.preprocessing.features import covariate_basis, feature_block, orthonormal_features
from stablegraph.bridges.preprocessing.preparation import Prepared
from stablegraph.bridges.preprocessing.transforms import normal_scores
from stablegraph.data.arrays import Array
from stablegraph.data.table import Column

_NOT_NORMAL = 9.2  # Jarque and Bera's statistic, at the 1% level
_CODES = 10  # a variable with no more values than this is a code or a grade, and has no detection limit
_AT_LIMIT = 0.05  # the share of rows at the lowest value that marks a limit
_ROWS_FOR_BENDS = 4  # for each column. With fewer, more columns to hold fixed cost more than they mend
_RESCALINGS = 3
RARE_ROWS = 5  # a variable that differs in fewer rows is too rare for the lack of a link to mean anything
_ROUNDED_TOTAL = 0.05  # of the range of the widest part: how much rounding may move the total of shares


@dataclass(frozen=True, eq=False)
class Scores:
    """Arrays of columns are float32, columns by rows. Each column has length 1, and 0 in an empty cell."""

    design: Design
    columns: Array  # those of the design
    ranked: int  # how many variables became normal scores
    bends: dict[int, Array]  # by variable: up to two further columns that help to hold it fixed
    limits: dict[int, Array]  # by column: its detection limit in the rows that are below it, and NaN elsewhere
    totals: Array  # a made-up row for each group that is shares of a whole, in which only their total moves
    rare: Array  # bool, per variable


def scores_of(prepared: Prepared, curved: bool, log_ratios: Collection[str] = ()) -> Scores:
    """A numeric variable that is far from normal is replaced by the normal scores of its ranks.

    `log_ratios` are the groups with the transform clr.
    """
    design, side_of = prepared.design, prepared.design.side_of
    covariates = prepared.covariates + [
        replace(column, values=normal_scores(column.values))
        for column in prepared.covariates
        if column.levels is None and not curved and _far_from_normal(column.values - column.values.mean(), None)
    ]
    basis = covariate_basis(covariates, curved, design.environment_of, side_of)
    columns, ranked, rare = design.values.T.copy(), 0, np.zeros(len(design.names), bool)
    bends: dict[int, Array] = {}
    limits: dict[int, Array] = {}
    for variable, column in enumerate(prepared.columns):
        at, seen = int(design.indptr[variable]), ~np.isnan(column.values)
        ties = np.unique(column.values[seen], return_counts=True)[1]
        rare[variable] = ties.sum() - ties.max() < RARE_ROWS
        if curved or column.levels is not None or len(ties) == 2:
            continue
        if not _far_from_normal(columns[at, seen], None if side_of is None else side_of[seen]):
            continue
        scored = replace(column, values=normal_scores(column.values, side_of))
        if not len(block := feature_block(scored, False, design.environment_of, basis)):
            continue
        columns[at], ranked = block[0], ranked + 1
        if len(ties) <= _CODES:
            continue
        if design.free >= _ROWS_FOR_BENDS * len(columns):
            bends[variable] = _bends(column, scored, design, basis)
        if ties[0] >= _AT_LIMIT * ties.sum() and side_of is None:
            limits[at] = _limit(scored, block[0], ties[0] / ties.sum())
    if len(basis) > design.adjusted:
        columns -= columns @ basis.T @ basis
    if side_of is not None:
        for side in (0, 1):
            columns[:, side_of == side] = unit(columns[:, side_of == side]) * np.sqrt(np.sum(side_of == side))
    design = replace(design, adjusted=len(basis))
    return Scores(design, unit(columns), ranked, bends, limits, _totals(prepared, log_ratios), rare)


def _bends(raw: Column, scored: Column, design: Design, basis: Array) -> Array:
    """What a variable's raw values, and the square of its scores, have beyond the scores.

    A skewed variable may act on others in proportion to its raw values. Holding only its scores fixed would leave some
    of that effect, and so link the variables that it acts on.
    """
    forms = [scored.values, raw.values / np.nanmax(np.abs(raw.values)), scored.values**2]
    return unit(orthonormal_features(forms, design.environment_of, basis)[1:])


def _far_from_normal(values: Array, side_of: Array | None) -> bool:
    """The values must be centred."""
    if side_of is not None:
        return any(_far_from_normal(values[side_of == side], None) for side in (0, 1))
    if not values.any():
        return False
    values = values / np.abs(values).max()
    squares = values * values
    variance = float(squares.mean())
    skew, kurtosis = squares @ values / len(values) / variance**1.5, squares @ squares / len(values) / variance**2
    return bool(len(values) * (skew**2 / 6 + (kurtosis - 3) ** 2 / 24) > _NOT_NORMAL)


def _limit(scored: Column, feature: Array, share: float) -> Array:
    """The detection limit in the rows that are below it, on the scale where the feature has length 1."""
    from scipy.special import ndtri

    lowest = np.nanmin(scored.values)
    scale = feature @ feature / (feature @ np.nan_to_num(scored.values))
    limit = (feature + scale * (ndtri(share) - lowest)) / np.linalg.norm(feature)
    return np.where(scored.values == lowest, limit, np.nan)


def _totals(prepared: Prepared, log_ratios: Collection[str]) -> Array:
    """Given all the other shares of a whole, a share can't vary, and so could have no link.

    The made-up row lets their total vary. Each part is then tested against the mean of the others.
    """
    design, totals = prepared.design, []
    numeric = np.array([column.levels is None for column in prepared.columns])
    for group in np.flatnonzero(np.bincount(design.group_of, numeric) > 2):
        parts = np.flatnonzero((design.group_of == group) & numeric)
        if design.groups[group] in log_ratios or _add_up(prepared.columns[at].values for at in parts):
            spreads = np.array([np.nanstd(prepared.columns[at].values) for at in parts])
            totals.append(np.zeros(design.indptr[-1], np.float32))
            totals[-1][design.indptr[parts]] = spreads / np.linalg.norm(spreads)
    return np.array(totals, np.float32).reshape(-1, design.indptr[-1]).T


def _add_up(parts: Iterable[Array]) -> bool:
    """Whether the parts have the same total in every complete row, up to rounding."""
    total, widest = np.zeros(1), 0.0
    for values in parts:
        total, widest = total + values, max(widest, np.nanmax(values) - np.nanmin(values))
    total = total[~np.isnan(total)]
    return len(total) > 2 and bool(np.ptp(total) < _ROUNDED_TOTAL * widest)


def for_testing(columns: Array, design: Design, factors: int = 0) -> Array:
    """The last two steps, which come after any filling of cells. Made-up rows may follow the real ones."""
    columns = unit(columns)
    if design.subject_of is not None and len(columns):
        columns[:, : len(design.subject_of)] = weigh_subjects(columns[:, : len(design.subject_of)], design.subject_of)
        columns = unit(columns)
    return without_factors(columns, factors, design.free) if factors else columns


def weigh_subjects(columns: Array, subject_of: Array) -> Array:
    """Scale each subject's mean down until its rows are about as good as independent.

    If a share w of the median column's variance lies within subjects, a mean of k rows keeps √(w / (w + k·(1 − w))).
    """
    if (sizes := np.bincount(subject_of)).max() == 1:
        return columns
    means = np.array([np.bincount(subject_of, column) / sizes for column in columns], np.float32)
    between = means**2 @ sizes / np.maximum(np.vecdot(columns, columns), 1e-12)
    # The floor keeps some of the differences between subjects when most variables are constant inside each.
    within = np.clip(np.median(1 - between) * sizes.sum() / (sizes - 1).sum(), 0.05, 1)
    kept = np.sqrt(within / (within + sizes * (1 - within)))
    return np.asarray(columns - (means * (1 - kept).astype(np.float32))[:, subject_of])


def without_factors(columns: Array, factors: int, freedom: int) -> Array:
    """Shrink the largest singular values to the root mean square of the others (after Ćevid et al. 2020).

    That takes out the factors only if the columns have equal noise besides. So each is scaled by what is left of it,
    and the step is repeated.
    """
    for _ in range(_RESCALINGS):
        short = columns if len(columns) <= columns.shape[1] else columns.T
        variances, directions = np.linalg.eigh((short @ short.T).astype(float))
        usual = max(variances[:-factors].sum(), 0) / (min(len(columns), freedom) - factors)
        directions = directions[:, -factors:].astype(np.float32)
        cut = 1 - np.sqrt(usual / np.maximum(variances[-factors:], usual + 1e-12)).astype(np.float32)
        shrunk = short - directions * cut @ (directions.T @ short)
        shrunk = shrunk if short is columns else shrunk.T
        columns = columns / np.maximum(np.linalg.norm(shrunk, axis=1, keepdims=True), 1e-3)
    return unit(shrunk)


def factor_count(columns: Array, freedom: int) -> int:
    """How many principal axes have more variance than noise gives one, or than a single link could.

    With γ columns for each row, noise reaches (1 + √γ)² (Marchenko and Pastur 1967). Two equal columns have a variance
    of 2 together, which stands out if γ < 1, and then shows as 2·(1 + γ) (Baik and Silverstein 2006).
    """
    short, ratio = columns if len(columns) <= columns.shape[1] else columns.T, len(columns) / freedom
    variances = np.linalg.eigvalsh((short @ short.T).astype(float))
    return int(np.sum(variances > (2 * (1 + ratio) if ratio < 1 else (1 + np.sqrt(ratio)) ** 2)))


def unit(columns: Array) -> Array:
    """Each of length 1, or 0 where nothing is left of it."""
    lengths = np.sqrt(np.einsum("cr,cr->c", columns, columns, dtype=float))
    return np.asarray(columns / np.where(lengths > 1e-6, lengths, np.inf)[:, None].astype(columns.dtype), order="C")
