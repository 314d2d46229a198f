"""From tables to the graph of direct links between their groups."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from stablegraph.bridges.learner import learn_by_tests
from stablegraph.bridges.study import Study, read_study, split_keywords
from stablegraph.graph import Graph
from stablegraph.runtime.threads import Runner, run_on_threads, thread_limit

_HANDLED_HERE = ("tables", "groups", "pairs", "threads", "cluster")  # each other keyword is a field of some options


def bridge(
    tables: Any,
    groups: Any = None,
    *,
    id: str | Sequence[str] | None = None,
    long: str | Sequence[str] | None = None,
    samples: str | Sequence[str] = (),
    covariates: Any = None,
    env: str | None = None,
    adjust: str | Sequence[str] = (),
    subject: str | None = None,
    time: str | None = None,
    independent: bool = False,
    contrast: str | None = None,
    given: str = "all",
    factors: int | str = "auto",
    within: bool = False,
    pairs: Any = None,
    labels: Any = None,
    missing: Any = (),
    levels: Any = None,
    transform: Mapping[str, str] | None = None,
    min_present: float | Mapping[str, float] = 0,
    features: str = "linear",
    objective: str = "profile",
    fdr: float | None = None,
    links: int | None = None,
    penalty: float | None = None,
    names: str | Sequence[str] | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    date_format: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    cluster: Any = None,
) -> Graph:
    """Find the links between groups of variables: by default, the direct ones.

    Parameters
    ----------
    tables : path, data frame, array, list of paths, or mapping of group name to any of these
        A row for each observation.
    groups : path, data frame, mapping or list, optional
        A variable,group table, a mapping of variable to group or of group to variables, or the group of each column
        of an array. By default, each table is a group.
    id : str or list of str, optional
        The column that joins the tables. Of several, each table uses the first that it has.
    long : str or pair of str, optional
        Two columns, as in "assay,level". A table that has both has a line for each sample and variable, with the
        variable's name in the first and its value in the second. Its other columns are ignored.
    samples : str or list of str
        The columns that are samples, with {} for the id, as in "LFQ intensity {}". A table that has such columns is
        turned, and its other columns are ignored.
    covariates : path or data frame, optional
        A further table with the `env`, `adjust`, `subject`, `time` and `contrast` columns.
    env : str, optional
        A column of sites or batches. Rows are compared only inside one. With "@folder", each folder is a cohort, and
        `tables` and `covariates` may also be mappings from each cohort's name to its own.
    adjust : str or list of str
        Columns to regress out. A few whole numbers count as categories. "COL:number" or "COL:category" decides.
    subject : str, optional
        A column whose equal values mark repeated measures of one subject.
    time : str, optional
        A column of dates or numbers that orders the rows as a series, within each subject. "@row" is the table's own
        order. Without it, a table whose neighbouring rows are alike is refused.
    independent : bool
        Take the rows as independent as they stand: no copy is set aside, and neither order nor kinship is allowed for.
        Without it, a table is refused if its rows are alike by an unnamed column such as "patient_id" or "batch".
    contrast : str, optional
        A column with two values, or "COL:DATE". The model then has the pairs that differ between the sides.
    given : str
        What is held fixed. "all" is every other variable, for direct links. A group's name is each outcome's other
        causes in that group. "none" is nothing, for plain associations.
    factors : "auto" or int
        By default, a direct link or a change must also stand out from any hidden factors that the table shows. 0 turns
        that off. A higher number first takes that many out of the table, under any question.
    within : bool
        Also test the pairs inside each group. One table then needs no `groups`.
    pairs : path, data frame or list of pairs, optional
        Test only these, from the columns source and target, by id or else by label. Each is kept, whether it passes
        or not, beside any partial_r that the list has.
    labels : path, data frame or mapping, optional
        A variable,label table of names to show.
    missing : value or list
        Codes that mean "no answer", such as 999.
    levels : list of str, or list of lists, optional
        An order, lowest first, for every text column whose values are all in it.
    transform : mapping, optional
        From a group to "log", "clr" or "rank". With "none", shares are not rescaled and no total is set aside.
    min_present : float or mapping
        Keep only variables that are non-zero in this share of the rows. A mapping gives a share for some groups,
        and its key "*" stands for the others.
    features : {"linear", "curved"}
        "curved" also finds U-shaped links.
    objective : {"profile", "paper"}
        Of the network behind `links` and `penalty`. "paper" is the estimator as published.
    fdr : float, optional
        The share of false links to allow. It is 0.1 unless `links` or `penalty` is given.
    links : int, optional
        Instead of `fdr`: keep this many of the network's strongest links, with no error rate.
    penalty : float, optional
        Instead of `fdr`: keep the network's links at this penalty, with no error rate.
    names : list of str, optional
        The columns of a file with no header.
    encoding : str
        Of text files.
    sheet : str, optional
        The sheet of a workbook that has several.
    date_format : str, optional
        How the dates of `env`, `time` or `contrast` are written, such as "%d/%m/%Y"; or "unix" or "excel" for numbers.
    seed : int
        Draws the halves of the rows.
    threads : int, optional
        By default, one for each core.
    cluster : str or Dask client, optional
        A scheduler's address, or "local". It runs the refits of `links` and `penalty`.
    """
    keywords = {name: value for name, value in locals().items() if name not in _HANDLED_HERE}
    options, reading = split_keywords(keywords)
    with thread_limit(threads), ExitStack() as stack:
        runner: Runner = run_on_threads
        if cluster is not None:
            from stablegraph.cluster.connect import runner_on

            runner = stack.enter_context(runner_on(cluster))
        return choose_links(read_study(tables, groups, pairs, options, reading), runner)


def choose_links(study: Study, runner: Runner = run_on_threads) -> Graph:
    if study.options.fdr is not None:
        return learn_by_tests(study, study.options.fdr)
    from stablegraph.pmn.learner import learn_network

    return learn_network(study, runner)[0]
