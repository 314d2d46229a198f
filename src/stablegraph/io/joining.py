"""Lining up the rows of several tables by their ids, whichever way each table lies."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stablegraph.core.arrays import Array
from stablegraph.core.errors import InputError, counted, listing, warn
from stablegraph.io.coded import as_text, text_array, to_arrow, to_numpy
from stablegraph.io.columns import Rows, read_text
from stablegraph.io.source import Source, folded


class Transposed(Source):
    """A table with a column per sample, turned so that it has a row per sample. Its ids come first, with no name."""

    def __init__(self, source: Source, variables: list[str]) -> None:
        super().__init__(source.name, ["", *variables])
        self._source = source

    @cached_property
    def _cells(self) -> Any:
        """The source's cells below its header and right of its first column, column after column."""
        samples = range(1, len(self._source.header))
        batches = self._source.scan(samples, lambda columns, _: [_cell_text(column) for column in columns])
        return pa.concat_arrays([batch[at] for at in range(len(samples)) for batch in batches])

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        ids = self._source.header[1:]
        starts = np.arange(len(ids)) * (len(self.header) - 1)
        yield [self._cells.take(to_arrow(starts + at - 1)) if at else text_array(ids) for at in positions]


def _cell_text(column: Any) -> Any:
    return as_text(column.cast(pa.string()) if pa.types.is_floating(column.type) else column)


@dataclass(frozen=True, eq=False)
class Keyed:
    """A table, and where its ids are: in the column `id`, or else in an unnamed first column."""

    source: Source
    id: str | None

    @property
    def names_id(self) -> bool:
        return self.id is not None and self.source.has(self.id)

    @cached_property
    def position(self) -> int | None:
        if self.id is not None and self.names_id:
            return self.source.position(self.id, "--id")
        return 0 if self.source.has_row_names else None

    @cached_property
    def side(self) -> list[str]:
        """The ids, or the first column if there are none."""
        return list(read_text(self.source, [self.position or 0])[0].column().to_pylist())

    @property
    def down(self) -> set[str]:
        return set() if self.position is None else set(self.side) - {""}

    @property
    def across(self) -> set[str]:
        return set() if self.position else set(self.source.header[1:]) - {""}

    def turned(self) -> "Keyed":
        return Keyed(Transposed(self.source, self.side), None)


def upright(tables: Sequence[Keyed], variables: Collection[str]) -> list[Keyed]:
    """Turn each table whose header holds the ids of the others, or whose first column holds the known variables."""
    known = set(map(folded, variables))

    def lists_variables(table: Keyed) -> bool:
        in_header = len(known.intersection(map(folded, table.source.header)))
        return (
            2 * in_header < len(known)
            and not table.position
            and len(known.intersection(map(folded, table.side))) > in_header
        )

    tables = [table.turned() if lists_variables(table) else table for table in tables]
    if len(tables) == 1:
        return tables
    anchor = max(tables, key=lambda table: (isinstance(table.source, Transposed), table.names_id, bool(table.down)))
    others = [table for table in tables if table is not anchor]
    ids, turn = anchor.down, set()
    if not any(ids & table.down or ids & table.across for table in others) and any(
        anchor.across & table.down or (anchor.across & table.across and not anchor.names_id) for table in others
    ):
        ids, turn = anchor.across, {anchor}
    turn |= {table for table in others if len(ids & table.across) > len(ids & table.down)}
    return [table.turned() if table in turn else table for table in tables]


def join(tables: Sequence[Keyed], by_position: bool) -> tuple[list[Rows], dict[str, int]]:
    """The rows that every table has, sorted by id, and the account's counts. `by_position` is for lack of ids."""
    id = next((table.id for table in tables if table.id is not None), None)
    if id is None and (len(tables) == 1 or (by_position and all(table.position is None for table in tables))):
        return _in_order(tables)
    for table in tables:
        if table.position is None:
            if id is None:
                raise InputError(
                    "Several tables need --id, the column that names each row. "
                    f"The columns of {table.source.name} are {listing(table.source.header)}."
                )
            table.source.position(id, "--id")
    places = [_rows_by_id(table) for table in tables]
    shared = sorted(set(places[0]).intersection(*places[1:]))
    if not shared:
        examples = "; ".join(
            f"{t.source.name} has {listing(p, 3) or 'none'}" for t, p in zip(tables, places, strict=True)
        )
        raise InputError(f"No id occurs in every table: {examples}. Ids must match as typed; check --id.")
    for table, place in zip(tables, places, strict=True):
        if unmatched := sorted(set(place).difference(shared)):
            warn(
                f"Set aside {counted(len(unmatched), 'id')} of {table.source.name} that another table lacks: "
                f"{listing(unmatched, 20)}."
            )
    every = len(set[str]().union(*places))
    nameless = sum(_count_nameless(table) for table in tables)
    counts = {
        "rows read": every + nameless,
        "set aside: no id": nameless,
        "set aside: not in every table": every - len(shared),
    }
    return [
        Rows(table.source, np.array([place[name] for name in shared]), lambda row: f"id '{shared[row]}'")
        for table, place in zip(tables, places, strict=True)
    ], counts


def _rows_by_id(table: Keyed) -> dict[str, int]:
    if repeated := [name for name, count in Counter(table.side).items() if name and count > 1]:
        raise InputError(
            f"{table.source.name} has the same id more than once: {listing(repeated)}. "
            "Each sample needs one row: merge or rename them, or name another column with --id."
        )
    return {name: row for row, name in enumerate(table.side) if name}


def _filled(table: Keyed) -> Array:
    """A mask of the rows that hold anything at all."""
    if "" not in table.side:
        return np.ones(len(table.side), bool)

    def any_cell(columns: list[Any], _: int) -> Array:
        return np.asarray(np.any([to_numpy(pc.binary_length(_cell_text(column))) > 0 for column in columns], axis=0))

    return np.concatenate(table.source.scan(range(len(table.source.header)), any_cell))


def _count_nameless(table: Keyed) -> int:
    count = sum(not name for name, filled in zip(table.side, _filled(table), strict=True) if filled)
    if count:
        warn(f"Set aside {counted(count, 'row')} of {table.source.name} with no id.")
    return count


def _in_order(tables: Sequence[Keyed]) -> tuple[list[Rows], dict[str, int]]:
    lengths = [len(table.side) for table in tables]
    if len(set(lengths)) > 1:
        raise InputError(f"The tables differ in length ({listing(lengths)} rows). Name the column to join on with id.")
    chosen = np.flatnonzero(np.any([_filled(table) for table in tables], axis=0))
    if not len(chosen):
        raise InputError(f"{tables[0].source.name} has no row below its header.")
    return [Rows(table.source, chosen, lambda row: f"row {row + 1:,} below the header") for table in tables], {
        "rows read": len(chosen)
    }
