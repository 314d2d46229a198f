"""What is drawn of a bridge graph."""

from typing import Any

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError
from stablegraph.explain import bridges
from stablegraph.explain.bridge_question import link_noun
from stablegraph.explain.names import clipped
from stablegraph.figures.canvas import plain, say_empty
from stablegraph.figures.intervals import Estimates
from stablegraph.figures.network import draw_bars, draw_circle, draw_groups
from stablegraph.model.bridge_evidence import NONE
from stablegraph.model.bridges import BridgeModel

_LINKS, _ARCS = 40, 20  # with more than two groups links are arcs, which tangle sooner
_CHORDS, _HUBS = 80, 20


def links(model: BridgeModel) -> tuple[Array, Array, Array]:
    return model.strongest(None, model.settings.get("fdr"))


def network(ax: Any, model: BridgeModel, names: Array, top: int | None) -> tuple[str, int]:
    every, procedure, noun = links(model), model.evidence.procedure, link_noun(model)
    if not len(every[0]):
        return f"The {noun}s", say_empty(ax, f"No {noun} holds.")
    if model.cause_group is not None:
        return _hubs(ax, model, names, top or _HUBS)
    most = top or (_CHORDS if procedure.within else _LINKS if len(model.groups) == 2 else _ARCS)
    source, target, signed = (column[:most] for column in every)
    kind = "associations" if procedure.given == NONE else "direct links"
    title = f"The {most} strongest of {len(every[0]):,} {kind}" if len(every[0]) > most else f"The {kind}"
    signs = np.sign(signed) * model.has_direction(source, target)
    groups = np.array(model.groups, object)[model.group_of]
    draw = draw_circle if procedure.within else draw_groups
    return title, draw(ax, source, target, np.abs(signed), signs, names, groups)


def _hubs(ax: Any, model: BridgeModel, names: Array, most: int) -> tuple[str, int]:
    every = model.hubs(model.settings["fdr"])
    hubs = every[:most]
    rows = [
        clipped(names[hub.node], 26) + (f" (and {len(hub.look_alikes)} like it)" if hub.look_alikes else "")
        for hub in hubs
    ]
    cut = f": the {most} largest of {len(every):,}" if len(every) > most else ""
    title = f"The hubs of {plain(model.evidence.procedure.given)}{cut}"
    return title, draw_bars(ax, rows, np.array([len(hub.outcomes) for hub in hubs]), "Outcomes linked")


def node(model: BridgeModel, variable: int, partners: Array, names: Array) -> Estimates:
    columns = model.link_columns(np.full(len(partners), variable), partners)
    if "partial_r" in columns and np.isfinite(columns["partial_r"]).any():
        rows = [
            f"{name} (no direction)" if np.isnan(r) else name
            for name, r in zip(names[partners], columns["partial_r"], strict=True)
        ]
        return Estimates(rows, columns["partial_r"], columns["low"], columns["high"], _measure(model))
    weights, unknown = model.undirected()[[variable]].toarray()[0, partners], np.full(len(partners), np.nan)
    return Estimates(list(names[partners]), weights, unknown, unknown, "Weight")


def pair(model: BridgeModel, first: int, second: int, most: int) -> tuple[Estimates, str]:
    (headline, _), table = bridges.pair(model, first, second)
    if not len(table):
        raise InputError("The model keeps no scores by environment for this pair. explain says what it knows.")
    at = np.sort(np.argsort(-table["rows"], kind="stable")[:most])
    scores, rows = table["score"][at].astype(float), table["rows"][at]
    independent = not model.evidence.procedure.subjects
    margins = 1.96 / np.sqrt(np.where(independent & (rows > 3), rows - 3, np.nan))  # Fisher's, for independent rows
    with np.errstate(divide="ignore", invalid="ignore"):
        low, high = np.tanh(np.arctanh(scores) + np.array([[-1], [1]]) * margins)
    names = [f"{name} ({count:,} rows)" for name, count in zip(table["environment"][at], rows, strict=True)]
    return Estimates(names, scores, low, high, _measure(model)), headline


def _measure(model: BridgeModel) -> str:
    return "Correlation" if model.evidence.procedure.given == NONE else "Partial correlation"
