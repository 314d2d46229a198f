from itertools import product

import numpy as np
import pytest
from scipy import stats

from stablegraph.baskets.evidence.pair_test import poisson_sum_tail
from stablegraph.data.false_discoveries import benjamini_hochberg


def exact_tail(observed, means, weights):
    """By listing every combination of counts."""
    counts = np.array(list(product(*(range(int(mean + 12 * mean**0.5 + 25)) for mean in means))))
    chances, sums = stats.poisson.pmf(counts, means).prod(axis=1), counts @ weights
    return chances[sums >= observed - 1e-9 if observed > means @ weights else sums <= observed + 1e-9].sum()


@pytest.mark.parametrize(
    ("mean", "count"), [(0.001, 3), (0.3, 6), (5, 20), (40, 75), (900, 1100), (40, 15), (12, 1), (9, 0)]
)
def test_one_class_gives_the_poisson_tail(mean, count):
    exact = stats.poisson.sf(count - 1, mean) if count > mean else stats.poisson.cdf(count, mean)
    assert poisson_sum_tail(0.4 * count, np.array([mean], float), np.array([0.4])) == pytest.approx(exact, rel=0.12)


@pytest.mark.parametrize("seed", range(25))
def test_a_mixture_is_near_its_exact_tail(seed):
    random = np.random.default_rng(seed)
    means, weights = 10 ** random.uniform(-3, 1.2, 3), np.array([0.65, 0.28, 0.05])
    observed = (random.poisson(means) + random.multinomial(random.integers(4, 12), [0.4, 0.4, 0.2])) @ weights
    assert 0.5 < poisson_sum_tail(observed, means, weights) / exact_tail(observed, means, weights) < 10


def test_one_small_basket_among_giant_orders_is_no_miracle():
    means, weights = np.array([0.002, 20.0]), np.array([0.65, 0.04])
    observed = 0.65 + 22 * 0.04
    assert poisson_sum_tail(observed, means, weights) > exact_tail(observed, means, weights) / 2


def test_q_values_are_those_of_benjamini_and_hochberg_over_all_pairs():
    p_values = np.random.default_rng(0).random(50) ** 8
    expected = stats.false_discovery_control(np.r_[p_values, np.ones(950)])[:50]
    np.testing.assert_allclose(benjamini_hochberg(p_values, 1000), expected)
