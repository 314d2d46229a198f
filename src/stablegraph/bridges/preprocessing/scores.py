"""The features that the tests read: near to normal, with gaps filled and repeated measures weighed."""

from dataclasses import dataclass, replace

import numpy as np

from stablegraph.bridges.preprocessing.design import Design
from stablegraph.bridges.preprocessing.features import covariate_basis, feature_block
from stablegraph.bridges.preprocessing.filling import filled
from stablegraph.bridges.preprocessing.preparation import Prepared
from stablegraph.bridges.preprocessing.transforms import normal_scores
from stablegraph.data.arrays import Array
from stablegraph.data.table import Column

_NOT_NORMAL = 9.2  # Jarque and Bera's statistic, at the 1% level
_CODES = 10  # a variable with no more values than this is a code or a grade, and has no detection limit
# If filling leaves more of a variable's variance as it was, its group says too little about the hidden amounts.
_TOLD_ENOUGH = 0.92
_RARE = 0.15
_AT_LIMIT = 0.05  # the share of rows at the lowest value that marks a limit


@dataclass(frozen=True, eq=False)
class Scores:
    design: Design
    columns: Array  # float32, features by rows, each of length 1: the design's features, then the second forms
    second_form: Array  # per variable: a further column that helps to hold it fixed, or -1
    information: Array  # per variable: the largest likelihood ratio statistic that its ties allow
    rare_flag: Array  # per variable: whether it has two values, one of them rare
    ranked: int = 0  # how many variables became normal scores
    limited: int = 0  # how many had their amounts below a detection limit filled in
    factors: int = 0  # how many hidden factors were regressed out


def scores_of(prepared: Prepared, curved: bool) -> Scores:
    """A numeric variable that is far from normal is replaced by the normal scores of its ranks.

    Holding the scores fixed does not quite hold the variable fixed. So it gets a second form, their square. A variable
    with a detection limit is tested by its likely amounts below that, and its second form is the plain scores.
    """
    design, side_of = prepared.design, prepared.design.side_of
    covariates = prepared.covariates + [
        replace(column, values=normal_scores(column.values))
        for column in prepared.covariates
        if column.levels is None and not curved and _far_from_normal(column.values - column.values.mean(), None)
    ]
    basis = covariate_basis(covariates, curved, design.environment_of, side_of)
    columns = design.values.T.copy()
    second: dict[int, Array] = {}
    limits: dict[int, Array] = {}
    information, rare_flag = np.zeros(len(design.names)), np.zeros(len(design.names), bool)
    for variable, column in enumerate(prepared.columns):
        at, seen = design.indptr[variable], ~np.isnan(column.values)
        ties = np.unique(column.values[seen], return_counts=True)[1]
        information[variable] = -2 * ties @ np.log(ties / ties.sum())
        rare_flag[variable] = len(ties) == 2 and ties.min() < _RARE * ties.sum()
        if curved or column.levels is not None or len(ties) == 2:
            continue
        if _far_from_normal(columns[at, seen], None if side_of is None else side_of[seen]):
            scored = replace(column, values=normal_scores(column.values, side_of))
            if len(block := feature_block(scored, False, design.environment_of, basis)):
                columns[at], bends = block[0], np.nan_to_num(scored.values) ** 2
                second[variable] = feature_block(
                    replace(column, values=bends), False, design.environment_of, basis
                ).sum(axis=0)
                if len(ties) > _CODES and ties[0] >= _AT_LIMIT * ties.sum() and side_of is None:
                    limits[variable] = _limits(scored, block[0], ties[0] / ties.sum())
    if len(basis) > design.adjusted:
        columns -= columns @ basis.T @ basis
    design, ranked = replace(design, adjusted=len(basis)), len(second)
    if side_of is not None:
        for side in (0, 1):
            columns[:, side_of == side] = _unit(columns[:, side_of == side]) * np.sqrt(np.sum(side_of == side))
    limited = 0
    for variable, amounts in _fill(columns, design, limits).items():
        at = design.indptr[variable]
        if np.corrcoef(amounts, columns[at])[0, 1] ** 2 < _TOLD_ENOUGH:
            second[variable], columns[at] = columns[at].copy(), amounts
            limited += 1
        else:
            del second[variable]
    second_form = np.full(len(design.names), -1)
    second_form[list(second)] = len(columns) + np.arange(len(second))
    columns = _weighed(np.concatenate([columns, np.reshape(list(second.values()), (-1, columns.shape[1]))]), design)
    return Scores(design, columns, second_form, information, rare_flag, ranked, limited)


