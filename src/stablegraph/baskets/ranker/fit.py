"""Learn a graph without the latest baskets, fit the ranker to complete those, and keep it where it beats the graph."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stablegraph.baskets.completion import Queries, gains, hold_out, latest, ranks, standard_score
from stablegraph.baskets.executor import Executor
from stablegraph.baskets.ranker.softmax import fit_softmax
from stablegraph.data.arrays import Array, take_runs
from stablegraph.data.baskets import Baskets
from stablegraph.data.errors import counted
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.model.ranker import (
    ANONYMOUS,
    CONTEXTS,
    EMPTY,
    FEATURES,
    KNOWN,
    NEXT_ORDER,
    SITUATIONS,
    History,
    Ranker,
)
from stablegraph.recommendation.ranker.features import CANDIDATES, Candidates, Featuriser
from stablegraph.recommendation.scoring import Scorer
from stablegraph.runtime import progress
from stablegraph.runtime.blas import one_blas_thread
from stablegraph.runtime.threads import run_on_threads

FEWEST_BASKETS = 200  # held out, for one situation
_MOST_LINES = 30_000_000
_HELD_OUT_SHARE = 0.15
_MOST_DRAWS = 3  # of a hidden item from one basket
_QUERIES_PER_TASK = 256
_K = 10
_LEAST_STANDARD_SCORE = 1.645  # one-sided, at 5%
_SECONDS_PER_DAY = 86_400
# Ages count from this quantile, so that a mistyped year doesn't make every other basket ancient.
_PRESENT = 0.995


class _Plan(NamedTuple):
    caption: str
    queries: int  # at most
    personal: bool
    empty: bool


_PLANS = {
    ANONYMOUS: _Plan("a cart with no customer", 6000, personal=False, empty=False),
    KNOWN: _Plan("a known customer's cart", 8000, personal=True, empty=False),
    EMPTY: _Plan("an empty cart with no customer", 3000, personal=False, empty=True),
    NEXT_ORDER: _Plan("a customer's next order", 3000, personal=True, empty=True),
}


class Trial(NamedTuple):
    """One situation's weights, and how they did on baskets that they were not fitted on."""

    weights: Array
    hit: float
    plain_hit: float
    wins: bool


def history_of(baskets: Baskets) -> History:
    """A basket of unknown time counts as being as old as the oldest."""
    ages = np.zeros(len(baskets))
    if baskets.times is not None and not np.isnan(baskets.times).all():
        ages = np.maximum(np.nanquantile(baskets.times, _PRESENT, method="lower") - baskets.times, 0) / _SECONDS_PER_DAY
        ages[np.isnan(ages)] = np.nanmax(ages)
    order = np.argsort(-ages, kind="stable")
    indptr, positions = take_runs(baskets.indptr, order)
    customer_of = np.full(len(order), -1, np.int32) if baskets.customer_of is None else baskets.customer_of[order]
    customers = baskets.customers or Vocabulary(())
    return History(indptr, baskets.indices[positions], ages[order].astype(np.float32), customer_of, customers)


def _held_out(baskets: Baskets, random: np.random.Generator) -> tuple[Array, str]:
    later = None if baskets.times is None else latest(baskets.times, _HELD_OUT_SHARE)
    if later is not None and later.mean() < 0.6:
        return later, f"the latest {counted(int(later.sum()), 'basket')}"
    drawn = random.random(len(baskets)) < _HELD_OUT_SHARE
    why = "" if baskets.times is None else ", as the times mark off no latest few"
    return drawn, f"{counted(int(drawn.sum()), 'basket')} drawn at random{why}"


def _candidates(featuriser: Featuriser, queries: Queries, customers: Array, unseen: Array) -> Candidates:
    pool = featuriser.pool(None, unseen)

    def measure(_: None, first: int) -> Candidates:
        stop = first + _QUERIES_PER_TASK
        carts = queries.indptr[first : stop + 1], queries.indices, customers[first:stop]
        return featuriser.candidates(*carts, pool, CANDIDATES)

    blocks = run_on_threads("Measuring candidates", measure, None, range(0, len(customers), _QUERIES_PER_TASK))
    return Candidates.stack(blocks)


