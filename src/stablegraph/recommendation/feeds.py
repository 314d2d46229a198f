"""A few partners for every node, as a shop's product pages need them."""

from functools import singledispatch

import numpy as np

from stablegraph.data.arrays import Array, row_indices
from stablegraph.data.errors import InputError
from stablegraph.data.frame import Frame
from stablegraph.model.base import Model
from stablegraph.model.baskets import BasketModel


@singledispatch
def _partners(model: Model, k: int) -> tuple[Array, Array, Array]:
    """Node, partner and score, by node and then best first."""
    links = model.undirected()
    node = row_indices(links.indptr)
    order = np.lexsort((-np.abs(links.data), node))
    return node, links.indices[order], links.data[order]


@_partners.register
def _recommended(model: BasketModel, k: int) -> tuple[Array, Array, Array]:
    from stablegraph.recommendation.recommender import Recommender

    every = np.arange(len(model.vocabulary) + 1)
    items, scores = Recommender(model).top(every, every[:-1], k)
    return np.nonzero(items >= 0)[0], items[items >= 0], scores[items >= 0]


def feed(model: Model, k: int) -> Frame:
    if k < 1:
        raise InputError(f"`per_item` must be at least 1, not {k}.")
    item, partner, score = _partners(model, k)
    rank = np.arange(1, len(item) + 1) - np.searchsorted(item, item)
    item, rank, partner, score = (column[rank <= k] for column in (item, rank, partner, score))
    names = model.vocabulary
    columns = {"item": names.id_column(item), "rank": rank, "recommended": names.id_column(partner), "score": score}
    return Frame(columns | names.label_columns(item_label=item, recommended_label=partner))
