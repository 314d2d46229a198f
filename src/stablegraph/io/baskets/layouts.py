"""One file, data frame or sparse matrix as cleaned lines, from any of the three layouts."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, listing, warn
from stablegraph.data.vocabulary import object_text
from stablegraph.io.baskets.lines import CountedLines, KeyColumns, clean, refuse_ids_on_first_lines
from stablegraph.io.baskets.lists import read_lists, read_python_lists
from stablegraph.io.baskets.options import BasketOptions
from stablegraph.io.baskets.restarts import within_file
from stablegraph.io.cells.dictionary import DictionaryArray, among, codes, constant, encode, from_codes, select, unify
from stablegraph.io.cells.ids import encode_ids
from stablegraph.io.cells.numbers import MISSING_NUMBER, NO_WORDS, YES_WORDS
from stablegraph.io.cells.text import text_array, to_arrow
from stablegraph.io.environments import ONLY_ENVIRONMENT, PER_FILE
from stablegraph.io.formats.inputs import Loaded, is_path, load, partition_values, with_header
from stablegraph.io.formats.source import Piece, Source, folded
from stablegraph.io.formats.streams import File

_CELLS_AT_ONCE = 1 << 21


def _keys(part: Any, options: BasketOptions, name: str, supplied: Collection[str] = ()) -> KeyColumns:
    constants = partition_values(part) if is_path(part) else {}
    if options.files_matter:
        if not is_path(part):
            raise InputError("@file needs files. For a data frame, name a column.")
        constants[PER_FILE] = name
    return KeyColumns(options, constants, name, supplied)


def read_lines(part: Any, options: BasketOptions, name: str, supplied: Collection[str]) -> list[CountedLines]:
    """The cleaned lines of one file or frame, batch by batch.

    `name` tells it from the other parts of the input. Look-up tables have the columns of the keywords `supplied`.
    """
    keys = _keys(part, options, name, supplied)
    if isinstance(part, list | tuple):
        return read_python_lists(part, keys)
    loaded = load(part, options.encoding, options.sheet)
    if options.layout == "list":
        batches = read_lists(loaded, str(part), keys)
    elif options.layout == "wide":
        batches = _read_wide(with_header(loaded, str(part), keys.columns, options.names, keys.columns), keys)
    else:
        batches = _read_item_lines(_item_lines(loaded, part, keys), keys)
        if all(len(lines["basket"]) == len(lines["basket"].dictionary) for lines, _ in batches):
            refuse_ids_on_first_lines(sum(counts.set_aside["no basket"] for _, counts in batches), options)
    if name and is_path(part) and not any(counts.read for _, counts in batches):
        warn(f"{part} holds no purchase: there is nothing below its header.")
    return _with_findings(batches, keys, name if is_path(part) else "")


def _with_findings(batches: list[CountedLines], keys: KeyColumns, file_name: str) -> list[CountedLines]:
    """The first batch carries what the whole file shows."""
    recurrence = within_file(file_name, [lines for lines, _ in batches], keys.unread_dates)
    unnamed = frozenset(keys.unnamed.items())
    return [
        (lines, replace(counts, recurrence=recurrence, unnamed=unnamed)) for lines, counts in batches[:1]
    ] + batches[1:]


def pieces_of(file: File, options: BasketOptions, rows: int, size: int) -> list[Piece]:
    """What `read_piece` takes. The other layouts have none, as their baskets may go by the numbers of their rows."""
    if options.layout != "lines":
        return []
    return _item_lines(load(file, options.encoding, options.sheet), file, _keys(file, options, "")).pieces(rows, size)


def read_piece(
    file: File, options: BasketOptions, name: str, supplied: Collection[str], piece: Piece
) -> tuple[list[CountedLines], Piece]:
    """The cleaned lines of a piece of a file, and the stretch that they took."""
    keys = _keys(file, options, name, supplied)
    source = _item_lines(load(file, options.encoding, options.sheet), file, keys)
    source.piece = piece
    return _with_findings(_read_item_lines(source, keys), keys, name), source.piece


def _item_lines(loaded: Loaded, part: Any, keys: KeyColumns) -> Source:
    options = keys.options
    wanted = [*keys.columns, *filter(None, (options.item, options.quantity, options.label, options.price))]
    return with_header(loaded, str(part), wanted, options.names, ids=[*keys.columns, options.item])


def _read_item_lines(source: Source, keys: KeyColumns) -> list[CountedLines]:
    options = keys.options
    source.is_read_once = True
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
        for option, column in (("quantity", options.quantity), ("label", options.label), ("price", options.price))
        if column is not None and (option not in keys.supplied or source.has(column))
    }

    def convert(columns: list[Any], _: int) -> CountedLines:
        item = encode_ids(columns[0], options.item)
        lines = keys.of(columns[1 + len(extras) :], len(item)) | {"item": item}
        headers = _header_again(source, item_at, item, keys.positions, columns[1 + len(extras) :])
        coded = dict(zip(extras, map(encode, columns[1:]), strict=False))
        if "price" in coded:
            lines["price"] = coded["price"]
        return clean(lines, options, coded.get("quantity"), coded.get("label"), headers)

    return source.scan([item_at, *extras.values(), *keys.positions], convert)


def _header_again(
    source: Source, item_at: int, item: DictionaryArray, key_positions: list[int], key_columns: list[Any]
) -> Array:
    """A mask of the lines that repeat the header, as in files that were joined end to end."""
    titles = list(filter(None, source.header))
    any_title = among(item, _spellings(titles))
    same = any_title & among(item, _spellings([source.header[item_at]]))
    if any_title.any() and key_positions:
        key = encode(key_columns[0])
        any_title &= among(key, _spellings(titles))
        same &= among(key, _spellings([source.header[key_positions[0]]]))
        if (any_title & ~same).any():
            raise InputError(
                f"{source.name} has its header again further down, with the columns in another order. "
                "Save each table as a file of its own, and name them all."
            )
    return same


def _spellings(titles: list[str]) -> list[str]:
    """The first title of each joined file may follow a byte-order mark."""
    return [spelling for title in titles for spelling in (title, f"\ufeff{title}", f'\ufeff"{title}"')]


def _read_wide(source: Source, keys: KeyColumns) -> list[CountedLines]:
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
        counting = set()
        rows = []
        item_of = []
        for alike in _by_type(columns[: len(positions)]):
            cells = encode(pa.concat_arrays([columns[at] for at in alike]))
            amounts = np.array([_amount(text) for text in cells.dictionary.to_pylist()])
            # All columns at once, since there may be far more of them than rows. Only the cells that hold something.
            filled = np.flatnonzero((amounts != 0)[codes(cells)])
            at = alike[filled // length]
            amount = amounts[codes(cells)[filled]]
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
    if cell in MISSING_NUMBER or cell.lower() in NO_WORDS:
        return 0
    try:
        return 1 if cell.lower() in YES_WORDS else float(cell.replace(",", "."))
    except ValueError:
        return np.nan


def sparse_lines(matrix: Any, item: Any, details: dict[str, Any], options: BasketOptions) -> CountedLines:
    """`item` holds an id per column, or is its default for their numbers. `details` hold a value per row."""
    if options.quantity or options.label or options.price or matrix.ndim != 2:
        raise InputError(
            "A sparse matrix must have a row per basket, and has no column for `quantity`, `label` or `price`."
        )
    if options.ordered:
        raise InputError("A sparse matrix has no order of steps, which `ordered` needs. Give a line for each step.")
    height, width = matrix.shape
    numbered = isinstance(item, str) and item == BasketOptions.item
    items = _one_each(range(width) if numbered else item, width, "item", "column")
    if len(items.dictionary) < width:
        raise InputError("`item` gives several columns of the matrix the same id. Give each its own.")
    entries = matrix.tocoo()
    rows = {"basket": encode(to_arrow(np.arange(height))), "env": constant(ONLY_ENVIRONMENT, height)}
    rows |= {keyword: _one_each(values, height, keyword, "row") for keyword, values in details.items()}
    lines = {name: select(column, entries.row) for name, column in rows.items()} | {"item": select(items, entries.col)}
    signs = np.where(np.isnan(entries.data), 2, entries.data > 0).astype(np.uint8)
    return clean(lines, options, from_codes(signs, text_array(["0", "1", ""])))


def _one_each(names: Any, count: int, argument: str, unit: str) -> DictionaryArray:
    given = [] if isinstance(names, str) else list(names)
    if len(given) != count:
        raise InputError(f"With a sparse matrix, `{argument}` must list one name per {unit}: {count:,} of them.")
    return unify([encode(text_array(list(map(object_text, given))))])
