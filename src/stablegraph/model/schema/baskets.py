"""The members of a basket model's file."""

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.model.baskets import BasketModel, Categories, Changes, Level, PageCounts
from stablegraph.model.bundles import LARGEST, Bundles
from stablegraph.model.change import Change
from stablegraph.model.pair_tests import Campaigns, Cause, Occasion, Occasions, PairTests, Verdict
from stablegraph.model.ranker import CONTEXTS, FEATURES, SITUATIONS, History, Ranker
from stablegraph.model.schema.common import COMMON, UNNAMED
from stablegraph.model.schema.members import (
    Contents,
    Dense,
    Names,
    Nested,
    Plain,
    Record,
    Schema,
    Several,
    Sizes,
    Sparse,
)

_CAMPAIGNS = Record(
    Campaigns,
    {
        "pairs": ("pairs", Dense(np.int64, "campaigns", into="pair_keys")),
        "environments": ("environments", Dense(np.int32, "campaigns", into="environments")),
        "together": ("together", Dense(np.int32, "campaigns")),
        "expected": ("expected", Dense(np.float32, "campaigns")),
        "cause": ("causes", Dense(np.uint8, "campaigns", into="causes")),
    },
)
_OCCASIONS = Record(
    Occasions,
    {
        "priced": ("priced", Plain(bool)),
        "pairs": ("pairs", Dense(np.int64, "retests", into="pair_keys")),
        "together": ("together", Dense(np.int32, "retests occasions")),
        "expected": ("expected", Dense(np.float32, "retests occasions")),
        "offer_days": ("offer_days", Dense(np.int32, "retests")),
        "burst_spans": ("burst_spans", Dense(np.int32, "retests two")),
    },
    optional=True,
)
_TESTS = Record(
    PairTests,
    {
        "pairs": ("pairs", Dense(np.int64, "tests", into="pair_keys")),
        "together": ("together", Dense(np.int32, "tests")),
        "expected": ("expected", Dense(np.float32, "tests")),
        "environments": ("environments", Dense(np.int16, "tests")),
        "customers": ("customers", Dense(np.int32, "tests", may_be_empty=True)),
        "anonymous": ("anonymous", Dense(np.int32, "tests", may_be_empty=True)),
        "q_value": ("q_values", Dense(np.float32, "tests")),
        "verdict": ("verdicts", Dense(np.uint8, "tests", into="verdicts")),
        "pair_expected": ("expected_by_environment", Dense(np.float32, "pair_counts.entries")),
        "campaigns": ("campaigns", _CAMPAIGNS),
        "occasions": ("occasions", _OCCASIONS),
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


def _checked_bundles(items: Array, together: Array, expected: Array, q_values: Array) -> Bundles:
    filled = items >= 0
    if not (filled[:, :3].all() and (filled[:, :-1] >= filled[:, 1:]).all()):
        raise ValueError("a bundle lacks some of its items")
    return Bundles(items, together, expected, q_values)


_BUNDLES = Record(
    _checked_bundles,
    {
        "items": ("items", Dense(np.int32, "bundles largest_bundle", into="nodes", least=-1)),
        "together": ("together", Dense(np.int32, "bundles")),
        "expected": ("expected", Dense(np.float32, "bundles")),
        "q_value": ("q_values", Dense(np.float32, "bundles")),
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
        padding = []
        for axis, names in self.axes:
            saved = Names(axis).read(f"{name}.{axis}", contents, sizes)
            if saved != names[: len(saved)]:
                raise ValueError("the ranker has other features")
            padding.append((0, len(names) - len(saved)))
        return np.pad(Dense(np.float32, "situations features contexts").read(name, contents, sizes), padding)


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

_GRAPH = Schema(
    BasketModel,
    {
        **COMMON,
        "item_counts": ("item_counts", Sparse("nodes", "environments")),
        "item_shares": ("item_shares", Dense(np.float32, "item_counts.entries", may_be_empty=True)),
        "pair_counts": ("pair_counts", Sparse("pairs", "environments")),
        "set_aside": ("vetoed", Dense(bool, "pair_counts.entries")),
        "tests": ("tests", _TESTS),
    },
    sizes={"two": 2, "verdicts": len(Verdict), "causes": len(Cause), "occasions": len(Occasion)},
)


class _Unsold:
    def write(self, name: str, value: Vocabulary) -> Contents:
        return {name: value.ids, f"{name}.labels": value.labels}

    def read(self, name: str, contents: Contents, sizes: Sizes) -> Vocabulary:
        ids, key = Names("unsold").read(name, contents, sizes), f"{name}.labels"
        sizes["sold_and_unsold"] = sizes["nodes"] + len(ids)
        return Vocabulary(ids, None if contents[key] is None else Names("unsold").read(key, contents, sizes))


def _checked_categories(unsold: Vocabulary, levels: tuple[Level, ...]) -> Categories:
    if any(level.category_of[: len(level.category_of) - len(unsold)].min() < 0 for level in levels):
        raise ValueError("an item that sold has no category")
    return Categories(levels=levels, unsold=unsold)


_LEVEL = Record(
    Level,
    {
        "column": ("column", Plain(str)),
        "graph": ("graph", Nested(_GRAPH, "categories")),
        "named": ("named", Dense(bool, "categories")),
        "category_of": ("category_of", Dense(np.int32, "sold_and_unsold", into="categories", least=-1)),
        "met": ("met", Sparse("categories", "categories")),
    },
)
_CATEGORIES = Record(
    _checked_categories, {"unsold": ("unsold", _Unsold()), "levels": ("levels", Several(_LEVEL))}, optional=True
)
_PAGE_COUNTS = Record(
    PageCounts,
    {
        "met": ("met", Sparse("nodes", "nodes")),
        "companions": ("companions", Dense(np.float32, "nodes")),
        "recency": ("recency", Dense(np.float32, "nodes")),
    },
    optional=True,
)


def _from_format_2(contents: Contents) -> Contents:
    """Every campaign was then found in an environment."""
    causes = np.full(np.shape(contents.get("tests.campaigns.pairs", ())), Cause.ENVIRONMENT, np.uint8)
    return dict.fromkeys(["tests.occasions", "bundles", "pages", "categories"], False) | {
        "tests.campaigns.cause": causes,
        "tests.anonymous": np.zeros(0, np.int32),
    }


SCHEMA = Schema(
    BasketModel,
    {
        **_GRAPH.members,
        "ranker": ("ranker", _RANKER),
        "contrast": ("changes", _CHANGES),
        "bundles": ("bundles", _BUNDLES),
        "pages": ("page_counts", _PAGE_COUNTS),
        "categories": ("categories", _CATEGORIES),
    },
    sizes={**_GRAPH.sizes, "kinds_of_change": len(Change), "largest_bundle": LARGEST},
    migrations={
        1: lambda _: UNNAMED | {"tests": False, "ranker": False, "contrast": False},
        2: _from_format_2,
    },
)
