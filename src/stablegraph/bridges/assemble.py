"""From the findings to a model."""

from collections.abc import Collection, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from stablegraph.bridges.findings import Changed, Findings
from stablegraph.bridges.network.path import Path, Weights
from stablegraph.bridges.preprocessing.design import Design, Pair
from stablegraph.bridges.preprocessing.scores import Scores
from stablegraph.bridges.recording import Recorder
from stablegraph.data.arrays import Array, SparseRows, offsets
from stablegraph.data.table import Table
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.model.bridges import BridgeModel

_ALL_RECORDED = 300  # up to this many pairs, every one is recorded


def assemble(
    table: Table,
    scores: Scores,
    findings: Findings,
    changed: Changed | None,
    path: Path | None,
    frequencies: Mapping[Pair, float] | None,
    closed: Collection[int],
    seed: int,
    **about: Any,
) -> BridgeModel:
    """Nodes are the fitted variables, back in the order of the table. `frequencies` are the network's, if it chose."""
    design, fitted = scores.design, set(scores.design.names)
    nodes = [
        (column.name, group)
        for group, columns in enumerate(table.groups.values())
        for column in columns
        if column.name in fitted
    ]
    ids = [name for name, _ in nodes]
    vocabulary = Vocabulary(ids, [table.labels.get(name, "") for name in ids] if table.labels else None)
    node_of = vocabulary.indices(design.names).astype(np.int64)
    stops = [] if path is None else path.weights
    keys = {
        pair: int(min(node_of[list(pair)]) * len(ids) + max(node_of[list(pair)]))
        for pair in _recorded(design, findings, changed, stops)
    }
    pairs = sorted(keys, key=keys.__getitem__)
    recorder = Recorder(scores, findings, pairs, np.argsort(node_of), closed, seed)
    unrated = 1 if findings.tested and not findings.listed else np.nan
    return BridgeModel(
        **about,
        source_name=table.source_name,
        environment_noun=table.environment_noun,
        vocabulary=vocabulary,
        weights=_symmetric(findings.links, node_of),
        groups=tuple(table.groups),
        group_of=np.array([group for _, group in nodes], np.int32),
        environments=table.environments,
        environment_sizes=np.bincount(design.named_environment_of, minlength=len(table.environments)),
        pairs=np.array([keys[pair] for pair in pairs], np.int64),
        frequency=recorder.column("frequency")
        if frequencies is None
        else np.array([frequencies.get(pair, 0 if frequencies else np.nan) for pair in pairs], float),
        q_value=np.array(
            [findings.rates[pair].q_value if pair in findings.rates else unrated for pair in pairs], float
        ),
        scores=recorder.column("scores").reshape(len(pairs), len(table.environments)).astype(np.float32),
        penalties=np.array([] if path is None else path.penalties),
        path=np.array([[stop.get(pair, 0) for stop in stops] for pair in pairs], np.float32).reshape(
            len(pairs), len(stops)
        ),
        evidence=recorder.evidence(changed),
        contrast=None if changed is None else recorder.contrast(changed, table.sides),
    )


def _recorded(design: Design, findings: Findings, changed: Changed | None, stops: list[Weights]) -> set[Pair]:
    pairs = {*findings.links, *findings.misses, *(pair for stop in stops for pair in stop)}
    pairs |= {other for link in findings.links if link in findings.rates for other in findings.rates[link].look_alikes}
    if design.pair_count <= _ALL_RECORDED and not findings.listed:
        every = combinations(range(len(design.names)), 2)
        pairs |= {(one, other) for one, other in every if design.group_of[one] != design.group_of[other]}
    return pairs | set(() if changed is None else changed.rates)


def _symmetric(links: Weights, node_of: Array) -> SparseRows:
    ends = node_of[np.array(list(links), np.int64).reshape(-1, 2)]
    rows, columns = ends.ravel(), ends[:, ::-1].ravel()
    order = np.lexsort((columns, rows))
    values = np.repeat(np.array(list(links.values()), np.float32), 2)
    indptr = offsets(np.bincount(rows, minlength=len(node_of)))
    return SparseRows(indptr, columns[order].astype(np.int32), values[order])
