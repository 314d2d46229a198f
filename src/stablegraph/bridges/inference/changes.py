"""Whether a pair's correlation differs between two sides, or among environments.

Each row has an influence on a correlation, and the correlations of sets of rows differ just as their rows' mean
influences do. So a change is a link between the side and the influence, and gets the test that links get.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stablegraph.bridges.inference.estimates import NORMAL_95, interval
from stablegraph.bridges.inference.partial import NOTHING, Partials, centred_rows, unit, without
from stablegraph.bridges.inference.wilks import Association, Residuals, wilks
from stablegraph.bridges.preprocessing.design import Pair
from stablegraph.data.arrays import Array
from stablegraph.model.change import Change

_FAINTLY = 0.01
COMPARED_ROWS = 10  # the fewest that a side or an environment needs


class Comparison(NamedTuple):
    first: float = np.nan
    second: float = np.nan
    low: float = np.nan  # the interval of second - first
    high: float = np.nan
    change: int = 0


class Differences(Partials):
    """Tests of a pair's difference between the sides, with the same conditioning set on both.

    Hidden factors and the random effect are fitted to all rows together. Fitted apart, they would shrink the
    smaller side more, which would look like a change.
    """

    def __init__(self, pooled: Partials) -> None:
        super().__init__(pooled.scores)
        self._pooled, self.root = pooled, pooled.root
        self.nearest_route, self.least_likeness = pooled.nearest_route, pooled.least_likeness
        design, columns = self.design, pooled.less_random_effect()
        self._on: list[Array] = [np.asarray(design.side_of == side) for side in (0, 1)]
        self.sizes = np.sum(self._on, axis=1)
        self._sides = [
            Partials(
                replace(
                    self.scores,
                    columns=unit(columns.compress(rows, axis=1)),
                    design=replace(design, environment_of=design.environment_of[rows], adjusted=design.adjusted // 2),
                    ranked=0,
                )
            )
            for rows in self._on
        ]
        self.saturated = pooled.saturated and len(design.names) <= self.room

    @cached_property
    def room(self) -> int:
        return min(part.room for part in (self._pooled, *self._sides))

    def margin(self, given: int = 0) -> float:
        """The standard error of the difference of two correlations, on Fisher's scale."""
        return float(np.sqrt(sum(1 / max(side.design.free - given - 2, 1) for side in self._sides)))

    def difference(self, first: Array, second: Array, given: Array) -> Array:
        one, other = (np.clip(side.correlations(first, second, given), -0.9999, 0.9999) for side in self._sides)
        return np.where(one * other == 0, 0, np.arctanh(other) - np.arctanh(one))

    def statistics(self, first: Array, second: Array, given: Array, around: Pair | None = None) -> Array:
        return self.summed((self.difference(first, second, given) / self.margin(len(given))) ** 2, first, second)

    def quick(self, pair: Pair, given: Array) -> float:
        return float(self.statistics(np.array(pair[:1]), np.array(pair[1:]), given)[0, 0])

    def screen(self, links: Collection[Pair]) -> Iterator[tuple[Array, Array, Array]]:
        """With no link blocked too, since a side may have too few rows to block those at both ends of a pair."""
        yield from super().screen(())
        yield from super().screen(links) if links and self._pooled.screens_again else ()

    def among(self, variables: Array) -> Array:
        one, other = (np.arctanh(np.clip(side.partial_among(variables), -0.9999, 0.9999)) for side in self._sides)
        return self.summed(((other - one) / self.margin(len(variables) - 2)) ** 2, variables, variables)

    def _by_side(self, pair: Pair, given: Array) -> list[Residuals] | None:
        rows = self.rows_of(pair)
        held, own = self._pooled.by_rows(pair, given, rows)
        sides = []
        for on in self._on:
            environment_of = self.design.environment_of[on & rows]
            free = len(environment_of) - len(np.unique(environment_of)) - self.design.adjusted / 2 - len(held)
            if free < COMPARED_ROWS / 2:
                return None
            blocks = (unit(centred_rows(block.compress(on[rows], axis=1), environment_of)) for block in (held, own))
            values = unit(without(*blocks))
            if not (values[0].any() and values[self.design.widths[pair[0]]].any()):
                return None
            sides.append(Residuals(values, values @ values.T, on & rows, free))
        return sides

    def test(self, pair: Pair, given: Array) -> Association | None:
        """A change must also show, if faintly, with nothing blocked.

        To hold fixed a variable that answers to a cause on one side only would make its neighbours seem to change.
        """
        found = self._test(pair, given)
        if found is not None and found.p_value < _FAINTLY and len(given):
            alone = self._test(pair, NOTHING)
            return alone if alone is not None and alone.p_value > _FAINTLY else found
        return found

    def _test(self, pair: Pair, given: Array) -> Association | None:
        if (sides := self._by_side(pair, given)) is None:
            return None
        rows, width = sides[0].rows | sides[1].rows, self.design.widths[pair[0]]
        values, side_of = np.zeros((len(sides[0].values), rows.sum())), sides[1].rows[rows]
        for side in sides:
            values[:, side.rows[rows]] = side.values * np.sqrt(side.rows.sum())
        influences = [_influence(one, other) for one in values[:width] for other in values[width:]]
        block = unit(np.array([side_of - side_of.mean(), *influences]))
        # What each side spent on its own regression makes its correlation noisier than its rows show.
        free = 1 / sum(1 / side.free for side in sides) / side_of.var()
        return wilks(Residuals(block, block @ block.T, rows, free), 1, self.design.subject_of)

    def compare(self, pair: Pair, given: Array) -> Comparison:
        """The interval of the difference is Zou's, from those of the two sides."""
        width, usual = self.design.widths[pair[0]], self._pooled.usual_dispersion
        found = [wilks(side, width, self.design.subject_of, usual) for side in self._by_side(pair, given) or ()]
        if len(sides := [side for side in found if side is not None]) < 2:
            return Comparison()
        directed = self.design.signed[list(pair)].all()
        first, second = (side.correlation if directed else abs(side.correlation) for side in sides)
        (first_low, first_high), (second_low, second_high) = map(interval, (first, second), (s.free for s in sides))
        low = second - first - np.hypot(second - second_low, first_high - first)
        high = second - first + np.hypot(second_high - second, first - first_low)
        grew = abs(second) > abs(first)
        weak, strong = (first, second) if grew else (second, first)
        if sides[0 if grew else 1].p_value > 0.05 and abs(weak) < abs(strong) / 2:
            change = Change.APPEARED if grew else Change.VANISHED
        else:
            change = Change.REVERSED if first * second < 0 else Change.STRONGER if grew else Change.WEAKER
        return Comparison(first, second, float(low), float(high), change)

    def usual_margin(self) -> float:
        return float(NORMAL_95 * self.margin() * max(self._pooled.usual_dispersion, 1) ** 0.5)

    def overview(self, first: Array, second: Array) -> Array:
        one, other = (side.correlations(first, second, NOTHING) for side in self._sides)
        return np.asarray(other - one)


