"""Recommendations for a whole file or data frame of baskets."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from stablegraph.core.arrays import offsets
from stablegraph.core.errors import counted, listing, warn
from stablegraph.core.frame import Frame
from stablegraph.core.graph import Graph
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
    recommended. Unknown items are named in a warning.
    """
    recommender = graph.recommender
    with thread_limit(threads):
        asked = read_queries(baskets, **columns)
        in_model = graph.vocabulary.indices(asked.items.ids)
        if (in_model < 0).any():
            warn(f"Unknown items, ignored: {listing(asked.items.id_column(in_model < 0), 20)}.")
        members = in_model[asked.members]
        known = members >= 0
        basket, ranking = recommender.ranked(offsets(known)[asked.starts], members[known], k, in_env, exclude)
    if unanswered := len(asked.ids) - int(np.count_nonzero(ranking["rank"] == 1)):
        warn(f"There is nothing to recommend for {counted(unanswered, 'basket')}: no further item is linked.")
    return Frame({"basket": np.array(asked.ids, dtype=object)[basket], **ranking})
