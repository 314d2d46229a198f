"""Filling the templates."""

from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from stablegraph import __version__
from stablegraph.data.errors import InputError, counted
from stablegraph.data.frame import cell_text
from stablegraph.evaluation.scorecard import Scorecard
from stablegraph.explain.names import clipped
from stablegraph.explain.nouns import environment_nouns
from stablegraph.graph import Graph
from stablegraph.model.baskets import BasketModel
from stablegraph.model.bridges import BridgeModel
from stablegraph.report.basket_page import basket_page
from stablegraph.report.bridge_page import bridge_page
from stablegraph.report.score_page import score_page
from stablegraph.report.wording import in_nouns, without_keywords
from stablegraph.runtime.files import PathLike, replacing

PAGE_SUFFIXES = (".html", ".htm")
_PAGES: dict[type, tuple[str, Callable[[Any], dict[str, Any]]]] = {
    Scorecard: ("scorecard.html", score_page),
    BasketModel: ("baskets.html", basket_page),
    BridgeModel: ("bridges.html", bridge_page),
}


def write_report(subject: Graph | Scorecard, path: PathLike) -> None:
    """Write a graph or a scorecard as one HTML file that needs no network.

    Parameters
    ----------
    subject : Graph or Scorecard
        What the page shows.
    path : str or Path
        The file to write.
    """
    shown = subject.model if isinstance(subject, Graph) else subject
    if type(shown) not in _PAGES:
        raise InputError(f"write_report takes a Graph or a Scorecard, not a {type(subject).__name__}.")
    name, contents = _PAGES[type(shown)]
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"cell": cell_text, "clipped": clipped, "counted": counted, "grouped": "{:,}".format}
    nouns = environment_nouns(subject.model) if isinstance(subject, Graph) else ("environment", "environments")
    templates.filters["for_readers"] = lambda text: in_nouns(without_keywords(text), *nouns)
    with replacing(path) as draft:
        draft.write_text(
            templates.get_template(name).render(contents(shown), subject=shown, version=__version__), "utf-8"
        )
