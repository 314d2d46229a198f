"""The features of rows that were not fitted, on the scale of those that were."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from stablegraph.bridges.preprocessing.features import expansion
from stablegraph.bridges.preprocessing.transforms import transformed
from stablegraph.bridges.study import Study
from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, holding_warnings, listing
from stablegraph.data.table import Column, Table
from stablegraph.io.tables.reader import read_table

_FARTHEST = 10_000  # standard deviations. Further out, single precision rounds away what the other variables add


class NewRows(NamedTuple):
    features: Array  # rows by the design's features
    environment_of: Array  # in the design's numbers


def read_new_rows(study: Study, tables: Any, reading: Mapping[str, Any]) -> NewRows:
    """In the order of the first table. Each row needs a result, so a table that would lose one is refused."""
    keywords = {keyword: value for keyword, value in reading.items() if keyword not in ("subject", "labels")}
    with holding_warnings() as warnings:  # the others are advice on fitting
        table = read_table(tables, **keywords)
    if len(table) < table.rows_read:
        raise InputError(" ".join(["Every new row must be usable.", *warnings]))
    _check_none_skipped(table, warnings)
    _check_array_widths(study, tables, table)
    environment_of = _known_environments(study, table)
    features = _features(study, table, environment_of)
    order = np.argsort(table.places)
    return NewRows(features[order], environment_of[order])


def _check_none_skipped(table: Table, warnings: Sequence[str]) -> None:
    """The reader passes over empty rows, which would put every later result beside the wrong row."""
    skipped = np.setdiff1d(np.arange(len(table.first_ids)), table.places)
    if len(skipped):
        fault = f"Row {skipped[0] + 1:,} below the header holds no observation, so it has no ratio. Leave it out."
        raise InputError(" ".join([fault, *warnings]))


def _check_array_widths(study: Study, tables: Any, table: Table) -> None:
    """An array's columns are known only by their places, so one too many could shift them all."""
    for group, part in tables.items() if isinstance(tables, Mapping) else ():
        new = len(table.groups.get(group, ()))
        fitted = len(study.table.groups.get(group, ()))
        if isinstance(part, np.ndarray) and new > fitted > 0:
            raise InputError(f"The array '{group}' has {new:,} variables, and the fitted one had {fitted:,}.")


def _known_environments(study: Study, table: Table) -> Array:
    fitted = {study.table.environments[at]: at for at in np.unique(study.scores.design.environment_of)}
    if unknown := [name for name in table.environments if name not in fitted]:
        raise InputError(f"Rows are compared inside their `env`, and none were fitted in {listing(unknown)}.")
    return np.array([fitted[name] for name in table.environments])[table.environment_of]


def _features(study: Study, table: Table, environment_of: Array) -> Array:
    """A variable's features are linear in its expansion and the covariates', once environments' means are taken off.

    So least squares on the fitted rows recovers the map exactly. An empty cell is 0, as in the fit.
    """
    design = study.prepared.design
    fitted_rows = design.environment_of

    def expanded(new: Column, fitted: Column, curved: bool) -> tuple[list[Array], list[Array]]:
        return expansion(new, curved, environment_of, fitted, fitted_rows), expansion(fitted, curved, fitted_rows)

    new_covariates: list[Array] = []
    fitted_covariates: list[Array] = []
    for new, fitted in zip(_like(study.prepared.covariates, table.covariates), study.prepared.covariates, strict=True):
        if np.isnan(new.values).any():
            raise InputError(f"The covariate '{new.name}' is empty in some new rows. Fill it in, or leave them out.")
        for curved in {False, study.options.curved}:
            of_new, of_fitted = expanded(new, fitted, curved)
            new_covariates += of_new
            fitted_covariates += of_fitted

    variables = _variables(study, table)
    features = np.zeros((len(table), design.indptr[-1]), np.float32)
    for variable, fitted in enumerate(study.prepared.columns):
        own = slice(*design.indptr[variable : variable + 2])
        of_new, of_fitted = expanded(variables[fitted.name], fitted, study.options.curved)
        seen = ~np.isnan(fitted.values)
        known = np.column_stack(of_fitted + fitted_covariates)[seen]
        means = _means(known, fitted_rows[seen], len(study.table.environments))
        slopes = np.linalg.lstsq(known - means[fitted_rows[seen]], design.values[seen, own])[0]
        new_features = (np.column_stack(of_new + new_covariates) - means[environment_of]) @ slopes
        _check_in_reach(new_features, fitted.name, table)
        features[:, own] = new_features
    return np.nan_to_num(features)


def _check_in_reach(features: Array, name: str, table: Table) -> None:
    if len(far := np.flatnonzero((np.abs(features) > _FARTHEST).any(axis=1))):
        raise InputError(
            f"For {table.row_name(far[0])}, '{name}' lies over {_FARTHEST:,} standard deviations from what the fitted "
            "rows and any covariates predict, so the row has no ratio. Correct the cell, or leave it empty."
        )


def _means(values: Array, environment_of: Array, environments: int) -> Array:
    """Environments by columns. NaN for an environment that has no row."""
    sizes = np.bincount(environment_of, minlength=environments).astype(float)
    sizes[sizes == 0] = np.nan
    return np.column_stack([np.bincount(environment_of, column, environments) / sizes for column in values.T])


def _variables(study: Study, table: Table) -> dict[str, Column]:
    """By name, after the transforms."""
    every = [column for columns in table.groups.values() for column in columns]
    variables: dict[str, Column] = {}
    for group, fitted in study.prepared.untransformed.items():
        columns = _like(fitted, every)
        if fitted and group in study.options.transform:
            columns = transformed(group, columns, study.options.transform[group], fitted)
        variables |= {column.name: column for column in columns}
    return variables


def _like(fitted: Sequence[Column], columns: Sequence[Column]) -> list[Column]:
    """The column of each fitted one's name, with its text numbered in the same way."""
    by_name = {column.name: column for column in columns}
    if lacking := [column.name for column in fitted if column.name not in by_name]:
        raise InputError(f"The new rows lack {listing(lacking)}. Give them every column that was fitted.")
    return [_numbered_like(column, by_name[column.name]) for column in fitted]


def _numbered_like(fitted: Column, column: Column) -> Column:
    seen = ~np.isnan(column.values)
    if not seen.any():
        return replace(column, levels=fitted.levels)
    if (column.levels is None) != (fitted.levels is None):
        raise InputError(f"'{column.name}' holds text in the new rows and numbers in the fitted ones, or the reverse.")
    if column.levels is None or fitted.levels is None:
        return column
    number_of = {fitted.levels[int(at)]: at for at in np.unique(fitted.values[~np.isnan(fitted.values)])}
    texts = [column.levels[int(at)] for at in column.values[seen]]
    if unknown := sorted(set(texts) - number_of.keys()):
        raise InputError(f"No fitted row has {listing(unknown)} in '{column.name}'. Leave those cells empty.")
    values = column.values.copy()
    values[seen] = [number_of[text] for text in texts]
    return Column(column.name, values, fitted.levels)
