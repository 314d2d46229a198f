"""The model file: a zip of one JSON manifest and NumPy arrays. docs/model-format.md describes it."""

import json
import zipfile
import zlib
from dataclasses import fields
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from stablegraph.core import limits
from stablegraph.core.account import Account
from stablegraph.core.arrays import Array, SparseRows
from stablegraph.core.basket_evidence import BasketEvidence
from stablegraph.core.bridge_evidence import BridgeEvidence
from stablegraph.core.errors import InputError, unusable
from stablegraph.core.files import PathLike, replacing
from stablegraph.core.graph import Graph
from stablegraph.core.vocabulary import Vocabulary

FORMAT_VERSION = 1
_MANIFEST = "manifest.json"
_KINDS: dict[str, type[BasketEvidence | BridgeEvidence]] = {"baskets": BasketEvidence, "bridges": BridgeEvidence}
# All that zipfile, json and NumPy raise on bytes that are not what they expect.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError)


def _parts(name: str, rows: SparseRows) -> dict[str, Array]:
    return {f"{name}.{part}": array for part, array in rows._asdict().items()}


def save(graph: Graph, path: PathLike) -> None:
    arrays = _parts("weights", graph.weights)
    manifest: dict[str, Any] = {
        "format": "stablegraph",
        "version": FORMAT_VERSION,
        "kind": next(name for name, kind in _KINDS.items() if isinstance(graph.evidence, kind)),
        "method": graph.method,
        "settings": dict(graph.settings),
        "account": {"counts": dict(graph.account.counts), "notes": graph.account.notes},
        "why_empty": graph.why_empty,
        "ids": graph.vocabulary.ids,
        "labels": graph.vocabulary.labels,
    }
    for field in fields(graph.evidence):
        value = getattr(graph.evidence, field.name)
        if isinstance(value, SparseRows):
            arrays |= _parts(field.name, value)
        elif isinstance(value, np.ndarray):
            arrays[field.name] = value
        else:
            manifest[field.name] = value
    text = json.dumps(manifest, default=np.generic.item)
    _check_size(len(text) + sum(array.nbytes for array in arrays.values()), Path(path))
    # A bare ZipInfo has a fixed date, so the same graph always gives the same bytes.
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: PathLike) -> Graph:
    """Open a model file of this or any earlier release. A damaged or newer one is refused."""
    source = Path(path)
    try:
        file = source.open("rb")
    except OSError as fault:
        raise unusable("read", source, fault) from fault
    try:
        with file, zipfile.ZipFile(file) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()), source)
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["version"] > FORMAT_VERSION:
                raise InputError(
                    f"{source} has model format {manifest['version']}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade stablegraph to open it."
                )
            return _read_graph(archive, manifest)
    except InputError:
        raise
    except _DAMAGE as fault:
        raise InputError(f"{source} is damaged, or is no stablegraph model. Copy or learn it again.") from fault


def _check_size(size: int, path: Path) -> None:
    if size > limits.MODEL_BYTES:
        raise InputError(
            f"{path} comes to {size / 2**30:,.1f} GiB unpacked, past the limit of {limits.MODEL_BYTES / 2**30:g} GiB "
            "for a model. Learn it with fewer items or neighbours."
        )


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    # Reading the member whole checks its CRC before its header is believed.
    content = archive.read(f"{name}.npy")
    header = BytesIO(content)
    np.lib.format.read_magic(header)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(header)
    return np.frombuffer(content, dtype, offset=header.tell()).reshape(shape, order="F" if fortran_order else "C")


def _read_rows(archive: zipfile.ZipFile, name: str, width: int) -> SparseRows:
    starts, columns, values = (_read_array(archive, f"{name}.{part}") for part in SparseRows._fields)
    # Compiled kernels check no bounds, so indices are checked here.
    ordered = starts[0] == 0 and starts[-1] == len(columns) == len(values) and (np.diff(starts) >= 0).all()
    if not ordered or columns.min(initial=0) < 0 or columns.max(initial=-1) >= width:
        raise ValueError(f"{name} points outside itself")
    return SparseRows(starts, columns, values)


def _read_graph(archive: zipfile.ZipFile, manifest: dict[str, Any]) -> Graph:
    vocabulary, kind = Vocabulary(manifest["ids"], manifest["labels"]), _KINDS[manifest["kind"]]
    evidence: dict[str, Any] = {}
    for field in fields(kind):
        if field.type is SparseRows:
            evidence[field.name] = _read_rows(archive, field.name, len(manifest["environments"]))
        elif field.type is Array:
            evidence[field.name] = _read_array(archive, field.name)
        else:
            evidence[field.name] = tuple(manifest[field.name])
    weights = _read_rows(archive, "weights", len(vocabulary))
    if len(weights.starts) != len(vocabulary) + 1:
        raise ValueError("the weights and the ids differ in number")
    account = Account(manifest["account"]["counts"], tuple(manifest["account"]["notes"]))
    return Graph(
        vocabulary, weights, kind(**evidence), manifest["method"], manifest["settings"], account, manifest["why_empty"]
    )
