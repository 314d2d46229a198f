"""Counting what filled pages are estimated from."""

from typing import Any

import numpy as np

from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.counting.partners import companion_weights, partner_rows
from stablegraph.baskets.executor import Executor
from stablegraph.data.arrays import Array, SparseRows
from stablegraph.model.baskets import BasketModel, PageCounts
from stablegraph.recommendation.estimates import PRIOR_WEIGHT, appeal_of

_PARTNERS = 200  # kept for each item: enough for a page to outlast a catalogue's filter
_HALF_LIFE = 0.05  # of a sale's recency, as a share of all lines
_MOST_RECENT_LINES = 20_000_000


def added(parts: list[Any]) -> Any:
    return sum(parts[1:], parts[0])


def _recency(executor: Executor, item_baskets: Array) -> Array:
    """A sale's age is the number of lines after it, so a mistyped date can't make all the others old."""
    if not executor.timed:
        return np.ones(len(item_baskets))
    latest, lines = executor.sample(_MOST_RECENT_LINES), item_baskets.sum()
    assert latest.times is not None
    moment_of = np.unique(np.nan_to_num(latest.times, nan=-np.inf), return_inverse=True)[1]
    lines_up_to = np.cumsum(np.bincount(moment_of, latest.sizes))
    half_life = _HALF_LIFE * min(lines, _MOST_RECENT_LINES)
    weights = 0.5 ** ((lines_up_to[-1] - lines_up_to) / half_life)[moment_of]
    recent = np.bincount(latest.indices, np.repeat(weights, latest.sizes), len(item_baskets))
    # One sale more on each side keeps a rare item's luck from counting as a trend.
    return np.asarray((recent + 1) / (item_baskets * recent.sum() / lines + 1))


def without_campaigns(met: SparseRows, model: BasketModel) -> SparseRows:
    """Takes each campaign's baskets out of its pair's count, or last spring's promotion would stay on the page."""
    tests, size = model.evidence, len(model.vocabulary)
    rows, in_campaigns = SparseRows.from_scipy(met.to_scipy(size)), model.summed_by_pair(tests.campaigns.together)
    surged = np.flatnonzero(in_campaigns)
    # One basket stays, so that the pair is still known to have met.
    shares = np.maximum(tests.together[surged] - in_campaigns[surged], 1) / tests.together[surged]
    first, second = np.divmod(tests.pairs[surged], size)
    for at in (rows.positions(first, second), rows.positions(second, first)):
        rows.data[at[at >= 0]] *= shares[at >= 0]
    return rows


def count_for_pages(executor: Executor, model: BasketModel) -> PageCounts:
    margins = executor.total(Margins.of, Margins.total, len(executor.environments))
    companions, item_baskets = executor.total(companion_weights, added), margins.item_baskets()
    recency = _recency(executor, item_baskets)
    prior = PRIOR_WEIGHT * companions / max(companions.sum(), 1)
    shared = prior, appeal_of(item_baskets, recency), _PARTNERS, margins.tie_order()
    met = SparseRows.stack(executor.scan("Counting partners for pages", partner_rows, *shared))
    met = without_campaigns(met, model)
    return PageCounts(met=met, companions=companions.astype(np.float32), recency=recency.astype(np.float32))
