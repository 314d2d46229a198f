"""What the page of a scorecard shows."""

from typing import Any

import numpy as np

from stablegraph.evaluation.scorecard import PAGE_FIGURES, Scorecard, hits_by_method
from stablegraph.report.charts import Axis, Line, line_chart

_STYLES = 7  # in templates/style/charts.css


def score_page(card: Scorecard) -> dict[str, Any]:
    methods = card.summary["method"].tolist()
    styles = {method: f"series-{place % _STYLES}" for place, method in enumerate(methods[:-1])} | {methods[-1]: "floor"}
    hits = hits_by_method(card)
    mixes = None
    if len(card.mixes):
        lines = [
            Line(row, styles[m], m) for m, row in zip(methods, card.mixes["hit"].reshape(len(methods), -1), strict=True)
        ]
        mixes = line_chart(Axis(0, 10, list(enumerate(card.mixes["mix"][:11]))), np.arange(11), lines[::-1])
    return {
        "styles": styles,
        "hits": hits,
        "hit_axis": Axis.round(np.concatenate([hits[method] for method in methods])),
        "difference_axis": Axis.round(np.concatenate([card.summary["low"], card.summary["high"]])),
        "mixes": mixes,
        "pages": [name for name in PAGE_FIGURES if name in card.summary],
    }
