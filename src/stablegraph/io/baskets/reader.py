"""Reading baskets, to learn from or to score.

The stages are separate, so that a cluster can run the same ones on parts of the input: `read_lines`, `Numbering`,
`build_baskets` and `summary`.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.baskets import Baskets
from stablegraph.data.errors import InputError, listing, warn
from stablegraph.io.baskets.building import DistinctValues, Numbering, build_baskets, group_lines
from stablegraph.io.baskets.layouts import read_lines, sparse_lines
from stablegraph.io.baskets.lines import CountedLines, LineCounts, Lines, merge_batches
from stablegraph.io.baskets.lookups import SortedFiles, joined, sort_files, supplied_keywords
from stablegraph.io.baskets.options import BasketOptions
from stablegraph.io.baskets.prices import with_prices_checked
from stablegraph.io.baskets.summary import BasketCounts, check_ids, refuse_if_empty, summary
from stablegraph.io.cells.dictionary import among, codes
from stablegraph.io.cells.numbers import MISSING_TEXT
from stablegraph.io.formats.inputs import is_path, source_name
from stablegraph.runtime import progress
from stablegraph.runtime.memory import return_free_memory


def read_baskets(
    source: Any,
    *,
    basket: str | Sequence[str] = "basket",
    item: Any = "item",
    env: Any = None,
    customer: Any = None,
    time: Any = None,
    contrast: Any = None,
    quantity: str | None = None,
    label: str | None = None,
    exclude: Iterable[str] = (),
    layout: str = "lines",
    names: str | Sequence[str] | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    date_format: str | None = None,
    price: str | None = None,
    only_named: bool = False,
    ordered: bool = False,
) -> Baskets:
    """Read baskets from files or from data in memory.

    Parameters
    ----------
    source : path, list of paths, data frame, list of lists or SciPy sparse matrix
        A path may be a glob or a folder. Tables of orders or products among the files are joined to the lines.
        A matrix has a row per basket.
    basket : str or list of str
        The column of basket ids. Several columns form one key.
    item : str
        The column of item ids. For a matrix, the id of each column.
    env : str, optional
        The column of environments. Dates take ":day", ":week", ":month", ":quarter" or ":year", and "@file" makes
        each file an environment. For a matrix, one name per row, as for the next three.
    customer : str, optional
        The column that says who bought. An empty cell is an unknown customer.
    time : str, optional
        The column that says when. A basket with several times takes the earliest.
    contrast : str, optional
        A column with two values, the sides to compare. "COL:2011-07-01" splits a column of dates there.
    quantity : str, optional
        A column. Lines at zero or below are set aside.
    label : str, optional
        A column of display names for the items.
    exclude : list of str
        The ids of items to leave out.
    layout : {"lines", "list", "wide"}
        A line per item, a list per basket, or a 0/1 table.
    names : list of str, optional
        The columns of a file with no header.
    encoding : str
        Of text files.
    sheet : str, optional
        The sheet of a workbook that has several.
    date_format : str, optional
        How dates are written, such as "%d/%m/%Y", where they leave it open; or "unix" or "excel" for numbers.
    price : str, optional
        The column of unit prices, which tells offers from lasting links. It needs `time`. Refunds are set aside.
    only_named : bool
        Look at no other column. Otherwise one called store, country, customer or the like is allowed for in chance.
    ordered : bool
        A basket's lines are steps, such as clicks, in the order of `time` or else of the input. They may repeat.
    """
    sparse = hasattr(source, "tocoo")
    details = {"env": env, "customer": customer, "time": time, "contrast": contrast}
    details = {keyword: value for keyword, value in details.items() if value is not None}
    options = BasketOptions.of(
        basket=basket,
        quantity=quantity,
        label=label,
        price=price,
        exclude=exclude,
        layout=layout,
        names=names,
        encoding=encoding,
        sheet=sheet,
        date_format=date_format,
        only_named=only_named,
        ordered=ordered,
        **({keyword: keyword for keyword in details} if sparse else {"item": item, **details}),
    )
    batches = [sparse_lines(source, item, details, options)] if sparse else _read(source, options)
    lines, read = _merged(batches, options)
    numbering = _numbering(lines, read, options)
    keys = lines["basket"]
    numbered = numbering.numbered(lines)
    del lines  # building needs the memory
    baskets, built = build_baskets(keys, numbered, numbering, options)
    del keys, numbered
    return_free_memory()
    sizes = BasketCounts.of(baskets, numbering)
    counts = LineCounts.total([read, built])
    fields = summary(counts, sizes, numbering, options)
    allowed = sizes.allowance(counts).columns
    fields["place_of"] = baskets.place_of if "place" in allowed else None
    fields["person_of"] = baskets.person_of if "person" in allowed else None
    if options.price is not None:
        fields["account"] = with_prices_checked(fields["account"], baskets, options.price)
    return replace(baskets, **sizes.renumbered(baskets), **fields, source_name=source_name(source))


def as_baskets(source: Any, **columns: Any) -> Baskets:
    if not isinstance(source, Baskets):
        return read_baskets(source, **columns)
    if columns:
        raise InputError(f"These baskets are read already. Give {listing(columns)} to read_baskets instead.")
    return source


def read_queries(source: Any, **columns: Any) -> Baskets:
    """Baskets to score, in order of first appearance. One that has a customer may be empty."""
    if isinstance(source, Baskets):
        return as_baskets(source, **columns)
    options = BasketOptions.of(**columns | {"only_named": True})
    merged, read = _merged(_read(source, options), options)
    empty_carts = None
    if options.customer is not None:
        empty_carts = _empty_carts(merged)
        read = replace(read, set_aside=read.set_aside - Counter({"no item": int(empty_carts.sum())}))
    numbering = _numbering(merged, read, options, empty_carts)
    baskets, built, basket_of = group_lines(
        merged["basket"], numbering.numbered(merged), numbering, options, empty_carts
    )
    counts = LineCounts.total([read, built])
    refuse_if_empty(counts, options)
    check_ids(counts, len(baskets), options)
    for reason in ("no item", "no basket", "no environment", "no quantity"):
        if count := counts.set_aside[reason]:
            warn(f"Lines with {reason} were set aside: {count:,}.")
    sizes = BasketCounts.of(baskets, numbering)
    baskets = replace(baskets, **sizes.renumbered(baskets), **sizes.names(numbering, options))
    _, first_line = np.unique(basket_of, return_index=True)
    return baskets.pick(np.argsort(first_line))


def _empty_carts(lines: Lines) -> Array:
    """A mask of the lines that name a customer, in baskets with no item."""
    key = codes(lines["basket"])
    return ~np.isin(key, key[~among(lines["item"], [""])]) & ~among(lines["customer"], MISSING_TEXT)


def _read(source: Any, options: BasketOptions) -> list[CountedLines]:
    are_files = is_path(source) or (
        isinstance(source, list | tuple) and (options.layout != "list" or any(map(is_path, source)))
    )
    parts, lookups = sort_files(source, options) if are_files else SortedFiles([(source, "")], [])
    batches = []
    with progress.step("Reading baskets", len(parts) if len(parts) > 1 else None) as step:
        for part, name in parts:
            batches += read_lines(part, options, name, supplied_keywords(lookups))
            step.advance()
    return joined(batches, lookups)


def _merged(batches: list[CountedLines], options: BasketOptions) -> CountedLines:
    """Empties `batches`, so that their memory is free for building."""
    merged = merge_batches(batches, options)
    batches.clear()
    return_free_memory()
    return merged


def _numbering(lines: Lines, counts: LineCounts, options: BasketOptions, empty_carts: Array | None = None) -> Numbering:
    refuse_if_empty(counts, options)
    return Numbering.of(DistinctValues.of(lines, empty_carts), counts, options)
