"""The directed graph: `stable`'s regression, on the counts of ordered baskets. docs/ordered.md has the method.

Each step is regressed on the faded steps before it, and with half the weight on those after it.
"""

from typing import NamedTuple, Self

import numpy as np

from stablegraph.baskets.counting.excess import DAMPING, NEIGHBOURS, Moments, excess_rows
from stablegraph.baskets.counting.incidence import Span
from stablegraph.baskets.counting.regression import regress_block
from stablegraph.baskets.counting.rows import TieOrder, append_strongest, empty_rows, item_key, transposed, trimmed
from stablegraph.baskets.executor import ThreadExecutor, even_spans
from stablegraph.data.arrays import Array, SparseRows, offsets, row_indices
from stablegraph.data.baskets import Baskets, Steps
from stablegraph.model.ranker import FADE
from stablegraph.runtime.compiled import inner, large_kernel
from stablegraph.runtime.threads import run_on_threads

_WINDOW = 10  # steps. One further off has under a hundredth of the weight
_BACKWARDS = 0.5  # what came after a step says much about it too, which helps the rare items
_MOST_COVARIANCES = 10 * NEIGHBOURS  # for one item, as in `stable`
_LONG = 100  # steps. A longer basket weighs √(100 / its length), so that a crawler does not outvote the people
_STEPS_PER_TASK = 100_000
_FADED = FADE ** np.arange(_WINDOW + 1)
# Entry n is the sum of an item's squared weights over the n steps that follow it.
_SQUARES = np.append(0, np.cumsum(_FADED**2))


class _Views(NamedTuple):
    """The steps of all baskets, end to end. Only an item's nearest view predicts a step."""

    items: Array
    weights: Array
    since: Array  # the earliest step that each one predicts, or itself
    until: Array  # and the latest
    item_indptr: Array
    by_item: Array  # each item's steps

    @classmethod
    def of(cls, steps: Steps, item_total: int) -> Self:
        basket = row_indices(steps.indptr)
        since = steps.indptr[basket]
        until = steps.indptr[basket + 1] - 1
        by_item = steps.by_item()
        again = np.flatnonzero((np.diff(steps.indices[by_item]) == 0) & (np.diff(basket[by_item]) == 0))
        until[by_item[again]] = by_item[again + 1]
        since[by_item[again + 1]] = by_item[again]
        weights = np.maximum(np.diff(steps.indptr), _LONG) ** -0.5
        item_indptr = offsets(np.bincount(steps.indices, minlength=item_total))
        return cls(steps.indices, (weights / weights.mean())[basket], since, until, item_indptr, by_item)

    def squares(self) -> Array:
        """The diagonal of XᵀX, where X has a faded cart for each step and direction."""
        at = np.arange(len(self.items))
        forwards = _SQUARES[np.minimum(self.until - at, _WINDOW)]
        backwards = _SQUARES[np.minimum(at - self.since, _WINDOW)]
        return np.bincount(self.items, self.weights * (forwards + _BACKWARDS * backwards), len(self.item_indptr) - 1)


class _Scratch(NamedTuple):
    predicting: Array  # by item: its entry of Xᵀy. It is 0 between uses, as is the next
    covarying: Array  # of XᵀX
    partners: Array
    keys: Array


@inner
def _count_partners(views: _Views, item: int, scratch: _Scratch) -> int:
    """Add up the item's rows of Xᵀy and XᵀX. Returns how many `partners` have an entry in either."""
    items, weights, since, until, item_indptr, by_item = views
    count = 0
    for step in by_item[item_indptr[item] : item_indptr[item + 1]]:
        for other in range(max(step - _WINDOW, 0), min(step + _WINDOW + 1, len(items))):
            distance = abs(step - other)
            predicts = 0.0
            if distance and since[other] <= step <= until[other]:
                predicts = _FADED[distance - 1] * (1.0 if other < step else _BACKWARDS)
            # The steps that both predict lie after the later of the two, or before the earlier.
            after = min(max(min(until[step], until[other]) - max(step, other), 0), _WINDOW)
            before = min(max(min(step, other) - max(since[step], since[other]), 0), _WINDOW)
            if distance and (predicts or after or before):
                partner = items[other]
                scratch.partners[count] = partner
                count += scratch.predicting[partner] == 0 and scratch.covarying[partner] == 0
                scratch.predicting[partner] += weights[step] * predicts
                both = _SQUARES[after] + _BACKWARDS * _SQUARES[before]
                scratch.covarying[partner] += weights[step] * _FADED[distance] * both
    return count


