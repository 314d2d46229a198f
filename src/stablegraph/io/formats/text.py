"""A text file as a stream of UTF-8, whatever its packing and encoding."""

import codecs
import csv
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import IO, Any

from stablegraph.data import limits
from stablegraph.data.errors import InputError
from stablegraph.io.formats.source import HEADER_SEARCH_ROWS, Row
from stablegraph.io.formats.streams import Opener

# In order of preference where several fit: commas also occur inside numbers, and spaces inside names.
SEPARATORS = ("\t", ";", ",", "|", "::", " ")
# A parser takes a separator of one character. With a space, which is trimmed, this stand-in keeps the length.
DOUBLE_COLON = "\x1f "
OPEN_QUOTE = (
    "a quote opens a cell and does not close at its end. Close it, or put the whole cell in quotes and double those "
    'inside: "12"" tray".'
)
_FEWEST_HEAD_LINES = 20
_HEAD_CHARACTERS = 1 << 17


class TextFile:
    numbers_lines = True  # in errors, for which it reads all that comes before

    def __init__(self, name: str, opener: Opener, encoding: str) -> None:
        try:
            "".encode(encoding)
        except LookupError:
            raise InputError(f"'{encoding}' is not an encoding. Give `encoding` one such as cp1252.") from None
        self.name, self._opener, self._encoding = name, opener, encoding
        self._is_utf8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
        with self.opened() as text:
            self.head = list[str]()
            size = 0
            for line in islice(iter(lambda: text.readline(limits.LINE_BYTES), ""), HEADER_SEARCH_ROWS):
                self.head.append(line)
                size += len(line)
                if size > (_HEAD_CHARACTERS if len(self.head) >= _FEWEST_HEAD_LINES else limits.LINE_BYTES):
                    break
        if any("\0" in line for line in self.head[:2]):
            raise InputError(f"{name} is not {encoding} text. If it is text, try `encoding='utf-16-le'`.")
        if not any(line.strip() for line in self.head):
            raise InputError(f"{name} is empty.")

    @contextmanager
    def opened(self) -> Iterator[Any]:
        try:
            with self._opener() as stream:
                yield io.TextIOWrapper(stream, "utf-8-sig" if self._is_utf8 else self._encoding, newline="")
        except UnicodeError as fault:
            raise self.undecodable() from fault

    def undecodable(self) -> InputError:
        return InputError(
            f"{self.name} is not {self._encoding} text. Name its encoding with `encoding`: Excel on Windows "
            "saves CSV as cp1252, and Unicode text as utf-16."
        )

    def chunks(self, start: int, size: int) -> Iterator[bytes]:
        """The UTF-8 from a byte on, not counting a byte-order mark. If the file is UTF-8, it is not yet checked."""
        with self.opened() as text:
            read = text.buffer.read if self._is_utf8 else lambda size: text.read(size).encode()
            first = read(start + size + len(codecs.BOM_UTF8))
            yield (first.removeprefix(codecs.BOM_UTF8) if self._is_utf8 else first)[start:]
            yield from iter(lambda: read(size), b"")

    def length(self) -> int:
        """Its bytes after any byte-order mark, if `stretch` can read it: it is UTF-8 and not packed. Or else 0."""
        with self._opener() as stream:
            if not self._is_utf8 or not isinstance(stream, io.BufferedReader):
                return 0
            return -_mark_length(stream) + stream.seek(0, os.SEEK_END)

    def stretch(self, start: int, stop: int | None, size: int) -> Iterator[bytes]:
        """Like `chunks`, but it jumps to `start`."""
        with self._opener() as stream:
            stream.seek(_mark_length(stream) + start)
            while chunk := stream.read(size if stop is None else min(size, stop - start)):
                yield chunk
                start += len(chunk)

    def fault(self, start: int, before: bytes, complaint: str) -> InputError:
        """An error for the line that follows `before`, which lies at the byte `start`."""
        if not self.numbers_lines:
            return InputError(f"{self.name}: {complaint}")
        line = 1 + len(re.findall(rb"\r\n?|\n", before))
        with self.opened() as text:
            while start > 0:
                line, start = line + 1, start - (len(text.readline().encode()) or start)
        return InputError(f"{self.name}, line {line}: {complaint}")

    def first_rows(self, separator: str) -> dict[int, Row]:
        """The rows of the head, by the number of lines up to their end."""
        lines = [line.replace("::", DOUBLE_COLON) for line in self.head] if separator == "::" else self.head
        reader, rows = csv.reader(lines, delimiter=delimiter(separator), skipinitialspace=True), dict[int, Row]()
        with suppress(csv.Error):  # a very long cell
            rows.update((reader.line_num, row) for row in reader)
        return rows

    def ragged_rows(self, separator: str) -> Iterator[tuple[int, Row]]:
        """Rows of any length, each with the number of the line that it starts on. Empty rows are left out."""
        with self.opened() as text:
            reader, line = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True), 1
            try:
                for row in reader:
                    if reader.line_num > line and swallows_lines(separator.join(row), separator, len(row)):
                        raise csv.Error
                    if any(map(str.strip, row)):
                        yield line, row
                    line = reader.line_num + 1
            except csv.Error as fault:
                cause = OPEN_QUOTE
                if "field limit" in str(fault):
                    too_long = f"a cell is too long. The limit in a list is {csv.field_size_limit():,} characters."
                    cause = too_long if reader.line_num == line else f"{too_long} Or {OPEN_QUOTE}"
                raise InputError(f"{self.name}, line {line}: {cause}") from None


def _mark_length(stream: IO[bytes]) -> int:
    return len(codecs.BOM_UTF8) * (stream.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8)


def delimiter(separator: str) -> str:
    return DOUBLE_COLON[0] if separator == "::" else separator


def swallows_lines(row: str, separator: str, width: int) -> bool:
    """Whether a row with line breaks in its cells is really several whole lines between two stray quotes."""
    lines = re.findall("[^\r\n]+", row)
    return len(lines) > 1 and all(line.count(separator) >= width - 1 for line in lines)
