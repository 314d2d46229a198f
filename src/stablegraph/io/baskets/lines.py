"""Purchases as encoded lines, and the count of what was set aside on the way."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, counted, listing
from stablegraph.io.baskets.options import BasketOptions
from stablegraph.io.baskets.restarts import Recurrence
from stablegraph.io.baskets.unnamed import WORDS, encode_unnamed, unnamed_columns, unread_dates
from stablegraph.io.cells.dictionary import DictionaryArray, among, codes, constant, encode, from_codes, select, unify
from stablegraph.io.cells.ids import encode_ids
from stablegraph.io.cells.numbers import MISSING_NUMBER, MISSING_TEXT, PLACEHOLDERS
from stablegraph.io.cells.prices import are_refunds
from stablegraph.io.cells.text import as_text, text_array, text_scalar, to_arrow
from stablegraph.io.environments import ONLY_ENVIRONMENT
from stablegraph.io.formats.source import Header, folded
from stablegraph.runtime.threads import map_ahead

_QUANTITY = re.compile(r"(?P<before>[-−–(+]?)\s*(?P<digits>[.,]?\d[\d.,'’\s]*)(?:e[-+]?\d+)?\s*(?P<after>[-)]?)", re.I)
_FEWEST_GAPS = 5  # fewer lines with no basket show no pattern
_Origin = int | str  # a column's position, or the one value of a whole file: its name, or a `key=value` folder


@dataclass(frozen=True)
class LineCounts:
    """What reading has seen so far. The counts of parts add up to that of the whole."""

    read: int = 0
    merged: int = 0
    set_aside: Counter[str] = field(default_factory=Counter)  # lines, by reason
    excluded: frozenset[str] = frozenset()  # the items of `exclude` that were met
    labels: Counter[tuple[str, str]] = field(default_factory=Counter)  # lines, by item and label
    oversized: tuple[str, ...] = ()  # the keys of the baskets past the limit
    counted_columns: frozenset[str] = frozenset()  # the columns of a 0/1 table that hold other numbers
    filled: int = 0  # the lines that took their environment from another line of their basket
    conflicts: Counter[str] = field(default_factory=Counter)  # the baskets with several values, by keyword
    placeholders: Counter[tuple[str, str]] = field(default_factory=Counter)  # lines, by keyword and an id such as NULL
    matched: Counter[str] = field(default_factory=Counter)  # purchases, by the look-up table that has a row for them
    unmatched: Counter[str] = field(default_factory=Counter)  # and by the one that has none
    named: Counter[str] = field(default_factory=Counter)  # purchases with no item id, by the label that stands for it
    unnamed: frozenset[tuple[str, str]] = frozenset()  # the roles and titles of what `unnamed_columns` found
    recurrence: Recurrence = field(default_factory=Recurrence)

    @classmethod
    def total(cls, parts: Sequence["LineCounts"]) -> "LineCounts":
        sums = vars(cls())
        for part in parts:
            for name, value in vars(part).items():
                if isinstance(value, Counter):
                    sums[name].update(value)
                else:
                    sums[name] = sums[name] | value if isinstance(value, frozenset) else sums[name] + value
        return cls(**sums)


# The columns basket, item, env, any price, place or person, and any other of `BasketOptions.details`. A line that was
# set aside stays, with an empty item, if its details may hold for the other lines of its basket.
Lines = dict[str, DictionaryArray]
CountedLines = tuple[Lines, LineCounts]


def column_of(lines: Lines, name: str) -> DictionaryArray:
    """An unnamed column is empty in a file that lacks it."""
    return lines[name] if name in lines else constant("", len(lines["item"]))


def merge_batches(batches: Sequence[CountedLines], options: BasketOptions) -> CountedLines:
    """The batches end to end, each column over distinct values in sorted order."""
    names = list(dict.fromkeys(["basket", "item", "env", *options.details, *(["price"] if options.price else [])]))
    names += [role for role in WORDS if any(role in lines for lines, _ in batches)]
    columns = map_ahead(lambda name: unify([column_of(lines, name) for lines, _ in batches]), names)
    return dict(zip(names, columns, strict=True)), LineCounts.total([counts for _, counts in batches])


def composite_key(parts: Sequence[DictionaryArray]) -> DictionaryArray:
    """Several columns as one, joined by |. Distinct keys stay distinct, and a key with an empty part is empty."""
    if len(parts) == 1:
        return parts[0]
    escaped = [
        from_codes(codes(part), pc.replace_substring_regex(part.dictionary, r"[|\\]", r"\\\0")) for part in parts
    ]
    key = encode(pc.binary_join_element_wise(*(part.dictionary_decode() for part in escaped), text_scalar("|")))
    return _emptied(key, np.logical_or.reduce([among(part, [""]) for part in parts]))


def clean(
    lines: Lines,
    options: BasketOptions,
    quantity: DictionaryArray | None = None,
    label: DictionaryArray | None = None,
    headers: Array | None = None,
) -> CountedLines:
    """Set aside the lines that are no purchase, each for the first reason that applies."""
    kept = np.ones(len(lines["item"]), bool)
    set_aside = Counter[str]()

    def drop(reason: str, mask: Array) -> None:
        set_aside[reason] = int(np.count_nonzero(kept & mask))
        kept[mask] = False

    without_id = among(lines["item"], [""])
    if label is not None and without_id.any():
        without_id &= ~among(label, PLACEHOLDERS)
        lines = lines | {"item": _replaced(lines["item"], without_id, label)}
    nameless = among(lines["basket"], [""])
    if headers is not None:
        drop("the header again", headers)
        nameless |= headers
    drop("no item", among(lines["item"], [""]))
    drop("no basket", nameless)
    if quantity is not None:
        signs = _signs(quantity, kept, str(options.quantity))
        drop("no quantity", np.isnan(signs))
        drop("quantity at zero or below", signs <= 0)
    if "price" in lines:
        drop("price below zero", are_refunds(lines["price"].dictionary)[codes(lines["price"])])
    met: frozenset[str] = frozenset()
    if options.exclude:
        drop("excluded item", among(lines["item"], options.exclude))
        met = frozenset(options.exclude).intersection(lines["item"].dictionary.to_pylist())
    labels = Counter[tuple[str, str]]() if label is None else count_labels(lines["item"], label, kept)
    placeholders = _count_placeholders(lines, kept)
    counts = LineCounts(len(kept), set_aside=set_aside, excluded=met, labels=labels, placeholders=placeholders)
    if (kept & without_id).any():
        counts.named.update(select(lines["item"], kept & without_id).to_pylist())
    if kept.all():
        return lines, counts
    lines = lines | {name: _emptied(lines[name], ~kept) for name in ("item", "price") if name in lines}
    return {name: select(column, ~nameless if options.details else kept) for name, column in lines.items()}, counts


def refuse_ids_on_first_lines(without_basket: int, options: BasketOptions) -> None:
    """For input in which purchases with no basket take the place of the baskets' further lines."""
    if without_basket >= _FEWEST_GAPS:
        raise InputError(
            f"{counted(without_basket, 'line')} have an item but nothing in {listing(options.basket)}. It seems that "
            "each id stands only on the first line of its order, so the others would be lost. Fill the ids down to the "
            "lines below them: in a pivot table, choose Repeat All Item Labels. Or delete the lines that have none."
        )


