"""What the page of an item graph shows."""

from typing import Any, NamedTuple

import numpy as np

from stablegraph.explain.names import distinct_names
from stablegraph.explain.nouns import environment_nouns
from stablegraph.figures.layouts import rings, worth_grouping
from stablegraph.model.baskets import BasketModel
from stablegraph.model.pair_tests import LEVEL
from stablegraph.report.basket_tables import BasketTables
from stablegraph.report.packing import pack_to_fit

_CAMPAIGNS_SHOWN, _BARS = 6, 26


class Surge(NamedTuple):
    first: int
    second: int
    environment: str
    together: int
    expected: float
    profile: list[tuple[str, int, bool]]  # by environment: its name, the baskets, and whether it is a campaign


def _clearest_campaigns(model: BasketModel) -> list[Surge]:
    campaigns, counts, surges = model.evidence.campaigns, model.pair_counts, []
    for at, key in enumerate(campaigns.pairs[:_CAMPAIGNS_SHOWN].tolist()):
        first, second = divmod(key, len(model.vocabulary))
        row = int(model.locate(np.array(first), np.array(second)))
        cells = np.arange(*counts.indptr[row : row + 2]) if row >= 0 else np.zeros(0, int)
        cells = np.sort(cells[np.argsort(-counts.data[cells], kind="stable")[:_BARS]])
        profile = [(model.environments[counts.indices[c]], int(counts.data[c]), bool(model.vetoed[c])) for c in cells]
        where, together = model.environments[campaigns.environments[at]], int(campaigns.together[at])
        surges.append(Surge(first, second, where, together, float(campaigns.expected[at]), profile))
    return surges


def basket_page(model: BasketModel) -> dict[str, Any]:
    names = distinct_names(model.vocabulary)
    tables, baskets = BasketTables(model, names), model.item_baskets
    source, _, signed = tables.links
    strongest = worth_grouping(*tables.links, len(names))
    drawn, (packed, held) = rings(strongest), pack_to_fit(tables.cut)
    return {
        "packed": packed,
        "held": held,
        "names": names,
        "nouns": environment_nouns(model),
        "level": LEVEL,
        "link_count": len(source),
        "negative": int((signed < 0).sum()),
        "counts": {name: len(table["source"]) for name, table in tables.others.items()},
        "strongest": strongest,
        "rings": drawn,
        "radius": {item: 3 + 4 * (baskets[item] / baskets.max()) ** 0.5 for ring in drawn for item in ring.places},
        "campaigns": _clearest_campaigns(model),
    }
