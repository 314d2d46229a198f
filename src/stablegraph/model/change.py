"""How a link differs between the two sides of a contrast, for baskets and bridges alike."""

from enum import IntEnum

import numpy as np

from stablegraph.data.arrays import Array


class Change(IntEnum):
    """From the first side to the second. The numbers are in model files."""

    APPEARED = 0
    VANISHED = 1
    STRONGER = 2
    WEAKER = 3
    REVERSED = 4


def change_column(changes: Array) -> Array:
    column: Array = np.array([change.name.lower() for change in Change], object)[changes]
    return column


def side_columns(sides: tuple[str, ...], rows: int) -> dict[str, Array]:
    """They say what a table's `first` and `second` stand for."""
    return {"first_side": np.full(rows, sides[0], object), "second_side": np.full(rows, sides[1], object)}
