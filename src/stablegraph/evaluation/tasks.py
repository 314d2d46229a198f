"""The tasks. Each trains every method on one fold, and looks for the hidden items of its test baskets."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from stablegraph.baskets.categories import learn_with_categories
from stablegraph.baskets.completion import MOST_STEPS_TESTED, Queries, hide_steps, hold_out, ranks, testable_steps
from stablegraph.baskets.executor import ThreadExecutor
from stablegraph.baskets.learners.protocol import Learner, as_pipeline_learner
from stablegraph.baskets.learners.stable import Stable
from stablegraph.baskets.local import with_local_graphs
from stablegraph.baskets.pipeline import PipelineLearner, first_stage, graph_alone, graph_for_feed, weights_alone
from stablegraph.baskets.ranker.favourites import empty_carts, favourites, listed_values
from stablegraph.baskets.ranker.fit import dated_by_input, directed_weights, fit_ranker
from stablegraph.data.arrays import Array, offsets, row_indices
from stablegraph.data.baskets import Baskets
from stablegraph.data.categories import Classification
from stablegraph.data.errors import InputError, holding_warnings
from stablegraph.data.frame import Frame
from stablegraph.evaluation import methods, metrics
from stablegraph.evaluation.methods import FLOOR, PERSONAL, SEQUENTIAL_RULES, SHRUNKEN_COSINE
from stablegraph.evaluation.scorecard import NEW_STEP_HIT, RARE_SALES, Rankings
from stablegraph.graph import Graph
from stablegraph.io.feed import OutsideFeed
from stablegraph.model.baskets import BasketModel
from stablegraph.model.ranker import ANONYMOUS, KNOWN
from stablegraph.recommendation.feeds import feed, filled_feed
from stablegraph.recommendation.recommender import Recommender
from stablegraph.recommendation.rules import Eligible
from stablegraph.recommendation.scoring import take_carts
from stablegraph.runtime import progress

Lists = tuple[Array, Array]  # each query's best items, and their scores
Entry = tuple[str, Lists, str]  # a method's name, its lists, and the method that it is a stage of

_HID_A_NEW_ITEM = "of them hid an item that training never saw, which every method misses"


class Results(NamedTuple):
    """Of one fold."""

    rankings: dict[str, Rankings]
    counts: dict[str, int]  # for the account
    parts: Mapping[str, Array] = {}  # masks of the test baskets whose hits get a column of their own
    results_each: Array | None = None  # how many results each test basket has, where that is not one


@dataclass(frozen=True)
class Fold:
    """Learners see only the items of the training baskets, numbered anew."""

    train: Baskets
    tested: Baskets  # over the whole catalogue, as the feeds are
    known: Array  # a mask of the catalogue
    feeds: Mapping[str, OutsideFeed]
    classification: Classification | None
    random: np.random.Generator
    has_environments: bool  # the baskets have several, though training may see one
    local: bool

    @property
    def sales(self) -> Array:
        """How many training baskets have each item of the catalogue."""
        sales = np.zeros(len(self.known), np.int64)
        sales[self.known] = np.bincount(self.train.indices)
        return sales

    def renumbered(self, feed: OutsideFeed) -> OutsideFeed:
        kept = self.known[feed.item] & self.known[feed.recommended]
        number = np.cumsum(self.known) - 1
        return OutsideFeed(number[feed.item[kept]], feed.place[kept], number[feed.recommended[kept]], ())

    def in_catalogue(self, items: Array, k: int) -> Array:
        """Lists of exactly k places, with -1 in an empty one."""
        listed = np.full((len(items), k), -1, np.int32)
        listed[:, : items.shape[1]] = np.append(np.flatnonzero(self.known), -1)[items[:, :k]]
        return listed


def _scoring_model(learner: PipelineLearner, train: Baskets, local: bool = False) -> BasketModel:
    """What `learn` would score carts by, without the evidence."""
    executor = ThreadExecutor(train)
    model = weights_alone(learner, executor)
    if local and isinstance(learner, Stable):
        model = with_local_graphs(model, learner, executor)
    if learner.has_ranker and (train.customers is not None or train.times is not None):
        model = replace(model, ranker=fit_ranker(train, partial(first_stage, learner))[0])
    return model


def _graph_alone(model: BasketModel) -> BasketModel:
    """For ordered carts, that is the directed graph."""
    ranker = model.ranker
    if ranker is None or ranker.order is None:
        return replace(model, ranker=None)
    order = replace(ranker.order, weights=directed_weights())
    return replace(model, ranker=replace(ranker, weights=np.zeros_like(ranker.weights), order=order))


def _listed(recommender: Recommender, fold: Fold, queries: Queries, k: int, personal: bool, local: bool) -> Lists:
    """A `local` cart is scored in its own environment, if training saw that."""
    tested = fold.tested
    customers = np.full(len(tested), -1)
    if personal and tested.customers is not None:
        customers = np.append(recommender.customer_indices(tested.customers.ids), -1)[tested.customer_of]
    if not local:
        return recommender.top(queries.indptr, queries.indices, k, customers=customers)
    items = np.full((len(tested), k), -1, np.int32)
    scores = np.full(items.shape, -np.inf, np.float32)
    for at, environment in enumerate(fold.train.environments.indices(tested.environments.ids).tolist()):
        rows = np.flatnonzero(tested.environment_of == at)
        carts = take_carts(queries.indptr, queries.indices, rows)
        if environment < 0:
            own, own_scores = recommender.top(*carts, k, customers=customers[rows])
        else:
            on_sale = Eligible(recommender.unsold_in(environment))
            own, own_scores = recommender.top(*carts, k, environment, on_sale, customers[rows])
        items[rows, : own.shape[1]] = own
        scores[rows, : own.shape[1]] = own_scores
    return items, scores


def _completions(
    name: str, learner: Learner, fold: Fold, queries: Queries, k: int, notes: list[str]
) -> Iterator[tuple[str, Lists]]:
    """The learner's lists as `learn` and `recommend` would give them, and then those without each of its parts."""
    train = fold.train
    fitted = as_pipeline_learner(learner, train)
    if isinstance(fitted, Graph):
        yield name, _listed(fitted.recommender, fold, queries, k, personal=True, local=False)
        return
    local = fold.local and fitted.centred
    model = _scoring_model(fitted, train, local)
    recommender = Recommender(model)
    yield name, _listed(recommender, fold, queries, k, personal=True, local=local)
    if fitted.has_ranker and (train.customers is not None or train.times is not None):
        if train.steps is None and (model.ranker is None or not model.ranker.weights[[ANONYMOUS, KNOWN]].any()):
            notes.append(f"{name} kept its plain graph for carts: a ranker had too few baskets, or was no better.")
        if train.customers is not None:
            yield f"{name}, no customer", _listed(recommender, fold, queries, k, personal=False, local=local)
        plain = Recommender(_graph_alone(model))
        yield f"{name}, graph alone", _listed(plain, fold, queries, k, personal=False, local=local)
    if local:
        yield f"{name}, not local", _listed(recommender, fold, queries, k, personal=True, local=False)
    if fold.has_environments and fitted.centred:
        pooled = Recommender(_scoring_model(fitted, train.pooled()))
        yield f"{name}, no env", _listed(pooled, fold, queries, k, personal=True, local=False)


