"""The two losses of a partitioned Markov network, for one group against all the others."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from stablegraph.bridges.preprocessing.design import Design
from stablegraph.data.arrays import Array

Mapper = Callable[[Callable[[int], Any], range], Iterable[Any]]

# Lower exponents add nothing to a sum, and their denormal results are slow.
_LOWEST_EXPONENT = -50
_CURVATURE_ROWS = 4_000
_SCALING_STEPS = 100
_SCALING_ROUNDS = 4
_LARGEST_SCALING = 15  # in logarithms; beyond it the kernel is computed afresh, to stay within single precision


class Entries(NamedTuple):
    """Coefficients as a small dense matrix, with the features of its rows and of its columns."""

    rows: Array
    columns: Array
    matrix: Array


class Objective(ABC):
    """A smooth loss of a matrix with a row for each feature of `down` and a column for each feature of `across`."""

    down: range  # variables
    across: range
    floor = -np.inf  # a penalised loss below this proves that there is no minimum

    def __init__(self, design: Design, group: int, stacks: list[Array], mapper: Mapper = map) -> None:
        self.design, self.stacks, self._mapper = design, stacks, mapper
        self.inside = design.group_of == group
        self.size = sum(stack.size for stack in stacks)

    def features(self, variables: range) -> slice:
        return slice(self.design.indptr[variables.start], self.design.indptr[variables.stop])

    def evaluate(self, rows: Array, columns: Array, values: Array, accuracy: float) -> tuple[float, Array]:
        """The loss and its whole gradient, for the matrix that holds `values` at the given features."""
        used = values != 0
        used_rows, row_at = np.unique(rows[used], return_inverse=True)
        used_columns, column_at = np.unique(columns[used], return_inverse=True)
        entries = Entries(
            used_rows, used_columns, np.zeros((len(used_rows), len(used_columns)), self.design.values.dtype)
        )
        entries.matrix[row_at, column_at] = values[used]
        parts = iter(self._mapper(lambda index: self._stack_sums(index, entries, accuracy), range(len(self.stacks))))
        loss, gradient = next(parts)
        for part_loss, part_gradient in parts:
            loss += part_loss
            gradient += part_gradient
        gradient /= self.size
        return loss / self.size, gradient

    def curvature(self, rows: Array, columns: Array) -> Array:
        """The Hessian at zero of the given coefficients, if the features were normal."""
        features, at = np.unique(np.concatenate([rows, columns]), return_inverse=True)
        sample = self.design.values[:_CURVATURE_ROWS, features]
        side = np.repeat(self.inside, np.diff(self.design.indptr))[features]
        covariance = sample.T @ sample / len(sample) * (side[:, None] == side)
        # A rare feature may be absent from the sample.
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0.1))
        first, second = at[: len(rows)], at[len(rows) :]
        by_first, by_second = covariance[first], covariance[second]
        return np.asarray(by_first[:, first] * by_second[:, second] + by_first[:, second] * by_second[:, first])

    @abstractmethod
    def fitted_pairs(self) -> Array:
        """Which pairs of `down` by `across` have coefficients, as a mask that broadcasts to that shape."""

    @abstractmethod
    def _stack_sums(self, index: int, entries: Entries, accuracy: float) -> tuple[float, Array]:
        """The loss and the gradient, summed over the rows of one stack."""


class Profile(Objective):
    """L(Θ) = min_b [mean_j log mean_k exp(S_jk + b_k) − mean_k b_k] − mean_i S_ii, where S = A Θ Bᵀ.

    The potentials b stand in for all that happens inside a group. Sinkhorn scaling finds them, and with P its
    doubly stochastic matrix the gradient is Aᵀ (P − I) B / n.
    """

    def __init__(self, design: Design, group: int, stacks: list[Array], mapper: Mapper = map) -> None:
        super().__init__(design, group, stacks, mapper)
        members, count = np.flatnonzero(self.inside), len(self.inside)
        self.down = range(members[0], members[-1] + 1)
        self.across = range(0 if members[0] else self.down.stop, count if self.down.stop < count else members[0])
        self._potentials = [np.zeros((len(stack), 1, stack.shape[1]), design.values.dtype) for stack in stacks]

    def fitted_pairs(self) -> Array:
        return np.asarray(~self.inside[None, self.across])

    def _stack_sums(self, index: int, entries: Entries, accuracy: float) -> tuple[float, Array]:
        values = self.design.values[self.stacks[index]]
        left, right = values[..., entries.rows] @ entries.matrix, values[..., entries.columns]
        # An extreme row's potential is close to minus half its own score. Sinkhorn would be slow to follow that.
        expected = -np.vecdot(left, right)[:, None, :] / 2
        potentials = self._potentials[index] + expected
        for _ in range(_SCALING_ROUNDS):
            kernel = left @ right.mT
            kernel += potentials
            peaks = kernel.max(axis=2, keepdims=True)
            own = np.diagonal(kernel, axis1=1, axis2=2) - peaks[..., 0]
            kernel -= peaks
            np.exp(np.maximum(kernel, _LOWEST_EXPONENT, out=kernel), out=kernel)
            row_scale, column_scale, balanced = _sinkhorn(kernel, accuracy)
            potentials = potentials + np.log(column_scale.mT)
            if balanced:
                break
        self._potentials[index] = potentials - expected - np.mean(potentials - expected, axis=2, keepdims=True)
        # The loss is minus the mean log of m·P_ii, for blocks of m rows.
        loss = -np.sum(own + np.log(row_scale * column_scale * kernel.shape[1])[..., 0], dtype=float)
        first, second = values[..., self.features(self.down)], values[..., self.features(self.across)]
        # The column sums are 1 at the optimum. Short of it, they carry the gradient of `expected`.
        sums = column_scale * (kernel.mT @ row_scale)
        moved = column_scale * (kernel.mT @ (row_scale * first)) - first * ((1 + sums) / 2)
        return float(loss), _flat(moved).T @ _flat(second)


def _sinkhorn(kernel: Array, accuracy: float) -> tuple[Array, Array, bool]:
    """Scales that make the rows sum to 1 and the columns nearly so, and whether they came within `accuracy`.

    Strong links make the plain iteration crawl, so it gets Nesterov's momentum, dropped whenever it overshoots.
    """
    point = ahead = np.zeros((*kernel.shape[:2], 1), kernel.dtype)
    age = 0
    for _ in range(_SCALING_STEPS):
        column_scale = np.exp(ahead)
        row_scale = 1 / (kernel @ column_scale)
        sums = column_scale * (kernel.mT @ row_scale)
        excess = sums - 1
        if np.abs(excess).sum() <= accuracy * excess.size:
            return row_scale, column_scale, True
        following = ahead - np.log(np.maximum(sums, 1e-4))
        move = following - point
        age = age + 1 if np.vdot(excess, move) < 0 else 0
        point, ahead = following, following + max(age - 1, 0) / (age + 2) * move
        if np.abs(ahead).max() > _LARGEST_SCALING:
            break
    return row_scale, column_scale, False


class Paper(Objective):
    """L(θ) = log mean_{j≠k} exp(s_jk) − mean_i s_ii, the estimator of Liu, Suzuki, Sugiyama and Fukumizu (2016).

    s_jk = Σ_{u≤v} x_uᵀ θ_uv x_v, for the x that joins the group's row j to the others' row k. The sum takes in
    the pairs inside a group too. Every block of rows has its own normaliser.
    """

    def __init__(self, design: Design, group: int, stacks: list[Array], mapper: Mapper = map) -> None:
        super().__init__(design, group, stacks, mapper)
        self.down = self.across = range(len(self.inside))
        self._side = np.repeat(self.inside, np.diff(design.indptr))
        # Below this, the rows' own scores beat every other pairing by more than the penalty, so any multiple of
        # the coefficients does better still.
        self.floor = -sum(stack.size * np.log(stack.shape[1] * (stack.shape[1] - 1)) for stack in stacks) / self.size

    def fitted_pairs(self) -> Array:
        return np.tri(len(self.inside), dtype=bool).T

    def _stack_sums(self, index: int, entries: Entries, accuracy: float) -> tuple[float, Array]:
        values = self.design.values[self.stacks[index]]
        size = values.shape[1]
        first, second = values * self._side, values * ~self._side
        first_left, second_left = (part[..., entries.rows] @ entries.matrix for part in (first, second))
        first_right, second_right = first[..., entries.columns], second[..., entries.columns]
        scores = first_left @ second_right.mT + first_right @ second_left.mT
        scores += np.vecdot(first_left, first_right)[:, :, None] + np.vecdot(second_left, second_right)[:, None, :]
        own = np.trace(scores, axis1=1, axis2=2, dtype=float).sum()
        scores[:, range(size), range(size)] = -np.inf
        peaks = scores.max(axis=(1, 2), keepdims=True)
        shares = np.exp(np.maximum(scores - peaks, _LOWEST_EXPONENT))
        totals = shares.sum(axis=(1, 2), keepdims=True)
        shares *= size / totals
        loss = size * np.sum(peaks + np.log(totals / (size * (size - 1))), dtype=float) - own
        by_first = first * shares.sum(axis=2)[..., None] + shares @ second - values
        by_second = second * shares.sum(axis=1)[..., None] + shares.mT @ first - values
        return float(loss), _flat(first).T @ _flat(by_first) + _flat(second).T @ _flat(by_second)


def _flat(stack: Array) -> Array:
    return stack.reshape(-1, stack.shape[2])


OBJECTIVES: dict[str, type[Objective]] = {"profile": Profile, "paper": Paper}
