"""Which test suits the table: that depends on its shape, and on whether hidden factors move more than one group."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from stablegraph.bridges.inference.mixed import Mixed
from stablegraph.bridges.inference.partial import Partials, unit
from stablegraph.bridges.inference.search import Search
from stablegraph.bridges.preprocessing.design import Pair
from stablegraph.bridges.preprocessing.scores import Scores
from stablegraph.data.arrays import Array

_FEATURES_PER_FACTOR = 6
_ROWS_PER_FACTOR = 10
_ROWS_PER_LINK = 4
_PAIRS_SCREENED_OFTEN = 2_000_000


def best_search(scores: Scores, listed: Collection[Pair] = ()) -> Search:
    """Blocking each link is the sharpest test, but only if the links are few and are all that joins the groups.

    Shared factors are regressed out if they explain the table better than links do. Where links outnumber the
    variables, all of these are held fixed. The mixed model takes over where there are too few rows for either.
    """
    design = scores.design
    wide, most = design.indptr[-1] >= design.free, design.free // _ROWS_PER_LINK
    if wide and design.pair_count > _PAIRS_SCREENED_OFTEN:
        return Search(Mixed(scores), listed)
    search = Search(Partials(scores), listed, most=most)
    if search.clear_links() <= most or not wide:
        search = _or_with_factors(search, listed, most)
    if search.clear_links() > len(design.names) and design.indptr[-1] <= search.partials.room:
        return Search(Partials(scores, saturated=True), listed)
    if search.clear_links() > most or (wide and search.partials.scores.factors):
        return Search(Mixed(scores), listed)
    return search


def _or_with_factors(search: Search, listed: Collection[Pair], most: int) -> Search:
    factors, gain = _shared_factors(search.partials)
    if not len(factors):
        return search
    scores = search.partials.scores
    columns = unit(scores.columns - scores.columns @ factors.T @ factors)
    design = replace(scores.design, adjusted=scores.design.adjusted + len(factors))
    factored = Search(
        Partials(replace(scores, columns=columns, design=design, factors=len(factors))), listed, most=most
    )
    return factored if gain + _gain(factored) > _gain(search) else search


def _gain(search: Search) -> float:
    """Twice the log likelihood that the links add, one after another, less the cost of picking each from all pairs."""
    partials, links, gain = search.partials, list(search.links.items()), 0.0
    for count, (pair, _) in enumerate(links):
        given = partials.conditioning_set(pair, dict(links[:count]))
        statistic = partials.quick(pair, given)
        gain += max(statistic - 2 * np.log(partials.design.pair_count / (count + 1)), 0)
    return gain


def _shared_factors(partials: Partials) -> tuple[Array, float]:
    """Orthonormal rows that span what the groups' principal components share, and the gain from linking them."""
    design = partials.design
    loadings, components = [], []
    for group in range(len(design.group_sizes)):
        features = design.features_of(np.flatnonzero(design.group_of == group))
        directions, sizes, component = np.linalg.svd(partials.root[features], full_matrices=False)
        # Chance alone gives components up to Marchenko and Pastur's edge.
        count = int(np.sum(sizes > 1 + np.sqrt(len(features) / design.free)))
        count = min(count, len(features) // _FEATURES_PER_FACTOR, design.free // _ROWS_PER_FACTOR)
        if count:
            loadings.append((features, (directions[:, :count] / sizes[:count]).T))
            components.append(component[:count])
    factors, gain = [], 0.0
    for at, (features, loading) in enumerate(loadings if len(loadings) > 1 else ()):
        others = np.linalg.qr(np.concatenate(components[:at] + components[at + 1 :]).T)[0]
        combinations, correlations, _ = np.linalg.svd(components[at] @ others, full_matrices=False)
        chance = (np.sqrt(len(loading)) + np.sqrt(others.shape[1]) + 2) ** 2
        gains = -design.free * np.log1p(-np.minimum(correlations**2, 1 - 1e-9)) - chance
        factors += list((combinations.T @ loading)[: len(gains)][gains > 0] @ partials.scores.columns[features])
        gain += gains[gains > 0].sum() / 2
    if not factors:
        return np.zeros(0), 0
    return np.linalg.qr(np.array(factors).T)[0].T.astype(np.float32), gain
