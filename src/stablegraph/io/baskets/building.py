"""From cleaned lines to baskets, and from the tally to the account."""

from collections import Counter
from dataclasses import replace
from zlib import crc32

import numpy as np

from stablegraph.data import limits
from stablegraph.data.account import Account
from stablegraph.data.arrays import Array, take_runs
from stablegraph.data.baskets import Baskets
from stablegraph.data.errors import InputError, counted, listing, warn
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.io.baskets.lines import BasketOptions, Lines, Tally
from stablegraph.io.cells.coded import Coded
from stablegraph.io.formats.source import spelled_alike

_GIANT = f"basket of over {limits.ITEMS_PER_BASKET:,} items"


def number_baskets(lines: Lines) -> tuple[Array, Array, Coded]:
    """Each line's basket, numbered by environment and then key; and each basket's environment and key."""
    keys, environments = lines.basket, lines.environment.codes
    home = np.zeros(len(keys.values), np.int32)
    home[keys.codes] = environments
    if np.array_equal(home[keys.codes], environments):  # no key occurs in two environments: no need to sort lines
        order = np.argsort(home, kind="stable").astype(np.int32)
        number = np.empty_like(order)
        number[order] = np.arange(len(order))
        return number[keys.codes], home[order], Coded(order, keys.values)
    width = len(keys.values)
    pairs = environments * np.int64(width)
    pairs += keys.codes
    distinct = np.sort(pairs)
    distinct = distinct[np.r_[True, distinct[1:] != distinct[:-1]]]
    basket = np.searchsorted(distinct, pairs).astype(np.int32)
    return basket, (distinct // width).astype(np.int32), Coded((distinct % width).astype(np.int32), keys.values)


def build_baskets(lines: Lines, options: BasketOptions) -> tuple[Baskets, Tally]:
    """Baskets from merged lines, with repeats counted once and giants set aside."""
    basket, environment_of, keys = number_baskets(lines)
    items, environments = Vocabulary(lines.item.names()), Vocabulary(lines.environment.names())
    baskets = Baskets.from_codes(basket, lines.item.codes, environment_of, items, environments)
    tally = Tally(merged=len(lines) - len(baskets.indices))
    giant = baskets.sizes > limits.ITEMS_PER_BASKET
    if giant.any():
        set_aside = Counter({_GIANT: int(baskets.sizes[giant].sum())})
        tally = replace(tally, set_aside=set_aside, giants=tuple(keys.take(giant).column().to_pylist()))
        baskets = baskets.take(~giant)
        baskets = baskets.keep_items(np.bincount(baskets.indices, minlength=len(items)) > 0)
    if options.layout != "lines":
        baskets = _in_order_of_contents(baskets)
    return replace(baskets, dated=options.environments.period is not None), tally


def _in_order_of_contents(baskets: Baskets) -> Baskets:
    """Where a basket's key may be just its row number, the order of the rows must not show in the result."""
    if not len(baskets):
        return baskets
    marks = np.array([crc32(item.encode()) for item in baskets.items.ids], np.uint64) ** 2
    order = np.lexsort((np.add.reduceat(marks[baskets.indices], baskets.indptr[:-1]), baskets.environment_of))
    starts, positions = take_runs(baskets.indptr, order)
    return replace(baskets, indptr=starts, indices=baskets.indices[positions])


def with_labels(items: Vocabulary, tally: Tally, options: BasketOptions) -> Vocabulary:
    """Each item under its most frequent label; among equals, the first in text order."""
    if options.label is None:
        return items
    best: dict[str, str] = {}
    for (item, label), _ in sorted(tally.labels.items(), key=lambda entry: (-entry[1], entry[0])):
        best.setdefault(item, label)
    return Vocabulary(items.ids, [best.get(item, "") for item in items.ids])


def line_counts(tally: Tally, options: BasketOptions) -> dict[str, int]:
    """The account's counts of lines. Input with no line left is refused."""
    unit = "lines" if options.layout == "lines" else "entries"
    reasons = {reason: count for reason, count in sorted(tally.set_aside.items()) if count}
    if not tally.read:
        raise InputError("The input holds no purchase: there is nothing below its header.")
    if sum(reasons.values()) + tally.merged == tally.read:
        steps = "; ".join(f"{reason}: {count:,}" for reason, count in reasons.items())
        raise InputError(f"No basket is left: all {unit} were set aside ({steps}). Check the columns and options.")
    merged = {f"repeated {unit} merged": tally.merged} if tally.merged else {}
    return {f"{unit} read": tally.read, **merged, **{f"set aside: {why}": count for why, count in reasons.items()}}


def account_for(
    tally: Tally, options: BasketOptions, items: Vocabulary, environments: Vocabulary, sizes: Array
) -> Account:
    """The account of the input, and its warnings. `sizes` holds the number of baskets in each environment."""
    counts = line_counts(tally, options)
    baskets = int(sizes.sum())
    counts |= {"baskets": baskets, "items": len(items), "environments": len(environments)}
    for message in _warnings(tally, options):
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


def _warnings(tally: Tally, options: BasketOptions) -> list[str]:
    found = []
    if tally.giants:
        found.append(
            f"Set aside {counted(len(tally.giants), 'basket')} of over {limits.ITEMS_PER_BASKET:,} items: "
            f"{listing(tally.giants)}."
        )
    if unmet := [item for item in options.exclude if item not in tally.excluded]:
        found.append(f"`exclude` matches no item id for {listing(unmet)}.")
    if tally.counted_columns:
        found.append(
            f"Read as items, though they hold numbers other than 0 and 1: {listing(sorted(tally.counted_columns))}. "
            "If one is no item, name it with `basket`, `env` or `exclude`."
        )
    return found
