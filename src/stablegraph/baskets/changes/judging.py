"""The test of a change. Lift alone falls when an item merely sells more, so four measures must move the same way."""

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit, xlogy

from stablegraph.baskets.changes.dispersion import moderated
from stablegraph.baskets.changes.scan import compare_rows, margins_by_side, strata_by_side
from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.evidence.chance import Chance
from stablegraph.baskets.evidence.gather import by_rarer_item, concentrations, rarest_first
from stablegraph.baskets.evidence.strata import Strata
from stablegraph.baskets.executor import Executor
from stablegraph.data.arrays import Array
from stablegraph.data.false_discoveries import benjamini_hochberg
from stablegraph.model.basket_changes import Changes
from stablegraph.model.change import Change
from stablegraph.model.pair_tests import SMALLEST_Q

_LINKED = 3.0  # deviations from chance at which a side counts as having the link


def _deviations(counts: Array, exposures: Array) -> Array:
    """How far the second side's share of the counts is from its share of the exposure. Both are pairs by sides.

    This is the root of the binomial deviance, with half a count of correction.
    """
    total = counts.sum(axis=1)
    predicted = total * exposures[:, 1] / np.maximum(exposures.sum(axis=1), 1e-30)
    surplus = counts[:, 1] - predicted
    second = predicted + np.sign(surplus) * np.maximum(np.abs(surplus) - 0.5, 0)
    sides = ((second, predicted), (np.maximum(total - second, 0), total - predicted))
    deviance = 2 * sum(xlogy(seen, seen / np.maximum(mean, 1e-30)) for seen, mean in sides)
    return np.asarray(np.sign(surplus) * np.sqrt(np.maximum(deviance, 0)) * (exposures > 0).all(axis=1))


def _weakest_move(found: Array, margins: Margins) -> Array:
    """The least of the moves of the odds ratio, both confidences and the share of baskets; 0 if they disagree."""
    statistic = found["statistic"].astype(float)
    # Weighted co-occurrences are as noisy as this many plain ones.
    counts = statistic * (statistic.sum(axis=1) / np.maximum(found["squares"], 1e-30))[:, None]
    cells = margins.item_counts
    by_item = np.column_stack([cells.row_sums(margins.item_weights * (cells.indices % 2 == side)) for side in (0, 1)])
    first, second = np.divmod(found["pair"], len(by_item))
    overall = np.broadcast_to(margins.environment_weights.reshape(-1, 2).sum(axis=0), counts.shape)
    moves = [_deviations(counts, exposures) for exposures in (by_item[first], by_item[second], overall)]
    # A link's own baskets raise what chance predicts, which blunts the lift. The odds ratio leaves them out.
    alone = [
        np.clip((by_item[end] - statistic) / np.maximum(by_item[end] - found["mean"], 1e-9), 0.05, 2)
        for end in (first, second)
    ]
    widening = np.maximum(sum(np.average(1 / share, 1, statistic + 1e-9) for share in alone) - 1, 1)
    by_odds = _deviations(counts, found["mean"] * alone[0] * alone[1]) / np.sqrt(widening)
    together, expected = found["together"].T.astype(float), found["expected"].T
    lift_agrees = by_odds * (together[1] * expected[0] - together[0] * expected[1]) > 0
    moves += [by_odds * lift_agrees, np.where(np.isnan(found["within"]), by_odds, found["within"])]
    return np.asarray(np.maximum(np.min(moves, axis=0), 0) + np.minimum(np.max(moves, axis=0), 0))


def _kinds_of_change(found: Array, move: Array) -> Array:
    score = (found["statistic"] - found["mean"]) / np.sqrt(found["variance"] * found["clumping"][:, None] + 1e-30)
    before, after = ((score > _LINKED) & (found["together"] >= 3)).T.astype(int) - (score < -_LINKED).T
    side = np.where(before != 0, before, np.sign(found["together"].sum(axis=1) - found["expected"].sum(axis=1)))
    rules = {
        Change.REVERSED: before * after < 0,
        Change.APPEARED: (before == 0) & (after * move > 0),
        Change.VANISHED: (after == 0) & (before * move < 0),
        Change.STRONGER: side * move > 0,
    }
    return np.select(list(rules.values()), list(map(np.uint8, rules)), np.uint8(Change.WEAKER))


def _ratio_interval(found: Array, dispersion: Array, freedom: Array) -> Array:
    """Wilson's 95% interval for the second side's share of the baskets, as the second lift over the first."""
    together, expected = found["together"].astype(float), found["expected"].astype(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        total, share = together.sum(axis=1) / dispersion, together[:, 1] / together.sum(axis=1)
        width = np.where(dispersion > 1, stdtrit(np.minimum(freedom, 1e6), 0.975), 1.96) ** 2 / total
        half = np.sqrt(width * share * (1 - share) + width**2 / 4)
        bounds = np.clip((share + width / 2 + np.array([[-1], [1]]) * half) / (1 + width), 0, 1)
        ratios = bounds / (1 - bounds) * expected[:, 0] / expected[:, 1]
    return np.where((expected > 0).all(axis=1), ratios, np.nan).astype(np.float32)


def find_changes(executor: Executor, margins: Margins, wanted: Array) -> Changes:
    """The pairs whose q-value is under 1, and the `wanted` pairs."""
    environments, rank = len(executor.environments), rarest_first(margins)
    strata = executor.total(strata_by_side, Strata.total, environments, len(executor.customers or ()))
    shared = Chance.of(strata), rank, by_rarer_item(wanted, np.zeros(len(wanted)), rank)[0]
    customers = len(executor.customers or ()), float(concentrations(strata)[0])
    by_side = executor.total(margins_by_side, Margins.total, environments)
    blocks = executor.scan("Comparing the sides", compare_rows, *shared, customers, by_side.environment_weights)
    found = np.concatenate([block.comparisons for block in blocks])
    move = _weakest_move(found, by_side) * found["tested"]

    size = found["statistic"].sum(axis=1) ** 2 / np.maximum(found["squares"], 1e-30)
    spread, freedom = moderated(found["pearson"].astype(float), found["freedom"].astype(float), size, found["sampled"])
    by_counts = ndtr(-np.abs(move) / np.sqrt(found["clumping"]))
    by_environments = stdtr(np.minimum(freedom, 1e6), -np.abs(move) / np.sqrt(np.maximum(spread, 1e-3)))
    q_values = benjamini_hochberg(2 * np.maximum(by_counts, by_environments), sum(block.tests for block in blocks) or 1)

    kept = np.flatnonzero(found["wanted"] | (q_values < 1))
    kept = kept[np.argsort(found["pair"][kept])]
    dispersion, found = np.maximum(spread, found["clumping"])[kept], found[kept]
    low, high = _ratio_interval(found, dispersion, freedom[kept])
    return Changes(
        sides=executor.sides,
        pairs=found["pair"].copy(),
        together=found["together"].astype(np.int32),
        expected=found["expected"].copy(),
        low=low,
        high=high,
        q_values=np.maximum(q_values[kept], SMALLEST_Q).astype(np.float32),
        change=_kinds_of_change(found, move[kept]),
    )
