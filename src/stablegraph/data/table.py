"""Observations of variables that fall into groups."""

from dataclasses import dataclass, field, replace

import numpy as np

from stablegraph.data.account import Account
from stablegraph.data.arrays import Array


@dataclass(frozen=True, eq=False)
class Column:
    """One value per row, as float64 with NaN for an empty cell. A text column holds indices into `levels`."""

    name: str
    values: Array
    levels: tuple[str, ...] | None = None


@dataclass(frozen=True, eq=False)
class Unnamed:
    """A column of text whose name says that it is for a `keyword`, which was not given it."""

    keyword: str  # "subject" or "env"
    column: Column


@dataclass(frozen=True, eq=False)
class Table:
    """Joined and typed, but not yet transformed. Variable names are distinct across groups."""

    groups: dict[str, tuple[Column, ...]]
    environments: tuple[str, ...]
    environment_of: Array  # int32, one per row
    covariates: tuple[Column, ...] = ()  # to adjust for
    account: Account = field(default_factory=Account)
    subject_of: Array | None = None  # int32, one per row; rows that share a number are repeated measures
    sides: tuple[str, ...] = ()  # the two of a contrast
    side_of: Array | None = None  # int8, 0 or 1 for each row
    labels: dict[str, str] = field(default_factory=dict)  # by the variable's name
    environment_noun: str = ""  # what one environment is: "month" or a column's name
    source_name: str = ""
    rows_read: int = 0  # with those that were set aside
    first_ids: tuple[str, ...] = ()  # the cell that would name each row of the first table, its empty rows included
    place_of: Array | None = None  # each row's place in the first table, since a join sorts the rows by id
    ids: tuple[str, ...] = ()  # of the rows, if they have any
    own_units: bool = False  # whether each environment may have measured in its own way
    time_of: Array | None = None  # one per row, if the rows are a series
    unnamed: tuple[Unnamed, ...] = ()

    def __len__(self) -> int:
        return len(self.environment_of)

    @property
    def places(self) -> Array:
        return np.arange(len(self)) if self.place_of is None else self.place_of

    def row_name(self, row: int) -> str:
        return self.ids[row] if self.ids else f"row {self.places[row] + 1:,}"

    def take(self, rows: Array, account: Account) -> "Table":
        """Only these rows. The account says why."""

        def taken(columns: tuple[Column, ...]) -> tuple[Column, ...]:
            return tuple(replace(column, values=column.values[rows]) for column in columns)

        return replace(
            self,
            groups={group: taken(columns) for group, columns in self.groups.items()},
            covariates=taken(self.covariates),
            unnamed=tuple(replace(each, column=taken((each.column,))[0]) for each in self.unnamed),
            environment_of=self.environment_of[rows],
            subject_of=None if self.subject_of is None else self.subject_of[rows],
            side_of=None if self.side_of is None else self.side_of[rows],
            time_of=None if self.time_of is None else self.time_of[rows],
            place_of=self.places[rows],
            ids=tuple(self.ids[row] for row in rows) if self.ids else (),
            account=account,
        )
