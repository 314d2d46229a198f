"""What the page of a bridge graph shows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.explain import bridges as explain_bridges
from stablegraph.model.bridges import BridgeModel
from stablegraph.report.charts import Axis, Line, LineChart, line_chart
from stablegraph.report.lookup import ENVIRONMENTS_SHOWN, PairView, clipped, first_of_each, leading, pack
from stablegraph.report.rings import Link

_LINKS_DRAWN = 40
_PATHS_DRAWN, _PATHS_NAMED = 60, 8
_STRENGTHS_SHOWN, _GROUPS_SHOWN = 10, 12
_MISSES_PER_VARIABLE = 3
_SWEEPS = 8


class Sides(NamedTuple):
    """The links between two groups, which run from the left column to the right."""

    groups: tuple[str, str]
    rows: int
    left: dict[int, float]  # each variable's height, in rows
    right: dict[int, float]
    links: list[Link]


def _untangled(links: list[Link]) -> list[list[int]]:
    """Both columns in order. Connected variables stay together, and each moves to the mean place of its partners."""
    import networkx

    network = networkx.Graph([link[:2] for link in links])
    columns: list[list[int]] = [[], []]
    for part in networkx.connected_components(network):
        sides = [list(dict.fromkeys(int(link[side]) for link in links if link[0] in part)) for side in (0, 1)]
        for sweep in range(_SWEEPS):
            moving, fixed = sides[1 - sweep % 2], sides[sweep % 2]
            moving.sort(
                key={node: float(np.mean([fixed.index(o) for o in network[node]])) for node in moving}.__getitem__
            )
        for column, side in zip(columns, sides, strict=True):
            column += side
    return columns


def _side_by_side(model: BridgeModel, links: list[Link]) -> list[Sides]:
    between: dict[tuple[int, int], list[Link]] = {}
    for first, second, weight in links:
        left, right = sorted((first, second), key=lambda node: int(model.group_of[node]))
        between.setdefault((model.group_of[left], model.group_of[right]), []).append((left, right, weight))
    drawn = []
    for (one, other), inside in between.items():
        columns = _untangled(inside)
        rows = max(map(len, columns))
        heights = [{node: (at + 0.5) * rows / len(column) for at, node in enumerate(column)} for column in columns]
        drawn.append(Sides((model.groups[one], model.groups[other]), rows, heights[0], heights[1], inside))
    return drawn


def _path_chart(model: BridgeModel, links: list[Link]) -> LineChart | None:
    if len(model.penalties) < 2 or not model.path.any():
        return None
    path, places = np.nan_to_num(model.path), np.log(model.penalties)
    chosen = [int(model.locate(np.array(first), np.array(second))) for first, second, _ in links]
    others = [at for at in np.argsort(-np.abs(path).max(axis=1))[:_PATHS_DRAWN] if at not in chosen]
    lines = [Line(path[at], "miss") for at in others]
    for place, (at, (first, second, weight)) in reversed(list(enumerate(zip(chosen, links, strict=True)))):
        named = place < _PATHS_NAMED
        label = " – ".join(clipped(model.vocabulary.ids[end], 28) for end in (first, second)) * named
        lines.append(Line(path[at], ("positive" if weight > 0 else "negative") + " faint" * (not named), label))
    ticks = [(tick, f"{np.exp(tick):.2g}") for tick in np.linspace(places[0], places[-1], 5)]
    return line_chart(Axis(places[0], places[-1], ticks), places, lines)


def _described(model: BridgeModel, first: int, second: int, weight: float) -> PairView:
    scores = explain_bridges.scores_of(model, first, second)
    shown = np.sort(np.argsort(-scores["rows"], kind="stable")[:ENVIRONMENTS_SHOWN])
    headline, reasons = explain_bridges.words(model, first, second, weight)
    values = [None if np.isnan(score) else round(score, 3) for score in scores["score"][shown].tolist()]
    evidence_by_environment = shown.tolist(), values, scores["rows"][shown].tolist()
    weight, unshown = float(f"{weight:.4g}"), len(scores) - len(shown)
    return PairView(first, second, weight, headline, clipped(reasons, 800), *evidence_by_environment, [], unshown)


def _nearest_misses(model: BridgeModel, links: Any) -> Array:
    """(variable, partner) for the recorded pairs of each variable that came nearest to being links."""
    ends = np.column_stack(model.ends())
    if not len(ends):
        return ends
    missed = links[ends[:, 0], ends[:, 1]] == 0
    both_ways = np.concatenate([ends[missed], ends[missed, ::-1]])
    size = np.nan_to_num(np.abs(model.path[missed])).max(axis=1, initial=0)
    nearest: Array = both_ways[first_of_each(both_ways[:, 0], np.tile(size, 2), _MISSES_PER_VARIABLE)]
    return nearest


def bridge_page(model: BridgeModel) -> dict[str, Any]:
    links = model.undirected()
    strongest = list(zip(*(part.tolist() for part in model.strongest(_LINKS_DRAWN)), strict=True))
    strength = abs(links).sum(axis=1)
    leaders: dict[str, list[int]] = {}
    for node in np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)].tolist():
        leaders.setdefault(model.groups[model.group_of[node]], []).append(node)
    leaders = {
        name: leaders[name][:_STRENGTHS_SHOWN] for name in sorted(list(leaders)[:_GROUPS_SHOWN], key=model.groups.index)
    }

    def describe(first: Array, second: Array) -> Iterator[PairView]:
        for one, other, weight in zip(first.tolist(), second.tolist(), links[first, second].tolist(), strict=True):
            yield _described(model, one, other, weight)

    def caption(node: int) -> str:
        return clipped(model.groups[model.group_of[node]])

    shown = np.array([link[:2] for link in strongest], np.int64).reshape(-1, 2)
    extra = np.concatenate([shown, _nearest_misses(model, links)])
    order = leading([*shown.ravel(), *(node for nodes in leaders.values() for node in nodes)], strength)
    return {
        "lookup": pack(model, links, order, extra, describe, caption),
        "link_count": links.nnz // 2,
        "strongest": strongest,
        "panels": _side_by_side(model, strongest),
        "path": _path_chart(model, strongest),
        "strength": strength,
        "leaders": leaders,
    }
