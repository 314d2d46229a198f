"""A direct link must also stand out from any hidden factors that the table shows.

Factors that nobody measured subtract a matrix of low rank from the precision matrix (Chandrasekaran, Parrilo and
Willsky 2012). So the pairs' z-scores are a smooth background, with the true links scattered on it. `low_rank.py` fits
that background. This file decides whether there is one, with a guard for each kind of table that only looks as if.

The same goes for the changes between two sides, if a factor is stronger on one.
"""

import numpy as np

from stablegraph.bridges.inference.direct import DirectLinks
from stablegraph.bridges.inference.low_rank import Mixture, ScoreTable, loadings_of, robust_spread
from stablegraph.bridges.inference.question import Question, by_widths
from stablegraph.data.arrays import Array, spaced

_MOST_FITTED = 600  # columns. The loadings of any others come from their cells with these
_LEAST_SPREAD = 1.02  # of the z-scores. Under it, a background has nothing to explain, and would only take from links
_CLEAR_OF_NOISE = 1.25  # the largest eigenvalue of noise varies by about a tenth
_PRICE = 1.1  # of a loading, in deviance. Weak links of a real network gain about this much from one
_MARGIN = 4.5  # standard deviations of that gain
_SPARE_RANKS = 2  # for factors too weak to stand out among the principal components of each half
_HUB_LEVERAGE = 0.6  # a variable with more sets most of a factor by itself
_HUB_SEARCHES = 4
# Along a factor, the noise has a variance of about 1 or less. Along causes of the same outcomes, it has far more.
_MOST_NOISE = 1.35


