"""The figures that go with a pair: its partial correlation and interval, and how it fares in parts of the rows."""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stablegraph.bridges.inference.partial import Partials
from stablegraph.bridges.inference.wilks import SPENT, Association, Residuals, wilks
from stablegraph.bridges.network.pairing import RESAMPLES, half
from stablegraph.bridges.preprocessing.design import Pair
from stablegraph.bridges.preprocessing.filling import filled
from stablegraph.bridges.preprocessing.scores import Scores, gaps_of
from stablegraph.data.arrays import Array

NORMAL_95 = 1.959964
_SPARE_ROWS = 10
_LEAST_LEFT = 0.01  # of a variable's variance. With less, the others as good as fix it
_SCORED_ROWS = 3
_SAMPLED_ROWS = 20_000


class Estimate(NamedTuple):
    partial_r: float = np.nan
    low: float = np.nan
    high: float = np.nan
    given_all: bool = False


def interval(correlation: float, free: float) -> tuple[float, float]:
    """By Fisher's transformation."""
    centre, margin = np.arctanh(np.clip(correlation, -1 + 1e-12, 1 - 1e-12)), NORMAL_95 / max(free - 2, 1e-3) ** 0.5
    return float(np.tanh(centre - margin)), float(np.tanh(centre + margin))


def widened(estimate: Estimate, z: float, needed: float, share: float) -> Estimate:
    """The interval of a pair that was picked because its statistic `z` passed `needed`, and so is likely too high.

    Its inner end moves as that of a truncated normal would, which for a clear link is not at all. Near the bar that
    is too much, so it stops at Benjamini and Yekutieli's bound for a `share` of pairs picked, at half of their level.
    """
    from scipy.special import log_ndtr, ndtri

    z = max(z, needed, NORMAL_95)
    means = np.linspace(np.clip(z + ndtri(0.0125 * share), 0, z - NORMAL_95), z - NORMAL_95, 200)
    plausible = log_ndtr(means - z) - log_ndtr(means - needed) >= np.log(0.025)
    least = means[plausible.argmax() if plausible.any() else -1]
    sign = np.sign(estimate.partial_r)
    inner = sign * (estimate.low if sign > 0 else estimate.high) - abs(estimate.partial_r) * (means[-1] - least) / z
    inner = float(sign * max(inner if least else min(inner, 0), -1)) + 0.0
    return estimate._replace(low=inner) if sign > 0 else estimate._replace(high=inner)


class Estimates:
    """Partial correlations given all other variables where the rows allow that, and else as the test saw them."""

    def __init__(self, scores: Scores, partials: Partials, closed: Collection[int], seed: int) -> None:
        """The variables of a `closed` group add up to a constant, so all the others would leave nothing of one."""
        self._scores, self._partials, self._closed, self._seed = scores, partials, closed, seed
        self.design = scores.design

    @cached_property
    def _regressions(self) -> tuple[Array, Array] | None:
        """The features, and their precision matrix."""
        design = self.design
        if design.free < design.indptr[-1] + _SPARE_ROWS:
            return None
        columns, lost = self._scores.columns[: design.indptr[-1]], np.zeros(design.indptr[-1])
        if gaps := gaps_of(design, np.arange(len(design.names))):
            size = np.sqrt(columns.shape[1])
            columns, lost = filled(columns * size, gaps)
            columns /= size
        return columns, np.linalg.inv(columns @ columns.T + np.diag(lost + SPENT / 10))

    def of(self, pair: Pair, given: Array, found: Association) -> Estimate:
        """A variable with curved features counts by its linear part."""
        design = self.design
        if not design.signed[list(pair)].all():
            return Estimate()
        if (full := self._given_all(pair, found.rows)) is not None:
            return Estimate(full.correlation, *interval(full.correlation, full.free), True)
        correlation = found.correlation
        if design.widths[list(pair)].max() > 1:
            gram, second = self._partials.residuals(pair, given).gram, design.widths[pair[0]]
            correlation = gram[0, second] / max(np.sqrt(gram[0, 0] * gram[second, second]), SPENT)
        return Estimate(correlation, *interval(correlation, found.free))

    def _given_all(self, pair: Pair, rows: Array) -> Association | None:
        design, own = self.design, self.design.indptr[list(pair)]
        if self._regressions is None or any(design.group_of[end] in self._closed for end in pair):
            return None
        columns, precision = self._regressions
        gram = np.linalg.inv(precision[np.ix_(own, own)])
        free = design.free - len(columns) + 2 - int(np.sum(~rows))
        if gram.diagonal().min() < _LEAST_LEFT or min(free, rows[:_SAMPLED_ROWS].sum()) < _SPARE_ROWS:
            return None
        # The residuals only tell the dispersion, and the rows are in random order.
        sample = slice(_SAMPLED_ROWS if design.subject_of is None else None)
        values = (gram @ precision[own]).astype(columns.dtype) @ columns[:, sample]
        values = values.compress(rows[sample], axis=1).astype(float)
        return wilks(Residuals(values, gram, rows, free), 1, design.subject_of, self._partials.usual_dispersion)

    @cached_property
    def _halves(self) -> Array:
        masks = np.zeros((RESAMPLES, len(self.design.environment_of)), np.float32)
        for index, mask in enumerate(masks):
            mask[half(self.design, self._seed, index)] = 1
        return masks

    def frequency(self, found: Association) -> float:
        """The share of the halves of the rows in which the pair has its sign, at p < 0.05."""
        sums = np.zeros((4, len(found.rows)), np.float32)
        sums[:, found.rows] = found.first * found.second, found.first**2, found.second**2, np.ones(len(found.first))
        shared, first, second, rows = sums @ self._halves.T
        correlations = shared / np.sqrt(np.maximum(first * second, 1e-12)) * np.sign(found.correlation)
        free = np.maximum(found.free * rows / len(found.first) - 2, 0)
        return float(np.mean(np.arctanh(np.clip(correlations, 0, 1 - 1e-6)) * np.sqrt(free) > NORMAL_95))

    def by_environment(self, pair: Pair, found: Association, environment_of: Array) -> Array:
        """The correlation of the residuals inside each environment in which both variables vary."""
        environments, environment_of = self.design.varies.shape[1], environment_of[found.rows]
        shared, first, second = (
            np.bincount(environment_of, product, environments)
            for product in (found.first * found.second, found.first**2, found.second**2)
        )
        measured = (np.bincount(environment_of, minlength=environments) >= _SCORED_ROWS) & (first * second > 0)
        measured &= self.design.varies[list(pair)].all(axis=0)
        return np.where(measured, shared / np.sqrt(np.where(measured, first * second, 1)), np.nan)
