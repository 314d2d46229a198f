"""Filling the templates."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from stablegraph import __version__
from stablegraph.core.basket_evidence import BasketEvidence
from stablegraph.core.errors import InputError, counted
from stablegraph.core.files import PathLike, replacing
from stablegraph.core.frame import cell_text
from stablegraph.core.graph import Graph
from stablegraph.evaluation.scorecard import Scorecard
from stablegraph.report.basket_page import basket_page
from stablegraph.report.bridge_page import bridge_page
from stablegraph.report.lookup import clipped
from stablegraph.report.score_page import score_page

PAGE_SUFFIXES = (".html", ".htm")


def _contents(subject: Graph | Scorecard) -> tuple[str, dict[str, Any]]:
    if isinstance(subject, Scorecard):
        return "scorecard.html", score_page(subject)
    if not isinstance(subject, Graph):
        raise InputError(f"write_report takes a Graph or a Scorecard, not a {type(subject).__name__}.")
    if isinstance(subject.evidence, BasketEvidence):
        return "baskets.html", basket_page(subject, subject.evidence)
    return "bridges.html", bridge_page(subject, subject.evidence)


def write_report(subject: Graph | Scorecard, path: PathLike) -> None:
    """Write a graph or a scorecard as one HTML file that needs no network."""
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"cell": cell_text, "clipped": clipped, "counted": counted, "grouped": "{:,}".format}
    with replacing(path) as draft:
        name, contents = _contents(subject)
        draft.write_text(templates.get_template(name).render(contents, subject=subject, version=__version__), "utf-8")
