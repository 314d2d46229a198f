"""Learning an item graph: count, let the learner weigh the links, and test them."""

import math
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from stablegraph.baskets.bundles.search import find_bundles
from stablegraph.baskets.counting.excess import Moments, frequent_and_vetoed
from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.counting.rows import transposed
from stablegraph.baskets.evidence.plan import Chosen, plan_tests
from stablegraph.baskets.evidence.scan import Scanned, scan_pairs
from stablegraph.baskets.evidence.verdicts import gather_evidence
from stablegraph.baskets.executor import Executor, ThreadExecutor
from stablegraph.baskets.first_run import compiling_ahead
from stablegraph.data.arrays import Array, SparseRows, offsets, row_indices
from stablegraph.data.baskets import Baskets
from stablegraph.data.errors import InputError, warn
from stablegraph.graph import Graph
from stablegraph.model.baskets import BasketModel, popularity
from stablegraph.runtime.memory import return_free_memory

if TYPE_CHECKING:
    from stablegraph.recommendation.scoring import Scorer

_NO_BUNDLES = "No bundles were looked for, as some item is in more baskets than one task of the cluster can hold."
_COUNTS_HINT = "See the plain counts with `learner=Cooccurrence()`."
# Every pair of this many best sellers is recorded, or of fewer if their counts by environment would pass the budget.
_BEST_SELLERS, _BEST_SELLER_COUNTS = 200, 250_000


class Weighed(NamedTuple):
    """A learner's weights, and what it found on the way."""

    weights: SparseRows
    notes: tuple[str, ...] = ()
    frequent: SparseRows | None = None  # each item's most frequent partners
    vetoes: Array | None = None  # rows of item, partner and environment
    incoming: SparseRows | None = None  # the transpose of the weights


@dataclass(frozen=True)
class PipelineLearner(ABC):
    """One of our learners: its fields are its settings, and `weigh` is its mathematics."""

    name: ClassVar[str]
    on_cluster: ClassVar[bool] = False  # it never asks the executor for all the baskets
    centred: ClassVar[bool] = False  # its weights predict departures from popularity, so scores add that back

    @property
    def has_ranker(self) -> bool:
        """The ranker's features take a score for a share of baskets, which only centred weights predict."""
        return self.centred

    @abstractmethod
    def weigh(self, executor: Executor, margins: Margins) -> Weighed: ...

    def fit(self, baskets: Any, **columns: Any) -> Graph:
        """Learn an item graph.

        Parameters
        ----------
        baskets : Baskets, path or data frame
            What `read_baskets` returned, or anything that it reads.
        **columns
            The keywords of `read_baskets`.
        """
        from stablegraph.io.baskets.reader import as_baskets

        return run_pipeline(self, ThreadExecutor(as_baskets(baskets, **columns)))

    def _check_at_least(self, **bounds: float) -> None:
        for setting in (field for field in fields(self) if field.name in bounds):
            value, least, whole = getattr(self, setting.name), bounds[setting.name], setting.type is int
            if not isinstance(value, Integral if whole else Real) or not least <= float(value) < math.inf:
                kind = "whole number" if whole else "number"
                raise InputError(f"{setting.name} must be a {kind} of at least {least}, not {value!r}.")


def first_stage(learner: PipelineLearner, baskets: Baskets) -> "Scorer":
    """The learner's weights, ready to score carts. It skips the evidence, which costs more than they do."""
    from stablegraph.recommendation.scoring import Scorer

    executor = ThreadExecutor(baskets)
    margins = Margins.of(executor.incidence, len(baskets.environments))
    shares = partial(popularity, margins.item_counts, margins.item_shares(), margins.environment_sizes)
    return Scorer(learner.weigh(executor, margins).weights, shares if learner.centred else None)


def run_pipeline(learner: PipelineLearner, executor: Executor, weighed: Weighed | None = None) -> Graph:
    """The graph, its bundles, and a ranker if customers or times are known.

    `weighed` is for a learner that has done its part.
    """
    model = _with_bundles(*_tested_graph(learner, executor, weighed), executor)
    if executor.customers is None and not executor.timed:
        return Graph(model)
    ranker, notes = None, [f"{learner.name} recommends without customers and times. Only stable has a ranker."]
    if learner.has_ranker:
        from stablegraph.baskets.ranker.fit import learn_ranker

        ranker, notes = learn_ranker(executor, int(model.environment_sizes.sum()), partial(first_stage, learner))
    return Graph(replace(model, ranker=ranker, account=model.account.extended(*notes)))


