"""Rows in order. Two series that wander correlate by chance far more than independent rows do (Yule 1926).

With `time`, each variable is regressed on its own last values, and the links are between what is new in each row.
Without it, a table whose neighbouring rows are alike is refused, since the data can't tell why they are.
"""

from dataclasses import replace

import numpy as np

from stablegraph.bridges.preprocessing.design import Design
from stablegraph.bridges.preprocessing.rows import FREE_ROWS
from stablegraph.bridges.preprocessing.scores import Scores, far_from_normal, unit
from stablegraph.bridges.preprocessing.slabs import centred
from stablegraph.bridges.preprocessing.transforms import normal_scores
from stablegraph.data.arrays import Array, spaced
from stablegraph.data.errors import InputError, counted

MOST_LAGS = 4
_ROWS_PER_LAG = 4  # of a usual run, whose first rows are lost to the lags
_GAP = 10  # usual steps. A weekend or a holiday is shorter, and doesn't end a run
_ALIKE = 0.2  # neighbours' correlation. In both variables of a pair, it adds under a tenth to the variance of r
_SORT_KEYS = 2  # a sorted table is alike in what it was sorted by, and seldom in more than two such things
_ROWS_PER_COMPONENT = 10
_CHECKED_COLUMNS = 500  # of each group
_CHECKED_ROWS = 5_000


def refuse_rows_in_order(scores: Scores, places: Array, within: bool) -> None:
    """`places` has each row's place in the file. One subject's rows may be alike, as the test allows for that."""
    design = scores.design
    order = np.argsort(places)
    neighbours = np.column_stack([order[:-1], order[1:]])
    if design.subject_of is not None:
        neighbours = neighbours[np.not_equal(*design.subject_of[neighbours.T])]
    neighbours = spaced(neighbours, _CHECKED_ROWS)
    checked = [
        spaced(np.flatnonzero(design.group_of == group), _CHECKED_COLUMNS) for group in range(len(design.groups))
    ]
    variables = np.concatenate(checked)
    columns = scores.columns[design.indptr[variables]]
    before = columns[:, neighbours[:, 0]]
    after = columns[:, neighbours[:, 1]]

    def memory(before: Array, after: Array) -> float:
        """A group's is the upper quartile of its correlations with the previous row. This is a typical pair's.

        The harm is in the product of the two ends' memories, so one group alone may have any.
        """
        correlations = np.vecdot(unit(before), unit(after))
        by_group = np.split(correlations, np.cumsum(list(map(len, checked)))[:-1])
        highest = np.sort([np.quantile(own, 0.75) for own in by_group])[-1 if within else -2 :]
        is_clear = highest[0] > 3 / np.sqrt(max(len(neighbours), 1))
        return float(np.sqrt(highest[0] * highest[-1])) if is_clear else 0

    if memory(before, after) > _ALIKE and (left := memory(*without_sort_keys(before, after))) > _ALIKE:
        raise InputError(
            f"Neighbouring rows are alike: a quarter of the variables correlate at about {left:.2f} or "
            "more with their value in the row before. Taken as independent, such rows give false links. If they are a "
            "series, name its column with `time`, or give `time='@row'` for the order of the file. If they are visits "
            "of the same people, give `subject`, and if they are batches, `env`. If they were only sorted, give "
            "`independent`."
        )


