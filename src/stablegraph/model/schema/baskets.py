"""The members of a basket model's file."""

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.model.baskets import BasketModel, Changes
from stablegraph.model.change import Change
from stablegraph.model.pair_tests import Campaigns, PairTests, Verdict
from stablegraph.model.ranker import CONTEXTS, FEATURES, SITUATIONS, History, Ranker
from stablegraph.model.schema.common import COMMON, UNNAMED
from stablegraph.model.schema.members import Contents, Dense, Names, Record, Schema, Sizes, Sparse

_CAMPAIGNS = Record(
    Campaigns,
    {
        "pairs": ("pairs", Dense(np.int64, "campaigns", into="pair_keys")),
        "environments": ("environments", Dense(np.int32, "campaigns", into="environments")),
        "together": ("together", Dense(np.int32, "campaigns")),
        "expected": ("expected", Dense(np.float32, "campaigns")),
    },
)
_TESTS = Record(
    PairTests,
    {
        "pairs": ("pairs", Dense(np.int64, "tests", into="pair_keys")),
        "together": ("together", Dense(np.int32, "tests")),
        "expected": ("expected", Dense(np.float32, "tests")),
        "environments": ("environments", Dense(np.int16, "tests")),
        "customers": ("customers", Dense(np.int32, "tests", may_be_empty=True)),
        "q_value": ("q_values", Dense(np.float32, "tests")),
        "verdict": ("verdicts", Dense(np.uint8, "tests", into="verdicts")),
        "pair_expected": ("expected_by_environment", Dense(np.float32, "pair_counts.entries")),
        "campaigns": ("campaigns", _CAMPAIGNS),
    },
    optional=True,
)
_CHANGES = Record(
    Changes,
    {
        "sides": ("sides", Names("two")),
        "pairs": ("pairs", Dense(np.int64, "changes", into="pair_keys")),
        "together": ("together", Dense(np.int32, "changes two")),
        "expected": ("expected", Dense(np.float32, "changes two")),
        "low": ("low", Dense(np.float32, "changes")),
        "high": ("high", Dense(np.float32, "changes")),
        "q_value": ("q_values", Dense(np.float32, "changes")),
        "change": ("change", Dense(np.uint8, "changes", into="kinds_of_change")),
    },
    optional=True,
)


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
_RANKER = Record(Ranker, {"baskets": ("history", _HISTORY), "weights": ("weights", _Weights())}, optional=True)

SCHEMA = Schema(
    BasketModel,
    {
        **COMMON,
        "item_counts": ("item_counts", Sparse("nodes", "environments")),
        "item_shares": ("item_shares", Dense(np.float32, "item_counts.entries", may_be_empty=True)),
        "pair_counts": ("pair_counts", Sparse("pairs", "environments")),
        "set_aside": ("vetoed", Dense(bool, "pair_counts.entries")),
        "tests": ("tests", _TESTS),
        "ranker": ("ranker", _RANKER),
        "contrast": ("changes", _CHANGES),
    },
    sizes={"two": 2, "verdicts": len(Verdict), "kinds_of_change": len(Change)},
    migrations={1: lambda _: UNNAMED | {"tests": False, "ranker": False, "contrast": False}, 2: lambda _: {}},
)
