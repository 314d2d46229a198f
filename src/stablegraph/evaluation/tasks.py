"""The two tasks. Each trains every method on one fold, and ranks the hidden items of its test baskets."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stablegraph.baskets.completion import Queries, hold_out, ranks
from stablegraph.baskets.executor import ThreadExecutor
from stablegraph.baskets.learners.protocol import Learner, as_pipeline_learner
from stablegraph.baskets.pipeline import first_stage, graph_alone
from stablegraph.data.account import Account
from stablegraph.data.arrays import Array
from stablegraph.data.baskets import Baskets
from stablegraph.evaluation import methods, metrics
from stablegraph.evaluation.methods import FLOOR, PERSONAL
from stablegraph.evaluation.scorecard import Rankings
from stablegraph.graph import Graph
from stablegraph.io.feed import OutsideFeed
from stablegraph.recommendation.feeds import feed
from stablegraph.runtime import progress

Lists = tuple[Array, Array]  # each query's best items, and their scores


@dataclass(frozen=True)
class Fold:
    """Learners see only the items of the training baskets, numbered anew."""

    train: Baskets
    tested: Baskets  # over the whole catalogue
    known: Array  # a mask of the catalogue
    queries: Queries
    feeds: Mapping[str, OutsideFeed]

    @classmethod
    def of(
        cls,
        train: Baskets,
        tested: Baskets,
        feeds: Mapping[str, OutsideFeed],
        most_given: int,
        random: np.random.Generator,
    ) -> Self:
        known = np.bincount(train.indices, minlength=len(train.items)) > 0
        queries, number = hold_out(tested, np.arange(len(tested)), known, random, most_given), np.cumsum(known) - 1

        def renumbered(feed: OutsideFeed) -> OutsideFeed:
            kept = known[feed.item] & known[feed.recommended]
            return OutsideFeed(number[feed.item[kept]], feed.place[kept], number[feed.recommended[kept]], ())

        train = replace(train.keep_items(known), account=Account())
        return cls(train, tested, known, queries, {name: renumbered(feed) for name, feed in feeds.items()})

    def in_catalogue(self, items: Array, k: int) -> Array:
        """Lists of exactly k places, with -1 in an empty one."""
        listed = np.full((len(items), k), -1, np.int32)
        listed[:, : items.shape[1]] = np.append(np.flatnonzero(self.known), -1)[items[:, :k]]
        return listed


def _completions(name: str, learner: Learner, fold: Fold, k: int, notes: list[str]) -> Iterator[tuple[str, Lists]]:
    """The learner's lists as `learn` and `recommend` would give them, and then those of its parts."""
    train, carts, customers = fold.train, (fold.queries.indptr, fold.queries.indices, k), fold.tested.customer_of
    fitted = as_pipeline_learner(learner, train)
    if isinstance(fitted, Graph):
        if customers is not None and train.customers is not None:
            customers = np.append(fitted.recommender.customer_indices(train.customers.ids), -1)[customers]
        yield name, fitted.recommender.top(*carts, customers=customers)
        return
    scorer = first_stage(fitted, train)
    plain = scorer.top(*carts)
    if not fitted.has_ranker or (customers is None and train.times is None):
        yield name, plain
        return
    from stablegraph.baskets.ranker.fit import fit_ranker
    from stablegraph.recommendation.ranker.reranker import Reranker

    ranker = fit_ranker(train, lambda earlier: first_stage(fitted, earlier))[0]
    if ranker is None:
        notes.append(f"{name} kept its plain graph: training had too few baskets for a ranker, or it was no better.")
    reranker = ranker and Reranker(scorer, ranker)
    yield name, reranker.top(*carts, customers=customers) if reranker else plain
    if customers is not None:
        yield f"{name}, no customer", reranker.top(*carts) if reranker else plain
    yield f"{name}, graph alone", plain


def complete_carts(fold: Fold, learners: Mapping[str, Learner], k: int, notes: list[str]) -> dict[str, Rankings]:
    """All but one item of a basket are given."""
    queries, rankings = fold.queries, {}
    depth = k + 1  # one more shows whether a tie runs past the end of the list

    def record(name: str, lists: Lists, part_of: str = "") -> None:
        rankings[name] = Rankings(ranks(*lists, queries.hidden), fold.in_catalogue(lists[0], k), part_of)

    for name, learner in learners.items():
        with progress.step(f"Testing {name}"):
            for caption, lists in _completions(name, learner, fold, depth, notes):
                record(caption, lists, name if caption != name else "")
    for name, outside in fold.feeds.items():
        record(name, methods.feed_scorer(outside, fold.train).top(queries.indptr, queries.indices, depth))
    if fold.tested.customer_of is not None:
        record(PERSONAL, methods.personal_frequency(fold.train, queries, fold.tested.customer_of, depth))
    record(FLOOR, methods.most_popular(np.bincount(fold.train.indices), queries, depth))
    return rankings


def _own_pages(learner: Learner, train: Baskets, k: int) -> OutsideFeed:
    """What `export` writes with `per_item`."""
    fitted = as_pipeline_learner(learner, train)
    graph = fitted if isinstance(fitted, Graph) else graph_alone(fitted, ThreadExecutor(train))
    lines = feed(graph.model, k)
    return OutsideFeed(train.items.indices(lines["item"]), lines["rank"], train.items.indices(lines["recommended"]), ())


def fill_pages(fold: Fold, learners: Mapping[str, Learner], k: int, notes: list[str]) -> dict[str, Rankings]:
    """One item of a basket is given, and its page should show a second one."""
    train, queries, feeds = fold.train, fold.queries, {}
    for name, learner in learners.items():
        with progress.step(f"Testing {name}"):
            feeds[name] = _own_pages(learner, train, k)
    pages_of = {}
    for name, (item, place, recommended, _) in (feeds | dict(fold.feeds)).items():
        pages_of[name], shown = np.full((len(train.items), k), -1), place <= k
        pages_of[name][item[shown], place[shown] - 1] = recommended[shown]
    every = np.arange(len(train.items) + 1)
    pages_of[FLOOR] = methods.most_popular(np.bincount(train.indices), Queries(every, every[:-1], every[:-1]), k)[0]
    rankings, has_page = {}, np.diff(queries.indptr) > 0
    for name, pages in pages_of.items():
        listed, in_catalogue = np.full((len(has_page), k), -1), np.full((len(fold.known), k), -1)
        listed[has_page], in_catalogue[fold.known] = pages[queries.indices], fold.in_catalogue(pages, k)
        found = (listed == queries.hidden[:, None]) & (listed >= 0)
        rank = np.where(found.any(axis=1), found.argmax(axis=1) + 1, np.inf)
        rankings[name] = Rankings(
            rank, fold.in_catalogue(listed, k), "", metrics.page_figures(in_catalogue, fold.tested)
        )
    return rankings


# Each task, and the most items of a test basket that it gives.
TASKS: dict[str, tuple[Callable[[Fold, Mapping[str, Learner], int, list[str]], dict[str, Rankings]], int]] = {
    "cart": (complete_carts, -1),
    "page": (fill_pages, 1),
}
