"""Unordered pairs of nodes: by name, or as single integers, lower index × nodes + higher index."""

from typing import NamedTuple

import numpy as np

from stablegraph.data.arrays import Array


class NamedPair(NamedTuple):
    """A pair to test, as an earlier result lists it."""

    ids: tuple[str, str]
    labels: tuple[str, str] = ("", "")
    earlier_r: float = np.nan


def pair_keys(first: Array, second: Array, nodes: int) -> Array:
    keys: Array = np.minimum(first, second).astype(np.int64) * nodes + np.maximum(first, second)
    return keys


def distinct(keys: Array) -> Array:
    """Rising, and each once. Sorting is several times faster here than `numpy.unique`."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]


def locate(recorded: Array, keys: Array) -> Array:
    """Where each key is among the rising `recorded` ones, or -1."""
    if not len(recorded):
        return np.full(np.shape(keys), -1)
    at = np.minimum(np.searchsorted(recorded, keys), len(recorded) - 1)
    return np.where(recorded[at] == keys, at, -1)
