"""How often each link comes back when half of the rows are left out."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from stablegraph.bridges.design import Design
from stablegraph.bridges.pairing import halves
from stablegraph.bridges.path import Network, Pair, Path
from stablegraph.bridges.solver import Coefficients, Outcome
from stablegraph.core.threads import Runner

RESAMPLES = 10


class _Refit(NamedTuple):
    design: Design
    objective: str
    penalty: float
    start: list[Coefficients]
    links: int


def _refit_half(refit: _Refit, task: tuple[int, int]) -> tuple[list[Pair], bool]:
    """The strongest links of one half, and whether its fit converged."""
    seed, index = task
    rows = halves(refit.design.environment_of, np.random.default_rng([seed, 1 + index // 2]))[index % 2]
    with threadpool_limits(1, "blas"):
        network = Network(refit.design, refit.objective, rows, start=refit.start)
        outcome = network.solve(refit.penalty)
        if outcome in (Outcome.CONVERGED, Outcome.UNCONVERGED):
            return list(network.weights())[: refit.links], outcome is Outcome.CONVERGED
        # Half of the rows may not bear a penalty that all of them did, so this goes as far as it can.
        path = Path(Network(refit.design, refit.objective, rows))
        while path.advance(refit.penalty):
            pass
        return list(path.weights[-1])[: refit.links], not path.unconverged


def frequencies(
    path: Path, objective: str, wanted: Collection[Pair], seed: int, runner: Runner
) -> tuple[dict[Pair, float], int]:
    """The share of halves that select each pair, and how many of them did not converge.

    A half selects its strongest links, as many as all the rows need to take in the `wanted` pairs.
    """
    links = max((rank for rank, pair in enumerate(path.weights[-1], 1) if pair in wanted), default=0)
    if not links:
        return {}, 0
    stop = next((at for at, weights in enumerate(path.weights) if len(weights) >= 2 * links), -1)
    refit = _Refit(path.network.design, objective, path.penalties[stop], path.coefficients[stop], links)
    results = runner("Refitting on halves of the rows", _refit_half, refit, [(seed, i) for i in range(RESAMPLES)])
    counts = Counter(pair for pairs, _ in results for pair in pairs)
    return {pair: count / RESAMPLES for pair, count in counts.items()}, sum(not converged for _, converged in results)
