"""The q-value of each candidate link: the lowest false discovery rate at which it is reported.

A link can be false in two ways. It can be chance, which a test with the other links blocked and the
Benjamini-Hochberg rule account for. Or it can stand in for a true link between similar variables, and that risk
is the share of the likelihood that those look-alikes hold.
"""

from dataclasses import dataclass

import numpy as np

from stablegraph.bridges.inference.partial import Association, Partials
from stablegraph.bridges.network.path import Pair, Path
from stablegraph.bridges.preprocessing.design import Design
from stablegraph.data.arrays import Array

_FIRST_CANDIDATES = 40
_SWEEPS = 4
_SETTLED = 0.02  # the share of the accepted links that may still change in the last sweep
_TOSS_UP = 0.49  # just under the risk that an exact copy of a variable brings


@dataclass(frozen=True)
class ErrorRates:
    q_values: dict[Pair, float]
    blocked: list[Pair]  # the links that the tests held fixed
    look_alikes: dict[Pair, tuple[float, Pair]]  # the q-value by chance alone, and the likeliest other pair


def error_rates(path: Path) -> ErrorRates:
    """Follow the path until most of its links fail their test, and test the links active there."""
    design, wanted = path.network.design, _FIRST_CANDIDATES
    blocked: list[Pair] = []
    while True:
        more = path.reach(wanted, path.noise)
        candidates = list(path.weights[-1])
        if not candidates:
            return ErrorRates({}, [], {})
        partials = Partials(design, candidates)
        blocked, p_values = _settle(partials, candidates, [pair for pair in blocked if pair in path.weights[-1]])
        if not more or 2 * len(blocked) <= len(candidates):
            break
        wanted = max(len(candidates) + 1, 5 * len(blocked) // 2)
    chance = benjamini_hochberg(p_values, design.pair_count)
    risks, look_alikes = np.zeros(len(candidates)), {}
    for at in np.flatnonzero(chance < 1):
        risks[at], other = _stand_in_risk(design, partials, candidates[at], blocked)
        if risks[at] > _TOSS_UP / 2:
            look_alikes[candidates[at]] = float(chance[at]), other
    rates = q_values(p_values, risks, design.pair_count)
    return ErrorRates(dict(zip(candidates, rates.tolist(), strict=True)), blocked, look_alikes)


def _settle(partials: Partials, candidates: list[Pair], start: list[Pair]) -> tuple[list[Pair], Array]:
    """Test each candidate with the accepted ones blocked, and accept or drop it, until they settle."""
    accepted, known = dict.fromkeys(start), {}
    p_values = np.ones(len(candidates))
    for _ in range(_SWEEPS):
        before = set(accepted)
        for at, pair in enumerate(candidates):
            given = partials.conditioning_set(pair, accepted)
            key = pair, given.tobytes()
            if key not in known:
                known[key] = p_value(partials, pair, given)
            p_values[at] = known[key]
            accepted.pop(pair, None)
            # The bar is Benjamini-Hochberg's at level 1: a link left open would make its neighbours look linked.
            if p_values[at] < min(0.05, (len(accepted) + 1) / partials.design.pair_count):
                accepted[pair] = None
        if len(before ^ set(accepted)) <= _SETTLED * len(accepted):
            break
    return list(accepted), p_values


def _statistic(partials: Partials, pair: Pair, given: Array, found: Association) -> float:
    """Wilks' likelihood ratio with Bartlett's correction, on correlations discounted for leaks and dispersion."""
    correlations = np.maximum(found.correlations - max(found.sign * partials.leak(pair, given), 0), 0)
    shared = np.minimum(correlations**2 / partials.dispersion(found, given), 1 - 1e-12)
    return float(-(found.free - (sum(found.widths) + 1) / 2) * np.log1p(-shared).sum())


def p_value(partials: Partials, pair: Pair, given: Array) -> float:
    from scipy.special import chdtrc

    found = partials.association(pair, given)
    if found is None:
        return 1.0
    return float(chdtrc(found.widths[0] * found.widths[1], _statistic(partials, pair, given, found)))


def _stand_in_risk(design: Design, partials: Partials, pair: Pair, blocked: list[Pair]) -> tuple[float, Pair]:
    """The probability that the link belongs to a similar pair instead, and the likeliest such pair."""
    given = partials.conditioning_set(pair, blocked)
    found = partials.association(pair, given)
    if found is None:
        return 1.0, pair
    first, second, information = partials.look_alikes(pair, given, found.rows)
    own = np.searchsorted(first, pair[0]), np.searchsorted(second, pair[1])
    widths = np.diff(design.starts)
    # On the scale of the link's own test, and charged for each coefficient as Akaike's criterion does.
    scale = _statistic(partials, pair, given, found) / 2 / information[own]
    evidence = scale * information - np.outer(widths[first], widths[second])
    likelihoods = np.exp(evidence - evidence.max())
    risk = 1 - likelihoods[own] / likelihoods.sum()
    evidence[own] = -np.inf
    row, column = np.unravel_index(evidence.argmax(), evidence.shape)
    return float(risk), (int(first[row]), int(second[column]))


def benjamini_hochberg(p_values: Array, tests: int) -> Array:
    """Adjusted p-values, where the tests that are not listed count as 1."""
    return _step_up(np.argsort(p_values, kind="stable"), p_values, np.zeros(len(p_values)), tests)


def q_values(p_values: Array, risks: Array, tests: int) -> Array:
    """With no risk these are the adjusted p-values. A toss-up gets 1, or it could ride in on the other links."""
    p_values = np.where(risks > _TOSS_UP, 1, p_values)
    order = np.lexsort((p_values, benjamini_hochberg(p_values, tests) + risks))
    return _step_up(order, p_values, risks, tests)


def _step_up(order: Array, p_values: Array, risks: Array, tests: int) -> Array:
    """For each link, the least expected false share of any list in this order that holds it."""
    false = tests * np.maximum.accumulate(p_values[order]) + risks[order].cumsum()
    shares = np.minimum(false / np.arange(1, len(order) + 1), 1)
    result = np.empty(len(order))
    result[order] = np.minimum.accumulate(shares[::-1])[::-1]
    return result