@large_kernel
def _count_rows(
    views: _Views,
    norms: Array,
    order: TieOrder,
    span: Span,
    scratch: _Scratch,
    neighbours: SparseRows,
    covariances: SparseRows,
) -> None:
    """Fill the rows that `regress_block` takes. Each pair's covariance goes in the row of its rarer item."""
    predicting, covarying, partners, keys = scratch
    for row, item in enumerate(range(span[0], span[1])):
        met = partners[: _count_partners(views, item, scratch)]
        for at, partner in enumerate(met):
            keys[at] = item_key(order, predicting[partner] * norms[partner], partner)
        append_strongest(neighbours, row, keys, len(met), NEIGHBOURS, predicting, order)
        count = 0
        for partner in met:
            keys[count] = item_key(order, covarying[partner] * norms[partner], partner)
            count += order.place[partner] < order.place[item]
        append_strongest(covariances, row, keys, count, _MOST_COVARIANCES, covarying, order)
        for partner in met:
            predicting[partner] = 0
            covarying[partner] = 0


def directed_graph(steps: Steps, item_total: int) -> SparseRows:
    """Row j has what item j, as the latest step, adds to each item's chance of being the next. That may be j itself."""
    views = _Views.of(steps, item_total)
    diagonal = (views.squares() + DAMPING).astype(np.float32)
    norms = diagonal**-0.5
    item_at = np.argsort(-diagonal, kind="stable")
    order = TieOrder(np.argsort(item_at), item_at)
    counts = np.diff(views.item_indptr)

    def count(_: None, span: Span) -> tuple[SparseRows, SparseRows]:
        most = 2 * _WINDOW * counts[slice(*span)]
        neighbours = empty_rows(np.minimum(most, NEIGHBOURS))
        covariances = empty_rows(np.minimum(most, _MOST_COVARIANCES))
        predicting, covarying = np.zeros((2, item_total))
        partners, keys = np.empty((2, item_total + 1), np.int64)
        _count_rows(views, norms, order, span, _Scratch(predicting, covarying, partners, keys), neighbours, covariances)
        return trimmed(neighbours), trimmed(covariances)

    spans = even_spans(counts + 1, len(steps.indices) // _STEPS_PER_TASK + 1)
    neighbours, covariances = zip(*run_on_threads("Counting steps", count, None, spans), strict=True)
    shared = SparseRows.stack(covariances), diagonal
    solved = run_on_threads("Finding what comes next", regress_block, shared, neighbours)
    return transposed(SparseRows.stack(solved))


def clear_campaigns(baskets: Baskets) -> Array:
    """Rows of item, partner and environment: the vetoes that `stable` does not take back for carts."""
    if len(baskets.environments) < 2:
        return np.zeros((0, 3), np.int64)
    executor = ThreadExecutor(baskets)
    blocks = executor.scan("Looking for campaigns", excess_rows, Moments.of(executor.margins()), NEIGHBOURS)
    return np.concatenate([block.vetoes[block.doubted == 0] for block in blocks])


def without_campaigns(steps: Steps, environment_of: Array, campaigns: Array, item_total: int) -> Steps:
    """A basket that has a campaign's two items, in its environment, is cut into the stretches between them.

    Closing the gaps instead would join steps that only the campaign led from one to the other.
    """
    if not len(campaigns):
        return steps
    first, second, environment = campaigns.T
    views = steps.first_views(item_total)
    holds = views._replace(data=np.ones_like(views.data)).to_scipy(len(environment_of))
    campaign, basket = holds[first].multiply(holds[second]).nonzero()
    there = environment_of[basket] == environment[campaign]
    promoted = np.concatenate([item[campaign[there]] << 32 | basket[there] for item in (first, second)])
    cut = np.isin(steps.indices.astype(np.int64) << 32 | row_indices(steps.indptr), promoted)
    return Steps(np.union1d(steps.indptr, np.flatnonzero(cut)), steps.indices).where(~cut)
