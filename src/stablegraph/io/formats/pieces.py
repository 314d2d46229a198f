"""A stretch of one large file, which can be read apart from the rest."""

from typing import NamedTuple


class Piece(NamedTuple):
    """The row groups of a Parquet file from `start` to `stop`, or the rows of a text that end between those bytes.

    Only what comes before it shows where a row of text starts, as a line break may lie inside quotes. So a piece that
    is not `sure` guesses its first row, and holds only if that is where the piece before it turns out to end.
    """

    start: int
    stop: int | None  # None for the end of the file
    sure: bool = True
