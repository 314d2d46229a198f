"""The 109th Senate by the published protocol: the `paper` objective, at the penalty where over 15 links are active.

python benchmarks/bridge_senate.py [PICTURE.png]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

import stablegraph as sg

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "senate109"
PARTIES = {"Democrat": "#2166ac", "Republican": "#b2182b"}
SIGNS = {1: ("#1b7837", "-", "vote together"), -1: ("#8c8c8c", "--", "vote against each other")}


def fit(**rule) -> sg.Graph:
    return sg.bridge(DATA / "table.csv", DATA / "groups.csv", objective="paper", **rule)


def by_the_protocol() -> sg.Graph:
    """The path brackets the penalty, and bisection finds the highest that leaves more than 15 links."""
    evidence = fit(links=16).model
    stop = np.argmax(np.count_nonzero(evidence.path, axis=0) > 15)
    high, low = evidence.penalties[stop - 1 : stop + 1]
    for _ in range(8):
        middle = (high + low) / 2
        high, low = (high, middle) if len(fit(penalty=middle).links()) > 15 else (middle, low)
    return fit(penalty=low)


def draw(graph: sg.Graph, path: str) -> None:
    links = [
        {**link, link["source_group"]: link["source"], link["target_group"]: link["target"]} for link in graph.links()
    ]
    # Each connected cluster stays together, which leaves few lines crossing.
    ordered, waiting = [], list(links)
    while waiting:
        touching = (link for link in waiting if any(link[p] == done[p] for done in ordered for p in PARTIES))
        ordered.append(next(touching, waiting[0]))
        waiting.remove(ordered[-1])
    figure = Figure(figsize=(7.5, 5.2), layout="constrained")
    axes, height = figure.subplots(), {}
    for side, (party, colour) in enumerate(PARTIES.items()):
        names = list(dict.fromkeys(link[party] for link in ordered))
        height |= dict(zip(names, np.linspace(1, 0, len(names)), strict=True))
        edge = {"x": -0.04, "ha": "right"} if side == 0 else {"x": 1.04, "ha": "left"}
        axes.text(y=1.07, s=f"{party}s", color=colour, weight="bold", **edge)
        axes.scatter([side] * len(names), [height[name] for name in names], color=colour, zorder=3)
        for name in names:
            axes.text(y=height[name], s=name, va="center", size=9, **edge)
    for link in links:
        colour, style, _ = SIGNS[link["sign"]]
        width = 0.7 + 5 * link["weight"] / links[0]["weight"]
        axes.plot([0, 1], [height[link[party]] for party in PARTIES], color=colour, linestyle=style, linewidth=width)
    keys = [Line2D([], [], color=colour, linestyle=style, label=label) for colour, style, label in SIGNS.values()]
    figure.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False)
    axes.set(xlim=(-0.6, 1.6), ylim=(-0.05, 1.12))
    axes.axis("off")
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    senate = by_the_protocol()
    print(f"{len(senate.links())} links at penalty {senate.settings['penalty']:.3f}")
    for link in senate.links():
        print(f"{link['source']:20} {link['target']:20} {link['sign'] * link['weight']:+.3f}")
    if sys.argv[1:]:
        draw(senate, sys.argv[1])
