"""`stablegraph report`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from stablegraph.cli import console, options
from stablegraph.runtime.files import check_writable


def report(
    model: options.Model,
    output: Annotated[Path, Option("-o", "--output", metavar="OUT", help="The .html file to write.")],
    quiet: options.Quiet = False,
) -> None:
    """Write one HTML page, which works offline, to browse a model's links and their evidence."""
    from stablegraph.api import load
    from stablegraph.io.export.frames import checked_suffix
    from stablegraph.report.page import PAGE_SUFFIXES, write_report

    check_writable(output, model)
    checked_suffix(output, PAGE_SUFFIXES)
    with console.session(quiet):
        write_report(load(model), output)
    if not quiet:
        console.note(f"Wrote {output}")
