"""The `sgl` learner. Importing this module imports neither torch nor SciPy."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from stablegraph.baskets.assemble import assemble, check_at_least
from stablegraph.core.arrays import Array
from stablegraph.core.baskets import Baskets
from stablegraph.core.errors import InputError, listing, require_extra
from stablegraph.core.frame import Frame
from stablegraph.core.graph import Graph
from stablegraph.core.vocabulary import id_texts
from stablegraph.sgl.recipes import INITIAL_GRAPHS, RECIPES, Recipe

if TYPE_CHECKING:
    from stablegraph.sgl.training import Training

_DEFAULT = RECIPES["orders"]


class TrainedSGL:
    """The `graph`, with the networks that were trained beside it. `embeddings` has a row for each of `graph.ids`."""

    def __init__(self, graph: Graph, embeddings: Array, training: "Training") -> None:
        self.graph, self.embeddings, self._training = graph, embeddings, training

    def probabilities(self, items: Iterable[object]) -> Frame:
        """P(item | set) under G_S for every item, the given ones too, likeliest first. Items are ids or labels."""
        vocabulary = self.graph.vocabulary
        members = np.unique([vocabulary.find(item, "item") for item in id_texts(items)])
        if not len(members):
            raise InputError("The set is empty. Give at least one item.")
        chances = self._training.probabilities(self.embeddings, np.array([0, len(members)]), members)[0]
        order = np.argsort(-chances, kind="stable")
        labels = vocabulary.label_columns(label=order)
        return Frame({"item": vocabulary.id_column(order), "probability": chances[order], **labels})


@dataclass(frozen=True, kw_only=True)
class SGL:
    """Stable Graph Learning (He et al., 2020), with defaults for real orders. `SGL.paper()` reproduces the paper.

    `initial` is each environment's graph: centred, cooccurrence or swing. `self_loop` is relative to the mean degree.
    `preset` chooses the sizes and rates of the networks, which docs/sgl.md lists.
    """

    name: ClassVar[str] = "sgl"
    initial: str = _DEFAULT.initial
    layers: int = _DEFAULT.layers
    self_loop: float = _DEFAULT.self_loop
    steps: int = _DEFAULT.steps
    neighbours: int = _DEFAULT.candidates
    preset: str = "orders"
    device: str = "cpu"
    seed: int = 0

    def __post_init__(self) -> None:
        check_at_least(self, layers=1, self_loop=0, steps=1, neighbours=1, seed=0)
        for setting, known in (("initial", INITIAL_GRAPHS), ("preset", RECIPES)):
            if getattr(self, setting) not in list(known):
                raise InputError(f"{setting} must be one of {listing(known)}, not {getattr(self, setting)!r}.")
        if not isinstance(self.device, str) or not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9][0-9]?))?", self.device):
            raise InputError(f"There is no device {self.device!r}. Give cpu, cuda, cuda:N or mps.")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The settings that reproduce the paper's simulation, with any of them changed by keyword."""
        recipe = RECIPES["paper"]
        settings = {name: getattr(recipe, name) for name in ("initial", "layers", "self_loop", "steps")}
        return cls(**{**settings, "preset": "paper", **changes})

    def fit(self, baskets: Baskets) -> Graph:
        return self.train(baskets).graph

    def train(self, baskets: Baskets) -> TrainedSGL:
        """Like `fit`, but the item embeddings and P(item | set) come back with the graph."""
        require_extra("torch", "sgl", "The method sgl")
        from stablegraph.sgl.environments import usable_groups
        from stablegraph.sgl.graphs import recommending_weights

        usable_groups(baskets)  # refuses before the seconds that torch takes to load
        from stablegraph.sgl.training import Training

        training = Training(baskets, recipe_of(self), self.device, self.seed)
        notes = training.run()
        stable = training.stable_graph()
        graph = assemble(baskets, self, recommending_weights(stable, training.average, self.neighbours))
        account = graph.account.extended(*training.environments.notes, *notes)
        return TrainedSGL(replace(graph, account=account), training.embeddings(stable), training)


def recipe_of(learner: SGL) -> Recipe:
    return replace(
        RECIPES[learner.preset],
        initial=learner.initial,
        layers=learner.layers,
        self_loop=learner.self_loop,
        steps=learner.steps,
        candidates=learner.neighbours,
    )
