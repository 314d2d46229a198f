"""The members of a basket model's file."""

import numpy as np

from stablegraph.model.basket_changes import Changes
from stablegraph.model.baskets import BasketModel
from stablegraph.model.change import Change
from stablegraph.model.pair_tests import Campaigns, PairTests, Verdict
from stablegraph.model.schema.common import COMMON, UNNAMED
from stablegraph.model.schema.members import Dense, Names, Record, Schema, Sparse
from stablegraph.model.schema.ranker import RANKER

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

SCHEMA = Schema(
    BasketModel,
    {
        **COMMON,
        "item_counts": ("item_counts", Sparse("nodes", "environments")),
        "item_shares": ("item_shares", Dense(np.float32, "item_counts.entries", may_be_empty=True)),
        "pair_counts": ("pair_counts", Sparse("pairs", "environments")),
        "set_aside": ("vetoed", Dense(bool, "pair_counts.entries")),
        "tests": ("tests", _TESTS),
        "ranker": ("ranker", RANKER),
        "contrast": ("changes", _CHANGES),
    },
    sizes={"two": 2, "verdicts": len(Verdict), "kinds_of_change": len(Change)},
    migrations={1: lambda _: UNNAMED | {"tests": False, "ranker": False, "contrast": False}, 2: lambda _: {}},
)
