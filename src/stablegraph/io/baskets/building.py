"""From cleaned lines to baskets, and from their counts to the account."""

from collections import Counter
from dataclasses import replace
from typing import Any
from zlib import crc32

import numpy as np

from stablegraph.data import limits
from stablegraph.data.account import Account
from stablegraph.data.arrays import Array
from stablegraph.data.baskets import Baskets
from stablegraph.data.errors import InputError, counted, listing, warn
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.io.baskets.lines import BasketOptions, LineCounts, Lines, composite_key
from stablegraph.io.cells.dictionary import DictionaryArray, codes, from_codes
from stablegraph.io.formats.source import spelled_alike

_GIANT = f"basket of over {limits.ITEMS_PER_BASKET:,} items"


def _number_baskets(lines: Lines) -> tuple[Array, Array, DictionaryArray]:
    """Each line's basket, numbered by environment and then key; and each basket's environment and key."""
    keys, environments = lines["basket"], codes(lines["environment"])
    home = np.zeros(len(keys.dictionary), np.int32)
    home[codes(keys)] = environments
    if np.array_equal(home[codes(keys)], environments):
        # No key occurs in two environments, so the lines need no sorting.
        order = np.argsort(home, kind="stable").astype(np.int32)
        number = np.empty_like(order)
        number[order] = np.arange(len(order))
        return number[codes(keys)], home[order], from_codes(order, keys.dictionary)
    width = len(keys.dictionary)
    pairs = environments * np.int64(width)
    pairs += codes(keys)
    distinct = np.sort(pairs)
    distinct = distinct[np.r_[True, distinct[1:] != distinct[:-1]]]
    basket = np.searchsorted(distinct, pairs).astype(np.int32)
    return (
        basket,
        (distinct // width).astype(np.int32),
        from_codes((distinct % width).astype(np.int32), keys.dictionary),
    )


def _ids(environment_of: Array, keys: DictionaryArray, environments: Any) -> Any:
    """The baskets' keys. If some key occurs in several environments, each starts with its own."""
    if len(keys) > len(keys.dictionary):
        keys = composite_key([from_codes(environment_of, environments), keys])
    return keys.dictionary_decode()


def group_lines(lines: Lines) -> tuple[Baskets, Array]:
    """Baskets from merged lines, and the basket of each line."""
    basket, environment_of, keys = _number_baskets(lines)
    items, environments = (
        Vocabulary(lines["item"].dictionary.to_pylist()),
        Vocabulary(lines["environment"].dictionary.to_pylist()),
    )
    baskets = Baskets.from_codes(basket, codes(lines["item"]), environment_of, items, environments)
    return replace(baskets, ids=_ids(environment_of, keys, lines["environment"].dictionary)), basket


def build_baskets(lines: Lines, options: BasketOptions) -> tuple[Baskets, LineCounts]:
    """Baskets to learn from, with repeats counted once and giants set aside."""
    baskets, basket = group_lines(lines)
    line_counts = LineCounts(merged=len(basket) - len(baskets.indices))
    giant = baskets.sizes > limits.ITEMS_PER_BASKET
    if giant.any():
        set_aside = Counter({_GIANT: int(baskets.sizes[giant].sum())})
        line_counts = replace(line_counts, set_aside=set_aside, giants=tuple(baskets.take(giant).ids.to_pylist()))
        baskets = baskets.take(~giant)
        baskets = baskets.keep_items(np.bincount(baskets.indices, minlength=len(baskets.items)) > 0)
    if options.layout != "lines":
        baskets = _in_order_of_contents(baskets)
    return replace(baskets, dated=options.environments.period is not None), line_counts


def _in_order_of_contents(baskets: Baskets) -> Baskets:
    """Where a basket's key may be just its row number, the order of the rows must not show in the result."""
    if not len(baskets):
        return baskets
    marks = np.array([crc32(item.encode()) for item in baskets.items.ids], np.uint64) ** 2
    order = np.lexsort((np.add.reduceat(marks[baskets.indices], baskets.indptr[:-1]), baskets.environment_of))
    return baskets.take(order)


def with_labels(items: Vocabulary, line_counts: LineCounts, options: BasketOptions) -> Vocabulary:
    """Each item under its most frequent label; among equals, the first in text order."""
    if options.label is None:
        return items
    best: dict[str, str] = {}
    for (item, label), _ in sorted(line_counts.labels.items(), key=lambda entry: (-entry[1], entry[0])):
        best.setdefault(item, label)
    return Vocabulary(items.ids, [best.get(item, "") for item in items.ids])


def captioned_counts(line_counts: LineCounts, options: BasketOptions) -> dict[str, int]:
    """The account's counts of lines. Input with no line left is refused."""
    unit = "lines" if options.layout == "lines" else "entries"
    reasons = {reason: count for reason, count in sorted(line_counts.set_aside.items()) if count}
    if not line_counts.read:
        raise InputError("The input holds no purchase: there is nothing below its header.")
    if sum(reasons.values()) + line_counts.merged == line_counts.read:
        steps = "; ".join(f"{reason}: {count:,}" for reason, count in reasons.items())
        raise InputError(f"No basket is left: all {unit} were set aside ({steps}). Check the columns and options.")
    merged = {f"repeated {unit} merged": line_counts.merged} if line_counts.merged else {}
    return {
        f"{unit} read": line_counts.read,
        **merged,
        **{f"set aside: {why}": count for why, count in reasons.items()},
    }


def account_for(
    line_counts: LineCounts, options: BasketOptions, items: Vocabulary, environments: Vocabulary, sizes: Array
) -> Account:
    """The account of the input, and its warnings. `sizes` holds the number of baskets in each environment."""
    counts = captioned_counts(line_counts, options)
    baskets = int(sizes.sum())
    counts |= {"baskets": baskets, "items": len(items), "environments": len(environments)}
    for message in _warnings(line_counts, options):
        warn(message)
    options.environments.warn_if_unsuitable(environments.ids, sizes, "basket")
    account = Account(counts)
    if alike := spelled_alike(items.ids):
        account = account.extended(f"These are different items, though spelled almost alike: {listing(alike, 4)}.")
    if len(environments) > 1:
        return account
    remedy = (
        "Name the stores, months or regions with `env`."
        if options.environments.column is None
        else "Choose a finer `env`."
    )
    return account.extended(f"With one environment, stability can't be judged. {remedy}")


def _warnings(line_counts: LineCounts, options: BasketOptions) -> list[str]:
    found = []
    if line_counts.giants:
        found.append(
            f"Set aside {counted(len(line_counts.giants), 'basket')} of over {limits.ITEMS_PER_BASKET:,} items: "
            f"{listing(line_counts.giants)}."
        )
    if unmet := [item for item in options.exclude if item not in line_counts.excluded]:
        found.append(f"`exclude` matches no item id for {listing(unmet)}.")
    if line_counts.counted_columns:
        found.append(
            f"Read as items, despite numbers other than 0 and 1: {listing(sorted(line_counts.counted_columns))}. "
            "If one is no item, name it with `basket`, `env` or `exclude`."
        )
    return found
