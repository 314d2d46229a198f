"""The tables that the library returns."""

from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

import numpy as np

from stablegraph.data.arrays import Array

_ROWS_SHOWN = 20


def cell_text(value: object) -> str:
    """A cell as people read it: four significant digits, and nothing for a missing value."""
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "" if value is None else str(value)


class Frame:
    """Named columns. `frame["weight"]` is a NumPy array, and iterating gives one dict per row."""

    def __init__(self, columns: Mapping[str, Array]) -> None:
        # Text is held as objects. A missing number is NaN, or masked if the column is of integers.
        self._columns = dict(columns)

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    def __len__(self) -> int:
        return len(next(iter(self._columns.values())))

    def __getitem__(self, name: str) -> Array:
        return self._columns[name]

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
        return Frame({name: column[:count] for name, column in self._columns.items()})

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
