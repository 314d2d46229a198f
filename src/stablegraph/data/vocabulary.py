"""The one map between ids and indices."""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cached_property

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, listing, near_misses


def number_text(number: float) -> str:
    """A stored number as it was typed: 17850.0 is 17850, and a long id has no exponent."""
    if number.is_integer():
        return str(int(number)) if abs(number) < 2**53 else f"{Decimal(repr(number)).to_integral_value():f}"
    return "" if math.isnan(number) else repr(number)


def object_text(value: object) -> str:
    """The id that a Python value stands for."""
    if type(value) is str:
        return value
    if type(value) is float:
        return number_text(value)
    if isinstance(value, float | np.floating):
        return number_text(float(str(value)))  # by its digits, or 0.1 in single precision gets seventeen
    if isinstance(value, Decimal):  # a database pads it to its column's scale
        text = "" if value.is_nan() else f"{value:f}"
        return text.rstrip("0").rstrip(".") if "." in text else text
    return "" if value is None else str(value)


def id_texts(names: object) -> tuple[str, ...]:
    """The ids in one value, in several, or in None."""
    if isinstance(names, Iterable) and not isinstance(names, str):
        return tuple(object_text(name).strip() for name in names)
    return () if names is None else id_texts([names])


class Vocabulary:
    """Distinct text ids, each with an optional display label ("" where it has none)."""

    def __init__(self, ids: Iterable[str], labels: Iterable[str] | None = None) -> None:
        self.ids = tuple(ids)
        self.labels = None if labels is None else tuple(labels)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def _index_by_id(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.ids)}

    @cached_property
    def _indices_by_label(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for index, label in enumerate(self.labels or ()):
            if label:
                found.setdefault(label.casefold(), []).append(index)
        return found

    @cached_property
    def _id_array(self) -> Array:
        return np.array(self.ids, dtype=object)

    @cached_property
    def _label_array(self) -> Array:
        return np.array(self.labels, dtype=object)

    def indices(self, ids: Iterable[str]) -> Array:
        """The index of each id, and -1 for an unknown one."""
        return np.array([self._index_by_id.get(name, -1) for name in ids], np.int32)

    def lookup(self, name: object) -> int | None:
        """The index of an id or else of a label, or None. A label that several ids share is refused."""
        text = object_text(name).strip()
        if text in self._index_by_id:
            return self._index_by_id[text]
        matches = self._indices_by_label.get(text.casefold(), [])
        if len(matches) > 1:
            raise InputError(
                f"'{text}' is the label of {listing(self.ids[i] for i in matches)}. Give one of these ids."
            )
        return matches[0] if matches else None

    def find(self, name: object, kind: str = "node") -> int:
        """Like `lookup`, but an unknown name is refused."""
        index = self.lookup(name)
        if index is None:
            raise InputError(f"There is no {kind} '{name}'.{self.suggestion(name)}")
        return index

    def suggestion(self, name: object) -> str:
        """A sentence that offers the nearest ids and labels, or nothing."""
        close = near_misses(str(name), [*self.ids, *(self.labels or ())])
        return f" Did you mean {listing(close)}?" if close else ""

    def display(self, index: int) -> str:
        """The label, or the id where there is none."""
        return (self.labels and self.labels[index]) or self.ids[index]

    def title(self, index: int) -> str:
        name = self.ids[index]
        label = self.display(index)
        return name if name == label else f"{label} ({name})"

    def id_column(self, indices: Array) -> Array:
        return self._id_array[indices]

    def label_columns(self, **indices: Array) -> dict[str, Array]:
        """A column of labels for each keyword, or none at all if there are no labels."""
        return {} if self.labels is None else {name: self._label_array[at] for name, at in indices.items()}

    def take(self, indices: Sequence[int] | Array) -> "Vocabulary":
        labels = None if self.labels is None else [self.labels[i] for i in indices]
        return Vocabulary([self.ids[i] for i in indices], labels)
