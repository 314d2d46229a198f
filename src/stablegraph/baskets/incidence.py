"""Baskets indexed by item, and the scans over one item's baskets that every learner is built on."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from stablegraph.core.arrays import Array
from stablegraph.core.baskets import Baskets
from stablegraph.core.compiled import kernel, prefetch
from stablegraph.core.errors import require_type
from stablegraph.core.threads import run_on_threads

Result = TypeVar("Result")
Span = tuple[int, int]
# An item's baskets lie all over memory. Asking for them this far ahead hides most of the wait.
_AHEAD = 8


@kernel
def _holders(
    starts: Array, members: Array, order: Array, item_total: int, first: int, stop: int
) -> tuple[Array, Array]:
    holder_starts = np.zeros(item_total + 2, np.int64)
    for item in members:
        holder_starts[item + 2] += first <= item < stop
    for item in range(item_total):
        holder_starts[item + 2] += holder_starts[item + 1]
    holders = np.empty(holder_starts[-1], np.uint32)
    for basket in order:
        for at in range(starts[basket], starts[basket + 1]):
            item = members[at]
            if first <= item < stop:
                holders[holder_starts[item + 1]] = basket
                holder_starts[item + 1] += 1
    return holder_starts[:-1], holders


class Incidence(NamedTuple):
    """Baskets both ways round. Indices are unsigned, which spares kernels the check for negative ones."""

    starts: Array
    members: Array
    environment_of: Array
    holder_starts: Array
    holders: Array  # for each item, the baskets that hold it, in order of environment

    @classmethod
    def over(cls, starts: Array, members: Array, environment_of: Array, item_total: int, span: Span) -> Self:
        """Index the items in `span` only."""
        starts = np.require(starts, np.int64, ["C", "W"]).view(np.uint64)
        members = np.require(members, np.int32, ["C", "W"]).view(np.uint32)
        environment_of = np.require(environment_of, np.int32, ["C", "W"])
        order = np.argsort(environment_of, kind="stable")
        return cls(starts, members, environment_of, *_holders(starts, members, order, item_total, *span))

    @classmethod
    def of(cls, baskets: Baskets) -> Self:
        require_type(baskets, Baskets, "read_baskets")
        total = len(baskets.items)
        return cls.over(baskets.starts, baskets.members, baskets.environment_of, total, (0, total))

    @property
    def item_total(self) -> int:
        return len(self.holder_starts) - 1

    def unit_weights(self) -> Array:
        return np.ones(len(self.environment_of), np.float32)


def even_spans(work: Array, count: int) -> list[Span]:
    """Cut the items into at most `count` runs of about equal work."""
    done = np.cumsum(work, dtype=np.float64)
    cuts = np.searchsorted(done, np.linspace(0, done[-1], count + 1)[1:-1])
    return list(pairwise(sorted({0, *cuts.tolist(), len(work)})))


def scan(title: str, function: Callable[[Any, Span], Result], shared: Any, incidence: Incidence) -> list[Result]:
    """Call `function(shared, span)` on threads, for spans that cover all items."""
    spans = even_spans(np.diff(incidence.holder_starts) + 8, min(max(len(incidence.members) // 20_000, 2), 128))
    return run_on_threads(title, function, shared, spans)


@kernel
def count_partners(incidence: Incidence, weights: Array, item: int, totals: Array, partners: Array) -> int:
    """Add up in `totals` the weight of the baskets that each other item shares with this one.

    Those items are listed in `partners`, and their number is returned. The caller zeroes their totals again.
    """
    starts, members, _, holder_starts, holders = incidence
    count = 0
    totals[item] = 1  # keeps the item off its own list
    for position in range(holder_starts[item], holder_starts[item + 1]):
        if position + 2 * _AHEAD < len(holders):
            later, sooner = holders[position + 2 * _AHEAD], holders[position + _AHEAD]
            prefetch(starts, later)
            prefetch(weights, later)
            prefetch(members, starts[sooner])
            prefetch(members, starts[sooner + 1])
        basket = holders[position]
        weight = weights[basket]
        for at in range(starts[basket], starts[basket + 1]):
            other = members[at]
            partners[np.uint64(count)] = other
            count += totals[other] == 0
            totals[other] += weight
    totals[item] = 0
    return count


@kernel
def count_by_environment(
    incidence: Incidence, weights: Array, item: int, partners: Array, running: Array, environment_count: int
) -> Array:
    """The weight of the baskets shared with each partner, in each of the environments that have the item."""
    starts, members, environment_of, holder_starts, holders = incidence
    table = np.empty((len(partners), environment_count), np.float32)
    for partner in partners:
        running[partner] = 0
    place, stop = 0, holder_starts[item + 1]
    for position in range(holder_starts[item], stop):
        if position + 2 * _AHEAD < len(holders):
            later, sooner = holders[position + 2 * _AHEAD], holders[position + _AHEAD]
            prefetch(starts, later)
            prefetch(weights, later)
            prefetch(environment_of, later)
            prefetch(members, starts[sooner])
            prefetch(members, starts[sooner + 1])
        basket = holders[position]
        weight = weights[basket]
        for at in range(starts[basket], starts[basket + 1]):
            running[members[at]] += weight
        if position + 1 == stop or environment_of[holders[position + 1]] != environment_of[basket]:
            for slot in range(len(partners)):
                table[slot, place] = running[partners[slot]]
                running[partners[slot]] = 0
            place += 1
    return table
