"""The biased weighted random walk of He et al. (2020), Equations 10 to 12."""

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError
from stablegraph.data.frame import Frame

NODES = 100
WALK_LENGTH = 10
MOST_WALKS = 1_000_000
_WALKS_AT_ONCE = 20_000


def base_graph(random: np.random.Generator) -> Array:
    """Half of all pairs are linked, with weights uniform between 1 and 100."""
    shape = NODES, NODES
    upper = np.triu(random.uniform(1, 100, shape) * (random.random(shape) < 0.5), 1)
    return upper + upper.T


def node_types(environment: int) -> Array:
    """Two types of equal size, 0 and 1. Half of the nodes change type between environments 0 and 1."""
    return np.roll(np.arange(NODES) * 2 // NODES, environment * NODES // 4)


def _draw(cumulative: Array, random: np.random.Generator) -> Array:
    """One column for each row of cumulative weights."""
    drawn: Array = (cumulative <= random.random((len(cumulative), 1)) * cumulative[:, -1:]).sum(axis=1)
    return drawn


def walk(graph: Array, types: Array, q0: float, q1: float, q2: float, count: int, random: np.random.Generator) -> Array:
    """`count` paths, one in each row. A node of type 0 is q0 times as likely as another to be the start."""
    same = types[:, None] == types
    near = (graph > 0) | np.eye(len(graph), dtype=bool)
    # The weight is squared because Equation 11 multiplies by it, and so does Q in Equation 12.
    first_step = graph**2 * np.where(same, q1, 1)
    closes_triangle = (same & near)[:, None, :] & same
    later_step = np.where(closes_triangle, graph**2 * q2, first_step).cumsum(axis=2)  # previous, current, next

    start = np.where(types == 0, q0, 1.0)
    paths = np.empty((count, WALK_LENGTH), np.int32)
    paths[:, 0] = random.choice(len(graph), count, p=start / start.sum())
    for low in range(0, count, _WALKS_AT_ONCE):
        block = paths[low : low + _WALKS_AT_ONCE]
        block[:, 1] = _draw(first_step.cumsum(axis=1)[block[:, 0]], random)
        for step in range(2, WALK_LENGTH):
            block[:, step] = _draw(later_step[block[:, step - 2], block[:, step - 1]], random)
    return paths


def simulate_walks(q0: float = 1, q1: float = 2, q2: float = 4, count: int = 5_000, seed: int = 0) -> Frame:
    """`count` walks in each of two environments, as basket, item and env lines. A basket is a walk's distinct nodes.

    q0 favours starts of one type in the second environment, q1 steps within a type, and q2 such steps that also stay
    next to the previous node. The graph that is walked depends on the seed alone.
    """
    for name, bias in {"q0": q0, "q1": q1, "q2": q2}.items():
        if not 1e-6 <= bias <= 1e6:
            raise InputError(f"{name} must be between 0.000001 and 1,000,000, not {bias}. At 1 there is no bias.")
    if not 1 <= count <= MOST_WALKS:
        raise InputError(f"The number of walks in each environment must be from 1 to {MOST_WALKS:,}, not {count:,}.")
    random = np.random.default_rng(seed)
    graph = base_graph(random)
    paths = np.concatenate(
        [walk(graph, node_types(index), start, q1, q2, count, random) for index, start in enumerate((1, q0))]
    )
    paths.sort(axis=1)
    basket, position = np.nonzero(np.diff(paths, axis=1, prepend=-1))
    items = np.array([f"n{node:02}" for node in range(NODES)], dtype=object)
    environments = np.array(["E1", "E2"], dtype=object)
    return Frame({"basket": basket + 1, "item": items[paths[basket, position]], "env": environments[basket // count]})
