"""Files in an object store that speaks S3, read through Arrow."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePosixPath
from typing import IO, Any

from stablegraph.data.errors import InputError

# An address that went through `Path` has lost a slash.
_ADDRESS = re.compile(r"s3:[/\\]/?(.*)", re.IGNORECASE | re.DOTALL)
_BUFFER_BYTES = 1 << 20  # each read is a request


@dataclass(frozen=True)
class Stored:
    """An object, a prefix or a glob."""

    key: str  # with its bucket in front
    size: int = field(default=0, compare=False)  # in bytes, if it was listed

    @classmethod
    def named(cls, name: Any) -> "Stored | None":
        """None for a path on this machine."""
        if isinstance(name, cls):
            return name
        address = _ADDRESS.fullmatch(os.fspath(name))
        return cls(address[1].replace(os.sep, "/").rstrip("/")) if address else None

    def __str__(self) -> str:
        return f"s3://{self.key}"

    def __fspath__(self) -> str:
        return str(self)

    def below(self, prefix: "Stored") -> PurePosixPath:
        return PurePosixPath(self.key).relative_to(prefix.key)

    def open(self) -> IO[bytes]:
        with _store(self) as store:
            return io.BufferedReader(_Object(self, store.open_input_file(self.key)), _BUFFER_BYTES)

    def matches(self) -> "dict[Stored, list[Stored] | None]":
        """What it names or, as a glob, matches: an object with None, or a prefix with every object under it."""
        parts = self.key.split("/")
        fixed = next((at for at, part in enumerate(parts) if re.search(r"[*?[]", part)), len(parts))
        if not self.key or not fixed:
            raise InputError(f"{self} names no bucket. Write it as s3://BUCKET/KEY.")
        with _store(self) as store:
            if (info := store.get_file_info(self.key)).is_file:
                return {Stored(self.key, info.size): None}
            if under := _objects_under(store, self.key):
                return {self: under}
            listed = _objects_under(store, "/".join(parts[:fixed])) if fixed < len(parts) else []
        found: dict[Stored, Any] = {}
        for file in listed:
            names = file.key.split("/")
            if _fits(names, parts):
                found[file] = None
            elif depth := next((depth for depth in range(fixed, len(names)) if _fits(names[:depth], parts)), 0):
                found.setdefault(Stored("/".join(names[:depth])), []).append(file)
        return found


def _fits(names: Sequence[str], pattern: Sequence[str]) -> bool:
    """As on a disk: * stays inside one name, ** spans any number, and neither takes a name that starts with a dot."""
    if not names or not pattern:
        return not names and not pattern
    visible = not names[0].startswith(".") or pattern[0].startswith(".")
    if pattern[0] == "**":
        return _fits(names, pattern[1:] or ["*"]) or (visible and _fits(names[1:], pattern))
    return visible and fnmatchcase(names[0], pattern[0]) and _fits(names[1:], pattern[1:])


def _objects_under(store: Any, prefix: str) -> list[Stored]:
    from pyarrow.fs import FileSelector

    listed = store.get_file_info(FileSelector(prefix, allow_not_found=True, recursive=True))
    return sorted((Stored(info.path, info.size) for info in listed if info.is_file), key=lambda f: f.key.split("/"))


@lru_cache
def _connect(bucket: str, endpoint: str | None, region: str | None) -> Any:
    try:
        from pyarrow.fs import S3FileSystem, resolve_s3_region
    except ImportError as fault:
        raise InputError("This build of pyarrow can't read s3://. Install PyPI's: pip install pyarrow") from fault
    return S3FileSystem(endpoint_override=endpoint, region=region if endpoint else resolve_s3_region(bucket))


@contextmanager
def _store(file: Stored) -> Iterator[Any]:
    setting = os.environ.get
    endpoint = setting("AWS_ENDPOINT_URL_S3") or setting("AWS_ENDPOINT_URL") or None
    with _as_input_error(file):
        yield _connect(file.key.partition("/")[0], endpoint, setting("AWS_REGION") or setting("AWS_DEFAULT_REGION"))


@contextmanager
def _as_input_error(file: Stored) -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except (OSError, ArrowException) as fault:
        raise InputError(
            f"Can't read {file}: {str(fault).rstrip('.')}. Check the name, your AWS credentials and, for a store "
            "other than Amazon's, AWS_ENDPOINT_URL."
        ) from fault


class _Object(io.RawIOBase):
    """Words the store's faults at once, or a lost connection would pass for a damaged file further up."""

    def __init__(self, file: Stored, stream: Any) -> None:
        self._file, self._stream = file, stream

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return int(self._stream.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        with _as_input_error(self._file):
            return int(self._stream.readinto(buffer))

    def readall(self) -> bytes:
        with _as_input_error(self._file):
            return bytes(self._stream.read())
