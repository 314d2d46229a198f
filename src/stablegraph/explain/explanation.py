"""What `Graph.explain` returns."""

from dataclasses import dataclass
from html import escape
from textwrap import fill

from stablegraph.data.frame import Frame

ROWS_PRINTED = 30
PAGE_TITLE = "Its page, on which only a link has an error rate:"


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """`verdict` is in plain words. `table` has a row per link of a node, or per environment of a pair.

    `page` has an item's best partners, as `export` fills them, with the basis of each.
    """

    subject: str
    verdict: str
    table: Frame
    page: Frame | None = None

    def __repr__(self) -> str:
        text = f"{self.subject}\n\n{fill(self.verdict, 100, break_on_hyphens=False)}"
        text += f"\n\n{self.table!r}" if len(self.table) else ""
        return f"{text}\n\n{PAGE_TITLE}\n{self.page!r}" if self.page else text

    def _repr_html_(self) -> str:
        table = self.table._repr_html_() if len(self.table) else ""
        table += f"<p>{PAGE_TITLE}</p>{self.page._repr_html_()}" if self.page else ""
        return f"<p><b>{escape(self.subject)}</b></p><p>{escape(self.verdict)}</p>{table}"
