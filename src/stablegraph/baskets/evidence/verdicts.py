"""The one place where a pair is judged: from the p-values to the q-values, verdicts and causes that a model stores."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.evidence.background import Background
from stablegraph.baskets.evidence.occasions import retest_pairs
from stablegraph.baskets.evidence.plan import Family
from stablegraph.baskets.evidence.recording import PairCounts, found_pairs, joined, keep_only
from stablegraph.baskets.evidence.scan import Scan
from stablegraph.baskets.executor import Executor
from stablegraph.data.arrays import Array, SparseRows, offsets
from stablegraph.data.false_discoveries import benjamini_hochberg
from stablegraph.data.pairs import locate
from stablegraph.model.local import LocalLinks
from stablegraph.model.pair_tests import LEVEL, SMALLEST_Q, Campaigns, Cause, Occasion, Occasions, PairTests, Verdict
from stablegraph.runtime import progress
from stablegraph.runtime.memory import return_free_memory
from stablegraph.runtime.threads import side_by_side

_ENOUGH_EXPECTED = 5  # baskets. With fewer, a count near chance can't rule out a strong link
# A pair's ordinary days are tested at a tenth of the level, since one offer in twenty would pass at the level itself.
ORDINARY_STRICTNESS = 10


class LinkEvidence(NamedTuple):
    counts: PairCounts  # of the recorded pairs
    vetoed: Array  # for each of those counts, whether it is a campaign
    tests: PairTests


class FollowUp(NamedTuple):
    """The pairs that were followed up, and how they fared on their ordinary days."""

    places: Array  # among the results, in order of pair
    held: Array  # whether each held on all days
    retests: Array  # of `occasions.RETEST`


class Judgement(NamedTuple):
    q_values: Array
    local_q_values: Array
    verdicts: Array
    causes: Array  # of each retested pair: an offer, a burst, or else its environment


def q_values_of(p_values: Array, test_count: int) -> Array:
    return np.maximum(benjamini_hochberg(p_values, test_count), SMALLEST_Q).astype(np.float32)


def on_scale_of_all(p_values: Array, test_count: int) -> Array:
    """Allows for a second test being one among few, where the first was one among `test_count`.

    With p·few / test_count, the one correction for `test_count` tests is a correction for the few. Both tests read the
    same baskets, so this is no independent confirmation. It can only take a pair off the list.
    """
    return np.where(p_values < 1, p_values * len(p_values) / test_count, 1)


def _p_values(results: Array, testable: Array) -> tuple[Array, Array]:
    """Each pair's p-value, and whether the graph has a link in that direction."""
    first, second = np.divmod(results["pair"], len(testable))
    return np.where(testable[first] & testable[second], results["p_value"], 1), results["link"] == results["direction"]


def _retest(executor: Executor, results: Array, campaigns: Array, background: Background, family: Family) -> FollowUp:
    """With times, the positive and local links that could pass are followed up. So are the campaigns, as offers."""
    places, held = np.zeros(0, np.int64), np.zeros(0, bool)
    if executor.timed:
        p_values, linked = _p_values(results, family.testable)
        q_values = q_values_of(np.where(linked, p_values, 1), family.test_count)
        q_values[results["direction"] < 0] = 1
        q_values = np.minimum(q_values, q_values_of(results["p_local"].astype(float), family.local_count))
        places = np.flatnonzero((q_values < 1) | results["campaign"])
        places = places[np.argsort(results["pair"][places])]
        held = q_values[places] <= np.float32(LEVEL)
    return FollowUp(places, held, retest_pairs(executor, background, results["pair"][places], campaigns))


