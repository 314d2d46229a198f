"""The test of one pair: does it meet more, or less, than chance predicts, beyond any one environment or customer?"""

import math
from typing import NamedTuple, Self

import numpy as np

from stablegraph.baskets.evidence.chance import Terms
from stablegraph.baskets.evidence.cooccurrences import Shared, count_customers
from stablegraph.baskets.evidence.strata import CLASS_WEIGHTS, CLASSES
from stablegraph.baskets.evidence.tails import poisson_sum_tail
from stablegraph.data.arrays import Array
from stablegraph.runtime.compiled import inner

LEAST_BASKETS = 3  # that a positive link needs outside its best environment
_LEAST_CUSTOMERS = 2
# Chance is a model, and may be slightly off. With enough baskets any such error would pass for a link.
TOLERANCE = 0.02
_CAMPAIGN_DEVIATIONS = 3
_NOT_WORTH_A_TAIL = 1.9  # deviations

TOGETHER, EXPECTED, COUNTED, STATISTIC, MEAN, VARIANCE, CAMPAIGN = range(7)


class Profile(NamedTuple):
    """Room for one pair, by environment: a row for each in which both items are in baskets of two or more."""

    environments: Array
    figures: Array  # columns as named above. COUNTED and STATISTIC leave out the top customer's repeats
    term_starts: Array
    place_starts: Array
    means: Array  # by class
    repeats: Array  # by customer

    @classmethod
    def room_for(cls, environments: int, customers: int) -> Self:
        listed, term_starts, place_starts = np.zeros((3, environments + 1), np.int64)
        figures, repeats = np.empty((environments, 7)), np.zeros(customers + 1, np.int32)
        return cls(listed, figures, term_starts, place_starts, np.zeros(CLASSES), repeats)


@inner
def fill_profile(terms: Terms, term_count: int, shared: Shared, places: Array, top: int, profile: Profile) -> int:
    """Return the number of rows. Only the first basket of customer `top` is counted."""
    rows, term, hit, top_seen = 0, 0, 0, False
    while term < term_count or hit < len(places):
        environment = terms.strata[term] // CLASSES if term < term_count else 1 << 30
        if hit < len(places):
            environment = min(environment, shared.environment[places[hit]])
        profile.environments[rows], profile.term_starts[rows], profile.place_starts[rows] = environment, term, hit
        expected, mean, variance, first_stratum = 0.0, 0.0, 0.0, environment * CLASSES
        while term < term_count and terms.strata[term] < first_stratum + CLASSES:
            weight = CLASS_WEIGHTS[np.uint32(terms.strata[term] - first_stratum)]
            expected += terms.expected[term]
            mean += terms.expected[term] * weight
            variance += terms.expected[term] * weight * weight
            term += 1
        together, counted, statistic = 0, 0, 0.0
        while hit < len(places) and shared.environment[places[hit]] == environment:
            is_top = top >= 0 and shared.customer[places[hit]] == top
            if not (is_top and top_seen):
                counted += 1
                statistic += CLASS_WEIGHTS[shared.size_class[places[hit]]]
            top_seen |= is_top
            together += 1
            hit += 1
        figures = profile.figures
        figures[rows, TOGETHER], figures[rows, EXPECTED], figures[rows, COUNTED] = together, expected, counted
        figures[rows, STATISTIC], figures[rows, MEAN], figures[rows, VARIANCE] = statistic, mean, variance
        figures[rows, CAMPAIGN] = 0
        rows += 1
    profile.term_starts[rows], profile.place_starts[rows] = term, hit
    return rows


@inner
def confirm_campaign(profile: Profile, row: int, shared: Shared, places: Array) -> bool:
    """The veto found this environment outlying. It is a campaign unless large baskets or repeats account for that."""
    own = places[profile.place_starts[row] : profile.place_starts[row + 1]]
    customers = count_customers(own, shared.customer, profile.repeats)[0]
    # Among few customers, chance can't bring more of them together than it brought baskets.
    expected = profile.figures[row, EXPECTED] * min(1.0, 2 * customers / max(len(own), 1))
    profile.figures[row, CAMPAIGN] = customers > expected + _CAMPAIGN_DEVIATIONS * math.sqrt(expected + 1)
    return bool(profile.figures[row, CAMPAIGN])


@inner
def p_value(
    profile: Profile, rows: int, terms: Terms, sign: int, leave_out: bool, dispersion: float, discount: float
) -> float:
    """Two-sided, for an excess of this sign, without campaigns and, if `leave_out`, the most favourable environment.

    Counts come in clumps of `dispersion`, and `discount` scales what chance predicts.
    """
    figures, scale = profile.figures, discount * (1 + sign * TOLERANCE)
    statistic, mean, variance, counted = 0.0, 0.0, 0.0, 0.0
    for row in range(rows):
        if not figures[row, CAMPAIGN]:
            statistic += figures[row, STATISTIC]
            mean += figures[row, MEAN]
            variance += figures[row, VARIANCE]
            counted += figures[row, COUNTED]
    excess, left_out = sign * (statistic - scale * mean), -1
    weakest = excess * abs(excess) / (variance + 1e-12)  # the square of the z-score, with its sign
    if leave_out:
        weakest = np.inf
        for row in range(rows):
            rest = excess - sign * (figures[row, STATISTIC] - scale * figures[row, MEAN])
            score = rest * abs(rest) / (max(variance - figures[row, VARIANCE], 0.0) + 1e-12)
            if score < weakest and not figures[row, CAMPAIGN]:
                weakest, left_out = score, row
        if left_out < 0:
            return 1.0
        statistic -= figures[left_out, STATISTIC]
        counted -= figures[left_out, COUNTED]
    too_few = sign > 0 and counted < max(LEAST_BASKETS, _LEAST_CUSTOMERS * dispersion)
    if too_few or weakest < _NOT_WORTH_A_TAIL**2 * dispersion * scale:
        return 1.0
    means, largest = profile.means, 0
    for row in range(rows):
        if row != left_out and not figures[row, CAMPAIGN]:
            first_stratum = profile.environments[row] * CLASSES
            for term in range(profile.term_starts[row], profile.term_starts[row + 1]):
                size_class = terms.strata[term] - first_stratum
                means[np.uint32(size_class)] += terms.expected[term]
                largest = max(largest, size_class)
    for size_class in range(largest + 1):
        means[size_class] *= scale / dispersion
    tail = poisson_sum_tail(statistic / dispersion if counted else 0.0, means[: largest + 1], CLASS_WEIGHTS)
    for size_class in range(largest + 1):
        means[size_class] = 0
    return min(2 * tail, 1.0) if math.isfinite(tail) else 1.0
