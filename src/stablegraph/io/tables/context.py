"""The columns that describe a row and are no variables: its environment, side, subject, time and covariates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, counted, warn
from stablegraph.data.table import Column
from stablegraph.io.cells.dates import parse_times
from stablegraph.io.cells.dictionary import DictionaryArray, among, codes, constant, select
from stablegraph.io.cells.numbers import MISSING_TEXT, Kind, parse_columns
from stablegraph.io.environments import ONLY_ENVIRONMENT, ContrastColumn, EnvironmentColumn, check_sides
from stablegraph.io.tables.columns import Rows
from stablegraph.io.tables.groups import Place
from stablegraph.io.tables.orientation import Keyed

_FILE_ORDER = "@row"
_MOST_CODES = 20  # more whole numbers than this are a measure such as age, unless they count up from 0 or 1
_ROWS_PER_CODE = 4


def split_adjust(tables: Sequence[Keyed], text: str) -> tuple[str, str]:
    """The column that a value of `adjust` names, and any ending that says how to take it: "category" or "number"."""
    column, colon, kind = text.rpartition(":")
    if colon and kind.lower() in ("category", "number") and not any(table.source.has(text) for table in tables):
        return column.strip(), kind.lower()
    return text, ""


def read_categories(rows: Rows, position: int) -> Column:
    """A column whose cells are names, even those that are numbers."""
    [text] = rows.text([position])
    [kinds] = rows.numbers([position])[1]
    # As in any column, "None" or "-" is missing among numbers, and a category among words.
    stated = ~among(text, [*MISSING_TEXT, *rows.missing]) if (kinds == Kind.TEXT).any() else kinds > 0
    categories = select(text, stated)
    values = np.full(len(text), np.nan)
    values[stated] = codes(categories)
    return Column(rows.source.header[position], values, tuple(categories.dictionary.to_pylist()))


def may_be_codes(covariate: Column) -> bool:
    """A slope over the numbers of plates or sites leaves most of their effects in, which then pass for links.

    Categories also take out any slope, so a measure that is mistaken for codes only costs degrees of freedom.
    """
    numbers = covariate.values[~np.isnan(covariate.values)]
    distinct = np.unique(numbers)
    if covariate.levels is not None or (distinct % 1).any() or not 2 < len(distinct) <= len(numbers) / _ROWS_PER_CODE:
        return False
    counts_up = distinct[0] in (0, 1) and np.ptp(distinct) < len(distinct)
    return bool(len(distinct) <= _MOST_CODES or counts_up)


def places_of(tables: Sequence[Keyed], name: str, keyword: str) -> list[Place]:
    """Every table's column of that name. There must be one."""
    sources = [table.source for table in tables]
    places = [(at, source.position(name, f"`{keyword}`")) for at, source in enumerate(sources) if source.has(name)]
    if not places:
        raise sources[-1].lacks(name, f"`{keyword}`")
    return places


def agreeing_column(rows: Sequence[Rows], places: Sequence[Place]) -> Place:
    """The column of the table that lacks the fewest samples. Where several tables have it, they must agree."""
    kept = min(reversed(places), key=lambda place: np.count_nonzero(rows[place[0]].chosen < 0))
    if len(places) > 1:
        cells = {(at, position): np.array(rows[at].text([position])[0].to_pylist(), object) for at, position in places}
        for (at, position), other in cells.items():
            if (differing := (other != cells[kept]) & (other != "") & (rows[kept[0]].chosen >= 0)).any():
                rows[at].refuse(position, differing, f"differs from {rows[kept[0]].source.name}. Keep one.")
    return kept


