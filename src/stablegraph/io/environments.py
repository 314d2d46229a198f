"""What `env` and `contrast` mean, for baskets and tables alike."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stablegraph.data import limits
from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, counted, listing, warn
from stablegraph.io.cells.dates import PERIODS, name_periods, parse_times, time_order
from stablegraph.io.cells.dictionary import DictionaryArray, codes, from_codes
from stablegraph.io.cells.numbers import MISSING_NUMBER, MISSING_TEXT, PLACEHOLDERS
from stablegraph.io.formats.source import folded, spelled_alike

ONLY_ENVIRONMENT = "all"
PER_FILE = "@file"
_SMALL = 5


@dataclass(frozen=True)
class EnvironmentColumn:
    """A column, perhaps with a period: `store` or `InvoiceDate:month`. Any other colon is part of the name."""

    env: str | None = None
    date_format: str | None = None

    @property
    def period(self) -> str | None:
        _, colon, period = (self.env or "").lower().rpartition(":")
        return period.strip() if colon and period.strip() in PERIODS else None

    @property
    def column(self) -> str | None:
        return self.env.rpartition(":")[0] if self.env and self.period else self.env

    @property
    def noun(self) -> str:
        return self.period or ("file" if self.env == PER_FILE else self.env or "")

    @property
    def missing(self) -> Sequence[str]:
        """The cells that give no environment. NA may be a place, but it is no date."""
        return MISSING_NUMBER if self.period else [""]

    def named(self, values: DictionaryArray) -> DictionaryArray:
        """Each line's environment. It takes the whole column, unified, to tell days from months."""
        if self.period:
            periods = name_periods(values.dictionary, self.period, self.date_format, str(self.column))
            values = from_codes(codes(periods)[codes(values)], periods.dictionary)
        if len(values.dictionary) > limits.ENVIRONMENTS:
            raise InputError(
                f"`env='{self.env}'` gives {len(values.dictionary):,} environments, and the limit is "
                f"{limits.ENVIRONMENTS:,}. Name a column with fewer values, or group dates with `env='COL:month'`."
            )
        return values

    def order(self, names: Sequence[str]) -> tuple[list[int], bool]:
        """Dates in the order of time, and other names with store 2 before store 10. Also whether they are dates."""
        if self.period:
            return list(range(len(names))), True
        if len(names) > 1 and (in_time := time_order(names)):
            return in_time, True
        padded = [re.sub(r"[0-9]+", lambda digits: digits[0].zfill(24), name) for name in names]
        return sorted(range(len(names)), key=padded.__getitem__), False

    def warn_if_unsuitable(self, names: Sequence[str], sizes: Array, unit: str) -> None:
        if placeholders := [name for name in names if name in PLACEHOLDERS]:
            warn(
                f"{listing(placeholders)} in '{self.column}' was read as an environment's name. "
                "If it means missing, empty the cells."
            )
        if alike := spelled_alike(names):
            warn(f"These are different environments, though they are spelled almost alike: {listing(alike)}.")
        small = sizes < _SMALL
        if len(sizes) > 1 and 2 * sizes[small].sum() > sizes.sum():
            warn(
                f"`env='{self.env}'` gives {len(sizes):,} environments for {counted(int(sizes.sum()), unit)}, too few "
                f"in each to compare them. Name a column that many {unit}s share, or use `env='COL:month'` for dates."
            )
        elif len(sizes) > 1 and small.any():
            tiny = listing(names[at] for at in np.flatnonzero(small).tolist())
            warn(f"Environments of under {_SMALL} {unit}s say little about any link: {tiny}.")


def check_date_format(date_format: str | None, *uses: object) -> None:
    if date_format and not any(uses):
        raise InputError(
            "`date_format` applies to dates, and no option reads any. Add a period, as in `env='COL:month'`."
        )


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
                f"{': ' if names else ''}{listing(names, 5)}. Name another, or split dates as in COL:2011-07-01."
            )
        return tuple(names), np.array([names.index(text) if text in names else -1 for text in texts], np.int8)


def check_sides(sides: Sequence[str], sizes: Array, unit: str) -> None:
    for side, size in zip(sides, sizes, strict=True):
        if not size:
            raise InputError(f"`contrast` leaves no {unit} on the side '{side}'. Choose another column or date.")
