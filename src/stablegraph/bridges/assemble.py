"""From the chosen links to the weights and the evidence of a graph."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stablegraph.bridges.inference.partial import Partials
from stablegraph.bridges.inference.selection import Selection
from stablegraph.bridges.network.path import Pair, Path, Weights
from stablegraph.bridges.preprocessing.design import Design
from stablegraph.data.arrays import Array, SparseRows, offsets
from stablegraph.data.pairs import pair_keys
from stablegraph.data.table import Table
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.model.bridges import BridgeModel

_SCORED_ROWS = 3


def assemble(
    table: Table, path: Path, selection: Selection, frequencies: Mapping[Pair, float], **about: Any
) -> BridgeModel:
    """Nodes are the fitted variables, back in the order of the table."""
    design, fitted = path.network.design, set(path.network.design.names)
    nodes = [
        (column.name, group)
        for group, columns in enumerate(table.groups.values())
        for column in columns
        if column.name in fitted
    ]
    vocabulary = Vocabulary(name for name, _ in nodes)
    node_of = vocabulary.indices(design.names).astype(np.int64)

    def key(pair: Pair) -> int:
        return int(pair_keys(node_of[pair[0]], node_of[pair[1]], len(nodes)))

    pairs = sorted([*selection.links, *selection.misses], key=key)
    return BridgeModel(
        **about,
        vocabulary=vocabulary,
        weights=_symmetric(selection.links, node_of),
        why_empty=selection.why_empty,
        groups=tuple(table.groups),
        group_of=np.array([group for _, group in nodes], np.int32),
        environments=table.environments,
        environment_sizes=np.bincount(design.environment_of, minlength=len(table.environments)),
        pairs=np.array([key(pair) for pair in pairs], np.int64),
        frequency=np.array([frequencies.get(pair, 0 if frequencies else np.nan) for pair in pairs], float),
        q_value=np.array([selection.q_values.get(pair, np.nan) for pair in pairs], float),
        scores=_scores(design, pairs, selection.blocked, path.weights[-1], len(table.environments)),
        penalties=np.array(path.penalties),
        path=np.array([[weights.get(pair, 0) for pair in pairs] for weights in path.weights], np.float32).T.copy(),
    )


def _symmetric(links: Weights, node_of: Array) -> SparseRows:
    ends = node_of[np.array(list(links), np.int64).reshape(-1, 2)]
    rows, columns = ends.ravel(), ends[:, ::-1].ravel()
    order = np.lexsort((columns, rows))
    values = np.repeat(np.array(list(links.values()), np.float32), 2)
    starts = offsets(np.bincount(rows, minlength=len(node_of)))
    return SparseRows(starts, columns[order].astype(np.int32), values[order])


def _scores(design: Design, pairs: list[Pair], blocked: list[Pair], weights: Weights, environments: int) -> Array:
    """Each pair's correlation inside each environment, with the other links blocked."""
    scores = np.full((len(pairs), environments), np.nan, np.float32)
    if not pairs:
        return scores
    partials = Partials(design, pairs)
    for score, pair in zip(scores, pairs, strict=True):
        found = partials.association(pair, partials.conditioning_set(pair, blocked))
        if found is None:
            continue
        environment_of = design.environment_of[found.rows]
        shared, first, second = (
            np.bincount(environment_of, product, environments)
            for product in (found.first * found.second, found.first**2, found.second**2)
        )
        measured = (np.bincount(environment_of, minlength=environments) >= _SCORED_ROWS) & (first * second > 0)
        for end in pair:
            measured &= design.varies[end]
        # A canonical correlation has no sign of its own, so blocks of several features take their link's.
        sign = found.sign if found.widths == (1, 1) else np.copysign(1, weights.get(pair, 1))
        score[measured] = sign * shared[measured] / np.sqrt(first * second)[measured]
    return scores
