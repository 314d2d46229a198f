"""The test by which the other environments veto a pair's surplus in a few of them."""

import numpy as np

from stablegraph.core.arrays import Array
from stablegraph.core.compiled import kernel

LEAST_SUSPECT_COUNT = 4.0  # what `_stands_out` asks even when nothing is predicted
_LEAST_WITNESSES = 10.0


@kernel
def _stands_out(count: float, predicted: float) -> bool:
    margin = count - 1.5 * predicted
    return margin > 0 and margin * margin > 16 * (predicted + 1)


@kernel
def veto(
    counts: Array, chance: Array, scarcer: Array, size: int, suspects: Array, surprise: Array
) -> tuple[int, float]:
    """Find the environments whose count the others can't account for.

    The first `size` entries describe the environments that have both items: the pair's count, its count by chance,
    and the count of its scarcer item. Returns how many `suspects` there are, and the excess that they lose.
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
        score = (counts[at] - predicted) / np.sqrt(predicted + 1)
        place = ranked
        while place > 0 and score > surprise[place - 1]:
            suspects[place], surprise[place] = suspects[place - 1], surprise[place - 1]
            place -= 1
        suspects[place], surprise[place] = at, score
        ranked = min(ranked + 1, most)

    own_excess, own_exposure = 0.0, 0.0
    for at in suspects[:most]:
        own_excess += counts[at] - chance[at]
        own_exposure += scarcer[at]
    for accused in range(most, 0, -1):
        witnesses = exposure - own_exposure
        # The rest must be large enough to have shown the suspects' rate, or its silence is no evidence.
        if witnesses >= _LEAST_WITNESSES and witnesses * own_excess >= LEAST_SUSPECT_COUNT * own_exposure:
            rate = max(excess - own_excess, 0.0) / witnesses
            left = accused
            while left > 0:
                at = suspects[left - 1]
                if not _stands_out(counts[at], chance[at] + scarcer[at] * rate):
                    break
                left -= 1
            if left == 0:
                return accused, own_excess - own_exposure * rate
        at = suspects[accused - 1]
        own_excess -= counts[at] - chance[at]
        own_exposure -= scarcer[at]
    return 0, 0.0
