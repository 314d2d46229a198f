"""Reading baskets, to learn from or to score.

The stages are separate functions, so that a cluster can run the same ones on parts of the input: `named_files`,
`read_lines`, `merge_batches` and `Environments.named`, `build_baskets`, then `with_labels` and `account_for`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from stablegraph.data.arrays import take_runs
from stablegraph.data.baskets import Baskets
from stablegraph.data.errors import InputError, listing, warn
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.io.baskets.building import account_for, build_baskets, line_counts, number_baskets, with_labels
from stablegraph.io.baskets.layouts import named_files, read_lines
from stablegraph.io.baskets.lines import BasketOptions, Batch, Tally, composite_key, merge_batches
from stablegraph.io.baskets.sparse import sparse_lines
from stablegraph.io.cells.coded import Coded
from stablegraph.io.formats.inputs import is_path
from stablegraph.runtime import progress


def read_baskets(
    source: Any,
    *,
    basket: str | Sequence[str] = "basket",
    item: Any = "item",
    env: Any = None,
    quantity: str | None = None,
    label: str | None = None,
    exclude: Iterable[str] = (),
    layout: str = "lines",
    encoding: str = "utf-8",
    sheet: str | None = None,
    date_format: str | None = None,
) -> Baskets:
    """Read baskets from a path, glob or folder, a list of them, a data frame or a SciPy sparse matrix.

    `basket`, `item`, `env`, `quantity` and `label` name columns; several `basket` columns form one key. `env` may end
    in `:day`, `:week`, `:month`, `:quarter` or `:year`, and `"@file"` makes each file an environment. `layout` is
    `"lines"` (a line per item), `"list"` (a line per basket) or `"wide"` (a 0/1 table).

    A sparse matrix has a row per basket. There, `item` holds the columns' ids and `env` one name per row.
    """
    sparse = hasattr(source, "tocoo")
    options = BasketOptions.of(
        basket=basket,
        item=None if sparse else item,
        env=(None if env is None else "env") if sparse else env,
        quantity=quantity,
        label=label,
        exclude=exclude,
        layout=layout,
        encoding=encoding,
        sheet=sheet,
        date_format=date_format,
    )
    lines, tally = _merged([sparse_lines(source, item, env, options)] if sparse else _read(source, options), options)
    baskets, built = build_baskets(lines, options)
    tally = Tally.total([tally, built])
    sizes = np.bincount(baskets.environment_of)
    account = account_for(tally, options, baskets.items, baskets.environments, sizes)
    return replace(baskets, items=with_labels(baskets.items, tally, options), account=account)


def as_baskets(source: Any, **columns: Any) -> Baskets:
    if not isinstance(source, Baskets):
        return read_baskets(source, **columns)
    if columns:
        raise InputError(f"These baskets are read already. Give {listing(columns)} to read_baskets instead.")
    return source


def read_queries(source: Any, **columns: Any) -> Baskets:
    """Baskets to score, in order of first appearance. An id gets its environment only if it needs it."""
    if isinstance(source, Baskets):
        return as_baskets(source, **columns)
    options = BasketOptions.of(**columns)
    lines, tally = _merged(_read(source, options), options)
    line_counts(tally, options)
    for reason in ("no item", "no basket", "no environment", "no quantity"):
        if count := tally.set_aside[reason]:
            warn(f"Lines with {reason} were set aside: {count:,}.")
    basket, environment_of, keys = number_baskets(lines)
    items = Vocabulary(lines.item.names())
    baskets = Baskets.from_codes(basket, lines.item.codes, environment_of, items, Vocabulary(()))
    if len(keys) > len(keys.values):
        keys = composite_key([Coded(environment_of, lines.environment.values), keys])
    order = np.argsort(np.unique(basket, return_index=True)[1])
    indptr, positions = take_runs(baskets.indptr, order)
    return replace(baskets, indptr=indptr, indices=baskets.indices[positions], ids=keys.take(order).column())


def _read(source: Any, options: BasketOptions) -> list[Batch]:
    are_files = is_path(source) or (
        isinstance(source, list | tuple) and (options.layout != "list" or any(map(is_path, source)))
    )
    parts = named_files(source, options) if are_files else [(source, "")]
    batches = []
    with progress.step("Reading baskets", len(parts) if len(parts) > 1 else None) as step:
        for part, name in parts:
            batches += read_lines(part, options, name)
            step.advance()
    return batches


def _merged(batches: list[Batch], options: BasketOptions) -> Batch:
    """Empties `batches`, so that their memory is free for building."""
    lines, tally = merge_batches(batches)
    batches.clear()
    pa.default_memory_pool().release_unused()
    return replace(lines, environment=options.environments.named(lines.environment)), tally
