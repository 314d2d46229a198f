"""What a shop can sell today."""

from typing import NamedTuple

from stablegraph.data.arrays import Array
from stablegraph.data.vocabulary import Vocabulary


class Catalogue(NamedTuple):
    """The arrays have an entry for each item of a model."""

    items: Vocabulary  # the model's, under the catalogue's labels where it has them
    available: Array
    family_of: Array | None  # an item with no family is a family of its own
