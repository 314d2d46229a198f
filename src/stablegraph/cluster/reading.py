"""Workers read the files, and Dask's shuffle brings each basket's lines together in one shard."""

from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stablegraph.cluster.tasks import Future, Tasks
from stablegraph.data.account import Account
from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, holding_warnings, warn
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.io.baskets.building import account_for, build_baskets, captioned_counts, with_labels
from stablegraph.io.baskets.layouts import named_files, read_lines
from stablegraph.io.baskets.lines import BasketOptions, LineCounts, Lines, merge_batches
from stablegraph.io.cells.dictionary import DictionaryArray, codes, encode, from_codes, select, unify
from stablegraph.io.cells.text import text_array, to_numpy
from stablegraph.io.formats.inputs import is_path

_LINES_PER_SHARD = 2_000_000


class Shard(NamedTuple):
    """Whole baskets, laid out as in `Baskets`. Bare arrays, so that Dask can size, move and spill them cheaply."""

    indptr: Array
    indices: Array
    environment_of: Array


@dataclass(frozen=True)
class Shards:
    """Futures of shards that together hold every basket once."""

    futures: list[Future]
    items: Vocabulary
    environments: Vocabulary
    account: Account


class _Seen(NamedTuple):
    """The distinct values of some lines, as Arrow text, and what became of those lines."""

    items: Any
    environments: Any
    line_counts: LineCounts
    warnings: set[str]


def _read(part: Any, options: BasketOptions, name: str) -> tuple[Lines, _Seen]:
    with holding_warnings() as warnings:
        batches = read_lines(part, options, name)
    lines, line_counts = merge_batches(batches)
    return lines, _Seen(lines["item"].dictionary, lines["environment"].dictionary, line_counts, set(warnings))


def _all_seen(parts: list[_Seen]) -> _Seen:
    items, environments, line_counts, warnings = zip(*parts, strict=True)
    distinct = [pa.concat_arrays(values).unique().sort() for values in (items, environments)]
    return _Seen(distinct[0], distinct[1], LineCounts.total(line_counts), set().union(*warnings))


def _positions(values: Any, among: Any) -> Array:
    return to_numpy(pc.index_in(values, value_set=among))


def _frame(basket: Any, item: Array, environment: Array) -> Any:
    import pandas as pd

    return pd.DataFrame({"basket": pd.arrays.ArrowStringArray(basket), "item": item, "environment": environment})


def _encode(read: tuple[Lines, _Seen], seen: _Seen, named: DictionaryArray) -> Any:
    """The lines as they travel, with items and environments numbered over the whole input."""
    lines = read[0]
    item = _positions(lines["item"].dictionary, seen.items)[codes(lines["item"])]
    environment = codes(named)[_positions(lines["environment"].dictionary, seen.environments)][
        codes(lines["environment"])
    ]
    return _frame(lines["basket"].dictionary_decode(), item, environment)


class _Kept(NamedTuple):
    """What is left of some lines once they are baskets."""

    item_counts: Array
    environment_sizes: Array
    line_counts: LineCounts


def _build(frame: Any, seen: _Seen, named: DictionaryArray, options: BasketOptions) -> tuple[Shard, _Kept]:
    lines = {
        "basket": unify([encode(pa.table(frame[["basket"]])["basket"].combine_chunks())]),
        "item": select(from_codes(frame["item"].to_numpy(), seen.items)),
        "environment": select(from_codes(frame["environment"].to_numpy(), named.dictionary)),
    }
    baskets, line_counts = build_baskets(lines, options)
    indices = _positions(text_array(baskets.items.ids), seen.items)[baskets.indices]
    environment_of = _positions(text_array(baskets.environments.ids), named.dictionary)[baskets.environment_of]
    counts = (
        np.bincount(indices, minlength=len(seen.items)),
        np.bincount(environment_of, minlength=len(named.dictionary)),
    )
    return Shard(baskets.indptr, indices, environment_of), _Kept(*counts, line_counts)


def _all_kept(parts: list[_Kept]) -> _Kept:
    counts, sizes, line_counts = zip(*parts, strict=True)
    return _Kept(np.sum(counts, axis=0), np.sum(sizes, axis=0), LineCounts.total(line_counts))


def _renumber(built: tuple[Shard, _Kept], kept: _Kept) -> Shard:
    """Close the gaps left by items and environments that only a giant basket had."""
    item, environment = (np.cumsum(count > 0, dtype=np.int32) - 1 for count in kept[:2])
    indptr, indices, environment_of = built[0]
    return Shard(indptr, item[indices], environment[environment_of])


def _parts(tasks: Tasks, source: Any, options: BasketOptions) -> list[tuple[Any, str]]:
    """Each file or partition, and the name that tells it from the others."""
    if hasattr(source, "npartitions"):
        return [(part, str(at)) for at, part in enumerate(tasks.client.compute(source.to_delayed()))]
    if not is_path(source) and not isinstance(source, list | tuple):
        raise InputError(
            f"A cluster reads files or a Dask data frame, not a {type(source).__name__}. Use learn for it."
        )
    return [(file.absolute(), name) for file, name in named_files(source, options)]


def _shuffled(tasks: Tasks, frames: list[Future], count: int) -> list[Any]:
    import dask.dataframe as dd

    empty = _frame(text_array([]), np.zeros(0, np.int32), np.zeros(0, np.int32))
    with tasks.client.as_current():
        lines = dd.from_delayed(frames, meta=empty, verify_meta=False)
        shards = lines.shuffle(["basket", "environment"], npartitions=count, ignore_index=True, shuffle_method="p2p")
        return list(shards.to_delayed())


def read_shards(tasks: Tasks, source: Any, options: BasketOptions) -> Shards:
    parts = _parts(tasks, source, options)
    files = tasks.each("Reading baskets", lambda part: tasks.submit(_read, part[0], options, part[1]), parts)
    all_seen = tasks.total(_all_seen, [tasks.submit(itemgetter(1), file) for file in files])
    seen = all_seen.result()
    for message in sorted(seen.warnings):
        warn(message)
    captioned_counts(seen.line_counts, options)
    named = options.environments.named(from_codes(np.arange(len(seen.environments), dtype=np.int32), seen.environments))

    numbering = all_seen, tasks.share(named)
    count = max(tasks.threads, 2, seen.line_counts.read // _LINES_PER_SHARD)
    frames = [tasks.submit(_encode, file, *numbering) for file in files]
    built = tasks.after(_shuffled(tasks, frames, count), _build, *numbering, options)
    del parts, files, frames  # Dask frees a result once no future refers to it
    tasks.each("Shuffling lines into baskets", lambda future: future, built)

    all_kept = tasks.total(_all_kept, [tasks.submit(itemgetter(1), shard) for shard in built])
    counts, sizes, line_counts = all_kept.result()
    line_counts = LineCounts.total([seen.line_counts, line_counts])
    items = Vocabulary(seen.items.to_pylist()).take(np.flatnonzero(counts))
    environments = Vocabulary(named.dictionary.to_pylist()).take(np.flatnonzero(sizes))
    account = account_for(line_counts, options, items, environments, sizes[sizes > 0])
    shards = [tasks.submit(_renumber, shard, all_kept) for shard in built]
    return Shards(shards, with_labels(items, line_counts, options), environments, account)
