"""The figure, and the marks that all of them share. A dash or a shape repeats every colour."""

from typing import Any

import matplotlib
from matplotlib.figure import Figure

from stablegraph.explain.names import clipped

POSITIVE, NEGATIVE, MUTED, INK = "#0072b2", "#d55e00", "#8792a0", "#1c2430"
ROW_INCHES = 0.22
_NAME_LENGTH = 44


class TextFigure(Figure):
    """Its text stays text in an SVG or a PDF, so that it can be searched and edited."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context({"svg.fonttype": "none", "pdf.fonttype": 42, "svg.hashsalt": "stablegraph"}):
            super().savefig(*arguments, **options)


def plain(name: str, most: int = _NAME_LENGTH) -> str:
    """A user's text, short enough for an axis, and with no $ that Matplotlib would take for a formula."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return clipped(name, most).replace("$", r"\$")


def name_rows(ax: Any, names: list[str]) -> None:
    """One row for each name, from the top down."""
    ax.set_yticks(range(len(names)), list(map(plain, names)), fontsize=8)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)


def say_empty(ax: Any, text: str) -> int:
    ax.text(0.5, 0.5, text, ha="center", va="center", transform=ax.transAxes)
    ax.set_axis_off()
    return 1
