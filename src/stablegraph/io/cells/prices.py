"""Cells as prices, in the ways that tills write them."""

from typing import Any, NoReturn

import numpy as np
import pyarrow.compute as pc

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, listing
from stablegraph.io.cells.numbers import Kind, parse_columns
from stablegraph.io.cells.text import to_numpy

_SPACE = r"[\s\x{a0}\x{202f}]*"
_CURRENCY = r"\p{L}{0,3}\p{Sc}|\p{L}{1,4}\.?"  # as in €, R$, EUR and kr.
_PRICE = (
    rf"^(?P<before>{_CURRENCY})?{_SPACE}\+?(?P<amount>[.,]?\d(?:[\d.,'’\s\x{{a0}}\x{{202f}}]*\d)?(?:[eE][-+]?\d+)?)"
    rf"(?:[.,:][-–—]*)?{_SPACE}(?P<after>{_CURRENCY})?$"  # a dash after the mark stands for no cents
)


def are_refunds(texts: Any) -> Array:
    """A mask of the texts that are amounts below zero."""
    digits_and_signs = pc.replace_substring_regex(texts, r"[eE]-\d+$|[^-−–(\d.,:]", "")
    return to_numpy(pc.match_substring_regex(digits_and_signs, r"^[-−–(][\d.,]*[1-9]|^[\d.,]*[1-9]([\d.,]*\d)?[-−]$"))


def parse_prices(texts: Any, column: str) -> Array:
    """The prices that a column's distinct values stand for, or NaN for a zero. Refunds have been set aside."""

    def refuse(faulty: Array, complaint: str) -> NoReturn:
        raise InputError(f"'{texts[int(faulty.argmax())].as_py()}' in the column '{column}' {complaint}")

    if not len(texts):
        return np.zeros(0, np.float32)
    parts = pc.extract_regex(pc.replace_substring_regex(texts, r"^[-−–]([^1-9]*)$", r"\1"), _PRICE)
    before, amounts, after = (part.fill_null("") for part in parts.flatten())
    # Rupees are grouped by hundreds, as in 1,23,456.
    amounts = pc.replace_substring_regex(amounts, r"^(\d\d?),(\d\d,\d{3})", r"\1\2")
    [values], [kinds] = parse_columns([amounts], examine=True)
    if np.isnan(values).any():
        refuse(np.isnan(values), "is not a price. Mend it, or empty the cell.")
    currencies = {mark.casefold() for part in (before, after) for mark in part.unique().to_pylist()} - {""}
    if len(currencies) > 1:
        raise InputError(
            f"The column '{column}' has prices in {listing(sorted(currencies))}, which can't be compared. "
            "Convert them to one currency."
        )
    point, comma = kinds == Kind.POINT, kinds == Kind.COMMA
    if point.any() and comma.any():
        refuse(min(point, comma, key=np.count_nonzero), "has another decimal mark than the rest. Write them all alike.")

    unsure_point, unsure_comma = kinds == Kind.POINT_OR_THOUSANDS, kinds == Kind.COMMA_OR_THOUSANDS
    if point.any() or comma.any():
        thousands = unsure_comma if point.any() else unsure_point
    elif unsure_point.any() and unsure_comma.any():
        refuse(unsure_comma, "may have three decimals or be in the thousands. Save it without thousands separators.")
    else:
        # In a currency with no cents, 1,200 stands beside 980.
        thousands = (unsure_point | unsure_comma) & (values[kinds == Kind.SURE] >= 100).any()
    values[thousands] *= 1000
    return np.where(values > 0, values, np.nan).astype(np.float32)
