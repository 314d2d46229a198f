"""The members that a basket model's file has if it has a ranker."""

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.model.ranker import CONTEXTS, FEATURES, SITUATIONS, History, Ranker
from stablegraph.model.schema.members import Contents, Dense, Names, Record, Sizes


class _Customers:
    def write(self, name: str, value: Vocabulary) -> Contents:
        return Names("customers").write(name, value.ids)

    def read(self, name: str, contents: Contents, sizes: Sizes) -> Vocabulary:
        return Vocabulary(Names("customers").read(name, contents, sizes))


def _checked_history(indptr: Array, indices: Array, ages: Array, customer_of: Array, customers: Vocabulary) -> History:
    whole = len(indptr) == len(ages) + 1 and indptr[0] == 0 and indptr[-1] == len(indices)
    known = -1 <= customer_of.min() <= customer_of.max() < len(customers)
    if not (whole and known and (np.diff(indptr) > 0).all() and (ages >= 0).all()):
        raise ValueError("the ranker's baskets do not fit together")
    return History(indptr, indices, ages, customer_of, customers)


class _Weights:
    """The file names the axes, so that a release with more features can tell which ones these weights are for."""

    axes = (("situations", SITUATIONS), ("features", FEATURES), ("contexts", CONTEXTS))

    def write(self, name: str, value: Array) -> Contents:
        return {name: np.asarray(value, np.float32)} | {f"{name}.{axis}": list(names) for axis, names in self.axes}

    def read(self, name: str, contents: Contents, sizes: Sizes) -> Array:
        if any(Names(axis).read(f"{name}.{axis}", contents, sizes) != names for axis, names in self.axes):
            raise ValueError("the ranker has other features")
        return Dense(np.float32, "situations features contexts").read(name, contents, sizes)


_HISTORY = Record(
    _checked_history,
    {
        "customers": ("customers", _Customers()),
        "starts": ("indptr", Dense(np.int64, "ranker.baskets.starts")),
        "columns": ("indices", Dense(np.int32, "ranker.lines", into="nodes")),
        "ages": ("ages", Dense(np.float32, "ranker.baskets")),
        "customer_of": ("customer_of", Dense(np.int32, "ranker.baskets")),
    },
)
RANKER = Record(Ranker, {"baskets": ("history", _HISTORY), "weights": ("weights", _Weights())}, optional=True)