def _far_from_normal(values: Array, side_of: Array | None) -> bool:
    """The values must be centred."""
    if side_of is not None:
        return any(_far_from_normal(values[side_of == side], None) for side in (0, 1))
    if not values.any():
        return False
    values = values / np.abs(values).max()
    squares = values * values
    variance = float(squares.mean())
    skew, kurtosis = squares @ values / len(values) / variance**1.5, squares @ squares / len(values) / variance**2
    return bool(len(values) * (skew**2 / 6 + (kurtosis - 3) ** 2 / 24) > _NOT_NORMAL)


def _limits(scored: Column, feature: Array, share: float) -> Array:
    """The detection limit on the scale of the feature, in the rows that are below it."""
    from scipy.special import ndtri

    lowest = np.nanmin(scored.values)
    scale = feature @ feature / (feature @ np.nan_to_num(scored.values))
    return np.where(scored.values == lowest, feature + scale * (ndtri(share) - lowest), np.nan)


def _fill(columns: Array, design: Design, limits: dict[int, Array]) -> dict[int, Array]:
    """Fill the empty cells in place, and return the variables that have a limit with those cells filled too.

    Only a variable's own group is consulted, so this can make no link between unrelated groups.
    """
    amounts: dict[int, Array] = {}
    for group in range(len(design.group_sizes)):
        variables = np.flatnonzero(design.group_of == group)
        features = design.features_of(variables)
        if 2 * len(features) > design.free:
            continue
        if gaps := gaps_of(design, variables):
            columns[features] = filled(columns[features], gaps)[0]
        if places := {v: int(design.indptr[v] - features[0]) for v in variables.tolist() if v in limits}:
            likely = filled(columns[features], {at: limits[variable] for variable, at in places.items()})[0]
            amounts |= {variable: likely[at] for variable, at in places.items()}
    return amounts


def gaps_of(design: Design, variables: Array) -> dict[int, Array]:
    """The empty cells of the variables' features, as `filled` takes them."""
    if design.empty is None:
        return {}
    by_feature = (design.empty[variable] for variable in np.repeat(variables, design.widths[variables]))
    return {at: np.where(empty, np.inf, np.nan) for at, empty in enumerate(by_feature) if empty.any()}


def _weighed(columns: Array, design: Design) -> Array:
    """Each of length 1. A subject's mean is scaled down until its rows are about as good as independent."""
    columns = _unit(np.array(columns, np.float32, order="C"))
    if design.subject_of is None or (sizes := np.bincount(design.subject_of)).max() == 1:
        return columns
    means = np.array([np.bincount(design.subject_of, column) / sizes for column in columns], np.float32)
    within = np.median(1 - means**2 @ sizes) * sizes.sum() / (sizes - 1).sum()  # the usual variable's share
    within = np.clip(within, 0.05, 1)
    kept = np.sqrt(within / (within + sizes * (1 - within)))
    return _unit(columns - (means * (1 - kept).astype(np.float32))[:, design.subject_of])


def _unit(columns: Array) -> Array:
    lengths = np.sqrt(np.einsum("fr,fr->f", columns, columns, dtype=float))
    columns /= np.where(lengths > 1e-3, lengths, np.inf)[:, None].astype(columns.dtype)
    return columns
