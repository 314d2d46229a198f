"""The public functions. Each joins a reader to a learner, or a model to a writer."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from stablegraph.data.errors import InputError, require_type
from stablegraph.data.frame import Frame
from stablegraph.graph import Graph, ranking_options
from stablegraph.model.file import load_model
from stablegraph.runtime.files import PathLike
from stablegraph.runtime.threads import thread_limit

if TYPE_CHECKING:
    from stablegraph.baskets.executor import Executor
    from stablegraph.baskets.learners.protocol import Learner
    from stablegraph.data.categories import Classification


def learn(
    baskets: Any,
    learner: "Learner | None" = None,
    *,
    threads: int | None = None,
    catalogue: Any = None,
    category: str | Iterable[str] = (),
    local: bool = False,
    weights_only: bool = False,
    **columns: Any,
) -> Graph:
    """Learn an item graph.

    Parameters
    ----------
    baskets : Baskets, path or data frame
        What `read_baskets` returned, or anything that it reads.
    learner : Learner, optional
        `Stable()` by default.
    threads : int, optional
        Every core by default.
    catalogue : path or data frame, optional
        The shop's items, sold or not: `item`, the columns of `category`, and any `label`.
    category : str or list, optional
        The columns of the catalogue that group its items, finest first.
    local : bool
        Also learn what is particular to each environment, which `in_env` then uses.
    weights_only : bool
        Only what `recommend` needs, in half the time: no tests, campaigns, bundles or pages.
    **columns
        The keywords of `read_baskets`.
    """
    from stablegraph.baskets.executor import ThreadExecutor
    from stablegraph.baskets.learners.protocol import fit
    from stablegraph.baskets.learners.stable import Stable
    from stablegraph.io.baskets.reader import as_baskets
    from stablegraph.io.catalogue import read_classification

    chosen = Stable() if learner is None else learner
    classification = read_classification(catalogue, category)
    pipeline = _pipeline(weights_only, classification, columns)
    with thread_limit(threads):
        executor = ThreadExecutor(as_baskets(baskets, **columns))
        return _with_extras(partial(fit, chosen, executor, pipeline), chosen, executor, classification, local)


def learn_on_cluster(
    cluster: Any,
    source: Any,
    learner: "Learner | None" = None,
    *,
    catalogue: Any = None,
    category: str | Iterable[str] = (),
    local: bool = False,
    weights_only: bool = False,
    **columns: Any,
) -> Graph:
    """Learn an item graph on a Dask cluster.

    Parameters
    ----------
    cluster : Client or str
        A Dask client, a scheduler's address or "local".
    source : path or Dask data frame
        Files that every worker can open by the same path.
    learner : Learner, optional
        `Stable`, which is the default, `Cooccurrence` or `Cosine`.
    catalogue : path or data frame, optional
        The shop's items, sold or not: `item`, the columns of `category`, and any `label`.
    category : str or list, optional
        The columns of the catalogue that group its items, finest first.
    local : bool
        Also learn what is particular to each environment, which `in_env` then uses.
    weights_only : bool
        Only what `recommend` needs, in half the time: no tests, campaigns, bundles or pages.
    **columns
        The keywords of `read_baskets`.
    """
    from stablegraph.baskets.learners.stable import Stable
    from stablegraph.cluster.executor import executor_on, spreadable
    from stablegraph.io.catalogue import read_classification

    chosen = spreadable(Stable() if learner is None else learner)
    classification = read_classification(catalogue, category)
    pipeline = _pipeline(weights_only, classification, columns)
    with executor_on(cluster, source, columns) as executor:
        return _with_extras(partial(pipeline, chosen, executor), chosen, executor, classification, local)


def _pipeline(
    weights_only: bool, classification: "Classification | None", columns: dict[str, Any]
) -> Callable[..., Graph]:
    from stablegraph.baskets.pipeline import graph_to_recommend_from, run_pipeline

    if weights_only and (classification is not None or columns.get("contrast") is not None):
        raise InputError("`category` and `contrast` need the tests that `weights_only` leaves out. Leave out either.")
    return graph_to_recommend_from if weights_only else run_pipeline


def _with_extras(
    learn_items: Callable[[], Graph],
    learner: "Learner",
    executor: "Executor",
    classification: "Classification | None",
    local: bool,
) -> Graph:
    """The item graph, with any local graphs and categories. Both check what they need before anything is learned."""
    if local:
        from stablegraph.baskets.local import learn_with_local_graphs

        learn_items = partial(learn_with_local_graphs, learn_items, learner, executor)
    if classification is None:
        return learn_items()
    from stablegraph.baskets.categories import learn_with_categories

    return learn_with_categories(learn_items, executor, classification)


def recommend(
    graph: Graph,
    baskets: Any,
    k: int = 10,
    *,
    in_env: str | None = None,
    exclude: Iterable[object] = (),
    catalogue: Any = None,
    new: bool = False,
    among: Iterable[object] | None = None,
    threads: int | None = None,
    **columns: Any,
) -> Frame:
    """The best additions to every basket, as rows of basket, rank, item, score, any label, and because.

    Parameters
    ----------
    graph : Graph
        From `learn` or `load`.
    baskets : Baskets, path or data frame
        Items are ids or labels. Unknown ones are named in a warning.
    k : int
        How many to recommend for each basket.
    in_env : str, optional
        For this environment: by its popularity and any local graph, and only what it sells.
    exclude : list
        Items that are never recommended.
    catalogue : path, data frame or list, optional
        What is on sale: `item`, and any of `available`, `family` and `label`. Only available items are recommended.
    new : bool
        Only items that are neither in the basket nor in the customer's history.
    among : list, optional
        Rank only these, as ids or labels. Each one that is available is scored, and the best `k` are listed.
    threads : int, optional
        Every core by default.
    **columns
        The keywords of `read_baskets`.
    """
    from stablegraph.data.baskets import Baskets
    from stablegraph.io.baskets.reader import read_queries

    require_type(graph, Graph, "learn or load")
    recommender = graph.recommender
    options = ranking_options(graph, k, in_env, exclude, catalogue, new, among)
    if recommender.ordered and not isinstance(baskets, Baskets):
        columns["ordered"] = True
    with thread_limit(threads):
        return recommender.for_baskets(read_queries(baskets, **columns), options)


def load(path: PathLike) -> Graph:
    """Open a model file of this or any earlier release. A damaged or newer one is refused.

    Parameters
    ----------
    path : str or Path
        A file from `Graph.save`.
    """
    return Graph(load_model(path))


def export(
    graph: Graph,
    path: PathLike | None,
    *,
    what: str = "links",
    fdr: float | None = None,
    top: int | None = None,
    per_item: int | None = None,
    catalogue: Any = None,
    exclude: Iterable[object] = (),
    verbatim: bool = False,
    fill: bool = False,
    across: str | None = None,
    in_env: str | None = None,
) -> None:
    """Write a graph's links, or another of its tables.

    Parameters
    ----------
    graph : Graph
        From `learn`, `bridge` or `load`.
    path : str, Path or None
        A .csv, .parquet, .xlsx, .graphml or .gexf file. None writes CSV to standard output.
    what : str
        The table: links, nodes, campaigns, changes, categories, bundles, local, environments or misses.
    fdr : float, optional
        Only the links, changes or bundles whose q-value is at most this.
    top : int, optional
        Only this many of the strongest links, or of the first rows of another table.
    per_item : int, optional
        Write a feed instead, with up to this many partners for each node. For items, only links that pass.
    catalogue : path, data frame or list, optional
        What is on sale: `item`, and any of `available`, `family` and `label`. Only available items are recommended.
    exclude : list
        Nodes to leave out.
    verbatim : bool
        In CSV, put no apostrophe before text that a spreadsheet would run.
    fill : bool
        With `per_item`: give every item its best partners, links or not, and say the basis of each.
    across : str, optional
        Only the links, or a page's partners, whose two items differ in this category column.
    in_env : str, optional
        With `per_item`, that environment's pages. With `what="local"`, its local links.
    """
    from stablegraph.io.export.models import Choice, export_model

    require_type(graph, Graph, "learn, bridge or load")
    catalogue = graph.catalogue if catalogue is None else catalogue
    choice = Choice(what, fdr, top, per_item, catalogue, exclude, fill, across, in_env)
    export_model(graph.model, path, choice, verbatim)
