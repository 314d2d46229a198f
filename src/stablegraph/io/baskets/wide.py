"""Baskets written as a 0/1 table."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, listing
from stablegraph.io.baskets.keys import Keys
from stablegraph.io.baskets.lines import CountedLines
from stablegraph.io.cells.dictionary import codes, encode, from_codes
from stablegraph.io.cells.numbers import MISSING_NUMBER
from stablegraph.io.cells.text import text_array
from stablegraph.io.formats.source import Source

_CELLS_AT_ONCE = 1 << 21
_YES = ("true", "t", "yes", "y", "x", "✓", "wahr", "vrai")
_NO = ("false", "f", "no", "n", "falsch", "faux")


def read_wide(source: Source, keys: Keys) -> list[CountedLines]:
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
        length, counting, rows, item_of = len(columns[0]), set(), [], []
        for alike in _by_type(columns[: len(positions)]):
            cells = encode(pa.concat_arrays([columns[at] for at in alike]))
            amounts = np.array([_amount(text) for text in cells.dictionary.to_pylist()])
            # All columns at once, since there may be far more of them than rows. Only the cells that hold something.
            filled = np.flatnonzero((amounts != 0)[codes(cells)])
            at, amount = alike[filled // length], amounts[codes(cells)[filled]]
            for word in np.flatnonzero(np.isnan(amount)).tolist():
                title = titles[at[word]]
                if title not in excluded and (text := cells[int(filled[word])].as_py()) != title:
                    raise InputError(
                        f"{source.name}, column '{title}': '{text}' is neither 0 nor 1. "
                        "If the column is no item, name it with `basket`, `env` or `exclude`."
                    )
                amount[word] = title not in excluded
            counting |= {titles[column] for column in np.unique(at[amount != 1]).tolist()} - excluded
            rows.append(filled[amount > 0] % length)
            item_of.append(at[amount > 0])
        item = from_codes(np.concatenate(item_of), items)
        lines, line_counts = keys.spread(
            columns[len(positions) :], np.arange(length) + start + 1, np.concatenate(rows), item
        )
        return lines, replace(line_counts, excluded=excluded, counted_columns=frozenset(counting))

    return source.scan([*positions, *keys.positions], convert)


def _by_type(columns: list[Any]) -> Iterator[Array]:
    """The places of columns of one type, some million cells at a time."""
    places: dict[Any, list[int]] = {}
    for at, column in enumerate(columns):
        places.setdefault(column.type, []).append(at)
    for alike in places.values():
        yield from np.array_split(alike, min(1 + len(alike) * len(columns[0]) // _CELLS_AT_ONCE, len(alike)))


def _amount(cell: str) -> float:
    """How much of an item a cell of a 0/1 table stands for, or NaN for any other word."""
    if cell in MISSING_NUMBER or cell.lower() in _NO:
        return 0
    try:
        return 1 if cell.lower() in _YES else float(cell.replace(",", "."))
    except ValueError:
        return np.nan
