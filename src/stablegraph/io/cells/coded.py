"""Columns of text held as one small integer per line.

`pyarrow.array`, `pyarrow.scalar` and `to_numpy` import pandas wherever it is installed, which takes longer than
reading half a million lines. So values pass between Arrow and NumPy as buffers here, and nowhere else.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stablegraph.data.arrays import Array, offsets
from stablegraph.data.errors import InputError, warn
from stablegraph.data.vocabulary import number_text


def to_arrow(numbers: Array) -> Any:
    buffer = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, buffer])


def to_numpy(numbers: Any) -> Array:
    """A read-only view of an Arrow array that has no nulls."""
    if pa.types.is_boolean(numbers.type):
        return np.from_dlpack(numbers.cast(pa.uint8())).view(bool)
    return np.from_dlpack(numbers)


def text_array(texts: Sequence[str]) -> Any:
    joined = "".join(texts)
    pieces = texts if joined.isascii() else [text.encode(errors="backslashreplace") for text in texts]
    starts = offsets(np.fromiter(map(len, pieces), np.int64, len(texts)))
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(joined.encode(errors="backslashreplace"))]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)


def text_scalar(text: str) -> Any:
    return text_array([text])[0]


def as_text(column: Any) -> Any:
    """Any Arrow column as text without outer spaces, and "" where it has no value."""
    if pa.types.is_dictionary(column.type):
        return as_text(column.dictionary).take(column.indices).fill_null(text_scalar(""))
    if isinstance(column.type, pa.BaseExtensionType):
        return _extension_text(column)
    if pa.types.is_floating(column.type):
        exact = 2.0 ** (np.finfo(f"f{column.type.byte_width}").nmant + 1)
        if exact < (pc.max(pc.abs(column.cast(pa.float64()))).as_py() or 0) < np.inf:
            warn(f"Ids above {exact:,.0f} in a {column.type} column have lost their last digits. Store ids as text.")
        # By way of text, so that a float32 keeps its short spelling.
        return text_array([number_text(float(text or "nan")) for text in column.cast(pa.string()).to_pylist()])
    try:
        text = column.cast(pa.large_string())
    except pa.ArrowException as fault:
        remedy = "Use `layout` list for a list of items." if pa.types.is_nested(column.type) else "Convert it first."
        raise InputError(f"A column of type {column.type} can't be read as text. {remedy}") from fault
    return pc.utf8_trim_whitespace(text).fill_null(text_scalar(""))


def _extension_text(column: Any) -> Any:
    # The storage of a pandas period is a bare count, which only pandas can spell.
    values = column.to_pandas() if column.type.extension_name.startswith("pandas.") else column.to_pylist()
    absent = to_numpy(column.is_null())
    return text_array(["" if gone else str(value).strip() for value, gone in zip(values, absent, strict=True)])


@dataclass(frozen=True, eq=False)
class Coded:
    """Line i holds `values[codes[i]]`. The values are distinct and sorted only after `merge`."""

    codes: Array  # int32 after `merge`, and as narrow as can be before
    values: Any  # Arrow text

    @classmethod
    def of(cls, column: Any) -> "Coded":
        plain = pa.types.is_dictionary(column.type) or pa.types.is_nested(column.type) or pa.types.is_null(column.type)
        if plain or pa.types.is_string_view(column.type) or isinstance(column.type, pa.BaseExtensionType):
            column = as_text(column)
        encoded = column.dictionary_encode(null_encoding="encode")
        narrowest = np.min_scalar_type(len(encoded.dictionary))
        return cls(to_numpy(encoded.indices).astype(narrowest), as_text(encoded.dictionary))

    @classmethod
    def constant(cls, text: str, length: int) -> "Coded":
        return cls(np.zeros(length, np.int32), text_array([text]))

    @classmethod
    def merge(cls, parts: Sequence["Coded"]) -> "Coded":
        """The parts end to end, over distinct values in sorted order."""
        every = pa.concat_arrays([text_array([]), *(part.values for part in parts)]).dictionary_encode()
        order = pc.sort_indices(every.dictionary)
        rank = np.empty(len(order), np.int32)
        rank[to_numpy(order)] = np.arange(len(order))
        rank = rank[to_numpy(every.indices)]
        codes = np.empty(sum(map(len, parts)), np.int32)
        line = value = 0
        for part in parts:
            codes[line : line + len(part)] = rank[value:][part.codes]
            line, value = line + len(part), value + len(part.values)
        return cls(codes, every.dictionary.take(order))

    def __len__(self) -> int:
        return len(self.codes)

    def names(self) -> list[str]:
        """The values, which `codes` index."""
        return list(self.values.to_pylist())

    def column(self) -> Any:
        """One Arrow value per line."""
        return self.values.take(to_arrow(self.codes))

    def among(self, texts: Sequence[str]) -> Array:
        """A mask of the lines that hold one of `texts`."""
        matches = to_numpy(pc.is_in(self.values, value_set=text_array(texts)))
        return matches[self.codes] if matches.any() else np.zeros(len(self), bool)

    def take(self, chosen: Array) -> "Coded":
        """The lines that a mask or indices pick, over only the values that they hold."""
        codes = self.codes[chosen]
        used = np.zeros(len(self.values), bool)
        used[codes] = True
        return Coded((np.cumsum(used, dtype=np.int32) - 1)[codes], self.values.take(to_arrow(np.flatnonzero(used))))
