"""Which way bridges go."""

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.model.bridges import BridgeModel


def directions(model: BridgeModel, source: Array, target: Array, signs: Array) -> Array:
    """Each is positive or negative, or none for a link of text whose levels have no order."""
    directed = np.array(list(map(model.has_direction, source, target)), bool)
    return np.where(directed, np.where(signs > 0, "positive", "negative"), "none").astype(object)
