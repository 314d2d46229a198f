"""What the page of an item graph shows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from stablegraph.data.arrays import Array, row_indices
from stablegraph.data.errors import counted
from stablegraph.explain.basket_pairs import PairReader, PairResult
from stablegraph.explain.findings import Finding
from stablegraph.model.baskets import BasketModel
from stablegraph.report.lookup import ENVIRONMENTS_SHOWN, PairView, clipped, first_of_each, leading, pack
from stablegraph.report.rings import rings

_LINKS_GROUPED = 1500
_FAINTEST = 0.15  # of the strongest link; fainter ones would tie unrelated groups together
_SCREENED_PAIRS, _SCREENED_CELLS = 30_000, 20_000_000
_DOUBTS_PER_ITEM = 3
_BARS = 26
_BY_ENVIRONMENT = (Finding.SET_ASIDE, Finding.LOCAL, Finding.SHARED_PEAK)
_BY_OTHER_CAUSES = (Finding.POPULARITY, Finding.AVOIDED, Finding.INDIRECT)
_ROWS_BY_ENVIRONMENT, _ROWS_BY_OTHER_CAUSES = 15, 6


class Artefact(NamedTuple):
    """A pair that met often, but not for a lasting reason of its own."""

    pair: PairView
    together: int
    profile: list[tuple[str, int, bool]]  # by environment: its name, the baskets, and whether it is a cause


def _described(case: PairResult, first: int, second: int) -> PairView:
    telling = case.telling(ENVIRONMENTS_SHOWN)
    shown = telling[: 0 if case.finding == Finding.NOT_RECORDED else ENVIRONMENTS_SHOWN]
    headline, reasons = case.words()
    return PairView(
        first,
        second,
        float(f"{case.weight:.4g}"),
        clipped(headline, 240),
        clipped(reasons, 800),
        shown.tolist(),
        case.together[shown].astype(int).tolist(),
        case.chance[shown].round(1).tolist(),
        np.flatnonzero(case.counts.vetoed[case.row, shown]).tolist(),
        len(telling) - len(shown) if len(shown) else 0,
    )


def _doubt(case: PairResult, first: int, second: int) -> Artefact:
    names = case.model.environments
    shown = range(len(names)) if len(names) <= _BARS else sorted(case.telling(_BARS)[:_BARS])
    profile = [(names[at], int(case.together[at]), bool(case.causes[at])) for at in shown]
    return Artefact(_described(case, first, second), int(case.together.sum()), profile)


def _has_a_clear_cause(case: PairResult) -> bool:
    """Whether a few environments hold most of the pair's baskets. Where there are vetoes, they decide on more."""
    most = 2 if case.model.method == "stable" else max(2, len(case.causes) // 5)
    few = case.finding == Finding.SET_ASIDE or case.causes.sum() <= most
    return bool(few and 2 * case.together[case.causes].sum() >= case.together.sum())


def _screened(model: BasketModel) -> tuple[Array, Array, Array]:
    """The most frequent pairs and the most frequent vetoed ones, with their baskets, by falling count."""
    pair = row_indices(model.pair_counts.indptr)
    together = np.bincount(pair, model.pair_counts.data, len(model.pairs))
    order = np.argsort(-together, kind="stable")
    most = min(_SCREENED_PAIRS, _SCREENED_CELLS // len(model.environments))
    vetoed = np.isin(order, pair[model.vetoed])
    order = order[(np.arange(len(order)) < most) | (vetoed & (np.cumsum(vetoed) <= most))]
    lower, higher = model.ends()
    return lower[order], higher[order], together[order]


def _doubts(reader: PairReader) -> tuple[list[Artefact], list[Artefact], Array]:
    """The rows of the two tables, and (item, partner) for each item's most frequent doubted pairs."""
    first, second, together = _screened(reader.model)
    by_environment: list[Artefact] = []
    by_other_causes: list[Artefact] = []
    local = np.zeros(len(first), bool)
    for at, case in enumerate(reader.results(first, second)):
        local[at] = case.finding in _BY_ENVIRONMENT
        if local[at] and _has_a_clear_cause(case):
            table, most = by_environment, _ROWS_BY_ENVIRONMENT
        elif case.finding in _BY_OTHER_CAUSES and not (case.strong and reader.model.method == "stable"):
            table, most = by_other_causes, _ROWS_BY_OTHER_CAUSES
        else:
            continue
        if len(table) < most:
            table.append(_doubt(case, int(first[at]), int(second[at])))
    both_ways = np.concatenate([np.column_stack([first, second])[local], np.column_stack([second, first])[local]])
    kept = both_ways[first_of_each(both_ways[:, 0], np.tile(together[local], 2), _DOUBTS_PER_ITEM)]
    return by_environment, by_other_causes, kept


def basket_page(model: BasketModel) -> dict[str, Any]:
    reader = PairReader(model)
    strongest = list(
        zip(
            *(part.tolist() for part in model.strongest(min(_LINKS_GROUPED, 2 * len(model.vocabulary.ids)))),
            strict=True,
        )
    )
    strongest = [link for link in strongest if abs(link[2]) >= _FAINTEST * abs(strongest[0][2])]
    drawn = rings(strongest)
    by_environment, by_other_causes, doubted = _doubts(reader)
    baskets = np.bincount(row_indices(model.item_counts.indptr), model.item_counts.data, len(model.vocabulary.ids))

    def describe(first: Array, second: Array) -> Iterator[PairView]:
        return map(_described, reader.results(first, second), first.tolist(), second.tolist())

    # Whatever the page shows can be looked up, however little else fits.
    shown = [link[:2] for ring in drawn for link in ring.links] + [
        row.pair[:2] for row in by_environment + by_other_causes
    ]
    extra = np.concatenate([np.array(shown, np.int64).reshape(-1, 2), doubted])
    order = leading((end for ends in shown for end in ends), baskets)
    return {
        "lookup": pack(model, reader.links, order, extra, describe, lambda item: counted(int(baskets[item]), "basket")),
        "link_count": reader.links.nnz // 2,
        "strongest": strongest,
        "rings": drawn,
        "radius": {item: 3 + 4 * (baskets[item] / baskets.max()) ** 0.5 for ring in drawn for item in ring.places},
        "by_environment": by_environment,
        "by_other_causes": by_other_causes,
    }
