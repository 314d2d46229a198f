"""The nodes and pairs that a page can search, packed to a fixed size. templates/explorer.js reads them."""

import base64
import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from stablegraph.data.arrays import Array, row_indices
from stablegraph.model.base import Model
from stablegraph.runtime import progress

ENVIRONMENTS_SHOWN = 16
_PACKED_BYTES = 6_500_000  # 8.7 MB once in base 64
_NODES_PER_BLOCK = 250
_MOST_CELLS = 100_000_000  # pairs × environments, which sets the time that the verdicts take


class PairView(NamedTuple):
    first: int
    second: int
    weight: float
    headline: str
    reasons: str
    environments: list[int]
    values: list[float | None]  # baskets together, or a bridge's score
    references: list[float]  # baskets by chance, or rows
    vetoed: list[int]  # places in the three lists above
    unshown: int  # further environments


class Lookup(NamedTuple):
    packed: str
    nodes: int  # how many have all their listed pairs


def clipped(text: str, most: int = 160) -> str:
    """Long names lose their middle, as variants of one thing often differ only at the end."""
    return text if len(text) <= most else f"{text[: (most - 1) // 2]}…{text[-(most // 2) :]}"


def first_of_each(owner: Array, priority: Array, most: int) -> Array:
    """The positions of each owner's `most` highest priorities."""
    order = np.lexsort((-priority, owner))
    kept: Array = order[np.arange(len(order)) - np.searchsorted(owner[order], owner[order]) < most]
    return kept


def _wanted(links: Any, nodes: Array, most: int, extra: Array) -> Iterator[tuple[int, int]]:
    rows = links[nodes]
    owner = row_indices(rows.indptr)
    kept = first_of_each(owner, np.abs(rows.data), most)
    yield from zip(nodes[owner[kept]].tolist(), rows.indices[kept].tolist(), strict=True)
    yield from map(tuple, extra[np.isin(extra[:, 0], nodes)].tolist())


def pack(
    model: Model,
    links: Any,
    order: Array,
    extra: Array,
    describe: Callable[[Array, Array], Iterable[PairView]],
    caption: Callable[[int], str],
) -> Lookup:
    """Take nodes in `order` until the budget is spent, each with its strongest links and its rows of `extra`.

    The result is JSON, deflated and in base 64, so no name in it can be taken for markup.
    """
    per_node = int(np.clip(40_000 // len(order), 3, 30))
    degree, seen = np.diff(links.indptr), set[tuple[int, int]]()
    named, named_environments = set[int](), set[int]()
    deflater, done = zlib.compressobj(), 0
    packed = deflater.compress(b"[") + deflater.flush(zlib.Z_SYNC_FLUSH)
    with progress.step("Gathering the evidence", len(order)) as step:
        for start in range(0, len(order), _NODES_PER_BLOCK):
            nodes = order[start : start + _NODES_PER_BLOCK]
            fresh = sorted({(min(ends), max(ends)) for ends in _wanted(links, nodes, per_node, extra)} - seen)
            pairs = list(describe(*np.array(fresh).T)) if fresh else []
            new_nodes = {*nodes.tolist(), *(end for ends in fresh for end in ends)} - named
            new_environments = {at for pair in pairs for at in pair.environments} - named_environments
            block = {
                "nodes": [
                    [
                        at,
                        clipped(model.vocabulary.ids[at]),
                        clipped(model.vocabulary.display(at)),
                        caption(at),
                        int(degree[at]),
                    ]
                    for at in sorted(new_nodes)
                ],
                "environments": [[at, clipped(model.environments[at], 60)] for at in sorted(new_environments)],
                "complete": nodes.tolist(),
                "pairs": pairs,
            }
            text = "," * bool(done) + json.dumps(block, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
            before = deflater.copy()
            more = deflater.compress(text.encode()) + deflater.flush(zlib.Z_SYNC_FLUSH)
            if len(packed) + len(more) > _PACKED_BYTES:
                deflater = before
                break
            packed, done = packed + more, done + len(nodes)
            seen.update(fresh)
            named |= new_nodes
            named_environments |= new_environments
            step.advance(len(nodes))
            if len(seen) * len(model.environments) > _MOST_CELLS:
                break
    packed += deflater.compress(b"]") + deflater.flush()
    return Lookup(base64.b64encode(packed).decode(), done)


def leading(first: Iterable[int], priority: Array) -> Array:
    """Every node: the given ones, and then the others by falling priority."""
    return np.array(list(dict.fromkeys([*map(int, first), *np.argsort(-priority, kind="stable").tolist()])))
