"""What every kind of input looks like to the readers: a header, and batches of Arrow columns."""

import csv
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple, TypeVar
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from stablegraph.data.errors import InputError, listing, near_misses
from stablegraph.data.vocabulary import id_texts
from stablegraph.io.cells.dictionary import DictionaryArray, encode, unify
from stablegraph.io.cells.numbers import FAILED_MEASUREMENT, MISSING_NUMBER
from stablegraph.io.cells.text import as_text
from stablegraph.runtime.threads import map_ahead

Result = TypeVar("Result")
Row = list[str]

HEADER_SEARCH_ROWS = 200
_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)
_CELLS_PER_BATCH = 1 << 21
_FEWEST_ROWS_PER_BATCH = 1024  # each column of a batch has a fixed cost


class Piece(NamedTuple):
    """The row groups of a Parquet file from `start` to `stop`, or the rows of a text that end between those bytes.

    Only what comes before it shows where a row of text starts, as a line break may lie inside quotes. So a piece that
    is not `exact` guesses its first row, and holds only if that is where the piece before it turns out to end.
    """

    start: int
    stop: int | None  # None for the end of the file
    exact: bool = True


def folded(name: str) -> str:
    """A column name without its letter case and outer spaces."""
    return normalize("NFC", name).strip().casefold()


def names_a_total(cell: str) -> bool:
    return folded(cell).rstrip(":") in ("total", "totals", "grand total", "sum", "mean", "average")


def spelled_alike(names: Collection[str]) -> list[str]:
    """Those of some distinct names that differ from another only in letter case, spaces or how letters are stored."""
    plain = [" ".join(normalize("NFKC", name).casefold().split()) for name in names]
    if len(set(plain)) == len(plain):
        return []
    spellings = Counter(plain)
    return [name for _, name in sorted(pair for pair in zip(plain, names, strict=True) if spellings[pair[0]] > 1)]


def split_list(names: Any) -> tuple[str, ...]:
    """A list of names, which may come as one text with commas, and with quotes around a name that holds one."""
    return id_texts(next(csv.reader([names], skipinitialspace=True)) if isinstance(names, str) else names)


