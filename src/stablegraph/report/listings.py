"""The tables of a page: what they are called, and how their columns are shown.

A download has all of a table's columns, shown or not, except those whose name starts with an underscore.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.frame import Frame
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.explain.names import clipped
from stablegraph.model.base import Model
from stablegraph.model.bundles import MEMBER_COLUMNS
from stablegraph.report.packing import Table, rounded

_ENDS = ("source", "target", "node", *MEMBER_COLUMNS)  # the columns that say what a row is about
_LONGEST_REASONS = 1500


class Shown(NamedTuple):
    """A column. `form` is one of the FORMS in templates/script/elements.js."""

    key: str
    title: str
    form: str
    meaning: str = ""
    words: Sequence[str] = ()  # what the numbers of a coded column stand for


class Subset(NamedTuple):
    """The rows that have this value in a column. A reader can choose to see only those."""

    title: str
    key: str
    value: int | str

    @property
    def id(self) -> str:
        return f"{self.key.lstrip('_')}-{self.value}"


class Listing(NamedTuple):
    title: str
    caption: str
    columns: Sequence[Shown]
    flags: str  # with which `export` writes all its rows
    subsets: Sequence[Subset] = ()

    def described(self, table: Table, total: int) -> dict[str, Any]:
        """`total` counts the rows before any were cut."""
        return self._asdict() | {
            "columns": [column._asdict() for column in self.columns],
            "subsets": [subset._asdict() | {"id": subset.id} for subset in self.subsets],
            "ends": [key for key in _ENDS if key in table],
            "total": total,
        }


def unlabelled(frame: Frame) -> dict[str, Array]:
    columns = {name: frame[name] for name in frame.columns if not name.endswith("label")}
    return {name: rounded(column) if column.dtype.kind == "f" else column for name, column in columns.items()}


def by_index(frame: Frame, nodes: Vocabulary) -> dict[str, Array]:
    """An exported table with its nodes as indices, of which -1 is an empty cell."""
    return unlabelled(frame) | {end: nodes.indices(frame[end]) for end in _ENDS if end in frame}


def length(table: Table) -> int:
    return len(next(iter(table.values())))


def rows_of(table: Table, chosen: Any) -> Table:
    return {name: column[chosen] for name, column in table.items()}


def node_columns(table: Table) -> dict[str, Array]:
    """The ends of a link between categories are text, and no nodes."""
    return {key: table[key] for key in (*_ENDS, "hub") if key in table and table[key].dtype != object}


def among(table: Table, held: Array) -> Array:
    """A mask of the rows all of whose nodes are `held`."""
    kept = np.ones(length(table), bool)
    for nodes in node_columns(table).values():
        kept &= held[nodes] | (nodes < 0)
    return kept


def renumbered(tables: dict[str, Table], held: Array) -> dict[str, Table]:
    """With each node numbered among those that are `held`."""
    number = np.append(np.cumsum(held) - 1, -1)
    return {
        name: {**table, **{key: number[nodes] for key, nodes in node_columns(table).items()}}
        for name, table in tables.items()
    }


def worded(tables: Iterable[Table], most: int, words: Callable[[int, int], tuple[str, str]]) -> Table:
    """The headline and the reasons that `explain` gives for the first pairs of each table."""
    ends = (zip(table["source"][:most].tolist(), table["target"][:most].tolist(), strict=True) for table in tables)
    pairs = list(dict.fromkeys(pair for own in ends for pair in own))
    source, target = np.array(pairs, np.int64).reshape(-1, 2).T
    headline, reasons = np.array([words(*pair) for pair in pairs], object).reshape(-1, 2).T
    reasons = np.array([clipped(text, _LONGEST_REASONS) for text in reasons], object)
    return {"source": source, "target": target, "headline": headline, "reasons": reasons}


def shown_environments(model: Model) -> list[str]:
    """The page finds an environment by its name, so names are clipped only if they stay distinct."""
    names = [clipped(name, 60) for name in model.environments]
    return names if len(set(names)) == len(names) else list(model.environments)