def _influence(first: Array, second: Array) -> Array:
    """Of each row on the correlation of two standardised variables."""
    products = first * second
    return np.asarray(products - products.mean() * (first**2 + second**2) / 2)


def heterogeneity(found: Association, scores: Array, environment_of: Array, subject_of: Array | None) -> float:
    """The p-value of one correlation for all environments that have a score and enough rows. NaN without two."""
    sizes = np.bincount(environment_of[found.rows], minlength=len(scores))
    compared = ~np.isnan(scores) & (sizes >= COMPARED_ROWS)
    if compared.sum() < 2:
        return np.nan
    rows = found.rows & compared[environment_of]
    environment_of, sizes = environment_of[rows], np.maximum(sizes, 1)
    first, second = (
        values / np.sqrt(np.bincount(environment_of, values**2, len(scores)) / sizes)[environment_of]
        for values in (found.first[rows[found.rows]], found.second[rows[found.rows]])
    )
    influence = _influence(first, second)
    block = unit(np.array([(np.bincount(environment_of, influence, len(scores)) / sizes)[environment_of], influence]))
    free = rows.sum() - compared.sum()
    test = wilks(Residuals(block, block @ block.T, rows, free), 1, subject_of, fitted=int(compared.sum()) - 1)
    return 1.0 if test is None else test.p_value
