"""Writing a file so that a failure leaves the old one whole."""

import os
import secrets
import shutil
import signal
import stat
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from stablegraph.data.errors import InputError, unusable

PathLike = str | os.PathLike[str]
_NO_MODEL_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".xlsx", ".xls", ".ods", ".html", ".graphml", ".gexf")
_ACCESS_LIST = "system.posix_acl_access"  # where Linux keeps what `setfacl` grants
_temporary: set[Path] = set()


def _new_draft(path: Path, private: bool = False) -> Path:
    if path.parts[:1] == ("s3:",):
        raise InputError("Can't write to s3://. Name a file on this machine, and copy it there afterwards.")
    if path.exists() and not path.is_file():
        raise InputError(f"Can't write {path}: it is {'a folder' if path.is_dir() else 'a device'}. Name a file.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"Can't write {path}: it is read-only. Name another file.")
    if not path.resolve().parent.is_dir():
        raise InputError(f"Can't write {path}: the folder {path.parent} does not exist. Create it first.")
    draft = path.resolve().with_name(f".{secrets.token_hex(6)}.stablegraph-draft")
    # Whoever opens a draft can go on reading it, so it must never be open to more people than the finished file.
    draft.touch(0o600 if private or path.exists() else 0o666, exist_ok=False)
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
    if not _may_be_model(Path(target)):
        raise InputError(
            f"{target} exists and is no model, so it is not overwritten. Name another output, or delete it."
        )


def _may_be_model(path: Path) -> bool:
    """Absent, empty or a model, which may be damaged: it has a model's suffix or begins as one does."""
    if path.suffix.lower() == ".sg" or not path.exists():
        return True
    with path.open("rb") as file:
        start = file.read(64)
    return b"manifest.json" in start or (b"PK\x03\x04".startswith(start[:4]) and len(start) < 43)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _tidy_and_stop(number: int, _: object) -> None:
    for path in list(_temporary):
        _remove(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@contextmanager
def _removed_afterwards(path: Path) -> Iterator[Path]:
    """Also on SIGTERM or SIGHUP, which end Python without running `finally`. Only the main thread can catch them."""
    fatal = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()
    caught = [number for number in fatal if is_main and signal.getsignal(number) == signal.SIG_DFL]
    _temporary.add(path)
    try:
        for number in caught:
            signal.signal(number, _tidy_and_stop)
        yield path
    finally:
        _remove(path)
        _temporary.discard(path)
        for number in caught:
            signal.signal(number, signal.SIG_DFL)


def scratch_folder() -> AbstractContextManager[Path]:
    return _removed_afterwards(Path(tempfile.mkdtemp(prefix="stablegraph-")))


def _copy_permissions(old: Path, draft: Path) -> None:
    """The mode means nothing without the owner, the group and any access list, so those go along where they may."""
    status = old.stat()
    mode = stat.S_IMODE(status.st_mode)
    if sys.platform != "win32":
        with suppress(OSError):  # only a member may give a file to a group
            os.chown(draft, -1, status.st_gid)
        with suppress(OSError):  # and only root to another user
            os.chown(draft, status.st_uid, -1)
    if draft.stat().st_gid != status.st_gid:  # another group gets no more than anyone does
        mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    elif sys.platform == "linux":
        with suppress(OSError):  # most files have none
            os.setxattr(draft, _ACCESS_LIST, os.getxattr(old, _ACCESS_LIST))
    draft.chmod(mode)


@contextmanager
def replacing(target: PathLike, private: bool = False, as_new: bool = False) -> Iterator[Path]:
    """Yield a draft to write, which takes the target's place only once it is complete and on disk.

    A new file is for its owner alone if it is `private`. One that is replaced keeps its permissions, unless `as_new`.
    """
    path = Path(target)
    try:
        with _removed_afterwards(_new_draft(path, private)) as draft:
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            if path.exists() and not as_new:
                _copy_permissions(path, draft)
            draft.replace(path.resolve())
    except OSError as fault:
        raise unusable("write", path, fault) from fault
