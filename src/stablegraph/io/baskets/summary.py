"""What holds for the baskets as a whole: the names that are in use, the account, and the warnings."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from stablegraph.data import limits
from stablegraph.data.account import Account
from stablegraph.data.arrays import Array
from stablegraph.data.baskets import Baskets
from stablegraph.data.errors import InputError, counted, listing, warn
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.io.baskets.building import Numbering
from stablegraph.io.baskets.lines import LineCounts, refuse_ids_on_first_lines
from stablegraph.io.baskets.options import BasketOptions
from stablegraph.io.baskets.restarts import check_restarts
from stablegraph.io.baskets.unnamed import Allowance, allowance
from stablegraph.io.cells.numbers import PLACEHOLDERS
from stablegraph.io.environments import check_sides
from stablegraph.io.formats.source import spelled_alike

_FEWEST_CUSTOMERS = 50  # among which one with a tenth of the baskets is hardly a person
_MOST_SLIPS = 0.1  # the share of baskets whose lines may differ in their place or person by mistake
# A quantity in a list, with a sign for times, as in 2× Mug or Mug (x2), and with none, as in 2 Mug or Mug (2).
_TIMES = re.compile(
    r"^\d{1,3}\s*(?:[×*]\s*|x\s+)|(?:\s*[×*]|\s+x)\s*\d{1,3}$|\s*\((?:[×x]\s*\d{1,3}|\d{1,3}\s*[×x])\)$", re.I
)
_COUNT = re.compile(r"^\d{1,3}\s+|\s*[(\[](?:qty:? ?)?\d{1,3}[)\]]$|\s*[:=]\s*\d{1,3}$", re.I)
_LIST = re.compile(r"[,;|]|^\[.*\]$")


class BasketCounts(NamedTuple):
    """The number of baskets for each item, environment and so on. Those of parts add up to those of the whole."""

    items: Array
    environments: Array
    customers: Array
    sides: Array
    places: Array  # of an unnamed column, as is the next. The baskets with no place come first
    people: Array
    times: Array  # one number: the baskets that have a time

    @classmethod
    def of(cls, baskets: Baskets, numbering: Numbering) -> "BasketCounts":
        def sizes(numbers: Array | None, names: Any) -> Array:
            return np.zeros(0, int) if numbers is None else np.bincount(numbers + 1, minlength=len(names) + 1)[1:]

        places = numbering.numbers.get("place", [()])[0]
        people = numbering.numbers.get("person", [()])[0]
        return cls(
            _count_each(baskets.indices, len(numbering.items)),
            sizes(baskets.environment_of, numbering.environments),
            sizes(baskets.customer_of, numbering.customers),
            sizes(baskets.side_of, numbering.sides),
            np.zeros(0, int) if baskets.place_of is None else np.bincount(baskets.place_of + 1, None, len(places) + 1),
            sizes(baskets.person_of, people),
            np.array(0 if baskets.times is None else np.count_nonzero(~np.isnan(baskets.times))),
        )

    @classmethod
    def total(cls, parts: Sequence["BasketCounts"]) -> "BasketCounts":
        return cls(*(np.sum(sizes, axis=0) for sizes in zip(*parts, strict=True)))

    def renumbered(self, baskets: Any) -> dict[str, Any]:
        """The arrays of some baskets, without the gaps that are left by names that no basket has."""
        used = {"indices": self.items > 0, "environment_of": self.environments > 0, "customer_of": self.customers > 0}
        arrays = {
            field: np.append(np.cumsum(kept) - 1, -1).astype(np.int32)[getattr(baskets, field)]
            for field, kept in used.items()
            if not kept.all()
        }
        if "indices" in arrays and isinstance(baskets, Baskets) and baskets.steps is not None:
            return arrays | {"steps": baskets.steps.renumbered(np.cumsum(used["indices"]) - 1)}
        return arrays

    def allowance(self, counts: LineCounts) -> Allowance:
        return allowance(counts.unnamed, counts.conflicts, self.places, self.people)

    def names(self, numbering: Numbering, options: BasketOptions) -> dict[str, Any]:
        """The fields of `Baskets` that name what `renumbered` numbers."""
        customers = numbering.customers
        return {
            "items": numbering.items.take(np.flatnonzero(self.items).tolist()),
            "environments": numbering.environments.take(np.flatnonzero(self.environments)),
            "dated": numbering.dated,
            "customers": None if customers is None else customers.take(np.flatnonzero(self.customers)),
            "sides": numbering.sides,
            "environment_noun": options.environments.noun,
        }


def _count_each(indices: Array, size: int) -> Array:
    """In parts, as `bincount` copies what it counts to twice the width."""
    parts = np.array_split(indices, len(indices) // max(1 << 18, 4 * size) + 1)
    return reduce(np.add, (np.bincount(part, minlength=size) for part in parts))


def summary(counts: LineCounts, sizes: BasketCounts, numbering: Numbering, options: BasketOptions) -> dict[str, Any]:
    """The fields of `Baskets` that hold names, and the account. It gives the warnings, and refuses useless input."""
    refuse_if_empty(counts, options)
    captions = _line_captions(counts, options)
    fields = sizes.names(numbering, options)
    items = fields["items"]
    environments = fields["environments"]
    total = int(sizes.environments.sum())
    further_lines = int(sizes.items.sum()) + counts.merged - total
    if options.layout == "lines" and counts.set_aside["no basket"] > further_lines:
        refuse_ids_on_first_lines(counts.set_aside["no basket"], options)
    captions |= {"baskets": total, "items": len(items), "environments": len(environments)}
    check_ids(counts, total, options)
    check_sides(numbering.sides, sizes.sides, "basket")
    captions |= {f"baskets on the side '{side}'": int(sizes.sides[at]) for at, side in enumerate(numbering.sides)}
    if options.customer is not None:
        captions["customers"] = len(fields["customers"])
    for keyword, known in {"customer": sizes.customers, "time": sizes.times, "contrast": sizes.sides}.items():
        if keyword in options.details and (unknown := total - int(known.sum())):
            captions[f"baskets with no {keyword.replace('contrast', 'side')}"] = unknown
            if unknown == total:
                warn(f"No basket has a value in the column '{options.details[keyword]}' of `{keyword}`.")
    _warn_about_lines(counts, options)
    if options.layout == "list":
        _warn_about_quantities(items.ids)
    elif options.layout == "lines" and sizes.items.sum() <= 1.1 * total:
        _warn_about_lists(items.ids, options)
    if options.customer is not None:
        _warn_about_customers(numbering, sizes, fields["customers"])
    options.environments.warn_if_unsuitable(environments.ids, sizes.environments[sizes.environments > 0], "basket")
    account = Account(captions, tuple(_notes(counts, items, len(environments), sizes.allowance(counts), options)))
    return fields | {"items": _with_labels(items, counts) if options.label else items, "account": account}


def _with_labels(items: Vocabulary, counts: LineCounts) -> Vocabulary:
    """Each item under its most frequent label; among equals, the first in text order."""
    best: dict[str, str] = {}
    for (item, label), _ in sorted(counts.labels.items(), key=lambda entry: (-entry[1], entry[0])):
        best.setdefault(item, label)
    return Vocabulary(items.ids, [best.get(item, "") for item in items.ids])


def refuse_if_empty(counts: LineCounts, options: BasketOptions) -> None:
    """Input with no line left, or with none that a look-up table knows."""
    reasons = _reasons(counts)
    if not counts.read:
        raise InputError("The input holds no purchase: there is nothing below its header.")
    if sum(reasons.values()) + counts.merged == counts.read:
        steps = "; ".join(f"{reason}: {count:,}" for reason, count in reasons.items())
        unit = _unit(options)
        raise InputError(f"No basket is left: all {unit} were set aside ({steps}). Check the columns and options.")
    for name in counts.unmatched.keys() - counts.matched.keys():
        raise InputError(f"No line has an id that occurs in {name}. Ids must match as typed, so 7 is not 7.0 or 007.")


def _unit(options: BasketOptions) -> str:
    return "lines" if options.layout == "lines" else "entries"


def _reasons(counts: LineCounts) -> dict[str, int]:
    return {reason: count for reason, count in sorted(counts.set_aside.items()) if count}


def _line_captions(counts: LineCounts, options: BasketOptions) -> dict[str, int]:
    unit = _unit(options)
    caption = "steps that repeat an item" if options.ordered else f"repeated {unit} merged"
    merged = {caption: counts.merged} if counts.merged else {}
    return {
        f"{unit} read": counts.read,
        **merged,
        **{f"lines with no row in {name}": count for name, count in sorted(counts.unmatched.items())},
        **{f"set aside: {why}": count for why, count in _reasons(counts).items()},
    }


def _notes(
    counts: LineCounts, items: Vocabulary, environments: int, unnamed: Allowance, options: BasketOptions
) -> list[str]:
    notes = []
    if counts.filled:
        notes.append(f"{counted(counts.filled, 'line')} took the environment of another line of the same basket.")
    if counts.named:
        notes.append(
            f"{counted(counts.named.total(), 'line')} with a label but no item id went by the label, or by the one id "
            f"that it has elsewhere: {listing(sorted(counts.named), 4)}. Give `exclude` any that is no product."
        )
    if alike := spelled_alike(items.ids):
        notes.append(
            f"These were read as different items, though spelled almost alike: {listing(alike, 4)}. "
            "If they are the same, spell them the same in the input."
        )
    if environments == 1 and "place" not in unnamed.columns:
        remedy = "Name the stores, months or regions with `env`." if options.env is None else "Choose a finer `env`."
        notes.append(f"With one environment, stability can't be judged. {remedy}")
    return notes + unnamed.notes


def check_ids(counts: LineCounts, baskets: int, options: BasketOptions) -> None:
    if options.may_restart:
        columns = sorted([*counts.unnamed, ("customer", options.customer or "")])
        differing = [column for role, column in columns if counts.conflicts[role] > _MOST_SLIPS * baskets]
        check_restarts(counts.recurrence, options.basket, options.details.get(options.dated_by or ""), differing)
    for (keyword, word), count in sorted(counts.placeholders.items()):
        warn(
            f"The {keyword} of {counted(count, 'line')} is '{word}', a word such as NA or NULL, which was read as one "
            f"{keyword}'s id. If it means missing, empty those cells."
        )
    for name, count in sorted(counts.unmatched.items()):
        warn(f"{name} has no row for {counted(count, 'line')}, so the columns that it supplies are empty there.")
    for keyword, count in sorted((+counts.conflicts).items()):
        if keyword not in options.details:
            continue  # the account speaks of an unnamed column
        warn(
            f"The lines of {counted(count, 'basket')} differ in '{options.details[keyword]}', so such a basket has no "
            f"{keyword.replace('contrast', 'side')}. If basket ids are used again, add that column to `basket`."
        )


def _warn_about_lines(counts: LineCounts, options: BasketOptions) -> None:
    if not options.label and 20 * counts.set_aside["no item"] > counts.read and options.layout == "lines":
        warn(
            f"{counts.set_aside['no item'] / counts.read:.0%} of the lines have nothing in '{options.item}', and were "
            "set aside. If they are products with a name but no id, keep them by naming that column with `label`."
        )
    if counts.oversized:
        oversized = counted(len(counts.oversized), "basket")
        warn(f"Set aside {oversized} of over {limits.ITEMS_PER_BASKET:,} items: {listing(sorted(counts.oversized))}.")
    if unmet := [item for item in options.exclude if item not in counts.excluded]:
        remedy = " It takes ids, not a file: to offer only some items, give `catalogue` to recommend or export."
        warn(f"`exclude` matches no item id for {listing(unmet)}.{remedy if any(map(os.path.isfile, unmet)) else ''}")
    if counts.counted_columns:
        warn(
            f"Read as items, though they hold numbers other than 0 and 1: {listing(sorted(counts.counted_columns))}. "
            "If one is no item, name it with `basket`, `env` or `exclude`."
        )


def _warn_about_customers(numbering: Numbering, sizes: BasketCounts, buyers: Vocabulary) -> None:
    if placeholders := sorted(set(PLACEHOLDERS).intersection(buyers.ids)):
        warn(f"{listing(placeholders)} was read as one customer's id. If it means unknown, empty those cells.")
    if numbering.customers is None or len(numbering.customers) < _FEWEST_CUSTOMERS:
        return
    most = sizes.customers.max()
    total = sizes.environments.sum()
    if 10 * most > total:
        warn(
            f"The customer '{numbering.customers.ids[sizes.customers.argmax()]}' has {most / total:.0%} of the "
            "baskets. If that stands for guests, empty those cells, or they all count as one person."
        )


def _warn_about_quantities(items: Sequence[str]) -> None:
    """A bare number is often part of a name, as in "12 pencils", so that takes a tenth of the items to count."""
    for pattern, fewest in ((_TIMES, 1), (_COUNT, len(items) / 10)):
        bare = [pattern.sub("", item, count=1) for item in items]
        uses = Counter(bare)
        split = [item for item, name in zip(items, bare, strict=True) if name and name != item and uses[name] > 1]
        if len(split) >= fewest:
            warn(
                f"Some items seem to hold a quantity, which makes each amount an item of its own: {listing(split, 4)}. "
                "If so, take the quantities out of the lists."
            )
            return


def _warn_about_lists(items: Sequence[str], options: BasketOptions) -> None:
    """For baskets of which nearly all have a single item."""
    lists = list(filter(_LIST.search, items))
    if 2 * len(lists) > len(items):
        warn(
            f"Each basket was read as a single item, such as '{max(lists[:20], key=len)[:80]}'. If these cells are "
            f"lists, add `layout='list'` and `item='{options.item}'`."
        )