def _count_placeholders(lines: Lines, kept: Array) -> Counter[tuple[str, str]]:
    found = Counter[tuple[str, str]]()
    for keyword in ("basket", "item"):
        if (held := kept & among(lines[keyword], PLACEHOLDERS)).any():
            words = select(lines[keyword], held)
            for word, count in zip(words.dictionary.to_pylist(), np.bincount(codes(words)).tolist(), strict=True):
                found[keyword, word] += count
    return found


def _replaced(column: DictionaryArray, mask: Array, other: DictionaryArray) -> DictionaryArray:
    values = pa.concat_arrays([column.dictionary, other.dictionary])
    indices = np.where(mask, codes(other).astype(np.int32) + len(column.dictionary), codes(column))
    return select(from_codes(indices, values))


def _emptied(column: DictionaryArray, mask: Array) -> DictionaryArray:
    values = pa.concat_arrays([text_array([""]), column.dictionary])
    return from_codes(np.where(mask, 0, codes(column).astype(np.int32) + 1), values)


def _signs(quantity: DictionaryArray, kept: Array, column: str) -> Array:
    """The sign of each line's quantity, or NaN. No more is needed, so 1,234 is not ambiguous here."""
    signs = np.full(len(quantity.dictionary), np.nan, np.float32)
    for code, text in enumerate(quantity.dictionary.to_pylist()):
        if number := _QUANTITY.fullmatch(normalize("NFKC", text)):
            size = any(digit.isdecimal() and int(digit) for digit in number["digits"])
            signs[code] = -size if number["before"] not in ("", "+") or number["after"] else size
        elif text not in MISSING_NUMBER and kept[codes(quantity) == code].any():
            raise InputError(f"'{text}' in the column '{column}' is not a quantity. Mend it, or leave out `quantity`.")
    return signs[codes(quantity)]


