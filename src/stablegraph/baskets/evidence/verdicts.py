"""The one place where a pair is judged: from the scan's p-values to the q-values and verdicts that a model stores."""

from typing import NamedTuple

import numpy as np

from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.evidence.plan import Chosen
from stablegraph.baskets.evidence.scan import Scanned
from stablegraph.data.arrays import Array, SparseRows, take_runs
from stablegraph.data.false_discoveries import benjamini_hochberg
from stablegraph.data.pairs import locate
from stablegraph.model.pair_tests import LEVEL, SMALLEST_Q, Campaigns, PairTests, Verdict
from stablegraph.runtime.threads import side_by_side

_ENOUGH_EXPECTED = 5  # baskets. With fewer, a count near chance can't rule out a strong link


class Evidence(NamedTuple):
    pairs: Array  # the recorded ones
    pair_counts: SparseRows
    vetoed: Array  # for each entry of pair_counts, whether it is a campaign
    tests: PairTests


def judge(results: Array, testable: Array, test_count: int, several_environments: bool) -> tuple[Array, Array]:
    """The q-value and the verdict of each `scan.RESULT`. The first rule that fits a pair gives its verdict."""
    first, second = np.divmod(results["pair"], len(testable))
    p_values = np.where(testable[first] & testable[second], results["p_value"], 1)
    linked = results["link"] == results["direction"]
    q_values = benjamini_hochberg(np.where(linked, p_values, 1), test_count)
    q_values = np.maximum(q_values, SMALLEST_Q).astype(np.float32)
    holds = q_values <= np.float32(LEVEL)

    passing_p = LEVEL * max(int(holds.sum()), 1) / test_count  # the largest p-value that would have passed
    together, expected, p_all = results["together"], results["expected"], results["p_all_environments"]
    passes_uncorrected = (p_all <= passing_p) & (together > expected)
    rules = {
        Verdict.HOLDS: holds,
        Verdict.CAMPAIGN: results["campaign"],
        Verdict.INDIRECT: ~linked & (p_values <= passing_p),
        Verdict.ONE_CUSTOMER: passes_uncorrected & (2 * results["top_customer"] > together),
        Verdict.ONE_ENVIRONMENT: passes_uncorrected & (results["shared_environments"] == 1) & several_environments,
        Verdict.CHANCE: (p_all > LEVEL) & (expected >= _ENOUGH_EXPECTED),
    }
    return q_values, np.select(list(rules.values()), list(map(np.uint8, rules)), np.uint8(Verdict.TOO_LITTLE))


def _clearest_first(found: Array) -> Campaigns:
    z_scores = (found["together"] - found["expected"]) / np.sqrt(found["expected"] + 1)
    order = np.lexsort((found["environment"], found["pair"], -z_scores))
    pairs, environments, together, expected = (found[name][order] for name in found.dtype.names or ())
    return Campaigns(pairs, environments, together, expected.astype(np.float32))


def gather_evidence(blocks: list[Scanned], chosen: Chosen, margins: Margins, with_customers: bool) -> Evidence:
    """Empties `blocks`, so that their memory is free for judging."""
    results = np.concatenate([block.results for block in blocks])
    campaigns = _clearest_first(np.concatenate([block.campaigns for block in blocks]))
    counts, expectations = [block.together for block in blocks], [block.expected for block in blocks]
    blocks.clear()

    def judged() -> tuple[Array, Array]:
        return judge(results, chosen.testable, chosen.test_count, len(margins.environment_sizes) > 1)

    def in_order_of_pairs() -> tuple[Array, SparseRows, Array]:
        together = SparseRows.stack(counts)
        indptr, cells = take_runs(together.indptr, chosen.places)
        together = SparseRows(indptr, together.indices[cells], together.data[cells])
        return np.argsort(results["pair"]), together, np.concatenate(expectations)[cells]

    (q_values, verdicts), (order, together, expected) = side_by_side(judged, in_order_of_pairs)
    kept = order[(results["recorded"] | results["campaign"] | (q_values < 1))[order]]
    tests = PairTests(
        pairs=results["pair"][kept],
        together=results["together"][kept],
        expected=results["expected"][kept],
        environments=results["environments"][kept],
        customers=results["customers"][kept] if with_customers else np.zeros(0, np.int32),
        q_values=q_values[kept],
        verdicts=verdicts[kept],
        expected_by_environment=expected,
        campaigns=campaigns,
    )
    vetoed, at = np.zeros(len(together.data), bool), locate(chosen.recorded, campaigns.pairs)
    vetoed[together.positions(at[at >= 0], campaigns.environments[at >= 0])] = True
    return Evidence(chosen.recorded, together, vetoed, tests)