def _are_compact_dates(numbers: Array) -> bool:
    """As in 20240131 or 202401. Taken as numbers, they would have a long gap at every new year."""
    if not ((numbers % 1 == 0) & (numbers >= 190_001)).all():
        return False
    months = np.where(numbers > 999_999, numbers // 100, numbers)
    return bool(((months >= 190_001) & (months <= 209_912) & (months % 100 >= 1) & (months % 100 <= 12)).all())


@dataclass(frozen=True)
class Context:
    environments: EnvironmentColumn
    contrast: ContrastColumn
    subject: str | None
    time: str | None
    date_format: str | None
    missing: tuple[str, ...]

    @property
    def columns(self) -> dict[str, str]:
        """By the keyword that names each."""
        named = {"env": self.environments.column, "contrast": self.contrast.column, "subject": self.subject}
        named["time"] = None if self.time == _FILE_ORDER else self.time
        return {keyword: column for keyword, column in named.items() if column is not None}

    def read(
        self, rows: Sequence[Rows], places: dict[str, list[Place]]
    ) -> tuple[Array, dict[str, Any], dict[str, int]]:
        """The rows that have an environment and a side, their fields of `Table`, and the counts of the others."""
        chosen = {keyword: agreeing_column(rows, found) for keyword, found in places.items()}
        cells = {keyword: rows[at].text([position])[0] for keyword, (at, position) in chosen.items()}
        environment = cells.get("env", constant(ONLY_ENVIRONMENT, len(rows[0].chosen)))
        kept = ~among(environment, self.environments.missing)
        fields = dict[str, Any]()
        counts = {"set aside: no environment": self._set_aside(np.ones_like(kept), kept, "env")}
        if "contrast" in cells:
            given = kept & ~among(cells["contrast"], [*self.contrast.missing, *self.missing])
            values = select(cells["contrast"], given)
            side_of = np.full(len(kept), -1, np.int8)
            sides, side_of_value = self.contrast.sides(values.dictionary)
            side_of[given] = side_of_value[codes(values)]
            counts["set aside: no side"] = self._set_aside(kept, side_of >= 0, "contrast")
            kept = side_of >= 0
            check_sides(sides, np.bincount(side_of[kept], minlength=2), "row")
            fields |= {"sides": sides, "side_of": side_of[kept]}
        if "time" in cells:
            dated = kept & ~among(cells["time"], [*MISSING_TEXT, *self.missing])
            counts["set aside: no time"] = self._set_aside(kept, dated, "time")
            if "side_of" in fields:
                fields["side_of"] = fields["side_of"][dated[kept]]
            kept = dated
            fields["time_of"] = self._times(select(cells["time"], kept))
        elif self.time == _FILE_ORDER:
            fields["time_of"] = rows[0].places[kept].astype(float)
        if "subject" in cells:
            fields["subject_of"] = self._subjects(select(cells["subject"], kept))
        return np.flatnonzero(kept), fields | self._environments(select(environment, kept)), counts

    def _set_aside(self, before: Array, after: Array, keyword: str) -> int:
        if not after.any():
            raise InputError(f"No row is left: the column '{self.columns[keyword]}' of `{keyword}` is empty.")
        if count := int(before.sum() - after.sum()):
            warn(f"Set aside {counted(count, 'row')} with no value in '{self.columns[keyword]}'.")
        return count

    def _times(self, column: DictionaryArray) -> Array:
        """Numbers, such as days or visits, count as they are."""
        [numbers], [kinds] = parse_columns([column.dictionary], examine=False)
        if self.date_format is not None or (kinds == Kind.TEXT).any() or _are_compact_dates(numbers):
            numbers = parse_times(column.dictionary, self.date_format, str(self.time), one_clock=True)
        return np.asarray(numbers[codes(column)], float)

    def _subjects(self, column: DictionaryArray) -> Array:
        numbers = codes(column).copy()
        unknown = among(column, MISSING_TEXT)
        if unknown.any():
            warn(
                f"Each row with no value in '{self.subject}' counts as a subject of its own: {unknown.sum():,} of them."
            )
            numbers[unknown] = len(column.dictionary) + np.arange(unknown.sum())
        return np.unique(numbers, return_inverse=True)[1].astype(np.int32)

    def _environments(self, column: DictionaryArray) -> dict[str, Any]:
        choice = self.environments
        named = choice.named(column)
        names = tuple(named.dictionary.to_pylist())
        choice.warn_if_unsuitable(names, np.bincount(codes(named)), "row")
        return {"environments": names, "environment_of": codes(named).astype(np.int32), "environment_noun": choice.noun}
