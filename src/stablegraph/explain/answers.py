"""Why a link is in a graph, or is not. Each kind of model has a module that words it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, counted
from stablegraph.data.frame import Frame
from stablegraph.explain import baskets, bridges
from stablegraph.explain.explanation import Explanation
from stablegraph.explain.subjects import Subject, find_pair, find_subject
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
_NO_ROWS = Frame({"node": np.zeros(0, object)})
PageOf = Callable[[str], Frame]  # by an item's id


def _links(model: Model, node: int, shown: Array | None = None) -> Explanation:
    """`shown` is a mask of the partners that may be listed."""
    row, names = model.undirected()[[node]], model.vocabulary
    order = np.argsort(-np.abs(row.data), kind="stable")
    if isinstance(model, BasketModel) and model.level is not None:
        order = order[model.passing(np.full(len(order), node), row.indices[order], model.level)]
    if shown is not None:
        order = order[shown[row.indices[order]]]
    partners, weights = row.indices[order], row.data[order]
    negative = np.count_nonzero(weights < 0)
    links = counted(len(partners), "link") + (f", {negative:,} of them negative" if negative else "")
    verdict, evidence = _WORDING[type(model)].node(model, node, partners, links)
    table = {"node": names.id_column(partners), **names.label_columns(label=partners)}
    table |= {"weight": np.abs(weights), "sign": np.sign(weights).astype(np.int64)}
    return Explanation(names.title(node), f"{verdict} {model.why_empty}".strip(), Frame(table | evidence))


def _node(model: Model, subject: Subject, page_of: PageOf) -> Explanation:
    if subject.level is not None:
        return _links(subject.level.graph, subject.at, subject.level.named)
    if subject.names is model.vocabulary:
        answer = _links(model, subject.at)
    else:
        answer = Explanation(subject.title, "It has not sold, so it has no links.", _NO_ROWS)
    if not isinstance(model, BasketModel):
        return answer
    if model.categories is not None:
        at = subject.at if subject.names is model.vocabulary else len(model.vocabulary) + subject.at
        if known := [level for level in model.categories.levels if level.category_of[at] >= 0]:
            path = known[-1].graph.vocabulary.ids[known[-1].category_of[at]]
            answer = replace(answer, subject=f"{answer.subject}, in {path}")
    page = page_of(subject.names.ids[subject.at])
    shown = [name for name in ("rank", "recommended", "recommended_label", "score", "basis") if name in page]
    return replace(answer, page=page[shown])


def _pair(model: Model, first: Subject, second: Subject) -> Explanation:
    title = f"{first.title} and {second.title}"
    if first.level is not None:
        words, table = baskets.pair(first.level.graph, first.at, second.at, "categories")
    elif unsold := [subject.title for subject in (first, second) if subject.names is not model.vocabulary]:
        words, table = ("Too little to judge", f"{unsold[0]} has not sold, so they had no chance to meet."), _NO_ROWS
    else:
        words, table = _WORDING[type(model)].pair(model, first.at, second.at)
    return Explanation(title, ". ".join(words), table)


def explain(model: Model, node: object, other: object, page_of: PageOf) -> Explanation:
    names, noun = model.vocabulary, model.noun
    if isinstance(model, BasketModel) and model.categories is not None:
        subjects = [find_subject(model, node)] if other is None else list(find_pair(model, node, other))
    else:
        subjects = [Subject(names, names.find(name, noun)) for name in ([node] if other is None else [node, other])]
    if other is None:
        return _node(model, subjects[0], page_of)
    if subjects[0] == subjects[1]:
        noun = noun if subjects[0].level is None else "category"
        raise InputError(f"'{node}' and '{other}' are the same {noun}. Name it once for its links, or name another.")
    return _pair(model, *subjects)
