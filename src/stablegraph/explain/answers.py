"""Why a link is in a graph, or is not. Each kind of model has a module that words it."""

from typing import Any, Protocol

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, counted
from stablegraph.data.frame import Frame
from stablegraph.explain import baskets, bridges
from stablegraph.explain.explanation import Explanation
from stablegraph.model.base import Model
from stablegraph.model.baskets import BasketModel
from stablegraph.model.bridges import BridgeModel


class _Wording(Protocol):
    """What the module of each kind of model provides."""

    def pair(self, model: Any, first: int, second: int, /) -> tuple[tuple[str, str], Frame]:
        """A headline and its reason, and the table of evidence."""

    def node(self, model: Any, node: int, partners: Array, links: str, /) -> tuple[str, dict[str, Array]]:
        """A few sentences, and columns of evidence on the partners. `links` counts them in words."""


_WORDING: dict[type[Model], _Wording] = {BasketModel: baskets, BridgeModel: bridges}


def _node(model: Model, node: int) -> Explanation:
    row, names = model.undirected()[[node]], model.vocabulary
    order = np.argsort(-np.abs(row.data), kind="stable")
    partners, weights = row.indices[order], row.data[order]
    negative = np.count_nonzero(weights < 0)
    links = counted(len(partners), "link") + (f", {negative:,} of them negative" if negative else "")
    verdict, evidence = _WORDING[type(model)].node(model, node, partners, links)
    table = {"node": names.id_column(partners), **names.label_columns(label=partners)}
    table |= {"weight": np.abs(weights), "sign": np.sign(weights).astype(np.int64)}
    return Explanation(names.title(node), f"{verdict} {model.why_empty}".strip(), Frame(table | evidence))


def explain(model: Model, node: object, other: object = None) -> Explanation:
    names, noun = model.vocabulary, model.noun
    first = names.find(node, noun)
    if other is None:
        return _node(model, first)
    second = names.find(other, noun)
    if first == second:
        raise InputError(f"'{node}' and '{other}' are the same {noun}. Name it once for its links, or name another.")
    words, table = _WORDING[type(model)].pair(model, first, second)
    return Explanation(f"{names.title(first)} and {names.title(second)}", ". ".join(words), table)
