"""The `stablegraph` command."""

import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

import typer

from stablegraph import __version__
from stablegraph.core.errors import InputError

COMMANDS = ("demo", "learn", "recommend", "evaluate", "bridge", "explain", "export", "report", "simulate")

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for name in COMMANDS:
    if find_spec(f"stablegraph.cli.{name}"):
        app.command(name)(getattr(import_module(f"stablegraph.cli.{name}"), name))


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
    try:
        app(arguments, prog_name="stablegraph")
    except InputError as fault:
        typer.echo(f"Error: {fault}", err=True)
        sys.exit(2)
