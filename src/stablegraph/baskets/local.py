"""A graph for each environment, and its share of a cart's score. docs/methods/environments.md has the method."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from stablegraph.baskets.completion import gains, hold_out, ranks, standard_score
from stablegraph.baskets.executor import Executor, ThreadExecutor
from stablegraph.baskets.learners.protocol import Learner, name_of
from stablegraph.baskets.learners.stable import Stable
from stablegraph.baskets.pipeline import weights_alone
from stablegraph.data.arrays import Array, SparseRows, row_indices, spaced
from stablegraph.data.baskets import Baskets
from stablegraph.data.errors import InputError, counted
from stablegraph.graph import Graph
from stablegraph.model.baskets import BasketModel, item_graph
from stablegraph.model.local import FEWEST_BASKETS, LocalGraphs
from stablegraph.recommendation.scoring import Scorer
from stablegraph.runtime import progress

_SHARES = 0.0, 0.25, 0.5, 0.75  # that are tried. The shared graph always keeps some, as it alone knows the rare items
_USUAL_SHARE = 0.5  # the best or nearly so in most shops, so another must be clearly better
_LEAST_STANDARD_SCORE = 1.645  # one-sided, at 5%
_HELD_OUT_SHARE = 0.2
# The share is one number, so it is fitted on a bounded part of the data.
_MOST_LINES = 3_000_000
_USUAL_ENVIRONMENTS = 4  # or more, if they are too small to test it
_QUERIES_PER_ENVIRONMENT = 1500
_MOST_DRAWS = 3  # of a hidden item from one basket
_FEWEST_TESTED = 200  # baskets
_K = 10
_ENVIRONMENTS_AT_FULL_WIDTH = 6
_FEWEST_NEIGHBOURS = 30  # these lose about a hundredth of the hits, in half the time


def local_learner(learner: Learner, environment_total: int) -> Stable:
    """The learner, if it can learn local graphs from these baskets."""
    if not isinstance(learner, Stable):
        raise InputError(f"`local` adds to the graph of stable, not to that of {name_of(learner)}. Leave one out.")
    if environment_total < 2:
        raise InputError("`local` needs two or more environments. Name the stores, months or regions with `env`.")
    return learner


def _narrowed(learner: Stable, environments_per_item: float) -> Stable:
    """With many environments most local weights are dropped again, so fewer are worked out."""
    neighbours = max(int(learner.neighbours * _ENVIRONMENTS_AT_FULL_WIDTH / environments_per_item), _FEWEST_NEIGHBOURS)
    return replace(learner, neighbours=min(neighbours, learner.neighbours))


def _local_weights(learner: Stable, executor: Executor, model: BasketModel) -> SparseRows:
    """All the environments' graphs at once: where no two share an item, the learner finds each one's own.

    The executor may lack some of the model's environments.
    """
    counts = model.item_counts
    apart = executor.apart(counts)
    margins = apart.margins()._replace(compared=False)
    learner = _narrowed(learner, len(counts.data) / len(model.vocabulary))
    weights = learner.weigh(apart, margins).weights
    given = row_indices(weights.indptr)
    # Together they keep no more weights than the shared graph has, and keep those that move most carts most.
    importance = np.abs(weights.data) * np.sqrt(counts.data)[given]
    importance[(model.environment_sizes < FEWEST_BASKETS)[counts.indices][given]] = 0
    dropped = len(importance) - int(len(model.weights.data) * margins.item_baskets().sum() / model.item_baskets.sum())
    floor = np.partition(importance, dropped - 1)[dropped - 1] if dropped > 0 else 0
    weights = weights.where(importance > floor)
    return weights._replace(indices=row_indices(counts.indptr)[weights.indices])


def _with_share(model: BasketModel, weights: SparseRows, share: float) -> BasketModel:
    shares = np.where(model.environment_sizes >= FEWEST_BASKETS, share, 0).astype(np.float32)
    return replace(model, local=LocalGraphs(weights, shares))


def _tested_rows(baskets: Baskets, held: Array, random: np.random.Generator) -> dict[int, Array]:
    """For some environments, from the smallest with a graph to the largest, the baskets that hide an item."""
    sizes = np.bincount(baskets.environment_of[~held], minlength=len(baskets.environments))
    by_size = np.argsort(sizes, kind="stable")[np.count_nonzero(sizes < FEWEST_BASKETS) :]
    if not len(by_size):
        return {}
    enough = math.ceil(2 * _FEWEST_TESTED / (_HELD_OUT_SHARE * np.median(sizes[by_size])))
    chosen = spaced(by_size, max(_USUAL_ENVIRONMENTS, enough))
    testable = held & (baskets.sizes > 1)
    tested = {}
    for environment in chosen.tolist():
        rows = random.permutation(np.flatnonzero(testable & (baskets.environment_of == environment)))
        tested[environment] = np.resize(rows, min(_MOST_DRAWS * len(rows), _QUERIES_PER_ENVIRONMENT))
    return tested


def _fitted_share(learner: Stable, baskets: Baskets) -> tuple[float, str]:
    """The share that does best on held-out baskets, and what the account says of that test."""
    random = np.random.default_rng(0)
    held = random.random(len(baskets)) < _HELD_OUT_SHARE
    tested = _tested_rows(baskets, held, random)
    total = sum(len(np.unique(rows)) for rows in tested.values())
    if total < _FEWEST_TESTED:
        return _USUAL_SHARE, "Too few baskets could test that share."
    train = baskets.take(~held)
    model = weights_alone(learner, ThreadExecutor(train))
    every_item = np.ones(len(baskets.items), bool)
    asked = {
        model.environments.index(baskets.environments.ids[environment]): hold_out(baskets, rows, every_item, random)
        for environment, rows in tested.items()
    }
    weights = _local_weights(learner, ThreadExecutor(train.pick(np.isin(train.environment_of, list(asked)))), model)

    def ranks_at(share: float) -> Array:
        scorer = Scorer.of(_with_share(model, weights, share))
        found = []
        for environment, (indptr, indices, hidden) in asked.items():
            lists = scorer.top(indptr, indices, _K + 1, environment, model.unsold_in(environment))
            found.append(ranks(*lists, hidden))
        return np.concatenate(found)

    rank = {share: ranks_at(share) for share in _SHARES}
    best = max(_SHARES, key=lambda share: gains(rank[share], _K).mean())
    lead = gains(rank[best], _K) - gains(rank[_USUAL_SHARE], _K)
    if standard_score(lead, np.concatenate(list(tested.values()))) < _LEAST_STANDARD_SCORE:
        best = _USUAL_SHARE
    return best, (
        f"In {counted(total, 'held-out basket')}, a hidden item was in the top {_K} for "
        f"{np.mean(rank[best] <= _K):.1%}, against {np.mean(rank[0] <= _K):.1%} without them."
    )


def with_local_graphs(model: BasketModel, learner: Stable, executor: Executor) -> BasketModel:
    """The model that the learner made of the executor's baskets, with a graph for each environment where that pays."""
    large = int(np.count_nonzero(model.environment_sizes >= FEWEST_BASKETS))
    why_none = f"no environment has {FEWEST_BASKETS} baskets"
    if large:
        with progress.step("Weighing the local graphs"):
            share, test = _fitted_share(learner, executor.sample(_MOST_LINES))
        why_none = "" if share else "on held-out baskets, the shared graph alone did best"
    if why_none:
        note = f"No local graph was kept: {why_none}. `in_env` still uses what each environment sells."
        return replace(model, account=model.account.extended(note))
    with progress.step("Learning the local graphs"):
        model = _with_share(model, _local_weights(learner, executor, model), share)
    small = len(model.environments) - large
    notes = [f"With `in_env`, the local graphs of {counted(large, 'environment')} give {share:.0%} of a score. {test}"]
    if small:
        notes.append(f"With under {FEWEST_BASKETS} baskets, {counted(small, 'environment')} got no local graph.")
    return replace(model, account=model.account.extended(*notes))


def learn_with_local_graphs(learn_items: Callable[[], Graph], learner: Learner, executor: Executor) -> Graph:
    checked = local_learner(learner, len(executor.environments))
    return Graph(with_local_graphs(item_graph(learn_items().model), checked, executor))
