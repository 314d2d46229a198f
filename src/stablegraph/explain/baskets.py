"""What `explain` says of items."""

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import counted
from stablegraph.data.frame import Frame
from stablegraph.explain.basket_pairs import PairReader
from stablegraph.explain.explanation import ROWS_PRINTED
from stablegraph.explain.findings import Finding
from stablegraph.model.baskets import BasketModel


def pair(model: BasketModel, first: int, second: int) -> tuple[tuple[str, str], Frame]:
    [result] = PairReader(model).results(np.array([first]), np.array([second]))
    return result.words(), result.table(ROWS_PRINTED)


def node(model: BasketModel, item: int, partners: Array, links: str) -> tuple[str, dict[str, Array]]:
    lower, higher = model.ends()
    recorded = np.concatenate([lower[higher == item], higher[lower == item]])
    headlines, surges = {}, []
    for other, result in zip(recorded, PairReader(model).results(np.full(len(recorded), item), recorded), strict=True):
        headlines[other] = result.words()[0]
        if result.finding == Finding.SET_ASIDE:
            surges.append((result.together.sum(), f"{model.vocabulary.title(other)} in {result.names(result.causes)}"))
    columns = model.link_columns(np.full(len(partners), item), partners)
    columns["verdict"] = np.array([headlines.get(other, "Not recorded") for other in partners], object)
    named = "; ".join(name for _, name in sorted(surges, reverse=True)[:3])
    remark = f" Its surges with {counted(len(surges), 'item')} were set aside: {named}."
    counts, total = model.item_counts.row(item)[1], len(model.environments)
    where = f", in {len(counts):,} of {total:,} environments," if total > 1 else ""
    return f"It is in {counted(int(counts.sum()), 'basket')}{where} and has {links}.{remark * bool(surges)}", columns
