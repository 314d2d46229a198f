"""`stablegraph export`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from stablegraph.cli import console, options
from stablegraph.runtime.files import check_writable


class What(StrEnum):
    links = "links"
    nodes = "nodes"
    campaigns = "campaigns"
    changes = "changes"
    misses = "misses"


def export(
    model: options.Model,
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            metavar="OUT",
            help="A .csv, .parquet, .xlsx, .graphml or .gexf file.  [default: CSV on standard output]",
        ),
    ] = None,
    what: Annotated[What, Option(help="The table to write.")] = What.links,
    fdr: Annotated[
        float | None, Option(metavar="Q", help="Only what passes at this false discovery rate, such as 0.05.")
    ] = None,
    top: Annotated[int | None, Option("--top", metavar="N", help="Only the N strongest links.")] = None,
    per_item: Annotated[
        int | None, Option("--per-item", metavar="K", help="Write each item's K best recommendations instead.")
    ] = None,
    verbatim: options.Verbatim = False,
    threads: options.Threads = None,
    quiet: options.Quiet = False,
) -> None:
    """Write a model's links for a spreadsheet, a graph viewer or a shop's page."""
    from stablegraph.api import export as write
    from stablegraph.api import load

    if output is not None:
        check_writable(output, model)
    with console.session(quiet, threads):
        write(load(model), output, what=what.value, fdr=fdr, top=top, per_item=per_item, verbatim=verbatim)
    if output is not None and not quiet:
        console.note(f"Wrote {output}")
