"""A page's tables as one block of text. templates/script/data.js unpacks it."""

import base64
import json
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from stablegraph.data.arrays import Array

_BUDGET = 9_000_000  # characters, which leaves a megabyte of the ten for the page itself
Table = Mapping[str, Array]


def _planes(column: Array) -> tuple[str, bytes]:
    """All the values' first bytes come first, and so on. That deflates to about half as much."""
    if column.dtype == np.float64 and not np.ma.is_masked(column):
        kind, values = "double", np.asarray(column, "<f8")
    elif np.ma.is_masked(column) or column.dtype.kind == "f":
        kind, values = "float", np.ma.filled(column.astype("<f4"), np.nan)
    else:
        kind, values = "integer", np.asarray(column, "<i4")
    return kind, np.ascontiguousarray(values).view(np.uint8).reshape(-1, values.itemsize).T.tobytes()


def rounded(values: Array) -> Array:
    """To between four and five digits, by clearing the last byte. A column with a tinier p-value stays as it is."""
    if np.any((values > 0) & (values < np.finfo(np.float32).tiny)):
        return values
    bits = (np.asarray(values, np.float32).view(np.uint32) + np.uint32(0x80)) & np.uint32(0xFFFFFF00)
    return np.where(np.isfinite(values), bits.view(np.float32), values).astype(np.float32)


def _pack(about: Mapping[str, Any], tables: Mapping[str, Table]) -> str:
    """A line of JSON and then the numbers, deflated and in base 64, so that no name can be taken for markup."""
    described: dict[str, dict[str, Any]] = {}
    numbers = []
    for name, table in tables.items():
        described[name] = {}
        for key, column in table.items():
            if column.dtype == object:
                described[name][key] = {"kind": "text", "values": [value or "" for value in column]}
            else:
                kind, content = _planes(column)
                described[name][key] = {"kind": kind, "length": len(column)}
                numbers.append(content)
    header = json.dumps({**about, "tables": described}, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    content = b"".join([header.encode(errors="replace"), b"\n", *numbers])
    return base64.b64encode(zlib.compress(content, 3)).decode()


def pack_to_fit(cut: Callable[[float], tuple[dict[str, Any], dict[str, Table]]]) -> tuple[str, int]:
    """The packed tables, and how many nodes they hold. `cut(share)` gives that share of the most it would."""
    share = 1.0
    while True:
        about, tables = cut(share)
        packed = _pack(about, tables)
        if len(packed) <= _BUDGET or share < 1e-6:
            return packed, len(tables["nodes"]["id"])
        share *= 0.92 * _BUDGET / len(packed)
