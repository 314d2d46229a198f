"""Columns that say where or by whom a basket was bought, though no option names them.

Left alone, they make links of each store's range and of each regular's standing order. They are known by their names
alone. The columns that predict the items best, such as an order's total, follow from the items, and allowing for those
would remove true links.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from stablegraph.data.arrays import Array
from stablegraph.data.errors import counted, listing
from stablegraph.io.baskets.options import BasketOptions
from stablegraph.io.cells.dictionary import DictionaryArray, constant, encode
from stablegraph.io.formats.source import folded

# Of several such columns, the first word's is taken. So the finer come first, as they lie inside the coarser.
WORDS = {
    "place": ("store", "shop", "branch", "outlet", "region", "country", "market", "marketplace"),
    "person": ("household", "customer", "cust", "client", "member", "user", "shopper", "buyer"),
}
_ENDINGS = "", "id", "key", "code", "no", "nr", "nbr", "num", "number", "name"
_DATES = re.compile(r"(date|datetime|timestamp)$|^(day|time)$|_(day|time|at)$")
# Chance is worked out from a place's own baskets, so with fewer it predicts just what happened.
_FEWEST_BASKETS_PER_PLACE = 10


def unnamed_columns(titles: Iterable[str], options: BasketOptions) -> dict[str, str]:
    """The column of the "place" and of the "person", where there is one and no option stands for it."""
    if options.only_named or options.layout == "wide":
        return {}
    # A part of a composite key may well be the store.
    named = [*options.details.values(), options.item, options.quantity, options.label, options.price]
    named += options.basket if len(options.basket) == 1 else ()
    taken = {folded(column) for column in named if column}
    by_letters = {re.sub(r"[\W_]", "", folded(title)): title for title in titles if folded(title) not in taken}
    found = {}
    for role, option in (("place", options.env), ("person", options.customer)):
        names = (word + ending for word in WORDS[role] for ending in _ENDINGS)
        if option is None and (name := next(filter(by_letters.__contains__, names), None)):
            found[role] = by_letters[name]
    return found


def unread_dates(titles: Iterable[str], options: BasketOptions) -> frozenset[str]:
    """The columns that seem to say when, unless an option reads the day already."""
    named = [*options.basket, *options.details.values()]
    if options.only_named or options.dated_by or any(_DATES.search(folded(column)) for column in named):
        return frozenset()
    return frozenset(title for title in titles if options.layout != "wide" and _DATES.search(folded(title)))


def encode_unnamed(cells: Any) -> DictionaryArray:
    """A record about the customer is no id. Nobody asked for it, so it is read as empty and stops nothing."""
    return constant("", len(cells)) if pa.types.is_nested(cells.type) else encode(cells)


class Allowance(NamedTuple):
    """Which of the unnamed columns are allowed for, by role, and what the account says of them."""

    columns: dict[str, str]
    notes: list[str]


def allowance(found: Collection[tuple[str, str]], conflicts: Counter[str], places: Array, people: Array) -> Allowance:
    """`found` has roles and columns. `places` and `people` have the number of baskets of each."""
    columns = {}
    notes = []
    for role, baskets in (("place", places[places > 0]), ("person", people[people > 0])):
        column = listing(title for own, title in sorted(found) if own == role)
        if len(baskets) < 2 or baskets.max() < 2:
            continue
        if conflicts[role]:
            notes.append(
                f"{column} was not allowed for, as the lines of {counted(conflicts[role], 'basket')} differ in it."
            )
        elif role == "place" and np.mean(baskets) < _FEWEST_BASKETS_PER_PLACE:
            notes.append(f"{column} was not allowed for, as its {len(baskets):,} values have too few baskets each.")
        elif role == "place":
            columns[role] = column
            notes.append(
                f"Chance was worked out inside each of the {len(baskets):,} values of {column}, so that no range makes "
                "a link. Name it with `env` to judge stability too, or ignore it with `only_named`."
            )
        else:
            columns[role] = column
            notes.append(
                f"The baskets of each of the {len(baskets):,} values of {column} count as one person's, so that no "
                "habit makes a link. Name it with `customer` for a ranker too, or ignore it with `only_named`."
            )
    return Allowance(columns, notes)