class Background:
    def __init__(self, question: Question, scale: float, fitted: Array, loadings: Array, mixture: Mixture) -> None:
        """`fitted` are the columns that have these loadings. A screened correlation times `scale` is its z-score."""
        self.factors = loadings.shape[1]
        self._terms = question.terms
        self._left, self._right = question.screening_columns()
        self._scale = scale
        self._fitted = fitted
        self._loadings = loadings
        self._mixture = mixture

    def p_values(self, pairs: Array, p_values: Array) -> Array:
        """Each pair's p-value if only the part of its z-score counts that the background leaves. None is lowered."""
        from scipy.special import chdtrc, chdtri

        columns = np.unique(np.concatenate([self._terms.columns_of(pairs[at]).ravel() for at in self._batches(pairs)]))
        loadings = np.zeros((len(self._left), self.factors))
        loadings[columns] = self._loadings_of(columns)
        left = np.zeros(len(pairs))
        for at in self._batches(pairs):
            width = self._terms.widths[pairs[at[0], 0]]
            first, second = np.hsplit(self._terms.columns_of(pairs[at]), [width])
            z = (self._left[first] @ self._right[second].mT * self._scale).reshape(len(at), -1)
            background = (loadings[first] @ loadings[second].mT).reshape(len(at), -1)
            variance = 1 + self._leverages(loadings, first, second) + self._leverages(loadings, second, first)
            left[at] = np.vecdot(z, z - background) / np.maximum(np.vecdot(z, z), 1e-12) / np.sqrt(variance)
        degrees = self._terms.widths[pairs].prod(axis=1)
        chi_squared = chdtri(degrees, np.maximum(p_values, 1e-300))
        return np.asarray(np.where(left < 1, chdtrc(degrees, chi_squared * np.maximum(left, 0) ** 2), p_values))

    def _leverages(self, loadings: Array, ends: Array, partners: Array) -> Array:
        """The variance that the background of each pair has from the fit of the partner's loadings.

        Those come from a regression of the partner's cells on the loadings of the other groups. A cell that looks like
        a link has no say in it, so its distance from the background has this variance beside its own.
        """
        groups = self._terms.column_groups
        leverages = np.zeros(len(ends))
        for group in np.unique(groups[partners[:, 0]]):
            others = self._loadings[groups[self._fitted] != group]
            at = groups[partners[:, 0]] == group
            own = loadings[ends[at]]
            leverages[at] = np.vecdot(own @ np.linalg.pinv(others.T @ others), own).mean(axis=1)
        return leverages

    def _batches(self, pairs: Array) -> list[Array]:
        size = 1 + 2**20 // self._left.shape[1]
        return [part for at in by_widths(self._terms, pairs) for part in np.array_split(at, 1 + len(at) // size)]

    def _loadings_of(self, columns: Array) -> Array:
        loadings = np.zeros((len(columns), self.factors))
        is_fitted = np.isin(columns, self._fitted)
        loadings[is_fitted] = self._loadings[np.searchsorted(self._fitted, columns[is_fitted])]
        further = columns[~is_fitted]
        z = _correlations(self._left[further], self._right[self._fitted]) * self._scale
        known = self._terms.column_groups[further, None] != self._terms.column_groups[self._fitted]
        loadings[~is_fitted] = loadings_of(z, known, self._loadings, self._mixture)
        return loadings


def find_background(question: DirectLinks, effective_rows: float, changes: Question | None = None) -> Background | None:
    """Of the links, or else of their `changes` between two sides. None if those show no hidden factor."""
    tested = changes or question
    left, right = tested.screening_columns()
    scale = np.sqrt(effective_rows)
    fitted = _sample(question)
    for _ in range(_HUB_SEARCHES):
        group_of = question.terms.column_groups[fitted]
        z = _correlations(left[fitted], right[fitted]) * scale
        across = group_of[:, None] < group_of
        if not across.any() or robust_spread(z[across]) < _LEAST_SPREAD:
            return None
        shared = shared_components(question.columns[fitted], _halves(group_of), question.freedom)
        if not shared:
            return None
        table = ScoreTable(z, question.precision_correlations(fitted), group_of)
        loadings = _best_fit(table, shared + _SPARE_RANKS)
        if not loadings.size:
            return None
        hubs = is_hub(loadings, group_of)
        if not hubs.any():
            loadings = shown_inside_groups(loadings, table.noise)
            return Background(tested, scale, fitted, loadings, table.mixture(loadings)) if loadings.size else None
        fitted = fitted[~hubs]
    return None


def _correlations(left: Array, right: Array) -> Array:
    return np.asarray(np.clip(left @ right.T, -1, 1))


def _sample(question: DirectLinks) -> Array:
    """The columns to fit, rising. They are spread evenly over how well others predict them, which no name affects."""
    width = question.terms.design.indptr[-1]
    if width <= _MOST_FITTED:
        return np.arange(width)
    group_of = question.terms.column_groups[:width]
    order = np.lexsort((question.explained[:width], group_of))
    groups = np.split(order, np.flatnonzero(np.diff(group_of[order])) + 1)
    quota = max(_MOST_FITTED // len(groups), 1)
    return np.sort(spaced(np.concatenate([spaced(own, quota) for own in groups]), _MOST_FITTED))


def _halves(group_of: Array) -> Array:
    """A mask of the columns of every other group, from the largest down."""
    places = np.argsort(np.argsort(-np.bincount(group_of), kind="stable"))
    return np.asarray(places[group_of] % 2 == 0)


def shared_components(columns: Array, in_first: Array, freedom: int) -> int:
    """How many directions of high variance the two halves share. Without any, no factor moves them both.

    A half's principal components count if they are beyond noise (Marchenko and Pastur 1967). So do the canonical
    correlations between the two halves' components (Wachter 1980).
    """
    correlations = (columns @ columns.T).astype(float)
    components = []
    for half in (in_first, ~in_first):
        variances, directions = np.linalg.eigh(correlations[np.ix_(half, half)])
        clear = variances > (1 + np.sqrt(half.sum() / freedom)) ** 2
        components.append(directions[:, clear] / np.sqrt(variances[clear]))
    first, second = components
    canonical = np.linalg.svdvals(first.T @ correlations[np.ix_(in_first, ~in_first)] @ second)
    one = first.shape[1] / freedom
    other = second.shape[1] / freedom
    by_chance = np.sqrt(one * (1 - other)) + np.sqrt(other * (1 - one))
    return int(np.sum(canonical > by_chance + 2 / np.sqrt(freedom)))


def _best_fit(table: ScoreTable, most: int) -> Array:
    """The loadings of the rank with the least deviance, once each is paid for. They have no column at rank 0."""
    size = len(table.z)
    best = np.zeros((size, 0))
    least = table.mixture(best).deviance
    for rank in range(1, min(most, table.cells // (2 * size)) + 1):
        loadings = table.fit(rank)
        if table.weakest_over_noise(loadings) < _CLEAR_OF_NOISE:
            break
        # As in the corrected AIC, a loading costs more when few cells are left over. A small table fits anything.
        price = _PRICE * loadings.size / (1 - loadings.size / table.cells)
        cost = table.mixture(loadings).deviance + price + _MARGIN * np.sqrt(2 * loadings.size)
        if cost < least:
            best = loadings
            least = cost
    return best


def is_hub(loadings: Array, group_of: Array) -> Array:
    """The links of one variable have low rank too. Such a hub has a factor nearly to itself in its group."""
    hubs = np.zeros(len(loadings), bool)
    for group in np.unique(group_of):
        own = loadings[group_of == group]
        leverages = np.vecdot(own, np.linalg.pinv(own).T)
        hubs[group_of == group] = leverages > max(_HUB_LEVERAGE, 4 * own.shape[1] / len(own))
    return hubs


def shown_inside_groups(loadings: Array, noise: Array) -> Array:
    """The factors that the groups themselves don't contradict.

    Several causes of the same outcomes have low rank too. But with those outcomes held fixed the causes go against
    each other, where the variables that a factor moves go together. `noise` is I less those partial correlations.
    """
    directions, sizes, _ = np.linalg.svd(loadings, full_matrices=False)
    kept = np.vecdot(directions.T @ noise, directions.T) < _MOST_NOISE
    return np.asarray((directions * sizes)[:, kept])
