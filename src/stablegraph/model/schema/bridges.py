"""The members of a bridge model's file."""

import numpy as np

from stablegraph.model.bridges import BridgeModel, Contrast, Evidence, Procedure, Reason
from stablegraph.model.change import Change
from stablegraph.model.schema.common import COMMON, UNNAMED
from stablegraph.model.schema.members import Dense, Names, Plain, Record, Schema

_PER_PAIR = Dense(np.float32, "pairs")
_PRECISE = Dense(np.float64, "pairs")

_PROCEDURE = Record(
    Procedure,
    {
        "mixed": ("mixed", Plain(bool)),
        "saturated": ("saturated", Plain(bool)),
        "factors": ("factors", Plain(int)),
        "ranked": ("ranked", Plain(int)),
        "limited": ("limited", Plain(int)),
        "subjects": ("subjects", Plain(int)),
        "tests": ("tests", Plain(int)),
        "detectable": ("detectable", Plain(float)),
    },
)

_EVIDENCE = Record(
    Evidence,
    {
        "procedure": ("procedure", _PROCEDURE),
        "verdict": ("reason", Dense(np.uint8, "pairs", into="verdicts")),
        "correlation": ("correlation", _PER_PAIR),
        "association": ("association", _PER_PAIR),
        "p_value": ("p_value", _PRECISE),
        "partial_r": ("partial_r", _PER_PAIR),
        "low": ("low", _PER_PAIR),
        "high": ("high", _PER_PAIR),
        "given_all": ("given_all", Dense(np.bool_, "pairs")),
        "rows": ("rows", Dense(np.int64, "pairs")),
        "heterogeneity": ("heterogeneity", _PRECISE),
        "look_alikes": ("look_alikes", Dense(np.int64, "look_alikes two", into="pairs")),
        "unordered": ("unordered", Dense(np.bool_, "nodes")),
        "rare": ("rare", Dense(np.bool_, "nodes")),
        "overview": ("overview", Dense(np.int8, "layers every_pair")),
    },
    optional=True,
)

_CONTRAST = Record(
    Contrast,
    {
        "sides": ("sides", Names("two")),
        "sizes": ("sizes", Dense(np.int64, "two")),
        "partial_r": ("partial_r", Dense(np.float32, "pairs two")),
        "low": ("low", _PER_PAIR),
        "high": ("high", _PER_PAIR),
        "q_value": ("q_value", _PRECISE),
        "change": ("change", Dense(np.uint8, "pairs", into="kinds_of_change")),
        "margin": ("margin", Plain(float)),
    },
    optional=True,
)

SCHEMA = Schema(
    BridgeModel,
    {
        **COMMON,
        "groups": ("groups", Names("groups")),
        "group_of": ("group_of", Dense(np.int32, "nodes", into="groups")),
        "frequency": ("frequency", _PRECISE),
        "q_value": ("q_value", _PRECISE),
        "scores": ("scores", Dense(np.float32, "pairs environments")),
        "penalties": ("penalties", Dense(np.float64, "penalties")),
        "path": ("path", Dense(np.float32, "pairs penalties")),
        "evidence": ("evidence", _EVIDENCE),
        "contrast": ("contrast", _CONTRAST),
    },
    sizes={"two": 2, "verdicts": len(Reason), "kinds_of_change": len(Change)},
    migrations={1: lambda _: UNNAMED | {"evidence": False, "contrast": False}, 2: lambda _: {}},
)
