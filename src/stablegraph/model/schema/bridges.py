"""The members of a bridge model's file."""

import numpy as np

from stablegraph.model.bridges import BridgeModel
from stablegraph.model.schema.common import COMMON
from stablegraph.model.schema.members import Dense, Names, Schema

SCHEMA = Schema(
    BridgeModel,
    {
        **COMMON,
        "groups": ("groups", Names("groups")),
        "group_of": ("group_of", Dense(np.int32, "nodes", into="groups")),
        "frequency": ("frequency", Dense(np.float64, "pairs")),
        "q_value": ("q_value", Dense(np.float64, "pairs")),
        "scores": ("scores", Dense(np.float32, "pairs environments")),
        "penalties": ("penalties", Dense(np.float64, "penalties")),
        "path": ("path", Dense(np.float32, "pairs penalties")),
    },
)
