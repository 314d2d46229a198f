"""The tables of a page: what they are called, and how their columns are shown."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from stablegraph.data.frame import Frame
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.explain.names import clipped
from stablegraph.model.base import Model
from stablegraph.report.packing import Table, rounded


class Shown(NamedTuple):
    """A column. `form` is count, number, percent, probability, text, environment or interval."""

    key: str
    title: str
    form: str
    meaning: str = ""


def listing(title: str, caption: str, columns: Sequence[Shown], table: Table, total: int, flags: str) -> dict[str, Any]:
    """`total` counts the rows before any were cut, and `flags` are those with which `export` writes them all."""
    filled = [column._asdict() for column in columns if column.key in table]
    return {"title": title, "caption": caption, "columns": filled, "total": total, "flags": flags}


def by_index(frame: Frame, nodes: Vocabulary) -> Table:
    """An exported table with its ends as indices, and without their labels."""
    table = {name: frame[name] for name in frame.columns if not name.endswith("_label")}
    table |= {end: nodes.indices(frame[end]) for end in ("source", "target")}
    return {name: rounded(column) if column.dtype.kind == "f" else column for name, column in table.items()}


def rows_of(table: Table, chosen: Any) -> Table:
    return {name: column[chosen] for name, column in table.items()}


def shown_environments(model: Model) -> list[str]:
    """The page finds an environment by its name, so names are clipped only if they stay distinct."""
    names = [clipped(name, 60) for name in model.environments]
    return names if len(set(names)) == len(names) else list(model.environments)
