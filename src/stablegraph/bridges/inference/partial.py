"""What two variables still share once the other links between the groups are blocked."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from math import log1p
from typing import Any

import numpy as np

from stablegraph.bridges.inference.tails import Dispersion, dispersion, standardised
from stablegraph.bridges.inference.wilks import SPENT, Association, Residuals, wilks
from stablegraph.bridges.preprocessing.design import Pair, centred
from stablegraph.bridges.preprocessing.scores import Scores
from stablegraph.data.arrays import Array, offsets

NOTHING = np.zeros(0, np.int64)
RIDGE = 1e-7
_LARGEST_SET = 100
_ALWAYS_BLOCKED = 1e-50  # a p-value. Routes are too roughly known to risk leaving such a link open
_BIAS = 0.15  # in standard errors: a link that could add less to a pair's test is not worth blocking
_ROWS_PER_SECOND_FORM = 20
_MOST_ALIKE = 40
_NEAR_COPY = 0.9
_SLAB = 2**21  # pairs at a time
_PROBES = 60


class Partials:
    """Tests of pairs given a conditioning set, which cuts the indirect routes between their variables."""

    mixed = False  # whether all other variables are a random effect
    screens_again = True  # as the links change
    nearest_route = 0.0  # a link is blocked only if its ends' correlations with the pair's multiply to this much
    least_likeness = 0.3  # the correlation from which one variable might stand in for another

    def __init__(self, scores: Scores, saturated: bool = False) -> None:
        """If `saturated`, all other variables are held fixed, linked or not."""
        self.scores, self.design, self.saturated = scores, scores.design, saturated
        self._alike: dict[int, dict[int, float]] = {}

    @cached_property
    def root(self) -> Array:
        """A row for each column of the scores, with the same products and as short as can be."""
        columns = self.scores.columns
        if len(columns) >= columns.shape[1]:
            return columns.astype(float)
        parts = (part.astype(float) for part in np.array_split(columns, 1 + columns.size // _SLAB, axis=1))
        variances, directions = np.linalg.eigh(sum(part @ part.T for part in parts))
        return np.asarray(directions * np.sqrt(np.maximum(variances, 0)))

    @cached_property
    def room(self) -> int:
        """How many variables a conditioning set may hold."""
        return min(max(self.design.free // 4, 1), _LARGEST_SET)

    def conditioning_set(self, pair: Pair, links: Mapping[Pair, float]) -> Array:
        """The links come with their p-values. A near copy of an end is held fixed only to block a link."""
        ends = self._one_end_each(pair, links)
        if not self.saturated:
            return ends
        others = np.ones(len(self.design.names), bool)
        others[self.near_copies(pair)] = False
        others[ends] = True
        return np.flatnonzero(others)

    def near_copies(self, pair: Pair) -> list[int]:
        """Its own variables among them."""
        return [variable for end in pair for variable, likeness in self.alike(end).items() if likeness >= _NEAR_COPY]

    def _one_end_each(self, pair: Pair, links: Mapping[Pair, float]) -> Array:
        """One end of each other link that could bias the pair's test, as far as there is room.

        Either end would do. The one less like the pair's own variables leaves more of them to test.
        """
        if not (others := [link for link in links if link != pair]):
            return NOTHING
        ends, groups = np.array(others).ravel(), self.design.group_of
        likeness = np.add(*(self._likeness(end, ends) * (groups[ends] == groups[end]) for end in pair)).reshape(-1, 2)
        near = likeness + self.design.free**-0.5
        routes = near[:, 0] * near[:, 1]
        p_values = np.array([links[link] for link in others])
        biases = np.where(p_values < _ALWAYS_BLOCKED, np.inf, routes * np.sqrt(-2 * np.log(p_values + 1e-300)))
        likeness.flat[(ends == pair[0]) | (ends == pair[1])] = np.inf
        chosen = np.where(likeness[:, 0] <= likeness[:, 1], ends[::2], ends[1::2])
        order = np.argsort(-routes, kind="stable")
        chosen = chosen[order[((routes >= self.nearest_route) & (biases >= _BIAS))[order]]]
        return np.array(sorted(list(dict.fromkeys(chosen.tolist()))[: self.room]), np.int64)

    def _likeness(self, variable: int, others: Array) -> Any:
        if self._gram is not None:
            return self._gram[variable].take(others)
        return np.abs(self.root[self.design.indptr[others]] @ self.root[self.design.indptr[variable]])

    @cached_property
    def _gram(self) -> Array | None:
        """The sizes of the variables' correlations, if there are few enough to keep."""
        linear = self.root[self.design.indptr[:-1]]
        return np.abs(linear @ linear.T) if len(linear) ** 2 <= 4 * _SLAB else None

    def alike(self, variable: int) -> dict[int, float]:
        """The variables of its group that are most like this one, itself first, and their correlations with it."""
        if variable not in self._alike:
            design = self.design
            members = np.flatnonzero(design.group_of == design.group_of[variable])
            own = self.root[design.indptr[variable] : design.indptr[variable + 1]]
            shared = self.root[design.indptr[members[0]] : design.indptr[members[-1] + 1]] @ own.T
            shared = np.add.reduceat((shared**2).sum(axis=1), design.indptr[members] - design.indptr[members[0]])
            shared = np.sqrt(shared / np.minimum(design.widths[members], len(own)))
            shared[variable - members[0]] = np.inf
            closest = np.argsort(-shared, kind="stable")[
                : min(_MOST_ALIKE, np.count_nonzero(shared >= self.least_likeness))
            ]
            self._alike[variable] = dict(zip(members[closest].tolist(), shared[closest].tolist(), strict=True))
        return self._alike[variable]

    def held(self, given: Array) -> Array:
        """The columns that hold these variables fixed."""
        if not self.scores.ranked or _ROWS_PER_SECOND_FORM * len(given) > self.design.free:
            return self.design.features_of(given)
        second = self.scores.second_form[given]
        return np.concatenate([self.design.features_of(given), second[second >= 0]])

    def correlations(self, first: Array, second: Array, given: Array, around: Pair | None = None) -> Array:
        """Between the features of two lists of variables. `around` is a pair that they resemble."""
        down, across = self.design.features_of(first), self.design.features_of(second)
        rest = without(self._block(self.held(given), around), self._block(np.concatenate([down, across]), around))
        squares = np.vecdot(rest, rest)
        shared = rest[: len(down)] @ rest[len(down) :].T
        return np.asarray(self._correlation(shared, squares[: len(down), None], squares[len(down) :]))

    def statistics(self, first: Array, second: Array, given: Array, around: Pair | None = None) -> Array:
        """A quick chi-squared for each pair of two lists of variables, as if they were normal."""
        return self.summed(
            self._chi_squared(self.correlations(first, second, given, around), len(given)), first, second
        )

    def quick(self, pair: Pair, given: Array) -> float:
        """The same for one pair, which the search asks for thousands of times."""
        from scipy.linalg.lapack import dpotrf

        if self.design.widths[pair[0]] + self.design.widths[pair[1]] > 2:
            return float(self.statistics(np.array(pair[:1]), np.array(pair[1:]), given, pair)[0, 0])
        block = self._block(np.concatenate([self.held(given), self.design.indptr[list(pair)]]), pair)
        gram = block @ block.T
        gram.flat[:: len(gram) + 1] += RIDGE * gram[-1, -1]
        (own, _), (shared, rest) = dpotrf(gram, lower=True)[0][-2:, -2:].tolist()
        square = self._correlation(own * shared, own**2, shared**2 + rest**2) ** 2
        statistic = -max(self.design.free - len(gram) + 0.5, 0) * log1p(-min(square, 1 - 1e-9))
        return float(min(statistic, self.scores.information[pair[0]], self.scores.information[pair[1]]))

    def _block(self, features: Array, around: Pair | None) -> Array:
        return np.asarray(self.root[features])

    def _correlation(self, shared: Any, down: Any, across: Any) -> Any:
        """From the products of two residuals, as numbers or arrays. It is 0 where nothing is left of one."""
        return shared * ((down > SPENT) / (down + 1e-30) ** 0.5) * ((across > SPENT) / (across + 1e-30) ** 0.5)

    def summed(self, by_features: Array, first: Array, second: Array) -> Array:
        """Statistics of features, added up for each two variables and held to what their ties allow."""
        for axis, side in enumerate((first, second)):
            if by_features.shape[axis] > len(side):
                by_features = np.add.reduceat(by_features, offsets(self.design.widths[side])[:-1], axis=axis)
        information = self.scores.information
        return np.asarray(np.minimum(np.minimum(by_features, information[first, None]), information[second]))

    def _chi_squared(self, correlations: Array, given: int) -> Array:
        return np.asarray(np.log1p(-np.minimum(correlations**2, 1 - 1e-9)) * -max(self.design.free - given - 1.5, 0))

    def screen(self, links: Collection[Pair]) -> Iterator[tuple[Array, Array, Array]]:
        """Lists of variables with their `statistics`, which cover every pair with the strongest links blocked."""
        design, ends = self.design, np.array(list(links)[: self.room], np.int64).reshape(-1, 2)
        for group in range(len(design.group_sizes) if len(ends) else len(design.group_sizes) - 1):
            inside = design.group_of == group
            # One end of each link that leaves the group: this group's for pairs that don't touch it.
            given = np.unique(ends[inside[ends]])
            others = np.flatnonzero(~inside if len(ends) else design.group_of > group)
            for slab in np.array_split(np.flatnonzero(inside), 1 + inside.sum() * len(others) // _SLAB):
                if len(slab):
                    yield slab, others, self.statistics(slab, others, given)
        if len(every := np.unique(ends)):
            yield every, every, self.among(every) * (design.group_of[every, None] < design.group_of[every])

    def among(self, variables: Array) -> Array:
        """The statistics of each two of these variables, given the rest of them."""
        return self.summed(self._chi_squared(self.partial_among(variables), len(variables) - 2), variables, variables)

    def partial_among(self, variables: Array) -> Array:
        block = self.root[self.design.features_of(variables)]
        precision = np.linalg.inv(block @ block.T + SPENT * np.eye(len(block)))
        return np.asarray(-precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal())))

    def less_random_effect(self) -> Array:
        """Every feature, by rows."""
        return self.scores.columns[: self.design.indptr[-1]]

    def by_rows(self, pair: Pair, given: Array, rows: Array) -> tuple[Array, Array]:
        """The columns that hold `given` fixed and the pair's own, less any random effect."""
        held, own = self.held(given), self.design.features_of(np.array(pair))
        return self.scores.columns[held].compress(rows, axis=1).astype(float), self.scores.columns[own].compress(
            rows, axis=1
        ).astype(float)

    def rows_of(self, pair: Pair) -> Array:
        empty = self.design.empty
        return np.ones(self.scores.columns.shape[1], bool) if empty is None else ~(empty[pair[0]] | empty[pair[1]])

    def residuals(self, pair: Pair, given: Array) -> Residuals:
        rows, held, own = self.rows_of(pair), self.held(given), self.design.features_of(np.array(pair))
        features = np.concatenate([held, own])
        columns, free = self.scores.columns[features], self.design.free - len(held)
        if rows.all():
            gram = self.root[features] @ self.root[features].T
        else:
            columns, environment_of = columns.compress(rows, axis=1).astype(float), self.design.environment_of[rows]
            free = int(rows.sum()) - len(np.unique(environment_of)) - self.design.adjusted - len(held)
            columns = centred_rows(columns, environment_of)
            gram = columns @ columns.T
        count = len(held)
        slopes = np.linalg.solve(gram[:count, :count] + RIDGE * np.eye(count), gram[:count, count:]).T
        values = (columns[count:] - slopes.astype(columns.dtype) @ columns[:count]).astype(float)
        return Residuals(values, values @ values.T, rows, free)

    def association(self, pair: Pair, given: Array) -> Association | None:
        """None if too few rows are left, or the conditioning set leaves nothing of one of the variables."""
        residuals = self.residuals(pair, given)
        shapes = self.scores.columns[self.design.indptr[list(pair)]].compress(residuals.rows, axis=1).astype(float)
        design, usual, sandwich = self.design, self.usual_dispersion, True
        if design.widths[list(pair)].max() > 1:
            return wilks(residuals, design.widths[pair[0]], design.subject_of, usual)
        if self.scores.rare_flag[list(pair)].all():
            # Between two rare flags any link makes the variances unequal, so only the environments' share counts.
            environment_of, sandwich = design.environment_of[residuals.rows], False
            first, second = (np.bincount(environment_of, values**2) for values in unit(residuals.values))
            sizes = np.maximum(np.bincount(environment_of), 1)
            usual = max(usual, float(sizes.sum() * np.sum(first * second / sizes)))
        return wilks(residuals, 1, design.subject_of, usual, shapes, sandwich=sandwich)

    def test(self, pair: Pair, given: Array) -> Association | None:
        """What the search goes by."""
        return self.association(pair, given)

    @cached_property
    def usual_dispersion(self) -> float:
        """That of a typical pair, less its standard error. It is above 1 where some rows are wild in every variable."""
        design, random = self.design, np.random.default_rng(0)
        found: list[Dispersion] = []
        firsts = random.integers(len(design.names), size=_PROBES)
        seconds = (random.choice(np.flatnonzero(design.group_of != design.group_of[first])) for first in firsts)
        for pair in sorted({(min(ends), max(ends)) for ends in zip(firsts.tolist(), map(int, seconds), strict=True)}):
            rows = self.rows_of(pair)
            ends = self.scores.columns[design.indptr[list(pair)]].compress(rows, axis=1).astype(float)
            if rows.sum() > 4 and np.ptp(ends, axis=1).all() and not self.scores.rare_flag[list(pair)].all():
                subject_of = None if design.subject_of is None else design.subject_of[rows]
                found.append(dispersion(standardised(ends[0]), standardised(ends[1]), subject_of))
        weights = np.array([1 / max(each.error**2, 1e-9) for each in found])
        return float(weights @ [each.rest for each in found] / weights.sum() - weights.sum() ** -0.5) if found else 1


def without(held: Array, block: Array) -> Array:
    """The rows of the block, less their regression on the rows of `held`."""
    if not len(held):
        return block
    gram = held @ held.T
    gram.flat[:: len(gram) + 1] += RIDGE * gram.max()
    return np.asarray(block - block @ held.T @ np.linalg.solve(gram, held))


def unit(block: Array) -> Array:
    """Rows of length 1, or of zeros where nothing is left."""
    squares = np.vecdot(block, block)[:, None]
    return np.asarray(block * (squares > SPENT) / np.sqrt(np.maximum(squares, SPENT)))


def centred_rows(columns: Array, environment_of: Array) -> Array:
    if not columns.size:
        return columns
    if environment_of.min() == environment_of.max():
        return np.asarray(columns - columns.mean(axis=1, keepdims=True))
    return np.array([centred(column, environment_of) for column in columns])
