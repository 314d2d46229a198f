"""A shop's rules on what may be shown, whatever ranked it."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.catalogue import Catalogue
from stablegraph.data.errors import listing, warn
from stablegraph.data.vocabulary import Vocabulary, id_texts


def known_items(items: Vocabulary, names: Iterable[object], role: str, suggest: bool = False) -> Array:
    """The indices of ids or labels. Unknown ones are named in a warning."""
    found = {name: items.lookup(name) for name in id_texts(names)}
    if unknown := [name for name, index in found.items() if index is None]:
        hint = items.suggestion(unknown[0]) if suggest else ""
        if Path(unknown[0]).suffix.lower() in (".txt", ".csv", ".tsv", ".xlsx", ".parquet"):
            hint = " This takes ids, and no file. A file of the items that may be recommended goes in `catalogue`."
        warn(f"Unknown {role}, ignored: {listing(unknown)}.{hint}")
    return np.array(sorted({index for index in found.values() if index is not None}), np.int32)


def barred_items(items: Vocabulary, catalogue: Catalogue | None, exclude: Iterable[object]) -> Array:
    excluded = known_items(items, exclude, "items to exclude")
    return excluded if catalogue is None else np.union1d(excluded, np.flatnonzero(~catalogue.available))


def first_of_each_family(family_of: Array, basket: Array, item: Array, given_basket: Array, given: Array) -> Array:
    """A mask of the ranked items that are the first of their family for their basket, whose own families are out."""
    keys = np.concatenate([given_basket, basket]).astype(np.int64) * len(family_of)
    keys += family_of[np.concatenate([given, item])]
    first = np.zeros(len(keys), bool)
    first[np.unique(keys, return_index=True)[1]] = True
    return first[len(given) :]


def ranks_within(basket: Array) -> Array:
    """1, 2, 3 and so on, starting again with each basket."""
    return np.arange(1, len(basket) + 1) - np.searchsorted(basket, basket)
