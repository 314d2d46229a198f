"""Tests that treat all the other variables as a random effect, as genetic association studies do.

That takes no degrees of freedom, so it works with far more variables than rows. Let K be the products of the rows
over all variables, and Z some of the variables. Then M = Zᵀ (K + ridge)⁻¹ Z, and (I - M)⁻¹ - I is the same product
under a K that leaves Z out.
"""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from stablegraph.bridges.inference.partial import NOTHING, Partials, unit, without
from stablegraph.bridges.inference.wilks import SPENT, Residuals
from stablegraph.bridges.preprocessing.design import Pair
from stablegraph.bridges.preprocessing.scores import Scores
from stablegraph.data.arrays import Array

_RIDGES = np.geomspace(0.003, 30, 13)
_ROWS_PER_FIXED_EFFECT = 20
_MOST_FIXED_EFFECTS = 30
_PEERS = 100
_CAP = 4  # on a statistic, so that real links hardly move the mean


class Mixed(Partials):
    """The conditioning set holds only the nearest links, as fixed effects."""

    mixed = True
    screens_again = False
    nearest_route = 0.85
    least_likeness = 0.8

    def __init__(self, scores: Scores) -> None:
        super().__init__(scores)
        design = self.design
        columns = scores.columns[: design.indptr[-1]].astype(float)
        self._scale = design.free / len(columns)
        variances, directions = np.linalg.eigh(columns.T @ columns * self._scale)
        self._variances, self._directions = np.maximum(variances[-design.free :], 0), directions[:, -design.free :]
        self.root = columns @ self._directions
        # Each variable takes the ridge under which it is likeliest.
        totals = self._variances[:, None] + _RIDGES
        shares = np.clip(self.root[design.indptr[:-1]] ** 2 @ (self._scale / totals), 1e-12, 1 - 1e-9)
        costs = np.log(totals).sum(axis=0) + np.log1p(-shares) + design.free * np.log(shares / (1 - shares))
        self._steps = costs.argmin(axis=1)
        self._inflations: dict[object, float] = {}

    @cached_property
    def room(self) -> int:
        return min(max(self.design.free // _ROWS_PER_FIXED_EFFECT, 2), _MOST_FIXED_EFFECTS)

    def held(self, given: Array) -> Array:
        return self.design.features_of(given)

    def _weights(self, pair: Pair | None) -> Array:
        """Under the geometric mean of the two variables' ridges, or the usual ridge."""
        steps = np.median(self._steps) if pair is None else (self._steps[pair[0]] + self._steps[pair[1]]) / 2
        return np.asarray(np.sqrt(self._scale / (self._variances + _RIDGES[0] * (_RIDGES[1] / _RIDGES[0]) ** steps)))

    def _inflation(self, pair: Pair) -> float:
        """Genomic control: how much too large the statistics are among pairs with much the same ridges.

        K is itself estimated, which adds noise. Where variables are few, and most may be linked, it can cost no more
        than a row for each.
        """
        design, steps = self.design, self._steps
        key = tuple((design.group_of[end], steps[end]) for end in pair)
        if key not in self._inflations:
            members = (np.flatnonzero(design.group_of == group) for group, _ in key)
            first, second = (
                among[np.argsort(np.abs(steps[among] - step), kind="stable")[:_PEERS]]
                for among, (_, step) in zip(members, key, strict=True)
            )
            squares = np.minimum(self.correlations(first, second, NOTHING, pair) ** 2, 1 - 1e-9)
            inflation = np.minimum(-(design.free - 1.5) * np.log1p(-squares), _CAP).mean()
            largest = design.free / max(design.free - design.indptr[-1], 1)
            self._inflations[key] = float(np.clip(np.interp(inflation, *_capped_means()), 1, largest))
        return self._inflations[key]

    def _block(self, features: Array, around: Pair | None) -> Array:
        return np.asarray(self.root[features] * self._weights(around))

    def _correlation(self, shared: Any, down: Any, across: Any) -> Any:
        squares = shared * shared
        return shared / abs((down * (1 - across) + squares) * (across * (1 - down) + squares) + 1e-16) ** 0.5

    def screen(self, links: Collection[Pair]) -> Iterator[tuple[Array, Array, Array]]:
        return super().screen(())

    def _left_out(self, variables: Array, given: Array, rows: Array, around: Pair) -> tuple[Array, Array]:
        """The variables' features less the random effect and the fixed ones: by rows, and their products."""
        weights = self._weights(around)
        # A near copy would stand in for its variable in the random effect, and hide their link.
        copies = self.near_copies(around)
        own = self.held(variables)
        out = np.concatenate([own, self.held(np.setdiff1d(copies, variables))])
        # A row with an empty cell is a fixed effect of its own, which takes it out of the test.
        fixed = np.concatenate([self.root[self.held(given)], self._directions[~rows]])
        block = without(fixed * weights, self.root[out] * weights)
        inverse = np.linalg.inv(np.eye(len(out)) - block @ block.T)[: len(own)]
        return (inverse @ block * weights) @ self._directions[rows].T, inverse[:, : len(own)] - np.eye(len(own))

    def less_random_effect(self) -> Array:
        return unit(self.root * (self._weights(None) / self._weights(None).min()) ** 2 @ self._directions.T)

    def by_rows(self, pair: Pair, given: Array, rows: Array) -> tuple[Array, Array]:
        values = self._left_out(np.concatenate([given, pair]), NOTHING, rows, pair)[0]
        values /= np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-30)
        return values[: len(self.held(given))], values[len(self.held(given)) :]

    def residuals(self, pair: Pair, given: Array) -> Residuals:
        rows = self.rows_of(pair)
        values, gram = self._left_out(np.array(pair), given, rows, pair)
        free = self.design.free - len(self.held(given)) - np.count_nonzero(~rows)
        return Residuals(values, gram / max(self._weights(pair).min() ** 2, SPENT), rows, free / self._inflation(pair))


def _capped_means() -> tuple[Array, Array]:
    """The means of capped chi-squared statistics, and the inflations that give them."""
    from scipy.special import chdtr, chdtrc

    inflations = np.geomspace(1, 30, 60)
    return inflations * chdtr(3, _CAP / inflations) + _CAP * chdtrc(1, _CAP / inflations), inflations
