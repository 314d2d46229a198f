"""The evidence on a graph's links, whatever learner weighed them."""

from typing import NamedTuple

import numpy as np

from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.counting.rows import empty_rows
from stablegraph.baskets.evidence.chance import Chance
from stablegraph.baskets.evidence.cooccurrences import item_habits
from stablegraph.baskets.evidence.recording import choose_pairs
from stablegraph.baskets.evidence.scan import Customers, Plan, Tested
from stablegraph.baskets.evidence.strata import Strata
from stablegraph.baskets.evidence.verdicts import judge, testable_items
from stablegraph.baskets.executor import Executor
from stablegraph.data.arrays import Array, SparseRows, offsets, take_runs
from stablegraph.data.pairs import distinct, locate, pair_keys
from stablegraph.model.pair_tests import Campaigns, PairTests
from stablegraph.runtime import progress
from stablegraph.runtime.threads import side_by_side


class Evidence(NamedTuple):
    pairs: Array  # the recorded ones
    pair_counts: SparseRows
    vetoed: Array  # for each entry of pair_counts, whether it is a campaign
    tests: PairTests


class Chosen(NamedTuple):
    """What planning the tests settles, and judging them needs again."""

    pairs: Array  # those whose counts in every environment are kept
    places: Array  # of each, in the order in which they are tested
    testable: Array  # a mask of the items
    test_count: int


def by_rarer_item(keys: Array, data: Array, rank: Array) -> tuple[SparseRows, Array]:
    """Pairs as rows of their rarer item, and where each of them went."""
    lower, higher = np.divmod(keys, len(rank))
    rarer = np.where(rank[higher] < rank[lower], higher, lower)
    order = np.argsort(rarer * len(keys) + np.arange(len(keys)))
    places = np.empty_like(order)
    places[order] = np.arange(len(keys))
    indptr, partners = offsets(np.bincount(rarer, minlength=len(rank))), (lower + higher - rarer)[order]
    return SparseRows(indptr, partners.astype(np.int32), data[order].astype(np.float32)), places


def rarest_first(margins: Margins) -> Array:
    """Each item's rank."""
    return np.argsort(np.argsort(margins.item_baskets(), kind="stable")).astype(np.int32)


def concentrations(strata: Strata) -> Array:
    """The chance that two co-occurrences are one known customer's, and the same for two baskets."""
    shares = strata.by_customer[:, 1:] / np.maximum(strata.by_customer.sum(axis=1, keepdims=True), 1)
    return np.asarray((shares**2).sum(axis=1))


def _customers_of(executor: Executor, strata: Strata, margins: Margins) -> Customers:
    if executor.customers is None:
        return Customers(0, 0.0, np.zeros(0), np.zeros(0))
    (of_pairs, of_baskets), total = concentrations(strata), len(executor.customers)
    top_shares, repeats = np.concatenate(executor.scan("Counting customers", item_habits, total)).T.copy()
    # Two items that are each bought `repeats` times in a customer's visits meet in clumps of their product over those.
    habits, visits = repeats - 1 - margins.item_baskets() * of_baskets, of_baskets * margins.environment_sizes.sum()
    return Customers(total, float(of_pairs), top_shares, np.maximum(habits, 0) / np.sqrt(max(visits, 1)))


def plan_tests(
    executor: Executor, margins: Margins, weights: SparseRows, incoming: SparseRows, frequent: SparseRows, vetoes: Array
) -> tuple[Chosen, tuple[Chance, Plan, Customers]]:
    """What was chosen, and what `test_rows` takes. `incoming` is the transpose of the weights."""
    size, environments = len(executor.items), len(executor.environments)

    def predict() -> tuple[Strata, Chance]:
        strata = executor.total(Strata.of, Strata.total, environments, len(executor.customers or ()))
        return strata._replace(companions=empty_rows(np.zeros(0))), Chance.of(strata)

    def choose() -> tuple[Chosen, Plan]:
        cells = distinct(pair_keys(vetoes[:, 0], vetoes[:, 1], size) * environments + vetoes[:, 2])
        rank, (vetoed, vetoed_in) = rarest_first(margins), np.divmod(cells, environments)
        pairs = choose_pairs(margins, weights, incoming, frequent, distinct(vetoed))
        recorded, places = by_rarer_item(pairs, np.zeros(len(pairs)), rank)
        by_item = recorded, by_rarer_item(vetoed, vetoed_in, rank)[0], margins.item_counts, margins.environment_sizes
        testable = testable_items(margins)
        test_count = max(int(testable.sum()) * (int(testable.sum()) - 1) // 2, 1)
        plan = Plan(weights, incoming, rank, *by_item, hopeless=len(weights.data) / test_count)
        return Chosen(pairs, places, testable, test_count), plan

    with progress.step("Working out what chance predicts"):
        (strata, chance), (chosen, plan) = side_by_side(predict, choose)
    return chosen, (chance, plan, _customers_of(executor, strata, margins))


def gather_evidence(blocks: list[Tested], chosen: Chosen, margins: Margins, with_customers: bool) -> Evidence:
    """Empties `blocks`, so that their memory is free for judging."""
    results, campaigns = np.concatenate([block.results for block in blocks]), [block.campaigns for block in blocks]
    counts, expectations = [block.together for block in blocks], [block.expected for block in blocks]
    blocks.clear()

    def judged() -> tuple[Array, Array]:
        return judge(results, margins, chosen.testable, chosen.test_count)

    def ordered() -> tuple[Array, SparseRows, Array]:
        together = SparseRows.stack(counts)
        indptr, cells = take_runs(together.indptr, chosen.places)
        together = SparseRows(indptr, together.indices[cells], together.data[cells])
        return np.argsort(results["pair"]), together, np.concatenate(expectations)[cells]

    (q_values, verdicts), (order, together, expected) = side_by_side(judged, ordered)
    kept = order[(results["recorded"] | results["campaign"] | (q_values < 1))[order]]
    tests = PairTests(
        pairs=results["pair"][kept],
        **{name: results[name][kept] for name in ("together", "expected", "environments")},
        customers=results["customers"][kept[: None if with_customers else 0]],
        q_values=q_values[kept],
        verdicts=verdicts[kept],
        expected_by_environment=expected,
        campaigns=_campaigns(np.concatenate(campaigns)),
    )
    vetoed, at = np.zeros(len(together.data), bool), locate(chosen.pairs, tests.campaigns.pairs)
    vetoed[together.positions(at[at >= 0], tests.campaigns.environments[at >= 0])] = True
    return Evidence(chosen.pairs, together, vetoed, tests)


def _campaigns(found: Array) -> Campaigns:
    """The most striking first."""
    pairs, environments, together, expected = found[
        np.lexsort((found[:, 1], found[:, 0], (found[:, 3] - found[:, 2]) / np.sqrt(found[:, 3] + 1)))
    ].T
    whole = pairs.astype(np.int64), environments.astype(np.int32), together.astype(np.int32)
    return Campaigns(*whole, expected.astype(np.float32))
