"""From lines to baskets. Their values are numbered over the whole input first, so that all its parts agree.

The grouping is done in NumPy. The keys are small integers, so an array serves as the hash table, and Arrow's
`group_by` takes up to ten times as long. It also imports pandas.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stablegraph.data import limits
from stablegraph.data.arrays import Array, SparseRows, offsets
from stablegraph.data.baskets import Baskets, Steps
from stablegraph.data.pairs import distinct
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.io.baskets.lines import LineCounts, Lines, column_of, composite_key
from stablegraph.io.baskets.options import BasketOptions
from stablegraph.io.baskets.restarts import Recurrence, over_dates
from stablegraph.io.baskets.unnamed import WORDS
from stablegraph.io.cells.dates import DAY, parse_times
from stablegraph.io.cells.dictionary import DictionaryArray, among, codes, from_codes, select, unify
from stablegraph.io.cells.numbers import MISSING_NUMBER, MISSING_TEXT
from stablegraph.io.cells.prices import parse_prices
from stablegraph.io.cells.text import positions_in, text_array

_OVERSIZED = f"basket of over {limits.ITEMS_PER_BASKET:,} items"
# The field of `Baskets` for each column that describes a whole basket.
_FIELDS = {
    "customer": "customer_of",
    "time": "times",
    "contrast": "side_of",
    "place": "place_of",
    "person": "person_of",
}


class DistinctValues(NamedTuple):
    """The sorted values of each column but the basket's, as Arrow text: on purchases, and on any line."""

    bought: dict[str, Any]
    every: dict[str, Any]

    @classmethod
    def of(cls, lines: Lines, empty_carts: Array | None = None) -> "DistinctValues":
        every = {name: column.dictionary for name, column in lines.items() if name != "basket"}
        bought = ~among(lines["item"], [""])
        if empty_carts is not None:
            bought |= empty_carts
        if bought.all():
            return cls(every, every)
        return cls({name: select(lines[name], bought).dictionary for name in every}, every)

    @classmethod
    def union(cls, parts: Sequence["DistinctValues"]) -> "DistinctValues":
        def joined(columns: Sequence[dict[str, Any]]) -> dict[str, Any]:
            names = dict.fromkeys(name for part in columns for name in part)  # only some may have an unnamed column
            values = {name: [part[name] for part in columns if name in part] for name in names}
            return {name: pa.concat_arrays(parts).unique().sort() for name, parts in values.items()}

        return cls(*map(joined, zip(*parts, strict=True)))

    def known(self, name: str, missing: Sequence[str]) -> Any:
        """A column's values. Those of lines that were set aside matter only if some purchase has none."""
        absent = text_array(missing)
        values = self.every[name] if pc.any(pc.is_in(self.bought[name], absent)).as_py() else self.bought[name]
        return values.filter(pc.invert(pc.is_in(values, absent)))


