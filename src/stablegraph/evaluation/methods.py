"""Which learners are scored, and what the scorecard calls them."""

from collections.abc import Sequence

from stablegraph.baskets.learners.ease import EASE
from stablegraph.baskets.learners.methods import METHODS, learner_named
from stablegraph.baskets.learners.protocol import Learner, check_learner, name_of, settings_of
from stablegraph.data.baskets import Baskets
from stablegraph.data.errors import InputError, listing
from stablegraph.evaluation.baselines import BM25

FLOOR, PERSONAL = "popularity", "personal frequency"
_QUICK_EASE_ITEMS = 5_000


def method_named(name: str, device: str | None = None, seed: int = 0) -> Learner:
    """Any method of `learn`, or BM25."""
    if name.lower() not in (*METHODS, BM25.name):
        raise InputError(f"There is no method '{name}'. Choose from {listing([*METHODS, BM25.name])}.")
    return BM25() if name.lower() == BM25.name else learner_named(name, device, seed)


def _named(learners: Sequence[Learner], taken: Sequence[str]) -> dict[str, Learner]:
    """Learners of one kind are told apart by the settings in which they differ."""
    named = {}
    for learner in learners:
        check_learner(learner)
        kin = [settings_of(other) for other in learners if name_of(other) == name_of(learner)]
        differing = [f"{key}={own}" for key, own in settings_of(learner).items() if any(o.get(key) != own for o in kin)]
        name = f"{name_of(learner)}({', '.join(differing)})" if differing else name_of(learner)
        if name in named or name in taken:
            raise InputError(f"The method '{name}' would be in the scorecard twice. Give it once.")
        named[name] = learner
    return named


def chosen_learners(
    baskets: Baskets, learners: Sequence[Learner] | None, feeds: Sequence[str]
) -> tuple[dict[str, Learner], list[str]]:
    """The learners by name, and what a reader should know about the choice."""
    notes = []
    if learners is None:
        quick = len(baskets.items) <= _QUICK_EASE_ITEMS
        learners = [method_named(name) for name in ("stable", *["ease"] * quick, "cosine", "cooccurrence", "bm25")]
        if not quick:
            notes.append(f"ease is slow past {_QUICK_EASE_ITEMS:,} items, so it runs only if `learners` asks for it.")
    if not isinstance(learners, Sequence) or not learners or any(isinstance(one, type | str) for one in learners):
        raise InputError("evaluate takes a list of learners, such as [Stable(), Cosine()].")
    if [one for one in learners if isinstance(one, EASE)] == [EASE()]:
        notes.append("ease ran with its default ridge, which was not tuned to this data.")
    return _named(learners, [FLOOR, PERSONAL, *feeds]), notes
