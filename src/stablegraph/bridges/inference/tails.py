"""How far a correlation can be trusted when its rows are not normal, alike and independent."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stablegraph.data.arrays import Array

_BINS = 32
_STEEPEST_TILT, _MOST_STEPS = 4, 40
_NEGLIGIBLE = 0.05  # in the logarithm of a p-value


def standardised(values: Array) -> Array:
    centred: Array = values - values.sum() / len(values)
    centred /= max(centred @ centred / len(values), 1e-300) ** 0.5
    return centred


def kurtosis(values: Array) -> float:
    squares = values * values
    return float(squares @ squares / len(values))


class Dispersion(NamedTuple):
    """The variance of a correlation, as a multiple of what independent rows of independent variables would give."""

    design_effect: float  # what the subjects account for, by how each variable splits between and within them
    rest: float  # what the products of the rows show beyond that
    error: float  # the standard error of `rest`
    units: int  # rows or subjects


def dispersion(first: Array, second: Array, subject_of: Array | None) -> Dispersion:
    """By the sandwich estimator, for standardised values.

    It reads the residuals of a regression on the rarer variable, or a real link in a few rows would discount itself.
    """
    if kurtosis(first) < kurtosis(second):
        first, second = second, first
    rest = second - first * (first @ second / len(first))
    rest = standardised(rest if rest @ rest > 1e-6 else 0 * rest)
    products, effect, units = first * rest, 1.0, len(first)
    if subject_of is not None:
        sizes = np.maximum(np.bincount(subject_of), 1)
        products, units = np.bincount(subject_of, products), len(np.unique(subject_of))
        one, other = (np.bincount(subject_of, values) ** 2 @ (1 / sizes) / len(first) for values in (first, second))
        between, within = one * other / max(units - 1, 1), (1 - one) * (1 - other) / max(len(first) - units, 1)
        effect = max(1.0, float(len(first) * (between + within)))
    error = np.sqrt(max(kurtosis(first) * kurtosis(rest) - 1, 0) / units)
    return Dispersion(effect, float(products @ products / len(first) / effect), float(error), units)


def as_if_normal(correlation: float, first: Array, second: Array, rows: float) -> float:
    """The correlation that is as rare in normal variables as this positive one is in values of these two shapes.

    Two rare variables can meet by chance in a row or two, which gives a huge correlation. The saddlepoint
    approximation to shuffling the rows knows that (Barndorff-Nielsen's r*). The result is never above the input.
    """
    skews = (first * first @ first) * (second * second @ second) / len(first) ** 2
    peaks, z = (kurtosis(first) - 3) * (kurtosis(second) - 3), min(correlation * np.sqrt(rows), 6)
    if z < 1 or skews * z**3 / np.sqrt(rows) / 6 + max(peaks, 0) * z**4 / rows / 24 < _NEGLIGIBLE:
        return correlation
    (fixed, shares), (drawn, chances) = map(_binned, sorted((first, second), key=kurtosis, reverse=True))
    products = np.outer(fixed, drawn)
    highest = products.max(axis=1)

    def cumulants(tilt: float) -> tuple[float, float, float]:
        weights = chances * np.exp(tilt * (products - highest[:, None]))
        totals = weights.sum(axis=1)
        means, squares = np.vecdot(weights, products) / totals, np.vecdot(weights, products**2) / totals
        return shares @ (np.log(totals) + tilt * highest), shares @ means, shares @ (squares - means**2)

    reachable = cumulants(_STEEPEST_TILT)[1] > correlation
    tilt = _saddlepoint(cumulants, correlation) if reachable else _STEEPEST_TILT
    generating, mean, variance = cumulants(tilt)
    root = np.sqrt(2 * rows * max(tilt * mean - generating, 1e-12))
    # At the edge of what is possible r* breaks down. The floor gives about the exact chance there.
    ratio = max(reachable * tilt * np.sqrt(rows * max(variance, 0)) / root, min(0.2 / root, 1))
    return float(np.clip((root + np.log(ratio) / root) / np.sqrt(rows), 0, correlation))


def _saddlepoint(cumulants: Callable[[float], tuple[float, float, float]], wanted: float) -> float:
    """The tilt with that mean, by Newton's steps. SciPy's root finders take longer to import than a small fit."""
    low, high, tilt = 0.0, float(_STEEPEST_TILT), wanted
    for _ in range(_MOST_STEPS):
        _, mean, variance = cumulants(tilt)
        low, high = (tilt, high) if mean < wanted else (low, tilt)
        step = (wanted - mean) / max(variance, 1e-12)
        if abs(step) < 1e-5:
            break
        tilt = tilt + step if low < tilt + step < high else (low + high) / 2
    return tilt


def _binned(values: Array) -> tuple[Array, Array]:
    """A few standardised values and their shares, which stand for the whole distribution."""
    low, high = values.min(), values.max()
    bin_of = ((values - low) * ((_BINS - 1) / (high - low))).round().astype(np.int64)
    counts = np.bincount(bin_of)
    means, shares = np.bincount(bin_of, values)[counts > 0] / counts[counts > 0], counts[counts > 0] / len(values)
    return means / np.sqrt(shares @ means**2), shares
