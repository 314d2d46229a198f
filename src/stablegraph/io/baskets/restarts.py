"""Basket ids that are used again, as by a till that counts from 1 each day.

An id that recurs may as well be one basket: a reviewer's history, or an order that is split over files. What tells
them apart is the overlap. A counter gives every day the same first ids, so the ids of a quiet day are all among those
of a busy one. Reviewers who write on one day are mostly not those of another. This holds however ids are spelled.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, listing, warn
from stablegraph.data.pairs import distinct
from stablegraph.io.cells.dictionary import DictionaryArray, codes, select
from stablegraph.io.cells.text import to_numpy

# Overlaps. Voided receipts and tills of unequal trade take a counter's below 1, and a regular shopper's is near 0.2.
_PLAIN = 0.75
_SUSPECT = 0.4
_FEWEST_IDS = 5  # with fewer in a day or a file, a full overlap is often chance
_FIRST_IDS = 50  # of each file: enough to measure an overlap, and few enough to keep for every file
_SPANS = {"day": "D", "week": "W", "month": "M", "year": "Y"}
_MONDAY = 3  # days to add, since NumPy's weeks start on a Thursday

_Opening = tuple[str, frozenset[tuple[str, str]]]


@dataclass(frozen=True)
class Recurrence:
    """How ids recur. It adds up over parts of the input; those for dates must each hold all the lines of their ids."""

    ids_in_period: Counter[tuple[str, int]] = field(default_factory=Counter)  # by span, such as "day", and period
    shared: Counter[str] = field(default_factory=Counter)  # by span: the ids that two periods share, over all pairs
    openings: tuple[_Opening, ...] = ()  # a file's name, and its lowest ids, each with its environment
    in_rounds: bool = False  # whether the same ids pass by again and again, in the same order
    unread_dates: frozenset[str] = frozenset()  # the titles of columns of dates, where no option names one

    def __add__(self, other: "Recurrence") -> "Recurrence":
        return Recurrence(
            self.ids_in_period + other.ids_in_period,
            self.shared + other.shared,
            self.openings + other.openings,
            self.in_rounds or other.in_rounds,
            self.unread_dates | other.unread_dates,
        )


def over_dates(key: Array, basket: Array, day: Array, bought: Array) -> Recurrence:
    """From each line's id, its basket, and its day since 1970, which is NaN if it has none.

    Only the lines `bought` count, since a return may bear the id of its order and a later date.
    """
    if not (dated := bought & ~np.isnan(day)).all():
        key = key[dated]
        basket = basket[dated]
        day = day[dated]
    some_day = np.empty(basket.max(initial=0) + 1, day.dtype)
    some_day[basket] = day
    if 10 * np.count_nonzero(some_day[basket] != day) <= len(day):  # a few visits do run past midnight
        return Recurrence()
    recurrence = Recurrence()
    for span, unit in _SPANS.items():
        days = (day.astype(np.int64) + _MONDAY * (span == "week")).astype("datetime64[D]")
        period = days.astype(f"datetime64[{unit}]").astype(np.int64)
        first = period.min()
        width = period.max() - first + 1
        key_of, period_of = np.divmod(distinct(key * width + period - first), width)
        periods, sizes = np.unique(period_of + first, return_counts=True)
        recurrence.ids_in_period.update({(span, at): n for at, n in zip(periods.tolist(), sizes.tolist(), strict=True)})
        recurrence.shared[span] = _pairs(np.bincount(key_of))
    return recurrence


def within_file(name: str, batches: Sequence[dict[str, DictionaryArray]], unread_dates: frozenset[str]) -> Recurrence:
    """From the batches of one file or frame. It has a `name` if it is one of several files."""
    keyed = [(lines["basket"], lines.get("env")) for lines in batches if len(lines["basket"])]
    openings = ((name, _lowest(_opening(*batch) for batch in keyed)),) if name else ()
    in_rounds = any(_in_rounds(*batch) for batch in keyed[:1])
    return Recurrence(openings=openings, in_rounds=in_rounds, unread_dates=unread_dates)


def _opening(ids: DictionaryArray, places: DictionaryArray | None) -> set[tuple[str, str]]:
    """The lowest ids. Shorter ones come first, which is the order of numbers."""
    texts = pa.Table.from_arrays([pc.binary_length(ids.dictionary), ids.dictionary], ["length", "id"])
    lowest = np.zeros(len(texts), bool)
    order = [("length", "ascending"), ("id", "ascending")]
    lowest[to_numpy(pc.select_k_unstable(texts, _FIRST_IDS, order))] = True
    lines = np.flatnonzero(lowest[codes(ids)])
    lines = lines[np.unique(_keys(ids, places, lines), return_index=True)[1]]
    names = [""] * len(lines) if places is None else select(places, lines).to_pylist()
    return set(zip(select(ids, lines).to_pylist(), names, strict=True))


def _lowest(openings: Any) -> frozenset[tuple[str, str]]:
    return frozenset(sorted(set().union(*openings), key=lambda pair: (len(pair[0]), pair))[:_FIRST_IDS])


def _keys(ids: DictionaryArray, places: DictionaryArray | None, lines: Array) -> Array:
    keys: Array = codes(ids)[lines].astype(np.int64)
    return keys if places is None else keys * len(places.dictionary) + codes(places)[lines]


def _in_rounds(ids: DictionaryArray, places: DictionaryArray | None) -> bool:
    """Whether runs of lines go 1, 2, 3, 1, 2, 3. In a file sorted by item, an id has no run of several lines."""
    starts = np.flatnonzero(np.r_[True, codes(ids)[1:] != codes(ids)[:-1]])
    if len(starts) < 1.5 * len(ids.dictionary) or len(ids) < 1.2 * len(starts):
        return False
    keys, runs = np.unique(_keys(ids, places, starts), return_inverse=True)
    if len(keys) < _FEWEST_IDS or len(runs) < 1.5 * len(keys):
        return False
    following = np.zeros(len(keys), np.int64)
    following[runs[:-1]] = runs[1:]
    # Two visitors who click at the same time also follow each other, but back and forth.
    as_before = (following[runs[:-2]] == runs[1:-1]) & (runs[:-2] != runs[2:])
    return bool(np.count_nonzero(as_before) - len(keys) >= _PLAIN * (len(runs) - 2 - len(keys)))


def _pairs(counts: Array) -> int:
    return int((counts * (counts - 1) // 2).sum())


def _overlap(shared: int, sizes: Collection[int]) -> float:
    """Σ |A ∩ B| / Σ min(|A|, |B|) over all pairs of sets of these sizes, given the first sum."""
    falling = sorted(sizes, reverse=True)
    if len(falling) < 2 or falling[1] < _FEWEST_IDS:
        return 0
    return shared / sum(larger_sets * size for larger_sets, size in enumerate(falling))


def _overlaps(recurrence: Recurrence) -> dict[str, float]:
    """By span, shortest first, for those after which the ids could start again."""
    sizes = {span: [n for (own, _), n in recurrence.ids_in_period.items() if own == span] for span in _SPANS}
    # A month's counter gives an id to one of its days. A shopper, who is also there each month, comes on several.
    spans = [span for span in _SPANS if sum(sizes[span]) >= 0.95 * sum(sizes["day"])]
    return {span: _overlap(recurrence.shared[span], sizes[span]) for span in spans}


def _files_alike(recurrence: Recurrence) -> list[str]:
    """The files, if they start with the same ids."""
    by_file: dict[str, list[frozenset[tuple[str, str]]]] = {}
    for name, opening in recurrence.openings:
        by_file.setdefault(name, []).append(opening)
    openings = list(map(_lowest, by_file.values()))
    uses = Counter(pair for opening in openings for pair in opening)
    alike = _overlap(_pairs(np.array(list(uses.values()))), list(map(len, openings))) >= _PLAIN
    return sorted(by_file) if alike else []


def check_restarts(recurrence: Recurrence, basket: Sequence[str], dates: str | None, differing: Sequence[str]) -> None:
    """Refuse ids that plainly restart, and warn where they may.

    `dates` is the column of days, and `differing` are those of places and people in which many baskets' lines differ.
    """
    ids = f"ids in {listing(basket)}"
    keep = " ".join(f"`basket='{column}'`" for column in basket)
    overlaps = _overlaps(recurrence)
    if span := next((span for span, overlap in overlaps.items() if overlap >= _PLAIN), None):
        raise InputError(
            f"The {ids} restart each {span} of '{dates}', so the receipts of different days would be merged. Name the "
            f"day as part of the id: {keep} `basket='{dates}'`, or a column with the day alone if a receipt's lines "
            "differ in time. If each id is one person's history, name its column with `customer` too."
        )
    if overlaps["day"] >= _SUSPECT:
        warn(
            f"The same {ids} come back on many days of '{dates}', and each was read as one basket. If the numbers "
            f"restart, name the date as part of the id: {keep} `basket='{dates}'`."
        )
    elif files := _files_alike(recurrence):
        sign = f"The same {ids} occur in the files {listing(files, 3)}"
        remedy = f"If the numbers restart in each file, give {keep} `basket='@file'`, or `env='@file'`."
        _refuse_or_warn(sign, remedy, differing, recurrence.unread_dates)
    elif recurrence.in_rounds:
        sign = f"The same {ids} come round again and again"
        remedy = "If the numbers restart, repeat `basket` to add the column of the day, store or till."
        _refuse_or_warn(sign, remedy, differing, recurrence.unread_dates)


def _refuse_or_warn(sign: str, remedy: str, differing: Sequence[str], unread_dates: Collection[str]) -> None:
    """A table that is split or sorted by department shows the same sign. Only another column can tell them apart."""
    if differing:
        raise InputError(
            f"{sign}, with other values of {listing(differing)}, so different baskets would be merged. {remedy} "
            "If each id is one basket all the same, give `only_named`, and let no option name that column."
        )
    if unread_dates:
        raise InputError(
            f"{sign}, so different baskets may be merged. {remedy} To have the dates checked, give "
            f"`time='{min(unread_dates)}'`. If each id is one basket whatever its dates, give `only_named`."
        )
    warn(f"{sign}, and each was read as one basket. {remedy}")
