"""Baskets written as one list of items per row, in a cell each or all in one cell."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, dropwhile, islice
from typing import Any, NamedTuple

import numpy as np

from stablegraph.data.errors import InputError, listing, warn
from stablegraph.data.vocabulary import number_text, object_text
from stablegraph.io.baskets.lines import CountedLines, KeyColumns
from stablegraph.io.baskets.options import BasketOptions
from stablegraph.io.cells.ids import encode_ids
from stablegraph.io.cells.numbers import NO_WORDS, YES_WORDS
from stablegraph.io.cells.text import as_text, text_array
from stablegraph.io.formats.inputs import Loaded
from stablegraph.io.formats.source import (
    HEADER_SEARCH_ROWS,
    Header,
    Row,
    Source,
    filled_width,
    folded,
    header_below_titles,
)
from stablegraph.io.formats.text import LINE_BREAK, SEPARATORS, LineBreaks, TextFile, stray_quote

Numbered = tuple[int, Row]

_ROWS_PER_BATCH = 1 << 15
_PREAMBLE = re.compile(r"sep=.?$|# ")
_BRACKETED = re.compile(r"\s*(\[[^][]*\]|\{[^{}]*\})\s*")
_COLUMN_WORD = re.compile(r"(?i)item|product|article|sku|col|field|var|[vx]\d")
_WIDE_CELLS = {"0", "1", "0.0", "1.0", "?", *YES_WORDS, *NO_WORDS}
_FEWEST_IDS = 20
_MARKS = [mark for mark in SEPARATORS if mark not in ("::", " ")]
_ELEMENT = re.compile(
    r"""(?:np\.\w+\()?('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++(?:\.\d*+)?(?:e[-+]\d+)?|None|nan|null|\.\.\.)\)?"""
)
# NumPy puts only spaces between the elements.
_PRINTED = re.compile(rf"\s*(?:{_ELEMENT.pattern}(?:\s*,\s*|\s+|$))*+")
_BRACKETS = re.compile(r"""\[(.*)\]|\{(.*)\}|frozenset\(\{(.*)\}\)|\((['"].*|\d+,.*|)\)|(?:frozen)?set\(()\)""", re.S)
_JSON_OBJECT = re.compile(r"""\[?\s*\{\s*["'][^"']*["']\s*:""")


class _List(NamedTuple):
    number: int
    keys: Row
    items: Row


def read_lists(loaded: Loaded, name: str, keys: KeyColumns) -> list[CountedLines]:
    """Every cell of a row is an item, except in the columns that a header gives another use."""
    if isinstance(loaded, Source):
        return _encoded(_from_columns(loaded, keys), keys, loaded.name)
    if isinstance(loaded, TextFile) and all(map(_BRACKETED.fullmatch, filter(str.strip, loaded.head))):
        header, rows = _below_header(_whole_lines(loaded), name, keys)
    elif isinstance(loaded, TextFile):
        separator = _separator(loaded)
        header, rows = _below_header(loaded.ragged_rows(separator), name, keys)
        rows = _checked_for_stray_quotes(header, rows, keys, separator)
    else:
        from stablegraph.io.formats.workbook import refuse_uncalculated

        refuse_uncalculated(chain.from_iterable(loaded), name)
        filled = ((number, row) for number, row in enumerate(loaded, 1) if filled_width(row))
        header, rows = _below_header(filled, name, keys)
    return _encoded(_checked_for_other_text(_unpacked(_as_lists(header, rows, keys)), name), keys, name)


def _checked_for_stray_quotes(
    header: Header, rows: Iterator[Numbered], keys: KeyColumns, separator: str
) -> Iterator[Numbered]:
    """Any line could be a list, so a line break in an item is always refused. NumPy wraps a list in its brackets."""
    others = _other_positions(header, keys)
    breaks = LineBreaks(separator, filled_width(header.header), keys.positions)
    LineBreaks(separator, 2, range(len(header.header))).check(header.header, lambda: f"{header.name}, the header")
    for number, row in rows:
        if LINE_BREAK.search("".join(row)):
            place = partial("{}, line {}".format, header.name, number)
            items = (cell for at, cell in enumerate(row) if at not in others)
            if any(LINE_BREAK.search(cell.strip()) and not _is_bracketed(cell) for cell in items):
                raise stray_quote(place())
            breaks.check([cell if at in others else "" for at, cell in enumerate(row)], place)
        yield number, row
    breaks.warn()


def _other_positions(header: Header, keys: KeyColumns) -> set[int]:
    """The columns that hold no items."""
    keys.locate(header)
    return set(range(len(header.header))).difference(_item_positions(header, keys))


def _as_lists(header: Header, rows: Iterator[Numbered], keys: KeyColumns) -> Iterator[_List]:
    others = _other_positions(header, keys)
    return (
        _List(
            number,
            [row[at] if at < len(row) else "" for at in keys.positions],
            [cell for at, cell in enumerate(row) if at not in others and cell.strip()],
        )
        for number, row in rows
    )


def read_python_lists(baskets: Sequence[Any], keys: KeyColumns) -> list[CountedLines]:
    """Each value is an item as it stands. There is a header only if an option names one of its columns."""
    for basket in baskets:
        if basket is not None and not isinstance(basket, Iterable):
            raise InputError(f"Each basket must be a list of items, but one is {basket!r}.")
    rows = enumerate(([] if basket is None else list(map(object_text, basket)) for basket in baskets), 1)
    if _required_columns(keys) or keys.options.names:
        lists = _as_lists(*_below_header((row for row in rows if row[1]), "The list", keys), keys)
    else:
        lists = _as_lists(Header("The list", []), rows, keys)
    return _encoded(lists, keys, "The list")


def _whole_lines(file: TextFile) -> Iterator[Numbered]:
    with file.opened() as text:
        yield from ((number, [line.strip()]) for number, line in enumerate(text, 1) if line.strip())


def _checked_for_other_text(lists: Iterator[_List], name: str) -> Iterator[_List]:
    """With no header to go by, ids and titles are read as items."""
    head = list(islice(lists, HEADER_SEARCH_ROWS))
    uses = Counter(item for row in head for item in row.items)
    firsts = [row.items[0] for row in head if row.items]
    if len(firsts) >= _FEWEST_IDS and all(uses[first] == 1 for first in firsts) and max(uses.values()) > 2:
        warn(
            f"Each list in {name} starts with something that never recurs ({listing(firsts, 3)}), which was read as "
            "an item. If it is the basket's id, give its column a header and name that with `basket`."
        )
    if len(head) > 2 and len(head[0].items) == 1 and uses[first := head[0].items[0]] == 1:
        stands_apart = head[1].number - head[0].number > head[2].number - head[1].number
        if stands_apart or first.startswith("```"):
            warn(f"The first line of {name}, '{first}', was read as a basket. If it is a title, delete it.")
    return chain(head, lists)


def _refuse_if_wide(lists: Sequence[_List], name: str) -> None:
    cells = [item.strip().lower() for row in lists for item in row.items]
    marks = Counter(cell for cell in cells if cell in _WIDE_CELLS)
    # A list holds an item once, so the items 0 and 1 can't be more frequent than the rows.
    if 2 * marks.total() > len(cells) and max(marks.values()) > len(lists):
        raise InputError(
            f"{name} is mostly {listing(sorted(marks), 4)}, which would be read as items. "
            "If it has a column for each item, use `layout='wide'`."
        )


def _encoded(lists: Iterator[_List], keys: KeyColumns, name: str) -> list[CountedLines]:
    batches: list[CountedLines] = []
    while batch := list(islice(lists, _ROWS_PER_BATCH)):
        if not batches and not keys.options.ordered:  # steps may repeat
            _refuse_if_wide(batch[:HEADER_SEARCH_ROWS], name)
        numbers, key_cells, items = zip(*batch, strict=True)
        columns = [text_array(column) for column in zip(*key_cells, strict=True)]
        item = encode_ids(text_array(list(chain.from_iterable(items))), keys.options.item)
        rows = np.repeat(np.arange(len(batch)), list(map(len, items)))
        batches.append(keys.spread(columns, np.array(numbers), rows, item))
    return batches


def _separator(file: TextFile) -> str:
    """The one that splits the most of the first lines."""
    splits = {mark: sum(len(row) > 1 for row in file.first_rows(mark).values()) for mark in _MARKS}
    if any(splits.values()):
        return max(splits, key=splits.__getitem__)
    # Spaces may as well be inside the names of single items, so they count only between codes or words that recur.
    words = Counter(word for row in set(map(frozenset, file.first_rows(" ").values())) for word in row if word)
    return " " if max(words.values(), default=0) > 1 or all(re.search(r"\d", word) for word in words) else ","


def _required_columns(keys: KeyColumns) -> list[str]:
    named = [*keys.columns, keys.options.item]
    return [column for column in named if column not in (*BasketOptions.basket, BasketOptions.item)]


def _below_header(rows: Iterator[Numbered], name: str, keys: KeyColumns) -> tuple[Header, Iterator[Numbered]]:
    """The header, which lists need not have, and the rows after it."""
    rows = dropwhile(lambda numbered: _PREAMBLE.match(numbered[1][0]), rows)
    head = list(islice(rows, HEADER_SEARCH_ROWS))
    if keys.options.names:
        return Header(name, keys.options.names), chain(head, rows)
    required = _required_columns(keys)
    for at, (_, row) in enumerate(head):
        header = Header(name, row)
        if all(map(header.has, required)) if required else _is_header(header, head[at + 1 :]):
            first = at
            if required:
                first = header_below_titles([row for _, row in head], at, set(map(folded, required)), name)
            return Header(name, head[first][1]), chain(head[first + 1 :], rows)
        if not required and filled_width(row) > 1:
            break  # only titles stand above a header: further down, "basket" is an item
    return Header(name, head[0][1] if required and head else []), chain(head, rows)


def _is_header(first: Header, others: Sequence[Numbered]) -> bool:
    """Whether the first row is `basket,...` or `item 1,item 2,...`, in words that no later row holds."""
    titles = {folded(title) for title in first.header if title}
    if not others or not titles.isdisjoint(folded(cell) for _, row in others for cell in row):
        return False
    widest = max(filled_width(row) for _, row in others)
    if first.has("basket") and len(titles) > 1:
        return True
    if not _series(first) or widest > len(first.header):
        return False
    numbered = any(cell[-1:].isdigit() for _, row in others for cell in row[_series(first)[0] :])
    if numbered and len(_series(first)) == len(first.header) and not _COLUMN_WORD.match(first.header[-1]):
        warn(
            f"The first row of {first.name} ({listing(first.header, 3)}) was read as a basket. "
            "If it is a header, delete it."
        )
        return False
    return True


def _series(header: Header) -> list[int]:
    """The columns that count up, such as Item 1, Item 2, Item 3, if the header ends with any."""
    last = re.fullmatch(r"(.*?)(\d{1,4})", header.header[-1]) if header.header else None
    if last is None:
        return []
    names = [f"{last[1]}{number}" for number in range(int(last[2]) + 1)]
    names = names if header.has(names[0]) else names[1:]
    width = len(header.header)
    return list(range(width - len(names), width)) if len(names) > 1 and header.header[-len(names) :] == names else []


def _item_positions(header: Header, keys: KeyColumns) -> list[int]:
    if keys.options.item != BasketOptions.item or header.has(keys.options.item):
        first = header.position(keys.options.item, "`item`")
        return list(range(first, len(header.header))) if first == filled_width(header.header) - 1 else [first]
    return _series(header) or [at for at in range(header.has_row_names, len(header.header)) if at not in keys.positions]


def _from_columns(source: Source, keys: KeyColumns) -> Iterator[_List]:
    """A frame or Parquet file, whose cells hold an item each or whole lists."""
    keys.locate(source)
    positions = _item_positions(source, keys)
    width = len(keys.positions)
    nested = False

    def convert(columns: list[Any], start: int) -> list[_List]:
        nonlocal nested
        of_lists = [hasattr(column.type, "value_field") for column in columns]
        nested = any(of_lists)
        cells = [
            (column if whole else as_text(column)).to_pylist() for column, whole in zip(columns, of_lists, strict=True)
        ]
        return [
            _List(number, list(row[:width]), [item for cell in row[width:] if cell for item in _as_list(cell)])
            for number, row in enumerate(zip(*cells, strict=True), start + 1)
        ]

    lists = chain.from_iterable(source.scan([*keys.positions, *positions], convert))
    return lists if nested else _unpacked(lists)


def _as_list(cell: str | list[Any]) -> Row:
    return [cell] if isinstance(cell, str) else list(map(object_text, cell))


def _ends_in_list(cells: Row, mark: str) -> bool:
    """Not if the other cells hold the mark too, as names such as "Smith, Zadie" do."""
    return mark in cells[-1] and not any(mark in cell for cell in cells[:-1])


def _unpacked(lists: Iterator[_List]) -> Iterator[_List]:
    """Where no row has two cells of items, the one cell holds the list: `tea, jam` or `['tea', 'jam']`."""
    head = list(islice(lists, HEADER_SEARCH_ROWS))
    cells = [cell for row in head for cell in row.items]
    mark = max(_MARKS, key=lambda mark: sum(mark in cell for cell in cells))
    widths = {len(row.items) for row in head}
    same_columns = len(widths) == 1 and max(widths) > 1
    if same_columns and 2 * sum(_ends_in_list(row.items, mark) for row in head) > len(head) > 1:
        raise InputError(
            f"The last column holds lists, such as '{head[-1].items[-1]}', and the others would be read as items too. "
            "Name the column of lists with `item`."
        )
    if any(len(row.items) > 1 for row in head) or not any(mark in cell or _is_bracketed(cell) for cell in cells):
        return chain(head, lists)
    return (
        row._replace(items=[item for cell in row.items for item in _split_cell(cell, mark)])
        for row in chain(head, lists)
    )


def _is_bracketed(cell: str) -> bool:
    return _BRACKETS.fullmatch(cell.strip()) is not None


def _split_cell(cell: str, mark: str) -> list[str]:
    """The items of a list that was typed by hand, or printed by Python, NumPy or JSON."""
    if bracketed := _BRACKETS.fullmatch(cell.strip()):
        if _JSON_OBJECT.match(cell):
            raise InputError(f"{cell[:60]} holds a JSON object, not a list of items. Load the file as a data frame.")
        cell = bracketed[bracketed.lastindex or 0]
        if _PRINTED.fullmatch(cell):
            return [_value(element) for element in _ELEMENT.findall(cell) if element not in ("None", "nan", "null")]
    return [item for item in cell.split(mark) if item.strip()]


def _value(element: str) -> str:
    if element == "...":
        raise InputError("A list was cut short with ... when it was turned into text. Keep the column as lists.")
    if element[0] not in "'\"":
        return element if element.lstrip("-").isdigit() else number_text(float(element))
    if "\\" in element:
        with suppress(SyntaxError):
            # JSON escapes a slash, and writes a rare character as two halves.
            text: str = ast.literal_eval(element.replace("\\/", "/"))
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return element[1:-1]