def _learned_lists(
    fold: Fold, queries: Queries, learners: Mapping[str, Learner], k: int, notes: list[str]
) -> Iterator[Entry]:
    for name, learner in learners.items():
        with progress.step(f"Testing {name}"):
            for caption, lists in _completions(name, learner, fold, queries, k, notes):
                yield caption, lists, name if caption != name else ""


def _lists(fold: Fold, queries: Queries, learners: Mapping[str, Learner], k: int, notes: list[str]) -> Iterator[Entry]:
    """Every method's lists for these carts."""
    yield from _learned_lists(fold, queries, learners, k, notes)
    for name, outside in fold.feeds.items():
        yield name, methods.feed_scorer(fold.renumbered(outside), fold.train).top(*queries[:2], k), ""
    if fold.tested.customer_of is not None:
        yield PERSONAL, favourites(fold.train, queries, fold.tested.customer_of, k), ""
    yield FLOOR, methods.most_popular(np.bincount(fold.train.indices), queries, k), ""


def complete_carts(fold: Fold, learners: Mapping[str, Learner], k: int, notes: list[str]) -> Results:
    """All but one item of a basket are given."""
    queries = hold_out(fold.tested, np.arange(len(fold.tested)), fold.known, fold.random)
    rankings = {
        name: Rankings.of_ranks(ranks(*lists, queries.hidden), fold.in_catalogue(lists[0], k), part_of)
        # One more than k shows whether a tie runs past the end of the list.
        for name, lists, part_of in _lists(fold, queries, learners, k + 1, notes)
    }
    return Results(rankings, {_HID_A_NEW_ITEM: int((queries.hidden < 0).sum())})


