"""What every basket learner does around its own mathematics."""

import math
from dataclasses import asdict
from numbers import Integral, Real
from typing import Any, ClassVar, Protocol

import numpy as np

from stablegraph.baskets.evidence import gather_evidence
from stablegraph.baskets.incidence import Incidence
from stablegraph.baskets.similarity import similarities
from stablegraph.baskets.tally import Tally
from stablegraph.core.account import Account
from stablegraph.core.arrays import SparseRows
from stablegraph.core.basket_evidence import BasketEvidence
from stablegraph.core.baskets import Baskets
from stablegraph.core.errors import InputError, warn
from stablegraph.core.graph import Graph
from stablegraph.core.vocabulary import Vocabulary


class Learner(Protocol):
    """A frozen dataclass of settings."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    name: ClassVar[str]

    def fit(self, baskets: Baskets) -> Graph: ...


def check_at_least(learner: Learner, **bounds: float) -> None:
    for setting, least in bounds.items():
        value, whole = getattr(learner, setting), learner.__dataclass_fields__[setting].type is int
        if not isinstance(value, Integral if whole else Real) or not least <= float(value) < math.inf:
            raise InputError(f"{setting} must be a {'whole ' * whole}number of at least {least}, not {value!r}.")


def _why_empty(learner: Learner, evidence: BasketEvidence) -> str:
    if evidence.item_counts.values.sum(dtype=np.float64) <= evidence.environment_sizes.sum():
        return "Counting found no pair: every basket holds a single item. Check that --basket names the right column."
    if len(evidence.environments) > 1 and evidence.environment_sizes.max() == 1:
        return "Centring left no pair: each environment has a single basket. Check that --env names the right column."
    if evidence.set_aside.any():
        return "The veto left no pair: those that beat chance did so in only a few environments. See explain."
    if learner.name == "stable":
        return (
            "Centring left no pair: inside their environments, no two items meet more often than chance predicts. "
            "Add baskets, or see the plain counts with --method cooccurrence."
        )
    return f"Items met, but {learner.name} gave no pair a weight. See the plain counts with --method cooccurrence."


def graph_of(
    learner: Learner, items: Vocabulary, account: Account, weights: SparseRows, evidence: BasketEvidence
) -> Graph:
    why_empty = "" if weights.values.any() else _why_empty(learner, evidence)
    if why_empty:
        warn(f"The graph has no link. {why_empty}")
    return Graph(items, weights, evidence, learner.name, asdict(learner), account, why_empty)


def assemble(baskets: Baskets, learner: Learner, weights: SparseRows) -> Graph:
    """The graph of any learner's weights, with its evidence."""
    incidence = Incidence.of(baskets)
    _, frequent = similarities(incidence, np.ones(len(baskets.items)), 0)
    tally = Tally.of(incidence, len(baskets.environments))
    evidence = gather_evidence(baskets.environments, incidence, tally, weights, frequent)
    return graph_of(learner, baskets.items, baskets.account, weights, evidence)
