"""Each pair's counts on the two sides. Chance is worked out inside each side of each environment."""

from typing import NamedTuple

import numpy as np

from stablegraph.baskets.counting.incidence import Incidence, Span, count_partners
from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.evidence.chance import Chance, Terms, expect, set_own
from stablegraph.baskets.evidence.cooccurrences import Shared, count_customers, find_shared
from stablegraph.baskets.evidence.pair_test import EXPECTED, MEAN, STATISTIC, TOGETHER, VARIANCE, Profile, fill_profile
from stablegraph.baskets.evidence.strata import CLASS_WEIGHTS, Strata
from stablegraph.data.arrays import Array, SparseRows, offsets
from stablegraph.runtime.compiled import kernel

# On both sides together. A pair with less is not tested: no split of it could pass, and it would only raise the bar.
_LEAST_BASKETS, _LEAST_WEIGHT = 10, 3.0
_WORTH_KEEPING = 1.5  # deviations
_SAMPLED = 7  # one pair in this many is kept whatever it shows, to learn how much environments usually differ

COMPARISON = np.dtype(
    [
        ("pair", np.int64),
        *((name, np.float32, 2) for name in ("together", "expected", "statistic", "mean", "variance")),  # by side
        ("squares", np.float32),  # of the co-occurrences' weights
        ("pearson", np.float32),  # how much the lift varies between the environments of a side
        ("freedom", np.float32),  # its degrees of freedom
        ("clumping", np.float32),  # how much customers' repeats widen the counts
        ("within", np.float32),  # the move inside environments with both sides; 0 for a campaign; NaN if few do
        ("tested", np.bool_),
        ("wanted", np.bool_),
        ("sampled", np.bool_),
    ],
    align=True,
)


class Compared(NamedTuple):
    comparisons: Array  # of COMPARISON
    tests: int  # the pairs that met often enough, kept or not


def _by_side(incidence: Incidence, span: Span) -> Incidence:
    """Environment m becomes 2m on the first side and 2m + 1 on the second. Baskets on neither side are left out."""
    placed = incidence.side_of >= 0
    incidence = incidence._replace(environment_of=2 * incidence.environment_of + incidence.side_of * placed)
    if placed.all():
        return incidence
    first, stop = incidence.item_indptr[list(span)]
    baskets = incidence.item_baskets[first:stop]
    return incidence._replace(
        item_indptr=offsets(placed[baskets])[incidence.item_indptr.clip(first, stop) - first],
        item_baskets=baskets[placed[baskets]],
        sizes=incidence.sizes * placed,
        size_weights=incidence.size_weights * placed,
    )


def strata_by_side(incidence: Incidence, environments: int, customers: int) -> Strata:
    return Strata.of(_by_side(incidence, (0, incidence.item_total)), 2 * environments, customers)


def margins_by_side(incidence: Incidence, environments: int) -> Margins:
    return Margins.of(_by_side(incidence, (0, incidence.item_total)), 2 * environments)


@kernel
def _spread(profile: Profile, rows: int, power: float, weight: float, one_basket: float) -> tuple[float, float]:
    """Pearson's statistic and its degrees of freedom, for a count that is in proportion to chance^power in each side.

    Where an environment has both sides, its total is taken as given, since what it does to both is no matter.
    """
    figures, environments = profile.figures, profile.environments
    statistic, exposure = [0.0, 0.0], [0.0, 0.0]
    for row in range(rows):
        statistic[environments[row] % 2] += figures[row, STATISTIC]
        exposure[environments[row] % 2] += figures[row, MEAN] ** power
    pearson, freedom, row = 0.0, 0.0, 0
    while row < rows:
        side, seen = environments[row] % 2, figures[row, STATISTIC]
        share = figures[row, MEAN] ** power / exposure[side]
        predicted = share * statistic[side]
        variance = predicted * weight
        if side == 0 and row + 1 < rows and environments[row + 1] == environments[row] + 1:
            row += 1
            other = figures[row, MEAN] ** power / exposure[1] * statistic[1]
            first, both = predicted / (predicted + other + 1e-30), seen + figures[row, STATISTIC]
            predicted, variance = first * both, first * (1 - first) * both * weight
        # An environment in which next to nothing is predicted says little, and must not say too much.
        pearson += (seen - predicted) ** 2 / (variance + one_basket)
        freedom += variance * (1 - share) / (variance + one_basket)
        row += 1
    return pearson, freedom


@kernel
def _within(profile: Profile, rows: int, sizes: Array, found: Array) -> float:
    """Mantel and Haenszel's score. Stores that differ in a link, and in their share of each side, make no change."""
    surplus, variance, crossed, total = 0.0, 0.0, 0.0, found["statistic"][0] + found["statistic"][1]
    for row in range(rows):
        cell, statistic = profile.environments[row], profile.figures[row, STATISTIC]
        second = sizes[cell | 1] / (sizes[cell] + sizes[cell ^ 1])
        surplus += statistic * (cell % 2 - second)
        variance += statistic * second * (1 - second)
        crossed += statistic * (0 < second < 1)
    return float(surplus / np.sqrt(variance * found["squares"] / total)) if 2 * crossed > total else np.nan


