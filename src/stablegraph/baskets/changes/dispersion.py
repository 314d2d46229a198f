"""How much more a pair's lift varies between environments than counting explains."""

import numpy as np
from scipy.special import digamma, polygamma

from stablegraph.data.arrays import Array

_BINS, _LEAST_PER_BIN = 8, 100
_PRIOR_FREEDOM = np.geomspace(1, 1000, 100)


def moderated(pearson: Array, freedom: Array, size: Array, sampled: Array) -> tuple[Array, Array]:
    """Each pair's dispersion and its degrees of freedom, helped by `sampled` pairs of about its `size` (Smyth, 2004).

    A dozen environments measure a dispersion too roughly to test so many pairs by. A pair that varies more than its
    like keeps its own figure.
    """
    measured = freedom >= 0.5
    own = np.where(measured, pearson / np.maximum(freedom, 0.5), 1.0)
    dispersion, total_freedom = own.copy(), np.where(measured, freedom, np.inf)
    typical = np.flatnonzero(measured & sampled & (own > 0))
    if len(typical) < _LEAST_PER_BIN:
        typical = np.flatnonzero(measured & (own > 0))
    if len(typical) < 10:
        return dispersion, total_freedom
    bins = min(_BINS, max(len(typical) // _LEAST_PER_BIN, 1))
    # Large counts show the spread best and are few, so the bins get smaller towards them.
    edges = np.quantile(size[typical], 1 - np.geomspace(1, min(_LEAST_PER_BIN / len(typical), 1), bins)[1:])
    bin_of = np.searchsorted(edges, size)
    for number in np.unique(bin_of[typical]):
        peers, members = typical[bin_of[typical] == number], np.flatnonzero(measured & (bin_of == number))
        half = freedom[peers] / 2
        logs = np.log(own[peers]) - digamma(half) + np.log(half)
        spread = logs.var() - polygamma(1, half).mean()
        prior = _PRIOR_FREEDOM[np.abs(polygamma(1, _PRIOR_FREEDOM / 2) - spread).argmin()]
        usual = np.exp(logs.mean() + digamma(prior / 2) - np.log(prior / 2))
        total_freedom[members] += prior
        dispersion[members] = np.maximum(own[members], (prior * usual + pearson[members]) / total_freedom[members])
    return dispersion, total_freedom
