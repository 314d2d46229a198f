"""What two variables still share once every other link between the groups is blocked."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stablegraph.bridges.network.path import Pair
from stablegraph.bridges.preprocessing.design import Design, centred
from stablegraph.data.arrays import Array, offsets, row_indices

_RIDGE = 1e-6
# A feature with less of its variance left than this is a copy of what it was regressed on.
_SPENT = 1e-4
# How much bias, in standard errors, the empty cells of the conditioning set may leave in a test.
_LEAK = 0.3
# The look-alikes of a variable are the closest of those that correlate with it at least this much.
_ALIKE = 0.3
_LOOK_ALIKES = 300


class Association(NamedTuple):
    """The canonical correlations of two residual blocks, and the two combinations that reach the first."""

    correlations: Array
    first: Array
    second: Array
    rows: Array  # a mask of the rows used
    free: int  # rows, less all that was estimated
    widths: tuple[int, int]
    sign: float  # of the correlation between the linear features


class Partials:
    """Regressions among the ends of the candidate links."""

    def __init__(self, design: Design, candidates: Iterable[Pair]) -> None:
        self.design = design
        self._columns = np.ascontiguousarray(design.values.T)
        ends = np.unique(np.array(list(candidates), np.int64))
        self._features = design.features_of(ends)
        self._gram = _products(self._columns[self._features], self._columns[self._features])
        self._place = np.zeros(len(design.names), np.int64)
        self._place[ends] = np.arange(len(ends))
        starts = offsets(np.diff(design.starts)[ends])[:-1]
        overlap = np.add.reduceat(np.add.reduceat(self._gram**2, starts, axis=0), starts, axis=1)
        self._overlap = overlap * (design.group_of[ends, None] == design.group_of[ends])

    def conditioning_set(self, pair: Pair, links: Iterable[Pair]) -> Array:
        """One end of each other link, which cuts every indirect route between the pair's variables.

        Either end would do. The one less like the pair's own variables leaves more of them to test.
        """
        ends = np.array([link for link in links if link != pair], np.int64).reshape(-1, 2)
        likeness = self._overlap[self._place[list(pair)]].sum(axis=0)[self._place[ends]]
        likeness[(ends == pair[0]) | (ends == pair[1])] = np.inf
        return np.unique(ends[np.arange(len(ends)), likeness.argmin(axis=1)])

    def association(self, pair: Pair, given: Array) -> Association | None:
        """None if too few rows are left, or the conditioning set leaves nothing of one of the variables."""
        rows = self._rows_for(pair, given)
        environments = np.count_nonzero(np.bincount(self.design.environment_of[rows]))
        free = int(rows.sum() - environments - self.design.adjusted - np.diff(self.design.starts)[given].sum())
        first_width, second_width = np.diff(self.design.starts)[list(pair)]
        if free <= first_width + second_width:
            return None
        residuals = self._residuals(np.array(pair), given, rows).astype(float)
        first, second = _whitened(residuals[:first_width]), _whitened(residuals[first_width:])
        if not len(first) or not len(second):
            return None
        left, correlations, right = np.linalg.svd(first @ second.T / first.shape[1])
        first_side, second_side = left[:, 0] @ first, right[0] @ second
        widths, sign = (len(first), len(second)), np.sign(residuals[0] @ residuals[first_width])
        return Association(np.minimum(correlations, 1), first_side, second_side, rows, free, widths, sign)

    def dispersion(self, found: Association, given: Array) -> float:
        """How much more the residuals' products vary than those of normal variables: large when few rows make the link.

        A row that is extreme in the conditioning set pulls the regression to itself, so its residuals are scaled up.
        """
        regressors, gram = self._regressors(given, found.rows)
        leverage = np.einsum("fr,fr->r", np.linalg.inv(gram).astype(regressors.dtype) @ regressors, regressors)
        slack = np.maximum(1 - leverage / len(leverage), 0.01)
        products = found.first * found.second * slack.mean() / slack
        return max(1.0, float(np.mean(products**2) / (1 + 2 * found.correlations[0] ** 2)))

    def leak(self, pair: Pair, given: Array) -> float:
        """The correlation that would get past the conditioning set, were its zeros amounts below a detection limit."""
        hidden = self.design.hidden[given]
        return float(self._routes(pair, given) @ hidden) if hidden.any() else 0

    def look_alikes(self, pair: Pair, given: Array, rows: Array) -> tuple[Array, Array, Array]:
        """The variables that resemble each end, itself included, and the information that each two of them share."""
        design = self.design
        sides = []
        for end, other in (pair, pair[::-1]):
            own = self._columns[design.starts[end] : design.starts[end + 1]]
            shared = np.add.reduceat(((self._columns @ own.T / len(rows)) ** 2).sum(axis=1), design.starts[:-1])
            alike = (shared >= _ALIKE**2 * shared[end] / len(own)) & (design.group_of != design.group_of[other])
            alike[given] = False
            closest = np.flatnonzero(alike)[np.argsort(-shared[alike], kind="stable")[:_LOOK_ALIKES]]
            sides.append(np.union1d(closest, [end]))
        first, second = (_scaled(self._residuals(side, given, rows)) for side in sides)
        information = -np.log1p(-np.minimum(_products(first, second) ** 2, 1 - _SPENT)) / 2
        for axis, side in enumerate(sides):
            information = np.add.reduceat(information, offsets(np.diff(design.starts)[side])[:-1], axis=axis)
        information[design.group_of[sides[0], None] == design.group_of[sides[1]]] = 0
        return sides[0], sides[1], information

    def _gram_of(self, features: Array, others: Array) -> Array:
        return self._gram[np.searchsorted(self._features, features)[:, None], np.searchsorted(self._features, others)]

    def _regressors(self, given: Array, rows: Array) -> tuple[Array, Array]:
        features = self.design.features_of(given)
        regressors = self._centred_on(self._columns[features], rows)
        gram = self._gram_of(features, features) if rows.all() else _products(regressors, regressors)
        return regressors, gram + _RIDGE * np.eye(len(gram))

    def _residuals(self, variables: Array, given: Array, rows: Array) -> Array:
        targets = self._centred_on(self._columns[self.design.features_of(variables)], rows)
        regressors, gram = self._regressors(given, rows)
        slopes = np.linalg.solve(gram, _products(regressors, targets))
        return np.asarray(targets - slopes.T.astype(targets.dtype) @ regressors)

    def _centred_on(self, columns: Array, rows: Array) -> Array:
        if rows.all():
            return columns
        kept, environment_of = columns.compress(rows, axis=1), self.design.environment_of[rows]
        if environment_of.min() == environment_of.max():
            return np.asarray(kept - kept.mean(axis=1, keepdims=True))
        for column in kept:
            column[:] = centred(column, environment_of)
        return kept

    def _routes(self, pair: Pair, given: Array) -> Array:
        """About how much correlation each given variable takes out of the pair, with the sign of the linear parts."""
        design = self.design
        features, own = design.features_of(given), design.features_of(np.array(pair))
        precision = np.linalg.inv(self._gram_of(features, features) + _RIDGE * np.eye(len(features)))
        shared = self._gram_of(features, own)
        slopes = precision @ shared
        left = np.maximum(self._gram_of(own, own).diagonal() - (shared * slopes).sum(axis=0), _SPENT)
        first, second = np.split(slopes / np.sqrt(left), [design.starts[pair[0] + 1] - design.starts[pair[0]]], axis=1)
        sizes = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1) / precision.diagonal()
        starts = offsets(np.diff(design.starts)[given])
        signs = np.sign(first[:, 0] * second[:, 0])[starts[:-1]]
        return np.asarray(signs * np.bincount(row_indices(starts), sizes, len(given)))

    def _rows_for(self, pair: Pair, given: Array) -> Array:
        """The rows that hold both variables, and those given variables that matter to both.

        An empty cell blocks no route. To ask for the whole conditioning set would leave too few rows.
        """
        design, size = self.design, len(self.design.values)
        if design.empty is None:
            return np.ones(size, bool)
        routes = np.abs(self._routes(pair, given))
        leaks = routes * design.empty[given].mean(axis=1) * np.sqrt(size)
        return np.asarray(~design.empty[[*pair, *given[leaks > _LEAK]]].any(axis=0))


def _products(first: Array, second: Array) -> Array:
    return np.asarray(first @ second.T / first.shape[1], float)


def _whitened(block: Array) -> Array:
    variances, directions = np.linalg.eigh(_products(block, block))
    kept = variances > _SPENT
    return np.asarray((directions[:, kept] / np.sqrt(variances[kept])).T @ block)


def _scaled(block: Array) -> Array:
    return np.asarray(block / np.sqrt(np.maximum(np.mean(block**2, axis=1, keepdims=True), _SPENT)))
