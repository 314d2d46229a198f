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
from stablegraph.io.baskets.building import account_for, build_baskets, line_counts, with_labels
from stablegraph.io.baskets.layouts import named_files, read_lines
from stablegraph.io.baskets.lines import BasketOptions, Lines, Tally, merge_batches
from stablegraph.io.cells.coded import Coded, text_array, to_numpy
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
    tally: Tally
    warnings: set[str]


def _read(part: Any, options: BasketOptions, name: str) -> tuple[Lines, _Seen]:
    with holding_warnings() as warnings:
        batches = read_lines(part, options, name)
    lines, tally = merge_batches(batches)
    return lines, _Seen(lines.item.values, lines.environment.values, tally, set(warnings))


def _all_seen(parts: list[_Seen]) -> _Seen:
    items, environments, tallies, warnings = zip(*parts, strict=True)
    distinct = [pa.concat_arrays(values).unique().sort() for values in (items, environments)]
    return _Seen(distinct[0], distinct[1], Tally.total(tallies), set().union(*warnings))


def _positions(values: Any, among: Any) -> Array:
    return to_numpy(pc.index_in(values, value_set=among))


def _frame(basket: Any, item: Array, environment: Array) -> Any:
    import pandas as pd

    return pd.DataFrame({"basket": pd.arrays.ArrowStringArray(basket), "item": item, "environment": environment})


def _encode(read: tuple[Lines, _Seen], seen: _Seen, named: Coded) -> Any:
    """The lines as they travel, with items and environments numbered over the whole input."""
    lines = read[0]
    item = _positions(lines.item.values, seen.items)[lines.item.codes]
    environment = named.codes[_positions(lines.environment.values, seen.environments)][lines.environment.codes]
    return _frame(lines.basket.column(), item, environment)


class _Kept(NamedTuple):
    """What is left of some lines once they are baskets."""

    item_counts: Array
    environment_sizes: Array
    tally: Tally


def _build(frame: Any, seen: _Seen, named: Coded, options: BasketOptions) -> tuple[Shard, _Kept]:
    every = np.ones(len(frame), bool)
    lines = Lines(
        Coded.merge([Coded.of(pa.table(frame[["basket"]])["basket"].combine_chunks())]),
        Coded(frame["item"].to_numpy(), seen.items).take(every),
        Coded(frame["environment"].to_numpy(), named.values).take(every),
    )
    baskets, tally = build_baskets(lines, options)
    indices = _positions(text_array(baskets.items.ids), seen.items)[baskets.indices]
    environment_of = _positions(text_array(baskets.environments.ids), named.values)[baskets.environment_of]
    counts = np.bincount(indices, minlength=len(seen.items)), np.bincount(environment_of, minlength=len(named.values))
    return Shard(baskets.indptr, indices, environment_of), _Kept(*counts, tally)


def _all_kept(parts: list[_Kept]) -> _Kept:
    counts, sizes, tallies = zip(*parts, strict=True)
    return _Kept(np.sum(counts, axis=0), np.sum(sizes, axis=0), Tally.total(tallies))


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
    line_counts(seen.tally, options)
    named = options.environments.named(Coded(np.arange(len(seen.environments), dtype=np.int32), seen.environments))

    numbering = all_seen, tasks.share(named)
    count = max(tasks.threads, 2, seen.tally.read // _LINES_PER_SHARD)
    frames = [tasks.submit(_encode, file, *numbering) for file in files]
    built = tasks.after(_shuffled(tasks, frames, count), _build, *numbering, options)
    del parts, files, frames  # Dask frees a result once no future refers to it
    tasks.each("Shuffling lines into baskets", lambda future: future, built)

    all_kept = tasks.total(_all_kept, [tasks.submit(itemgetter(1), shard) for shard in built])
    counts, sizes, tally = all_kept.result()
    tally = Tally.total([seen.tally, tally])
    items = Vocabulary(seen.items.to_pylist()).take(np.flatnonzero(counts))
    environments = Vocabulary(named.names()).take(np.flatnonzero(sizes))
    account = account_for(tally, options, items, environments, sizes[sizes > 0])
    shards = [tasks.submit(_renumber, shard, all_kept) for shard in built]
    return Shards(shards, with_labels(items, tally, options), environments, account)
