"""Reading baskets, to learn from or to score.

The stages are separate functions, so that a cluster can run the same ones on parts of the input: `named_files`,
`read_lines`, `merge_batches` and `EnvironmentColumn.named`, `build_baskets`, then `with_labels` and `account_for`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from stablegraph.data.baskets import Baskets
from stablegraph.data.errors import InputError, listing, warn
from stablegraph.io.baskets.building import account_for, build_baskets, captioned_counts, group_lines, with_labels
from stablegraph.io.baskets.layouts import named_files, read_lines
from stablegraph.io.baskets.lines import BasketOptions, CountedLines, LineCounts, merge_batches
from stablegraph.io.baskets.sparse import sparse_lines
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
    """Read baskets from files or from data in memory.

    Parameters
    ----------
    source : path, list of paths, data frame, list of lists or SciPy sparse matrix
        A path may be a glob or a folder. A matrix has a row per basket.
    basket : str or list of str
        The column of basket ids. Several columns form one key.
    item : str
        The column of item ids. For a matrix, the id of each column.
    env : str, optional
        The column of environments. Dates take ":day", ":week", ":month", ":quarter" or ":year", and "@file" makes
        each file an environment. For a matrix, one name per row.
    quantity : str, optional
        A column. Lines at zero or below are set aside.
    label : str, optional
        A column of display names for the items.
    exclude : list of str
        The ids of items to leave out.
    layout : {"lines", "list", "wide"}
        A line per item, a list per basket, or a 0/1 table.
    encoding : str
        Of text files.
    sheet : str, optional
        The sheet of a workbook that has several.
    date_format : str, optional
        How dates are written, such as "%d/%m/%Y", where they leave it open.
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
    lines, line_counts = _merged(
        [sparse_lines(source, item, env, options)] if sparse else _read(source, options), options
    )
    baskets, built = build_baskets(lines, options)
    line_counts = LineCounts.total([line_counts, built])
    sizes = np.bincount(baskets.environment_of)
    account = account_for(line_counts, options, baskets.items, baskets.environments, sizes)
    return replace(baskets, items=with_labels(baskets.items, line_counts, options), account=account)


def as_baskets(source: Any, **columns: Any) -> Baskets:
    if not isinstance(source, Baskets):
        return read_baskets(source, **columns)
    if columns:
        raise InputError(f"These baskets are read already. Give {listing(columns)} to read_baskets instead.")
    return source


def read_queries(source: Any, **columns: Any) -> Baskets:
    """Baskets to score, in order of first appearance."""
    if isinstance(source, Baskets):
        return as_baskets(source, **columns)
    options = BasketOptions.of(**columns)
    lines, line_counts = _merged(_read(source, options), options)
    captioned_counts(line_counts, options)
    for reason in ("no item", "no basket", "no environment", "no quantity"):
        if count := line_counts.set_aside[reason]:
            warn(f"Lines with {reason} were set aside: {count:,}.")
    baskets, basket = group_lines(lines)
    return baskets.take(np.argsort(np.unique(basket, return_index=True)[1]))


def _read(source: Any, options: BasketOptions) -> list[CountedLines]:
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


def _merged(batches: list[CountedLines], options: BasketOptions) -> CountedLines:
    """Empties `batches`, so that their memory is free for building."""
    lines, line_counts = merge_batches(batches)
    batches.clear()
    pa.default_memory_pool().release_unused()
    return lines | {"environment": options.environments.named(lines["environment"])}, line_counts
