"""Work on one block of items at a time, with only the baskets that hold one of them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stablegraph.baskets.incidence import Incidence, Span, even_spans
from stablegraph.cluster.tasks import Future, Tasks
from stablegraph.core.arrays import Array, offsets, take_runs
from stablegraph.core.baskets import Baskets

_LINES_PER_BLOCK = 20_000_000


class _Piece(NamedTuple):
    sizes: Array
    members: Array
    environment_of: Array


def _visits(shard: Baskets) -> Array:
    """For each item, the lines of the baskets that hold it."""
    return np.bincount(shard.members, np.repeat(shard.sizes, shard.sizes), len(shard.items))


def _holding(shard: Baskets, span: Span) -> _Piece:
    inside = (shard.members >= span[0]) & (shard.members < span[1])
    holds = np.logical_or.reduceat(inside, shard.starts[:-1])
    sizes = shard.sizes
    return _Piece(sizes[holds].astype(np.int32), shard.members[np.repeat(holds, sizes)], shard.environment_of[holds])


def _joined(pieces: list[_Piece], item_total: int, span: Span) -> Incidence:
    """The pieces' baskets together, in order of environment."""
    environment_of = np.concatenate([piece.environment_of for piece in pieces])
    order = np.argsort(environment_of, kind="stable")
    starts = offsets(np.concatenate([piece.sizes for piece in pieces])[order])
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    members, done = np.empty(starts[-1], np.int32), 0
    for piece in pieces:
        members[take_runs(starts, place[done : done + len(piece.sizes)])[1]] = piece.members
        done += len(piece.sizes)
    return Incidence.over(starts, members, environment_of[order], item_total, span)


def _scan_block(function: Callable[..., Any], pieces: list[_Piece], item_total: int, span: Span, *shared: Any) -> Any:
    return function(_joined(pieces, item_total, span), *shared, span)


class Blocks:
    def __init__(self, tasks: Tasks, shards: list[Future]) -> None:
        self._tasks, self._shards = tasks, shards
        visits = tasks.total(sum, [tasks.submit(_visits, shard) for shard in shards]).result()
        self.spans = even_spans(visits, max(2 * tasks.threads, int(visits.sum()) // _LINES_PER_BLOCK))

    def scan(self, title: str, function: Callable[..., Any], *shared: Any) -> list[Future]:
        """`function(incidence, *shared, span)` for every block."""

        def start(span: Span) -> Future:
            pieces = [self._tasks.submit(_holding, shard, span) for shard in self._shards]
            return self._tasks.submit(_scan_block, function, pieces, self.spans[-1][1], span, *shared)

        return self._tasks.each(title, start, self.spans)