@kernel
def _is_local(profile: Profile, rows: int, sizes: Array, found: Array) -> bool:
    """Whether the stronger side owes its surplus to a few of its environments, as it would to a campaign."""
    side = int(found["statistic"][1] * found["mean"][0] > found["statistic"][0] * found["mean"][1])
    surplus, surplus_squares, size, size_squares = 0.0, 1e-30, 0.0, 1e-30
    for row in range(rows):
        if profile.environments[row] % 2 == side:
            own = max(profile.figures[row, STATISTIC] - profile.figures[row, MEAN], 0.0)
            surplus, surplus_squares = surplus + own, surplus_squares + own**2
            size, size_squares = (
                size + sizes[profile.environments[row]],
                size_squares + sizes[profile.environments[row]] ** 2,
            )
    holding, able = surplus**2 / surplus_squares, size**2 / size_squares  # in environments of equal weight
    clear = found["statistic"][side] - found["mean"][side] > 2 * np.sqrt(found["variance"][side])
    return bool(clear and able >= 1.5 and holding < min(1 + 0.3 * (able - 1), 3))


@kernel
def _compare(profile: Profile, rows: int, shared: Shared, places: Array, found: Array) -> bool:
    """Fill in a zeroed comparison, and say whether the lifts differ enough to be worth a test."""
    figures, squares = profile.figures, 0.0
    for place in places:
        squares += CLASS_WEIGHTS[shared.size_class[place]] ** 2
    for row in range(rows):
        side = profile.environments[row] % 2
        found["together"][side] += figures[row, TOGETHER]
        found["expected"][side] += figures[row, EXPECTED]
        found["statistic"][side] += figures[row, STATISTIC]
        found["mean"][side] += figures[row, MEAN]
        found["variance"][side] += figures[row, VARIANCE]
    statistic, mean = found["statistic"], found["mean"]
    total, found["squares"] = statistic[0] + statistic[1], squares
    if mean[0] <= 0 or mean[1] <= 0 or total <= 0:
        return False
    # A weak link's count grows in step with chance, and a strong one's with its root. The better fit is taken.
    noise = squares / total, squares / len(places)
    weak, strong = _spread(profile, rows, 1.0, *noise), _spread(profile, rows, 0.5, *noise)
    found["pearson"], found["freedom"] = weak if weak[0] * strong[1] <= strong[0] * weak[1] else strong
    share = mean[1] / (mean[0] + mean[1])
    return bool((statistic[1] - share * total) ** 2 >= _WORTH_KEEPING**2 * share * (1 - share) * squares)


@kernel
def _compare_item(
    incidence: Incidence,
    item: int,
    chance: Chance,
    rank: Array,
    wanted: SparseRows,
    concentration: float,
    sizes: Array,
    room: tuple[Shared, Terms, Profile, Array, Array, Array],
) -> tuple[int, int, int]:
    """Returns how many comparisons are kept, how many pairs met often enough, and how many were filled in."""
    shared, terms, profile, totals, partners, found = room
    met, count = count_partners(incidence, incidence.ones, item, totals, partners), 0
    own = wanted.indices[wanted.indptr[item] : wanted.indptr[item + 1]]
    for partner in own:
        totals[partner] = 0
    for at in range(met):
        partner = partners[count] = partners[at]
        count += totals[partner] >= _LEAST_BASKETS and rank[partner] > rank[item]
        totals[partner] = 0
    for at in range(len(own)):
        partners[count + at] = own[at]
    find_shared(incidence, item, partners[: count + len(own)], shared)
    kept, tests = 0, 0
    set_own(chance, item, terms, True)
    for slot in range(count + len(own)):
        places, comparison = shared.places[shared.indptr[slot] : shared.indptr[slot + 1]], found[slot]
        rows = fill_profile(terms, expect(chance, partners[slot], terms), shared, places, -1, profile)
        differs, together = _compare(profile, rows, shared, places, comparison), max(len(places), 1)
        squares = count_customers(places, shared.customer, profile.repeats)[3]
        comparison["clumping"] = max(squares / together - (together - 1) * concentration, 1.0)
        comparison["pair"] = min(item, partners[slot]) * len(rank) + max(item, partners[slot])
        comparison["wanted"], comparison["sampled"] = slot >= count, (item + partners[slot]) % _SAMPLED == 0
        weight = comparison["statistic"][0] + comparison["statistic"][1]
        comparison["tested"] = len(places) >= _LEAST_BASKETS and weight >= _LEAST_WEIGHT
        tests += comparison["tested"]
        if comparison["tested"]:
            local = _is_local(profile, rows, sizes, comparison)
            comparison["within"] = 0 if local else _within(profile, rows, sizes, comparison)
        if comparison["wanted"] or (comparison["tested"] and (differs or comparison["sampled"])):
            found[kept] = comparison
            kept += 1
    set_own(chance, item, terms, False)
    return kept, tests, count + len(own)


def compare_rows(
    incidence: Incidence,
    span: Span,
    chance: Chance,
    rank: Array,
    wanted: SparseRows,
    customers: tuple[int, float],
    sizes: Array,
) -> Compared:
    """Every pair that met often enough, and the `wanted` ones, each from its rarer item.

    `customers` has their number and their concentration, and `sizes` the weight of each side of each environment.
    """
    incidence, size = _by_side(incidence, span), len(rank)
    profile, found = Profile.room_for(len(chance.pools.indptr) - 1, customers[0]), np.zeros(size, COMPARISON)
    scratch = np.zeros(size), np.empty(size + 1, np.uint32), found
    room = Shared.room_for(incidence, span), Terms.room_for(chance), profile, *scratch
    blocks, tests = [], 0
    for item in range(*span):
        kept, tested, used = _compare_item(incidence, item, chance, rank, wanted, customers[1], sizes, room)
        blocks.append(found[:kept].tobytes())
        tests += tested
        found[:used].view(np.uint8)[:] = 0
    return Compared(np.frombuffer(b"".join(blocks), COMPARISON), tests)
