"""Groups whose columns are shares of a whole, or counts that are in proportion to one.

One share can only rise if the others fall, which links them all. With many parts, each row is therefore divided by a
scale of its own. And given all the other parts, a share can't vary at all, so a made-up row lets their total move.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from stablegraph.data.account import Account
from stablegraph.data.arrays import Array, spaced
from stablegraph.data.table import Column, Table

_ROUNDED_TOTAL = 0.05  # of the range of the widest part: how much rounding may move the total of shares
_MOST_OTHERS = 3  # columns beside the shares, such as an index of diversity
_SEARCHED_ROWS = 200
_SEARCHED_COLUMNS = 500
_LARGEST_ANSWER = 10
_SPREAD_OF_MEANS = 0.5  # in logarithms
_SAME_DEPTH = 0.7  # the correlation between the scales that two halves of the columns give
_COPY = 0.99  # the correlation with a part from which another column is that part again
_FEWEST_TO_RESCALE = 20  # with fewer parts, the scale is too noisy to help
_PRIOR_CELLS = 5  # at the usual variance, so that a part with a few equal values doesn't set every scale


class Whole(NamedTuple):
    """Its parts, with the weights of the combination that can't vary. A copy of a part has the part's weight."""

    weights: Mapping[str, float]  # on the scale of standard deviations
    copies: frozenset[str] = frozenset()


class Shares(NamedTuple):
    table: Table
    wholes: list[Whole]
    rescaled: list[str]  # groups


def find_shares(table: Table, transforms: Mapping[str, str], rescale: bool) -> Shares:
    """Cohorts with units of their own are searched apart, and the largest one's wholes stand for all."""
    if not table.own_units:
        return _shares_in(table, transforms, rescale)
    cohorts = [np.flatnonzero(table.environment_of == at) for at in np.unique(table.environment_of)]
    found = [_shares_in(table.take(rows, Account()), transforms, rescale) for rows in cohorts]
    order = np.argsort(np.concatenate(cohorts))
    groups = {}
    for group, columns in table.groups.items():
        by_cohort = zip(*(shares.table.groups[group] for shares in found), strict=True)
        stacked = (np.concatenate([part.values for part in parts])[order] for parts in by_cohort)
        groups[group] = tuple(replace(column, values=values) for column, values in zip(columns, stacked, strict=True))
    notes = dict.fromkeys(note for shares in found for note in shares.table.account.notes)
    rescaled = dict.fromkeys(group for shares in found for group in shares.rescaled)
    largest = max(found, key=lambda shares: len(shares.table))
    return Shares(replace(table, groups=groups, account=table.account.extended(*notes)), largest.wholes, list(rescaled))


def _shares_in(table: Table, transforms: Mapping[str, str], rescale: bool) -> Shares:
    groups = dict(table.groups)
    wholes = []
    rescaled = []
    notes = []
    for group, columns in table.groups.items():
        numeric = [column for column in columns if column.levels is None and not np.isnan(column.values).all()]
        if transforms.get(group) == "clr":
            wholes.append(_of_log_ratios(numeric))
            continue
        may_rescale = rescale and transforms.get(group) != "none"
        shares = _parts(numeric)
        parts = shares or (_counts_with_depth(numeric) if may_rescale else [])
        if not parts:
            continue
        values = np.array([part.values for part in parts])
        weights = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True)).std(axis=1)
        copy_of = _copies(numeric, parts, values)
        if may_rescale and len(parts) >= _FEWEST_TO_RESCALE and np.nanmin(values) >= 0:
            scales, weights = row_scales(values)
            groups[group] = _divided(columns, {*copy_of, *(part.name for part in parts)}, scales)
            rescaled.append(group)
            kind = "shares of a whole" if shares else "counts whose depth differs between the rows"
            notes.append(
                f"'{group}' holds {kind}, so each row was divided by its own scale. "
                f"`transform={{'{group}': 'none'}}` takes them as they are."
            )
        by_name = {part.name: weight for part, weight in zip(parts, weights.tolist(), strict=True)}
        wholes.append(Whole(by_name | {copy: by_name[part] for copy, part in copy_of.items()}, frozenset(copy_of)))
    return Shares(replace(table, groups=groups, account=table.account.extended(*notes)), wholes, rescaled)


def _divided(columns: Sequence[Column], names: set[str], scales: Array) -> tuple[Column, ...]:
    return tuple(replace(each, values=each.values / scales) if each.name in names else each for each in columns)


def _counts_with_depth(numeric: Sequence[Column]) -> list[Column]:
    """The columns, if they are counts that rise and fall together, as reads do with a sample's depth. Or none.

    Answers on a scale rise together too, but their means are alike. Those of counts differ by multiples.
    """
    if len(numeric) < _FEWEST_TO_RESCALE:
        return []
    rows = spaced(np.arange(len(numeric[0].values)), _SEARCHED_ROWS)
    sample = np.nan_to_num([numeric[at].values[rows] for at in spaced(np.arange(len(numeric)), _SEARCHED_COLUMNS)])
    if (sample % 1).any() or sample.min() < 0:
        return []
    sample = sample[sample.max(axis=1) > _LARGEST_ANSWER]
    if len(sample) < _FEWEST_TO_RESCALE or np.log(sample.mean(axis=1)).std() < _SPREAD_OF_MEANS:
        return []
    sample = sample[np.argsort(sample.mean(axis=1), kind="stable")]
    one, other = (np.log(row_scales(half)[0]) for half in (sample[::2], sample[1::2]))
    agree = one.std() * other.std() > 0 and np.corrcoef(one, other)[0, 1] > _SAME_DEPTH
    return list(numeric) if agree else []


