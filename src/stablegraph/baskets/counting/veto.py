"""The test by which the other environments veto a pair's surplus in a few of them."""

import math
from typing import NamedTuple, Self

import numpy as np

from stablegraph.baskets.counting.moments import Moments
from stablegraph.data.arrays import Array
from stablegraph.runtime.compiled import inner

LEAST_OUTLYING_COUNT = 4.0  # what `_stands_out` asks even when nothing is predicted
_LEAST_REFERENCE = 10.0


@inner
def _stands_out(count: float, predicted: float) -> bool:
    margin = count - 1.5 * predicted
    return margin > 0 and margin * margin > 16 * (predicted + 1)


@inner
def _ordinary_exposure(counts: Array, scarcer: Array, outlying: Array) -> float:
    """The scarcer item's count in the outlying environments had there been no promotion, which swelled that count too.

    A bundle adds no basket that has the scarcer item alone, so those are scaled up by their share elsewhere.
    """
    exposure, alone, own_exposure, own_alone = 0.0, 0.0, 0.0, 0.0
    for at in range(len(counts)):
        exposure += scarcer[at]
        alone += scarcer[at] - counts[at]
    for at in outlying:
        own_exposure += scarcer[at]
        own_alone += scarcer[at] - counts[at]
    return min(max(own_alone, 0.0) * (exposure - own_exposure) / max(alone - own_alone, 1e-3), own_exposure)


@inner
def _veto(
    counts: Array, chance: Array, scarcer: Array, size: int, outlying: Array, surprise: Array
) -> tuple[int, float]:
    """Find the environments whose count the others can't account for.

    The first `size` entries describe the environments that have both items: the pair's count, its count by chance,
    and the count of its scarcer item. Returns how many `outlying` ones there are, and the excess that they lose.
    """
    excess, exposure, possible = 0.0, 0.0, 0
    for at in range(size):
        excess += counts[at] - chance[at]
        exposure += scarcer[at]
        possible += _stands_out(counts[at], chance[at])
    most = min(possible, max(size // 3, 1))
    if most == 0:
        return 0, 0.0

    rate, ranked = max(excess, 0.0) / exposure, 0
    for at in range(size):
        predicted = chance[at] + scarcer[at] * rate
        score = (counts[at] - predicted) / math.sqrt(predicted + 1)
        place = ranked
        while place > 0 and score > surprise[place - 1]:
            outlying[place], surprise[place] = outlying[place - 1], surprise[place - 1]
            place -= 1
        outlying[place], surprise[place] = at, score
        ranked = min(ranked + 1, most)

    own_excess, own_exposure = 0.0, 0.0
    for at in outlying[:most]:
        own_excess += counts[at] - chance[at]
        own_exposure += scarcer[at]
    for vetoed in range(most, 0, -1):
        reference = exposure - own_exposure
        # The rest must be large enough to have shown the outlying rate, or its silence is no evidence.
        if reference >= _LEAST_REFERENCE and reference * own_excess >= LEAST_OUTLYING_COUNT * own_exposure:
            rate = max(excess - own_excess, 0.0) / reference
            left = vetoed
            while left > 0:
                at = outlying[left - 1]
                if not _stands_out(counts[at], chance[at] + scarcer[at] * rate):
                    break
                left -= 1
            if left == 0:
                ordinary = _ordinary_exposure(counts[:size], scarcer[:size], outlying[:vetoed])
                return vetoed, own_excess - ordinary * rate
        at = outlying[vetoed - 1]
        own_excess -= counts[at] - chance[at]
        own_exposure -= scarcer[at]
    return 0, 0.0


class Room(NamedTuple):
    """For the vetoes of a block of items."""

    table: Array  # the partners' counts in each of an item's environments
    figures: Array  # four rows, by environment
    places: Array  # two rows, by environment
    vetoes: Array  # rows of item, partner and environment

    @classmethod
    def of(cls, partners: int, environments: int, vetoes: int) -> Self:
        by_environment = np.empty((4, environments + 1)), np.empty((2, environments + 1), np.int64)
        return cls(np.empty(partners * environments, np.float32), *by_environment, np.empty((vetoes, 3), np.int64))


@inner
def apply_vetoes(
    moments: Moments, item: int, partners: Array, own_shares: Array, excess: Array, room: Room, found: int
) -> int:
    """Lower each partner's `excess` by what is vetoed. `own_shares` has the item's d_mi / W_m in every environment.

    Vetoes are listed after the `found` ones while there is room, and the new number of them all is returned.
    """
    scale, totals, indptr, environments, weights = moments[:5]
    own, table, vetoes = environments[indptr[item] : indptr[item + 1]], room.table, room.vetoes
    counts, chance, scarcer, surprise = room.figures[0], room.figures[1], room.figures[2], room.figures[3]
    shared, outlying = room.places[0], room.places[1]
    for slot in range(len(partners)):
        partner, high = partners[slot], 0
        for place in range(len(own)):
            high += table[place * len(partners) + slot] * scale > LEAST_OUTLYING_COUNT
        if not high:
            continue
        both, place = 0, 0
        for at in range(indptr[partner], indptr[partner + 1]):
            environment = environments[at]
            share = own_shares[environment]
            if share > 0:
                while own[place] != environment:
                    place += 1
                shared[both], counts[both], chance[both] = (
                    environment,
                    table[place * len(partners) + slot] * scale,
                    share * weights[at],
                )
                scarcer[both] = min(share * totals[environment], weights[at])
                both += 1
        vetoed, lost = _veto(counts, chance, scarcer, both, outlying, surprise)
        excess[partner] -= lost
        for at in range(vetoed):
            if found < len(vetoes):
                vetoes[found, 0], vetoes[found, 1], vetoes[found, 2] = item, partner, shared[outlying[at]]
            found += 1
    return found
