"""From numbered lines to baskets."""

from collections import Counter
from dataclasses import replace
from typing import Any
from zlib import crc32

import numpy as np

from stablegraph.data import limits
from stablegraph.data.arrays import Array
from stablegraph.data.baskets import Baskets
from stablegraph.io.baskets.legend import Legend
from stablegraph.io.baskets.lines import LineCounts, composite_key
from stablegraph.io.baskets.options import BasketOptions
from stablegraph.io.cells.dictionary import DictionaryArray, codes, from_codes
from stablegraph.io.cells.text import text_array

_GIANT = f"basket of over {limits.ITEMS_PER_BASKET:,} items"


def group_lines(
    keys: DictionaryArray, lines: dict[str, Array], legend: Legend, options: BasketOptions
) -> tuple[Baskets, LineCounts, Array]:
    """Baskets over all of the legend's items, what became of the lines, and the basket of each purchase."""
    key, environment, bought = codes(keys), lines["env"], lines["item"] >= 0
    unplaced = filled = 0
    if (gaps := environment < 0).any():
        environment = np.where(gaps, _only_value(key, environment, len(keys.dictionary))[0][key], environment)
        unplaced = int(np.count_nonzero(bought & (environment < 0)))
        filled = int(np.count_nonzero(bought & gaps)) - unplaced
    if unplaced or not bought.all():
        placed = environment >= 0
        key, environment, bought = key[placed], environment[placed], bought[placed]
        lines = {name: column[placed] for name, column in lines.items()}
    basket, environment_of, key_of = _number_baskets(key, environment, len(keys.dictionary))
    details, conflicts = _details(basket, lines, bought, len(key_of), options)
    purchases = slice(None) if bought.all() else bought
    basket = basket[purchases]
    baskets = Baskets.from_codes(basket, lines["item"][purchases], environment_of, legend.items, legend.environments)
    baskets = replace(baskets, **details)
    if not (held := baskets.sizes > 0).all():
        baskets, key_of, basket = baskets.pick(held), key_of[held], np.cumsum(held)[basket] - 1
    ids = from_codes(key_of, keys.dictionary)
    if np.bincount(key_of).max(initial=0) > 1:
        ids = composite_key([from_codes(baskets.environment_of, text_array(legend.environments.ids)), ids])
    counts = LineCounts(
        merged=len(basket) - len(baskets.indices),
        set_aside=Counter({"no environment": unplaced}),
        filled=filled,
        conflicts=conflicts,
    )
    return replace(baskets, ids=ids.dictionary_decode()), counts, basket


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
    distinct = np.sort(pairs)
    distinct = distinct[np.r_[True, distinct[1:] != distinct[:-1]]]
    return np.searchsorted(distinct, pairs).astype(np.int32), distinct // key_total, distinct % key_total


def _only_value(group: Array, values: Array, count: int) -> tuple[Array, Array]:
    """For each group, the value that its lines have, or -1 if they have none or several; and whether several."""
    group, values = group[values >= 0], values[values >= 0]
    only, several = np.full(count, -1, values.dtype), np.zeros(count, bool)
    only[group] = values
    several[group[only[group] != values]] = True
    only[several] = -1
    return only, several


def _details(
    basket: Array, lines: dict[str, Array], bought: Array, count: int, options: BasketOptions
) -> tuple[dict[str, Any], Counter[str]]:
    """Each basket's customer, time and side. A line that was set aside counts only where no purchase has a value."""
    details, conflicts = {}, Counter[str]()
    for name, field in {"customer": "customer_of", "time": "times", "contrast": "side_of"}.items():
        if name not in lines:
            continue
        values, has_own = lines[name], np.zeros(count, bool)
        known = ~np.isnan(values) if name == "time" else values >= 0
        has_own[basket[known & bought]] = True
        known &= bought | ~has_own[basket]
        if name == "time" or (name == "contrast" and options.sides.date):
            earliest = np.full(count, np.inf)
            np.minimum.at(earliest, basket[known], values[known].astype(float))
            details[field] = np.where(earliest < np.inf, earliest, np.nan if name == "time" else -1).astype(
                values.dtype
            )
        else:
            details[field], several = _only_value(basket[known], values[known], count)
            conflicts[name] = int(np.count_nonzero(several & has_own))
    return details, conflicts


def build_baskets(
    keys: DictionaryArray, lines: dict[str, Array], legend: Legend, options: BasketOptions
) -> tuple[Baskets, LineCounts]:
    """Baskets to learn from, with giants set aside."""
    baskets, counts, _ = group_lines(keys, lines, legend, options)
    if (giant := baskets.sizes > limits.ITEMS_PER_BASKET).any():
        set_aside = counts.set_aside + Counter({_GIANT: int(baskets.sizes[giant].sum())})
        counts = replace(counts, set_aside=set_aside, giants=tuple(baskets.pick(giant).ids.to_pylist()))
        baskets = baskets.pick(~giant)
    return (baskets if options.layout == "lines" else _in_order_of_contents(baskets)), counts


def _in_order_of_contents(baskets: Baskets) -> Baskets:
    """Where a basket's key may be just its row number, the order of the rows must not show in the result."""
    if not len(baskets):
        return baskets
    marks = np.array([crc32(item.encode()) for item in baskets.items.ids], np.uint64) ** 2
    details = [values for values in (baskets.customer_of, baskets.times, baskets.side_of) if values is not None]
    contents = np.add.reduceat(marks[baskets.indices], baskets.indptr[:-1])
    return baskets.pick(np.lexsort((*details, contents, baskets.environment_of)))
