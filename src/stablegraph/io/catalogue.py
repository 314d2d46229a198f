"""Reading a catalogue: `item`, and any of `available`, `family` and `label`."""

import re
from typing import Any

import numpy as np

from stablegraph.data.errors import InputError, counted, listing, warn
from stablegraph.data.vocabulary import Vocabulary, id_texts
from stablegraph.io.tables.companions import read_companion, stated
from stablegraph.recommendation.rules import Catalogue

_OPTIONAL = ("available", "family", "label")
_YES = re.compile(r"true|t|yes|y|x|✓|wahr|vrai|ja|oui|active|available|in[ _]?stock", re.IGNORECASE)
_NO = re.compile(
    r"false|f|no|n|falsch|faux|nein|non|inactive|unavailable|out[ _]?of[ _]?stock|sold[ _]?out|discontinued",
    re.IGNORECASE,
)
_STOCK = re.compile(r"[-+]?\d[\d.,]*")


def _columns(catalogue: Any) -> tuple[str, dict[str, list[str]]]:
    if isinstance(catalogue, list | tuple | set | frozenset) or getattr(catalogue, "ndim", None) == 1:
        return "The catalogue", {"item": list(id_texts(catalogue))}
    name, columns, unused = read_companion(catalogue, "catalogue", "The catalogue", ["item"], _OPTIONAL)
    if unused and len(columns) <= len(_OPTIONAL):
        warn(f"Of {name}, only {listing(columns)} can be used, and not {listing(unused)}. Rename any that count.")
    return name, columns | {title: list(map(stated, columns[title])) for title in _OPTIONAL if title in columns}


def _is_available(cell: str, item: str, name: str) -> bool:
    if _STOCK.fullmatch(cell):
        return not cell.startswith("-") and bool(cell.strip("+0.,"))
    if cell and not _YES.fullmatch(cell) and not _NO.fullmatch(cell):
        raise InputError(f"{name}, item '{item}': '{cell}' doesn't say whether it is available. Write yes or no.")
    return bool(_YES.fullmatch(cell))


def read_catalogue(catalogue: Any, items: Vocabulary) -> Catalogue:
    """`catalogue` is a file, a frame or a list of ids. Only the items that it lists can be available."""
    if isinstance(catalogue, Catalogue):  # `Graph.with_catalogue` has read it
        return catalogue
    name, columns = _columns(catalogue)
    ids, blank = columns["item"], [""] * len(columns["item"])
    cells = columns.get("available", ["yes"] * len(ids))
    if unsaid := [item for item, cell in zip(ids, cells, strict=True) if item and not cell]:
        warn(f"In {name}, {counted(len(unsaid), 'item')} with an empty cell count as not available: {listing(unsaid)}.")
    available, families, labels = np.zeros(len(items), bool), [""] * len(items), [""] * len(items)
    seen: dict[int, tuple[bool, str]] = {}
    for at, item, cell, family, label in zip(
        items.indices(ids).tolist(), ids, cells, columns.get("family", blank), columns.get("label", blank), strict=True
    ):
        entry = _is_available(cell, item, name), family
        if at >= 0:
            if seen.setdefault(at, entry) != entry:
                raise InputError(f"{name} lists '{item}' twice, with another availability or family. Keep one line.")
            available[at], families[at], labels[at] = *entry, labels[at] or label
    if not seen:
        raise InputError(
            f"No item of {name} is in the model: it has {listing(ids, 3) or 'none'}, and the model has "
            f"{listing(items.ids[:3])}. Ids must match as typed."
        )
    if 2 * len(seen) < min(len(ids), len(items)):
        unknown = listing(np.array(ids, object)[items.indices(ids) < 0], 3)
        warn(f"Only {len(seen):,} of the {len(ids):,} items of {name} are in the model, which lacks {unknown}.")
    if any(labels):
        items = Vocabulary(items.ids, [new or old for new, old in zip(labels, items.labels or labels, strict=True)])
    firsts: dict[str, int] = {}
    family_of = np.array([firsts.setdefault(family, at) if family else at for at, family in enumerate(families)])
    return Catalogue(items, available, family_of if firsts else None)
