"""One sheet of a workbook, read by calamine."""

import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import IO, Any
from xml.etree import ElementTree

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    PasswordError,
    SheetVisibleEnum,
)

from stablegraph.data.errors import InputError, listing
from stablegraph.data.vocabulary import object_text
from stablegraph.io.cells.text import text_array
from stablegraph.io.formats.source import HEADER_SEARCH_ROWS, Result, Row, Source, find_header, folded, names_a_total
from stablegraph.io.formats.streams import Opener

_MOST_CELLS = 100_000_000  # calamine's own limit
_FORMULA_CELL = re.compile(
    rb"""<(?:\w+:)?c\s(?=[^>]*\br=["'](?P<place>\w+))(?P<attributes>[^>]*+)>"""
    rb"""\s*<(?:\w+:)?f\b[^>]*+>(?:[^<]*+</(?:\w+:)?f>)?"""
    rb"""\s*(?:<(?:\w+:)?v\b[^>/]*>(?P<value>[^<]*))?"""
)
_NO_RESULT = "#NOT CALCULATED"  # stands in its cell, which is refused only if it is used
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_Range = tuple[tuple[int, int], tuple[int, int]]


def sheet_rows(name: str, opener: Opener, sheet: str | None, companion: str | None) -> list[Row]:
    """Every row of a sheet as text, from row 1 on. An empty row has no cell."""
    try:
        # By way of the open file, so that calamine goes by its contents and not by its suffix.
        with opener() as file, CalamineWorkbook.from_filelike(file) as book:
            cells, merged = _sheet(book, file, _chosen_sheet(book, name, sheet, companion))
            unread = _formulas_without_result(file, cells.name)
    except CalamineError as fault:
        if isinstance(fault, PasswordError):
            raise InputError(f"{name} has a password. Save it without.") from fault
        if "limit exceeded" in str(fault):
            raise InputError(
                f"{name} has a sheet that spans over {_MOST_CELLS:,} cells, which is the limit. The usual cause is a "
                "stray cell far out. Go there with Ctrl+End and delete its row and column, or save the table as CSV."
            ) from fault
        raise InputError(f"{name} can't be read as a workbook ({fault}). Fetch or save it again.") from fault
    if cells.start is None:
        raise InputError(f"The sheet in {name} is empty.")
    margin = [""] * cells.start[1]
    rows: list[Row] = []
    try:
        for values in cells.iter_rows(preserve_errors=True):
            rows.append([] if values.count("") == len(values) else [*margin, *map(_cell_text, values)])
    except BaseException as fault:
        # A panic in calamine is no Exception, and its class can't be imported.
        if not isinstance(fault, OverflowError) and type(fault).__module__ != "pyo3_runtime":
            raise
        raise InputError(
            f"{name}, row {len(rows) + 1}: a cell has the format of a date or time, but its number is far too large "
            "for one. Mend the cell, or format it as a number."
        ) from fault
    _put_in(rows, unread)
    _fill_merged(rows, merged, name)
    return rows


def _cell_text(value: object) -> str:
    """An error such as #DIV/0! stays a word, as it does in CSV."""
    return value.value if isinstance(value, CellError) else object_text(value)


def _sheet(book: CalamineWorkbook, file: IO[bytes], name: str) -> tuple[Any, list[_Range]]:
    """Its cells, and its merged ranges."""
    try:
        cells = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False), list(_merged_in_ods(file, name))
    return cells, cells.merged_cell_ranges


def _merged_in_ods(file: IO[bytes], sheet: str) -> Iterator[_Range]:
    """Calamine doesn't give them. A run of equal rows or cells is stored once, with its length."""
    xml = zipfile.ZipFile(file).read("content.xml")
    if b"-spanned" not in xml:
        return

    def number(tag: ElementTree.Element, what: str) -> int:
        return int(tag.get(f"{_ODS}number-{what}", 1))

    table = next(tag for tag in ElementTree.fromstring(xml).iter(f"{_ODS}table") if tag.get(f"{_ODS}name") == sheet)
    top = 0
    for row in table.iter(f"{_ODS}table-row"):
        left = 0
        for cell in row:
            last = top + number(cell, "rows-spanned") - 1, left + number(cell, "columns-spanned") - 1
            if last != (top, left):
                yield (top, left), last
            left += number(cell, "columns-repeated")
        top += number(row, "rows-repeated")


def _formulas_without_result(file: IO[bytes], sheet: str) -> dict[str, str]:
    """The text that stands for each, by its cell. Only .xlsx and .xlsm are searched."""
    if not zipfile.is_zipfile(file) or "xl/workbook.xml" not in (archive := zipfile.ZipFile(file)).namelist():
        return {}
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    sheets = book.iterfind(".//{*}sheet")
    link = next(value for tag in sheets if tag.get("name") == sheet for key, value in tag.items() if key[-3:] == "}id")
    parts = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = (
        next(part.attrib["Target"] for part in parts if part.get("Id") == link).removeprefix("/").removeprefix("xl/")
    )
    xml = archive.read(next(part for part in archive.namelist() if part.lower() == f"xl/{target}".lower()))
    is_stale = any(tag.get("fullCalcOnLoad") in ("1", "true") for tag in book.iterfind("{*}calcPr"))
    return {place: f"{_NO_RESULT} {place}" for place in _uncalculated(xml, is_stale)}


