"""The model file: a zip of one JSON manifest and NumPy arrays."""

import hashlib
import json
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, BytesIO
from pathlib import Path

import numpy as np

from stablegraph.data import limits
from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, unusable
from stablegraph.model.base import Model
from stablegraph.model.baskets import BasketModel
from stablegraph.model.bridges import BridgeModel
from stablegraph.model.members import Contents, Record, require
from stablegraph.model.migrations import FORMAT_VERSION, migrated
from stablegraph.runtime.files import PathLike, replacing

_MANIFEST = "manifest.json"
_CUSTOMERS = "customers"  # among the account's counts, if their column was named
_SMALL_BYTES = 16 * 2**20
_DIGEST_DIGITS = 12
_KINDS: dict[str, type[Model]] = {"baskets": BasketModel, "bridges": BridgeModel}
# All that zipfile, json and NumPy raise on bytes that are not what they expect.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError)


def save_model(model: Model, path: PathLike) -> None:
    kind = next(name for name, each in _KINDS.items() if isinstance(model, each))
    contents: Contents = {"format": "stablegraph", "version": FORMAT_VERSION, "kind": kind}
    contents |= Record(type(model)).write("", model)
    arrays = {name: contents.pop(name) for name in list(contents) if isinstance(contents[name], np.ndarray)}
    manifest = json.dumps(contents | {"shapes": _shapes(arrays)}, default=np.generic.item)
    _check_size(len(manifest) + sum(array.nbytes for array in arrays.values()), Path(path))
    # Customers count even with no ranker, since tomorrow's model may have one, and will keep this file's permissions.
    has_customers = _CUSTOMERS in model.account.counts
    private = has_customers or (isinstance(model, BasketModel) and model.ranker is not None)
    as_new = has_customers and _is_open_and_impersonal(Path(path))
    # A bare ZipInfo has a fixed date, so the same graph always gives the same bytes.
    with replacing(path, private, as_new) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), manifest)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _is_open_and_impersonal(path: Path) -> bool:
    """Whether it is a model with no customers that anyone may read. Nobody meant that to hold for one with them."""
    if not path.is_file():
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            counts = json.loads(_member(archive, _MANIFEST))["account"]["counts"]
    except _DAMAGE:
        return False
    return _CUSTOMERS not in counts and bool(path.stat().st_mode & stat.S_IROTH)


def load_model(path: PathLike) -> Model:
    with _opened(Path(path)) as file:
        return _read_model(zipfile.ZipFile(file), Path(path))


def load_model_and_digest(path: Path) -> tuple[Model, str]:
    """The digest is the start of the file's SHA-256. Both are of one file, even if it is replaced meanwhile."""
    with _opened(path) as file:
        model = _read_model(zipfile.ZipFile(file), path)
        file.seek(0)
        return model, hashlib.file_digest(file, "sha256").hexdigest()[:_DIGEST_DIGITS]


@contextmanager
def _opened(source: Path) -> Iterator[BufferedReader]:
    try:
        file = source.open("rb")
    except OSError as fault:
        raise unusable("read", source, fault) from fault
    try:
        with file:
            yield file
    except InputError:
        raise
    except (*_DAMAGE, AttributeError) as fault:
        raise InputError(f"{source} is damaged, or is no stablegraph model. Copy or learn it again.") from fault


def _read_model(archive: zipfile.ZipFile, source: Path) -> Model:
    _check_size(sum(member.file_size for member in archive.infolist()), source)
    _check_packing(archive, source)
    contents = json.loads(_member(archive, _MANIFEST))
    require(contents["format"] == "stablegraph", "format")
    if contents["version"] > FORMAT_VERSION:
        raise InputError(
            f"{source} has model format {contents['version']}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade stablegraph to open it."
        )
    arrays = {name[:-4]: _array(_member(archive, name)) for name in archive.namelist() if name.endswith(".npy")}
    if "shapes" in contents:  # the first two formats didn't list them
        require(contents["shapes"] == _shapes(arrays), "shapes")
    model: Model = Record(_KINDS[contents["kind"]]).read("", migrated(contents | arrays), {})
    return model


def _shapes(arrays: dict[str, Array]) -> dict[str, list[int]]:
    """The members are checked against each other. These cover an axis that only one member has."""
    return {name: list(array.shape) for name, array in arrays.items()}


def _check_packing(archive: zipfile.ZipFile, path: Path) -> None:
    """A model is saved unpacked. One that was zipped again must not cost far more memory than its size suggests."""
    members, size = archive.infolist(), path.stat().st_size
    if (
        any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members)
        or archive.getinfo(_MANIFEST).file_size > max(limits.MANIFEST_GROWTH * size, _SMALL_BYTES)
        or sum(member.file_size for member in members) > max(limits.MODEL_GROWTH * size, _SMALL_BYTES)
    ):
        raise InputError(
            f"{path} is damaged, or was packed again too tightly. The limit is {limits.MODEL_GROWTH} times its size "
            f"once unpacked, and {limits.MANIFEST_GROWTH} times for its manifest. Use the model as it was saved."
        )


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        # With no size, zipfile unpacks all that there is, whatever size the member claims.
        return member.read(archive.getinfo(name).file_size + 1)


def _check_size(size: int, path: Path) -> None:
    if size > limits.MODEL_BYTES:
        raise InputError(
            f"{path} comes to {size / 2**30:,.1f} GiB unpacked, past the limit of {limits.MODEL_BYTES / 2**30:g} GiB "
            "for a model. Learn it with fewer items or neighbours."
        )


def _array(content: bytes) -> Array:
    # The member was read whole, so its CRC is checked before its header is believed.
    header = BytesIO(content)
    np.lib.format.read_magic(header)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(header)
    return np.frombuffer(content, dtype, offset=header.tell()).reshape(shape, order="F" if fortran_order else "C")
