"""Reading someone else's recommendations: a table of `item`, `rank` and `recommended`."""

import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, counted, listing
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.io.formats.inputs import is_path
from stablegraph.io.tables.companions import read_companion, unguarded

_RANK = re.compile(r"\d+([.,]0*)?|\d(\.\d+)?[eE]\+\d+")  # a spreadsheet may format 1 as 1.00, 1,0 or 1E+00


class OutsideFeed(NamedTuple):
    """The lines whose two items are both known, by item and then best first."""

    item: Array
    place: Array  # on the item's page, from 1. Lines that were left out keep their places
    recommended: Array
    notes: tuple[str, ...]


def _index(items: Vocabulary, name: str) -> int:
    try:
        index = items.lookup(name)
    except InputError:  # a label that several items share
        index = None
    return -1 if index is None else index


def _rank(cell: str, name: str) -> float:
    if not _RANK.fullmatch(cell):
        raise InputError(f"In {name}, a rank must be a whole number, lowest first, and one is '{cell}'.")
    return float(cell.replace(",", "."))


def read_feed(feed: Any, name: str, items: Vocabulary) -> OutsideFeed:
    columns = read_companion(feed, "against", name, ("item", "rank", "recommended")).columns
    lines = [
        (unguarded(item), rank, unguarded(other)) for item, rank, other in zip(*columns.values(), strict=True) if other
    ]
    index_of = {text: _index(items, text) for text in dict.fromkeys(text for line in lines for text in line[::2])}
    item, recommended = (np.array([index_of[line[at]] for line in lines], np.int64) for at in (0, 2))
    order = np.lexsort((np.array([_rank(line[1], name) for line in lines]), item))
    item = item[order]
    recommended = recommended[order]
    place = np.arange(1, len(item) + 1) - np.searchsorted(item, item)
    known = (item >= 0) & (recommended >= 0)
    unknown_ids = listing([text for text, index in index_of.items() if index < 0], 3)
    if not known.any():
        raise InputError(
            f"No line of {name} has two items of the baskets: it has {unknown_ids or 'none'}, and the baskets have "
            f"{listing(items.ids[:3])}. Ids must match as typed."
        )
    pairs = np.where(known, item * len(items) + recommended, -1)
    _, first_lines = np.unique(pairs, return_index=True)
    first = np.zeros(len(item), bool)
    first[first_lines] = True
    kept = known & first & (item != recommended)
    notes = []
    if unknown := int((~known).sum()):
        notes.append(f"{name} has {counted(unknown, 'line')} with an item that no basket holds: {unknown_ids}.")
    if idle := int((known & ~kept).sum()):
        notes.append(f"{name} has {counted(idle, 'line')} whose item is on that page already, which can't score.")
    return OutsideFeed(item[kept], place[kept], recommended[kept], tuple(notes))


def read_feeds(against: Any, items: Vocabulary) -> dict[str, OutsideFeed]:
    """One feed or a list of them. A file goes by its name, or by its whole path if another has the same."""
    if against is None:
        return {}
    feeds = list(against) if isinstance(against, list | tuple) else [against]
    names = [Path(feed).name if is_path(feed) else "feed" for feed in feeds]
    uses = Counter(names)
    for at, feed in enumerate(feeds):
        if uses[names[at]] > 1:
            names[at] = str(feed) if is_path(feed) else f"feed {at + 1}"
    return {name: read_feed(feed, name, items) for name, feed in zip(names, feeds, strict=True)}
