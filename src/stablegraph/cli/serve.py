"""`stablegraph serve`"""

import logging
import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from stablegraph.cli import console, options
from stablegraph.data.errors import require_extra


def serve(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model file from learn.")],
    catalogue: options.Catalogue = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on. There is no login.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="The port; 0 picks a free one.")] = 8000,
) -> None:
    """Serve recommendations over HTTP, and reload the model or the catalogue when its file is replaced."""
    for module in ("fastapi", "uvicorn"):
        require_extra(module, "serve", "Serving")
    from stablegraph.serve import server
    from stablegraph.serve.shop import logger

    logger.setLevel(logging.INFO)
    earlier = signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # being asked to stop is no failure
    try:
        with console.session(quiet=True):  # the server's own log shows, and the steps of each load don't
            server.serve(model, catalogue, host, port)
    finally:
        signal.signal(signal.SIGTERM, earlier)
