"""Delimited text under a header. Arrow parses it, in blocks of whole rows and on several threads.

Arrow takes any quoting without complaint, and would read every line after a stray quote as one cell. So the quotes of
a block are checked first, which also shows where its last row ends.
"""

import re
from collections import Counter
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from stablegraph.data import limits
from stablegraph.data.arrays import offsets
from stablegraph.data.errors import InputError, counted
from stablegraph.io.cells.text import to_arrow
from stablegraph.io.formats.source import Piece, Row, Source, filled_width, find_header, folded
from stablegraph.io.formats.text import DOUBLE_COLON, OPEN_QUOTE, SEPARATORS, LineBreaks, TextFile, delimiter
from stablegraph.runtime.threads import map_ahead

_BLOCK_BYTES = 1 << 23
# Each column of a block has a fixed cost, so wide files take larger blocks, and one at a time to bound the memory.
_MANY_COLUMNS = 5_000
_WIDE_BLOCK_BYTES = 1 << 25
_GUESS_BYTES = 1 << 16
# Text hardly ever holds these, so the programs that separate cells by them often have no rule for quotes.
_NEVER_IN_TEXT = ("\t", "|", delimiter("::"))
_TWO_LINES = re.compile(rb"([^\r\n]+)[\r\n](?=[\r\n]*+([^\r\n]*))")
_QUOTED = re.compile(rb' *(?:"[^"]*")+ *')


