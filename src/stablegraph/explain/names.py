"""Nodes' names as they are shown."""

from collections import Counter

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.vocabulary import Vocabulary


def clipped(text: str, most: int = 160) -> str:
    """Long names lose their middle, as variants of one thing often differ only at the end."""
    return text if len(text) <= most else f"{text[: (most - 1) // 2]}…{text[-(most // 2) :]}"


def distinct_names(nodes: Vocabulary) -> Array:
    """Each node's label, with its id where another node would be called the same."""
    names = [clipped(nodes.display(at)) for at in range(len(nodes))]
    uses = Counter(map(str.casefold, names))
    titled = (
        name if uses[name.casefold()] == 1 or name == id else f"{name} ({clipped(id, 40)})"
        for name, id in zip(names, nodes.ids, strict=True)
    )
    return np.array(list(titled), object)
