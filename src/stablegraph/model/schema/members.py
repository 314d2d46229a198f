"""The kinds of member that a schema is written in. Each checks what it reads, as kernels check no bounds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from stablegraph.data.arrays import Array, SparseRows

# The keys of the manifest and the arrays, side by side.
Contents = dict[str, Any]
# The length of each named axis. The first member that has an axis sets it, and the others must agree.
Sizes = dict[str, int]


class Member(Protocol):
    def write(self, name: str, value: Any) -> Contents: ...

    def read(self, name: str, contents: Contents, sizes: Sizes) -> Any: ...


def require(holds: object, name: str) -> None:
    if not holds:
        raise ValueError(f"{name} does not fit the rest of the model")


@dataclass(frozen=True)
class Plain:
    """A key of the manifest."""

    kind: type

    def write(self, name: str, value: Any) -> Contents:
        return {name: self.kind(value)}

    def read(self, name: str, contents: Contents, sizes: Sizes) -> Any:
        require(isinstance(contents[name], self.kind), name)
        return contents[name]


@dataclass(frozen=True)
class Names:
    """A list of text in the manifest."""

    axis: str

    def write(self, name: str, value: Any) -> Contents:
        return {name: list(value)}

    def read(self, name: str, contents: Contents, sizes: Sizes) -> tuple[str, ...]:
        names = contents[name]
        require(isinstance(names, list) and set(map(type, names)) <= {str}, name)
        require(sizes.setdefault(self.axis, len(names)) == len(names), name)
        return tuple(names)


@dataclass(frozen=True)
class Dense:
    """An array. Its entries may be indices `into` an axis. One that `may_be_empty` has all its entries or none."""

    dtype: type
    axes: str  # separated by spaces
    into: str | None = None
    may_be_empty: bool = False
    least: int = 0  # of indices; -1 where one may stand for none

    def write(self, name: str, value: Any) -> Contents:
        return {name: np.asarray(value, self.dtype)}

    def read(self, name: str, contents: Contents, sizes: Sizes) -> Array:
        array: Array = contents[name].astype(self.dtype, casting="same_kind", copy=False)
        if not (self.may_be_empty and array.shape == (0,)):
            for axis, length in zip(self.axes.split(), array.shape, strict=True):
                require(sizes.setdefault(axis, length) == length, name)
        if self.into and array.size:
            require(self.least <= array.min() <= array.max() < sizes[self.into], name)
        return array


@dataclass(frozen=True)
class Sparse:
    """Compressed rows, as three arrays. Their entries make an axis, `NAME.entries`."""

    rows: str
    columns: str

    def write(self, name: str, value: SparseRows) -> Contents:
        return {f"{name}.starts": value.indptr, f"{name}.columns": value.indices, f"{name}.values": value.data}

    def read(self, name: str, contents: Contents, sizes: Sizes) -> SparseRows:
        indptr = Dense(np.int64, f"{name}.starts").read(f"{name}.starts", contents, sizes)
        indices = Dense(np.int32, f"{name}.entries", self.columns).read(f"{name}.columns", contents, sizes)
        data = Dense(np.float32, f"{name}.entries").read(f"{name}.values", contents, sizes)
        require(sizes.setdefault(self.rows, len(indptr) - 1) == len(indptr) - 1, name)
        require(indptr[0] == 0 and indptr[-1] == len(data) and (np.diff(indptr) >= 0).all(), name)
        return SparseRows(indptr, indices, data)


@dataclass(frozen=True)
class Record:
    """An object whose attributes are members: {name in the file: (attribute, member)}.

    They are named `NAME.member`. An `optional` one has a key in the manifest that says whether it is there.
    """

    kind: Callable[..., Any]
    members: Mapping[str, tuple[str, Member]]
    optional: bool = False

    def write(self, name: str, value: Any) -> Contents:
        contents: Contents = {name: value is not None} if self.optional else {}
        if value is not None:
            for key, (attribute, member) in self.members.items():
                contents |= member.write(self._key(name, key), getattr(value, attribute))
        return contents

    def read(self, name: str, contents: Contents, sizes: Sizes) -> Any:
        if self.optional and not Plain(bool).read(name, contents, sizes):
            return None
        values = {
            attribute: member.read(self._key(name, key), contents, sizes)
            for key, (attribute, member) in self.members.items()
        }
        return self.kind(**values)

    @staticmethod
    def _key(name: str, key: str) -> str:
        return f"{name}.{key}" if name else key


@dataclass(frozen=True)
class Nested:
    """A model inside a model, with axes of its own. The number of its nodes sets the outer `axis`."""

    schema: Record
    axis: str

    def write(self, name: str, value: Any) -> Contents:
        return {f"{name}.{key}": member for key, member in self.schema.write("", value).items()}

    def read(self, name: str, contents: Contents, sizes: Sizes) -> Any:
        own = {key.removeprefix(f"{name}."): member for key, member in contents.items() if key.startswith(f"{name}.")}
        model = self.schema.read("", own, {})
        sizes[self.axis] = len(model.vocabulary)
        return model


@dataclass(frozen=True)
class Several:
    """One or more of a member, named `NAME.0` and so on. An axis that one of them sets holds for that one alone."""

    member: Member

    def write(self, name: str, value: Any) -> Contents:
        contents: Contents = {name: len(value)}
        for at, each in enumerate(value):
            contents |= self.member.write(f"{name}.{at}", each)
        return contents

    def read(self, name: str, contents: Contents, sizes: Sizes) -> tuple[Any, ...]:
        count = Plain(int).read(name, contents, sizes)
        require(count > 0, name)
        return tuple(self.member.read(f"{name}.{at}", contents, dict(sizes)) for at in range(count))


@dataclass(frozen=True)
class Schema(Record):
    """A kind of model."""

    sizes: Mapping[str, int] = field(default_factory=dict)  # of the axes that are the same in every file
    # For each earlier format n: the members that turn its contents into those of format n + 1.
    migrations: Mapping[int, Callable[[Contents], Contents]] = field(default_factory=dict)

    def read(self, name: str, contents: Contents, sizes: Sizes) -> Any:
        return super().read(name, contents, {**sizes, **self.sizes})
