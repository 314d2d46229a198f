"""`stablegraph plot`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from stablegraph.cli import console, options
from stablegraph.runtime.files import check_writable


def plot(
    model: options.Model,
    output: Annotated[Path, Option("-o", "--output", metavar="OUT", help="The .svg, .png or .pdf file to write.")],
    node: Annotated[str | None, Argument(metavar="NODE", help="Draw this item's or variable's links.")] = None,
    other: Annotated[str | None, Argument(metavar="NODE", help="Draw the pair in each environment.")] = None,
    top: Annotated[int | None, Option(metavar="N", help="Draw only this many links, hubs or environments.")] = None,
    quiet: options.Quiet = False,
) -> None:
    """Draw a figure for a paper: the network, a node's links, or a pair across environments."""
    from stablegraph.api import load
    from stablegraph.figures.draw import FIGURE_SUFFIXES, write_figure
    from stablegraph.io.export.frames import checked_suffix

    checked_suffix(output, FIGURE_SUFFIXES)
    check_writable(output, model)
    with console.session(quiet):
        write_figure(load(model).model, node, other, output, top)
    if not quiet:
        console.note(f"Wrote {output}")