def _with_bundles(model: BasketModel, chosen: Chosen, executor: Executor) -> BasketModel:
    if not executor.scans_whole_baskets:
        return replace(model, account=model.account.extended(_NO_BUNDLES))
    return replace(model, bundles=find_bundles(executor, chosen, model.evidence))


def _with_best_sellers(frequent: SparseRows, margins: Margins) -> SparseRows:
    """Adds every pair of best sellers to the frequent pairs, whose counts are kept. Users ask about those first."""
    count = min(math.isqrt(2 * _BEST_SELLER_COUNTS // len(margins.environment_sizes)), _BEST_SELLERS)
    best = margins.tie_order().item_at[:count].astype(np.int32)
    commoner, rarer = (best[end] for end in np.triu_indices(len(best), 1))
    rows = np.concatenate([row_indices(frequent.indptr), rarer])
    order = np.argsort(rows, kind="stable")
    partners = np.concatenate([frequent.indices, commoner])
    # The most baskets that a pair could share stands in for its count, by which it claims a place.
    counts = np.concatenate([frequent.data, margins.item_baskets()[rarer].astype(np.float32)])
    return SparseRows(offsets(np.bincount(rows, minlength=len(frequent.indptr) - 1)), partners[order], counts[order])


def _run_tests(
    learner: PipelineLearner, executor: Executor, weighed: Weighed | None
) -> tuple[Margins, SparseRows, tuple[str, ...], Chosen, list[Scanned]]:
    """What only the tests need is freed when this returns."""
    with compiling_ahead(executor.timed):
        margins = executor.total(Margins.of, Margins.total, len(executor.environments))
        weights, notes, frequent, vetoes, incoming = weighed or learner.weigh(executor, margins)
        if frequent is None or vetoes is None:
            rows, found = zip(
                *executor.scan("Looking for campaigns", frequent_and_vetoed, Moments.of(margins)), strict=True
            )
            frequent, vetoes = SparseRows.stack(rows), np.concatenate(found)
        return_free_memory()
        frequent = _with_best_sellers(frequent, margins)
        chosen, shared = plan_tests(executor, margins, weights, incoming or transposed(weights), frequent, vetoes)
    return margins, weights, notes, chosen, executor.scan("Testing the links", scan_pairs, *shared)


def graph_alone(learner: PipelineLearner, executor: Executor) -> Graph:
    """With no bundles and no ranker."""
    return Graph(_tested_graph(learner, executor, None)[0])


def _tested_graph(learner: PipelineLearner, executor: Executor, weighed: Weighed | None) -> tuple[BasketModel, Chosen]:
    margins, weights, notes, chosen, blocks = _run_tests(learner, executor, weighed)
    pairs, pair_counts, vetoed, tests = gather_evidence(executor, blocks, chosen, margins)
    return_free_memory()
    changes = None
    if executor.sides:
        from stablegraph.baskets.changes.scan import find_changes

        changes = find_changes(executor, margins, tests.pairs)
    why_empty = "" if weights.data.any() else _why_empty(learner, margins, vetoed)
    if why_empty:
        warn(f"The graph has no link. {why_empty}")
    model = BasketModel(
        vocabulary=executor.items,
        weights=weights,
        environments=executor.environments.ids,
        environment_sizes=margins.environment_sizes,
        item_counts=margins.item_counts,
        item_shares=margins.item_shares() if learner.centred else np.zeros(0, np.float32),
        pairs=pairs,
        pair_counts=pair_counts,
        vetoed=vetoed,
        tests=tests,
        changes=changes,
        source_name=executor.source_name,
        environment_noun=executor.environment_noun,
        method=learner.name,
        settings=asdict(learner),
        account=executor.account.extended(*notes),
        why_empty=why_empty,
    )
    return model, chosen


def _why_empty(learner: PipelineLearner, margins: Margins, vetoed: Array) -> str:
    sizes = margins.environment_sizes
    if margins.item_baskets().sum() <= sizes.sum():
        return (
            "Counting found no pair: every basket holds a single item. Check that `basket` names the right column, "
            "or add `layout='list'` if each cell is a list of items."
        )
    if len(sizes) > 1 and sizes.max() == 1:
        return "Centring left no pair: each environment has a single basket. Check that `env` names the right column."
    if vetoed.any():
        return "The veto left no pair: those that beat chance did so in only a few environments. See explain."
    if learner.centred:
        return (
            "Centring left no pair: inside their environments, no two items meet more often than chance predicts. "
            f"Add baskets. {_COUNTS_HINT}"
        )
    return f"Items met, but {learner.name} gave no pair a weight. {_COUNTS_HINT}"
