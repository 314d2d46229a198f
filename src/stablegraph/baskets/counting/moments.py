"""What `stable` needs to know of single items: their weighted counts, their variance, and what chance predicts."""

from typing import NamedTuple, Self

import numpy as np

from stablegraph.baskets.counting.margins import Margins
from stablegraph.data.arrays import Array, row_indices

DAMPING = 10.0  # added to every variance, so that a handful of baskets can't make a strong link
# An item in at least this share of the environments gets a dense row, so those rows take at most twice the sparse ones.
_WIDESPREAD = 0.25


class Moments(NamedTuple):
    """All weights are scaled so that the mean basket weighs 1."""

    scale: float
    environment_weights: Array  # W_m
    indptr: Array  # with the next two, d_mi as sparse rows of items
    environments: Array
    weights: Array
    dense_row_of: Array  # -1 for an item with no dense row
    dense_rows: Array
    baskets: Array  # per item, unweighted
    pooled: Array  # Σ_m d_mi / √(Σ_m W_m), so that a product of two is the count by chance in the pooled data
    variance: Array  # S_ii
    norms: Array  # 1 / √(S_ii + DAMPING)

    @classmethod
    def of(cls, margins: Margins) -> Self:
        indptr, environments, _ = margins.item_counts
        scale = float(margins.environment_sizes.sum() / margins.environment_weights.sum())
        totals, weights = margins.environment_weights * scale, margins.item_weights * scale
        widespread = np.diff(indptr) >= _WIDESPREAD * len(totals)
        dense_row_of = np.where(widespread, np.cumsum(widespread) - 1, -1).astype(np.int32)
        dense_rows = np.zeros((widespread.sum(), len(totals)), np.float32)
        rows = dense_row_of[row_indices(indptr)]
        dense_rows[rows[rows >= 0], environments[rows >= 0]] = weights[rows >= 0]
        variance = np.maximum(margins.item_counts.row_sums(weights * (1 - weights / totals[environments])), 0)
        return cls(
            scale,
            totals,
            indptr.astype(np.uint64),
            environments.astype(np.uint32),
            weights.astype(np.float32),
            dense_row_of,
            dense_rows,
            margins.item_baskets().astype(np.float32),
            (margins.item_counts.row_sums(weights) / np.sqrt(totals.sum())).astype(np.float32),
            variance.astype(np.float32),
            ((variance + DAMPING) ** -0.5).astype(np.float32),
        )
