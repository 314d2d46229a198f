"""The baskets that one item shares with each of some partners."""

from typing import NamedTuple, Self

import numpy as np

from stablegraph.baskets.counting.incidence import Incidence, Span
from stablegraph.baskets.evidence.strata import CLASS_OF
from stablegraph.data.arrays import Array
from stablegraph.runtime.compiled import bare_kernel, inner, prefetch

_AHEAD = 8


class Shared(NamedTuple):
    """Room for one item. A place is one of its baskets, which come in order of environment."""

    environment: Array  # by place
    size_class: Array
    customer: Array  # -1 if unknown
    slot_of: Array  # by item: its number among the partners, counted from 1, or 0
    indptr: Array  # by slot: where the places that it shares start, in `places`
    places: Array  # partner after partner, and rising for each
    hits: Array  # rows of slot and place, as they are found

    @classmethod
    def room_for(cls, incidence: Incidence, span: Span) -> Self:
        places, items = int(np.diff(incidence.item_indptr[span[0] : span[1] + 1]).max()), incidence.item_total
        by_place = np.empty(places, np.int32), np.empty(places, np.uint8), np.full(places, -1, np.int32)
        lines = min(places * int(incidence.sizes.max()), len(incidence.indices)) + 1  # most are never touched
        by_line = np.empty(lines, np.uint32), np.empty((lines, 2), np.uint32)
        return cls(*by_place, np.zeros(items, np.uint32), np.zeros(items + 3, np.int64), *by_line)


@inner
def find_shared(incidence: Incidence, item: int, partners: Array, shared: Shared) -> None:
    """Fill in the places that each partner shares with the item."""
    indptr, indices, environment_of, item_indptr, item_baskets = incidence[:5]
    baskets = item_baskets[item_indptr[item] : item_indptr[item + 1]]
    for place, basket in enumerate(baskets):
        ahead = baskets[min(place + 2 * _AHEAD, len(baskets) - 1)]
        prefetch(indptr, ahead)
        prefetch(environment_of, ahead)
        prefetch(indices, indptr[basket])
        size = indptr[basket + 1] - indptr[basket]
        shared.environment[place], shared.size_class[place] = environment_of[basket], CLASS_OF[size]
        if len(incidence.customer_of):
            shared.customer[place] = incidence.customer_of[basket]
    for slot, partner in enumerate(partners):
        shared.slot_of[partner] = slot + 1
    hits, count = shared.hits, np.uint64(0)
    for place, basket in enumerate(baskets):
        ahead = baskets[min(place + _AHEAD, len(baskets) - 1)]
        prefetch(indices, indptr[ahead])
        prefetch(indices, indptr[ahead + 1])
        for at in range(indptr[basket], indptr[basket + 1]):
            slot = shared.slot_of[indices[at]]
            hits[count, 0], hits[count, 1] = slot, place
            count += np.uint64(slot > 0)
    for partner in partners:
        shared.slot_of[partner] = 0

    starts, places = shared.indptr, shared.places
    for slot in range(len(partners) + 2):
        starts[slot] = 0
    for at in range(count):
        starts[hits[at, 0] + 1] += 1
    for slot in range(len(partners)):
        starts[slot + 2] += starts[slot + 1]
    for at in range(count):
        places[starts[hits[at, 0]]] = hits[at, 1]
        starts[hits[at, 0]] += 1


@inner
def count_customers(places: Array, customer: Array, repeats: Array) -> tuple[int, int, int, float]:
    """How many customers these baskets have, who has the most and how many, and the sum of the squares of their counts.

    Each basket of an unknown customer is another person's. `repeats` is zero for every customer, before and after.
    """
    customers, top, most, squares = 0, -1, 1, 0.0
    for place in places:
        if customer[place] < 0:
            customers += 1
            squares += 1
        else:
            repeats[customer[place]] += 1
    for place in places:
        person = customer[place]
        if person >= 0 and repeats[person]:
            customers += 1
            squares += float(repeats[person]) ** 2
            if repeats[person] > most or (repeats[person] == most and person < top):
                top, most = person, repeats[person]
            repeats[person] = 0
    return customers, top, most, squares


@bare_kernel
def _habits(incidence: Incidence, first: int, repeats: Array, habits: Array) -> None:
    for row in range(len(habits)):
        baskets = incidence.item_baskets[incidence.item_indptr[first + row] : incidence.item_indptr[first + row + 1]]
        _, _, most, squares = count_customers(baskets, incidence.customer_of, repeats)
        habits[row, 0], habits[row, 1] = (most - 1) / max(len(baskets), 1), squares / max(len(baskets), 1)


def item_habits(incidence: Incidence, span: Span, customers: int) -> Array:
    """For each item: the share of its baskets that are its top customer's repeats, and a buyer's usual number."""
    habits = np.zeros((span[1] - span[0], 2))
    _habits(incidence, span[0], np.zeros(customers + 1, np.int32), habits)
    return habits
