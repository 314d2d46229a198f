"""`evaluate`: train, hide an item, and see which method finds it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stablegraph.baskets.learners.ease import EASE
from stablegraph.baskets.learners.methods import learner_named
from stablegraph.baskets.learners.protocol import Learner, check_learner, fit, name_of, settings_of
from stablegraph.data.account import Account
from stablegraph.data.arrays import Array
from stablegraph.data.baskets import Baskets
from stablegraph.data.errors import InputError, counted, warn
from stablegraph.evaluation import metrics
from stablegraph.evaluation.scorecard import Groups, Rankings, Scorecard, draw_up
from stablegraph.evaluation.splits import hold_out, split_baskets
from stablegraph.io.baskets.reader import as_baskets
from stablegraph.runtime import progress
from stablegraph.runtime.threads import thread_limit

_FLOOR = "popularity"
_QUICK_EASE_ITEMS = 5_000
_MOST_K = 100
_MOST_TESTED = 200_000
_LEAST_PER_ENVIRONMENT = 50


def _named(learners: Sequence[Learner]) -> dict[str, Learner]:
    """Learners of one kind are told apart by the settings in which they differ."""
    named = {}
    for learner in learners:
        check_learner(learner)
        kin = [settings_of(other) for other in learners if name_of(other) == name_of(learner)]
        differing = [f"{key}={own}" for key, own in settings_of(learner).items() if any(o.get(key) != own for o in kin)]
        name = f"{name_of(learner)}({', '.join(differing)})" if differing else name_of(learner)
        if name in named or name == _FLOOR:
            raise InputError(f"The method '{name}' would be in the scorecard twice. Give it once.")
        named[name] = learner
    return named


def _chosen(baskets: Baskets, learners: Sequence[Learner] | None) -> tuple[dict[str, Learner], list[str]]:
    """The learners by name, and what a reader should know about the choice."""
    notes = []
    if learners is None:
        quick = len(baskets.items) <= _QUICK_EASE_ITEMS
        learners = [learner_named(name) for name in ("stable", *["ease"] * quick, "cosine", "cooccurrence")]
        if not quick:
            notes.append(f"ease is slow past {_QUICK_EASE_ITEMS:,} items, so it runs only if `learners` asks for it.")
    if not isinstance(learners, Sequence) or not learners or any(isinstance(one, type | str) for one in learners):
        raise InputError("evaluate takes a list of learners, such as [Stable(), Cosine()].")
    if [one for one in learners if isinstance(one, EASE)] == [EASE()]:
        notes.append("ease ran with its default ridge, which was not tuned to this data.")
    return _named(learners), notes


def _groups(baskets: Baskets, rows: Array) -> tuple[Groups, list[str]]:
    present, group, sizes = np.unique(baskets.environment_of[rows], return_inverse=True, return_counts=True)
    names, small = [baskets.environments.ids[at] for at in present], sizes < _LEAST_PER_ENVIRONMENT
    notes = []
    if small.sum() > 1:
        pool = f"{small.sum():,} small environments"
        notes.append(f"{pool}, with under {_LEAST_PER_ENVIRONMENT} test baskets each, are scored together as one.")
        names = [*(name for name, pooled in zip(names, small, strict=True) if not pooled), f"({pool})"]
        group = np.where(small, len(names) - 1, np.cumsum(~small) - 1)[group]
    large = np.bincount(group) >= _LEAST_PER_ENVIRONMENT
    if not large.any():
        warn(f"Only {counted(len(rows), 'basket')} could be tested, which is too few for a reliable comparison.")
        large[:] = True
    for at in np.flatnonzero(~large):
        notes.append(f"'{names[at]}' has too few test baskets to count in the mean, the worst or the spread.")
    return Groups(tuple(names), group, large), notes


def _run_fold(
    baskets: Baskets, training: Array, rows: Array, learners: dict[str, Learner], k: int, random: np.random.Generator
) -> tuple[dict[str, Rankings], int]:
    """Each method's rankings for the test baskets in `rows`, and how many hidden items were new."""
    train = baskets.take(training)
    counts = np.bincount(train.indices, minlength=len(baskets.items))
    known = counts > 0
    train = replace(train.keep_items(known), account=Account())
    queries, catalogue_index = hold_out(baskets, rows, known, random), np.append(np.flatnonzero(known), -1)

    def marked(items: Array, scores: Array) -> Rankings:
        recommended = np.full((len(rows), k), -1, np.int32)
        recommended[:, : items.shape[1]] = catalogue_index[items[:, :k]]
        return Rankings(metrics.ranks(items, scores, queries.hidden), recommended)

    # One more than k shows whether a tie runs past the end of the list.
    rankings = {}
    for name, learner in learners.items():
        with progress.step(f"Testing {name}"):
            rankings[name] = marked(*fit(learner, train).recommender.top(queries.indptr, queries.indices, k + 1))
    rankings[_FLOOR] = marked(*metrics.most_popular(counts[known], queries, k + 1))
    return rankings, int((queries.hidden < 0).sum())


