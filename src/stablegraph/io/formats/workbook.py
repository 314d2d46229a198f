"""One sheet of a workbook, read by calamine."""

import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from typing import IO, Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum
from xlsxwriter.utility import xl_cell_to_rowcol

from stablegraph.data.errors import InputError, listing
from stablegraph.data.vocabulary import object_text
from stablegraph.io.cells.text import text_array
from stablegraph.io.formats.source import HEADER_SEARCH_ROWS, Row, Source, find_header, folded
from stablegraph.io.formats.streams import Opener

_MOST_CELLS = 100_000_000  # calamine's own limit
_ERROR_CELL = re.compile(
    rb"""<(?:\w+:)?c\s(?=[^>]*\bt=["']e["'])[^>]*\br=["'](\w+)[^>]*(?<!/)>(.*?)</(?:\w+:)?c>""", re.S
)


def sheet_rows(name: str, opener: Opener, sheet: str | None, companion: str | None) -> list[Row]:
    """Every row of a sheet as text, from row 1 on. An empty row has no cell."""
    try:
        # By way of the open file, so that calamine goes by its contents and not by its suffix.
        with opener() as file, CalamineWorkbook.from_filelike(file) as book:
            cells = book.get_sheet_by_name(_chosen_sheet(book, name, sheet, companion))
            errors = _error_cells(file, cells.name)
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
        for values in cells.iter_rows():
            rows.append([] if values.count("") == len(values) else [*margin, *map(object_text, values)])
    except BaseException as fault:
        # A panic in calamine is no Exception, and its class can't be imported.
        if not isinstance(fault, OverflowError) and type(fault).__module__ != "pyo3_runtime":
            raise
        raise InputError(
            f"{name}, row {len(rows) + 1}: a cell has the format of a date or time, but its number is far too large "
            "for one. Mend the cell, or format it as a number."
        ) from fault
    for (row, column), text in errors.items():
        rows[row] = rows[row] or [""] * (len(margin) + cells.width)
        rows[row][column] = text
    _fill_merged(rows, cells.merged_cell_ranges or [], name)
    return rows


def _error_cells(file: IO[bytes], sheet: str) -> dict[tuple[int, int], str]:
    """Cells such as #DIV/0!, which calamine gives as empty. Only .xlsx and .xlsm are searched."""
    if not zipfile.is_zipfile(file) or "xl/workbook.xml" not in (archive := zipfile.ZipFile(file)).namelist():
        return {}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    link = next(value for tag in sheets if tag.get("name") == sheet for key, value in tag.items() if key[-3:] == "}id")
    parts = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = (
        next(part.attrib["Target"] for part in parts if part.get("Id") == link).removeprefix("/").removeprefix("xl/")
    )
    xml = archive.read(next(part for part in archive.namelist() if part.lower() == f"xl/{target}".lower()))
    found = _ERROR_CELL.findall(xml) if b'"e"' in xml or b"'e'" in xml else []
    texts = {place: re.search(rb"v>(#[^<]*)<", inside) for place, inside in found}
    return {xl_cell_to_rowcol(place.decode()): text[1].decode() for place, text in texts.items() if text}


def _fill_merged(rows: list[Row], ranges: Sequence[tuple[tuple[int, int], tuple[int, int]]], name: str) -> None:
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
        return book.get_sheet_by_name(sheet).height > 0
    except CalamineError:  # too many, which matters only if this sheet is chosen
        return True


class SheetSource(Source):
    def __init__(self, name: str, rows: list[Row], wanted: Collection[str], names: Sequence[str] = ()) -> None:
        at = -1 if names else find_header([rows[:HEADER_SEARCH_ROWS]], wanted, name)[1]
        self._rows = [row for row in rows[at + 1 :] if any(row)]
        if names:
            used = [at for at, column in enumerate(zip(*self._rows, strict=True)) if any(column)] or [0]
            self._rows = [row[used[0] :] for row in self._rows]
            if not used[-1] - used[0] < len(names) <= len(self._rows[0]):
                raise InputError(f"`names` has {len(names):,} names, and {name} has {len(used):,} columns.")
        super().__init__(name, names or rows[at])

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        yield [text_array([row[at] for row in self._rows]) for at in positions]