class DelimitedSource(Source):
    def __init__(self, file: TextFile, wanted: Collection[str], names: Sequence[str], ids: Collection[str]) -> None:
        self._file = file
        self._widths_of_records: Collection[int] = ()  # none while the header is read
        if names:
            super().__init__(file.name, names)
            self._start_without_header()
        else:
            self._find_header(wanted)
        separator = "::" if self._separator == delimiter("::") else self._separator
        rows = file.first_rows(separator)
        self._first_rows = [row for stop, row in rows.items() if stop > self._lines_above]
        widths = Counter(len(row) for row in self._first_rows if filled_width(row))
        self._usual_width = max(widths, key=widths.__getitem__, default=0)
        self._widths_of_records = len(self.header), self._usual_width
        titles = set(map(folded, ids))
        self._ids = {at for at, title in enumerate(self.header) if folded(title) in titles or (at, title) == (0, "")}
        self._has_warned = False  # a table is read several times

    def _start_without_header(self) -> None:
        """The separator is the one that gives as many cells as there are names."""
        file = self._file
        width = len(self.header)
        by_mark = {mark: file.first_rows(mark) for mark in SEPARATORS}
        fits = {mark: sum(filled_width(row) <= width <= len(row) for row in by_mark[mark].values()) for mark in by_mark}
        separator = max(fits, key=fits.__getitem__)
        if not fits[separator]:
            raise InputError(
                f"`names` has {counted(width, 'name')}, and no separator splits the lines of {file.name} into that "
                f"many cells: {file.head[0].strip()[:80]!r}. Name every column."
            )
        stop, first = next(iter(by_mark[separator].items()))
        has_them = list(map(folded, first)) == list(map(folded, self.header))
        self._separator = delimiter(separator)
        self._lines_above = stop if has_them else 0
        self._start = len("".join(file.head[: self._lines_above]).encode())

    def _find_header(self, wanted: Collection[str]) -> None:
        file = self._file
        by_line = [file.first_rows(separator) for separator in SEPARATORS]
        readings = [list(rows.values()) for rows in by_line]
        if any(2 * sum(len(row) > 1 for row in rows) > sum(map(any, rows)) for rows in readings[:-1]):
            readings.pop()  # spaces separate cells only where nothing else does
        reading, at = find_header(readings, wanted, file.name)
        self._separator = delimiter(SEPARATORS[reading])
        header, *below = readings[reading][at:] or [[]]
        if self._separator == " ":
            header = header[: filled_width(header)]  # or a row that is padded with spaces could seem to fit as it is
        first, stop = [0, *by_line[reading], len(file.head)][at : at + 2]
        self._lines_above = stop
        self._start = len("".join(file.head[:stop]).encode())
        super().__init__(file.name, header)
        body = [row for row in below if filled_width(row)]
        if stop - first > 1 or not header or _omits_row_names(header, body):
            lines = "".join(file.head[first:stop]).encode()
            # A title may be wrapped. But an open quote is refused, and so are records enclosed in the header.
            breaks = LineBreaks(self._separator, filled_width(header), range(len(header)))
            list(self._blocks([lines], self._start - len(lines), breaks))
        if _omits_row_names(header, body):
            if self._separator == "," and not file.head[-1].startswith('"') and _splits_numbers(body):
                raise InputError(
                    f"{file.name}: the lines after line {stop} have one cell more than the header. If they start "
                    "with row names, start the header with a comma. If they hold decimal commas, quote those numbers."
                )
            super().__init__(file.name, ["", *header])

    def pieces(self, rows: int, size: int) -> list[Piece]:
        starts = range(self._start, self._file.length(), size)
        stops = [*starts[1:], None]
        return [Piece(start, stops[at], exact=at == 0) for at, start in enumerate(starts) if len(starts) > 1]

    def _blocks_of_piece(self, size: int, breaks: LineBreaks) -> Iterator[tuple[int, bytes]]:
        start, stop, exact = self.piece
        if not exact:
            self._file.numbers_lines = False  # after a fault, the piece is read again from its true start
            before = b"".join(self._file.stretch(max(start - _GUESS_BYTES, self._start), start, size))
            start -= len(before) - _after_last_line(before)
        end = yield from self._blocks(self._file.stretch(start, stop, size), start, breaks, stop is None)
        self.piece = Piece(start, end, exact)

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        wide = len(self.header) > _MANY_COLUMNS
        size = _WIDE_BLOCK_BYTES if wide else _BLOCK_BYTES
        breaks = LineBreaks(self._separator, filled_width(self.header), self._ids, self._first_rows)
        blocks: Iterator[tuple[int, bytes]]
        if self.piece is Source.piece:
            blocks = self._blocks(self._file.chunks(self._start, size), self._start, breaks)
        else:
            blocks = self._blocks_of_piece(size, breaks)
        apply: Any = map if wide else map_ahead
        yield from apply(lambda block: self._columns(positions, *block), blocks)
        if not self._has_warned:
            self._has_warned = True
            breaks.warn()

    def _blocks(
        self, chunks: Iterable[bytes], start: int, breaks: LineBreaks, last: bool = True
    ) -> Generator[tuple[int, bytes], None, int]:
        """Runs of whole rows, each with the byte that it starts at. Returns the byte after them.

        Unless the chunks are the file's `last`, an unfinished row is left for those that follow.
        """
        rest = b""
        for chunk in chain(chunks, [None]) if last else chunks:
            text = rest + (b"\n" if chunk is None else chunk)
            if self._separator == delimiter("::"):
                text = text.replace(b"::", DOUBLE_COLON.encode())
            end = _after_last_line(text)
            block = text[:end]
            if b'"' in block:
                block, end = self._quoted_rows(block, start, breaks, is_last=chunk is None)
            if block:
                yield start, block
            start = start + end
            rest = text[end:]
            if len(rest) > limits.LINE_BYTES:
                cause = f"too long. The limit for a line is {limits.LINE_BYTES >> 20} MiB."
                several = re.search(rb"[\r\n]", rest[: limits.LINE_BYTES])
                cause = f"{OPEN_QUOTE} Or it is {cause}" if several else cause
                raise InputError(f"{self._file.place(start)}: {cause}")
        if rest and last:
            raise InputError(f"{self._file.place(start)}: {OPEN_QUOTE}")
        return start

    def _quoted_rows(self, text: bytes, start: int, breaks: LineBreaks, is_last: bool) -> tuple[bytes, int]:
        """The leading rows whose quotes are in order, less any spaces before a quote, and the byte where they end.

        Between tabs or bars, the quotes of a complete line are text, unless they go on into a line that is no record.
        """
        mark = rf"\x{ord(self._separator):02x}"
        space = "" if self._separator == " " else " *+"
        bare = rf'{space}(?:[^"{mark}\r\n ][^{mark}\r\n]*+)?'
        quoted = r'(?:"[^"]*+")++'
        on_one_line = r'(?:"[^"\r\n]*+")++'
        plain = f"(?:{on_one_line}{space}|{bare})"
        cell = f"(?:{space}{quoted}{space}|{bare})"
        plain_rows = rf'(?:[^"\r\n]*+[\r\n]|{plain}(?:{mark}{plain})*+[\r\n])*+'
        # Arrow's expressions are far quicker than Python's, and never backtrack.
        if pc.match_substring_regex(_one_value(text), re.sub(r"(?<=[*+])\+", "", rf"\A{plain_rows}\z"))[0].as_py():
            return text, len(text)
        plain_run = re.compile(plain_rows.encode())
        any_row = re.compile(rf"{cell}(?:{mark}{cell})*+[\r\n]".encode())
        ends_in_quotes = re.compile(rf'(?:{plain}{mark})*+{space}"(?:[^"]|"")*+'.encode())
        pieces = list[bytes]()
        end = 0
        while run := plain_run.match(text, end):
            pieces.append(run[0])
            end = run.end()
            lines = _TWO_LINES.match(text, end)
            if lines and self._separator in _NEVER_IN_TEXT and self._is_complete(lines[1]):
                line, following = lines.groups()
                if not following and not is_last:
                    break  # the next line decides
                is_record = self._is_complete(following) and breaks.is_like_a_record(following.decode("latin-1"))
                quotes_a_separator = not self._is_complete(re.sub(rb'"[^"]*"', b"", line))
                if (is_record and not quotes_a_separator) or not following or not ends_in_quotes.fullmatch(line):
                    pieces.append(_requoted(line, self._separator.encode()))
                    end = lines.end()
                    continue
            if not (row := any_row.match(text, end)):
                break
            cells = re.findall(rf"({cell})[{mark}\r\n]", row[0].decode("latin-1"))
            if self._separator == " ":
                cells = list(filter(None, cells))  # a run of spaces is one separator
            breaks.check(cells, partial(self._file.place, start, text, end))
            pieces.append(re.sub(rf"{space}({quoted})|([^{mark}]+)".encode(), rb"\1\2", row[0]))
            end = row.end()
        return b"".join(pieces), end

    def _is_complete(self, line: bytes) -> bool:
        return line.count(self._separator.encode()) + 1 in self._widths_of_records

    def _columns(self, positions: Sequence[int], start: int, block: bytes) -> list[Any]:
        try:
            _one_value(block).cast(pa.large_string())
        except pa.ArrowInvalid:
            raise self._file.undecodable() from None
        table = self._table(positions, start, block)
        columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
        if self._separator == delimiter("::") and b'"' in block:
            return [pc.replace_substring(column, DOUBLE_COLON, "::") for column in columns]
        return columns

    def _table(self, positions: Sequence[int], start: int, block: bytes) -> Any:
        width = len(self.header)
        usual = self._usual_width
        if usual != width and usual >= max(filled_width(self.header), max(positions) + 1):
            # Where every row ends in a spare separator, or only the header does, mending each would be slow.
            table, uneven = self._parse(block, [*positions, *range(width, usual)], usual)
            if not uneven and not any(pc.max(pc.binary_length(c)).as_py() for c in table.columns[len(positions) :]):
                return table.select(range(len(positions)))
            if usual < width:
                # A shifted row would fill the header's spare cell, and pass for a whole one below.
                list(self._padded(uneven, start, block))
        table, uneven = self._parse(block, positions, width)
        if padded := dict(self._padded(uneven, start, block)):
            others, _ = self._parse("\n".join(padded.values()).encode(), positions, width)
            order = np.insert(np.arange(len(table)), np.array([*padded]) - np.arange(len(padded)), 0)
            order[[*padded]] = len(table) + np.arange(len(padded))
            table = pa.concat_tables([table, others]).take(to_arrow(order))
        return table

    def _parse(self, block: bytes, positions: Sequence[int], width: int) -> tuple[Any, list[Any]]:
        """The rows of that width, and the others."""
        uneven: list[Any] = []

        def collect(row: Any) -> str:
            uneven.append(row)
            return "skip"

        chosen = list(map(str, positions))
        every = list(map(str, range(width)))
        table = csv.read_csv(
            pa.BufferReader(b"\n" + block if block.startswith(b"\xef\xbb\xbf") else block),  # keeps a byte-order mark
            csv.ReadOptions(use_threads=False, block_size=len(block) + 2, column_names=every),
            csv.ParseOptions(delimiter=self._separator, newlines_in_values=True, invalid_row_handler=collect),
            csv.ConvertOptions(
                column_types=dict.fromkeys(chosen, pa.string()),
                include_columns=chosen,
                check_utf8=False,
                null_values=[],
            ),
        )
        return table, uneven

    def _seems_shifted(self, row: str, count: int) -> bool:
        """Whether a row that is longer than the others may have its spare separator inside, as in `1,tea, green,`.

        Its true last cell would then be empty, which an id is not. Only commas and semicolons stray in from text.
        """
        named = filled_width(self.header)
        # Excel may end the header and the first rows in spare separators, and leave them off the later rows.
        first = min(map(len, [self.header, *self._first_rows[:2]]))
        if count <= max(named, self._usual_width, first):
            return False
        cells = row.split(self._separator)
        ends_in_id = named - 1 in self._ids and (len(self.header) == named or _is_blank(cells[-1]))
        return any(_is_blank(cells[at]) for at in self._ids) or (self._separator in ",;" and not ends_in_id)

    def _padded(self, uneven: list[Any], start: int, block: bytes) -> Iterator[tuple[int, str]]:
        """The place of each row that differs from the header only by empty last cells, and the row at full width."""
        mark = self._separator
        width = len(self.header)
        named = filled_width(self.header)
        dropped = 0
        for row in uneven:
            text = re.sub(r'("[^"]*")|^ +|( ) +', r"\1\2", row.text) if mark == " " else row.text
            count = row.actual_columns - len(row.text) + len(text)
            kept, *extra = text.rsplit(mark, max(count - width, 0))
            if not text.replace(mark, "").replace('""', "").strip():
                dropped += 1
            elif count >= named and all(map(_is_blank, extra)) and not self._seems_shifted(kept, count):
                yield row.number - 1 - dropped, kept + mark * (width - count)
            else:
                place = re.search(rb"(?<![^\r\n])%b[\r\n]" % re.escape(row.text.encode()), block)
                mark = mark.replace(delimiter("::"), "::")
                text = text.replace(DOUBLE_COLON, "::")
                expected = named if count == width else width
                raise InputError(
                    f"{self._file.place(start, block, place.start() if place else 0)}: "
                    f"{counted(count, 'cell')} where the header has {expected}: {text[:80]!r}. "
                    f"Mend or delete the line; a cell that holds {mark!r} needs quotes around it."
                )


