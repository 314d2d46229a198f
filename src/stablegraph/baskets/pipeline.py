"""Learning an item graph: count, let the learner weigh the links, and test them. `run_pipeline` has the steps."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from stablegraph.baskets.bundles.search import find_bundles
from stablegraph.baskets.counting.excess import Moments, frequent_and_vetoed
from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.counting.rows import transposed
from stablegraph.baskets.evidence.background import Background, Regulars
from stablegraph.baskets.evidence.chance import Strata
from stablegraph.baskets.evidence.plan import Family, Plan, plan_tests
from stablegraph.baskets.evidence.precedence import find_precedence
from stablegraph.baskets.evidence.scan import scan_pairs
from stablegraph.baskets.evidence.verdicts import gather_evidence
from stablegraph.baskets.executor import Executor, ThreadExecutor
from stablegraph.baskets.first_run import compiling_ahead
from stablegraph.data.arrays import Array, SparseRows
from stablegraph.data.baskets import Baskets
from stablegraph.data.errors import InputError, warn
from stablegraph.graph import Graph
from stablegraph.model.baskets import WEIGHTS_ONLY, BasketModel, Restored
from stablegraph.runtime import progress
from stablegraph.runtime.memory import return_free_memory
from stablegraph.runtime.threads import side_by_side

if TYPE_CHECKING:
    from stablegraph.recommendation.scoring import Scorer

_NO_BUNDLES = "No bundles were looked for, as some item is in more baskets than one task of the cluster can hold."
_COUNTS_HINT = "See the plain counts with `learner=Cooccurrence()`."


class Weighed(NamedTuple):
    """A learner's weights, and what it found on the way."""

    weights: SparseRows
    notes: tuple[str, ...] = ()
    frequent: SparseRows | None = None  # each item's most frequent partners
    vetoes: Array | None = None  # rows of item, partner and environment
    incoming: SparseRows | None = None  # the transpose of the weights
    restored: SparseRows | None = None  # as in `Restored`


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
            value = getattr(self, setting.name)
            least = bounds[setting.name]
            whole = setting.type is int
            if not isinstance(value, Integral if whole else Real) or not least <= float(value) < math.inf:
                kind = "whole number" if whole else "number"
                raise InputError(f"{setting.name} must be a {kind} of at least {least}, not {value!r}.")


class _Tested(NamedTuple):
    """A model whose links are tested, and what those tests held them against."""

    model: BasketModel
    background: Background
    family: Family


# Gives the frequent partners and the vetoes: pairs that are tested even if they can't pass.
_FurtherPairs = Callable[[Executor, Margins, Weighed], tuple[SparseRows | None, Array]]


def run_pipeline(learner: PipelineLearner, executor: Executor, weighed: Weighed | None = None) -> Graph:
    """The whole graph. `weighed` is for a learner that has done its part."""
    model = _with_bundles(_tested_links(learner, executor, _frequent_and_vetoed, weighed), executor)
    model = _with_precedence(model, executor)
    return Graph(_with_ranker(model, learner, executor))


def graph_alone(learner: PipelineLearner, executor: Executor) -> Graph:
    """With no bundles and no ranker."""
    return Graph(_tested_links(learner, executor, _frequent_and_vetoed).model)


def graph_for_feed(learner: PipelineLearner, executor: Executor) -> Graph:
    """The same links pass as in `graph_alone`. It lacks the counts of other pairs, which explain and fill pages."""
    return Graph(_tested_links(learner, executor, _vetoed_alone).model)


def weights_alone(learner: PipelineLearner, executor: Executor) -> BasketModel:
    """It scores carts as a whole model does. It skips the evidence, which costs more than the weights."""
    margins = executor.margins()
    return _weighed_model(learner, executor, margins, learner.weigh(executor, margins))


def graph_to_recommend_from(learner: PipelineLearner, executor: Executor) -> Graph:
    """The weights, and a ranker if customers, times or an order are known."""
    model = weights_alone(learner, executor)
    model = replace(model, settings={**model.settings, WEIGHTS_ONLY: True})
    return Graph(_with_ranker(model, learner, executor))


def first_stage(learner: PipelineLearner, baskets: Baskets) -> "Scorer":
    """The learner's weights, ready to score carts."""
    from stablegraph.recommendation.scoring import Scorer

    return Scorer.of(weights_alone(learner, ThreadExecutor(baskets)))


def _tested_links(
    learner: PipelineLearner, executor: Executor, further_pairs: _FurtherPairs, weighed: Weighed | None = None
) -> _Tested:
    """Each `del` frees memory for the next step."""
    with compiling_ahead(executor.timed):
        # 1. Count each item's baskets in each environment.
        margins = executor.margins()

        # 2. Let the learner weigh the links.
        weighed = weighed or learner.weigh(executor, margins)
        model = _weighed_model(learner, executor, margins, weighed)

        # 3. Work out what chance predicts, and which pairs to test.
        family = Family.of(margins)
        background, plan = _prepare_tests(executor, margins, family, weighed, further_pairs)
        regulars = Regulars.of(executor, background)
        del weighed

    # 4. Make and test each pair's table.
    return_free_memory()
    scan = scan_pairs(executor, background, regulars, plan)
    del plan

    # 5. Judge the pairs: their q-values, verdicts and campaigns.
    evidence = gather_evidence(executor, scan, background, family, margins)
    del scan
    return_free_memory()

    # 6. With a contrast, compare its two sides.
    changes = None
    if executor.sides:
        from stablegraph.baskets.changes.scan import find_changes

        changes = find_changes(executor, margins, evidence.tests.pairs)

    # 7. Put the graph together.
    why_empty = "" if model.weights.data.any() else _why_empty(learner, margins, evidence.vetoed)
    if why_empty:
        warn(f"The graph has no link. {why_empty}")
    model = replace(
        model,
        pairs=evidence.counts.pairs,
        pair_counts=evidence.counts.together,
        vetoed=evidence.vetoed,
        tests=evidence.tests,
        changes=changes,
        why_empty=why_empty,
    )
    return _Tested(model, background, family)


