"""The one place where a pair is judged: its q-value, and its verdict."""

import numpy as np

from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.evidence.pair_test import LEAST_BASKETS
from stablegraph.data.arrays import Array
from stablegraph.data.false_discoveries import benjamini_hochberg
from stablegraph.model.pair_tests import LEVEL, SMALLEST_Q, Verdict

_ENOUGH_EXPECTED = 5  # baskets, for a count near chance to mean something


def testable_items(margins: Margins) -> Array:
    """A mask of the items that are in enough baskets, outside their best environment, for any link to pass.

    Their counts alone decide that, so the other items' pairs need not count as tests (Tarone, 1990).
    """
    counts, baskets = margins.item_counts, margins.item_baskets()
    if len(margins.environment_sizes) > 1:
        present = np.diff(counts.indptr) > 0
        baskets[present] -= np.maximum.reduceat(counts.data, counts.indptr[:-1][present])
    return baskets >= LEAST_BASKETS


def judge(results: Array, margins: Margins, testable: Array, tests: int) -> tuple[Array, Array]:
    """The q-value and the verdict of each row of `scan.RESULT`."""
    sizes = margins.environment_sizes
    both_testable = testable[results["pair"] // len(testable)] & testable[results["pair"] % len(testable)]
    together, sign, whole_p = results["together"], results["sign"], results["whole_p"]
    p_values = np.where(both_testable, results["p"], 1)
    linked = results["link"] == sign
    q_values = np.maximum(benjamini_hochberg(np.where(linked, p_values, 1), tests), SMALLEST_Q).astype(np.float32)
    holds = q_values <= np.float32(LEVEL)
    bar = LEVEL * max(int(holds.sum()), 1) / tests
    striking = (whole_p <= bar) & (together > results["expected"])
    rules = {
        Verdict.HOLDS: holds,
        Verdict.CAMPAIGN: results["campaign"],
        Verdict.INDIRECT: ~linked & (p_values <= bar),
        Verdict.ONE_CUSTOMER: striking & (2 * results["top_customer"] > together),
        Verdict.ONE_ENVIRONMENT: striking & (results["shared_environments"] == 1) & (len(sizes) > 1),
        Verdict.CHANCE: (whole_p > LEVEL) & (results["expected"] >= _ENOUGH_EXPECTED),
    }
    return q_values, np.select(list(rules.values()), list(map(np.uint8, rules)), np.uint8(Verdict.TOO_LITTLE))
