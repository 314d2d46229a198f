"""Counts per item and environment. They add up over any split of the baskets."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from stablegraph.baskets.incidence import Incidence
from stablegraph.core.arrays import Array, SparseRows
from stablegraph.core.compiled import kernel


def basket_weights(incidence: Incidence) -> Array:
    """|b|^-1/2, so that one wholesale order does not outvote hundreds of shoppers."""
    return (np.maximum(np.diff(incidence.starts), 1) ** -0.5).astype(np.float32)


@kernel
def _by_item(incidence: Incidence, weights: Array, most: int) -> tuple[Array, Array, Array, Array]:
    item_total = len(incidence.holder_starts) - 1
    starts = np.zeros(item_total + 1, np.int64)
    environments, counts, weighted = np.empty(most, np.int32), np.zeros(most), np.zeros(most)
    at = -1
    for item in range(item_total):
        last = -1
        for basket in incidence.holders[incidence.holder_starts[item] : incidence.holder_starts[item + 1]]:
            at += incidence.environment_of[basket] != last
            last = environments[at] = incidence.environment_of[basket]
            counts[at] += 1
            weighted[at] += weights[basket]
        starts[item + 1] = at + 1
    return starts, environments[: at + 1], counts[: at + 1], weighted[: at + 1]


class Tally(NamedTuple):
    environment_sizes: Array
    environment_weights: Array
    item_counts: SparseRows  # items by environments
    item_weights: Array  # for each entry of item_counts

    @classmethod
    def of(cls, incidence: Incidence, environment_total: int) -> Self:
        weights = basket_weights(incidence)
        most = int(np.minimum(np.diff(incidence.holder_starts), environment_total).sum())
        starts, environments, counts, weighted = _by_item(incidence, weights, most)
        return cls(
            np.bincount(incidence.environment_of, minlength=environment_total),
            np.bincount(incidence.environment_of, weights, environment_total),
            SparseRows(starts, environments, counts.astype(np.float32)),
            weighted,
        )

    @classmethod
    def total(cls, parts: Sequence["Tally"]) -> Self:
        width = len(parts[0].environment_sizes)
        counts = sum(part.item_counts.to_scipy(width) for part in parts)
        weighted = sum(part.item_counts._replace(values=part.item_weights).to_scipy(width) for part in parts)
        return cls(
            np.sum([part.environment_sizes for part in parts], axis=0),
            np.sum([part.environment_weights for part in parts], axis=0),
            SparseRows.from_scipy(counts),
            weighted.sorted_indices().data,  # type: ignore[union-attr]
        )

    def per_item(self, values: Array) -> Array:
        """Add up a value per entry over each item's environments."""
        sums = np.zeros(len(self.item_counts.starts) - 1)
        present = np.diff(self.item_counts.starts) > 0
        sums[present] = np.add.reduceat(values, self.item_counts.starts[:-1][present], dtype=np.float64)
        return sums

    def item_baskets(self) -> Array:
        return self.per_item(self.item_counts.values)
