"""The `stablegraph` command."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from stablegraph import __version__
from stablegraph.cli.bridge import bridge
from stablegraph.cli.demo import demo
from stablegraph.cli.evaluate import evaluate
from stablegraph.cli.explain import explain
from stablegraph.cli.export import export
from stablegraph.cli.learn import learn
from stablegraph.cli.recommend import recommend
from stablegraph.cli.report import report
from stablegraph.cli.simulate import simulate
from stablegraph.core.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (demo, learn, recommend, evaluate, bridge, explain, export, report, simulate):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"stablegraph {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find the links in data that you can trust. Start with: stablegraph demo"""


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        # The process is ours. Searching freshly imported modules for garbage would take a fifth of a short run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="stablegraph")
    except InputError as fault:
        typer.echo(f"Error: {fault}", err=True)
        sys.exit(2)
