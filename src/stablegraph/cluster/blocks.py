"""Cutting the items into blocks, and dealing each basket to the blocks that it has an item of."""

import math
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from stablegraph.baskets.counting.incidence import Span
from stablegraph.baskets.executor import even_spans
from stablegraph.cluster.common import Trimmed
from stablegraph.cluster.packing import Packed
from stablegraph.cluster.shards import Shard, writable
from stablegraph.data.arrays import Array
from stablegraph.runtime.compiled import kernel

Block = Packed | Trimmed


def item_load(shards: list[Shard], item_total: int) -> Array:
    """Two rows: how many baskets hold each item, and how many lines those have."""
    load = np.zeros((2, item_total))
    for shard in shards:
        load[0] += np.bincount(shard.indices, None, item_total)
        load[1] += np.bincount(shard.indices, np.repeat(shard.sizes, shard.sizes), item_total)
    return load


class Layout(NamedTuple):
    spans: list[Span]
    common: frozenset[Span]  # each is one item, whose baskets would fill too much of a block
    item_baskets: Array

    @classmethod
    def of(cls, load: Array, most_lines: int, fewest_blocks: int) -> Self:
        """Blocks of about equal work, whose baskets have about `most_lines` lines or fewer: less than all."""
        item_baskets, visits = load
        lines = item_baskets.sum()
        common = np.flatnonzero(visits > most_lines / 2).tolist()
        visits = np.where(visits > most_lines / 2, 0, visits)
        # A basket comes to a block once, however many items it has there. So v visits bring about 1 − exp(−v) of
        # all lines, with v as a share of them too.
        count = max(fewest_blocks, math.ceil(visits.sum() / (-lines * math.log1p(-most_lines / lines))))
        cuts = {cut for span in even_spans(visits, count) for cut in span}.union(common, (item + 1 for item in common))
        return cls(list(pairwise(sorted(cuts))), frozenset((item, item + 1) for item in common), item_baskets)


@kernel
def _baskets_by_block(indptr: Array, blocks: Array, count: int) -> tuple[Array, Array]:
    """`blocks` has each line's block. It never falls within a basket."""
    ends, rows = np.zeros(count + 2, np.int64), np.empty(len(blocks), np.int64)
    for filling in range(2):
        for basket in range(len(indptr) - 1):
            last = -1
            for at in range(indptr[basket], indptr[basket + 1]):
                if blocks[at] != last:
                    last = blocks[at]
                    if filling:
                        rows[ends[last + 1]] = basket
                    ends[last + 2 - filling] += 1
        for block in range(0 if filling else count):
            ends[block + 2] += ends[block + 1]
    return ends[:-1], rows


def deal_baskets(shard: Shard, layout: Layout) -> list[Block]:
    spans, shard = layout.spans, shard._replace(times=np.zeros(0))
    block_of = np.repeat(np.arange(len(spans)), [stop - first for first, stop in spans])
    indptr, rows = _baskets_by_block(shard.indptr, writable(block_of, np.int32)[shard.indices], len(spans))
    whole = (rows[: 0 if span in layout.common else indptr[at + 1]][indptr[at] :] for at, span in enumerate(spans))
    return [
        Trimmed.of(shard, span[0], layout.item_baskets) if span in layout.common else Packed(words)
        for span, words in zip(spans, Packed.of(shard).words.picks(list(whole)), strict=True)
    ]


def join_block(parcels: list[Block], _: Layout) -> Block:
    return type(parcels[0]).joined(parcels)  # type: ignore[arg-type]