def evaluate(
    baskets: Any,
    learners: Sequence[Learner] | None = None,
    *,
    split: str | None = None,
    k: int = 10,
    seed: int = 0,
    threads: int | None = None,
    **columns: Any,
) -> Scorecard:
    """Hide one item of each test basket, and score how often each learner has it among its k best.

    Parameters
    ----------
    baskets : Baskets, path or data frame
        What `read_baskets` returned, or anything that it reads.
    learners : list of Learner, optional
        The verdict is on the first. Popularity is always added as the floor.
    split : str, optional
        "unseen" holds out whole environments, and is the default with several. "within" splits each of them 6:4.
    k : int
        How many recommendations each basket gets, up to 100.
    seed : int
        Of every random choice.
    threads : int, optional
        Every core by default.
    **columns
        The keywords of `read_baskets`.
    """
    if seed < 0:
        raise InputError(f"`seed` must be at least 0, not {seed}.")
    if not 1 <= k <= _MOST_K:
        raise InputError(f"`k` must be from 1 to {_MOST_K}, not {k}.")
    baskets = as_baskets(baskets, **columns)
    named, notes = _chosen(baskets, learners)
    random = np.random.default_rng(seed)
    fold_of, description = split_baskets(baskets, split, random)
    rows = np.flatnonzero((fold_of >= 0) & (baskets.sizes > 1))
    if not len(rows):
        raise InputError("No held-out basket has two items, so none can hide one. Check `basket`, or add baskets.")
    counts = {"held-out baskets of one item, not tested": int((fold_of >= 0).sum()) - len(rows)}
    if len(rows) > _MOST_TESTED:
        notes.append(f"The test baskets are a random sample of the {len(rows):,} that could be tested.")
        rows = np.sort(random.choice(rows, _MOST_TESTED, replace=False))
    if split != "within" and len(baskets.environments) == 2:
        notes.append("Training saw one environment at a time, so nothing could be vetoed. See also `split='within'`.")
    rows = rows[np.argsort(fold_of[rows], kind="stable")]
    groups, remarks = _groups(baskets, rows)

    folds, results = np.unique(fold_of[rows]), []
    with thread_limit(threads), progress.step("Evaluating", len(folds)) as step:
        for fold in folds:
            results.append(_run_fold(baskets, fold_of != fold, rows[fold_of[rows] == fold], named, k, random))
            step.advance()
    rankings = {
        name: Rankings(*map(np.concatenate, zip(*(part[name] for part, _ in results), strict=True)))
        for name in (*named, _FLOOR)
    }
    counts["baskets tested"] = len(rows)
    counts["of them hid an item that training never saw, which every method misses"] = sum(new for _, new in results)
    counts = {caption: count for caption, count in counts.items() if count}
    account = baskets.account.extended(description, *remarks, *notes, counts=counts)
    mixed = len(baskets.environments) == len(groups.names) == 2
    return draw_up(rankings, groups, k, len(baskets.items), mixed, account, seed)
