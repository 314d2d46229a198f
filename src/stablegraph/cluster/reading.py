"""Workers read the files, and Dask's shuffle brings each basket's lines together in one shard."""

from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from stablegraph.cluster.tasks import Future, Tasks
from stablegraph.data.account import Account
from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, holding_warnings, warn
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.io.baskets.building import build_baskets
from stablegraph.io.baskets.layouts import named_files, read_lines
from stablegraph.io.baskets.legend import Distinct, Legend
from stablegraph.io.baskets.lines import LineCounts, Lines, merge_batches
from stablegraph.io.baskets.options import BasketOptions
from stablegraph.io.baskets.summary import Sizes, captioned_counts, summary
from stablegraph.io.cells.dictionary import encode, unify
from stablegraph.io.formats.inputs import is_path, source_name
from stablegraph.io.formats.streams import is_pipe
from stablegraph.runtime.threads import thread_limit

_LINES_PER_SHARD = 2_000_000


class Shard(NamedTuple):
    """Whole baskets, laid out as in `Baskets`. Bare arrays, so that Dask can size, move and spill them cheaply."""

    indptr: Array
    indices: Array
    environment_of: Array
    customer_of: Array  # each of these three is empty without its column
    times: Array
    side_of: Array


@dataclass(frozen=True)
class Shards:
    """Futures of shards that together hold every basket once. The other fields are as in `Baskets`."""

    futures: list[Future]
    items: Vocabulary
    environments: Vocabulary
    dated: bool
    account: Account
    customers: Vocabulary | None
    sides: tuple[str, ...]
    environment_noun: str
    source_name: str


class _Seen(NamedTuple):
    distinct: Distinct
    counts: LineCounts
    warnings: set[str]


def _read(part: Any, options: BasketOptions, name: str) -> tuple[Lines, _Seen]:
    with holding_warnings() as warnings, thread_limit(1):  # a task has one of its worker's threads
        lines, counts = merge_batches(read_lines(part, options, name), options)
    return lines, _Seen(Distinct.of(lines), counts, set(warnings))


def _all_seen(parts: list[_Seen]) -> _Seen:
    distinct, counts, warnings = zip(*parts, strict=True)
    return _Seen(Distinct.union(distinct), LineCounts.total(counts), set().union(*warnings))


def _frame(read: tuple[Lines, Any], legend: Legend) -> Any:
    """The lines as they travel, numbered over the whole input."""
    import pandas as pd

    keys = pd.arrays.ArrowStringArray(read[0]["basket"].dictionary_decode())
    return pd.DataFrame({"basket": keys, **legend.numbered(read[0])})


_Kept = tuple[Sizes, LineCounts]


def _build(frame: Any, legend: Legend, options: BasketOptions) -> tuple[Shard, _Kept]:
    keys = unify([encode(pa.table(frame[["basket"]])["basket"].combine_chunks())])
    baskets, counts = build_baskets(keys, {name: frame[name].to_numpy() for name in legend.numbers}, legend, options)
    details = (baskets.customer_of, np.int32), (baskets.times, np.float64), (baskets.side_of, np.int8)
    arrays = [np.zeros(0, kind) if values is None else values for values, kind in details]
    return Shard(baskets.indptr, baskets.indices, baskets.environment_of, *arrays), (Sizes.of(baskets, legend), counts)


def _all_kept(parts: list[_Kept]) -> _Kept:
    sizes, counts = zip(*parts, strict=True)
    return Sizes.total(sizes), LineCounts.total(counts)


def _renumber(built: tuple[Shard, _Kept], kept: _Kept) -> Shard:
    return built[0]._replace(**kept[0].renumbered(built[0]))


def _parts(tasks: Tasks, source: Any, options: BasketOptions) -> list[tuple[Any, str]]:
    """Each file or partition, and the name that tells it from the others."""
    if hasattr(source, "npartitions"):
        return [(part, str(at)) for at, part in enumerate(tasks.client.compute(source.to_delayed()))]
    if not is_path(source) and not isinstance(source, list | tuple):
        raise InputError(
            f"A cluster reads files or a Dask data frame, not a {type(source).__name__}. Use learn for it."
        )
    files = named_files(source, options)
    if any(is_pipe(file) for file, _ in files):
        raise InputError("A cluster's workers can't read standard input or a pipe. Save it as a file first.")
    return [(file.absolute() if isinstance(file, Path) else file, name) for file, name in files]


def _shuffled(tasks: Tasks, frames: list[Future], empty: Any, count: int) -> list[Any]:
    import dask.dataframe as dd

    with tasks.client.as_current():
        lines = dd.from_delayed(frames, meta=empty, verify_meta=False)
        # By the basket's id alone, since a line may take its environment from another.
        return list(lines.shuffle("basket", npartitions=count, ignore_index=True, shuffle_method="p2p").to_delayed())


def read_shards(tasks: Tasks, source: Any, options: BasketOptions) -> Shards:
    parts = _parts(tasks, source, options)
    files = tasks.each("Reading baskets", lambda part: tasks.submit(_read, part[0], options, part[1]), parts)
    seen = tasks.total(_all_seen, [tasks.submit(itemgetter(1), file) for file in files]).result()
    for message in sorted(seen.warnings):
        warn(message)
    captioned_counts(seen.counts, options)
    legend = Legend.of(seen.distinct, options)

    shared, empty = tasks.share(legend), _frame(merge_batches([], options), legend)
    count = max(tasks.threads, 2, seen.counts.read // _LINES_PER_SHARD)
    frames = [tasks.submit(_frame, file, shared) for file in files]
    built = tasks.after(_shuffled(tasks, frames, empty, count), _build, shared, options)
    del parts, files, frames  # Dask frees a result once no future refers to it
    tasks.each("Shuffling lines into baskets", lambda future: future, built)

    all_kept = tasks.total(_all_kept, [tasks.submit(itemgetter(1), shard) for shard in built])
    sizes, counts = all_kept.result()
    fields = summary(LineCounts.total([seen.counts, counts]), sizes, legend, options)
    shards = [tasks.submit(_renumber, shard, all_kept) for shard in built]
    return Shards(shards, **fields, source_name=source_name(source))