def predict_orders(fold: Fold, learners: Mapping[str, Learner], k: int, notes: list[str]) -> Results:
    """Only the customer is given, and the whole order is hidden."""
    orders = fold.tested.to_scipy()
    rankings = {}
    for name, (items, _), part_of in _lists(fold, empty_carts(len(fold.tested)), learners, k, notes):
        listed = fold.in_catalogue(items, k)
        recall, gain = metrics.recall_and_gain(listed_values(orders, listed), fold.tested.sizes)
        rankings[name] = Rankings(recall, gain, listed, part_of)
    unseen = int((~fold.known[fold.tested.indices]).sum())
    return Results(rankings, {"of their lines have an item that training never saw, which every method misses": unseen})


def _step_baselines(fold: Fold, queries: Queries, k: int) -> Iterator[Entry]:
    """A feed shows the page of the cart's last item."""
    filled = np.diff(queries.indptr) > 0
    last = offsets(filled), queries.indices[queries.indptr[1:][filled] - 1]
    for name, outside in fold.feeds.items():
        yield name, methods.feed_scorer(fold.renumbered(outside), fold.train).top(*last, k), ""
    yield SEQUENTIAL_RULES, methods.sequential_rules(fold.train, last, k), ""
    yield FLOOR, methods.most_popular(np.bincount(fold.train.indices), empty_carts(len(filled)), k), ""


def predict_steps(fold: Fold, learners: Mapping[str, Learner], k: int, notes: list[str]) -> Results:
    """Each step of an ordered basket is hidden in turn, and those before it are given."""
    steps = fold.tested.steps
    assert steps is not None
    hidden = testable_steps(steps)
    source = row_indices(steps.indptr)[hidden]
    queries = hide_steps(steps, hidden, fold.known)
    # Each query takes its basket's customer and environment, and needs none of its lines.
    emptied = replace(fold.tested, indptr=np.zeros_like(steps.indptr), steps=None)
    fold = replace(fold, train=dated_by_input(fold.train), tested=emptied.pick(source))
    entries = chain(_learned_lists(fold, queries, learners, k + 1, notes), _step_baselines(fold, queries, k + 1))
    rankings = {
        name: Rankings.of_ranks(ranks(*lists, queries.hidden), fold.in_catalogue(lists[0], k), part_of)
        for name, lists, part_of in entries
    }
    is_new = np.isin(hidden, steps.firsts())
    counts = {
        "steps tested": len(hidden),
        "of those steps went to an item that was new to the basket": int(is_new.sum()),
        "of those steps went to an item that training never saw, which every method misses": int(
            (queries.hidden < 0).sum()
        ),
        f"steps past a basket's first {MOST_STEPS_TESTED + 1}, not tested": len(steps.indices)
        - len(emptied)
        - len(hidden),
    }
    return Results(rankings, counts, {NEW_STEP_HIT: is_new}, np.bincount(source))


def _own_feeds(fold: Fold, learners: Mapping[str, Learner], k: int) -> Iterator[tuple[str, OutsideFeed, str]]:
    """What `export` writes with `per_item`. For the first `Stable`, also what it writes with `fill`."""

    def numbered(lines: Frame) -> OutsideFeed:
        item, recommended = (fold.tested.items.indices(lines[name]) for name in ("item", "recommended"))
        sold = item >= 0  # an item that only the shop's catalogue has gets no visit
        return OutsideFeed(item[sold], lines["rank"][sold], recommended[sold], ())

    executor = ThreadExecutor(fold.train)
    to_fill = next((name for name, learner in learners.items() if isinstance(learner, Stable)), None)
    if fold.classification is not None and to_fill is None:
        raise InputError("`category` is for the filled pages of stable. Add that to `learners`.")
    for name, learner in learners.items():
        with progress.step(f"Testing {name}"):
            fitted = as_pipeline_learner(learner, fold.train)
            filled = f"{name} (filled)" if name == to_fill else ""
            learn = graph_alone if filled else graph_for_feed
            graph = fitted if isinstance(fitted, Graph) else learn(fitted, executor)
            if filled:
                yield filled, numbered(_filled(graph, executor, fold.classification, k)), ""
            yield name, numbered(feed(graph.model, k)), filled
            if filled and fold.has_environments and not isinstance(fitted, Graph):
                pooled = ThreadExecutor(fold.train.pooled())
                pages = _filled(graph_alone(fitted, pooled), pooled, fold.classification, k)
                yield f"{filled}, no env", numbered(pages), filled


