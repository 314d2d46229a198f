"""Work on one block of items at a time, with only the baskets that hold one of them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stablegraph.baskets.incidence import Incidence, Span, even_spans
from stablegraph.cluster.reading import Shard, Shards
from stablegraph.cluster.tasks import Future, Tasks
from stablegraph.core.arrays import Array, offsets
from stablegraph.core.compiled import kernel

_LINES_PER_BLOCK = 20_000_000


def _visits(shard: Shard, item_total: int) -> Array:
    """For each item, the lines of the baskets that hold it."""
    sizes = np.diff(shard.starts)
    return np.bincount(shard.members, np.repeat(sizes, sizes), item_total)


@kernel
def _copy_holding(starts: Array, members: Array, first: int, stop: int) -> tuple[Array, Array]:
    holds, copied, count = np.zeros(len(starts) - 1, np.bool_), np.empty(len(members), np.int32), 0
    for basket in range(len(holds)):
        inside, end = False, count
        for at in range(starts[basket], starts[basket + 1]):
            copied[end] = members[at]
            end += 1
            inside |= (first <= members[at]) & (members[at] < stop)
        holds[basket], count = inside, end if inside else count
    return holds, copied[:count].copy()


def _holding(shard: Shard, span: Span) -> tuple[Array, Array, Array]:
    """The sizes, members and environments of the baskets that hold an item of the span."""
    holds, members = _copy_holding(np.require(shard.starts, None, "W"), np.require(shard.members, None, "W"), *span)
    return np.diff(shard.starts)[holds].astype(np.int32), members, shard.environment_of[holds]


def _scan_block(function: Callable[..., Any], pieces: list[Any], item_total: int, span: Span, *shared: Any) -> Any:
    sizes, members, environment_of = map(np.concatenate, zip(*pieces, strict=True))
    return function(Incidence.over(offsets(sizes), members, environment_of, item_total, span), *shared, span)


class Blocks:
    def __init__(self, tasks: Tasks, shards: Shards) -> None:
        self._tasks, self._shards, self.item_total = tasks, shards.futures, len(shards.items)
        visits = tasks.total(sum, [tasks.submit(_visits, shard, self.item_total) for shard in self._shards]).result()
        self.spans = even_spans(visits, max(2 * tasks.threads, int(visits.sum()) // _LINES_PER_BLOCK))

    def scan(self, title: str, function: Callable[..., Any], *shared: Any) -> list[Future]:
        """`function(incidence, *shared, span)` for every block."""

        def start(span: Span) -> Future:
            pieces = [self._tasks.submit(_holding, shard, span) for shard in self._shards]
            return self._tasks.submit(_scan_block, function, pieces, self.item_total, span, *shared)

        return self._tasks.each(title, start, self.spans)