def _is_blank(cell: str) -> bool:
    return cell.strip() in ("", '""')


def _requoted(line: bytes, separator: bytes) -> bytes:
    """A line whose quotes are text, as valid CSV. Some programs wrap each cell in quotes, but double none inside."""
    cells = line.split(separator)
    wrapped = all(len(cell) > 1 and cell[:1] == cell[-1:] == b'"' for cell in cells if cell)
    texts = [cell[1:-1] if wrapped else cell for cell in cells]
    quoted = [
        cell.lstrip() if _QUOTED.fullmatch(cell) else b'"%b"' % text.replace(b'"', b'""')
        for cell, text in zip(cells, texts, strict=True)
    ]
    return separator.join(quoted) + b"\n"


def _after_last_line(text: bytes) -> int:
    return text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1


def _one_value(text: bytes) -> Any:
    buffers = [None, pa.py_buffer(offsets(np.array([len(text)]))), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_binary(), 1, buffers)


def _omits_row_names(header: Row, rows: Sequence[Row]) -> bool:
    """R leaves the column of row names out of the header, so every row is one cell longer."""
    longer = [row for row in rows if len(row) == len(header) + 1]
    distinct = len({row[0] for row in longer}) == len(longer)
    return 2 * len(longer) > len(rows) and distinct and any(row[-1].strip() for row in longer)


def _splits_numbers(rows: Sequence[Row]) -> bool:
    """Whether two neighbouring columns could be one of numbers with decimal commas, which also makes rows longer."""
    digits = [all(cell.lstrip("-").isdigit() for cell in column) for column in zip(*rows, strict=False)]
    return any(left and right for left, right in pairwise(digits[1:]))
