"""Which rows of two tables belong together. The partitioned ratio scores any row of one with any row of the other.

Each fold of the rows is scored by a network that was fitted without it, so no sample vouches for itself.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stablegraph.bridges.preprocessing.design import Design
from stablegraph.bridges.preprocessing.scores import Scores
from stablegraph.data.arrays import Array, offsets, spaced
from stablegraph.pmn.path import Network, Path
from stablegraph.runtime import progress
from stablegraph.runtime.threads import map_ahead

_FOLDS = 3  # each costs a fit
_LINKS = 100  # more add little to what tells samples apart, and take longer
_FITTED_ROWS = 2_000
_FITTED_VARIABLES = 500  # of each table
_WILDEST = 3.5  # standard deviations. One wild cell must not outvote all the others
_SCALINGS = 2 ** np.arange(-4, 3.1, 0.25)  # of the network's coefficients, which the penalty shrank
_WRONG_PAIRINGS = 0.05  # the share that the choice of a scaling allows for
_MIXED_UP = 0.02  # the share of samples that are, before the tables are seen
_LOWEST_FIT = -7  # any pairing may fail by chance once in a thousand, as when a sample is spoilt
_CANDIDATES = 5  # for each row
_TRIED_SWAPS = 1_000
_SLAB = 2**22


class Matches(NamedTuple):
    partner: Array  # for each row, the one whose second group belongs with its first
    fit: Array  # the log ratio of each row's own two groups
    likeliest: float  # the share of the rows whose own second group fits them best
    noticed: float  # the share of swaps of two random rows that would be put right


class _Ratio(NamedTuple):
    """log g(j, k) = left_j·right_k + row_j + column_k, for the first group of row j and the second of row k."""

    left: Array
    right: Array
    row: Array
    column: Array

    def of(self, first: Array, second: Array) -> Array:
        return np.asarray(np.vecdot(self.left[first], self.right[second]) + self.row[first] + self.column[second])

    def with_all(self, first: Array) -> Array:
        return np.asarray(self.left[first] @ self.right.T + self.row[first, None] + self.column)


def match_rows(scores: Scores, first_group: int) -> Matches:
    """A design's rows are in a random order, so every third one makes a fold."""
    rows = np.arange(scores.columns.shape[1])
    values = np.clip(scores.columns.T * np.sqrt(np.float32(len(rows))), -_WILDEST, _WILDEST)
    design = replace(scores.design, values=np.ascontiguousarray(values))
    folds = [rows[fold::_FOLDS] for fold in range(_FOLDS)]
    with progress.step("Fitting a network without each third of the rows"):
        networks = list(map_ahead(lambda fold: _canonical_pairs(design, np.delete(rows, fold), first_group), folds))

    def own_fits(scaling: float) -> Array:
        fits = np.zeros(len(rows))
        for fold, network in zip(folds, networks, strict=True):
            fits[fold] = normal_ratio(*network, scaling).of(fold, fold)
        return fits

    def log_likelihood(scaling: float) -> float:
        return float(np.logaddexp(own_fits(scaling) + np.log1p(-_WRONG_PAIRINGS), np.log(_WRONG_PAIRINGS)).sum())

    scaling = max(_SCALINGS.tolist(), key=log_likelihood)
    ratios = [normal_ratio(*network, scaling) for network in networks]
    fit = own_fits(scaling)
    with progress.step("Pairing the rows"):
        candidates, their_fits = _candidates(ratios, folds)
        partner = _assigned(fit, candidates, their_fits)
    return Matches(partner, fit, float(np.mean(fit > their_fits.max(axis=1))), _noticed(ratios, fit))


def _canonical_pairs(design: Design, rows: Array, first_group: int) -> tuple[Array, Array, Array]:
    """The network of these rows as Σ t_i·x_i·y_i, where all rows' x and y are uncorrelated inside each group."""
    rows = spaced(rows, _FITTED_ROWS)
    design = _with_likeliest_variables(design, rows)
    path = Path(Network(design, "profile", rows))
    path.reach(_LINKS, min(len(rows) ** -0.5, path.penalties[0]) / 2)
    [solver] = Network(design, "profile", rows, start=path.coefficients[-1]).solvers
    entries = solver.entries()
    bases = []
    roots = []
    for features in (entries.rows, entries.columns):
        basis, root = np.linalg.qr(design.values[:, features].astype(float))
        bases.append(basis * np.sqrt(len(basis)))
        roots.append(root / np.sqrt(len(basis)))
    left, sizes, right = np.linalg.svd(roots[0] @ entries.matrix @ roots[1].T, full_matrices=False)
    x = bases[0] @ left
    y = bases[1] @ right.T
    rows_are_first = solver.objective.inside[np.searchsorted(design.group_of, first_group)]
    return (x, y, sizes) if rows_are_first else (y, x, sizes)


