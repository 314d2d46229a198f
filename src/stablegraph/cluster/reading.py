"""Workers read the files, and Dask's shuffle brings each basket's lines together in one shard."""

from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from stablegraph.cluster.tasks import Future, Tasks
from stablegraph.core.account import Account
from stablegraph.core.arrays import Array
from stablegraph.core.baskets import Baskets
from stablegraph.core.errors import InputError, holding_warnings, warn
from stablegraph.core.vocabulary import Vocabulary
from stablegraph.io.building import account_for, build_baskets, line_counts, with_labels
from stablegraph.io.coded import Coded, text_array
from stablegraph.io.environments import PER_FILE
from stablegraph.io.inputs import file_names, is_path, list_files
from stablegraph.io.layouts import read_lines
from stablegraph.io.lines import BasketOptions, Lines, Tally

_LINES_PER_SHARD = 2_000_000


@dataclass(frozen=True)
class Shards:
    """Futures of `Baskets` that together hold every basket once, all over the same items and environments."""

    futures: list[Future]
    items: Vocabulary
    environments: Vocabulary
    account: Account


class _Summary(NamedTuple):
    """The distinct values of some lines, and what became of those lines."""

    items: set[str]
    environments: set[str]
    tally: Tally
    warnings: set[str]


def _total(parts: list[_Summary]) -> _Summary:
    items, environments, tallies, warnings = zip(*parts, strict=True)
    return _Summary(set().union(*items), set().union(*environments), Tally.total(tallies), set().union(*warnings))


def _read(part: Any, options: BasketOptions, name: str) -> tuple[Lines, _Summary]:
    with holding_warnings() as warnings:
        batches = read_lines(part, options, name)
    lines, tally = Lines.merge([lines for lines, _ in batches]), Tally.total([tally for _, tally in batches])
    return lines, _Summary(set(lines.item.names()), set(lines.environment.names()), tally, set(warnings))


class _Codes(NamedTuple):
    """The numbering that lines travel under."""

    items: Vocabulary
    environment_values: Vocabulary  # as they stand in the files
    environments: Coded  # the environment of each of those values


def _frame(basket: Any, item: Array, environment: Array) -> Any:
    import pandas as pd

    return pd.DataFrame({"basket": pd.arrays.ArrowStringArray(basket), "item": item, "environment": environment})


def _encode(batch: tuple[Lines, _Summary], codes: _Codes) -> Any:
    lines = batch[0]
    environment = codes.environments.codes[codes.environment_values.indices(lines.environment.names())]
    item = codes.items.indices(lines.item.names())
    return _frame(lines.basket.column(), item[lines.item.codes], environment[lines.environment.codes])


def _build(frame: Any, codes: _Codes, options: BasketOptions) -> tuple[Baskets, Tally]:
    import pyarrow as pa

    every = np.arange(len(frame))
    lines = Lines(
        Coded.merge([Coded.of(pa.chunked_array(frame["basket"].array.__arrow_array__()).combine_chunks())]),
        Coded(frame["item"].to_numpy(), text_array(codes.items.ids)).take(every),
        Coded(frame["environment"].to_numpy(), codes.environments.values).take(every),
    )
    return build_baskets(lines, options)


def _summarise_baskets(built: tuple[Baskets, Tally]) -> _Summary:
    return _Summary(set(built[0].items.ids), set(built[0].environments.ids), built[1], set())


def _renumber(built: tuple[Baskets, Tally], names: tuple[Vocabulary, Vocabulary]) -> Baskets:
    """Both numberings are sorted, so the order of items and of baskets holds."""
    baskets, (items, environments) = built[0], names
    return Baskets(
        items,
        environments,
        baskets.starts,
        items.indices(baskets.items.ids)[baskets.members],
        environments.indices(baskets.environments.ids)[baskets.environment_of],
    )


def _environment_sizes(baskets: Baskets) -> Array:
    return np.bincount(baskets.environment_of, minlength=len(baskets.environments))


def _parts(tasks: Tasks, source: Any, options: BasketOptions) -> list[tuple[Any, str]]:
    """Each file or partition, and the name that tells it from the others."""
    if hasattr(source, "npartitions"):
        return [(part, str(at)) for at, part in enumerate(tasks.client.compute(source.to_delayed()))]
    if not is_path(source) and not isinstance(source, list | tuple):
        raise InputError(
            f"A cluster reads files or a Dask data frame, not a {type(source).__name__}. Use learn for it."
        )
    files = list_files(source)
    names = file_names(files) if len(files) > 1 or options.environments.column == PER_FILE else [""]
    return [(file.absolute(), name) for file, name in zip(files, names, strict=True)]


def _shuffled(tasks: Tasks, frames: list[Future], count: int) -> list[Future]:
    import dask.dataframe as dd

    empty = _frame(text_array([]), np.zeros(0, np.int32), np.zeros(0, np.int32))
    with tasks.client.as_current():
        lines = dd.from_delayed(frames, meta=empty, verify_meta=False)
        shards = lines.shuffle(["basket", "environment"], npartitions=count, ignore_index=True, shuffle_method="p2p")
        return list(tasks.client.compute(shards.to_delayed()))


def read_shards(tasks: Tasks, source: Any, options: BasketOptions) -> Shards:
    def summarise(function: Any, futures: list[Future]) -> _Summary:
        summary: _Summary = tasks.total(_total, [tasks.submit(function, future) for future in futures]).result()
        return summary

    parts = _parts(tasks, source, options)
    batches = tasks.each("Reading baskets", lambda part: tasks.submit(_read, part[0], options, part[1]), parts)
    read = summarise(itemgetter(1), batches)
    for message in sorted(read.warnings):
        warn(message)
    line_counts(read.tally, options)
    values = Vocabulary(sorted(read.environments))
    named = options.environments.named(Coded(np.arange(len(values), dtype=np.int32), text_array(values.ids)))
    codes = tasks.share(_Codes(Vocabulary(sorted(read.items)), values, named))

    count = max(tasks.threads, 2, read.tally.read // _LINES_PER_SHARD)
    frames = _shuffled(tasks, [tasks.submit(_encode, batch, codes) for batch in batches], count)
    built = [tasks.submit(_build, frame, codes, options) for frame in frames]
    del parts, batches, frames  # Dask frees a result once no future refers to it
    tasks.each("Shuffling lines into baskets", lambda future: future, built)

    kept = summarise(_summarise_baskets, built)
    tally = Tally.total([read.tally, kept.tally])
    items, environments = Vocabulary(sorted(kept.items)), Vocabulary(sorted(kept.environments))
    names = tasks.share((items, environments))
    shards = [tasks.submit(_renumber, shard, names) for shard in built]
    sizes = np.sum(tasks.gather([tasks.submit(_environment_sizes, shard) for shard in shards]), axis=0)
    account = account_for(tally, options, len(items), environments, sizes)
    return Shards(shards, with_labels(items, tally, options), environments, account)