def _filled(graph: Graph, executor: ThreadExecutor, classification: Classification | None, k: int) -> Frame:
    model = graph.model
    if classification is not None:
        model = learn_with_categories(lambda: graph, executor, classification).model
    with holding_warnings():  # the scorecard says how many visits have no page
        return filled_feed(model, k)


def _baseline_feeds(fold: Fold, k: int) -> Iterator[tuple[str, OutsideFeed, str]]:
    sold = np.flatnonzero(fold.known)
    every = np.arange(len(fold.known) + 1)
    yield from ((name, outside, "") for name, outside in fold.feeds.items())
    item, place, recommended, _ = methods.shrunken_cosine(fold.train, k)
    yield SHRUNKEN_COSINE, OutsideFeed(sold[item], place, sold[recommended], ()), ""
    best = methods.most_popular(fold.sales, Queries(every, every[:-1], every[:-1]), k)[0]
    item, place = np.nonzero(best >= 0)
    yield FLOOR, OutsideFeed(item, place + 1, best[item, place], ()), ""


def fill_pages(fold: Fold, learners: Mapping[str, Learner], k: int, notes: list[str]) -> Results:
    """One item of a basket is given, and its page should show a second one."""
    every = np.ones(len(fold.known), bool)
    rankings = {}
    _, given, hidden = hold_out(fold.tested, np.arange(len(fold.tested)), every, fold.random, 1)
    for name, (item, place, recommended, _), part_of in (*_own_feeds(fold, learners, k), *_baseline_feeds(fold, k)):
        pages = np.full((len(every), k), -1, np.int32)
        shown = (place <= k) & fold.known[recommended]
        pages[item[shown], place[shown] - 1] = recommended[shown]
        found = pages[given] == hidden[:, None]
        rank = np.where(found.any(axis=1), found.argmax(axis=1) + 1, np.inf)
        figures = metrics.page_figures(pages, fold.tested)
        rankings[name] = Rankings.of_ranks(rank, pages[given], part_of)._replace(page_figures=figures)
    sales = fold.sales[given]
    rare = (sales > 0) & (sales < RARE_SALES)
    new = sales == 0
    counts = {
        _HID_A_NEW_ITEM: int((~fold.known[hidden]).sum()),
        f"of them gave a rare item, which training saw under {RARE_SALES} times": int(rare.sum()),
        "of them gave a new item, which training never saw": int(new.sum()),
    }
    return Results(rankings, counts, {"rare_hit": rare, "new_hit": new})


TASKS: dict[str, Callable[[Fold, Mapping[str, Learner], int, list[str]], Results]] = {
    "cart": complete_carts,
    "page": fill_pages,
    "next": predict_orders,
    "step": predict_steps,  # what "cart" becomes for ordered baskets
}


def joined(folds: Sequence[Results]) -> tuple[dict[str, Rankings], dict[str, int]]:
    """The rankings and the counts of all folds."""
    first = folds[0]
    rankings = {}
    parts = {name: np.concatenate([fold.parts[name] for fold in folds]) for name in first.parts}
    for method in first.rankings:
        whole = Rankings.of_folds([fold.rankings[method] for fold in folds])
        apart = {name: whole.hit[mask].mean() if mask.any() else np.nan for name, mask in parts.items()}
        rankings[method] = whole._replace(page_figures={**whole.page_figures, **apart})
    return rankings, {caption: sum(fold.counts[caption] for fold in folds) for caption in first.counts}