def _with_likeliest_variables(design: Design, rows: Array) -> Design:
    """Those with the largest correlations across the groups in these rows. No other would enter the network."""
    if design.group_sizes.max() <= _FITTED_VARIABLES:
        return design
    first, second = np.hsplit(design.values[rows][:, design.indptr[:-1]], design.group_sizes[:1])
    of_first = []
    of_second = np.zeros(second.shape[1])
    for slab in np.array_split(first, 1 + first.shape[1] * second.shape[1] // _SLAB, axis=1):
        sizes = np.abs(slab.T @ second)
        of_first.append(sizes.max(axis=1))
        of_second = np.maximum(of_second, sizes.max(axis=0))
    best = [
        np.sort(np.argsort(-own, kind="stable")[:_FITTED_VARIABLES]) for own in (np.concatenate(of_first), of_second)
    ]
    kept = np.concatenate([best[0], best[1] + design.group_sizes[0]])
    return replace(
        design,
        values=design.values[:, design.features_of(kept)],
        indptr=offsets(design.widths[kept]),
        names=tuple(design.names[at] for at in kept),
        group_of=design.group_of[kept],
        signed=design.signed[kept],
        empty=None,
        varies=design.varies[kept],
    )


def normal_ratio(x: Array, y: Array, sizes: Array, scaling: float) -> _Ratio:
    """For normal variables the potentials have a closed form. With t = ρ / (1 − ρ²) for each canonical pair,

    log g = Σ t·x·y − t·ρ·(x² + y²) / 2 − log(1 − ρ²) / 2.
    """
    t = scaling * sizes
    correlations = 2 * t / (1 + np.sqrt(1 + 4 * t**2))
    constant = -np.log1p(-(correlations**2)).sum() / 2
    return _Ratio(x * t, y, constant - x**2 @ (t * correlations) / 2, -(y**2) @ (t * correlations) / 2)


def _candidates(ratios: list[_Ratio], folds: list[Array]) -> tuple[Array, Array]:
    """For each row, the few others whose second group fits its first best, and their log ratios."""
    rows = len(ratios[0].row)
    count = min(_CANDIDATES, rows - 1)
    candidates = np.zeros((rows, count), np.intp)
    fits = np.zeros((rows, count))
    for ratio, fold in zip(ratios, folds, strict=True):
        for slab in np.array_split(fold, 1 + len(fold) * rows // _SLAB):
            every = ratio.with_all(slab)
            every[np.arange(len(slab)), slab] = -np.inf
            candidates[slab] = np.argpartition(every, -count, axis=1)[:, -count:]
            fits[slab] = np.take_along_axis(every, candidates[slab], axis=1)
    return candidates, fits


def _cost_of_moving(rows: int) -> float:
    """The log odds that a row's own partner is the right one, against any one other."""
    return float(np.log(rows / _MIXED_UP))


def _assigned(fit: Array, candidates: Array, their_fits: Array) -> Array:
    """The likeliest pairing of all rows. A row moves only to a partner that fits it better than a stranger would."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    rows = np.arange(len(fit))
    movers, places = np.nonzero(their_fits > 0)
    gains = np.append(np.maximum(fit, _LOWEST_FIT) + _cost_of_moving(len(fit)), their_fits[movers, places])
    costs = 1 + gains.max() - gains  # above zero, which a sparse matrix would take for no entry
    sources = np.append(rows, movers).astype(np.int32)  # SciPy 1.14 matches with no wider indices
    targets = np.append(rows, candidates[movers, places]).astype(np.int32)
    return np.asarray(min_weight_full_bipartite_matching(coo_array((costs, (sources, targets))).tocsr())[1])


def _noticed(ratios: list[_Ratio], fit: Array) -> float:
    """If two rows were swapped, their own fits would be those of the wrong pairings, and the right ones a move."""
    first, second = np.random.default_rng(0).integers(len(fit), size=(2, _TRIED_SWAPS))
    as_swapped = np.zeros(_TRIED_SWAPS)
    for fold, ratio in enumerate(ratios):
        for one, other in ((first, second), (second, first)):
            own = one % _FOLDS == fold
            as_swapped[own] += np.maximum(ratio.of(one[own], other[own]), _LOWEST_FIT) + _cost_of_moving(len(fit))
    both_fit = (fit[first] > 0) & (fit[second] > 0)
    return float(np.mean((both_fit & (fit[first] + fit[second] > as_swapped))[first != second]))
