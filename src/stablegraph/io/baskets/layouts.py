"""One file or data frame as cleaned lines, from any of the three layouts."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stablegraph.data.errors import InputError, listing, warn
from stablegraph.data.vocabulary import object_text
from stablegraph.io.baskets.keys import Keys
from stablegraph.io.baskets.lines import CountedLines, clean
from stablegraph.io.baskets.lists import read_lists
from stablegraph.io.baskets.options import BasketOptions
from stablegraph.io.cells.dictionary import among, codes, encode, from_codes
from stablegraph.io.cells.numbers import MISSING_NUMBER
from stablegraph.io.cells.text import text_array
from stablegraph.io.environments import PER_FILE
from stablegraph.io.formats.inputs import Loaded, file_names, is_path, list_files, load, partition_values, with_header
from stablegraph.io.formats.source import Source, folded

_YES = ("true", "t", "yes", "y", "x", "✓", "wahr", "vrai")
_NO = ("false", "f", "no", "n", "falsch", "faux")


def named_files(source: Any, options: BasketOptions) -> list[tuple[Path, str]]:
    """Each file, and the name that `read_lines` takes. A lone file needs one only for @file."""
    files = list_files(source)
    names = file_names(files) if len(files) > 1 or PER_FILE in options.details.values() else [""]
    return list(zip(files, names, strict=True))


def read_lines(part: Any, options: BasketOptions, name: str = "") -> list[CountedLines]:
    """The cleaned lines of one file or frame, batch by batch. `name` tells it from the other parts of the input."""
    if isinstance(part, list | tuple):
        loaded: Loaded = [[object_text(item) for item in basket] for basket in part]
    else:
        loaded = load(part, options.encoding, options.sheet)
    constants = partition_values(Path(part)) if is_path(part) else {}
    if PER_FILE in options.details.values():
        if not is_path(part):
            raise InputError("@file needs files. For a data frame, name a column.")
        constants[PER_FILE] = name
    keys = Keys(options, constants, name)
    if options.layout == "list":
        batches = read_lists(loaded, str(part) if is_path(part) else "The list", keys)
    elif options.layout == "wide":
        batches = _read_wide(with_header(loaded, str(part), keys.columns, options.names), keys)
    else:
        wanted = [*keys.columns, *filter(None, (options.item, options.quantity, options.label))]
        batches = _read_item_lines(with_header(loaded, str(part), wanted, options.names), keys)
    if name and is_path(part) and not any(counts.read for _, counts in batches):
        warn(f"{part} holds no purchase: there is nothing below its header.")
    return batches


def _read_item_lines(source: Source, keys: Keys) -> list[CountedLines]:
    options = keys.options
    try:
        keys.locate(source)
        item_at = source.position(options.item, "`item`")
    except InputError as fault:
        if any(map(source.has, (*options.basket, options.item))):
            raise
        raise InputError(
            f"{fault} For a list per line or a 0/1 table, use `layout='list'` or `layout='wide'`."
        ) from None
    if len(options.basket) == 1 and folded(options.basket[0]) == folded(options.item):
        raise InputError(f"`basket` and `item` both name the column '{options.item}'. Name two columns.")
    extras = {
        option: source.position(column, f"`{option}`")
        for option, column in (("quantity", options.quantity), ("label", options.label))
        if column is not None
    }

    def convert(columns: list[Any], _: int) -> CountedLines:
        item = encode(columns[0])
        lines = keys.of(columns[1 + len(extras) :], len(item)) | {"item": item}
        headers = among(item, _title_again(source, item_at))
        if headers.any() and keys.positions:
            headers &= among(encode(columns[1 + len(extras)]), _title_again(source, keys.positions[0]))
        coded = dict(zip(extras, map(encode, columns[1:]), strict=False))
        return clean(lines, options, coded.get("quantity"), coded.get("label"), headers)

    return source.scan([item_at, *extras.values(), *keys.positions], convert)


def _title_again(source: Source, position: int) -> list[str]:
    """A column's title as it recurs in files that were joined end to end, each with its byte-order mark."""
    title = source.header[position]
    return [title, f"\ufeff{title}", f'\ufeff"{title}"']


def _read_wide(source: Source, keys: Keys) -> list[CountedLines]:
    keys.locate(source)
    positions = [at for at in range(source.has_row_names, len(source.header)) if at not in keys.positions]
    if not positions:
        raise InputError(f"{source.name} has no column for any item. `layout='wide'` needs a 0/1 column for each.")
    titles = [source.header[at] for at in positions]
    if repeated := [title for title, count in Counter(titles).items() if title and count > 1]:
        raise InputError(
            f"{source.name} has several columns named {listing(repeated)}. `layout='wide'` needs a header that names "
            "each item once."
        )
    items = text_array(titles)
    excluded = frozenset(keys.options.exclude).intersection(source.header)

    def convert(columns: list[Any], start: int) -> CountedLines:
        length = len(columns[0])
        cells = [encode(column) for column in columns[: len(positions)]]
        rows, counting = [], set()
        for at, column in zip(positions, cells, strict=True):
            name = source.header[at]
            amounts = [_amount(text, source, name, name in excluded) for text in column.dictionary.to_pylist()]
            if name not in excluded and not set(amounts) <= {0, 1}:
                counting.add(name)
            rows.append(np.flatnonzero((np.array(amounts) > 0)[codes(column)]))
        item = from_codes(np.repeat(np.arange(len(rows), dtype=np.int32), list(map(len, rows))), items)
        lines, line_counts = keys.spread(
            columns[len(positions) :], np.arange(length) + start + 1, np.concatenate(rows), item
        )
        return lines, replace(line_counts, excluded=excluded, counted_columns=frozenset(counting))

    return source.scan([*positions, *keys.positions], convert)


def _amount(cell: str, source: Source, column: str, excluded: bool) -> float:
    """How much of an item a cell of a 0/1 table stands for."""
    if cell in MISSING_NUMBER or cell.lower() in _NO:
        return 0
    if cell.lower() in _YES or cell == column:
        return 1
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        if excluded:
            return 0
        raise InputError(
            f"{source.name}, column '{column}': '{cell}' is neither 0 nor 1. "
            "If the column is no item, name it with `basket`, `env` or `exclude`."
        ) from None