@dataclass(frozen=True)
class Numbering:
    """The number that each distinct item, environment, customer, time, side and price stands for."""

    numbers: dict[str, tuple[Any, Array]]  # for each column, its values as Arrow text and the number of each
    items: Vocabulary
    environments: Vocabulary
    dated: bool
    customers: Vocabulary | None
    sides: tuple[str, ...]
    days_from: str | None  # the column that the numbers of "day" go by: dates that are used only as periods or sides

    @classmethod
    def of(cls, seen: DistinctValues, counts: LineCounts, options: BasketOptions) -> "Numbering":
        spellings = seen.known("item", [""])
        items = _item_ids(spellings, counts)
        places = seen.known("env", options.environments.missing)
        named = options.environments.named(from_codes(_positions(places), places))
        environments = Vocabulary(named.dictionary.to_pylist())
        order, dated = options.environments.order(environments.ids)
        numbers = {
            "item": (spellings, codes(items)),
            "env": (places, np.argsort(order).astype(np.int32)[codes(named)]),
        }
        customers = None
        sides = tuple[str, ...]()
        if options.customer is not None:
            values = seen.known("customer", MISSING_TEXT)
            customers = Vocabulary(values.to_pylist())
            numbers["customer"] = values, _positions(values)
        for role in seen.every.keys() & WORDS:
            values = seen.known(role, MISSING_TEXT)
            numbers[role] = values, _positions(values)
        if options.time is not None:
            values = seen.known("time", MISSING_NUMBER)
            numbers["time"] = values, parse_times(values, options.date_format, options.time, one_clock=True)
        if options.contrast is not None:
            values = seen.known("contrast", options.sides.missing)
            sides, side_of = options.sides.sides(values)
            numbers["contrast"] = values, side_of
        if options.price is not None:
            values = seen.known("price", MISSING_NUMBER)
            numbers["price"] = values, parse_prices(values, options.price)
        days_from = None if options.time else options.dated_by
        if days_from:
            values = numbers[days_from][0]
            times = parse_times(values, options.date_format, options.details[days_from], options.environments.period)
            numbers["day"] = values, (times // DAY).astype(np.float32)
        item_ids = Vocabulary(items.dictionary.to_pylist())
        return cls(numbers, item_ids, environments.take(order), dated, customers, sides, days_from)

    def numbered(self, lines: Lines) -> dict[str, Array]:
        """Each column but the basket's as numbers. A cell with no value is -1, or NaN among fractional numbers."""
        columns = {}
        for name, (values, numbers) in self.numbers.items():
            cells = column_of(lines, str(self.days_from) if name == "day" else name)
            empty = np.array(np.nan if numbers.dtype.kind == "f" else -1, numbers.dtype)
            table = np.append(numbers, empty)[positions_in(cells.dictionary, values, absent=-1)]
            same = table.dtype == np.int32 and np.array_equal(table, _positions(table))
            columns[name] = codes(cells) if same else table[codes(cells)]
        return columns


def _item_ids(spellings: Any, counts: LineCounts) -> DictionaryArray:
    """The id of each. A label that stands for a missing id becomes the id that it has on other lines, if only one."""
    ids_of_label: dict[str, list[str]] = {}
    for item, label in counts.labels if counts.named else ():
        if label in counts.named and item != label:
            ids_of_label.setdefault(label, []).append(item)
    if not ids_of_label:
        return from_codes(_positions(spellings), spellings)
    ids = [ids_of_label[text][0] if len(ids_of_label.get(text, ())) == 1 else text for text in spellings.to_pylist()]
    return unify([from_codes(_positions(ids), text_array(ids))])


def _positions(values: Any) -> Array:
    return np.arange(len(values), dtype=np.int32)


def group_lines(
    keys: DictionaryArray,
    lines: dict[str, Array],
    numbering: Numbering,
    options: BasketOptions,
    empty_carts: Array | None = None,
) -> tuple[Baskets, LineCounts, Array]:
    """Baskets over all of the numbered items, what became of the lines, and the basket of each line that counts.

    A basket with no purchase goes, unless the mask `empty_carts` marks one of its lines.
    """
    key = codes(keys)
    environment = lines["env"]
    counted = lines["item"] >= 0 if empty_carts is None else (lines["item"] >= 0) | empty_carts
    unplaced = filled = 0
    if (gaps := environment < 0).any():
        environment_of_key, _ = _only_value(key, environment, len(keys.dictionary))
        environment = np.where(gaps, environment_of_key[key], environment)
        unplaced = int(np.count_nonzero(counted & (environment < 0)))
        filled = int(np.count_nonzero(counted & gaps)) - unplaced
    if unplaced or not counted.all():
        placed = environment >= 0
        key = key[placed]
        environment = environment[placed]
        counted = counted[placed]
        lines = {name: column[placed] for name, column in lines.items()}
    basket, environment_of, key_of = _number_baskets(key, environment, len(keys.dictionary))
    recurrence = Recurrence()
    if options.dated_by and options.may_restart:
        recurrence = over_dates(key, basket, lines["day"] if "day" in lines else np.floor(lines["time"] / DAY), counted)
    details, conflicts = _details(basket, lines, counted, len(key_of), options)
    item = lines["item"]
    if not counted.all():
        basket = basket[counted]
        item = item[counted]
    bought = slice(None) if empty_carts is None else item >= 0
    baskets = Baskets.from_codes(basket[bought], item[bought], environment_of, numbering.items, numbering.environments)
    if "price" in lines:
        details["prices"] = _lowest_prices(baskets, basket[bought], item[bought], lines["price"][counted][bought])
    if options.ordered:
        times = lines["time"][counted][bought] if "time" in lines else None
        details["steps"] = _steps(basket[bought], item[bought], times, len(baskets))
    baskets = replace(baskets, **details)
    held = np.zeros(len(baskets), bool)
    held[basket] = True
    if not held.all():
        baskets = baskets.pick(held)
        key_of = key_of[held]
        basket = np.cumsum(held)[basket] - 1
    ids = from_codes(key_of, keys.dictionary)
    if np.bincount(key_of).max(initial=0) > 1:
        ids = composite_key([from_codes(baskets.environment_of, text_array(numbering.environments.ids)), ids])
    counts = LineCounts(
        merged=len(item[bought]) - len(baskets.indices),
        set_aside=Counter({"no environment": unplaced}),
        filled=filled,
        conflicts=conflicts,
        recurrence=recurrence,
    )
    return replace(baskets, ids=ids.dictionary_decode()), counts, basket


def _steps(basket: Array, item: Array, times: Array | None, basket_total: int) -> Steps:
    """Equal times keep the input's order, and a line with no time stays behind the one before it in its basket."""
    indptr = offsets(np.bincount(basket, minlength=basket_total))
    order = np.argsort(basket, kind="stable")
    if times is not None:
        basket = basket[order]
        times = times[order]
        lenders = np.where(np.isnan(times), indptr[basket], np.arange(len(times)))
        times = np.nan_to_num(times[np.maximum.accumulate(lenders)], nan=-np.inf)
        order = order[np.lexsort((times, basket))]
    return Steps(indptr, item[order].astype(np.int32))


def _lowest_prices(baskets: Baskets, basket: Array, item: Array, price: Array) -> Array:
    """For each item of each basket, the lowest price on its lines."""
    prices = np.full(len(baskets.indices), np.nan, np.float32)
    np.fmin.at(prices, SparseRows(baskets.indptr, baskets.indices, prices).positions(basket, item), price)
    return prices


def _number_baskets(key: Array, environment: Array, key_total: int) -> tuple[Array, Array, Array]:
    """Each line's basket, numbered by environment and then key; and each basket's environment and key."""
    home = np.full(key_total, -1, np.int32)
    home[key] = environment
    if np.array_equal(home[key], environment):  # no key occurs in two environments, so the lines need no sorting
        order = np.argsort(home, kind="stable")[np.count_nonzero(home < 0) :]
        number = np.empty(key_total, np.int32)
        number[order] = np.arange(len(order))
        return number[key], home[order], order
    pairs = environment * np.int64(key_total)
    pairs += key
    baskets = distinct(pairs)
    return np.searchsorted(baskets, pairs).astype(np.int32), baskets // key_total, baskets % key_total


def _only_value(group: Array, values: Array, count: int) -> tuple[Array, Array]:
    """For each group, the value that its lines have, or -1 if they have none or several; and whether several."""
    group = group[values >= 0]
    values = values[values >= 0]
    only = np.full(count, -1, values.dtype)
    several = np.zeros(count, bool)
    only[group] = values
    several[group[only[group] != values]] = True
    only[several] = -1
    return only, several


def _least_value(group: Array, values: Array, count: int, empty: float) -> Array:
    """For each group, the least value of its lines, or `empty` if it has none."""
    least = np.full(count, np.inf)
    np.minimum.at(least, group, values.astype(float))
    return np.where(least < np.inf, least, empty).astype(values.dtype)


def _details(
    basket: Array, lines: dict[str, Array], bought: Array, count: int, options: BasketOptions
) -> tuple[dict[str, Any], Counter[str]]:
    """Each basket's `_FIELDS`. A line that was set aside counts only where no purchase has a value."""
    details = {}
    conflicts = Counter[str]()
    for name, field in _FIELDS.items():
        if name not in lines:
            continue
        values = lines[name]
        has_own = np.zeros(count, bool)
        known = ~np.isnan(values) if name == "time" else values >= 0
        has_own[basket[known & bought]] = True
        known &= bought | ~has_own[basket]
        if name == "time" or (name == "contrast" and options.sides.date):
            details[field] = _least_value(basket[known], values[known], count, np.nan if name == "time" else -1)
        else:
            details[field], several = _only_value(basket[known], values[known], count)
            conflicts[name] = int(np.count_nonzero(several & has_own))
        if name == "time" and (values[known] > details[field][basket[known]]).any():
            details["last_times"] = -_least_value(basket[known], -values[known], count, np.nan)
    return details, conflicts


def build_baskets(
    keys: DictionaryArray, lines: dict[str, Array], numbering: Numbering, options: BasketOptions
) -> tuple[Baskets, LineCounts]:
    """Baskets to learn from, without those past the limit on size."""
    baskets, counts, basket_of = group_lines(keys, lines, numbering, options)
    if options.ordered and options.time is None:  # only the input's order can then tell which baskets are the latest
        first_line = np.unique(basket_of, return_index=True)[1]
        baskets = baskets.pick(np.lexsort((first_line, baskets.environment_of)))
    del basket_of
    if (too_large := baskets.sizes > limits.ITEMS_PER_BASKET).any():
        set_aside = counts.set_aside + Counter({_OVERSIZED: int(baskets.sizes[too_large].sum())})
        counts = replace(counts, set_aside=set_aside, oversized=tuple(baskets.pick(too_large).ids.to_pylist()))
        baskets = baskets.pick(~too_large)
    return (baskets if options.layout == "lines" or options.ordered else _in_order_of_contents(baskets)), counts


def _in_order_of_contents(baskets: Baskets) -> Baskets:
    """Where a basket's key may be just its row number, the order of the rows must not show in the result."""
    if not len(baskets):
        return baskets
    marks = np.array([crc32(item.encode()) for item in baskets.items.ids], np.uint64) ** 2
    details = [values for field in _FIELDS.values() if (values := getattr(baskets, field)) is not None]
    contents = np.add.reduceat(marks[baskets.indices], baskets.indptr[:-1])
    return baskets.pick(np.lexsort((*details, contents, baskets.environment_of)))
