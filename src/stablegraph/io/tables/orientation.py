"""Where a table's ids are: down a column, or across its header."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from stablegraph.data.errors import listing, warn
from stablegraph.io.cells.text import as_text, text_array, to_arrow
from stablegraph.io.formats.source import Source, folded

_VARIABLES_TITLE = re.compile(r"gene(?!r)|symbol|protein|transcript|probe|id_ref|feature|metabolite|tax|otu|asv", re.I)
_SAMPLES_TITLE = re.compile(r"sample|subject|patient|person|participant|respon|mouse|id$", re.I)
_FEWEST_SAMPLES = 6
_COLUMNS_AT_ONCE = 500


class Transposed(Source):
    """A table with a column per sample, turned so that it has a row per sample. Its ids come first, with no name."""

    def __init__(self, source: Source, variables: list[str]) -> None:
        super().__init__(source.name, ["", *variables])
        self._source = source

    @cached_property
    def _cells(self) -> Any:
        """The source's cells below its header and right of its first column, column after column."""
        samples = range(1, len(self._source.header))
        batches = self._source.scan(samples, lambda columns, _: [cell_text(column) for column in columns])
        return pa.concat_arrays([batch[at] for at in range(len(samples)) for batch in batches])

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        ids = self._source.header[1:]
        starts, columns = np.arange(len(ids)) * (len(self.header) - 1), []
        for some in np.array_split(positions, 1 + len(positions) // _COLUMNS_AT_ONCE):
            places = to_arrow(np.add.outer(np.maximum(some - 1, 0), starts).ravel())
            cells: Any = self._cells.take(places) if some.any() else None
            columns += [cells.slice(n * len(ids), len(ids)) if at else text_array(ids) for n, at in enumerate(some)]
        yield columns


def cell_text(column: Any) -> Any:
    """Like `as_text`, but quick for measurements, whose spelling does not matter."""
    return as_text(column.cast(pa.string()) if pa.types.is_floating(column.type) else column)


@dataclass(frozen=True, eq=False)
class Keyed:
    """A table, and where its ids are: in the column `id`, or else in an unnamed first column."""

    source: Source
    id: str | None

    @property
    def has_id_column(self) -> bool:
        return self.id is not None and self.source.has(self.id)

    @cached_property
    def position(self) -> int | None:
        if self.id is not None and self.has_id_column:
            return self.source.position(self.id, "`id`")
        return 0 if self.source.has_row_names else None

    @cached_property
    def first_cells(self) -> list[str]:
        """The ids, or the first column if there are none."""
        spell = cell_text if self.position is None else as_text
        batches = self.source.scan([self.position or 0], lambda columns, _: spell(columns[0]).to_pylist())
        return [text for batch in batches for text in batch]

    @property
    def row_ids(self) -> set[str]:
        return set() if self.position is None else set(self.first_cells) - {""}

    @property
    def column_ids(self) -> set[str]:
        numbered = all(title == str(at) for at, title in enumerate(self.source.header))  # as an array's columns are
        return set() if self.position or numbered else set(self.source.header[1:]) - {""}

    def turned(self) -> "Keyed":
        return Keyed(Transposed(self.source, self.first_cells), None)


def with_samples_in_rows(tables: Sequence[Keyed], variables: Collection[str]) -> list[Keyed]:
    """Turn each table whose header holds the ids of the others, or whose first column holds the known variables."""
    known = set(map(folded, variables))

    def lists_variables(table: Keyed) -> bool:
        in_header = len(known.intersection(map(folded, table.source.header)))
        return (
            2 * in_header < len(known)
            and not table.position
            and len(known.intersection(map(folded, table.first_cells))) > in_header
        )

    tables = [table.turned() if lists_variables(table) else table for table in tables]
    if len(tables) == 1:
        return tables
    anchor = max(
        tables, key=lambda table: (isinstance(table.source, Transposed), table.has_id_column, bool(table.row_ids))
    )
    others = [table for table in tables if table is not anchor]
    ids, turn = anchor.row_ids, set()
    if not any(ids & table.row_ids or ids & table.column_ids for table in others) and any(
        anchor.column_ids & table.row_ids or (anchor.column_ids & table.column_ids and not anchor.has_id_column)
        for table in others
    ):
        ids, turn = anchor.column_ids, {anchor}
    turn |= {table for table in others if len(ids & table.column_ids) > len(ids & table.row_ids)}
    return [table.turned() if table in turn else table for table in tables]


def warn_if_samples_in_columns(tables: Sequence[Keyed], rows: int) -> None:
    """Tables with a column per sample join on their genes just as well, and then link samples to samples."""
    if len(tables) < 2 or any(isinstance(table.source, Transposed) or table.position != 0 for table in tables):
        return
    shared = set.intersection(*(table.column_ids for table in tables))
    title = tables[0].source.header[0]
    likely = _VARIABLES_TITLE.search(title) or (rows > len(shared) and not _SAMPLES_TITLE.search(title))
    if likely and len(shared) >= _FEWEST_SAMPLES and 2 * len(shared) > min(len(table.column_ids) for table in tables):
        remedy = "give `id='sample'`" if title and title != "sample" else "name a table of them with `covariates`"
        warn(
            f"The tables were read with a sample in each row ({listing(tables[0].first_cells[:3])}) and a variable "
            f"in each column, yet they share {len(shared):,} columns ({listing(sorted(shared)[:3])}). "
            f"If those are the samples, {remedy} and the tables will be turned."
        )
