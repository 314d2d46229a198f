"""Columns that are the sum or mean of others in their group, such as a questionnaire's scale scores.

With a total and the other items held fixed, an item can't vary at all, so the total would hide the items' links.
Regressing each column on those before it suggests totals. Each suggestion is then checked row by row.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import listing, warn
from stablegraph.data.table import Column

# So many rows beyond the number of columns, and so many where a total is off its median, rule out a chance fit.
_SPARE_ROWS = 20
_RIDGE = 1e-10  # keeps an exact total from making the correlations singular
_STANDARD_ERRORS = 4  # a part's weight must lie so far from zero
_MOST_ANSWERS = 11  # a part with so few values, such as 0 to 10, is an answer or a count, and was never rounded
_FOUR_DIGITS = 5e-4  # the relative error of a number that was saved with four significant digits


def without_totals(groups: Mapping[str, Sequence[Column]]) -> tuple[dict[str, tuple[Column, ...]], list[str]]:
    """The groups without their totals, and the names of those."""
    totals = {name: parts for columns in groups.values() for name, parts in _totals(columns).items()}
    if totals:
        name, parts = next(iter(totals.items()))
        warn(
            f"Set aside {listing(totals)}, since a sum or mean of other columns in its group hides their links. "
            f"'{name}' is made of {listing(parts, 4)}. To link totals instead, leave their parts out with `groups`."
        )
    kept = {
        group: tuple(column for column in columns if column.name not in totals) for group, columns in groups.items()
    }
    return kept, list(totals)


def _totals(columns: Sequence[Column]) -> dict[str, list[str]]:
    """Each total's name, and those of its parts."""
    names, values = _complete_rows(sorted(columns, key=lambda column: column.name))
    totals: dict[str, list[str]] = {}
    if len(names) < 3:
        return totals
    correlations = np.corrcoef(values)
    left = np.arange(len(names))
    # Totals that share parts blur each other's weights, so the search goes on after taking out those that it found.
    while found := _search(values, correlations, left):
        totals |= {names[total]: [names[part] for part in parts] for total, parts in found.items()}
        left = np.setdiff1d(left, list(found))
    return totals


def _complete_rows(columns: Sequence[Column]) -> tuple[list[str], Array]:
    """The numeric columns that vary, on the rows that have them all. The emptiest go if they leave too few rows."""
    numeric = [column for column in columns if column.levels is None]
    if not numeric or len(numeric[0].values) < len(numeric) + _SPARE_ROWS:
        return [], np.zeros(0)
    numeric.sort(key=lambda column: np.isnan(column.values).sum())
    values = np.array([column.values for column in numeric])
    complete = np.logical_and.accumulate(~np.isnan(values))
    count = np.count_nonzero(complete.sum(axis=1) > np.arange(len(values)) + _SPARE_ROWS)
    if not count:
        return [], np.zeros(0)
    values = values[:count, complete[count - 1]]
    varying = np.flatnonzero(np.ptp(values, axis=1))
    return [numeric[at].name for at in varying], values[varying]


def _search(values: Array, correlations: Array, left: Array) -> dict[int, Array]:
    """Some totals among the columns `left`, with their parts. None of them is a part of an earlier one."""
    from scipy.linalg import solve_triangular

    # Equal columns would share a part's weight between them, so only the first takes part.
    is_copy = np.tril(np.abs(correlations[np.ix_(left, left)]) > 1 - _RIDGE, -1).any(axis=1)
    left = left[~is_copy]
    identity = np.eye(len(left))
    # Row i weighs the columns up to i so that their sum is i's residual, scaled to a variance of 1.
    weights = solve_triangular(
        np.linalg.cholesky(correlations[np.ix_(left, left)] + _RIDGE * identity), identity, lower=True
    )
    errors = np.sqrt((np.cumsum(weights**2, axis=0) - weights**2) / values.shape[1])
    spreads = values.std(axis=1)[left]
    found: dict[int, Array] = {}
    for row in np.flatnonzero(np.diag(weights) ** 2 > 2):  # those before it explain over half of its variance
        members = np.flatnonzero(np.abs(weights[row]) > _STANDARD_ERRORS * errors[row])
        slopes = weights[row, members] / spreads[members]
        # A total has the largest weight, unless its parts tend to cancel.
        guesses = [_guess(left[members], slopes, at) for at in np.argsort(-np.abs(weights[row, members]))[:3]]
        # Each part of a plain sum is a sum too, with minus signs. So a guess with none comes first.
        for total, parts, signs in sorted(guesses, key=lambda guess: bool((guess[2] < 0).any())):
            is_new = len(parts) > 1 and found.keys().isdisjoint([total, *parts])
            if is_new and _is_total(values[total], values[parts], signs):
                found[total] = parts
                break
    return found


def _guess(members: Array, slopes: Array, at: int) -> tuple[int, Array, Array]:
    """One member as the total, with its parts and their signs. Those have equal slopes; far smaller are noise."""
    slopes = -slopes / slopes[at]
    slopes[at] = 0
    is_part = 2 * np.abs(slopes) > np.abs(slopes).max()
    return int(members[at]), members[is_part], np.sign(slopes[is_part])


def _is_total(total: Array, parts: Array, signs: Array) -> bool:
    """Whether it is the parts' sum or mean in every row, up to rounding. Items with a negative sign are reverse-keyed.

    Shares of a whole are no total, as each is a constant less all the others.
    """
    if (signs < 0).all() or np.count_nonzero(total != np.median(total)) < _SPARE_ROWS:
        return False
    # A column that nearly equals one other, as neighbouring markers do, is within rounding of their mean too.
    # So the parts together must fit far better than any one of them.
    beyond_one_part = total.var() * (1 - np.max(np.corrcoef(total, parts)[0, 1:] ** 2))
    rounding_of_parts = sum(_rounding(part) for part in parts if len(np.unique(part)) > _MOST_ANSWERS)
    for scale in (1, 1 / len(parts)):
        misfit = total - scale * (signs @ parts)
        if (signs < 0).any():
            # With a minus, each column is such a sum of the others. The total is the one that varies most.
            if total.var() <= scale**2 * parts.var(axis=1).max():
                continue
            misfit -= np.median(misfit)
        allowed = _rounding(total) + scale * rounding_of_parts
        if 10 * misfit.var() < beyond_one_part and (np.abs(misfit) <= allowed).all():
            return True
    return False


def _rounding(values: Array) -> Array:
    """How far each value may lie from the exact one: half a unit in the column's last decimal place."""
    decimals = next((places for places in range(9) if np.allclose(values, values.round(places), 1e-7, 0)), 9)
    return np.asarray(0.5 * 10.0**-decimals + _FOUR_DIGITS * np.abs(values))
