"""The graph that every learner returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from stablegraph.core.account import Account
from stablegraph.core.arrays import Array, SparseRows
from stablegraph.core.basket_evidence import BasketEvidence
from stablegraph.core.bridge_evidence import BridgeEvidence
from stablegraph.core.errors import InputError, counted
from stablegraph.core.files import PathLike
from stablegraph.core.frame import Frame
from stablegraph.core.vocabulary import Vocabulary

if TYPE_CHECKING:
    from stablegraph.core.explanation import Explanation
    from stablegraph.core.recommender import Recommender


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Weighted, signed links between items or variables, with the evidence for them."""

    vocabulary: Vocabulary
    weights: SparseRows  # row j holds what j in a basket adds to each item's score; symmetric for bridges
    evidence: BasketEvidence | BridgeEvidence
    method: str
    settings: Mapping[str, Any]
    account: Account
    why_empty: str = ""

    @property
    def ids(self) -> tuple[str, ...]:
        """The nodes, in the order of `to_scipy`."""
        return self.vocabulary.ids

    def to_scipy(self) -> Any:
        """The signed weights of the links, as a symmetric sparse array."""
        directed = self.weights.to_scipy(len(self.ids))
        undirected = ((directed + directed.T) * np.float32(0.5)).tocsr()
        undirected.eliminate_zeros()
        undirected.sort_indices()
        return undirected

    def strongest(self, top: int | None = None) -> tuple[Array, Array, Array]:
        """Each link's lower node, higher node and signed weight, strongest first."""
        from stablegraph.core.links import strongest_links

        if top is not None and top < 1:
            raise InputError(f"--top must be at least 1, not {top}.")
        return strongest_links(self.weights, top)

    def links(self, top: int | None = None) -> Frame:
        """One row per undirected link, strongest first, with its evidence."""
        source, target, signed = self.strongest(top)
        return Frame(
            {
                "source": self.vocabulary.id_column(source),
                "target": self.vocabulary.id_column(target),
                "weight": np.abs(signed),
                "sign": np.sign(signed).astype(np.int64),
                **self.evidence.link_columns(source, target),
                **self.vocabulary.label_columns(source_label=source, target_label=target),
            }
        )

    def nodes(self) -> Frame:
        """One row per node, by falling strength: the sum of its links' weights."""
        source, target, signed = self.strongest()
        ends = np.concatenate([source, target])
        strength = np.bincount(ends, np.tile(np.abs(signed), 2), len(self.ids)).astype(np.float32)
        order = np.argsort(-strength, kind="stable")
        columns = {
            "node": self.vocabulary.id_column(order),
            "strength": strength[order],
            "links": np.bincount(ends, minlength=len(self.ids))[order],
        }
        if isinstance(self.evidence, BridgeEvidence):
            columns["group"] = np.array(self.evidence.groups, dtype=object)[self.evidence.group_of[order]]
        return Frame(columns | self.vocabulary.label_columns(label=order))

    def penalty_path(self) -> Frame:
        """For a bridge graph: the links that are active at each penalty, from the highest penalty down."""
        if not isinstance(self.evidence, BridgeEvidence):
            raise InputError("Only a graph from bridge has a path of penalties.")
        stop, pair = np.nonzero(self.evidence.path.T)
        signed, (source, target) = self.evidence.path[pair, stop], self.evidence.ends()
        return Frame(
            {
                "penalty": self.evidence.penalties[stop],
                "source": self.vocabulary.id_column(source[pair]),
                "target": self.vocabulary.id_column(target[pair]),
                "weight": np.abs(signed),
                "sign": np.sign(signed).astype(np.int64),
            }
        )

    @cached_property
    def recommender(self) -> "Recommender":
        from stablegraph.core.recommender import Recommender

        if not isinstance(self.evidence, BasketEvidence):
            raise InputError("This graph links variables, not items, so it can't recommend. Try explain or export.")
        return Recommender(self.vocabulary, self.weights, self.evidence)

    def recommend(
        self, items: Iterable[object], k: int = 10, *, in_env: str | None = None, exclude: Iterable[object] = ()
    ) -> Frame:
        """The k best additions to one basket. Items are ids or labels; unknown ones are named in a warning."""
        return self.recommender.for_items(items, k, in_env, exclude)

    def explain(self, node: object, other: object = None) -> "Explanation":
        """A node's links with their evidence, or the verdict on one pair. Nodes are ids or labels."""
        from stablegraph.core.explain import explain

        return explain(self, node, other)

    def to_networkx(self, top: int | None = None) -> Any:
        """The links as a NetworkX graph, with the columns of `links` and `nodes` as attributes."""
        from stablegraph.core.network import to_networkx

        return to_networkx(self, top)

    def save(self, path: PathLike) -> None:
        """Write the model file. If that fails, any file already at the path stays whole."""
        from stablegraph.core.model_file import save

        save(self, path)

    def __repr__(self) -> str:
        noun = "item" if isinstance(self.evidence, BasketEvidence) else "variable"
        sizes = counted(len(self.ids), noun), counted(len(self.evidence.environments), "environment")
        return f"<Graph by {self.method}: {', '.join(sizes)}>"

    def _repr_html_(self) -> str:
        body = escape(self.why_empty) or f"The strongest links:{self.links(10)._repr_html_()}"
        account = f"<details><summary>The input</summary><pre>{escape(str(self.account))}</pre></details>"
        return f"<p><b>{escape(repr(self)[1:-1])}</b></p>{body}{account}"
