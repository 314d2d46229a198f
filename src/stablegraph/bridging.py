"""From tables to the graph of direct links between their groups."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from stablegraph.bridges.learner import Bridges
from stablegraph.data.errors import InputError
from stablegraph.graph import Graph
from stablegraph.io.tables.reader import read_table
from stablegraph.runtime.threads import Runner, run_on_threads, thread_limit


def bridge(
    tables: Any,
    groups: Any = None,
    *,
    id: str | None = None,
    covariates: Any = None,
    env: str | None = None,
    adjust: str | Sequence[str] = (),
    transform: Mapping[str, str] | None = None,
    min_present: float = 0,
    features: str = "linear",
    objective: str = "profile",
    fdr: float | None = None,
    links: int | None = None,
    penalty: float | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    date_format: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    cluster: Any = None,
) -> Graph:
    """Find the direct links between groups of variables.

    Parameters
    ----------
    tables : path, data frame, list of paths, or mapping of group name to path or frame
        A row for each observation.
    groups : path, data frame or mapping, optional
        A variable,group table, or a mapping of variable to group or of group to variables. By default, each table.
    id : str, optional
        The column that joins the tables.
    covariates : path or data frame, optional
        A further table with the `env` and `adjust` columns.
    env : str, optional
        A column of sites or batches. Rows are compared only inside one.
    adjust : str or list of str
        Columns to regress out.
    transform : mapping, optional
        From a group to "log", "clr" or "rank".
    min_present : float
        Keep only variables that are non-zero in this share of the rows.
    features : {"linear", "curved"}
        "curved" also finds U-shaped links.
    objective : {"profile", "paper"}
        "paper" is the estimator as published.
    fdr, links, penalty : optional
        At most one chooses the links: the share of false ones to allow (0.1 by default), a count, or a penalty.
    encoding, sheet, date_format : str
        How to read the files.
    seed : int
        Draws the halves of the rows.
    threads : int, optional
        By default, one for each core.
    cluster : str or Dask client, optional
        A scheduler's address, or "local". It runs the refits.
    """
    if not isinstance(transform, Mapping | None):
        raise InputError(f'`transform` must map groups to transforms, as in {{"genes": "log"}}, not {transform!r}.')
    learner = Bridges(dict(transform or {}), min_present, features, objective, fdr, links, penalty, seed)
    with thread_limit(threads), ExitStack() as stack:
        runner: Runner = run_on_threads
        if cluster is not None:
            from stablegraph.cluster.connect import runner_on

            runner = stack.enter_context(runner_on(cluster))
        table = read_table(
            tables,
            groups,
            id=id,
            covariates=covariates,
            env=env,
            adjust=adjust or (),
            encoding=encoding,
            sheet=sheet,
            date_format=date_format,
        )
        return learner.fit(table, runner)
