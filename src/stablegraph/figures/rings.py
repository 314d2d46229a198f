"""The network as small groups, each on a ring with its names outside, so that no name meets another or a link."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from stablegraph.data.arrays import Array

_MOST_PER_RING = 8
_LINKS_GROUPED = 1500
_FAINTEST = 0.15  # of the strongest link
_ROW, _HALF_WIDTH = 44, 42  # pixels

Link = tuple[int, int, float]


class Ring(NamedTuple):
    height: int
    places: dict[int, tuple[float, float]]  # by node, from the centre
    links: list[Link]


def _grouped(links: Sequence[Link]) -> list[list[Link]]:
    """Join the ends of each link, strongest first, unless their group would overfill a ring."""
    group_of: dict[int, frozenset[int]] = {}
    for first, second, _ in links:
        joined = group_of.get(first, frozenset([first])) | group_of.get(second, frozenset([second]))
        if len(joined) <= _MOST_PER_RING:
            group_of |= dict.fromkeys(joined, joined)
    inside: dict[frozenset[int], list[Link]] = {}
    for link in links:
        if link[1] in group_of.get(link[0], ()):
            inside.setdefault(group_of[link[0]], []).append(link)
    tightest = sorted(inside, key=lambda group: -sum(abs(link[2]) for link in inside[group]) / len(group))
    return [inside[group] for group in tightest]


def _seats(count: int) -> Array:
    """Points on an ellipse, a row apart on each side, in order round it."""
    left = (count + 1) // 2
    down = np.concatenate([np.arange(left) - (left - 1) / 2, (count - left - 1) / 2 - np.arange(count - left)])
    across = np.sqrt(1 - (down / (left / 2 - 0.3)) ** 2) * np.where(np.arange(count) < left, -1, 1)
    return np.column_stack([across * _HALF_WIDTH, down * _ROW]).round(1)


def _ring(links: list[Link]) -> Ring:
    """Try every seating, and keep the one whose strong links are shortest."""
    nodes = list(dict.fromkeys(end for link in links for end in link[:2]))
    seatings = np.array([(0, *rest) for rest in permutations(range(1, len(nodes)))])
    cost = np.zeros(len(seatings))
    for first, second, weight in links:
        apart = np.abs(seatings[:, nodes.index(first)] - seatings[:, nodes.index(second)])
        cost += abs(weight) * np.minimum(apart, len(nodes) - apart)
    places = _seats(len(nodes))[seatings[cost.argmin()]].tolist()
    by_row = sorted(zip(nodes, map(tuple, places), strict=True), key=lambda seat: seat[1][::-1])
    return Ring(_ROW * ((len(nodes) + 1) // 2), dict(by_row), links)


def rings(links: Sequence[Link], most_rows: int = 50) -> list[Ring]:
    """The groups with most weight per item, among links that come strongest first, as many as fit on a page."""
    drawn, rows = [], 0.0
    for group in _grouped(links):
        ring = _ring(group)
        rows += ring.height / _ROW + 0.5
        if rows > most_rows:
            break
        drawn.append(ring)
    return sorted(drawn, key=lambda ring: -ring.height)


def worth_grouping(source: Array, target: Array, signed: Array, items: int) -> list[Link]:
    """Of links that come strongest first, the positive ones that are not so faint as to tie unrelated groups."""
    kept = np.flatnonzero(signed > 0)[: min(_LINKS_GROUPED, 2 * items)]
    kept = kept[signed[kept] >= _FAINTEST * signed[kept].max(initial=0)]
    return list(zip(source[kept].tolist(), target[kept].tolist(), signed[kept].tolist(), strict=True))
