"""The group lasso, by proximal quasi-Newton steps on a working set."""

from collections import deque
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from stablegraph.bridges.network.objectives import Objective
from stablegraph.data.arrays import Array, offsets, row_indices

TOLERANCE = 0.01  # of the KKT residual, as a share of the penalty
COEFFICIENTS = 5_000
STEPS = 100
_MEMORY = 10
_MEMORY_BYTES = 2**27
_RIDGE = 1e-4
_HALVINGS = 12
_INNER_STEPS = 500
_LOSS_NOISE = 2e-5


class Outcome(Enum):
    CONVERGED = auto()
    UNCONVERGED = auto()
    UNBOUNDED = auto()
    TOO_LARGE = auto()


class Coefficients(NamedTuple):
    """Pairs of variables, and their blocks of coefficients laid end to end, each row by row."""

    first: Array
    second: Array
    indptr: Array
    values: Array

    def norms(self) -> Array:
        return _norms(self.values, self.indptr)


def _norms(values: Array, indptr: Array) -> Array:
    return np.abs(values) if len(indptr) > len(values) else np.sqrt(np.add.reduceat(values * values, indptr[:-1]))


class GroupLasso:
    """Minimises L(Θ) + λ Σ ‖Θ_uv‖ over pairs of variables. Each call of `solve` starts where the last one stopped."""

    def __init__(self, objective: Objective, start: Coefficients | None = None) -> None:
        self.objective = objective
        none = np.zeros(0, np.int64)
        self.coefficients = start or Coefficients(none, none, offsets(none), np.zeros(0))
        self._index_entries()
        self._loss, self._gradient = objective.evaluate(self._rows, self._columns, self.coefficients.values, 1e-3)
        self._history: deque[tuple[Array, Array]] = deque(
            maxlen=min(_MEMORY, 1 + _MEMORY_BYTES // self._gradient.nbytes)
        )

    def pulls(self) -> Array:
        """The norm of every pair's gradient. A pair at zero stays there while this is under the penalty."""
        objective, norms = self.objective, np.abs(self._gradient)
        if norms.shape != (len(objective.down), len(objective.across)):
            norms *= norms
            for axis, variables in enumerate((objective.down, objective.across)):
                indptr = objective.design.indptr[variables]
                norms = np.add.reduceat(norms, indptr - indptr[0], axis=axis)
            norms = np.sqrt(norms)
        norms *= objective.fitted_pairs()
        return np.asarray(norms)

    def solve(self, penalty: float, tolerance: float = TOLERANCE) -> Outcome:
        for _ in range(STEPS):
            waiting = self._admit(penalty)
            residual = max(waiting, self._residual(penalty))
            if residual <= tolerance * penalty:
                return Outcome.CONVERGED
            if len(self._rows) > COEFFICIENTS:
                return Outcome.TOO_LARGE
            if not self._step(penalty, residual):
                break
            if self._loss + penalty * self.coefficients.norms().sum() < self.objective.floor:
                return Outcome.UNBOUNDED
        return Outcome.UNCONVERGED

    def _index_entries(self) -> None:
        """Find the two features of every coefficient, and its place in the gradient."""
        first, second, indptr, _ = self.coefficients
        objective, features, pair = self.objective, self.objective.design.indptr, row_indices(indptr)
        down, across = np.divmod(np.arange(indptr[-1]) - indptr[pair], np.diff(features)[second[pair]])
        self._rows, self._columns = features[first[pair]] + down, features[second[pair]] + across
        self._at = self._rows - features[objective.down.start], self._columns - features[objective.across.start]
        self._base: Array | None = None

    def _admit(self, penalty: float) -> float:
        """Add the pairs that most want to leave zero to the working set, and return the worst one's violation."""
        first, second, indptr, values = self.coefficients
        down, across = self.objective.down.start, self.objective.across.start
        pulls = self.pulls()
        pulls[first - down, second - across] = 0
        wanting = np.flatnonzero(pulls > (1 + TOLERANCE / 2) * penalty)
        if not len(wanting):
            return 0
        room = max(20, np.count_nonzero(self.coefficients.norms()) // 3)
        rows, columns = np.divmod(wanting[np.argsort(-pulls.flat[wanting], kind="stable")[:room]], pulls.shape[1])
        first, second = np.append(first, rows + down), np.append(second, columns + across)
        widths = np.diff(self.objective.design.indptr)
        indptr = offsets(widths[first] * widths[second])
        self.coefficients = Coefficients(first, second, indptr, _padded(values, indptr[-1]))
        self._index_entries()
        return float(pulls[rows[0], columns[0]]) - penalty

    def _residual(self, penalty: float) -> float:
        """The worst violation of the KKT conditions inside the working set."""
        _, _, indptr, values = self.coefficients
        norms = self.coefficients.norms()
        directions = values / np.repeat(np.where(norms > 0, norms, 1), np.diff(indptr))
        violations = _norms(self._gradient[self._at] + penalty * directions, indptr) - penalty * (norms == 0)
        return float(violations.max(initial=0))

    def _hessian(self) -> Array:
        """The curvature at zero, scaled to the latest step and corrected by BFGS for the last few."""
        if self._base is None:
            self._base = self.objective.curvature(self._rows, self._columns)
            self._base[np.diag_indices_from(self._base)] += _RIDGE
        base = self._base
        if not self._history:
            return base
        moves = np.array([_padded(move, len(base)) for move, _ in self._history])
        changes = np.array([change[self._at] for _, change in self._history], float)
        images = (moves.astype(base.dtype) @ base).astype(float)
        scale = np.clip(np.median(np.vecdot(moves, changes) / np.vecdot(moves, images)), 1e-3, 10)
        added, removed = np.zeros_like(moves), np.zeros_like(moves)
        for index, (move, change) in enumerate(zip(moves, changes, strict=True)):
            image = scale * images[index] + (added @ move) @ added - (removed @ move) @ removed
            if move @ change > 1e-3 * (move @ image) > 0:
                added[index], removed[index] = change / np.sqrt(move @ change), image / np.sqrt(move @ image)
        factors = np.concatenate([added, removed]).astype(base.dtype)
        hessian = factors.T @ (np.repeat([1, -1], len(moves)).astype(base.dtype)[:, None] * factors)
        hessian += float(scale) * base
        return np.asarray(hessian)

    def _step(self, penalty: float, residual: float) -> bool:
        """Move towards the minimum of the quadratic model, backtracking until the true loss falls."""
        _, _, indptr, values = self.coefficients
        slope = self._gradient[self._at]
        goal = _quadratic_lasso(self._hessian(), slope, values, indptr, penalty, max(residual, 0.03 * penalty) / 10)
        cost = penalty * _norms(values, indptr).sum()
        promised = slope @ (goal - values) + penalty * _norms(goal, indptr).sum() - cost
        for share in 0.5 ** np.arange(_HALVINGS):
            trial = goal if share == 1 else values + share * (goal - values)
            loss, gradient = self.objective.evaluate(self._rows, self._columns, trial, TOLERANCE * penalty)
            gain = loss + penalty * _norms(trial, indptr).sum() - self._loss - cost
            if gain <= 1e-3 * share * promised + _LOSS_NOISE:
                if (trial != values).any():
                    self._history.append((trial - values, gradient - self._gradient))
                self.coefficients = self.coefficients._replace(values=trial)
                self._loss, self._gradient = loss, gradient
                return True
        # The remembered curvature may be what misled the step, so there is one more try without it.
        remembered = bool(self._history)
        self._history.clear()
        return remembered


def _padded(values: Array, length: int) -> Array:
    return np.concatenate([values, np.zeros(length - len(values))])


def _quadratic_lasso(
    hessian: Array, slope: Array, start: Array, indptr: Array, penalty: float, accuracy: float
) -> Array:
    """Minimise slope·d + ½ dᵀ·hessian·d + penalty Σ ‖start + d‖, by FISTA with restarts."""
    # The absolute row sums bound the Hessian from above, which gives every block a safe step of its own.
    widths = np.diff(indptr)
    rates = 1 / np.maximum.reduceat(np.abs(hessian).sum(axis=1, dtype=float), indptr[:-1])
    rate, threshold = np.repeat(rates, widths), penalty * rates
    point = ahead = start
    age = 0
    for _ in range(_INNER_STEPS):
        target = ahead - rate * (slope + hessian @ (ahead - start).astype(hessian.dtype))
        if len(widths) == len(start):
            following = target - np.minimum(np.maximum(target, -threshold), threshold)
        else:
            following = target * np.repeat(1 - threshold / np.maximum(_norms(target, indptr), threshold), widths)
        push, move = (following - ahead) / rate, following - point
        if np.abs(push).max() <= accuracy:
            break
        age = age + 1 if push @ move > 0 else 0
        point, ahead = following, following + age / (age + 3) * move
    return np.asarray(following)