def _parts(numeric: Sequence[Column]) -> list[Column]:
    """The columns that have the same total in every complete row, up to rounding. Or none."""
    if len(numeric) < 3:
        return []
    rows = spaced(np.arange(len(numeric[0].values)), _SEARCHED_ROWS)
    sample = np.array([column.values[rows] for column in numeric])
    is_part = ~np.isnan(sample).all(axis=1)
    sample[~is_part] = 0
    sample = sample.compress(~np.isnan(sample).any(axis=0), axis=1)
    if sample.shape[1] < 3:
        return []
    sample -= sample.mean(axis=1, keepdims=True)

    # A file with several ranks repeats a species as its genus, however often a genus has only one.
    fingerprints = np.vecdot(sample, np.random.default_rng(0).random(sample.shape[1]))
    is_first = np.isin(np.arange(len(sample)), np.unique(fingerprints, return_index=True)[1])
    has_repeats = (is_part & ~is_first).any()
    for start in (is_part, is_part & is_first) if has_repeats else (is_part,):
        parts = list(compress(numeric, _with_steady_total(sample, start)))
        if parts and _add_up(np.array([part.values for part in parts])):
            return parts
    return []


def _with_steady_total(centred: Array, start: Array) -> Array:
    """Which of the columns marked in `start`, all but a few, have a total that doesn't vary."""
    is_part = start.copy()
    ranges = np.ptp(centred, axis=1)
    squares = np.vecdot(centred, centred)
    for _ in range(min(_MOST_OTHERS + 1, int(is_part.sum()) - 2)):
        total = is_part @ centred
        if np.ptp(total) < _ROUNDED_TOTAL * ranges[is_part].max():
            return is_part
        # Leave out the column without which the total varies least.
        gains = 2 * (centred @ total) - squares
        is_part[np.where(is_part, gains, -np.inf).argmax()] = False
    return np.zeros_like(is_part)


def _add_up(parts: Array) -> bool:
    complete = parts[:, ~np.isnan(parts).any(axis=0)]
    return bool(np.ptp(complete.sum(axis=0)) < _ROUNDED_TOTAL * np.ptp(complete, axis=1).max())


def _copies(numeric: Sequence[Column], parts: Sequence[Column], values: Array) -> dict[str, str]:
    """For each other column that repeats a part, that part."""
    names = {part.name for part in parts}
    centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    copy_of = {}
    for column in numeric:
        if column.name not in names:
            own = np.nan_to_num(column.values - np.nanmean(column.values))
            correlations = centred @ own / np.maximum(np.linalg.norm(centred, axis=1) * np.linalg.norm(own), 1e-300)
            if correlations.max() > _COPY:
                copy_of[column.name] = parts[int(correlations.argmax())].name
    return copy_of


def _centred_logs(values: Array) -> tuple[Array, Array]:
    """Each part's logarithms less their mean, and a mask of the cells above zero. The other cells are 0."""
    positive = values > 0
    logs = np.log(np.where(positive, values, 1))
    means = logs.sum(axis=1) / np.maximum(positive.sum(axis=1), 1)
    return (logs - means[:, None]) * positive, positive


def row_scales(values: Array) -> tuple[Array, Array]:
    """Each row's scale, and the parts' weights in it. Its logarithm is a mean of the row's centred logarithms.

    The steadiest parts count most, by the inverse of their variance. Zeros don't count, and stay zero.
    """
    logs, positive = _centred_logs(values)
    squares = np.vecdot(logs, logs)
    cells = positive.sum(axis=1)
    usual = max(squares.sum() / cells.sum(), 1e-12)
    precisions = (cells + _PRIOR_CELLS) / (squares + _PRIOR_CELLS * usual)
    scales = np.exp(precisions @ logs / np.maximum(precisions @ positive, 1e-12))
    return scales, precisions * np.sqrt(squares)


def _of_log_ratios(numeric: Sequence[Column]) -> Whole:
    if not numeric:
        return Whole({})
    logs = _centred_logs(np.array([column.values for column in numeric]))[0]
    logs -= logs.mean(axis=0)
    return Whole({column.name: float(spread) for column, spread in zip(numeric, logs.std(axis=1), strict=True)})


def made_up_rows(wholes: Sequence[Whole], columns: Array, column_of: Mapping[str, int]) -> Array:
    """Columns by wholes. Each row gives its combination of the parts as much variance as it lacks.

    A part is then tested against the mean of the others. `columns` have length 1.
    """
    rows = np.zeros((len(columns), len(wholes)), np.float32)
    for row, whole in zip(rows.T, wholes, strict=True):
        names = [name for name in whole.weights if name in column_of]
        at = np.array([column_of[name] for name in names], np.intp)
        weights = np.array([whole.weights[name] for name in names], np.float32)
        is_part = np.array([name not in whole.copies for name in names], bool)
        weights /= np.maximum(np.linalg.norm(weights[is_part]), 1e-30)
        combination = weights[is_part] @ columns[at[is_part]]
        row[at] = weights * np.sqrt(max(1 - combination @ combination, 0))
    return rows
