"""The tables that the library returns."""

from collections.abc import Iterator, Mapping
from html import escape
from typing import Any, overload

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError

_ROWS_SHOWN = 20


def cell_text(value: object) -> str:
    """A cell as people read it: four significant digits, and nothing for a missing value."""
    if isinstance(value, float):
        if np.isnan(value):
            return ""
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "" if value is None else str(value)


class Frame:
    """Named columns. `frame["lift"]` is a NumPy array, and iterating gives one dict per row.

    A mask picks rows, as in `frame[frame["lift"] > 2]`, and so do a slice and an array of positions.
    A list of names picks columns.
    """

    def __init__(self, columns: Mapping[str, Array]) -> None:
        # Text is held as objects. A missing number is NaN, or masked if the column is of integers.
        self._columns = dict(columns)

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    def __len__(self) -> int:
        return len(next(iter(self._columns.values())))

    @overload
    def __getitem__(self, name: str) -> Array: ...

    @overload
    def __getitem__(self, name: Array | slice | list[Any]) -> "Frame": ...

    def __getitem__(self, name: str | Array | slice | list[Any]) -> "Array | Frame":
        if isinstance(name, str):
            return self._columns[name]
        if isinstance(name, list) and set(map(type, name)) == {str}:
            return Frame({each: self._columns[each] for each in name})
        rows = name if isinstance(name, slice) else self._rows(name)
        return Frame({title: column[rows] for title, column in self._columns.items()})

    def _rows(self, chosen: Array | list[Any]) -> Array:
        rows = np.asanyarray(chosen)
        if rows.ndim == 0:
            raise KeyError(chosen)
        if rows.ndim > 1 or (rows.size and rows.dtype.kind not in "biu"):
            raise InputError("A frame takes a column's name, a list of names, a mask, a slice or positions.")
        if rows.dtype != bool:
            return np.asarray(rows, np.intp)
        if len(rows) != len(self):
            raise InputError(f"The mask has {len(rows):,} values, and the frame has {len(self):,} rows.")
        # A comparison with a missing count is masked. It is false here, as a comparison with NaN is.
        return np.flatnonzero(np.ma.filled(rows, False))

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for row in zip(*(column.tolist() for column in self._columns.values()), strict=True):
            yield dict(zip(self._columns, row, strict=True))

    def head(self, count: int = 10) -> "Frame":
        """The first rows.

        Parameters
        ----------
        count : int
            How many.
        """
        return self[:count]

    def to_arrow(self) -> Any:
        import pyarrow as pa

        return pa.table(
            {
                name: pa.array(column, pa.string() if column.dtype == object else None, from_pandas=True)
                for name, column in self._columns.items()
            }
        )

    def to_pandas(self) -> Any:
        return self.to_arrow().to_pandas()

    def to_polars(self) -> Any:
        import polars

        return polars.from_arrow(self.to_arrow())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def _shown(self) -> list[list[str]]:
        return [[cell_text(value) for value in row.values()] for row in self.head(_ROWS_SHOWN)]

    def _rest(self) -> str:
        return f"… {len(self):,} rows in all" if len(self) > _ROWS_SHOWN else ""

    def __repr__(self) -> str:
        rows = [self.columns, *self._shown()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, self._rest()]).rstrip()

    def _repr_html_(self) -> str:
        head = "".join(f"<th>{escape(name)}</th>" for name in self.columns)
        body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in self._shown())
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{self._rest()}"
