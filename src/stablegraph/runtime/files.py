"""Writing a file so that a failure leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stablegraph.data.errors import InputError, unusable

PathLike = str | os.PathLike[str]
_NO_MODEL_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".xlsx", ".xls", ".ods", ".html", ".graphml", ".gexf")


def _new_draft(path: Path) -> Path:
    if path.exists() and not path.is_file():
        raise InputError(f"Can't write {path}: it is {'a folder' if path.is_dir() else 'a device'}. Name a file.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"Can't write {path}: it is read-only. Name another file.")
    if not path.resolve().parent.is_dir():
        raise InputError(f"Can't write {path}: the folder {path.parent} does not exist. Create it first.")
    draft = path.resolve().with_name(f".{secrets.token_hex(6)}.stablegraph-draft")
    draft.touch(exist_ok=False)
    return draft


def check_writable(target: PathLike, *inputs: PathLike | None) -> None:
    """Refuse, before any work, an output that can't be written or that is one of the inputs."""
    path = Path(target)
    try:
        if path.exists() and any(Path(file).exists() and path.samefile(file) for file in filter(None, inputs)):
            raise InputError(f"{path} is also an input, and would be overwritten. Name another output.")
        _new_draft(path).unlink()
    except OSError as fault:
        raise unusable("write", path, fault) from fault


def check_model_output(target: PathLike) -> None:
    """A slip such as `-o *.csv` or `-o links.csv` must not put a model in the place of a table."""
    if Path(target).suffix.lower() in _NO_MODEL_SUFFIXES:
        raise InputError(f"{target} is no name for a model. End it with .sg; export writes a model's links as a table.")
    check_writable(target)


@contextmanager
def replacing(target: PathLike) -> Iterator[Path]:
    """Yield a draft to write, which takes the target's place only once it is complete and on disk."""
    path = Path(target)
    try:
        draft = _new_draft(path)
        try:
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path.resolve())
        finally:
            draft.unlink(missing_ok=True)
    except OSError as fault:
        raise unusable("write", path, fault) from fault