def judge(results: Array, follow_up: FollowUp, family: Family, several_environments: bool) -> Judgement:
    """The q-value and the verdict of each `scan.RESULT`. The first rule that fits a pair gives its verdict."""
    test_count = family.test_count
    p_values, linked = _p_values(results, family.testable)
    p_strict = ORDINARY_STRICTNESS * follow_up.retests["p_value"]
    p_retest = on_scale_of_all(p_strict, test_count)
    p_ordinary = np.zeros(len(results))
    p_ordinary[follow_up.places] = p_retest
    p_ordinary[results["direction"] < 0] = 0  # a negative link needs no second test, though it had a campaign
    q_values = q_values_of(np.where(linked, np.maximum(p_values, p_ordinary), 1), test_count)
    holds = q_values <= np.float32(LEVEL)

    passing_p = LEVEL * max(int(holds.sum()), 1) / test_count  # the largest p-value that would have passed
    causes = _causes(follow_up, results["campaign"][follow_up.places], p_retest > passing_p)
    is_campaign = results["campaign"].copy()
    is_campaign[follow_up.places[causes != Cause.ENVIRONMENT]] = True
    p_local = results["p_local"].astype(float)
    p_local[follow_up.places] = np.maximum(p_local[follow_up.places], on_scale_of_all(p_strict, family.local_count))
    local_q_values = q_values_of(np.where(holds | is_campaign, 1, p_local), family.local_count)
    together, expected, p_all = results["together"], results["expected"], results["p_all_environments"]
    passes_uncorrected = (p_all <= passing_p) & (together > expected)
    rules = {
        Verdict.HOLDS: holds,
        Verdict.CAMPAIGN: is_campaign,
        Verdict.LOCAL: local_q_values <= np.float32(LEVEL),
        Verdict.INDIRECT: ~linked & (p_values <= passing_p),
        Verdict.ONE_CUSTOMER: passes_uncorrected & (2 * results["top_customer"] > together),
        Verdict.ONE_ENVIRONMENT: passes_uncorrected & (results["shared_environments"] == 1) & several_environments,
        Verdict.CHANCE: (p_all > LEVEL) & (expected >= _ENOUGH_EXPECTED),
    }
    verdicts = np.select(list(rules.values()), list(map(np.uint8, rules)), np.uint8(Verdict.TOO_LITTLE))
    return Judgement(q_values, local_q_values, verdicts, causes)


def _causes(follow_up: FollowUp, has_campaign: Array, fails: Array) -> Array:
    """An offer or a burst is blamed if the pair met mostly then, and fails on the other days.

    An offer says more than a campaign in an environment does, and takes its place. A burst says no more.
    """
    together = follow_up.retests["together"]
    ordinary, on_offer, in_burst = (together[:, occasion] for occasion in Occasion)
    blamed = fails & (on_offer + in_burst > ordinary)
    is_offer = blamed & (on_offer >= in_burst) & (follow_up.held | has_campaign)
    return np.select([is_offer, blamed & follow_up.held], [Cause.OFFER, Cause.BURST], Cause.ENVIRONMENT)


def _campaigns(found: Array, pairs: Array, retests: Array, causes: Array) -> Campaigns:
    """The clearest first. `found` are the scan's, and the others have an entry for each retested pair."""
    blamed = np.flatnonzero(causes != Cause.ENVIRONMENT)
    occasion = np.where(causes[blamed] == Cause.OFFER, Occasion.OFFER, Occasion.BURST)
    found = found[~np.isin(found["pair"], pairs[blamed])]
    by_one_customer = 2 * found["top_customer"] > found["together"]
    pairs = np.concatenate([found["pair"], pairs[blamed]])
    environments = np.concatenate([found["environment"], retests["busiest"][blamed]])
    together = np.concatenate([found["together"], retests["together"][blamed, occasion]])
    expected = np.concatenate([found["expected"], retests["expected"][blamed, occasion]])
    causes = np.concatenate([np.where(by_one_customer, Cause.CUSTOMER, Cause.ENVIRONMENT), causes[blamed]])
    z_scores = (together - expected) / np.sqrt(expected + 1)
    order = np.lexsort((environments, pairs, -z_scores))
    return Campaigns(
        pairs=pairs[order],
        environments=environments[order],
        together=together[order],
        expected=expected[order].astype(np.float32),
        causes=causes[order].astype(np.uint8),
    )


