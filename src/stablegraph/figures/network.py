"""The strongest links. Every name has a place of its own, so none can cover another."""

from itertools import cycle
from textwrap import fill
from typing import Any

import networkx
import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from stablegraph.data.arrays import Array
from stablegraph.figures.canvas import INK, MUTED, NEGATIVE, POSITIVE, name_rows, plain
from stablegraph.figures.rings import Ring

_STYLES = {1: (POSITIVE, "-", "positive"), -1: (NEGATIVE, "--", "negative"), 0: (MUTED, ":", "no direction")}
_GROUP_COLOURS = (INK, "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#7f3c8d", MUTED)
_GROUP_SHAPES, _NAMED_GROUPS = "os^Dv", 12
_CURVE = np.linspace(0, 1, 60)


def _in_order(source: Array, target: Array) -> list[int]:
    """Connected nodes together, the part with the strongest link first, and linked nodes near each other."""
    network = networkx.Graph(zip(source.tolist(), target.tolist(), strict=True))
    parts = (network.subgraph(part) for part in networkx.connected_components(network))
    return [node for part in parts for node in networkx.utils.cuthill_mckee_ordering(part)]


def draw_groups(ax: Any, source: Array, target: Array, weight: Array, sign: Array, names: Array, groups: Array) -> int:
    """Two groups face each other, and more are one column with arcs. Returns the number of rows."""
    order = _in_order(source, target)
    kinds = sorted(set(groups[order]))
    if len(kinds) == 2:
        columns = [[node for node in order if groups[node] == kind] for kind in kinds]
        rows = max(map(len, columns))
        place = {
            node: (x, (at + 0.5) * rows / len(nodes) - 0.5)
            for x, nodes in enumerate(columns)
            for at, node in enumerate(nodes)
        }
        name_rows(ax, [""] * rows)
        for x, (side, nodes) in enumerate(zip((ax, ax.secondary_yaxis("right")), columns, strict=True)):
            side.set_yticks([place[node][1] for node in nodes], [plain(names[node]) for node in nodes], fontsize=8)
            side.tick_params(length=0)
            side.spines[:].set_visible(False)
            ax.text(
                x,
                1,
                plain(kinds[x]),
                ha=("right", "left")[x],
                va="bottom",
                weight="bold",
                transform=ax.get_xaxis_transform(),
            )
    else:
        order.sort(key=lambda node: (groups[node], names[node]))
        rows, place = len(order), {node: (0, float(at)) for at, node in enumerate(order)}
        name_rows(ax, [f"{names[node]} ({groups[node]})" for node in order])
    longest = max(12, *(abs(place[one][1] - place[other][1]) for one, other in zip(source, target, strict=True)))
    for one, other, size, direction in zip(source, target, weight / weight.max(), sign, strict=True):
        (start_x, start), (end_x, end) = place[one], place[other]
        bulge = 0 if start_x != end_x else (abs(end - start) / longest) ** 0.7 * np.sin(np.pi * _CURVE)
        heights = start + (end - start) * (1 - np.cos(np.pi * _CURVE)) / 2
        colour, dashes, _ = _STYLES[direction]
        ax.plot(
            start_x + (end_x - start_x) * _CURVE + bulge, heights, dashes, color=colour, lw=0.6 + 2.4 * size, alpha=0.8
        )
    ax.scatter(*zip(*place.values(), strict=True), s=16, color=INK, zorder=3, clip_on=False)
    ax.set(xlim=(-0.03, 1.03), xticks=[])
    ax.spines[:].set_visible(False)
    _add_legend(ax, sign, [])
    return rows + 2


def _add_legend(ax: Any, sign: Array, further: list[Line2D]) -> None:
    keys = [
        Line2D([], [], color=c, ls=dashes, label=label) for key, (c, dashes, label) in _STYLES.items() if key in sign
    ]
    options = {"fontsize": 8, "title_fontsize": 8, "frameon": False, "ncols": 4, "bbox_to_anchor": (0.5, 0)}
    ax.legend(handles=further + keys, title="A thicker line is a stronger link", loc="upper center", **options)


