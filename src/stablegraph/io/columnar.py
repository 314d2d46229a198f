"""Parquet files and data frames, whose columns come typed."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from stablegraph.core.errors import InputError
from stablegraph.io.coded import number_text, text_array
from stablegraph.io.source import Result, Source, rows_per_batch


class ParquetSource(Source):
    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        with self._opened() as file:
            self._stored, metadata = file.schema_arrow.names, file.schema_arrow.metadata or {}
        # pandas stores its index last, and makes up a name for one that has none.
        index = json.loads(metadata.get(b"pandas", "{}")).get("index_columns", [])
        self._stored.sort(key=lambda name: name not in index)
        self.header = ["" if name.startswith("__index_level_") else name.strip() for name in self._stored]

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        from pyarrow.parquet import ParquetFile

        try:
            with pa.OSFile(str(self._path)) as stream, ParquetFile(stream) as file:
                yield file
        except (pa.ArrowException, OSError) as fault:
            raise InputError(f"{self.name} can't be read as Parquet: {fault} Fetch or write it again.") from fault

    def scan(self, positions: Sequence[int], convert: Callable[[list[Any]], Result]) -> list[Result]:
        names = [self._stored[at] for at in positions]
        with self._opened() as file:
            batches = file.iter_batches(rows_per_batch(len(names)), columns=list(set(names)), use_threads=False)
            return [convert([batch.column(name) for name in names]) for batch in batches]


class ArrowSource(Source):
    """Anything that offers Arrow's C stream, such as a Polars or DuckDB table."""

    def __init__(self, frame: Any, name: str) -> None:
        try:
            self._table = pa.RecordBatchReader.from_stream(frame).read_all()
        except pa.ArrowException as fault:
            raise InputError(f"{name} can't be read as a table: {fault}") from fault
        self.name, self.header = name, [title.strip() for title in self._table.column_names]

    def scan(self, positions: Sequence[int], convert: Callable[[list[Any]], Result]) -> list[Result]:
        batches = self._table.select(positions).to_batches(rows_per_batch(len(positions)))
        return [convert(batch.columns) for batch in batches if len(batch)]


class PandasSource(Source):
    """A pandas frame, converted column by column: its own stream fails on any column of mixed types, used or not."""

    def __init__(self, frame: Any, name: str) -> None:
        index = frame.index
        counts_rows = index.names == [None] and index.dtype.kind in "iu" and np.array_equal(index, range(len(index)))
        levels = [at for at, title in enumerate(index.names) if not counts_rows and title not in list(frame.columns)]
        titles = [*(index.names[at] for at in levels), *frame.columns]
        self.name, self.header = name, ["" if title is None else str(title).strip() for title in titles]
        self._columns = [*(index.get_level_values(at) for at in levels), *(column for _, column in frame.items())]

    def scan(self, positions: Sequence[int], convert: Callable[[list[Any]], Result]) -> list[Result]:
        arrays, size = [self._columns[at].array for at in positions], rows_per_batch(len(positions))
        starts = range(0, len(arrays[0]), size)
        return [convert([_from_pandas(array[start : start + size]) for array in arrays]) for start in starts]


def _from_pandas(values: Any) -> Any:
    if hasattr(values, "to_dense"):
        values = values.to_dense()
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        cells = zip(values, values.isna(), strict=True)
        return text_array(["" if absent else _object_text(value) for value, absent in cells])
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _object_text(value: object) -> str:
    return number_text(float(value)) if isinstance(value, float | np.floating) else str(value)
