"""Rows of one person or one batch, in a column that no option names.

If such rows are alike, a run stops and asks. To allow for the column unasked would change the question: a batch may
hold the very difference that the study is about.
"""

import numpy as np

from stablegraph.bridges.preprocessing.design import Design
from stablegraph.bridges.preprocessing.preparation import Prepared
from stablegraph.bridges.preprocessing.scores import Scores
from stablegraph.data.arrays import Array, spaced
from stablegraph.data.errors import InputError
from stablegraph.data.table import Column, Table, Unnamed

_BY_CHANCE = 0.01  # that a group seems to differ between the clusters
_HARMLESS = 0.1  # the share by which the clusters raise the variance of a pair's correlation, as for rows in order
_CHECKED_VARIABLES = 500  # of each group


def refuse_unnamed_clusters(table: Table, prepared: Prepared, scores: Scores, within: bool, holds_all: bool) -> None:
    """`holds_all` says that every variable is held fixed, which is enough for a batch that is a variable of text."""
    design = scores.design
    held = {column.name for column in prepared.columns if holds_all and _is_held_whole(column)}
    for unnamed in table.unnamed:
        if unnamed.column.name in held or (unnamed.keyword == "subject" and design.subject_of is not None):
            continue
        cluster_of = unnamed.column.values[prepared.rows]
        rows = _one_for_each_subject(np.flatnonzero(~np.isnan(cluster_of)), design)
        cluster_of = np.unique(cluster_of[rows], return_inverse=True)[1]
        if not 1 < cluster_of.max(initial=0) + 1 < len(rows):
            continue
        is_other = np.array(design.names) != unnamed.column.name
        likenesses = []
        for group in range(len(design.groups)):
            variables = spaced(np.flatnonzero(is_other & (design.group_of == group)), _CHECKED_VARIABLES)
            likenesses.append(clear_likenesses(scores.columns[design.indptr[variables]][:, rows], cluster_of))

        # The harm is in the product of a pair's two likenesses (Moulton 1986), so one group alone may have any.
        ends = np.concatenate(likenesses) if within else [own.max(initial=0) for own in likenesses]
        companions = np.bincount(cluster_of)[cluster_of].mean() - 1
        if companions * np.prod(np.sort(ends)[-2:]) > _HARMLESS:
            raise InputError(_question(unnamed, cluster_of, design))


def _is_held_whole(column: Column) -> bool:
    return column.levels is not None or len(np.unique(column.values[~np.isnan(column.values)])) == 2


def _one_for_each_subject(rows: Array, design: Design) -> Array:
    """The tests allow for one subject's rows, which would make that subject's batch look alike."""
    if design.subject_of is None:
        return rows
    return np.asarray(rows[np.unique(design.subject_of[rows], return_index=True)[1]])


def clear_likenesses(columns: Array, cluster_of: Array) -> Array:
    """Each column's intraclass correlation, by the analysis of variance. It is 0 where chance could give as much."""
    from scipy.special import fdtrc

    sizes = np.bincount(cluster_of)
    rows = len(cluster_of)
    clusters = len(sizes)
    columns = columns - columns.mean(axis=1, keepdims=True)
    between = np.array([np.sum(np.bincount(cluster_of, column) ** 2 / sizes) for column in columns])
    inside = np.maximum(np.vecdot(columns, columns) - between, 1e-12)
    f_ratio = between / (clusters - 1) / (inside / (rows - clusters))
    is_clear = fdtrc(clusters - 1, rows - clusters, f_ratio) * len(columns) < _BY_CHANCE
    usual_size = (rows - sizes @ sizes / rows) / (clusters - 1)
    return np.where(is_clear, (f_ratio - 1) / (f_ratio - 1 + usual_size), 0)


def _question(unnamed: Unnamed, cluster_of: Array, design: Design) -> str:
    name = unnamed.column.name
    if unnamed.keyword == "subject":
        remedy = f"If they are repeated measures, give `subject='{name}'`."
    else:
        remedy = f"To allow for it, give `env='{name}'`, or `adjust='{name}:category'` beside another `env`."
    otherwise = "give `independent`" if design.subject_of is None else "rename the column"
    return (
        f"Rows with the same '{name}' are alike, and no option names that column of {cluster_of.max() + 1:,} values. "
        f"Taken as independent, such rows give false links. {remedy} To take the rows as they stand, {otherwise}."
    )