def without_sort_keys(before: Array, after: Array) -> tuple[Array, Array]:
    """Regress out the two combinations of the variables with the most memory, which is all that sorting gives.

    They are sought among the leading principal components, since with more, chance would supply them.
    """
    both = np.hstack([before, after])
    directions = np.linalg.svd(both, full_matrices=False)[2]
    count = max(_SORT_KEYS + 1, before.shape[1] // _ROWS_PER_COMPONENT)
    components = directions[:count]
    earlier, later = np.hsplit(components, 2)
    memory = earlier @ later.T
    keys = np.linalg.eigh(memory + memory.T)[1][:, -_SORT_KEYS:].T @ components
    earlier, later = np.hsplit(both - both @ keys.T @ keys, 2)
    return earlier, later


def earlier_rows(design: Design, times: Array) -> Array:
    """Rows by lags: the rows just before each one in its run, or -1.

    Each subject is a run. Without subjects, so is each environment, if they share times. A long gap starts a new run.
    """
    if design.subject_of is not None:
        series_of = design.subject_of
    elif len(np.unique(times)) < len(times):
        series_of = design.named_environment_of
    else:
        series_of = np.zeros(len(times), np.int64)
    order = np.lexsort((times, series_of))
    goes_on = np.diff(series_of[order]) == 0
    steps = np.diff(times[order])
    if tied := int(np.sum(goes_on & (steps == 0))):
        raise InputError(
            f"`time` gives {counted(tied, 'row')} the same time as another, so the rows are not one series. Name the "
            "column that tells the series apart with `subject`."
        )
    if not goes_on.any():
        raise InputError("Each subject has a single row, so there is no series. Leave out `time`.")
    goes_on &= steps <= _GAP * np.median(steps[goes_on])

    run_of = np.append(0, np.cumsum(~goes_on))
    usual_length = np.median(np.bincount(run_of)[run_of])
    lags = int(np.clip(usual_length // _ROWS_PER_LAG, 1, MOST_LAGS))
    earlier = np.full((len(times), lags), -1)
    for lag in range(1, lags + 1):
        earlier[order[lag:], lag - 1] = np.where(run_of[lag:] == run_of[:-lag], order[:-lag], -1)
    return earlier


class _Steps:
    """The rows that have all their earlier ones."""

    def __init__(self, design: Design, earlier: Array) -> None:
        self.rows = np.flatnonzero((earlier >= 0).all(axis=1))
        self._earlier = earlier[self.rows]
        self._environment_of = design.environment_of[self.rows]
        self._gaps = design.empty
        # Nothing says what is new in the cell after an empty one.
        self.empty = None if design.empty is None else design.empty[:, self.rows] | design.empty[:, self._earlier[:, 0]]

    def seen(self, variable: int) -> Array:
        return np.ones(len(self.rows), bool) if self.empty is None else ~self.empty[variable]

    def new_in(self, column: Array, variable: int, values: Array | None = None) -> Array:
        """The residuals on the column's earlier values: its own, or those of other `values` for the same rows."""
        lagged = column[self._earlier].T.astype(float)
        if self._gaps is not None:
            for lag in range(1, len(lagged)):  # a later value stands in for an empty one
                lagged[lag] = np.where(self._gaps[variable, self._earlier[:, lag]], lagged[lag - 1], lagged[lag])
        seen = self.seen(variable)
        sites = self._environment_of[seen]
        own = centred((column[self.rows] if values is None else values)[seen], sites)
        lags = np.array([centred(each[seen], sites) for each in lagged])
        new = np.zeros(len(self.rows), np.float32)
        new[seen] = own - np.linalg.lstsq(lags.T, own)[0] @ lags
        return new


def innovations(scores: Scores, earlier: Array) -> Scores:
    """What is new in each row that has all its `earlier` ones.

    A measurement is ranked after this step, since the ranks of a price's levels would distort its changes. Ranking
    can bring back some memory, so that is taken out again. A variable with many ties is ranked first, as usual.
    """
    design = scores.design
    steps = _Steps(design, earlier)
    variable_of = np.repeat(np.arange(len(design.names)), design.widths).tolist()
    values = np.array(list(map(steps.new_in, design.values.T, variable_of)))
    columns = np.array(list(map(steps.new_in, scores.columns, variable_of)))
    for variable in np.flatnonzero(scores.untied).tolist():
        at = design.indptr[variable]
        seen = steps.seen(variable)
        columns[at] = values[at]
        if far_from_normal(values[at, seen]):
            ranked = normal_scores(np.where(seen, values[at], np.nan))
            columns[at] = steps.new_in(scores.columns[at], variable, ranked)
    forms = {
        variable: unit(np.array([steps.new_in(form, variable) for form in own]).reshape(-1, len(steps.rows)))
        for variable, own in scores.other_forms.items()
        if not scores.untied[variable]
    }

    # The network reads the design's own values, which keep their variances.
    rows = steps.rows
    lengths = np.linalg.norm(design.values, axis=0) * np.sqrt(np.float32(len(rows) / len(design.values)))
    values = np.ascontiguousarray(unit(values).T * lengths)
    design = replace(
        design.on_rows(rows), values=values, empty=steps.empty, adjusted=design.adjusted + earlier.shape[1]
    )
    if design.free < FREE_ROWS:
        raise InputError(f"Only {counted(len(rows), 'row')} follow enough others in `time` to show what is new.")
    return replace(scores, design=design, columns=unit(columns), other_forms=forms, limits={})
