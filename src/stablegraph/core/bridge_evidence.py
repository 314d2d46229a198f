"""What a bridge graph keeps about its links and its nearest misses."""

from dataclasses import dataclass

import numpy as np

from stablegraph.core.arrays import Array
from stablegraph.core.pairs import locate, pair_keys


@dataclass(frozen=True, eq=False)
class BridgeEvidence:
    """The recorded pairs are the links and the strongest pairs that were left out. NaN means not measured."""

    groups: tuple[str, ...]
    group_of: Array  # int32, one per node
    environments: tuple[str, ...]
    environment_sizes: Array  # rows in each environment
    pairs: Array  # int64 and rising: lower index × nodes + higher index
    frequency: Array  # per pair: the share of resamples that selected it
    q_value: Array  # per pair: the lowest --fdr that would select it
    scores: Array  # pairs by environments: the signed association inside each
    penalties: Array  # the path, falling
    path: Array  # pairs by penalties: the signed weight at each

    def ends(self) -> tuple[Array, Array]:
        """The lower and the higher node of every recorded pair."""
        return np.divmod(self.pairs, len(self.group_of))

    def locate(self, first: Array, second: Array) -> Array:
        """Where each pair is recorded, or -1."""
        return locate(self.pairs, pair_keys(first, second, len(self.group_of)))

    def link_columns(self, source: Array, target: Array) -> dict[str, Array]:
        at, names = self.locate(source, target), np.array(self.groups, dtype=object)
        return {
            "frequency": self.frequency[at],
            "q_value": self.q_value[at],
            "source_group": names[self.group_of[source]],
            "target_group": names[self.group_of[target]],
        }
