"""Recommendations for a whole file or data frame of baskets."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from stablegraph.core.arrays import owners
from stablegraph.core.errors import counted, listing, require_type, warn
from stablegraph.core.frame import Frame
from stablegraph.core.graph import Graph
from stablegraph.core.pairs import distinct
from stablegraph.core.threads import thread_limit
from stablegraph.io.baskets import read_queries


def recommend(
    graph: Graph,
    baskets: Any,
    k: int = 10,
    *,
    in_env: str | None = None,
    exclude: Iterable[object] = (),
    threads: int | None = None,
    **columns: Any,
) -> Frame:
    """The k best additions to every basket, as rows of basket, rank, item, score and any label.

    `baskets` is a path or a data frame, and `columns` are the keywords of `read_baskets`. Items in `exclude` are never
    recommended. Items are ids or labels, and unknown items are named in a warning.
    """
    require_type(graph, Graph, "learn or load")
    recommender = graph.recommender
    with thread_limit(threads):
        asked = read_queries(baskets, **columns)
        in_model = np.array([-1 if at is None else at for at in map(graph.vocabulary.lookup, asked.items.ids)])
        if (in_model < 0).any():
            warn(f"Unknown items, ignored: {listing(asked.items.id_column(in_model < 0), 20)}.")
        members = in_model[asked.members]
        known = members >= 0
        # An item may be there twice, by its id and by its label.
        size = len(graph.ids)
        keys = distinct(owners(asked.starts)[known].astype(np.int64) * size + members[known])
        starts = np.searchsorted(keys, np.arange(len(asked.starts)) * size)
        basket, ranking = recommender.ranked(starts, keys % size, k, in_env, exclude)
    if unanswered := len(asked.ids) - int(np.count_nonzero(ranking["rank"] == 1)):
        warn(f"There is nothing to recommend for {counted(unanswered, 'basket')}: no further item is linked.")
    return Frame({"basket": np.array(asked.ids, dtype=object)[basket], **ranking})
