"""A few partners for every node, as a shop's product pages need them."""

from collections.abc import Iterable
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError
from stablegraph.data.frame import Frame
from stablegraph.model.base import Model
from stablegraph.model.baskets import BasketModel
from stablegraph.model.pair_tests import LEVEL
from stablegraph.recommendation.rules import Catalogue, barred_items, ranks_within


class Feed(NamedTuple):
    """By node, and then best first."""

    item: Array
    partner: Array
    score: Array


def _first_of_each_family(family_of: Array, item: Array, partner: Array) -> Array:
    """A mask of the partners that lead their family on their page, unless it is the family of the page's item."""
    first = np.zeros(len(item), bool)
    first[np.unique(item.astype(np.int64) * len(family_of) + family_of[partner], return_index=True)[1]] = True
    return np.asarray(first & (family_of[partner] != family_of[item]))


def _strongest(links: Feed, k: int, catalogue: Catalogue | None, barred: Array) -> Feed:
    """Each link serves both its ends."""
    item, partner = np.concatenate([links.item, links.partner]), np.concatenate([links.partner, links.item])
    score = np.tile(links.score, 2)
    order = np.lexsort((partner, -np.abs(score), item))
    order = order[~np.isin(partner[order], barred)]
    if catalogue is not None and catalogue.family_of is not None:
        order = order[_first_of_each_family(catalogue.family_of, item[order], partner[order])]
    order = order[ranks_within(item[order]) <= k]
    return Feed(item[order], partner[order], score[order])


@singledispatch
def _partners(
    model: Model, k: int, fdr: float | None, catalogue: Catalogue | None, barred: Array
) -> tuple[Feed, dict[str, Array]]:
    """The feed, and the evidence that goes beside it."""
    return _strongest(Feed(*model.strongest(None, fdr)), k, catalogue, barred), {}


@_partners.register
def _product_pages(
    model: BasketModel, k: int, fdr: float | None, catalogue: Catalogue | None, barred: Array
) -> tuple[Feed, dict[str, Array]]:
    if model.tests is None and fdr is None:  # as release 1.0 had it: what is recommended for each item alone
        from stablegraph.recommendation.recommender import Recommender, Request

        every, request = np.arange(len(model.vocabulary) + 1), Request(k, None, model.vocabulary.id_column(barred))
        items, scores = Recommender(model).ranked(every, every[:-1], request._replace(catalogue=catalogue))
        return Feed(np.nonzero(items >= 0)[0], items[items >= 0], scores[items >= 0]), {}
    links = Feed(*model.strongest(None, LEVEL if fdr is None else fdr))
    pages = _strongest(Feed(*(column[links.score > 0] for column in links)), k, catalogue, barred)
    figures = model.link_columns(pages.item, pages.partner)
    return pages, {name: figures[name] for name in ("together", "lift", "q_value")}


def feed(
    model: Model, k: int, fdr: float | None = None, catalogue: Catalogue | None = None, exclude: Iterable[object] = ()
) -> Frame:
    if k < 1:
        raise InputError(f"`per_item` must be at least 1, not {k}.")
    names = model.vocabulary if catalogue is None else catalogue.items
    (item, partner, score), evidence = _partners(model, k, fdr, catalogue, barred_items(names, catalogue, exclude))
    columns = {"item": names.id_column(item), "rank": ranks_within(item), "recommended": names.id_column(partner)}
    labels = names.label_columns(item_label=item, recommended_label=partner)
    return Frame(columns | {"score": score} | labels | evidence)
