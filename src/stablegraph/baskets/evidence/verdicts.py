"""The one place where a pair is judged: from the p-values to the q-values, verdicts and causes that a model stores."""

from typing import NamedTuple

import numpy as np

from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.evidence.occasions import retest_pairs
from stablegraph.baskets.evidence.plan import Background, Chosen, plan_recording
from stablegraph.baskets.evidence.scan import Scanned, scan_pairs
from stablegraph.baskets.executor import Executor
from stablegraph.data.arrays import Array, SparseRows, offsets, row_indices, take_runs
from stablegraph.data.false_discoveries import benjamini_hochberg
from stablegraph.data.pairs import locate, pair_keys
from stablegraph.model.pair_tests import LEVEL, SMALLEST_Q, Campaigns, Cause, Occasion, Occasions, PairTests, Verdict
from stablegraph.runtime import progress
from stablegraph.runtime.memory import return_free_memory
from stablegraph.runtime.threads import side_by_side

_ENOUGH_EXPECTED = 5  # baskets. With fewer, a count near chance can't rule out a strong link
# A pair's ordinary days are tested at a tenth of the level, since one offer in twenty would pass at the level itself.
ORDINARY_STRICTNESS = 10


class Evidence(NamedTuple):
    pairs: Array  # the recorded ones
    pair_counts: SparseRows
    vetoed: Array  # for each entry of pair_counts, whether it is a campaign
    tests: PairTests


class Retested(NamedTuple):
    """The pairs that were followed up, and how they fared on their ordinary days."""

    places: Array  # among the results, in order of pair
    held: Array  # whether each held on all days
    retests: Array  # of `occasions.RETEST`


class Judged(NamedTuple):
    q_values: Array
    verdicts: Array
    causes: Array  # of each retested pair: an offer, a burst, or else its environment


def q_values_of(p_values: Array, test_count: int) -> Array:
    return np.maximum(benjamini_hochberg(p_values, test_count), SMALLEST_Q).astype(np.float32)


def on_scale_of_all(p_values: Array, test_count: int) -> Array:
    """Allows for a second test being one among few, where the first was one among `test_count`.

    With p·few / test_count, the one correction for `test_count` tests is a correction for the few. Taking the larger of
    that and the first p-value is Bogomolov and Heller's (2013) rule for a follow-up.
    """
    return np.where(p_values < 1, p_values * len(p_values) / test_count, 1)


def _p_values(results: Array, testable: Array) -> tuple[Array, Array]:
    """Each pair's p-value, and whether the graph has a link in that direction."""
    first, second = np.divmod(results["pair"], len(testable))
    return np.where(testable[first] & testable[second], results["p_value"], 1), results["link"] == results["direction"]


def _retest(executor: Executor, results: Array, campaigns: Array, chosen: Chosen) -> Retested:
    """With times, the positive links that could pass are followed up. So are the campaigns, which may be offers."""
    places, held = np.zeros(0, np.int64), np.zeros(0, bool)
    if executor.timed:
        p_values, linked = _p_values(results, chosen.testable)
        q_values = q_values_of(np.where(linked, p_values, 1), chosen.test_count)
        q_values[results["direction"] < 0] = 1
        places = np.flatnonzero((q_values < 1) | results["campaign"])
        places = places[np.argsort(results["pair"][places])]
        held = q_values[places] <= np.float32(LEVEL)
    return Retested(places, held, retest_pairs(executor, chosen.background, results["pair"][places], campaigns))


def judge(results: Array, retested: Retested, testable: Array, test_count: int, several_environments: bool) -> Judged:
    """The q-value and the verdict of each `scan.RESULT`. The first rule that fits a pair gives its verdict."""
    p_values, linked = _p_values(results, testable)
    p_retest = on_scale_of_all(ORDINARY_STRICTNESS * retested.retests["p_value"], test_count)
    p_ordinary = np.zeros(len(results))
    p_ordinary[retested.places] = p_retest
    p_ordinary[results["direction"] < 0] = 0  # a negative link needs no second test, though it had a campaign
    q_values = q_values_of(np.where(linked, np.maximum(p_values, p_ordinary), 1), test_count)
    holds = q_values <= np.float32(LEVEL)

    passing_p = LEVEL * max(int(holds.sum()), 1) / test_count  # the largest p-value that would have passed
    causes = _causes(retested, results["campaign"][retested.places], p_retest > passing_p)
    is_campaign = results["campaign"].copy()
    is_campaign[retested.places[causes != Cause.ENVIRONMENT]] = True
    together, expected, p_all = results["together"], results["expected"], results["p_all_environments"]
    passes_uncorrected = (p_all <= passing_p) & (together > expected)
    rules = {
        Verdict.HOLDS: holds,
        Verdict.CAMPAIGN: is_campaign,
        Verdict.INDIRECT: ~linked & (p_values <= passing_p),
        Verdict.ONE_CUSTOMER: passes_uncorrected & (2 * results["top_customer"] > together),
        Verdict.ONE_ENVIRONMENT: passes_uncorrected & (results["shared_environments"] == 1) & several_environments,
        Verdict.CHANCE: (p_all > LEVEL) & (expected >= _ENOUGH_EXPECTED),
    }
    verdicts = np.select(list(rules.values()), list(map(np.uint8, rules)), np.uint8(Verdict.TOO_LITTLE))
    return Judged(q_values, verdicts, causes)


