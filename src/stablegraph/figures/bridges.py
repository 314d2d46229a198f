"""What is drawn of a bridge graph."""

from typing import Any

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError
from stablegraph.explain import bridges
from stablegraph.explain.directions import directions
from stablegraph.figures.canvas import say_empty
from stablegraph.figures.intervals import Estimates
from stablegraph.figures.network import draw_groups
from stablegraph.model.bridges import BridgeModel

_LINKS, _ARCS = 40, 20  # with more than two groups links are arcs, which tangle sooner


def links(model: BridgeModel) -> tuple[Array, Array, Array]:
    return model.strongest(None, model.settings.get("fdr"))


def network(ax: Any, model: BridgeModel, names: Array) -> tuple[str, int]:
    every, most = links(model), _LINKS if len(model.groups) == 2 else _ARCS
    source, target, signed = (column[:most] for column in every)
    title = f"The {most} strongest of {len(every[0]):,} links" if len(every[0]) > most else "The direct links"
    if not len(source):
        return title, say_empty(ax, "No link holds.")
    signs = np.sign(signed) * (directions(model, source, target, np.sign(signed)) != "none")
    groups = np.array(model.groups, object)[model.group_of]
    return title, draw_groups(ax, source, target, np.abs(signed), signs, names, groups)


def node(model: BridgeModel, variable: int, partners: Array, names: Array) -> Estimates:
    columns = model.link_columns(np.full(len(partners), variable), partners)
    if "partial_r" in columns and np.isfinite(columns["partial_r"]).any():
        rows = [
            f"{name} (no direction)" if np.isnan(r) else name
            for name, r in zip(names[partners], columns["partial_r"], strict=True)
        ]
        return Estimates(rows, columns["partial_r"], columns["low"], columns["high"], "Partial correlation")
    weights, unknown = model.undirected()[[variable]].toarray()[0, partners], np.full(len(partners), np.nan)
    return Estimates(list(names[partners]), weights, unknown, unknown, "Weight")


def pair(model: BridgeModel, first: int, second: int, most: int) -> tuple[Estimates, str]:
    (headline, _), table = bridges.pair(model, first, second)
    if not len(table):
        raise InputError("The model keeps no scores by environment for this pair. explain says what it knows.")
    at = np.sort(np.argsort(-table["rows"], kind="stable")[:most])
    scores, rows = table["score"][at].astype(float), table["rows"][at]
    independent = model.evidence is None or not model.evidence.procedure.subjects
    margins = 1.96 / np.sqrt(np.where(independent & (rows > 3), rows - 3, np.nan))  # Fisher's, for independent rows
    with np.errstate(divide="ignore", invalid="ignore"):
        low, high = np.tanh(np.arctanh(scores) + np.array([[-1], [1]]) * margins)
    names = [f"{name} ({count:,} rows)" for name, count in zip(table["environment"][at], rows, strict=True)]
    return Estimates(names, scores, low, high, "Partial correlation"), headline
