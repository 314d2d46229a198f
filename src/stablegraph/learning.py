"""`learn`, and the basket learners by name."""

from dataclasses import fields
from typing import Any

from stablegraph.baskets.assemble import Learner
from stablegraph.baskets.counts import Cooccurrence, Cosine
from stablegraph.baskets.ease import EASE
from stablegraph.baskets.stable import Stable, given_or_stable
from stablegraph.baskets.swing import Swing
from stablegraph.core.baskets import Baskets
from stablegraph.core.errors import InputError, listing, require_type
from stablegraph.core.graph import Graph
from stablegraph.core.threads import thread_limit
from stablegraph.sgl.learner import SGL

METHODS: dict[str, Any] = {method.name: method for method in (Stable, Cooccurrence, Cosine, Swing, EASE, SGL)}


def learner_named(name: str, device: str | None = None, seed: int = 0) -> Learner:
    """A learner with its defaults. Only one that trains takes the device and the seed."""
    if name.lower() not in METHODS:
        raise InputError(f"There is no method '{name}'. Choose from {listing(METHODS)}.")
    method, asked = METHODS[name.lower()], {"device": device, "seed": seed}
    learner: Learner = method(**{f.name: asked[f.name] for f in fields(method) if asked.get(f.name) is not None})
    return learner


def learn(baskets: Baskets, learner: Learner | None = None, *, threads: int | None = None) -> Graph:
    """Learn an item graph from `read_baskets`' result, with `Stable()` unless another learner is given."""
    require_type(baskets, Baskets, "read_baskets")
    with thread_limit(threads):
        return given_or_stable(learner).fit(baskets)
