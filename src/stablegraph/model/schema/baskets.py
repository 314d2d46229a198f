"""The members of a basket model's file."""

import numpy as np

from stablegraph.model.baskets import BasketModel
from stablegraph.model.schema.common import COMMON
from stablegraph.model.schema.members import Dense, Schema, Sparse

SCHEMA = Schema(
    BasketModel,
    {
        **COMMON,
        "item_counts": ("item_counts", Sparse("nodes", "environments")),
        "item_shares": ("item_shares", Dense(np.float32, "item_counts.entries", may_be_empty=True)),
        "pair_counts": ("pair_counts", Sparse("pairs", "environments")),
        "set_aside": ("vetoed", Dense(bool, "pair_counts.entries")),
    },
)
