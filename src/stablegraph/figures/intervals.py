"""Estimates with their intervals, one to a row."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from stablegraph.data.arrays import Array
from stablegraph.figures.canvas import INK, MUTED, NEGATIVE, POSITIVE, name_rows


class Estimates(NamedTuple):
    names: list[str]
    value: Array
    low: Array  # NaN where there is no interval
    high: Array
    measure: str
    is_ratio: bool = False  # 1 means no link, and the scale is logarithmic
    campaign: Array | None = None
    earlier: Array | None = None  # another cohort's values


def draw_intervals(ax: Any, estimates: Estimates) -> int:
    """Returns the number of rows."""
    names, value, low, high, measure, is_ratio, campaign, earlier = estimates
    rows, marked = np.arange(len(names)), np.zeros(len(names), bool) if campaign is None else campaign
    name_rows(ax, names)
    if is_ratio:
        ends = np.r_[value, low, high, 1]
        ends = ends[np.isfinite(ends) & (ends > 0)]
        floor, ceiling = max(ends.min(), min(value[value > 0].min(initial=1), 1) / 20) / 1.3, ends.max() * 1.3
        ax.set(xscale="log", xlim=(floor, ceiling))
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if ceiling / floor < 500 else (1,)))
        ax.xaxis.set(major_formatter=FuncFormatter(lambda tick, _: f"{tick:g}"), minor_formatter=NullFormatter())
        low, zero = np.maximum(low, floor), value == 0
        ax.scatter(
            np.full(zero.sum(), floor * 1.05),
            rows[zero],
            marker="<",
            color=MUTED,
            clip_on=False,
            label="never met" if zero.any() else None,
        )
    ax.axvline(int(is_ratio), color=MUTED, lw=0.8)
    ax.hlines(rows, low, high, color=INK, lw=1)
    ax.scatter(value[~marked], rows[~marked], s=22, color=POSITIVE, zorder=3, label=None if earlier is None else "this")
    if earlier is not None:
        ax.scatter(earlier, rows, s=26, marker="D", color="none", edgecolors=NEGATIVE, zorder=4, label="earlier")
    if marked.any():
        ax.scatter(value[marked], rows[marked], s=34, marker="D", color=NEGATIVE, zorder=3, label="campaign")
    if ax.get_legend_handles_labels()[0]:
        ax.legend(
            title=None if earlier is None else "Cohort",
            title_fontsize=8,
            fontsize=8,
            frameon=False,
            loc="upper left",
            bbox_to_anchor=(1, 1),
        )
    ax.set_xlabel(measure + ", with its 95% interval" * bool(np.isfinite(high).any()), fontsize=9)
    ax.tick_params(axis="x", labelsize=8)
    return len(names)
