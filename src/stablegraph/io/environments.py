"""What `env` means, for baskets and tables alike."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stablegraph.data import limits
from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, counted, listing, warn
from stablegraph.io.cells.dates import PERIODS, name_periods, time_order
from stablegraph.io.cells.dictionary import DictionaryArray, codes, from_codes
from stablegraph.io.cells.numbers import MISSING_NUMBER, MISSING_TEXT
from stablegraph.io.formats.source import spelled_alike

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
        if unstated := [name for name in names if name in MISSING_TEXT]:
            warn(
                f"{listing(unstated)} in '{self.column}' was read as an environment's name. "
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
