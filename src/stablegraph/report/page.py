"""Writing the page of a graph or a scorecard."""

import re
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from stablegraph import __version__
from stablegraph.data.errors import InputError, counted, with_flags
from stablegraph.data.frame import cell_text
from stablegraph.evaluation.scorecard import PAGE_FIGURES, RARE_SALES, Scorecard, hits_by_method, measure_name
from stablegraph.explain.answers import release_notice
from stablegraph.explain.names import clipped, environment_noun
from stablegraph.graph import Graph
from stablegraph.model.baskets import BasketModel
from stablegraph.report.basket_overview import basket_page
from stablegraph.report.bridge_overview import bridge_page
from stablegraph.report.charts import Axis, Line, line_chart
from stablegraph.runtime.files import PathLike, replacing

PAGE_SUFFIXES = (".html", ".htm")
_STYLES = 7  # of lines, in templates/style/charts.css
_QUOTED = r"(?<!\w)'[^']*'"  # users' own names, which stay as they are
_UP_TO_LAST_SLASH = r"[^\s']*[/\\](?:(?:[^\s/\\.,:;']+ )+[^\s']*[/\\])*"  # a folder's name may have spaces
_FOLDERS = re.compile(
    rf"{_QUOTED}|(?<!\S)((?=[/\\~]|\w:\\|\w+://){_UP_TO_LAST_SLASH}|{_UP_TO_LAST_SLASH}(?=[^\s.]+\.[a-zA-Z]))(?=\S)"
)


def without_folders(text: str) -> str:
    """A page gets mailed, and a path may tell who ran the command, and where. Saved models hold paths as typed."""
    return _FOLDERS.sub(lambda found: "" if found[1] else found[0], text)


def _score_page(card: Scorecard) -> dict[str, Any]:
    methods = card.summary["method"].tolist()
    styles = {method: f"series-{place % _STYLES}" for place, method in enumerate(methods[:-1])} | {methods[-1]: "floor"}
    hits = hits_by_method(card)
    mixes = None
    if len(card.mixes):
        rows = card.mixes["hit"].reshape(len(methods), -1)
        lines = [Line(row, styles[method], method) for method, row in zip(methods, rows, strict=True)]
        mixes = line_chart(Axis(0, 10, list(enumerate(card.mixes["mix"][:11]))), np.arange(11), lines[::-1])
    return {
        "subject": card,
        "ranked": sorted(card.summary, key=lambda row: -row["hit"]),
        "hit": measure_name(card.task, card.k),
        "rare_sales": RARE_SALES,
        "styles": styles,
        "hits": hits,
        "hit_axis": Axis.round(np.concatenate([hits[method] for method in methods])),
        "difference_axis": Axis.round(np.concatenate([card.summary["low"], card.summary["high"]])),
        "mixes": mixes,
        "pages": [name for name in PAGE_FIGURES if name in card.summary],
    }


def _graph_page(graph: Graph) -> tuple[str, dict[str, Any]]:
    model = graph.model
    model.require_evidence()
    shared = {"subject": model, "nouns": environment_noun(model), "release_notice": release_notice(model)}
    if isinstance(model, BasketModel):
        return "baskets.html", basket_page(graph) | shared
    return "bridges.html", bridge_page(graph) | shared


def write_report(subject: Graph | Scorecard, path: PathLike) -> None:
    """Write a graph or a scorecard as one HTML file that needs no network.

    Parameters
    ----------
    subject : Graph or Scorecard
        What the page shows.
    path : str or Path
        The file to write.
    """
    if isinstance(subject, Graph):
        name, context = _graph_page(subject)
    elif isinstance(subject, Scorecard):
        name, context = "scorecard.html", _score_page(subject)
    else:
        raise InputError(f"write_report takes a Graph or a Scorecard, not a {type(subject).__name__}.")
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"cell": cell_text, "clipped": clipped, "counted": counted, "grouped": "{:,}".format}
    templates.filters |= {"with_flags": with_flags, "without_folders": without_folders}
    templates.tests["for_the_analyst"] = lambda note: with_flags(note) != note  # it names an option
    with replacing(path) as draft:
        draft.write_text(templates.get_template(name).render(context, version=__version__), "utf-8")
