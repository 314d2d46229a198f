"""Purchases as encoded lines, and the count of what was set aside on the way."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow.compute as pc

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError
from stablegraph.data.vocabulary import id_texts
from stablegraph.io.cells.dictionary import DictionaryArray, among, codes, constant, encode, from_codes, select, unify
from stablegraph.io.cells.numbers import MISSING_NUMBER
from stablegraph.io.cells.text import text_scalar
from stablegraph.io.environments import EnvironmentColumn
from stablegraph.runtime.threads import map_ahead

_LAYOUTS = ("lines", "list", "wide")
_QUANTITY = re.compile(r"(?P<before>[-−–(+]?)\s*(?P<digits>[.,]?\d[\d.,'’\s]*)(?:e[-+]?\d+)?\s*(?P<after>[-)]?)", re.I)


@dataclass(frozen=True)
class BasketOptions:
    """The arguments of `read_baskets`, checked."""

    basket: tuple[str, ...] = ("basket",)
    item: str = "item"
    environments: EnvironmentColumn = field(default_factory=EnvironmentColumn)
    quantity: str | None = None
    label: str | None = None
    exclude: tuple[str, ...] = ()
    layout: str = "lines"
    encoding: str = "utf-8"
    sheet: str | None = None

    @classmethod
    def of(
        cls,
        *,
        basket: Any = "basket",
        item: Any = "item",
        env: Any = None,
        date_format: str | None = None,
        exclude: Any = (),
        **others: Any,
    ) -> "BasketOptions":
        """Takes one name or several for `basket` and `exclude`."""
        return cls(
            id_texts(basket) or cls.basket,
            cls.item if item is None else str(item),
            EnvironmentColumn(None if env is None else str(env), date_format),
            exclude=id_texts(exclude),
            **others,
        )

    def __post_init__(self) -> None:
        if self.layout not in _LAYOUTS:
            raise InputError(f"There is no layout '{self.layout}'. Choose lines, list or wide.")
        if self.layout != "lines" and (self.quantity or self.label):
            raise InputError(f"`layout='{self.layout}'` has no column for `quantity` or `label`. Leave them out.")


@dataclass(frozen=True)
class LineCounts:
    """What reading has seen so far. The counts of parts add up to that of the whole."""

    read: int = 0
    merged: int = 0
    set_aside: Counter[str] = field(default_factory=Counter)  # lines, by reason
    excluded: frozenset[str] = frozenset()  # the items of `exclude` that were met
    labels: Counter[tuple[str, str]] = field(default_factory=Counter)  # lines, by item and label
    giants: tuple[str, ...] = ()  # the keys of the baskets past the limit
    counted_columns: frozenset[str] = frozenset()  # the columns of a 0/1 table that hold other numbers

    @classmethod
    def total(cls, parts: Sequence["LineCounts"]) -> "LineCounts":
        set_aside: Counter[str] = Counter()
        labels: Counter[tuple[str, str]] = Counter()
        for part in parts:
            set_aside.update(part.set_aside)
            labels.update(part.labels)
        return cls(
            read=sum(part.read for part in parts),
            merged=sum(part.merged for part in parts),
            set_aside=set_aside,
            excluded=frozenset().union(*(part.excluded for part in parts)),
            labels=labels,
            giants=tuple(sorted(key for part in parts for key in part.giants)),
            counted_columns=frozenset().union(*(part.counted_columns for part in parts)),
        )


Lines = dict[str, DictionaryArray]  # the columns basket, item and environment, with one purchase per line
CountedLines = tuple[Lines, LineCounts]


def merge_batches(batches: Sequence[CountedLines]) -> CountedLines:
    """The batches end to end, each column over distinct values in sorted order."""
    names = ("basket", "item", "environment")
    columns = map_ahead(lambda name: unify([lines[name] for lines, _ in batches]), names)
    return dict(zip(names, columns, strict=True)), LineCounts.total([counts for _, counts in batches])


def composite_key(parts: Sequence[DictionaryArray]) -> DictionaryArray:
    """Several columns as one, joined by |. Distinct keys stay distinct, and a key with an empty part is empty."""
    if len(parts) == 1:
        return parts[0]
    escaped = [
        from_codes(codes(part), pc.replace_substring_regex(part.dictionary, r"[|\\]", r"\\\0")) for part in parts
    ]
    key = encode(pc.binary_join_element_wise(*(part.dictionary_decode() for part in escaped), text_scalar("|")))
    incomplete = np.logical_or.reduce([among(part, [""]) for part in parts])
    if incomplete.any():
        return select(unify([key, constant("", 1)]), np.where(incomplete, len(key), np.arange(len(key))))
    return key


def clean(
    lines: Lines,
    options: BasketOptions,
    quantity: DictionaryArray | None = None,
    label: DictionaryArray | None = None,
    headers: Array | None = None,
) -> CountedLines:
    """Set aside the lines that are no purchase, each for the first reason that applies."""
    kept, set_aside = np.ones(len(lines["item"]), bool), Counter[str]()

    def drop(reason: str, mask: Array) -> None:
        set_aside[reason] = int(np.count_nonzero(kept & mask))
        kept[mask] = False

    if headers is not None:
        drop("the header again", headers)
    drop("no item", among(lines["item"], [""]))
    drop("no basket", among(lines["basket"], [""]))
    drop("no environment", options.environments.missing(lines["environment"]))
    if quantity is not None:
        signs = _signs(quantity, kept, str(options.quantity))
        drop("no quantity", np.isnan(signs))
        drop("quantity at zero or below", signs <= 0)
    met: frozenset[str] = frozenset()
    if options.exclude:
        drop("excluded item", among(lines["item"], options.exclude))
        met = frozenset(options.exclude).intersection(lines["item"].dictionary.to_pylist())
    labels = Counter[tuple[str, str]]() if label is None else _count_labels(lines["item"], label, kept)
    line_counts = LineCounts(len(kept), set_aside=set_aside, excluded=met, labels=labels)
    return (lines if kept.all() else {name: select(column, kept) for name, column in lines.items()}), line_counts


def _signs(quantity: DictionaryArray, kept: Array, column: str) -> Array:
    """The sign of each line's quantity, or NaN. No more is needed, so 1,234 is not ambiguous here."""
    signs = np.full(len(quantity.dictionary), np.nan, np.float32)
    for code, text in enumerate(quantity.dictionary.to_pylist()):
        if number := _QUANTITY.fullmatch(text):
            size = any(digit in "123456789" for digit in number["digits"])
            signs[code] = -size if number["before"] not in ("", "+") or number["after"] else size
        elif text not in MISSING_NUMBER and kept[codes(quantity) == code].any():
            raise InputError(f"'{text}' in the column '{column}' is not a quantity. Mend it, or leave out `quantity`.")
    return signs[codes(quantity)]


def _count_labels(item: DictionaryArray, label: DictionaryArray, kept: Array) -> Counter[tuple[str, str]]:
    items, labels = item.dictionary.to_pylist(), label.dictionary.to_pylist()
    pairs, counts = np.unique(codes(item)[kept].astype(np.int64) * len(labels) + codes(label)[kept], return_counts=True)
    found: Counter[tuple[str, str]] = Counter()
    for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
        if text := labels[pair % len(labels)]:
            found[items[pair // len(labels)], text] += count
    return found