def count_labels(item: DictionaryArray, label: DictionaryArray, kept: Array) -> Counter[tuple[str, str]]:
    items = item.dictionary.to_pylist()
    labels = label.dictionary.to_pylist()
    keys = codes(item)[kept].astype(np.int64) * len(labels) + codes(label)[kept]
    pairs, counts = np.unique(keys, return_counts=True)
    found: Counter[tuple[str, str]] = Counter()
    for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
        if (text := labels[pair % len(labels)]) not in MISSING_TEXT:
            found[items[pair // len(labels)], text] += count
    return found


class KeyColumns:
    """Where each row's basket and its details come from."""

    def __init__(self, options: BasketOptions, constants: dict[str, str], name: str, supplied: Collection[str]) -> None:
        """`supplied` are the keywords whose columns a look-up table has, so that this input may lack them."""
        self.supplied = supplied
        self.options = options
        self.name = name
        self._constants = {folded(column): text for column, text in constants.items()}
        self._basket: list[_Origin] = []  # none where the rows' numbers serve
        self._details: dict[str, _Origin] = {"env": ONLY_ENVIRONMENT} if options.env is None else {}
        self._folders = list(constants)
        self.unnamed: dict[str, str] = {}
        self.unread_dates = frozenset[str]()
        self.positions: list[int] = []
        self._id_titles: dict[_Origin, str] = {}  # of the basket's and the customer's columns

    @property
    def columns(self) -> list[str]:
        """The names to look for in the header."""
        return [name for name in (*self.options.basket, *self.options.details.values()) if not self._is_constant(name)]

    def _is_constant(self, column: str) -> bool:
        return folded(column) in self._constants

    def locate(self, source: Header) -> None:
        options = self.options
        if options.layout == "lines" or options.basket != BasketOptions.basket or source.has(options.basket[0]):
            self._basket = [self._origin(source, column, "basket") for column in options.basket]
        for keyword, column in options.details.items():
            if keyword not in self.supplied or source.has(column) or self._is_constant(column):
                self._details[keyword] = self._origin(source, column, keyword)
        titles = [*self._folders, *source.unique_titles]
        self.unread_dates = unread_dates(titles, options)
        found = unnamed_columns(titles, options)
        self.unnamed = {role: column for role, column in found.items() if role not in self.supplied}
        for role, column in self.unnamed.items():
            self._details[role] = self._origin(source, column, role)
        origins = dict.fromkeys((*self._basket, *self._details.values()))
        self.positions = [at for at in origins if isinstance(at, int)]
        ids = *self._basket, self._details.get("customer")
        self._id_titles = {at: source.header[at] for at in self.positions if at in ids}

    def _origin(self, source: Header, column: str, keyword: str) -> _Origin:
        if self._is_constant(column) and not source.has(column):
            return self._constants[folded(column)]
        return source.position(column, f"`{keyword}`")

    def _encoded(self, at: int, cells: Any) -> DictionaryArray:
        if at in self._id_titles:
            return encode_ids(cells, self._id_titles[at])
        return encode_unnamed(cells) if any(self._details[role] == at for role in self.unnamed) else encode(cells)

    def of(self, columns: Sequence[Any], length: int) -> Lines:
        """The details of each row and its basket, if that has a column, from the columns at `positions`."""
        encoded = {at: self._encoded(at, cells) for at, cells in zip(self.positions, columns, strict=True)}

        def column(origin: _Origin) -> DictionaryArray:
            return encoded[origin] if isinstance(origin, int) else constant(origin, length)

        lines = {keyword: column(origin) for keyword, origin in self._details.items()}
        if self._basket:
            lines["basket"] = composite_key([column(origin) for origin in self._basket])
        return lines

    def spread(self, columns: Sequence[Any], numbers: Array, rows: Array, item: DictionaryArray) -> CountedLines:
        """Lines for items that lie in the given rows. Rows without a basket column go by their numbers."""
        lines = self.of(columns, len(numbers))
        if "basket" not in lines:
            prefix = text_scalar(f"{self.name}:" if self.name else "")
            keys = pc.binary_join_element_wise(prefix, as_text(to_arrow(numbers)), text_scalar(""))
            lines["basket"] = from_codes(np.arange(len(numbers), dtype=np.int32), keys)
        lines = {name: select(cells, rows) for name, cells in lines.items()}
        return clean(lines | {"item": select(item)}, self.options)
