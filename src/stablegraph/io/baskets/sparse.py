"""A SciPy matrix of baskets by items as lines."""

from typing import Any

import numpy as np

from stablegraph.data.errors import InputError
from stablegraph.data.vocabulary import object_text
from stablegraph.io.baskets.lines import CountedLines, clean
from stablegraph.io.baskets.options import BasketOptions
from stablegraph.io.cells.dictionary import DictionaryArray, constant, encode, from_codes, select, unify
from stablegraph.io.cells.text import text_array, to_arrow
from stablegraph.io.environments import ONLY_ENVIRONMENT


def sparse_lines(matrix: Any, item: Any, details: dict[str, Any], options: BasketOptions) -> CountedLines:
    """`item` holds an id per column, or is its default for their numbers. `details` hold a value per row."""
    if options.quantity or options.label or matrix.ndim != 2:
        raise InputError("A sparse matrix must have a row per basket, and has no column for `quantity` or `label`.")
    height, width = matrix.shape
    numbered = isinstance(item, str) and item == BasketOptions.item
    items = _one_each(range(width) if numbered else item, width, "item", "column")
    if len(items.dictionary) < width:
        raise InputError("`item` gives several columns of the matrix the same id. Give each its own.")
    entries = matrix.tocoo()
    rows = {"basket": encode(to_arrow(np.arange(height))), "env": constant(ONLY_ENVIRONMENT, height)}
    rows |= {keyword: _one_each(values, height, keyword, "row") for keyword, values in details.items()}
    lines = {name: select(column, entries.row) for name, column in rows.items()} | {"item": select(items, entries.col)}
    signs = np.where(np.isnan(entries.data), 2, entries.data > 0).astype(np.uint8)
    return clean(lines, options, from_codes(signs, text_array(["0", "1", ""])))


def _one_each(names: Any, count: int, argument: str, unit: str) -> DictionaryArray:
    given = [] if isinstance(names, str) else list(names)
    if len(given) != count:
        raise InputError(f"With a sparse matrix, `{argument}` must list one name per {unit}: {count:,} of them.")
    return unify([encode(text_array(list(map(object_text, given))))])
