"""Orders split over tables, as databases keep them: the lines, and look-up tables of orders and of products."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, holding_warnings, listing
from stablegraph.io.baskets.lines import CountedLines, composite_key, count_labels
from stablegraph.io.baskets.options import BasketOptions
from stablegraph.io.baskets.unnamed import WORDS, encode_unnamed, unnamed_columns
from stablegraph.io.cells.dictionary import DictionaryArray, among, codes, constant, encode, from_codes, select, unify
from stablegraph.io.cells.ids import encode_ids
from stablegraph.io.cells.text import positions_in, text_array
from stablegraph.io.environments import PER_FILE
from stablegraph.io.formats.inputs import file_names, input_name, list_files, load, partition_values, stem, with_header
from stablegraph.io.formats.source import Header, Source, folded
from stablegraph.io.formats.streams import File, is_pipe


class Lookup(NamedTuple):
    name: str
    on: str  # "basket" or "item"
    keys: Any  # Arrow text, distinct
    columns: dict[str, DictionaryArray]  # by keyword: a value for each key, and then an empty one
    unnamed: dict[str, str]  # the titles of those that no option names, by role


class SortedFiles(NamedTuple):
    lines: list[tuple[File, str]]  # each with the name that tells it from the others
    lookups: list[Lookup]


class _OpenFile(NamedTuple):
    """A file, and the columns that its folders stand for."""

    file: File
    source: Source
    folders: dict[str, str]

    def has(self, column: str) -> bool:
        return self.source.has(column) or Header("", self.folders).has(column)

    @property
    def titles(self) -> list[str]:
        return [*self.folders, *self.source.unique_titles]

    def read(self, columns: Sequence[str], ids: Collection[str], unnamed: Collection[str]) -> list[DictionaryArray]:
        """An unnamed column is empty if this file lacks it."""
        own = [column for column in dict.fromkeys(columns) if self.source.has(column)]

        def encoded(column: str, cells: Any) -> DictionaryArray:
            if column in ids:
                return encode_ids(cells, column)
            return encode_unnamed(cells) if column in unnamed else encode(cells)

        positions = [self.source.position(column, "an option") for column in own]
        batches = self.source.scan(positions, lambda cells, _: list(map(encoded, own, cells))) if own else []
        read = {column: unify([batch[at] for batch in batches]) for at, column in enumerate(own)}
        length = sum(len(batch[0]) for batch in batches)
        by_title = {folded(title): text for title, text in self.folders.items()}
        return [read[name] if name in read else constant(by_title.get(folded(name), ""), length) for name in columns]


def sort_files(source: Any, options: BasketOptions) -> SortedFiles:
    """The files of lines, and the look-up tables among the others."""
    files = list_files(source)
    lookups: list[Lookup] = []
    if len(files) > 1 and options.layout == "lines" and not options.names and not any(map(is_pipe, files)):
        # Opening each of a table's thousands of parts would be slow.
        ends = [_open(file, options) for file in (files[0], files[-1])]
        columns = [*options.basket, options.item, *_lookup_columns(options).values()]
        if not all(end.has(column) for end in ends for column in columns):
            files, lookups = _split([ends[0], *(_open(file, options) for file in files[1:-1]), ends[1]], options)
    names = file_names(files) if len(files) > 1 or options.files_matter else [""]
    return SortedFiles(list(zip(files, names, strict=True)), lookups)


def _lookup_columns(options: BasketOptions) -> dict[str, str]:
    """The columns that a look-up table may have, by keyword."""
    named = options.details | {"label": options.label}
    return {keyword: column for keyword, column in named.items() if column is not None and column != PER_FILE}


def _open(file: File, options: BasketOptions) -> _OpenFile:
    keys = [*options.basket, options.item]
    with holding_warnings():  # reading gives them again
        loaded = load(file, options.encoding, options.sheet)
        source = with_header(loaded, str(file), [*keys, *_lookup_columns(options).values()], ids=keys)
    return _OpenFile(file, source, partition_values(file) | {PER_FILE: stem(file)})


def _split(tables: Sequence[_OpenFile], options: BasketOptions) -> tuple[list[File], list[Lookup]]:
    keys = {"basket": options.basket, "item": (options.item,)}
    held = {table.file: [on for on, columns in keys.items() if all(map(table.has, columns))] for table in tables}
    lines = [table for table in tables if len(held[table.file]) == 2]
    if not lines:
        return [table.file for table in tables], []  # reading the first says what it lacks
    needed = {
        keyword: column
        for keyword, column in _lookup_columns(options).items()
        if not all(table.has(column) for table in lines)
    }
    unnamed = _unnamed_in_orders(lines, [table for table in tables if held[table.file] == ["basket"]], options)
    alike: dict[tuple[str, tuple[str, ...]], list[_OpenFile]] = {}
    for table in tables:
        if len(held[table.file]) == 2:
            continue
        supplied = tuple(keyword for keyword, column in needed.items() if table.has(column))
        has_unnamed = held[table.file] == ["basket"] and any(map(table.has, unnamed.values()))
        if not (supplied or has_unnamed) or not held[table.file]:
            raise _neither_lines_nor_lookup(
                table,
                options,
                "To be joined as a look-up table, it needs the basket or the item column, and a column that an option "
                "names and the lines lack.",
            )
        alike.setdefault((held[table.file][0], supplied), []).append(table)
    lookups = []
    for (on, supplied), parts in alike.items():
        columns = {keyword: needed[keyword] for keyword in supplied}
        if on == "basket":
            columns |= {role: title for role, title in unnamed.items() if any(part.has(title) for part in parts)}
        lookups.append(_lookup(parts, on, keys[on], columns, options))
    for keyword, column in needed.items():
        if len(suppliers := [lookup.name for lookup in lookups if keyword in lookup.columns]) > 1:
            raise InputError(f"The column '{column}' of `{keyword}` is in {listing(suppliers)}. Keep it in one.")
    return [table.file for table in lines], lookups


def _unnamed_in_orders(
    lines: Sequence[_OpenFile], orders: Sequence[_OpenFile], options: BasketOptions
) -> dict[str, str]:
    """The unnamed columns to take from the tables of orders. A product's country or shop is not its basket's."""
    found = unnamed_columns([title for table in (*lines, *orders) for title in table.titles], options)
    return {role: title for role, title in found.items() if not all(table.has(title) for table in lines)}


def _neither_lines_nor_lookup(table: _OpenFile, options: BasketOptions, cause: str) -> InputError:
    lacking = next(column for column in (*options.basket, options.item) if not table.has(column))
    columns = listing(filter(None, table.source.header), 20)
    return InputError(f"{table.source.name} has no column '{lacking}'. Its columns are {columns}. {cause}")


def _lookup(
    parts: Sequence[_OpenFile], on: str, key_columns: Sequence[str], supplied: dict[str, str], options: BasketOptions
) -> Lookup:
    """One table from files that supply the same columns, such as the orders of each month."""
    unnamed = {role: title for role, title in supplied.items() if role in WORDS}
    ids = [*key_columns, *filter(None, [supplied.get("customer")])]
    read = [part.read([*key_columns, *supplied.values()], ids, unnamed.values()) for part in parts]
    columns = [unify(column) for column in zip(*read, strict=True)]
    keys = unify([composite_key(columns[: len(key_columns)])])
    rows = np.flatnonzero(~among(keys, [""]))
    uses = np.bincount(codes(keys)[rows], minlength=1)
    if uses.max() > 1:
        last = np.flatnonzero(codes(keys) == uses.argmax())[-1]
        part = parts[np.searchsorted(np.cumsum([len(cells[0]) for cells in read]), last, "right")]
        repeated = keys.dictionary[int(uses.argmax())].as_py()
        raise _neither_lines_nor_lookup(
            part,
            options,
            f"It is no look-up table either, since '{repeated}' recurs in {listing(key_columns)}. "
            "Give each one row, or rename the columns if these are lines.",
        )
    values = [unify([select(column, rows), constant("", 1)]) for column in columns[len(key_columns) :]]
    name = input_name(parts[0].file) + (f" and {len(parts) - 1:,} more" if len(parts) > 1 else "")
    return Lookup(name, on, select(keys, rows).dictionary_decode(), dict(zip(supplied, values, strict=True)), unnamed)


def supplied_keywords(lookups: Sequence[Lookup]) -> set[str]:
    return {keyword for lookup in lookups for keyword in lookup.columns}


def joined(batches: list[CountedLines], lookups: Sequence[Lookup]) -> list[CountedLines]:
    """The lines with the columns that they lacked. Where a table has no row for a line, the cells are empty."""
    for lookup in lookups:
        values = [lines[lookup.on].dictionary for lines, _ in batches]
        rows = _rows_of(pa.concat_arrays([text_array([]), *values]), lookup.keys)
        rows_by_batch = np.split(rows, np.cumsum([len(part) for part in values], dtype=int))
        batches = [_join(batch, lookup, own) for batch, own in zip(batches, rows_by_batch, strict=False)]
    return batches


def _rows_of(values: Any, keys: Any) -> Array:
    """Each value's place among the keys, or one past the last. Only the values are hashed: a worker has few of them."""
    encoded = values.dictionary_encode()
    absent = len(encoded.dictionary)
    rows = np.full(absent + 1, len(keys), np.int32)
    rows[positions_in(keys, encoded.dictionary, absent)] = np.arange(len(keys))
    return rows[codes(encoded)]


def _join(batch: CountedLines, lookup: Lookup, row_of_value: Array) -> CountedLines:
    lines, counts = batch
    lacking = [
        keyword for keyword in lookup.columns if keyword not in lines and not (keyword == "label" and counts.labels)
    ]
    if not lacking:
        return batch
    rows = row_of_value[codes(lines[lookup.on])]
    bought = ~among(lines["item"], [""])
    columns = {keyword: _taken(lookup.columns[keyword], rows) for keyword in lacking}
    if "label" in columns:
        counts = replace(counts, labels=count_labels(lines["item"], columns.pop("label"), bought))
    found = int(np.count_nonzero(bought & (rows < len(lookup.keys))))
    return lines | columns, replace(
        counts,
        unnamed=counts.unnamed | {(role, title) for role, title in lookup.unnamed.items() if role in lacking},
        matched=counts.matched + Counter({lookup.name: found}),
        unmatched=counts.unmatched + Counter({lookup.name: int(bought.sum()) - found}),
    )


def _taken(column: DictionaryArray, rows: Array) -> DictionaryArray:
    return select(from_codes(codes(column)[rows], column.dictionary))
