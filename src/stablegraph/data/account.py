"""What became of the input."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Account:
    """Counts by caption, in the order that they are shown, and notes in whole sentences."""

    counts: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def extended(self, *notes: str, counts: Mapping[str, int] | None = None) -> "Account":
        return Account({**self.counts, **(counts or {})}, (*self.notes, *notes))

    def __str__(self) -> str:
        return "\n".join([*(f"{count:>13,}  {caption}" for caption, count in self.counts.items()), *self.notes])
