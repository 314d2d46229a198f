"""All that the commands print. Results go to standard output, and everything else to standard error."""

import logging
import shutil
import sys
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from stablegraph.data.errors import InputWarning, with_flags
from stablegraph.runtime import progress
from stablegraph.runtime.threads import thread_limit

if TYPE_CHECKING:
    from stablegraph.data.frame import Frame

# Users' text must not be able to move the cursor or recolour the terminal.
_CONTROL_CHARACTERS = dict.fromkeys((*range(9), *range(11, 32), *range(127, 160)), "�")


def say(text: object, names: Iterable[str] = ()) -> None:
    sys.stdout.write(f"{with_flags(text, names)}\n".translate(_CONTROL_CHARACTERS))


def paragraph(text: str) -> None:
    say("\n" + textwrap.fill(with_flags(text), min(shutil.get_terminal_size().columns, 100)))


def note(text: object) -> None:
    sys.stderr.write(f"{with_flags(text)}\n".translate(_CONTROL_CHARACTERS))


def show(frame: "Frame", title: str = "") -> None:
    """Print every row as an aligned table."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from stablegraph.data.frame import cell_text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in frame.columns:
        table.add_column(Text(name), justify="left" if frame[name].dtype == object else "right", overflow="fold")
    for row in frame:
        table.add_row(*(Text(cell_text(value).translate(_CONTROL_CHARACTERS)) for value in row.values()))
    if title:
        say(title)
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


class _Announcer(logging.Handler):
    """A step that runs in several passes is named once."""

    _latest = ""

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if message != self._latest:
            note(message)
        self._latest = message


def _bars(running: list[progress.Step]) -> Any:
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    grid = Table.grid(padding=(0, 1))
    for step in running:
        grid.add_row(Text(step.title), ProgressBar(step.total, step.done, width=30), Text(step.detail))
    return grid


@contextmanager
def session(quiet: bool = False, threads: int | None = None) -> Iterator[None]:
    """While the library works: limit its threads, and show its warnings and its progress."""
    with ExitStack() as stack:
        stack.enter_context(thread_limit(threads))
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("always", InputWarning)
        warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
        drawn = not quiet and sys.stderr.isatty()
        if drawn:
            from rich.console import Console
            from rich.live import Live

            running = stack.enter_context(progress.watching())
            live = Live(
                console=Console(stderr=True),
                get_renderable=lambda: _bars(running),
                transient=True,
                redirect_stdout=False,
            )
            stack.enter_context(live)
        announcer = _Announcer()
        stack.callback(progress.logger.removeHandler, announcer)
        stack.callback(progress.logger.setLevel, progress.logger.level)
        progress.logger.addHandler(announcer)
        progress.logger.setLevel(logging.ERROR if quiet else logging.WARNING if drawn else logging.INFO)
        yield
