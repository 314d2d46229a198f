"""Verdicts on pairs of items, in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import counted, listing
from stablegraph.data.frame import Frame, cell_text
from stablegraph.explain.findings import Finding, PairCounts, PairWeights, find, strong_links
from stablegraph.model.baskets import BasketModel

_DIRECT_METHODS = ("stable", "ease")
_CELLS_PER_BLOCK = 250_000


def _about(count: float) -> str:
    return f"{count:,.0f}" if count >= 10 else f"{count:.1f}" if count >= 0.05 else "under 0.1"


@dataclass(frozen=True, eq=False)
class PairResult:
    """One pair of a block, with its finding and the words for it."""

    model: BasketModel
    counts: PairCounts
    links: PairWeights
    row: int
    finding: Finding
    causes: Array  # a mask of the environments that the finding is owed to

    @property
    def weight(self) -> float:
        return float(self.links.weight[self.row])

    @property
    def strong(self) -> bool:
        return bool(self.links.strong[self.row])

    @property
    def together(self) -> Array:
        return np.asarray(self.counts.together[self.row])

    @property
    def chance(self) -> Array:
        return np.asarray(self.counts.chance[self.row])

    def names(self, chosen: Array) -> str:
        return listing((self.model.environments[at] for at in np.flatnonzero(chosen)), 3)

    def telling(self, most: int) -> Array:
        """The environments that have both items: in their own order, or past `most` the most telling first."""
        shared = np.flatnonzero(self.chance)
        if len(shared) <= most:
            return shared
        return shared[np.lexsort((-self.chance[shared], -self.together[shared], ~self.causes[shared]))]

    def table(self, most: int) -> Frame:
        at, counts, row = self.telling(most), self.counts, self.row
        unknown = not counts.recorded[row]
        notes = np.select([counts.vetoed[row], counts.support[row]], ["set aside", "above chance"], "")
        return Frame(
            {
                "environment": np.array(self.model.environments, object)[at],
                "baskets": counts.sizes[at].astype(np.int64),
                "first": counts.first[row, at].astype(np.int64),
                "second": counts.second[row, at].astype(np.int64),
                "together": np.ma.masked_array(self.together[at].astype(np.int64), unknown),
                "chance": self.chance[at],
                "lift": np.where(unknown, np.nan, self.together[at] / self.chance[at]),
                "note": notes[at].astype(object),
            }
        )

    def words(self) -> tuple[str, str]:
        """A headline, and the sentences that back it."""
        headline, reason = self._reasoned()
        vetoed = self.counts.vetoed[self.row]
        if self.finding != Finding.SET_ASIDE and vetoed.any():
            reason += f" The link does not rest on a surge in {self.names(vetoed)}, which was discounted."
        return headline, f"{reason} {self._outcome()}"

    def _met(self, among: Array | slice = slice(None)) -> str:
        together, chance = self.together[among].sum(), self.chance[among].sum()
        return f"met in {counted(int(together), 'basket')}, against {_about(chance)} by chance"

    def _reasoned(self) -> tuple[str, str]:
        match self.finding:
            case Finding.NOT_RECORDED:
                return "Not recorded", (
                    "The model keeps counts only for each item's strongest links and most frequent partners. "
                    f"By chance these two would meet in {_about(self.chance.sum())} baskets."
                )
            case Finding.TOO_LITTLE if not self.chance.any():
                return "Too little evidence", "No environment has both items, so they had no chance to meet."
            case Finding.TOO_LITTLE:
                return "Too little evidence", f"They {self._met()}, which could be luck."
            case Finding.SET_ASIDE | Finding.LOCAL:
                return self._local()
            case Finding.SHARED_PEAK:
                return f"Explained by popularity in {self.names(self.causes)}", (
                    f"Both sell best in the same environments, so they meet mostly by accident. They {self._met()}."
                )
            case Finding.POPULARITY:
                return "Explained by popularity", f"They {self._met()}: about as often as items this popular would."
            case Finding.AVOIDED:
                return "Bought together less than by chance", f"They {self._met()}."
            case Finding.INDIRECT:
                return "Carried by other items", f"They {self._met()}, but both go with {self._carriers()}."
            case Finding.UNTESTED if len(self.chance) == 1:
                return "Above chance", f"They {self._met()}. With one environment, stability can't be judged."
            case Finding.UNTESTED:
                return f"Seen only in {self.names(self.causes)}, and untested", (
                    f"They {self._met()}. No other environment sells both often enough to confirm or refute that."
                )
            case _:
                return self._holding()

    def _local(self) -> tuple[str, str]:
        names, elsewhere = self.names(self.causes), ~self.causes
        detail = f"There they {self._met(self.causes)}. Elsewhere they {self._met(elsewhere)}."
        chance = self.chance[elsewhere].sum()
        extent = "Only" if self.together[elsewhere].sum() <= chance + max(2 * chance**0.5, 2) else "Mostly"
        if self.finding == Finding.SET_ASIDE:
            return (f"Only in {names}, so set aside" if extent == "Only" else f"A surge in {names}, set aside"), detail
        if self.model.method == "stable":
            return f"{extent} in {names}", f"{detail} That was too widespread or too slight for a veto."
        return f"{extent} in {names}", f"{detail} The method {self.model.method} vetoes nothing."

    def _holding(self) -> tuple[str, str]:
        shared, total = np.count_nonzero(self.chance), len(self.chance)
        above, against = np.count_nonzero(self.together > self.chance), self.counts.dissent[self.row].sum()
        if against:
            headline = f"Holds in {'most' if above > against else 'some'} environments"
        else:
            headline = "Holds everywhere" if shared == total else "Holds wherever both are sold"
        among = f"the {total:,} environments" if shared == total else f"the {shared:,} environments that have both"
        silent = shared - above - against
        small = f", with too few baskets to tell in {silent:,}" if silent else ""
        shares, sizes = self.together / self.together.sum(), self.counts.sizes
        crowded = shares > np.maximum(0.5, 1.5 * sizes / sizes.sum())
        peak = f" Most of those baskets were in {self.names(crowded)}." if crowded.any() else ""
        return headline, f"They {self._met()}, and were above chance in {above:,} of {among}{small}.{peak}"

    def _carriers(self) -> str:
        carriers = self.links.carriers
        span = slice(carriers.indptr[self.row], carriers.indptr[self.row + 1])
        best = carriers.indices[span][np.argsort(-carriers.data[span], kind="stable")]
        return listing(map(self.model.vocabulary.display, best), 3)

    def _outcome(self) -> str:
        weight = cell_text(abs(self.weight))
        if self.weight == 0:
            return "The graph does not link them."
        if self.weight < 0:
            return f"The graph has a negative link of weight {weight}: either item lowers the other's score."
        if self.finding == Finding.SET_ASIDE:
            return f"What remains is a positive link of weight {weight}."
        return f"The graph has a {'' if self.strong else 'weak '}positive link of weight {weight}."


class PairReader:
    """Gives verdicts on the pairs of one graph, and holds what they all need."""

    def __init__(self, model: BasketModel, links: Any = None) -> None:
        """`links` is `model.undirected()`, for a caller that already has it."""
        self.model = model
        self.links = model.undirected() if links is None else links
        self._strong = strong_links(self.links)

    def results(self, first: Array, second: Array) -> Iterator[PairResult]:
        block = _CELLS_PER_BLOCK // max(len(self.model.environments), 250)
        for start in range(0, len(first), block):
            ends = first[start : start + block], second[start : start + block]
            counts, links = PairCounts.of(self.model, *ends), PairWeights.of(self.links, self._strong, *ends)
            findings, causes = find(counts, links, self.model.method in _DIRECT_METHODS)
            for row, finding in enumerate(findings.tolist()):
                yield PairResult(self.model, counts, links, row, Finding(finding), causes[row])
