"""The members of a bridge model's file."""

import numpy as np

from stablegraph.model.bridge_evidence import ALL, Contrast, Evidence, Method, Procedure, Reason
from stablegraph.model.bridges import BridgeModel
from stablegraph.model.change import Change
from stablegraph.model.schema.common import COMMON, UNNAMED
from stablegraph.model.schema.members import Contents, Dense, Names, Plain, Record, Schema

_PER_PAIR = Dense(np.float32, "pairs")
_PRECISE = Dense(np.float64, "pairs")

_PROCEDURE = Record(
    Procedure,
    {
        "given": ("given", Plain(str)),
        "within": ("within", Plain(bool)),
        "method": ("method", Plain(int)),
        "release": ("release", Plain(str)),
        "factors": ("factors", Plain(int)),
        "factors_seen": ("factors_seen", Plain(int)),
        "vanishing": ("vanishing", Plain(int)),
        "ranked": ("ranked", Plain(int)),
        "limited": ("limited", Plain(int)),
        "subjects": ("subjects", Plain(int)),
        "tests": ("tests", Plain(int)),
        "detectable": ("detectable", Plain(float)),
        "associated": ("associated", Plain(float)),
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
        "beyond_factors": ("beyond_factors", Dense(np.int8, "pairs")),
        "only_held_fixed": ("only_held_fixed", Dense(np.bool_, "pairs")),
        "earlier_r": ("earlier_r", _PER_PAIR),
        "look_alikes": ("look_alikes", Dense(np.int64, "look_alikes two", into="pairs")),
        "unordered": ("unordered", Dense(np.bool_, "nodes")),
        "rare": ("rare", Dense(np.bool_, "nodes")),
        "axes": ("axes", Dense(np.float16, "nodes axes")),
        "overview": ("overview", Dense(np.int8, "layers every_pair")),
    },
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


def _from_format_1(contents: Contents) -> Contents:
    return UNNAMED | {"evidence": False, "contrast": False}


def _from_format_2(contents: Contents) -> Contents:
    """Those releases asked only for direct links across the groups."""
    pairs, nodes = len(contents["pairs"]), len(contents["ids"])
    if Plain(bool).read("evidence", contents, {}):
        mixed, saturated = (
            Plain(bool).read(f"evidence.procedure.{key}", contents, {}) for key in ("mixed", "saturated")
        )
        method, lacking = Method.MIXED if mixed else Method.SATURATED if saturated else Method.BLOCKING, {}
    else:
        method, lacking = Method.UNRECORDED, _no_evidence(contents)
    new = {
        "procedure.given": ALL,
        "procedure.within": False,
        "procedure.method": method,
        "procedure.release": "1.0.0" if method is Method.UNRECORDED else "1.1.0",
        "procedure.factors_seen": 0,
        "procedure.vanishing": 0,
        "procedure.associated": contents.get("evidence.procedure.detectable", np.nan),
        "beyond_factors": np.full(pairs, -1),
        "only_held_fixed": np.zeros(pairs, bool),
        "earlier_r": np.full(pairs, np.nan),
        "axes": np.zeros((nodes, 0)),
    }
    return {f"evidence.{name}": member for name, member in (lacking | new).items()}


def _no_evidence(contents: Contents) -> Contents:
    """Release 1.0 knew of a pair only whether it was a link, and its weights along the path."""
    pairs, nodes, path = contents["pairs"], len(contents["ids"]), contents["path"]
    sources = np.repeat(np.arange(nodes), np.diff(contents["weights.starts"]))
    linked = np.isin(pairs, sources * nodes + contents["weights.columns"])
    largest = path[np.arange(len(pairs)), np.abs(path).argmax(axis=1)]
    unknown = ("correlation", "p_value", "partial_r", "low", "high", "heterogeneity")
    return {
        **{f"procedure.{count}": 0 for count in ("factors", "ranked", "limited", "subjects", "tests")},
        **dict.fromkeys(unknown, np.full(len(pairs), np.nan)),
        **dict.fromkeys(("unordered", "rare"), np.zeros(nodes, bool)),
        "procedure.detectable": np.nan,
        "verdict": np.where(linked, Reason.LINK, Reason.PENALISED).astype(np.uint8),
        "association": np.where(largest == 0, np.nan, largest),
        "given_all": np.zeros(len(pairs), bool),
        "rows": np.zeros(len(pairs), np.int64),
        "look_alikes": np.zeros((0, 2), np.int64),
        "overview": np.zeros((0, 0), np.int8),
    }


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
    migrations={1: _from_format_1, 2: _from_format_2},
)
