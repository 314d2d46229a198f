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
    """Find the direct links between groups of variables. The keywords are the flags of `stablegraph bridge`.

    `tables` is a path or a data frame, a list of paths, or a mapping of group name to either. `groups` is a
    variable,group file or frame, or a mapping of variable to group or of group to variables. `transform` maps a
    group to "log", "clr" or "rank". At most one of `fdr`, `links` and `penalty` chooses the links; with none of
    them, `fdr` is 0.1. `cluster` is a Dask scheduler's address, a Dask client or "local".
    """
    if not isinstance(transform, Mapping | None):
        raise InputError(f'transform must map groups to transforms, as in {{"genes": "log"}}, not {transform!r}.')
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
