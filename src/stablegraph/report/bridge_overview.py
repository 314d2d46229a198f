"""What the page of a bridge graph shows."""

from typing import Any, NamedTuple

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.explain.bridge_methods import methods, references
from stablegraph.explain.bridge_question import factor_notice, link_noun, question, replication
from stablegraph.explain.bridges import directions
from stablegraph.explain.names import clipped, distinct_names
from stablegraph.explain.nouns import environment_nouns
from stablegraph.figures.layouts import Link
from stablegraph.model.bridge_evidence import NONE
from stablegraph.model.bridges import BridgeModel
from stablegraph.report.bridge_tables import BridgeTables
from stablegraph.report.charts import Axis, Line, LineChart, line_chart
from stablegraph.report.packing import pack_to_fit

_LINKS_DRAWN = 40
_PATHS_DRAWN = 12
_STRENGTHS_SHOWN, _GROUPS_SHOWN = 10, 12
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
        if model.group_of[first] == model.group_of[second]:
            continue
        left, right = sorted((first, second), key=lambda node: int(model.group_of[node]))
        between.setdefault((model.group_of[left], model.group_of[right]), []).append((left, right, weight))
    drawn = []
    for (one, other), inside in between.items():
        columns = _untangled(inside)
        rows = max(map(len, columns))
        heights = [{node: (at + 0.5) * rows / len(column) for at, node in enumerate(column)} for column in columns]
        drawn.append(Sides((model.groups[one], model.groups[other]), rows, heights[0], heights[1], inside))
    return drawn


def _path_chart(model: BridgeModel, names: Array) -> LineChart | None:
    """The pairs that end with the largest weights, where the path chose the links. More could not all be named."""
    if "fdr" in model.settings or len(model.penalties) < 2 or not model.path.any():
        return None
    path, places, (source, target) = np.nan_to_num(model.path), np.log(model.penalties), model.ends()
    chosen = np.argsort(-np.abs(path[:, -1]), kind="stable")[: min(_PATHS_DRAWN, np.count_nonzero(path[:, -1]))][::-1]
    if not len(chosen):
        return None
    linked = model.undirected()[source[chosen], target[chosen]] != 0
    styles = np.where(linked, directions(model, source[chosen], target[chosen], path[chosen, -1]), "miss")
    labels = [" – ".join(clipped(names[end], 24) for end in (source[at], target[at])) for at in chosen]
    ticks = [(tick, f"{np.exp(tick):.2g}") for tick in np.linspace(places[0], places[-1], 4)]
    return line_chart(Axis(places[0], places[-1], ticks), places, list(map(Line, path[chosen], styles, labels)))


def _title(model: BridgeModel) -> str:
    procedure, groups = model.evidence.procedure, [clipped(group, 30) for group in model.groups]
    if (causes := model.cause_group) is not None:
        cause = groups.pop(causes)
        return f"What in {cause} drives {groups[0] if len(groups) == 1 else f'{len(groups):,} groups'}"
    kind = "Associations" if procedure.given == NONE else "Direct links"
    if len(groups) == 1:
        return f"{kind} among the variables of {groups[0]}"
    named = " and ".join(groups) if len(groups) == 2 else f"{len(groups):,} groups"
    return f"{kind} {'within and ' if procedure.within else ''}between {named}"


def bridge_page(model: BridgeModel) -> dict[str, Any]:
    source, target, signed = model.strongest(None, model.settings.get("fdr"))
    strongest = list(zip(*(part[:_LINKS_DRAWN].tolist() for part in (source, target, signed)), strict=True))
    strength = np.bincount(np.r_[source, target], np.tile(np.abs(signed), 2), len(model.vocabulary))
    leaders: dict[str, list[int]] = {}
    for node in np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)].tolist():
        leaders.setdefault(model.groups[model.group_of[node]], []).append(node)
    leaders = {
        name: leaders[name][:_STRENGTHS_SHOWN] for name in sorted(list(leaders)[:_GROUPS_SHOWN], key=model.groups.index)
    }

    names = distinct_names(model.vocabulary)
    tables = BridgeTables(model, names)
    (packed, held), drawn = pack_to_fit(tables.cut), tables.tables["links"]
    return {
        "title": _title(model),
        "question": question(model),
        "noun": link_noun(model),
        "factor_notice": factor_notice(model).replace("use `", "ask for a run with `").replace("`", ""),
        "replication": replication(model),
        "packed": packed,
        "held": held,
        "names": names,
        "nouns": environment_nouns(model),
        "counts": {name: len(table["source"]) for name, table in tables.tables.items()},
        "look_alikes": sum(map(bool, drawn.get("look_alikes", ()))),
        "strongest": strongest,
        "directions": {frozenset(link[:2]): way for link, way in zip(strongest, drawn["direction"], strict=False)},
        "pair": lambda *ends: frozenset(ends),
        "panels": _side_by_side(model, strongest),
        "path": _path_chart(model, names),
        "strength": strength,
        "leaders": leaders,
        "methods": (paragraph := methods(model)),
        "references": references(paragraph),
    }
