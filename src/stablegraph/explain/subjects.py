"""What a name stands for, in a model that has categories beside its items."""

from typing import NamedTuple

from stablegraph.data.errors import InputError, listing, near_misses
from stablegraph.data.vocabulary import Vocabulary, object_text
from stablegraph.model.baskets import BasketModel, Level


class Subject(NamedTuple):
    names: Vocabulary  # the model's items, its unsold ones, or the categories of a level
    at: int
    level: Level | None = None

    @property
    def title(self) -> str:
        return self.names.title(self.at)


def _having(model: BasketModel, text: str) -> list[Subject]:
    """Ids come before labels and the categories' bare names, which must be unique."""
    categories, folded = model.require_categories(), text.casefold()
    items = model.vocabulary, categories.unsold
    groups = [
        Subject(level.graph.vocabulary, at, level) for level in categories.levels for at in range(len(level.named))
    ]
    by_id = [Subject(names, at) for names in items if (at := int(names.indices([text])[0])) >= 0]
    by_id += [group for group in groups if group.title == text]
    if by_id:
        return by_id
    found = [group for group in groups if group.title.casefold() == folded]
    if not found:
        found = [group for group in groups if group.title.casefold().endswith(f" > {folded}")]
        for names in items:
            found += [Subject(names, at) for at, label in enumerate(names.labels or ()) if label.casefold() == folded]
    if len(found) > 1:
        raise InputError(f"'{text}' is the name of {listing(s.names.ids[s.at] for s in found)}. Give one of these ids.")
    if not found:
        known = [*model.vocabulary.ids, *(model.vocabulary.labels or ()), *(group.title for group in groups)]
        close = near_misses(text, known)
        raise InputError(
            f"There is no item or category '{text}'." + (f" Did you mean {listing(close)}?" if close else "")
        )
    return found


def find_subject(model: BasketModel, name: object) -> Subject:
    """Where an item and a category have one id, it is the item."""
    return _having(model, object_text(name).strip())[0]


def find_pair(model: BasketModel, first: object, second: object) -> tuple[Subject, Subject]:
    """Two items, or two categories of one level."""
    ones, others = (_having(model, object_text(name).strip()) for name in (first, second))
    for one in ones:
        for other in others:
            if one.level is other.level:
                return one, other
    kinds = [f"a '{s.level.column}'" if s.level else "an item" for s in (ones[0], others[0])]
    raise InputError(
        f"'{first}' is {kinds[0]}, and '{second}' is {kinds[1]}. Name two items, or two categories of one level."
    )