def _occasions(pairs: Array, retests: Array, priced: bool) -> Occasions:
    kept = retests["together"].any(axis=1) | priced
    figures = (retests[name][kept] for name in ("together", "expected", "offer_days", "burst_span"))
    return Occasions(priced, pairs[kept], *figures)


def _recorded_counts(scan: Scan, unplanned: Array, margins: Margins) -> PairCounts:
    """The counts of the planned pairs, and of as many as fit of the `unplanned` results. It empties the scan's."""
    keep_only(scan.candidates, found_pairs(unplanned["pair"], unplanned["together"], margins))
    parts = scan.planned + scan.candidates
    scan.planned.clear()
    scan.candidates.clear()
    return_free_memory()
    return joined(parts)


def _pooled(evidence: LinkEvidence) -> LinkEvidence:
    """As of one environment, where chance was counted inside the values of a column that the user did not name."""
    counts, _, tests = evidence
    could_meet = np.diff(counts.together.indptr) > 0
    sums = counts.together.row_sums()[could_meet].astype(np.float32)
    together = SparseRows(offsets(could_meet), np.zeros(len(sums), np.int32), sums)
    expected = counts.together.row_sums(counts.expected)[could_meet].astype(np.float32)
    tests = replace(
        tests,
        environments=(tests.together > tests.expected).astype(np.int16),
        expected_by_environment=expected,
        campaigns=replace(tests.campaigns, environments=np.zeros_like(tests.campaigns.environments)),
    )
    return LinkEvidence(PairCounts(counts.pairs, together, expected), np.zeros(len(sums), bool), tests)


def gather_evidence(
    executor: Executor, scan: Scan, background: Background, family: Family, margins: Margins
) -> LinkEvidence:
    """It empties the scan's lists, so that their memory is free for judging."""
    return_free_memory()
    results = np.concatenate(scan.results)
    scan.results.clear()
    return_free_memory()

    # 1. With times, test the links again on their ordinary days.
    follow_up = _retest(executor, results, scan.campaigns, background, family)
    retested_pairs = results["pair"][follow_up.places]

    # 2. Judge every pair.
    with progress.step("Judging the pairs"):
        judgement, by_pair = side_by_side(
            lambda: judge(results, follow_up, family, margins.compared),
            lambda: np.argsort(results["pair"]),
        )

    # 3. Keep the counts that `explain` shows, and mark the campaigns among them.
    unplanned = np.isin(judgement.verdicts, (Verdict.HOLDS, Verdict.CAMPAIGN, Verdict.LOCAL)) & ~results["recorded"]
    counts = _recorded_counts(scan, results[by_pair[unplanned[by_pair]]], margins)
    rows = locate(counts.pairs, scan.campaigns["pair"])
    vetoed = np.zeros(len(counts.expected), bool)
    vetoed[counts.together.positions(rows[rows >= 0], scan.campaigns["environment"][rows >= 0])] = True

    # 4. Keep the results that say something.
    is_local = judgement.local_q_values < 1
    local = by_pair[is_local[by_pair]]
    worth_keeping = results["recorded"] | results["campaign"] | (judgement.q_values < 1) | is_local
    worth_keeping[follow_up.places] = True
    kept = by_pair[worth_keeping[by_pair]]
    with_customers = kept if executor.buyer_total else kept[:0]
    tests = PairTests(
        pairs=results["pair"][kept],
        together=results["together"][kept],
        expected=results["expected"][kept],
        environments=results["environments"][kept],
        customers=results["customers"][with_customers],
        anonymous=results["anonymous"][with_customers],
        q_values=judgement.q_values[kept],
        verdicts=judgement.verdicts[kept],
        expected_by_environment=counts.expected,
        campaigns=_campaigns(scan.campaigns, retested_pairs, follow_up.retests, judgement.causes),
        occasions=_occasions(retested_pairs, follow_up.retests, executor.priced) if executor.timed else None,
        local=LocalLinks(results["pair"][local], results["home"][local], judgement.local_q_values[local]),
    )
    evidence = LinkEvidence(counts, vetoed, tests)
    return evidence if executor.environment_total == len(executor.environments) else _pooled(evidence)
