"""The tail of a weighted sum of Poisson counts, which is what chance gives a pair's statistic."""

import math

from stablegraph.data.arrays import Array
from stablegraph.runtime.compiled import inner

_MOST_STEPS = 50
_CLOSE_ENOUGH = 0.02  # squared deviations from the saddlepoint, which leave the tail 1% too large
_LARGEST_EXPONENT = 200.0


@inner
def poisson_sum_tail(observed: float, means: Array, weights: Array) -> float:
    """P(Σ weight·Poisson(mean) is at least as far out as `observed`), on its own side of the mean.

    This is the saddlepoint approximation in Barndorff-Nielsen's form, with the correction for counts. A fit to three
    moments is far too small where one light count is likely and a heavy one is not. Within a deviation of the mean it
    returns one half. Stopping short of the saddlepoint only makes it larger.
    """
    total, heaviest = 0.0, 0.0
    for at in range(len(means)):
        total += means[at]
        heaviest = max(heaviest, weights[at] * (means[at] > 0))
    if total <= 0:
        return 0.5
    if observed <= 0:
        return math.exp(-total)
    tilt, mass, mean, variance = 0.0, 0.0, 0.0, 0.0
    for step in range(_MOST_STEPS):
        mass, mean, variance = 0.0, 0.0, 0.0
        for at in range(len(means)):
            if means[at] > 0:
                tilted = means[at] * math.exp(tilt * weights[at]) if step else means[at]
                mass += tilted
                mean += tilted * weights[at]
                variance += tilted * weights[at] ** 2
        if (observed - mean) ** 2 < _CLOSE_ENOUGH * variance or step == _MOST_STEPS - 1:
            break
        # Newton's step on the logarithm of the tilted mean, which is nearly straight.
        tilt = min(tilt + math.log(observed / mean) * mean / variance, _LARGEST_EXPONENT / heaviest)
    exponent = tilt * observed - (mass - total)
    if exponent < 0.5:
        return 0.5
    root, step_size = math.sqrt(2 * exponent), variance / mean
    standardised = -math.expm1(-abs(tilt) * step_size) / step_size * math.sqrt(variance)
    corrected = root + math.log(standardised / root) / root
    return min(math.erfc(corrected / math.sqrt(2)) / 2, math.exp(-exponent), 0.5)
