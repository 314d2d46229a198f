"""What `contrast` means, for baskets and tables alike."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, counted, listing
from stablegraph.io.cells.dates import parse_times
from stablegraph.io.cells.numbers import MISSING_NUMBER, MISSING_TEXT
from stablegraph.io.formats.source import folded, spelled_alike


@dataclass(frozen=True)
class ContrastColumn:
    """A column with two values, or one of dates and where to split them: `arm` or `InvoiceDate:2011-07-01`."""

    contrast: str | None = None
    date_format: str | None = None

    @property
    def date(self) -> str | None:
        found = re.search(r":\s*(\d{4}-\d\d(-\d\d)?)\s*$", self.contrast or "")
        return found[1] if found else None

    @property
    def column(self) -> str | None:
        return self.contrast.rpartition(":")[0] if self.contrast and self.date else self.contrast

    @property
    def missing(self) -> Sequence[str]:
        return MISSING_NUMBER if self.date else [""]

    def sides(self, values: Any) -> tuple[tuple[str, ...], Array]:
        """The names of the two sides, and the side of each of the column's distinct, sorted values, or -1."""
        if self.date:
            try:
                split = np.datetime64(self.date, "s").astype(float)
            except ValueError:
                raise InputError(f"`contrast` ends in {self.date}, which is no date. Write year-month-day.") from None
            later = parse_times(values, self.date_format, str(self.column)) >= split
            return (f"before {self.date}", f"from {self.date}"), later.astype(np.int8)
        texts = values.to_pylist()
        # NA is a side beside one other value, such as EU, and a missing value beside two.
        names = texts if len(texts) <= 2 else [text for text in texts if text not in MISSING_TEXT]
        if len(names) > 2 and len(set(map(folded, names))) == 2:
            raise InputError(
                f"In '{self.column}', {listing(spelled_alike(names), 4)} differ only in letter case or in how accents "
                "are stored. `contrast` needs exactly two values, so write them alike."
            )
        if len(names) != 2:
            raise InputError(
                f"`contrast` needs a column with two values, and '{self.column}' has {counted(len(names), 'value')}"
                f"{': ' * bool(names)}{listing(names, 5)}. Name another, or split dates as in COL:2011-07-01."
            )
        return tuple(names), np.array([names.index(text) if text in names else -1 for text in texts], np.int8)


def check_sides(sides: Sequence[str], sizes: Array, unit: str) -> None:
    for side, size in zip(sides, sizes, strict=True):
        if not size:
            raise InputError(f"`contrast` leaves no {unit} on the side '{side}'. Choose another column or date.")
