"""Baskets in about two bytes a line, as blocks are sent and kept. A basket's items rise, so the gaps are small."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stablegraph.baskets.counting.incidence import Incidence, Span
from stablegraph.cluster.shards import Shard, writable
from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError
from stablegraph.runtime.compiled import bare_kernel

_LONG = 0xF000  # a word from here up has the high bits of a gap, and the next word its low 16
_MOST_ITEMS = (0x10000 - _LONG) << 16


@bare_kernel
def _pack(sizes: Array, indices: Array, lengths: Array, words: Array) -> int:
    line = end = 0
    for basket in range(len(sizes)):
        start, last = end, 0
        for item in indices[line : line + sizes[basket]]:
            gap, last = item - last, item
            words[end] = _LONG + (gap >> 16)
            end += gap >= _LONG
            words[end] = gap & 0xFFFF
            end += 1
        line, lengths[basket] = line + sizes[basket], end - start
    return end


@bare_kernel
def _unpack(lengths: Array, words: Array, sizes: Array, indices: Array) -> int:
    one = np.uint64(1)
    at = line = np.uint64(0)
    for basket in range(len(lengths)):
        start, stop, item = line, at + np.uint64(lengths[basket]), np.int64(0)
        while at < stop:
            gap = np.int64(words[at])
            if gap >= _LONG:
                at += one
                gap = (gap - _LONG) << 16 | np.int64(words[at])
            item += gap
            indices[line] = item
            at, line = at + one, line + one
        sizes[basket] = line - start
    return int(line)


@dataclass(frozen=True)
class Packed:
    words: Shard  # its indices are the words, and its sizes count those

    @classmethod
    def of(cls, shard: Shard) -> Self:
        if shard.indices.max(initial=0) >= np.int64(_MOST_ITEMS):
            raise InputError(
                f"A cluster takes at most {_MOST_ITEMS:,} items. Check that `item` names the right column."
            )
        lengths, words = np.empty(len(shard.sizes), np.uint16), np.empty(2 * len(shard.indices), np.uint16)
        used = _pack(writable(shard.sizes, np.uint16), writable(shard.indices, np.int32), lengths, words)
        return cls(shard._replace(sizes=lengths, indices=words[:used]))

    @classmethod
    def joined(cls, parts: list["Packed"]) -> Self:
        return cls(Shard.joined([part.words for part in parts]))

    def __sizeof__(self) -> int:
        """With room to unpack it. Dask would otherwise fill a worker with blocks, and leave none to scan them in."""
        return 4 * sum(array.nbytes for array in self.words)

    def unpacked(self) -> Shard:
        lengths, words = (writable(array, np.uint16) for array in self.words[:2])
        sizes, indices = np.empty_like(lengths), np.empty(len(words), np.int32)
        lines = _unpack(lengths, words, sizes, indices)
        return self.words._replace(sizes=sizes, indices=indices[:lines])

    def incidence(self, item_total: int, span: Span) -> Incidence:
        return self.unpacked().incidence(item_total, span)
