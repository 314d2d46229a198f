"""What the counts of baskets say about pairs of items. docs/checking.md gives these rules in words."""

from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property
from typing import Any

import numpy as np

from stablegraph.data.arrays import Array, row_indices
from stablegraph.model.baskets import BasketModel

_FEW = 5  # baskets
_CLEAR = 3.0  # standard deviations
_LIFT = 1.2  # nearer to chance than this, popularity is most of the story
_TESTABLE = 10  # baskets in which a pair could have met
_WEAK = 0.25  # of an item's strongest link


class Finding(IntEnum):
    NOT_RECORDED = auto()
    TOO_LITTLE = auto()
    SET_ASIDE = auto()
    LOCAL = auto()
    SHARED_PEAK = auto()
    POPULARITY = auto()
    AVOIDED = auto()
    INDIRECT = auto()
    UNTESTED = auto()
    HOLDS = auto()


def _ratio(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


def _beats_chance(together: Array, chance: Array, variance: Array) -> Array:
    clear: Array = together - chance >= _CLEAR * np.sqrt(variance)
    return clear & (together >= _FEW) & (together >= _LIFT * chance)


@dataclass(frozen=True, eq=False)
class PairCounts:
    """The baskets of some pairs. Each array is pairs by environments, unless it says otherwise."""

    sizes: Array  # one per environment
    first: Array
    second: Array
    together: Array
    vetoed: Array
    recorded: Array  # one per pair

    @classmethod
    def of(cls, model: BasketModel, first: Array, second: Array) -> "PairCounts":
        width, at = len(model.environments), model.locate(first, second)
        counts = [model.item_counts.take(end).to_scipy(width).toarray().astype(float) for end in (first, second)]
        together, vetoed = np.zeros((len(at), width)), np.zeros((len(at), width), bool)
        recorded = np.flatnonzero(at >= 0)
        for table, values in ((together, model.pair_counts.data), (vetoed, model.vetoed)):
            rows = model.pair_counts._replace(data=values).take(at[recorded])
            table[recorded[row_indices(rows.indptr)], rows.indices] = rows.data
        return cls(model.environment_sizes.astype(float), counts[0], counts[1], together, vetoed, at >= 0)

    @cached_property
    def chance(self) -> Array:
        return _ratio(self.first * self.second, self.sizes)

    @cached_property
    def variance(self) -> Array:
        """Of the meetings that chance alone gives, which are hypergeometric."""
        absent = (self.sizes - self.first) * (self.sizes - self.second)
        return _ratio(self.chance * absent, self.sizes * (self.sizes - 1))

    @cached_property
    def room(self) -> Array:
        """The most baskets in which the two could have met."""
        return np.minimum(self.first, self.second)

    @cached_property
    def support(self) -> Array:
        above: Array = self.together > self.chance
        return above & ~self.vetoed

    @cached_property
    def dissent(self) -> Array:
        """Environments large enough to show the pair's usual surplus, which show none."""
        kept = ~self.vetoed
        rate = _ratio(((self.together - self.chance) * kept).sum(axis=1), (self.room * kept).sum(axis=1))
        visible: Array = rate[:, None] * self.room >= np.maximum(_FEW, 2 * np.sqrt(self.variance))
        return visible & ~self.support & kept

    def above_chance(self, among: Array) -> Array:
        return _beats_chance(*((cells * among).sum(axis=1) for cells in (self.together, self.chance, self.variance)))

    def surges(self) -> Array:
        """The few environments that hold most of a pair's surplus, where the others could have shown it and don't."""
        surplus = self.together - self.chance
        rate = _ratio(surplus, self.room) * _beats_chance(self.together, self.chance, self.variance)
        order = np.argsort(-rate, axis=1, kind="stable")
        rate, held, used = (np.take_along_axis(cells, order, 1) for cells in (rate, surplus, self.room))
        held, used = held.cumsum(axis=1), used.cumsum(axis=1)
        foretold, found = rate * (used[:, -1:] - used), held[:, -1:] - held
        count = np.arange(1, len(self.sizes) + 1)
        few = 2 * count <= np.count_nonzero(self.room, axis=1)[:, None]
        # A seasonal pair also meets rarely out of season, but keeps its lift there.
        expected = np.take_along_axis(self.chance, order, 1).cumsum(axis=1)
        lift_falls = 1 + _ratio(held, expected) >= 2 * (1 + _ratio(found, expected[:, -1:] - expected))
        splits = few & lift_falls & (foretold >= _TESTABLE) & (found < foretold / 5) & (held >= 2 * found)
        surging = np.zeros(splits.shape, bool)
        np.put_along_axis(
            surging, order, splits.any(axis=1)[:, None] & (count <= splits.argmax(axis=1)[:, None] + 1), 1
        )
        return surging


@dataclass(frozen=True, eq=False)
class PairWeights:
    """What the graph did with some pairs."""

    weight: Array  # signed, and 0 without a link
    strong: Array  # positive, and not weak beside the strongest link of at least one of its ends
    carriers: Any  # sparse, pairs by items: third items that are strongly linked to both ends

    @classmethod
    def of(cls, links: Any, strong: Any, first: Array, second: Array) -> "PairWeights":
        either = np.maximum(strong[first, second], strong[second, first]) > 0
        return cls(links[first, second], either, strong[first].minimum(strong[second]))


def strong_links(links: Any) -> Any:
    """Each item's positive links as shares of its strongest, without the weak ones."""
    strong = links.copy()
    peaks = np.maximum(links.max(axis=1).toarray().ravel(), np.finfo(np.float32).tiny)
    np.maximum(strong.data, 0, out=strong.data)
    strong.data /= peaks[row_indices(strong.indptr)]
    strong.data[strong.data < _WEAK] = 0
    strong.eliminate_zeros()
    return strong


def find(counts: PairCounts, links: PairWeights, direct: bool) -> tuple[Array, Array]:
    """Each pair's finding, and a mask of the environments that it is owed to.

    `direct` says that the learner discounts what other items account for.
    """
    together, chance, variance = (cells.sum(axis=1) for cells in (counts.together, counts.chance, counts.variance))
    deviations, room = _ratio(together - chance, np.sqrt(variance)), counts.room.sum(axis=1)
    lasting = counts.above_chance(~counts.vetoed)
    mostly_kept = 2 * ((counts.together - counts.chance) * ~counts.vetoed).sum(axis=1) > together - chance
    surges = counts.surges()
    near_chance = (together < _LIFT * chance) & (chance < _LIFT * together)
    popular = (chance >= _FEW) & (near_chance | (np.abs(deviations) < 2))
    pooled_chance = counts.first.sum(axis=1) * counts.second.sum(axis=1) / counts.sizes.sum()
    inflated = (chance >= 1.5 * pooled_chance) & _beats_chance(together, pooled_chance, pooled_chance)
    rules = {
        Finding.NOT_RECORDED: ~counts.recorded & (room > 0),
        Finding.SET_ASIDE: counts.vetoed.any(axis=1) & ~(lasting & links.strong & mostly_kept),
        Finding.SHARED_PEAK: inflated & (popular | (~links.strong & (together < 2 * chance))),
        Finding.LOCAL: surges.any(axis=1) & ~counts.vetoed.any(axis=1) & lasting,
        Finding.POPULARITY: popular,
        Finding.AVOIDED: deviations <= -_CLEAR,
        Finding.TOO_LITTLE: ~lasting,
        Finding.INDIRECT: direct & ~links.strong & (np.diff(links.carriers.indptr) > 0),
        Finding.UNTESTED: (room - counts.room.max(axis=1) < _TESTABLE) & (counts.support.sum(axis=1) == 1),
    }
    findings = np.select(list(rules.values()), list(rules), Finding.HOLDS)
    busiest = np.arange(len(counts.sizes)) == counts.together.argmax(axis=1)[:, None]
    causes = {Finding.LOCAL: surges, Finding.SHARED_PEAK: busiest, Finding.UNTESTED: busiest}
    return findings, np.select([findings[:, None] == kind for kind in causes], list(causes.values()), counts.vetoed)
