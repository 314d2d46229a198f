"""The one test behind links, changes and heterogeneity: do two blocks of residuals correlate?"""

from typing import NamedTuple

import numpy as np

from stablegraph.bridges.inference.tails import as_if_normal, dispersion, kurtosis, standardised
from stablegraph.data.arrays import Array

# A feature with less of its variance left than this is a copy of what it was regressed on.
SPENT = 1e-4


class Residuals(NamedTuple):
    values: Array  # the features of both blocks by the rows used
    gram: Array  # their products, as the test weighs them
    rows: Array  # a mask of the rows used
    free: float  # rows, less all that was estimated


class Association(NamedTuple):
    correlation: float  # for blocks of features the first canonical one, with the sign of the linear parts
    statistic: float  # chi-squared, by chance
    p_value: float
    first: Array  # the two standardised residuals that reach the correlation
    second: Array
    rows: Array  # a mask of the rows used
    free: float  # how many independent rows they are worth


def wilks(
    residuals: Residuals,
    width: int,
    subject_of: Array | None,
    usual: float = 1,
    shapes: Array | None = None,
    fitted: int = 1,
    sandwich: bool = True,
) -> Association | None:
    """Wilks' test, with Bartlett's correction, of the first `width` features against the rest.

    The rows count for fewer where they are dispersed, and the correlations for less where chance has long tails.
    `usual` is the dispersion of a typical pair. `shapes` are the two variables themselves, which may have longer
    tails than what is left of them. The first block may be one combination that was `fitted` from several features.
    Without `sandwich`, the pair's own rows aren't asked for their dispersion.
    It is None if too few rows are left, or nothing of one block.
    """
    from scipy.special import chdtrc

    values, gram, rows, free = residuals
    one, other = _whitening(gram[:width, :width]), _whitening(gram[width:, width:])
    if not len(one) or not len(other) or free <= len(gram) + fitted - 1:
        return None
    left, correlations, right = np.linalg.svd(one @ gram[:width, width:] @ other.T)
    first, second = standardised(left[:, 0] @ one @ values[:width]), standardised(right[0] @ other @ values[width:])
    spread = dispersion(first, second, None if subject_of is None else subject_of[rows])
    independent = free / spread.design_effect / max(1, usual)
    effective = free / spread.design_effect / max(1, usual, sandwich * (spread.rest - spread.error))
    strongest, sign = min(float(correlations[0]), 1), np.copysign(1, gram[0, width])
    tails = [first, second]
    if shapes is not None and np.ptp(shapes, axis=1).all():
        own = (standardised(shape) * np.copysign(1, shape @ rest) for shape, rest in zip(shapes, tails, strict=True))
        tails = [max(both, key=kurtosis) for both in zip(own, tails, strict=True)]
    discount = as_if_normal(strongest, tails[0], tails[1], independent) / strongest if strongest else 1
    shared, spent = np.minimum(correlations**2, 1 - 1e-12), (fitted * len(one) + len(other) + 1) / 2
    # Both corrections answer to links that rest on a few rows, so only the sterner one applies.
    statistic = min(
        -max(effective - spent, 0) * np.log1p(-shared).sum(),
        -max(independent - spent, 0) * np.log1p(-shared * discount**2).sum(),
    )
    if subject_of is not None:
        # However a subject's rows hang together, the subjects' own sums give a t statistic that holds.
        square = free * (shared / (1 - shared)).sum() / max(spread.design_effect * spread.rest, 1e-12)
        statistic = min(statistic, max(spread.units - 1.5, 0) * np.log1p(square / spread.units))
    p_value = float(chdtrc(fitted * len(one) * len(other), statistic))
    return Association(float(sign * strongest), float(statistic), p_value, first, sign * second, rows, effective)


def _whitening(gram: Array) -> Array:
    variances, directions = np.linalg.eigh(gram) if len(gram) > 1 else (gram[0], np.ones((1, 1)))
    kept = variances > SPENT
    return np.asarray((directions[:, kept] / np.sqrt(variances[kept])).T)
