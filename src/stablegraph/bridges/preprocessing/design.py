"""The standardised features that every fit and test works on."""

from dataclasses import dataclass

import numpy as np

from stablegraph.data.arrays import Array, take_runs


@dataclass(frozen=True, eq=False)
class Design:
    """Each variable is a block of orthogonal features, centred inside every environment.

    Variables are in the order of their group's name and their own, and rows in an order drawn from their
    contents and the seed. So nothing that follows depends on how the input was sorted.
    """

    values: Array  # float32, rows by features; 0 for an empty cell
    starts: Array  # where each variable's features start
    names: tuple[str, ...]
    group_of: Array  # rising, one per variable
    signed: Array  # per variable: False for text of three or more levels, which has no direction
    empty: Array | None  # variables by rows, if any cell is empty
    hidden: Array  # per variable: the variance that its zeros would hide, were they amounts below a limit
    varies: Array  # variables by environments: whether it takes two values there
    environment_of: Array  # one per row
    adjusted: int  # the degrees of freedom that the covariates took

    @property
    def group_sizes(self) -> Array:
        return np.bincount(self.group_of)

    @property
    def pair_count(self) -> int:
        """How many pairs of variables join two groups."""
        return int(len(self.names) ** 2 - (self.group_sizes**2).sum()) // 2

    def features_of(self, variables: Array) -> Array:
        return take_runs(self.starts, variables)[1]


def centred(values: Array, environment_of: Array) -> Array:
    """The values less the mean of their environment."""
    means = np.bincount(environment_of, values) / np.maximum(np.bincount(environment_of), 1)
    return np.asarray(values - means[environment_of])
