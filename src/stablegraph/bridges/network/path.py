"""The links at each of a falling series of penalties."""

from collections.abc import Sequence

import numpy as np

from stablegraph.bridges.network.objectives import OBJECTIVES, Mapper
from stablegraph.bridges.network.pairing import BLOCK_ROWS, stacks
from stablegraph.bridges.network.solver import TOLERANCE, Coefficients, GroupLasso, Outcome
from stablegraph.bridges.preprocessing.design import Design, Pair
from stablegraph.data.arrays import Array

Weights = dict[Pair, float]  # signed, strongest first

RATIO = 0.8
DEPTH = 1e-3  # the path ends at this share of the penalty that admits the first link
_PATIENCE = 3  # unconverged fits before the path gives up, as lower penalties are only harder
_NOTHING = 1e-6  # a pull below this is rounding error


class Network:
    """Each group fitted against all the others. Two groups need only one fit."""

    def __init__(
        self,
        design: Design,
        objective: str,
        rows: Array,
        mapper: Mapper = map,
        start: Sequence[Coefficients] = (),
        block_rows: int = BLOCK_ROWS,
    ) -> None:
        self.design = design
        sizes, blocks = design.group_sizes, stacks(rows, design.environment_of, block_rows)
        groups = range(len(sizes)) if len(sizes) > 2 else [int(sizes.argmin())]
        self.solvers = [
            GroupLasso(OBJECTIVES[objective](design, group, blocks, mapper), start[index] if start else None)
            for index, group in enumerate(groups)
        ]

    def solve(self, penalty: float, tolerance: float = TOLERANCE) -> Outcome:
        """The worst outcome among the fits."""
        return max((solver.solve(penalty, tolerance) for solver in self.solvers), key=lambda outcome: outcome.value)

    def weights(self) -> Weights:
        """A link's weight is the norm of its block, and its sign that of the linear part, averaged over its fits."""
        norms: Weights = {}
        slopes: Weights = {}
        for solver in self.solvers:
            first, second, indptr, values = solver.coefficients
            sizes, inside = solver.coefficients.norms(), solver.objective.inside
            at = np.flatnonzero((sizes > 0) & (inside[first] != inside[second]))
            pairs = map(_pair, first[at].tolist(), second[at].tolist())
            for pair, size, slope in zip(pairs, sizes[at].tolist(), values[indptr[at]].tolist(), strict=True):
                norms[pair] = norms.get(pair, 0) + size / min(len(self.solvers), 2)
                slopes[pair] = slopes.get(pair, 0) + slope
        signed = self.design.signed
        return {
            (u, v): -norms[u, v] if slopes[u, v] < 0 and signed[u] and signed[v] else norms[u, v]
            for u, v in sorted(norms, key=lambda pair: (-norms[pair], pair))
        }

    def strongest_pulls(self, count: int) -> Weights:
        """The pairs across groups with the largest gradients."""
        found: Weights = {}
        for solver in self.solvers:
            down, across, inside = solver.objective.down, solver.objective.across, solver.objective.inside
            pulls = solver.pulls() * (inside[down, None] != inside[across])
            for at in np.argpartition(pulls, -min(count, pulls.size), axis=None)[-count:]:
                row, column = divmod(at, pulls.shape[1])
                if pulls[row, column] > 0:
                    found[_pair(down[row], across[column])] = float(pulls[row, column])
        return dict(sorted(found.items(), key=lambda entry: (-entry[1], entry[0]))[:count])


def _pair(first: int, second: int) -> Pair:
    return min(first, second), max(first, second)


class Path:
    """Walks a network down from the penalty at which it has no link, and keeps every stop."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.penalties = [max([_NOTHING, *network.strongest_pulls(1).values()])]
        self.weights: list[Weights] = [{}]
        self.coefficients = [[solver.coefficients for solver in network.solvers]]
        self.unconverged: list[float] = []
        self.obstacle: Outcome | None = None

    @property
    def noise(self) -> float:
        """A penalty well under the sampling error of a correlation. Only chance has links to add below it."""
        return max(min(len(self.network.design.values) ** -0.5, self.penalties[0]) / 2, _NOTHING)

    def advance(self, lowest: float | None = None) -> bool:
        """Go one penalty down, but not under `lowest`. False if the path has ended."""
        lowest = lowest or max(DEPTH * self.penalties[0], _NOTHING)
        if self.obstacle or self.penalties[-1] <= lowest:
            return False
        penalty = max(RATIO * self.penalties[-1], lowest)
        outcome = self.network.solve(penalty)
        if outcome in (Outcome.UNBOUNDED, Outcome.TOO_LARGE):
            self.obstacle = outcome
            return False
        if outcome is Outcome.UNCONVERGED:
            self.unconverged.append(penalty)
            self.obstacle = outcome if len(self.unconverged) == _PATIENCE else None
        self.penalties.append(penalty)
        self.weights.append(self.network.weights())
        self.coefficients.append([solver.coefficients for solver in self.network.solvers])
        return True

    def reach(self, links: int, lowest: float | None = None) -> bool:
        """Go down until this many links are active. False if the path ended first."""
        while len(self.weights[-1]) < links and self.advance(lowest):
            pass
        return len(self.weights[-1]) >= links