def rows_per_batch(width: int) -> int:
    return max(_CELLS_PER_BATCH // max(width, 4), _FEWEST_ROWS_PER_BATCH)


class Header:
    """The columns of a file, sheet or data frame. One without a name is "" in `header`."""

    def __init__(self, name: str, header: Iterable[str], indexed: bool = False) -> None:
        self.name = name
        self.header = [title.strip() for title in header]
        self.has_row_names = indexed or self.header[:1] == [""]  # in the first column
        self._positions_by_name: dict[str, list[int]] = {}
        for at, title in enumerate(self.header):
            self._positions_by_name.setdefault(folded(title), []).append(at)

    @property
    def unique_titles(self) -> list[str]:
        return [title for title, uses in Counter(self.header).items() if uses == 1]

    def has(self, name: str) -> bool:
        return folded(name) in self._positions_by_name

    def position(self, name: str, option: str) -> int:
        """Where a column is. One that is spelled exactly so wins over one that differs in letter case."""
        alike = self._positions_by_name.get(folded(name), [])
        found = [at for at in alike if self.header[at] == name.strip()] or alike
        if len(found) > 1:
            raise InputError(f"{self.name} has {len(found)} columns named '{name}'. Rename all but one.")
        if not found:
            raise self.lacks(name, option)
        return found[0]

    def lacks(self, name: str, option: str) -> InputError:
        if option == "`env`" and ":" in name and self.has(name.rpartition(":")[0]):
            return InputError(f"'{name}' ends in no period. Choose day, week, month, quarter or year.")
        if option == "`contrast`" and ":" in name and self.has(name.rpartition(":")[0]):
            return InputError(f"'{name}' ends in no date. Write it year first, as in COL:2011-07-01.")
        columns = listing(filter(None, self.header), 20) or "all unnamed"
        close = near_misses(name, self.header, 1)
        return InputError(
            f"{self.name} has no column '{name}'. Its columns are {columns}. "
            + (f"Did you mean {option} '{close[0]}'?" if close else f"Name one of them with {option}.")
            + (" If it has no header, name its columns with `names`." if any(map(str.isdigit, self.header)) else "")
        )


class Source(Header, ABC):
    # The part that `batches` gives: the whole, or one of `pieces`. Reading a piece replaces its ends by the true ones.
    piece = Piece(0, None)
    is_read_once = False  # set by a reader that needs no second pass, so that the rows may come in any order

    def pieces(self, rows: int, size: int) -> list[Piece]:
        """Stretches of about so many rows or, in text, bytes. There are none if it can only be read whole."""
        return []

    @abstractmethod
    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        """The columns at `positions`, some rows at a time."""

    def orders(self, positions: Sequence[int]) -> dict[int, list[str]]:
        """The categories, lowest first, of those columns whose type has an order."""
        return {}

    def renamed(self, names: Sequence[str]) -> "Source":
        if len(names) != len(self.header):
            raise InputError(f"`names` has {len(names):,} names, and {self.name} has {len(self.header):,} columns.")
        renamed = copy(self)
        Header.__init__(renamed, self.name, names)
        return renamed

    def scan(self, positions: Sequence[int], convert: Callable[[list[Any], int], Result]) -> list[Result]:
        """`convert(columns, index of their first row)` for each batch, on several threads."""

        def numbered(start: int = 0) -> Iterator[tuple[list[Any], int]]:
            for columns in self.batches(positions):
                if len(columns[0]):
                    yield columns, start
                    start += len(columns[0])

        return list(map_ahead(lambda batch: convert(*batch), numbered()))


class TypedSource(Source):
    """One whose columns come with Arrow's types."""

    def orders(self, positions: Sequence[int]) -> dict[int, list[str]]:
        first = next(self.batches(positions), []) if positions else []
        return {
            at: as_text(column.dictionary).to_pylist()
            for at, column in zip(positions, first, strict=False)
            if pa.types.is_dictionary(column.type) and column.type.ordered
        }


def read_text(source: Source, positions: Sequence[int]) -> list[DictionaryArray]:
    batches = source.scan(positions, lambda columns, _: [encode(column) for column in columns]) if positions else []
    return [unify([batch[at] for batch in batches]) for at in range(len(positions))]


def filled_width(row: Row) -> int:
    """The number of cells up to the last that holds something."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)


def find_header(readings: Sequence[Sequence[Row]], wanted: Collection[str], name: str) -> tuple[int, int]:
    """Among several readings of a file's first rows, one per separator: the right reading, and its header row.

    The header is the first row that holds the most wanted names. Where no row holds enough of them, it is the first
    that is over half as full as the usual row, which a title is not.
    """
    names = set(map(folded, wanted))
    held = [
        [len(names.intersection(map(folded, row))) if names and filled_width(row) > 1 else 0 for row in rows]
        for rows in readings
    ]
    most = max((count for counts in held for count in counts), default=0)
    if most >= max(min(2, len(names)), 1):
        row, _, reading = min(
            (counts.index(most), -_regularity(readings[at]), at) for at, counts in enumerate(held) if most in counts
        )
        return reading, header_below_titles(readings[reading], row, names, name)
    reading = max(range(len(readings)), key=lambda at: _regularity(readings[at]))
    filled = [sum(bool(cell.strip()) for cell in row) for row in readings[reading]]
    usual = np.median([count for count in filled if count] or [0])
    row = next((at for at, count in enumerate(filled) if 2 * count > usual), 0)
    return reading, _header_of_one_variable(readings[reading], row) if usual == 2 else row


def header_below_titles(rows: Sequence[Row], first: int, names: Collection[str], name: str) -> int:
    """The header, given the first row that holds the folded names. That may be a title: `Group by,basket,item`."""

    def places(row: Row) -> dict[str, int]:
        return {folded(cell): at for at, cell in enumerate(row) if folded(cell) in names}

    header = first
    for at in range(first + 1, len(rows)):
        title = rows[header]
        row = rows[at]
        held = places(title)
        again = places(row)
        if again.keys() != held.keys() or (again == held and filled_width(row) <= filled_width(title)):
            continue
        # A single name may as well be a value, such as the kind "sample" beside the kind "control".
        if len(held) == 1 and (
            any(map(_NUMBER.fullmatch, row)) or any(places(other) == again for other in rows[at + 1 :])
        ):
            continue
        if not any(filled_width(between) > max(held.values()) for between in rows[header + 1 : at]):
            header = at
        elif len(held) > 1 and again != held:
            raise InputError(
                f"{name} has two rows that could be its header: {listing(filter(None, title))}, and further down "
                f"{listing(filter(None, row))}. Delete the titles, or save each table as a file of its own."
            )
    return header


def _header_of_one_variable(rows: Sequence[Row], first_full: int) -> int:
    """A header such as `,bmi` looks like a title. It is none if the first row with two cells is one of data."""
    last = filled_width(rows[first_full]) - 1
    value = rows[first_full][last].strip()
    recurs = any(value in row[last:] for row in rows[first_full + 1 :])
    if not (recurs or value in MISSING_NUMBER or _NUMBER.fullmatch(value) or FAILED_MEASUREMENT.fullmatch(value)):
        return first_full
    headers = [at for at in range(first_full) if filled_width(rows[at]) == last + 1]
    # R leaves out even the empty cell above the row names.
    headers = headers or [at for at in range(first_full) if len(rows[at]) == filled_width(rows[at]) == last][-1:]
    return headers[0] if headers else first_full


def _regularity(rows: Sequence[Row]) -> int:
    """How many rows share the commonest width, if that is more than one column."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
