"""What `Graph.explain` returns."""

from dataclasses import dataclass
from html import escape
from textwrap import fill

from stablegraph.data.frame import Frame

ROWS_PRINTED = 30


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """`verdict` is in plain words. `table` has a row per link of a node, or per environment of a pair."""

    subject: str
    verdict: str
    table: Frame

    def __repr__(self) -> str:
        text = f"{self.subject}\n\n{fill(self.verdict, 100, break_on_hyphens=False)}"
        return f"{text}\n\n{self.table!r}" if len(self.table) else text

    def _repr_html_(self) -> str:
        table = self.table._repr_html_() if len(self.table) else ""
        return f"<p><b>{escape(self.subject)}</b></p><p>{escape(self.verdict)}</p>{table}"