def _uncalculated(xml: bytes, is_stale: bool) -> list[str]:
    """A program that writes a formula stores no result, or else a 0 for each and a request to calculate them all."""
    formulas = list(_FORMULA_CELL.finditer(xml)) if b"<f" in xml or b":f" in xml else []
    if not is_stale or any(cell["value"] not in (None, b"", b"0") for cell in formulas):
        formulas = [cell for cell in formulas if not cell["value"] and not re.search(rb"\bt=.str", cell["attributes"])]
    return [cell["place"].decode() for cell in formulas]


def _row_and_column(cell: str) -> tuple[int, int]:
    """From 0, for a name such as AB12."""
    letters = cell.rstrip("0123456789")
    column = sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
    return int(cell[len(letters) :]) - 1, column - 1


def _put_in(rows: list[Row], cells: dict[str, str]) -> None:
    """They may lie outside the range that calamine found."""
    places = list(map(_row_and_column, cells))
    width = max([*map(len, rows), *(column + 1 for _, column in places)])
    rows += [[] for _ in range(len(rows), max((row + 1 for row, _ in places), default=0))]
    touched = {row for row, _ in places}
    for at, row in enumerate(rows if cells else ()):
        if row or at in touched:
            row += [""] * (width - len(row))
    for (at, column), text in zip(places, cells.values(), strict=True):
        rows[at][column] = text


def refuse_uncalculated(cells: Iterable[str], name: str) -> None:
    if cell := next((cell for cell in cells if cell.startswith(_NO_RESULT)), None):
        raise InputError(
            f"{name}, cell {cell.split()[-1]}: the formula has no stored result, as in a workbook that a program "
            "wrote. Open it in a spreadsheet, have it calculate, and save it. Or write values in place of formulas."
        )


def _fill_merged(rows: list[Row], ranges: Sequence[_Range], name: str) -> None:
    """A merged range's value holds for all its cells. A heading, or a note that is alone in its row, stays one cell."""
    first = find_header([rows[:HEADER_SEARCH_ROWS]], (), name)[1] if ranges else 0
    for (top, left), (bottom, right) in ranges:
        heading = top < first or (top == first and left < right)
        if not heading and top < len(rows) and left < len(rows[top]) and rows[top].count("") < len(rows[top]) - 1:
            value = rows[top][left]
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [value] * len(row[left : right + 1])


def _chosen_sheet(book: CalamineWorkbook, path: str, sheet: str | None, companion: str | None) -> str:
    names = book.sheet_names
    by_folded = {folded(name): name for name in names}
    for wanted in (companion, sheet):
        if wanted is not None and folded(wanted) in by_folded:
            return by_folded[folded(wanted)]
    used = names if len(names) == 1 else [name for name in names if _has_cells(book, name)]
    hidden = [about.name for about in book.sheets_metadata if about.visible != SheetVisibleEnum.Visible]
    if sheet is not None and (companion is None or len(used) > 1):
        raise InputError(f"{path} has no sheet '{sheet}'. Give `sheet` one of {listing(names, 20)}.")
    if len(used) > 1:
        raise InputError(f"{path} has several sheets: {listing(used, 20)}. Choose one with `sheet`.")
    if used and used[0] in hidden:
        raise InputError(f"The only sheet of {path} with any cells, '{used[0]}', is hidden. To read it, give `sheet`.")
    return (used or names)[0]


def _has_cells(book: CalamineWorkbook, sheet: str) -> bool:
    try:
        return book.get_sheet_by_name(sheet, load_merged_cells=False).height > 0
    except CalamineError:  # too many, which matters only if this sheet is chosen
        return True


class SheetSource(Source):
    def __init__(self, name: str, rows: list[Row], wanted: Collection[str], names: Sequence[str] = ()) -> None:
        at = -1 if names else find_header([rows[:HEADER_SEARCH_ROWS]], wanted, name)[1]
        self._rows = [row for row in rows[at + 1 :] if any(row)]
        if self._rows and any(map(names_a_total, self._rows[-1])):
            self._rows[-1] = ["" if cell.startswith(_NO_RESULT) else cell for cell in self._rows[-1]]
        if names:
            used = [at for at, column in enumerate(zip(*self._rows, strict=True)) if any(column)] or [0]
            self._rows = [row[used[0] :] for row in self._rows]
            if not used[-1] - used[0] < len(names) <= len(self._rows[0]):
                raise InputError(f"`names` has {len(names):,} names, and {name} has {len(used):,} columns.")
        super().__init__(name, names or rows[at])

    def scan(self, positions: Sequence[int], convert: Callable[[list[Any], int], Result]) -> list[Result]:
        refuse_uncalculated((row[at] for row in self._rows for at in positions), self.name)
        return super().scan(positions, convert)

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        yield [text_array([row[at] for row in self._rows]) for at in positions]
