"""Delimited text files. DuckDB parses them with its detection off, and `records` takes whatever it refuses."""

import codecs
import csv
import glob
import gzip
import shutil
import tempfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, TextIO

import duckdb
import pyarrow as pa

from stablegraph.data.errors import InputError, counted, unusable
from stablegraph.io.formats.source import (
    HEADER_SEARCH_ROWS,
    Row,
    Source,
    batches_of_rows,
    filled_width,
    find_header,
    rows_per_batch,
)
from stablegraph.runtime.threads import thread_count

# In order of preference where several fit: commas also occur inside numbers, and spaces inside names.
SEPARATORS = "\t;,| "
_FEWEST_HEAD_LINES = 20
_HEAD_CHARACTERS = 1 << 17
# DuckDB reserves room for 2,048 rows of every column, which for a very wide file costs more than it saves.
_DUCKDB_COLUMNS = 2_000


class TextFile:
    """The decoded lines of a plain or gzipped file."""

    def __init__(self, path: Path, encoding: str, zipped: bool) -> None:
        try:
            "".encode(encoding)
        except LookupError:
            raise InputError(f"'{encoding}' is not an encoding. Try `encoding` cp1252, latin-1 or utf-16.") from None
        self.path, self.encoding, self.zipped = path, encoding, zipped
        self.is_utf8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
        with self.opened() as text:
            self.head = list(islice(text, _FEWEST_HEAD_LINES))
            self.head += text.readlines(_HEAD_CHARACTERS)[: HEADER_SEARCH_ROWS - _FEWEST_HEAD_LINES]
        if any("\0" in line for line in self.head[:2]):
            raise InputError(f"{path} is not {encoding} text. If it is text, try `encoding` utf-16-le.")
        if not any(line.strip() for line in self.head):
            raise InputError(f"{path} is empty.")

    @contextmanager
    def opened(self) -> Iterator[TextIO]:
        opener: Any = gzip.open if self.zipped else open
        try:
            with opener(self.path, "rt", encoding="utf-8-sig" if self.is_utf8 else self.encoding) as text:
                yield text
        except UnicodeError as fault:
            raise InputError(
                f"{self.path} is not {self.encoding} text. Name its encoding with `encoding`: Excel on Windows "
                "saves CSV as cp1252, and Unicode text as utf-16."
            ) from fault
        except (EOFError, zlib.error, gzip.BadGzipFile) as fault:
            raise InputError(f"{self.path} is cut short or damaged ({fault}). Fetch or pack it again.") from fault
        except OSError as fault:
            raise unusable("read", self.path, fault) from fault

    def first_rows(self, separator: str) -> list[Row]:
        rows: list[Row] = []
        with suppress(csv.Error):  # `records` names the fault when it gets there
            rows.extend(csv.reader(self.head, delimiter=separator, skipinitialspace=True))
        return rows

    def records(self, separator: str, skip: int = 0) -> Iterator[tuple[int, Row]]:
        """Each row after the first `skip`, with the number of the line that it starts on. Empty rows are left out."""
        with self.opened() as text:
            titles = csv.reader(text, delimiter=separator, skipinitialspace=True)
            reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                for _ in islice(titles, skip):
                    pass
                line = titles.line_num + 1
                for row in reader:
                    following = titles.line_num + reader.line_num + 1
                    if following > line + 1 and _swallows_lines(row, separator):
                        raise csv.Error
                    if any(map(str.strip, row)):
                        yield line, row
                    line = following
            except csv.Error:
                raise InputError(
                    f"{self.path}, line {line if reader.line_num else 1}: a quote opens a cell and does not close at "
                    'its end. Close it, or put the whole cell in quotes and double those inside: "12"" tray".'
                ) from None


def _swallows_lines(row: Row, separator: str) -> bool:
    """Whether a row with line breaks in its cells is really several whole lines between two stray quotes."""
    lines = separator.join(row).split("\n")
    return all(line.count(separator) >= len(row) - 1 for line in lines if line)


def _quoted(text: str) -> str:
    # Binding a parameter makes DuckDB import pandas. Column names never reach SQL: columns go by position.
    return "'" + text.replace("'", "''") + "'"


