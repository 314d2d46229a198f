"""From p-values to q-values, for baskets and bridges alike."""

import numpy as np

from stablegraph.data.arrays import Array


def benjamini_hochberg(p_values: Array, tests: int) -> Array:
    """Adjusted p-values, where the tests that are not listed count as 1."""
    order = np.argsort(p_values)
    return step_up(order, p_values[order] * tests, tests)


def step_up(order: Array, false: Array, tests: int) -> Array:
    """Each row's q-value: the lowest expected share of false discoveries in any list that includes it.

    A list is the first n rows of `order`, and `false[n - 1]` of them are expected to be false.
    """
    lengths = np.minimum(np.arange(1, len(order) + 1), tests)  # pairs too rare to test may be listed too, at p = 1
    shares = np.minimum(false / lengths, 1)
    result = np.empty(len(order))
    result[order] = np.minimum.accumulate(shares[::-1])[::-1]
    return result
