"""What the page of an item graph shows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from stablegraph.data.arrays import Array, row_indices
from stablegraph.data.errors import counted
from stablegraph.explain.basket_pairs import BasketPair
from stablegraph.model.baskets import BasketModel
from stablegraph.model.pair_tests import Verdict
from stablegraph.report.lookup import ENVIRONMENTS_SHOWN, PairView, clipped, first_of_each, leading, pack
from stablegraph.report.rings import rings

_LINKS_GROUPED = 1500
_FAINTEST = 0.15  # of the strongest link; fainter ones would tie unrelated groups together
_CAMPAIGNS_PER_ITEM = 3
_BARS = 26
_CAMPAIGN_ROWS, _CHANCE_ROWS = 15, 6


class Artefact(NamedTuple):
    """A pair that met often, but not for a lasting reason of its own."""

    pair: PairView
    together: int
    profile: list[tuple[str, int, bool]]  # by environment: its name, the baskets, and whether it is a campaign


def _described(pair: BasketPair) -> PairView:
    shown = pair.telling(ENVIRONMENTS_SHOWN)[: ENVIRONMENTS_SHOWN * (pair.row >= 0)]
    headline, reasons = pair.words()
    return PairView(
        *pair.ends,
        float(f"{pair.weight:.4g}"),
        clipped(headline, 240),
        clipped(reasons, 800),
        pair.environments[shown].tolist(),
        pair.together[shown].astype(int).tolist(),
        pair.expected[shown].round(1).tolist(),
        np.flatnonzero(pair.campaign[shown]).tolist(),
        len(pair.environments) - len(shown) if len(shown) else 0,
    )


def _artefact(pair: BasketPair) -> Artefact:
    shown = np.sort(pair.telling(_BARS)[:_BARS])
    names = [pair.model.environments[at] for at in pair.environments[shown]]
    profile = zip(names, pair.together[shown].astype(int).tolist(), pair.campaign[shown].tolist(), strict=True)
    return Artefact(_described(pair), int(pair.together.sum()), list(profile))


def _most_frequent(model: BasketModel, *verdicts: Verdict) -> Array:
    """The two ends of the recorded pairs with these verdicts, by falling count."""
    if model.tests is None:
        return np.zeros((0, 2), np.int64)
    at = model.tested(*model.ends())
    at = at[np.isin(model.tests.verdicts[at], verdicts)]
    keys = model.tests.pairs[at[np.argsort(-model.tests.together[at], kind="stable")]]
    return np.column_stack(np.divmod(keys, len(model.vocabulary)))


def basket_page(model: BasketModel) -> dict[str, Any]:
    links = model.undirected()
    strongest = list(
        zip(
            *(part.tolist() for part in model.strongest(min(_LINKS_GROUPED, 2 * len(model.vocabulary.ids)))),
            strict=True,
        )
    )
    strongest = [link for link in strongest if abs(link[2]) >= _FAINTEST * abs(strongest[0][2])]
    drawn = rings(strongest)
    campaigns, others = _most_frequent(model, Verdict.CAMPAIGN), _most_frequent(model, Verdict.CHANCE, Verdict.INDIRECT)
    by_environment, by_other_causes = (
        [_artefact(BasketPair(model, links, *ends)) for ends in pairs.tolist()]
        for pairs in (campaigns[:_CAMPAIGN_ROWS], others[:_CHANCE_ROWS])
    )
    both_ways = np.stack([campaigns, campaigns[:, ::-1]], axis=1).reshape(-1, 2)
    doubted = both_ways[first_of_each(both_ways[:, 0], -np.arange(len(both_ways)), _CAMPAIGNS_PER_ITEM)]
    baskets = np.bincount(row_indices(model.item_counts.indptr), model.item_counts.data, len(model.vocabulary.ids))

    def describe(first: Array, second: Array) -> Iterator[PairView]:
        return (
            _described(BasketPair(model, links, *ends)) for ends in zip(first.tolist(), second.tolist(), strict=True)
        )

    # Whatever the page shows can be looked up, however little else fits.
    shown = [link[:2] for ring in drawn for link in ring.links] + [
        row.pair[:2] for row in by_environment + by_other_causes
    ]
    extra = np.concatenate([np.array(shown, np.int64).reshape(-1, 2), doubted])
    order = leading((end for ends in shown for end in ends), baskets)
    return {
        "lookup": pack(model, links, order, extra, describe, lambda item: counted(int(baskets[item]), "basket")),
        "link_count": links.nnz // 2,
        "strongest": strongest,
        "rings": drawn,
        "radius": {item: 3 + 4 * (baskets[item] / baskets.max()) ** 0.5 for ring in drawn for item in ring.places},
        "by_environment": by_environment,
        "by_other_causes": by_other_causes,
    }