class TextSource(Source):
    def __init__(self, file: TextFile, wanted: Collection[str]) -> None:
        readings = [file.first_rows(separator) for separator in SEPARATORS]
        if any(2 * sum(len(row) > 1 for row in rows) > sum(map(any, rows)) for rows in readings[:-1]):
            readings.pop()  # spaces separate cells only where nothing else does
        reading, at = find_header(readings, wanted)
        rows = readings[reading] or [[]]
        self.file, self.separator, self.skip = file, SEPARATORS[reading], at + 1
        header = rows[at]
        if not header or any("\n" in title for title in header):
            next(file.records(self.separator, at), None)  # refuses an open quote
        body = [row for row in rows[at + 1 :] if filled_width(row)]
        if _omits_row_names(header, body):
            if self.separator == "," and not file.head[-1].startswith('"') and _splits_numbers(body):
                raise InputError(
                    f"{file.path}: the lines after line {at + 1} have one cell more than the header. If they start "
                    "with row names, start the header with a comma. If they hold decimal commas, quote those numbers."
                )
            header = ["", *header]
        super().__init__(str(file.path), header)

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any] | None]:
        if len(self.header) <= _DUCKDB_COLUMNS and str(self.file.path.absolute()).isprintable():
            # DuckDB's errors count rows, not lines, and it refuses harmless things such as mixed line endings.
            with suppress(duckdb.Error, OSError, pa.ArrowInvalid, _LineBreakInCellError), self._as_utf8() as path:
                yield from self._parsed(path, positions)
                return
            yield None
        rows = self._whole_rows(self.file.records(self.separator, self.skip))
        yield from batches_of_rows(rows, positions)

    @contextmanager
    def _as_utf8(self) -> Iterator[Path]:
        if self.file.is_utf8:
            yield self.file.path.absolute()
            return
        with tempfile.TemporaryDirectory(prefix="stablegraph-") as folder:
            path = Path(folder, "decoded")
            with self.file.opened() as text, path.open("w", encoding="utf-8") as copy:
                shutil.copyfileobj(text, copy)
            yield path

    def _parsed(self, path: Path, positions: Sequence[int]) -> Iterator[list[Any]]:
        every = range(len(self.header))
        unused = sorted(set(every).difference(positions))
        selected = [f"c{at}" for at in positions]
        if unused:
            selected.append(f"concat({', '.join(f'c{at}' for at in unused)})")
        columns = ", ".join(f"c{at}: 'VARCHAR'" for at in every)
        query = (
            f"SELECT {', '.join(selected)} FROM read_csv({_quoted(glob.escape(str(path)))}, columns = {{{columns}}}, "
            f"auto_detect = false, header = false, skip = {self.skip}, delim = {_quoted(self.separator)}, "
            "quote = '\"', escape = '\"', strict_mode = true, hive_partitioning = false, buffer_size = 4194304, "
            f"compression = '{'gzip' if self.file.zipped and self.file.is_utf8 else 'none'}')"
        )
        settings: dict[str, Any] = {
            "threads": thread_count(),
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            for batch in connection.sql(query).to_arrow_reader(rows_per_batch(len(selected))):
                if any(_may_swallow_lines(column, self.separator, len(every)) for column in batch.columns):
                    raise _LineBreakInCellError
                yield batch.columns[: len(positions)]

    def _whole_rows(self, records: Iterable[tuple[int, Row]]) -> Iterator[Row]:
        width, named = len(self.header), filled_width(self.header)
        for line, row in records:
            if len(row) != width and not (len(row) >= named and filled_width(row) <= width):
                raise InputError(
                    f"{self.name}, line {line}: {counted(len(row), 'cell')} where the header has {width}: "
                    f"{self.separator.join(row)[:80]!r}. Mend or delete the line; "
                    f"a cell that holds {self.separator!r} needs quotes around it."
                )
            yield row if len(row) >= width else row + [""] * (width - len(row))


class _LineBreakInCellError(Exception):
    pass


def _may_swallow_lines(column: Any, separator: str, width: int) -> bool:
    """Whether some cell holds a line break and a whole line's separators."""
    data = column.buffers()[2]
    if data is None or (b"\n" not in (raw := data.to_pybytes()) and b"\r" not in raw):
        return False
    cells = (cell for cell in column.drop_null().to_pylist() if "\n" in cell or "\r" in cell)
    return any(cell.count(separator) >= width - 1 for cell in cells)


def _omits_row_names(header: Row, rows: Sequence[Row]) -> bool:
    """R leaves the column of row names out of the header, so every row is one cell longer."""
    longer = [row for row in rows if len(row) == len(header) + 1]
    return (
        2 * len(longer) > len(rows)
        and len({row[0] for row in longer}) == len(longer)
        and any(row[-1].strip() for row in longer)
    )


def _splits_numbers(rows: Sequence[Row]) -> bool:
    """Whether two neighbouring columns could be one of numbers with decimal commas, which also makes rows longer."""
    digits = [all(cell.lstrip("-").isdigit() for cell in column) for column in zip(*rows, strict=False)]
    return any(left and right for left, right in pairwise(digits[1:]))