def draw_circle(ax: Any, source: Array, target: Array, weight: Array, sign: Array, names: Array, groups: Array) -> int:
    """The whole network on a circle, where each group has an arc, a colour and a shape. Returns the number of rows."""
    order = sorted(_in_order(source, target), key=groups.__getitem__)
    kinds = list(dict.fromkeys(groups[order]))
    seats = np.arange(len(order)) + [kinds.index(groups[node]) for node in order]  # with a gap after each group
    angles = dict(zip(order, np.pi / 2 - 2 * np.pi * (seats + 1) / (len(order) + len(kinds)), strict=True))
    place = {node: np.array([np.cos(angle), np.sin(angle)]) for node, angle in angles.items()}
    for one, other, size, direction in zip(source, target, weight / weight.max(), sign, strict=True):
        # The nearer the ends, the less a chord bends to the centre.
        bend = (place[one] + place[other]) / 2 * (1 - np.linalg.norm(place[one] - place[other]) / 2) ** 1.5
        chord = np.outer((1 - _CURVE) ** 2, place[one]) + np.outer(_CURVE**2, place[other])
        colour, dashes, _ = _STYLES[direction]
        ax.plot(
            *(chord + np.outer(2 * _CURVE * (1 - _CURVE), bend)).T, dashes, color=colour, lw=0.4 + 2.8 * size, alpha=0.7
        )
    keys = []
    for kind, colour, shape in zip(kinds, cycle(_GROUP_COLOURS), cycle(_GROUP_SHAPES)):
        points = np.transpose([place[node] for node in order if groups[node] == kind])
        keys += ax.plot(*points, shape, color=colour, ms=7, zorder=3, label=plain(kind, 24))
    for node, (x, y) in place.items():
        ax.text(
            1.06 * x,
            1.06 * y,
            plain(names[node], 22),
            rotation=np.degrees(angles[node]) + (180 if x < 0 else 0),
            rotation_mode="anchor",
            ha="right" if x < 0 else "left",
            va="center",
            fontsize=min(8, 700 / len(order)),
        )
    reach = 1.15 + 0.03 * min(max(len(names[node]) for node in order), 22)
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    ax.set_axis_off()
    _add_legend(ax, sign, keys[:_NAMED_GROUPS])
    return 28


def draw_bars(ax: Any, names: list[str], counts: Array, measure: str) -> int:
    name_rows(ax, names)
    ax.bar_label(
        ax.barh(range(len(names)), counts, color=POSITIVE), [f"{count:,}" for count in counts], fontsize=8, padding=2
    )
    ax.set_xlabel(measure, fontsize=9)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.tick_params(axis="x", labelsize=8)
    ax.margins(x=0.08)
    return len(names)


def draw_rings(ax: Any, drawn: list[Ring], names: Array) -> int:
    """Two rings side by side, in the pixels of `rings`. Returns the number of rows."""
    width, top, heaviest = 400, 0.0, max(link[2] for ring in drawn for link in ring.links)
    for first in range(0, len(drawn), 2):
        height = drawn[first].height + 20
        for column, ring in enumerate(drawn[first : first + 2]):
            place = {item: (x + (column + 0.5) * width, y + top + height / 2) for item, (x, y) in ring.places.items()}
            for one, other, weight in ring.links:
                ax.plot(
                    *zip(place[one], place[other], strict=True),
                    color=POSITIVE,
                    lw=0.4 + 2.4 * weight / heaviest,
                    alpha=0.8,
                )
            ax.scatter(*zip(*place.values(), strict=True), s=16, color=INK, zorder=3)
            for item, (x, y) in place.items():
                left = ring.places[item][0] < 0
                label = fill(plain(names[item]), 20)
                ax.text(
                    x - 8 if left else x + 8,
                    y,
                    label,
                    ha="right" if left else "left",
                    va="center",
                    fontsize=6.5,
                    in_layout=False,
                )
        top += height
    ax.set(xlim=(0, width * min(len(drawn), 2)), ylim=(top, 0))
    ax.set_axis_off()
    return round(top / 23)