def _trial(candidates: Candidates, hidden: Array, basket: Array, plain_rank: Array) -> Trial:
    """Each half of the baskets is judged by weights from the other half. The mean of the two is kept."""
    is_hidden, half = candidates.items == hidden[:, None], np.unique(basket, return_inverse=True)[1] % 2

    def fitted(_: None, side: int) -> Array:
        rows = np.flatnonzero((half == side) & is_hidden.any(axis=1))
        return fit_softmax(candidates.take(rows), is_hidden[rows].argmax(axis=1))

    first, second = run_on_threads("Weighing features", fitted, None, (0, 1))
    rank = ranks(candidates.items, np.where(half[:, None], candidates.scores(first), candidates.scores(second)), hidden)
    hit, plain_hit = float(np.mean(rank <= _K)), float(np.mean(plain_rank <= _K))
    ahead = standard_score(gains(rank, _K) - gains(plain_rank, _K), basket) > _LEAST_STANDARD_SCORE
    return Trial((first + second) / 2, hit, plain_hit, ahead and hit >= plain_hit)


def _trials(
    baskets: Baskets, held: Array, first_stage: Callable[[Baskets], Scorer], random: np.random.Generator
) -> dict[int, Trial | None]:
    """None for a situation with too few baskets."""
    trials: dict[int, Trial | None] = {
        at: None for at, plan in _PLANS.items() if baskets.customers or not plan.personal
    }
    carts = held & (baskets.sizes > 1)
    if carts.sum() < FEWEST_BASKETS:
        return trials
    earlier, every = baskets.take(~held), np.ones(len(baskets.items), bool)
    scorer = first_stage(earlier)
    featuriser = Featuriser(scorer, history_of(earlier))
    unseen = np.flatnonzero(np.bincount(earlier.indices, minlength=len(every)) == 0)
    nobody = np.full(len(baskets), -1, np.int32)
    numbers = nobody if baskets.customer_of is None else featuriser.index.number_of[baskets.customer_of]
    for situation in trials:
        _, most, personal, empty = _PLANS[situation]
        rows = np.flatnonzero((held if empty else carts) & ((numbers >= 0) | (not personal)))
        if len(rows) >= FEWEST_BASKETS:
            rows = np.sort(np.resize(random.permutation(rows), min(_MOST_DRAWS * len(rows), most)))
            queries = hold_out(baskets, rows, every, random, 0 if empty else -1)
            plain_rank = ranks(*scorer.top(queries.indptr, queries.indices, _K + 1, None, unseen), queries.hidden)
            candidates = _candidates(featuriser, queries, (numbers if personal else nobody)[rows], unseen)
            trials[situation] = _trial(candidates, queries.hidden, rows, plain_rank)
    return trials


def _outcome(situation: int, trial: Trial | None) -> str:
    start = f"For {_PLANS[situation].caption}, the ranker is"
    if trial is None:
        return f"{start} off: under {FEWEST_BASKETS} baskets could test it."
    state = "on" if trial.wins else "off, as it was not clearly better"
    return f"{start} {state}: {trial.hit:.1%} against {trial.plain_hit:.1%}."


def fit_ranker(baskets: Baskets, first_stage: Callable[[Baskets], Scorer]) -> tuple[Ranker | None, list[str]]:
    """The ranker, unless it never beats the graph that `first_stage` learns, and what the account must say."""
    random = np.random.default_rng(0)
    held, description = _held_out(baskets, random)
    with progress.step("Fitting the ranker"), one_blas_thread():
        trials = _trials(baskets, held, first_stage, random)
    if not any(trials.values()):
        return None, [
            f"There are too few baskets for a ranker, so the plain graph recommends. It needs {FEWEST_BASKETS} of two "
            f"or more items among the {_HELD_OUT_SHARE:.0%} that it holds out."
        ]
    weights = np.zeros((len(SITUATIONS), len(FEATURES), len(CONTEXTS)), np.float32)
    for situation, trial in trials.items():
        if trial and trial.wins:
            weights[situation] = trial.weights
    test = f"The ranker and the plain graph were tested on {description}: how often is a hidden item in the top {_K}?"
    notes = [test, *(_outcome(*entry) for entry in trials.items())]
    if not weights.any():
        return None, [*notes, "So the plain graph recommends, and the model holds no past baskets."]
    return Ranker(history_of(baskets), weights), notes


def learn_ranker(
    executor: Executor, total: int, first_stage: Callable[[Baskets], Scorer]
) -> tuple[Ranker | None, list[str]]:
    """`fit_ranker` on as many of the `total` baskets as a model may hold."""
    baskets = executor.sample(_MOST_LINES)
    ranker, notes = fit_ranker(baskets, first_stage)
    if ranker is None:
        return None, notes
    if left_out := total - len(baskets):
        which = "the earliest" if executor.timed else "those of customers drawn at random"
        notes.append(f"A ranker keeps {_MOST_LINES:,} lines, so it lacks {counted(left_out, 'basket')}: {which}.")
    people = f", with the ids of {counted(len(baskets.customers), 'customer')}" if baskets.customers else ""
    return ranker, [*notes, f"The model holds {counted(len(baskets), 'past basket')}{people}. Guard it like the input."]
