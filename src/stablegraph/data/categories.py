"""Items' categories, as a catalogue gives them."""

from typing import NamedTuple

# An item's category at each level, from the coarsest down. A name is "" where the catalogue's cell is empty.
CategoryPath = tuple[str, ...]


class Classification(NamedTuple):
    source_name: str
    columns: tuple[str, ...]  # from the coarsest down
    paths: dict[str, CategoryPath]  # by item
    labels: dict[str, str]  # of the items that have one
    repeats: int  # lines that list an item again


def category_id(path: CategoryPath, columns: tuple[str, ...]) -> str:
    """A category goes by its whole path, since one name can lie in several coarser categories."""
    return " > ".join(name or f"(no {column})" for name, column in zip(path, columns, strict=False))