def _causes(retested: Retested, has_campaign: Array, fails: Array) -> Array:
    """An offer or a burst is blamed if the pair met mostly then, and fails on the other days.

    An offer says more than a campaign in an environment does, and takes its place. A burst says no more.
    """
    together = retested.retests["together"]
    ordinary, on_offer, in_burst = (together[:, occasion] for occasion in Occasion)
    blamed = fails & (on_offer + in_burst > ordinary)
    is_offer = blamed & (on_offer >= in_burst) & (retested.held | has_campaign)
    return np.select([is_offer, blamed & retested.held], [Cause.OFFER, Cause.BURST], Cause.ENVIRONMENT)


def _campaigns(found: Array, pairs: Array, retests: Array, causes: Array) -> Campaigns:
    """The clearest first. `found` are the scan's, and the others have an entry for each retested pair."""
    blamed = np.flatnonzero(causes != Cause.ENVIRONMENT)
    occasion = np.where(causes[blamed] == Cause.OFFER, Occasion.OFFER, Occasion.BURST)
    found = found[~np.isin(found["pair"], pairs[blamed])]
    by_one_customer = 2 * found["top_customer"] > found["together"]
    pairs, environments, together, expected, causes = (
        np.concatenate([found["pair"], pairs[blamed]]),
        np.concatenate([found["environment"], retests["busiest"][blamed]]),
        np.concatenate([found["together"], retests["together"][blamed, occasion]]),
        np.concatenate([found["expected"], retests["expected"][blamed, occasion]]),
        np.concatenate([np.where(by_one_customer, Cause.CUSTOMER, Cause.ENVIRONMENT), causes[blamed]]),
    )
    order = np.lexsort((environments, pairs, -(together - expected) / np.sqrt(expected + 1)))
    expected, causes = expected.astype(np.float32), causes.astype(np.uint8)
    return Campaigns(pairs[order], environments[order], together[order], expected[order], causes[order])


def _occasions(pairs: Array, retests: Array, priced: bool) -> Occasions:
    kept = retests["together"].any(axis=1) | priced
    figures = (retests[name][kept] for name in ("together", "expected", "offer_days", "burst_span"))
    return Occasions(priced, pairs[kept], *figures)


def _in_order(pairs: Array, blocks: list[tuple[SparseRows, Array]]) -> tuple[Array, SparseRows, Array]:
    """The rising pairs, with what was seen and expected in each environment. `pairs` are those of the blocks' rows.

    It empties `blocks` one by one, so that little is held twice.
    """
    order = np.argsort(pairs)
    indptr = offsets(np.concatenate([np.diff(rows.indptr) for rows, _ in blocks])[order])
    together = SparseRows(indptr, np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32))
    expected, places, stop = np.empty_like(together.data), np.argsort(order), len(pairs)
    while blocks:
        rows, own_expected = blocks.pop()
        start = stop - (len(rows.indptr) - 1)
        cells = take_runs(indptr, places[start:stop])[1]
        together.indices[cells], together.data[cells], expected[cells] = rows.indices, rows.data, own_expected
        stop = start
    return pairs[order], together, expected


def _count_again(executor: Executor, background: Background, lacking: Array) -> tuple[Array, list[Scanned]]:
    """The scan can't know which pairs will pass or be offers, so those that it did not record are counted again."""
    if not len(lacking):
        return np.zeros(0, np.int64), []
    plan = plan_recording(background, lacking["pair"], lacking["together"])
    pairs = pair_keys(row_indices(plan.recorded.indptr), plan.recorded.indices, len(plan.rank))
    return pairs, executor.scan("Counting the links again", scan_pairs, background.chance, plan, background.customers)


def gather_evidence(executor: Executor, blocks: list[Scanned], chosen: Chosen, margins: Margins) -> Evidence:
    """Empties `blocks`, so that their memory is free for judging."""
    results = np.concatenate([block.results for block in blocks])
    found = np.concatenate([block.campaigns for block in blocks])
    counts = [(block.together, block.expected) for block in blocks]
    blocks.clear()
    return_free_memory()
    retested = _retest(executor, results, found, chosen)

    def judged() -> Judged:
        return judge(results, retested, chosen.testable, chosen.test_count, len(margins.environment_sizes) > 1)

    with progress.step("Judging the pairs"):
        (q_values, verdicts, causes), order = side_by_side(judged, lambda: np.argsort(results["pair"]))
    lacking = order[(np.isin(verdicts, (Verdict.HOLDS, Verdict.CAMPAIGN)) & ~results["recorded"])[order]]
    added, blocks = _count_again(executor, chosen.background, results[lacking])
    counts += [(block.together, block.expected) for block in blocks]
    blocks.clear()
    return_free_memory()
    pairs, together, expected = _in_order(np.concatenate([results["pair"][results["recorded"]], added]), counts)
    worth_keeping = results["recorded"] | results["campaign"] | (q_values < 1)
    worth_keeping[retested.places] = True
    kept, retested_pairs = order[worth_keeping[order]], results["pair"][retested.places]
    tests = PairTests(
        pairs=results["pair"][kept],
        together=results["together"][kept],
        expected=results["expected"][kept],
        environments=results["environments"][kept],
        customers=np.zeros(0, np.int32) if executor.customers is None else results["customers"][kept],
        anonymous=np.zeros(0, np.int32) if executor.customers is None else results["anonymous"][kept],
        q_values=q_values[kept],
        verdicts=verdicts[kept],
        expected_by_environment=expected,
        campaigns=_campaigns(found, retested_pairs, retested.retests, causes),
        occasions=_occasions(retested_pairs, retested.retests, executor.priced) if executor.timed else None,
    )
    vetoed, at = np.zeros(len(together.data), bool), locate(pairs, found["pair"])
    vetoed[together.positions(at[at >= 0], found["environment"][at >= 0])] = True
    return Evidence(pairs, together, vetoed, tests)