def _weighed_model(learner: PipelineLearner, executor: Executor, margins: Margins, weighed: Weighed) -> BasketModel:
    margins = margins.as_named()
    return BasketModel(
        vocabulary=executor.items,
        weights=weighed.weights,
        restored=None if weighed.restored is None else Restored(weighed.restored),
        environments=executor.environments.ids,
        environment_sizes=margins.environment_sizes,
        item_counts=margins.item_counts,
        item_shares=margins.item_shares() if learner.centred else np.zeros(0, np.float32),
        pairs=np.zeros(0, np.int64),
        pair_counts=SparseRows.empty(0),
        vetoed=np.zeros(0, bool),
        source_name=executor.source_name,
        environment_noun=executor.environment_noun,
        method=learner.name,
        settings=asdict(learner),
        account=executor.account.extended(*weighed.notes),
    )


def _frequent_and_vetoed(executor: Executor, margins: Margins, weighed: Weighed) -> tuple[SparseRows, Array]:
    if weighed.frequent is not None and weighed.vetoes is not None:
        return weighed.frequent, weighed.vetoes
    blocks = executor.scan("Looking for campaigns", frequent_and_vetoed, Moments.of(margins))
    return SparseRows.stack([rows for rows, _ in blocks]), np.concatenate([found for _, found in blocks])


def _vetoed_alone(executor: Executor, margins: Margins, weighed: Weighed) -> tuple[None, Array]:
    _, vetoes = _frequent_and_vetoed(executor, margins, weighed)
    return None, vetoes


def _prepare_tests(
    executor: Executor, margins: Margins, family: Family, weighed: Weighed, further_pairs: _FurtherPairs
) -> tuple[Background, Plan]:
    frequent, vetoes = further_pairs(executor, margins, weighed)
    return_free_memory()
    incoming = weighed.incoming or transposed(weighed.weights)
    rank = margins.rarest_first()

    def fit_chance() -> Background:
        strata = executor.total(Strata.of, Strata.total, executor.environment_total, executor.buyer_total)
        return Background.of(strata, margins, rank)

    def choose_pairs() -> Plan:
        return plan_tests(margins, rank, family, weighed.weights, incoming, frequent, vetoes)

    with progress.step("Working out what chance predicts"):
        background, plan = side_by_side(fit_chance, choose_pairs)
    return background, plan


def _with_bundles(tested: _Tested, executor: Executor) -> BasketModel:
    model, background, family = tested
    if not executor.scans_whole_baskets:
        return replace(model, account=model.account.extended(_NO_BUNDLES))
    return replace(model, bundles=find_bundles(executor, background, family, model.require_tests()))


def _with_precedence(model: BasketModel, executor: Executor) -> BasketModel:
    """With ordered baskets: which of two items tends to come first."""
    if not executor.ordered or (steps := executor.baskets.steps) is None:
        return model
    tests = model.require_tests()
    return replace(model, tests=replace(tests, precedence=find_precedence(steps, tests, len(executor.items))))


def _with_ranker(model: BasketModel, learner: PipelineLearner, executor: Executor) -> BasketModel:
    if executor.customers is None and not executor.timed and not executor.ordered:
        return model
    if not learner.has_ranker:
        note = f"{learner.name} recommends without customers and times. Only stable has a ranker."
        return replace(model, account=model.account.extended(note))
    from stablegraph.baskets.ranker.fit import learn_ranker

    ranker, notes = learn_ranker(executor, int(model.environment_sizes.sum()), partial(first_stage, learner))
    return replace(model, ranker=ranker, account=model.account.extended(*notes))


def _why_empty(learner: PipelineLearner, margins: Margins, vetoed: Array) -> str:
    sizes = margins.environment_sizes
    if margins.item_baskets().sum() <= sizes.sum():
        return (
            "Counting found no pair: every basket holds a single item. Check that `basket` names the right column, "
            "or add `layout='list'` if each cell is a list of items."
        )
    if margins.compared and sizes.max() == 1:
        return "Centring left no pair: each environment has a single basket. Check that `env` names the right column."
    if vetoed.any():
        return "The veto left no pair: those that beat chance did so in only a few environments. See explain."
    if learner.centred:
        return (
            "Centring left no pair: inside their environments, no two items meet more often than chance predicts. "
            f"Add baskets. {_COUNTS_HINT}"
        )
    return f"Items met, but {learner.name} gave no pair a weight. {_COUNTS_HINT}"
