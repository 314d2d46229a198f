"""One sheet of a workbook, read by calamine."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from stablegraph.data.errors import InputError, listing
from stablegraph.data.vocabulary import object_text
from stablegraph.io.cells.text import text_array
from stablegraph.io.formats.source import HEADER_SEARCH_ROWS, Row, Source, find_header, folded


def sheet_rows(path: Path, sheet: str | None, companion: str | None) -> list[Row]:
    """Every row of a sheet as text, from row 1 on."""
    try:
        # By way of the open file, so that calamine goes by its contents and not by its suffix.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            cells = book.get_sheet_by_name(_chosen_sheet(book, path, sheet, companion)).to_python(skip_empty_area=False)
    except CalamineError as fault:
        raise InputError(
            f"{path} can't be read as a workbook ({fault}). If it is an archive, unpack it; "
            "if it has a password, save it without."
        ) from fault
    if not cells:
        raise InputError(f"The sheet in {path} is empty.")
    return [list(map(object_text, row)) for row in cells]


def _chosen_sheet(book: CalamineWorkbook, path: Path, sheet: str | None, companion: str | None) -> str:
    names = book.sheet_names
    by_folded = {folded(name): name for name in names}
    for wanted in (companion, sheet):
        if wanted is not None and folded(wanted) in by_folded:
            return by_folded[folded(wanted)]
    used = names if len(names) == 1 else [name for name in names if book.get_sheet_by_name(name).height]
    if sheet is not None and (companion is None or len(used) > 1):
        raise InputError(f"{path} has no sheet '{sheet}'. Give `sheet` one of {listing(names, 20)}.")
    if len(used) > 1:
        raise InputError(f"{path} has several sheets: {listing(used, 20)}. Choose one with `sheet`.")
    return (used or names)[0]


class SheetSource(Source):
    def __init__(self, name: str, rows: list[Row], wanted: Collection[str], names: Sequence[str] = ()) -> None:
        at = -1 if names else find_header([rows[:HEADER_SEARCH_ROWS]], wanted)[1]
        self._rows = [row for row in rows[at + 1 :] if any(row)]
        if names and len(names) != len(rows[0]):
            raise InputError(f"`names` has {len(names):,} names, and {name} has {len(rows[0]):,} columns.")
        super().__init__(name, names or rows[at])

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        yield [text_array([row[at] for row in self._rows]) for at in positions]
