"""The q-value of each candidate link: the lowest false discovery rate at which it is reported.

A link can be false in two ways. It can be chance, which a test with the other links blocked and the
Benjamini-Hochberg rule account for. Or it can stand in for a true link between similar variables. The pairs that
the data can't tell from it are reported with it, as a set, and the risk is the likelihood that lies outside the set.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stablegraph.bridges.inference.search import Search
from stablegraph.bridges.preprocessing.design import Pair
from stablegraph.data.arrays import Array
from stablegraph.data.false_discoveries import benjamini_hochberg, step_up

TOSS_UP = 0.5
_CHECKED = 12  # look-alikes that are tested beside the link; the rest count in full
_SLIGHT = 0.02  # a likelihood ratio too small to be worth that
_SET_LIKENESS = 0.7  # the least correlation of a look-alike's variables with the link's
_SET_RISK = 0.05


class Rated(NamedTuple):
    p_value: float
    q_value: float
    risk: float = 0  # that the link belongs to a pair outside its set
    look_alikes: tuple[Pair, ...] = ()


def error_rates(
    search: Search, tests: int, pairs: Sequence[Pair] | None = None, sets: bool = True
) -> dict[Pair, Rated]:
    """For the links of the search. With `pairs`, for just those, and no look-alike may take their place.

    Without `sets`, every look-alike counts as a risk.
    """
    rated = list(search.links if pairs is None else pairs)
    p_values = np.array([search.test(pair, search.given(pair))[1] for pair in rated], float)
    risks = [_look_alike_set(search, pair, sets) if pairs is None else (0.0, ()) for pair in rated]
    rates = q_values(p_values, np.array([risk for risk, _ in risks], float), tests)
    return {
        pair: Rated(p, q, *rest)
        for pair, p, q, rest in zip(rated, p_values.tolist(), rates.tolist(), risks, strict=True)
    }


def _look_alike_set(search: Search, pair: Pair, sets: bool) -> tuple[float, tuple[Pair, ...]]:
    partials, given = search.partials, search.given(pair)
    first, second, likelihoods = search.look_alikes(pair, given)
    statistic, coefficients = search.test(pair, given)[0], partials.design.widths[list(pair)].prod()
    # On the scale of the link's own test.
    scale = min(statistic / 2 / max(likelihoods[0, 0] + coefficients, 1e-9), 1)
    odds = np.exp(np.minimum(scale * (likelihoods - likelihoods[0, 0]), 0))
    odds[0, 0] = 0
    likeness = [partials.alike(end) for end in pair]
    prior = (len(search.links) + 1) / partials.design.pair_count / np.sqrt(statistic + 1)
    near: dict[Pair, float] = {}
    for at in np.argsort(-odds, axis=None, kind="stable")[: min(_CHECKED, np.count_nonzero(odds > _SLIGHT))]:
        other = int(first[at // len(second)]), int(second[at % len(second)])
        # A look-alike takes the link's place only as far as blocking it removes the link. Else both can be true.
        left = np.inf if other in search.links else scale * partials.quick(pair, search.given(pair, other))
        odds.flat[at] = 1 / (1 / odds.flat[at] + prior * np.exp(min(left / 2, 100)))
        if sets and odds.flat[at] > _SLIGHT and min(likeness[0][other[0]], likeness[1][other[1]]) >= _SET_LIKENESS:
            near[other] = odds.flat[at]
    total, outside, members = 1 + odds.sum(), odds.sum(), []
    for other in sorted(near, key=lambda other: -near[other]):
        if outside > _SET_RISK * total:
            members.append(other)
            outside -= near[other]
    return float(max(outside, 0) / total), tuple(members)


def q_values(p_values: Array, risks: Array, tests: int) -> Array:
    """With no risk these are the adjusted p-values. A toss-up gets 1, or it could ride in on the other links."""
    p_values = np.where(risks >= TOSS_UP, 1, p_values)
    order = np.lexsort((p_values, benjamini_hochberg(p_values, tests) + risks))
    return step_up(order, tests * np.maximum.accumulate(p_values[order]) + risks[order].cumsum(), tests)
