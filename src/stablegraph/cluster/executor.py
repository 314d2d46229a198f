"""The pipeline's executor on Dask. A task gets one block of items, with only the baskets that hold one of them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np

from stablegraph.baskets.counting.incidence import Incidence, Span
from stablegraph.baskets.executor import Executor, even_spans, sampled
from stablegraph.baskets.learners.protocol import Learner, check_learner, name_of
from stablegraph.baskets.pipeline import PipelineLearner
from stablegraph.cluster.connect import tasks_on
from stablegraph.cluster.reading import Shard, Shards, read_shards
from stablegraph.cluster.tasks import Future, Tasks
from stablegraph.data.arrays import Array, offsets, take_runs
from stablegraph.data.baskets import Baskets
from stablegraph.data.errors import InputError
from stablegraph.io.baskets.options import BasketOptions
from stablegraph.runtime.compiled import kernel
from stablegraph.runtime.threads import Result

_LINES_PER_BLOCK = 20_000_000


def _visits(shard: Shard, item_total: int) -> Array:
    """For each item, the lines of the baskets that hold it."""
    sizes = np.diff(shard.indptr)
    return np.bincount(shard.indices, np.repeat(sizes, sizes), item_total)


@kernel
def _copy_holding(indptr: Array, indices: Array, first: int, stop: int) -> tuple[Array, Array]:
    holds, copied, count = np.zeros(len(indptr) - 1, np.bool_), np.empty(len(indices), np.int32), 0
    for basket in range(len(holds)):
        inside, end = False, count
        for at in range(indptr[basket], indptr[basket + 1]):
            copied[end] = indices[at]
            end += 1
            inside |= (first <= indices[at]) & (indices[at] < stop)
        holds[basket], count = inside, end if inside else count
    return holds, copied[:count].copy()


def _holding(shard: Shard, span: Span) -> Shard:
    """The baskets that hold an item of the span. To keep it small, `indptr` has their sizes."""
    holds, indices = _copy_holding(np.require(shard.indptr, None, "W"), np.require(shard.indices, None, "W"), *span)
    by_basket = (values[holds] if len(values) else values for values in shard._replace(times=np.zeros(0))[2:])
    return Shard(np.diff(shard.indptr)[holds].astype(np.uint16), indices, *by_basket)


def _scan_block(function: Callable[..., Any], pieces: list[Shard], item_total: int, span: Span, shared: Any) -> Any:
    sizes, *others = map(np.concatenate, zip(*pieces, strict=True))
    return function(Incidence.over(Shard(offsets(sizes), *others), item_total, span), span, *shared)


def _on_shard(function: Callable[..., Any], shard: Shard, item_total: int, shared: tuple[Any, ...]) -> Any:
    return function(Incidence.over(shard, item_total, (0, item_total)), *shared)


def _rows(shard: Shard, rows: Array) -> Shard:
    """Some of its baskets, with their sizes in `indptr`."""
    indptr, positions = take_runs(shard.indptr, rows)
    by_basket = (values[rows] if len(values) else values for values in shard[2:])
    return Shard(np.diff(indptr), shard.indices[positions], *by_basket)


def _sampled(shard: Shard, share: float) -> Shard:
    if not len(shard.indices):
        return _rows(shard, np.zeros(0, np.int64))
    customer_of, times = (values if len(values) else None for values in (shard.customer_of, shard.times))
    return _rows(shard, np.flatnonzero(sampled(np.diff(shard.indptr), customer_of, times, share)))


def _lines(shard: Shard) -> int:
    return len(shard.indices)


class DaskExecutor:
    def __init__(self, tasks: Tasks, shards: Shards, timed: bool) -> None:
        self._tasks, self._shards, self.map = tasks, shards.futures, tasks.map
        self.items, self.environments, self.account = shards.items, shards.environments, shards.account
        self.customers, self.sides = shards.customers, shards.sides or ()
        self.source_name, self.environment_noun = shards.source_name, shards.environment_noun
        self.timed = timed
        visits = tasks.total(sum, [tasks.submit(_visits, shard, len(self.items)) for shard in self._shards]).result()
        self._spans = even_spans(visits, max(2 * tasks.threads, int(visits.sum()) // _LINES_PER_BLOCK))

    @property
    def baskets(self) -> Baskets:
        raise InputError("No process of a cluster holds all the baskets. Drop `cluster`.")

    def sample(self, lines: int) -> Baskets:
        tasks = self._tasks
        share = lines / sum(tasks.gather([tasks.submit(_lines, shard) for shard in self._shards]))
        parts = tasks.gather([tasks.submit(_sampled, shard, share) for shard in self._shards])
        sizes, *others = map(np.concatenate, zip(*parts, strict=True))
        whole = Shard(offsets(sizes), *others)
        baskets = Baskets(
            self.items,
            self.environments,
            whole.indptr,
            whole.indices,
            whole.environment_of,
            customers=self.customers,
            customer_of=None if self.customers is None else whole.customer_of,
            times=whole.times if self.timed else None,
        )
        return baskets.take(np.argsort(whole.environment_of, kind="stable"))

    def total(self, kernel: Callable[..., Result], add: Callable[[list[Result]], Result], *shared: Any) -> Result:
        parts = [self._tasks.submit(_on_shard, kernel, shard, len(self.items), shared) for shard in self._shards]
        return cast(Result, self._tasks.total(add, parts).result())

    def scan(self, title: str, kernel: Callable[..., Result], *shared: Any) -> list[Result]:
        sent = self._tasks.share(shared)

        def start(span: Span) -> Future:
            pieces = [self._tasks.submit(_holding, shard, span) for shard in self._shards]
            return self._tasks.submit(_scan_block, kernel, pieces, len(self.items), span, sent)

        return self._tasks.gather(self._tasks.each(title, start, self._spans))


def spreadable(learner: Learner) -> PipelineLearner:
    check_learner(learner)
    if not isinstance(learner, PipelineLearner) or not learner.on_cluster:
        raise InputError(
            f"{name_of(learner)} can't run on a cluster. Use stable, cooccurrence or cosine, or drop `cluster`."
        )
    return learner


@contextmanager
def executor_on(cluster: Any, source: Any, columns: dict[str, Any]) -> Iterator[Executor]:
    options = BasketOptions.of(**columns)
    with tasks_on(cluster) as tasks:
        yield DaskExecutor(tasks, read_shards(tasks, source, options), columns.get("time") is not None)
