"""Links between groups of variables, with what is known of them and of the nearest misses."""

from dataclasses import dataclass

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.frame import Frame
from stablegraph.model.base import Model


@dataclass(frozen=True, eq=False, kw_only=True)
class BridgeModel(Model):
    """The recorded pairs are the links and the strongest pairs that were left out. NaN means not measured."""

    noun = "variable"

    groups: tuple[str, ...]
    group_of: Array  # int32, one per node
    frequency: Array  # per pair: the share of resamples that selected it
    q_value: Array  # per pair: the lowest fdr that would select it
    scores: Array  # pairs by environments: the signed association inside each
    penalties: Array  # the path, falling
    path: Array  # pairs by penalties: the signed weight at each

    def node_columns(self, nodes: Array) -> dict[str, Array]:
        return {"group": np.array(self.groups, dtype=object)[self.group_of[nodes]]}

    def link_columns(self, source: Array, target: Array) -> dict[str, Array]:
        at = self.locate(source, target)
        return {
            "frequency": self.frequency[at],
            "q_value": self.q_value[at],
            "source_group": self.node_columns(source)["group"],
            "target_group": self.node_columns(target)["group"],
        }

    def penalty_path(self) -> Frame:
        stop, pair = np.nonzero(self.path.T)
        source, target = self.ends()
        links = self.pair_columns(source[pair], target[pair], self.path[pair, stop])
        return Frame({"penalty": self.penalties[stop], **links})
