"""Carts with an item that never sold, which only its categories can speak for."""

from collections import defaultdict

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.recommendation.pages import Pages

_DEPTH = 200  # of each page that is drawn on


def blended(
    pages: Pages, ranking: Array, votes: int, cart: Array, new: Array, barred: Array, k: int
) -> list[tuple[int, float]]:
    """The k best items and their scores, from the `ranking` for the rest of the cart and the pages of its `new` items.

    The two kinds of score can't be added, so each list gives its items 1, 1/2, 1/3 and so on. The ranking counts
    `votes` times. `cart` has all the cart's items.
    """
    family_of, taken = pages.family_of, set(pages.family_of[cart].tolist())
    scores: defaultdict[int, float] = defaultdict(float)
    for items, weight in ((ranking, votes), *((page, 1) for page in pages.lists(new, _DEPTH).partners)):
        allowed = items[(items >= 0) & ~np.isin(items, barred) & ~np.isin(family_of[items], family_of[cart])]
        for rank, item in enumerate(allowed.tolist(), 1):
            scores[item] += weight / rank / (votes + len(new))
    chosen = []
    for item in sorted(scores, key=scores.__getitem__, reverse=True):
        if family_of[item] not in taken:
            taken.add(family_of[item])
            chosen.append((item, scores[item]))
    return chosen[:k]
