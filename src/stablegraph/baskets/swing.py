"""Swing: two items are close if baskets that share little else hold both."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from stablegraph.baskets.assemble import assemble, check_at_least
from stablegraph.baskets.incidence import Incidence, Span, count_partners, scan
from stablegraph.baskets.rows import append_strongest, empty_rows, symmetric, trimmed
from stablegraph.core.arrays import Array, SparseRows, offsets
from stablegraph.core.baskets import Baskets
from stablegraph.core.compiled import kernel, rank_key
from stablegraph.core.errors import counted, listing, warn
from stablegraph.core.graph import Graph


@kernel
def _swing_rows(
    incidence: Incidence, ones: Array, weights: Array, alpha: float, first: int, width: int, rows: SparseRows
) -> None:
    """Each basket u of the item is compared with the earlier ones v, through lists of the v that hold each partner."""
    starts, members, size = incidence.starts, incidence.members, len(incidence.holder_starts) - 1
    sums, partners, keys = np.zeros(size), np.empty(size + 1, np.uint32), np.empty(size + 1, np.int64)
    list_start, list_stop = np.zeros(size, np.uint64), np.zeros(size, np.uint64)
    for row in range(len(rows.starts) - 1):
        item = first + row
        holders = incidence.holders[incidence.holder_starts[item] : incidence.holder_starts[item + 1]]
        met, room = count_partners(incidence, ones, item, sums, partners), 0
        for partner in partners[:met]:
            list_start[partner] = list_stop[partner] = room
            room += int(sums[partner])
            sums[partner] = 0
        list_start[item] = list_stop[item] = 0
        lists, overlap, worth = np.empty(room, np.uint32), np.zeros(len(holders), np.int32), np.empty(len(holders))
        for place, basket in enumerate(holders):
            own = members[starts[basket] : starts[basket + 1]]
            for partner in own:
                for at in range(list_start[partner], list_stop[partner]):
                    overlap[lists[at]] += 1
            for earlier in range(place):
                worth[earlier] = 2 * weights[holders[earlier]] / (alpha + 1 + overlap[earlier])
                overlap[earlier] = 0
            for partner in own:
                if partner != item:
                    total = weights[basket] / (alpha + len(own))
                    for at in range(list_start[partner], list_stop[partner]):
                        total += worth[lists[at]]
                    sums[partner] += weights[basket] * total
                    lists[list_stop[partner]] = place
                    list_stop[partner] += 1
        for at, partner in enumerate(partners[:met]):
            keys[at] = rank_key(sums[partner], partner)
        append_strongest(rows, row, keys, met, width, sums)
        for partner in partners[:met]:
            sums[partner] = 0


def _sampled(incidence: Incidence, cap: int) -> Incidence:
    """At most `cap` baskets per item, evenly spaced in an order that depends only on what they hold."""
    counts = np.diff(incidence.holder_starts)
    marks = np.random.default_rng(0).integers(2**64, size=incidence.item_total, dtype=np.uint64)
    fingerprints = np.add.reduceat(marks[incidence.members], incidence.starts[:-1].astype(np.int64))
    kept = np.ones(len(incidence.holders), bool)
    for item in np.flatnonzero(counts > cap):
        span = slice(*incidence.holder_starts[item : item + 2])
        order = np.argsort(fingerprints[incidence.holders[span]], kind="stable")
        kept[span] = False
        kept[span][order[np.arange(cap) * counts[item] // cap]] = True
    return incidence._replace(holder_starts=offsets(np.minimum(counts, cap)), holders=incidence.holders[kept])


@dataclass(frozen=True)
class Swing:
    """Σ w_u·w_v / (alpha + |u ∩ v|) over all ordered pairs of baskets u, v that hold both items.

    A basket weighs w = (size + 15)^-size_penalty. An item in more than `cap` baskets is scored on a sample of them.
    """

    name: ClassVar[str] = "swing"
    neighbours: int = 100
    alpha: float = 1.0
    size_penalty: float = 0.0
    cap: int = 5000

    def __post_init__(self) -> None:
        check_at_least(self, neighbours=1, alpha=0, size_penalty=0, cap=1)

    def _capped(self, baskets: Baskets) -> str:
        over = np.flatnonzero(np.bincount(baskets.members) > self.cap)
        if not len(over):
            return ""
        return (
            f"Swing sampled {self.cap:,} baskets for {counted(len(over), 'item')} that had more, which lowers the "
            f"weights among them: {listing(baskets.items.id_column(over), 5)}. Swing(cap=...) raises the limit."
        )

    def weights(self, baskets: Baskets) -> SparseRows:
        incidence = Incidence.of(baskets)
        if capped := self._capped(baskets):
            warn(capped)
            incidence = _sampled(incidence, self.cap)
        ones, weights = incidence.unit_weights(), (baskets.sizes + 15.0) ** -self.size_penalty

        def swing_rows(_: None, span: Span) -> SparseRows:
            rows = empty_rows(np.full(span[1] - span[0], min(self.neighbours, incidence.item_total)))
            _swing_rows(incidence, ones, weights, float(self.alpha), span[0], self.neighbours, rows)
            return trimmed(rows)

        return symmetric(SparseRows.stack(scan("Comparing baskets", swing_rows, None, incidence)))

    def fit(self, baskets: Baskets) -> Graph:
        graph, capped = assemble(baskets, self, self.weights(baskets)), self._capped(baskets)
        return replace(graph, account=graph.account.extended(capped)) if capped else graph
