"""What the two kinds of model have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from stablegraph.data.account import Account
from stablegraph.data.arrays import Array, SparseRows
from stablegraph.data.errors import InputError
from stablegraph.data.frame import Frame
from stablegraph.data.pairs import locate, pair_keys
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.model.links import strongest_links


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """Weighted, signed links, and the evidence on some recorded pairs."""

    noun: ClassVar[str]  # what a node is

    vocabulary: Vocabulary
    weights: SparseRows  # row j holds what j in a basket adds to each item's score; symmetric for bridges
    environments: tuple[str, ...]
    environment_sizes: Array  # the baskets or rows in each
    pairs: Array  # the recorded pairs, as rising `pair_keys`
    method: str
    settings: Mapping[str, Any]
    account: Account
    why_empty: str = ""

    @abstractmethod
    def link_columns(self, source: Array, target: Array) -> dict[str, Array]:
        """The evidence that goes beside these links in a table."""

    def node_columns(self, nodes: Array) -> dict[str, Array]:
        return {}

    def penalty_path(self) -> Frame:
        raise InputError("Only a graph from bridge has a path of penalties.")

    def ends(self) -> tuple[Array, Array]:
        """The lower and the higher node of every recorded pair."""
        return np.divmod(self.pairs, len(self.vocabulary))

    def locate(self, first: Array, second: Array) -> Array:
        """Where each pair is recorded, or -1."""
        return locate(self.pairs, pair_keys(first, second, len(self.vocabulary)))

    def undirected(self) -> Any:
        """The signed weights of the links, as a symmetric SciPy array."""
        directed = self.weights.to_scipy(len(self.vocabulary))
        undirected = ((directed + directed.T) * np.float32(0.5)).tocsr()
        undirected.eliminate_zeros()
        undirected.sort_indices()
        return undirected

    def strongest(self, top: int | None = None) -> tuple[Array, Array, Array]:
        """Each link's lower node, higher node and signed weight, strongest first."""
        if top is not None and top < 1:
            raise InputError(f"`top` must be at least 1, not {top}.")
        return strongest_links(self.weights, top)

    def pair_columns(self, source: Array, target: Array, signed: Array) -> dict[str, Array]:
        return {
            "source": self.vocabulary.id_column(source),
            "target": self.vocabulary.id_column(target),
            "weight": np.abs(signed),
            "sign": np.sign(signed).astype(np.int64),
        }

    def links(self, top: int | None = None) -> Frame:
        source, target, signed = self.strongest(top)
        labels = self.vocabulary.label_columns(source_label=source, target_label=target)
        return Frame(self.pair_columns(source, target, signed) | self.link_columns(source, target) | labels)

    def nodes(self) -> Frame:
        source, target, signed = self.strongest()
        ends, size = np.concatenate([source, target]), len(self.vocabulary)
        strength = np.bincount(ends, np.tile(np.abs(signed), 2), size).astype(np.float32)
        order = np.argsort(-strength, kind="stable")
        columns = {
            "node": self.vocabulary.id_column(order),
            "strength": strength[order],
            "links": np.bincount(ends, minlength=size)[order],
        }
        return Frame(columns | self.node_columns(order) | self.vocabulary.label_columns(label=order))
