"""Reading a catalogue: `item`, and any of `available`, `family`, `label` and columns of categories."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from stablegraph.data.categories import CategoryPath, Classification, category_id
from stablegraph.data.errors import InputError, counted, listing, warn
from stablegraph.data.vocabulary import Vocabulary, id_texts
from stablegraph.io.formats.source import spelled_alike
from stablegraph.io.tables.companions import read_companion, stated
from stablegraph.model.base import Model
from stablegraph.model.baskets import BasketModel, Categories
from stablegraph.recommendation.rules import Assortment, Catalogue, joined

_OPTIONAL = ("available", "family", "label")
_YES = re.compile(r"true|t|yes|y|x|✓|wahr|vrai|ja|oui|active|available|in[ _]?stock", re.IGNORECASE)
_NO = re.compile(
    r"false|f|no|n|falsch|faux|nein|non|inactive|unavailable|out[ _]?of[ _]?stock|sold[ _]?out|discontinued",
    re.IGNORECASE,
)
_STOCK = re.compile(r"[-+]?\d[\d.,]*")


def _columns(catalogue: Any, levels: tuple[str, ...]) -> tuple[str, dict[str, list[str]]]:
    if isinstance(catalogue, list | tuple | set | frozenset) or getattr(catalogue, "ndim", None) == 1:
        return "The catalogue", {"item": list(id_texts(catalogue))}
    optional = (*_OPTIONAL, *(level for level in levels if level not in _OPTIONAL))
    name, columns, unused = read_companion(catalogue, "catalogue", "The catalogue", ["item"], optional)
    # A shop's own list of products, with the model's categories, has other columns. Only one for stock would be a slip.
    lacking = {"available"} if columns.keys() & set(levels) else set(_OPTIONAL)
    if unused and not lacking <= columns.keys():
        remedy = "Rename any that count" + ("." if "available" in columns else ": one for stock must be 'available'.")
        warn(f"Of {name}, only {listing(columns)} can be used, and not {listing(unused)}. {remedy}")
    return name, columns | {title: list(map(stated, columns[title])) for title in optional if title in columns}


def _is_available(cell: str, item: str, name: str) -> bool:
    if _STOCK.fullmatch(cell):
        return not cell.startswith("-") and bool(cell.strip("+0.,"))
    if cell and not _YES.fullmatch(cell) and not _NO.fullmatch(cell):
        raise InputError(f"{name}, item '{item}': '{cell}' doesn't say whether it is available. Write yes or no.")
    return bool(_YES.fullmatch(cell))


def _classified(name: str, columns: dict[str, list[str]], levels: tuple[str, ...]) -> Classification:
    paths: dict[str, CategoryPath] = {}
    repeats = 0
    for item, path in zip(columns["item"], zip(*(columns[level] for level in levels), strict=True), strict=True):
        if not item:
            continue
        repeats += item in paths
        if paths.setdefault(item, path) != path:
            raise InputError(
                f"{name} lists '{item}' twice, in '{category_id(paths[item], levels)}' and in "
                f"'{category_id(path, levels)}'. An item has one category, so keep one line."
            )
    labelled = zip(columns["item"][::-1], columns.get("label", [])[::-1], strict=False)  # the first label wins
    return Classification(name, levels, paths, {item: label for item, label in labelled if label}, repeats)


def read_classification(catalogue: Any, category: str | Iterable[str] | None) -> Classification | None:
    """`category` names columns of the catalogue, finest first."""
    levels = id_texts(category)[::-1]
    if catalogue is None and not levels:
        return None
    if catalogue is None:
        raise InputError("`category` names a column of the catalogue. Give that file as `catalogue`.")
    if not levels:
        raise InputError(
            "Learning takes only categories from a catalogue, so name their columns with `category`. "
            "To choose what may be shown, give the catalogue when you export or recommend."
        )
    if len({title.casefold() for title in ("item", *levels)}) <= len(levels):
        raise InputError(f"`category` takes each column once, and not 'item'. It was given {listing(levels[::-1])}.")
    name, columns, _ = read_companion(catalogue, "catalogue", "The catalogue", ["item", *levels[::-1]], ["label"])
    columns |= {title: list(map(stated, cells)) for title, cells in columns.items() if title != "item"}
    counts = {level: len(set(columns[level]) - {""}) for level in levels}
    for level in levels:
        if not counts[level]:
            raise InputError(f"The column '{level}' of {name} is empty. Leave it out of `category`.")
        if alike := spelled_alike(set(columns[level])):
            warn(
                f"In the column '{level}' of {name}, these are different categories, though they are spelled almost "
                f"alike: {listing(alike)}. If they are the same, spell them the same."
            )
    for coarser, finer in pairwise(levels):
        if counts[finer] < counts[coarser]:
            warn(
                f"`category` goes from finest to coarsest, but '{finer}' has {counted(counts[finer], 'name')} and "
                f"'{coarser}' has {counts[coarser]:,}. Check their order."
            )
    return _classified(name, columns, levels)


def _with_newer_items(
    known: Assortment, categories: Categories, name: str, columns: dict[str, list[str]]
) -> Assortment:
    """Adds the items that the model lacks. Those that it has keep their categories, by which they were counted."""
    levels = categories.columns
    if missing := [level for level in levels if level not in columns]:
        ids = columns["item"]
        if newer := [item for item, at in zip(ids, known.items.indices(ids), strict=True) if item and at < 0]:
            warn(f"{name} has no column {listing(missing)}, so its new items are left out: {listing(newer, 3)}.")
        return known
    paths = _classified(name, columns, levels).paths
    newer = [item for item, at in zip(paths, known.items.indices(paths), strict=True) if at < 0]
    category_of = [
        level.graph.vocabulary.indices(category_id(paths[item][:depth], levels) for item in newer)
        for depth, level in enumerate(categories.levels, 1)
    ]
    return Assortment(joined(known.items, Vocabulary(newer)), np.hstack([known.category_of, category_of]))


def _warn_about_spellings(name: str, listed: set[str], sold: set[str], families: set[str]) -> None:
    alike = spelled_alike(listed ^ sold)
    if listed.intersection(alike) and sold.intersection(alike):
        warn(f"Ids in {name} must match the model's as typed, and these are only spelled alike: {listing(alike)}.")
    if alike := spelled_alike(families):
        warn(f"In {name}, these are different families, though they are spelled almost alike: {listing(alike)}.")


def read_catalogue(catalogue: Any, model: Model) -> Catalogue:
    """`catalogue` is a file, a frame or a list of ids. Only the items that it lists can be available."""
    if isinstance(catalogue, Catalogue):  # `Graph.with_catalogue` has read it
        return catalogue
    categories = model.categories if isinstance(model, BasketModel) else None
    name, columns = _columns(catalogue, categories.columns if categories else ())
    known = Assortment.of(model)
    assortment = _with_newer_items(known, categories, name, columns) if categories else known
    items = assortment.items
    sold = len(model.vocabulary)
    ids = columns["item"]
    blank = [""] * len(columns["item"])
    cells = columns.get("available", ["yes"] * len(ids))
    if unsaid := [item for item, cell in zip(ids, cells, strict=True) if item and not cell]:
        warn(f"In {name}, {counted(len(unsaid), 'item')} with an empty cell count as not available: {listing(unsaid)}.")
    available = np.zeros(len(items), bool)
    families = [""] * len(items)
    labels = [""] * len(items)
    seen: dict[int, tuple[bool, str]] = {}
    for at, item, cell, family, label in zip(
        items.indices(ids).tolist(), ids, cells, columns.get("family", blank), columns.get("label", blank), strict=True
    ):
        entry = _is_available(cell, item, name), family
        if at >= 0:
            if seen.setdefault(at, entry) != entry:
                raise InputError(f"{name} lists '{item}' twice, with another availability or family. Keep one line.")
            available[at], families[at] = entry
            labels[at] = labels[at] or label
    if min(seen, default=sold) >= sold:
        raise InputError(
            f"No item of {name} is in the model: it has {listing(ids, 3) or 'none'}, and the model has "
            f"{listing(items.ids[:3])}. Ids must match as typed."
        )
    if 2 * len(seen) < min(len(ids), sold):
        unknown = listing(np.array(ids, object)[items.indices(ids) < 0], 3)
        warn(f"Only {len(seen):,} of the {len(ids):,} items of {name} are in the model, which lacks {unknown}.")
    _warn_about_spellings(name, set(ids), set(model.vocabulary.ids), set(families))
    if any(labels):
        items = Vocabulary(items.ids, [new or old for new, old in zip(labels, items.labels or labels, strict=True)])
    firsts: dict[str, int] = {}
    family_of = np.array([firsts.setdefault(family, at) if family else at for at, family in enumerate(families)])
    assortment = Assortment(items, assortment.category_of, family_of if firsts else None)
    return Catalogue(items.take(range(sold)), available[:sold], family_of[:sold] if firsts else None, assortment)
