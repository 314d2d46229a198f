"""Each correction, on a table typed by hand that has the fault which it is there for."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

import stablegraph as sg
from stablegraph.baskets.evidence.pair_test import Buyers, habit, is_campaign, pair_test, poisson_sum_tail
from stablegraph.data.false_discoveries import benjamini_hochberg

SMALL, LARGE = 2, 400  # sizes of baskets


def everywhere(together, expected, repeats=0):
    """The same cell in six environments."""
    return [(environment, SMALL, together, expected, repeats) for environment in range(6)]


@pytest.mark.parametrize(("together", "expected"), [(9, 2.0), (40, 25.0), (2, 9.0)])
def test_with_one_size_of_basket_it_is_the_poisson_test_of_five_environments(together, expected):
    far_off = 1 if together > expected else 1000  # so that plain chance is not what decides
    result = pair_test(everywhere(together, expected), plain_expected=far_off)
    if together > expected:
        exact = stats.poisson.sf(5 * together - 1, 5 * expected * 1.02)
    else:
        exact = stats.poisson.cdf(5 * together, 5 * expected * 0.98)
    assert result.direction == np.sign(together - expected)
    assert result.p_value == pytest.approx(2 * exact, rel=0.1, abs=0)


def test_a_link_in_small_baskets_is_not_drowned_by_large_ones():
    assert pair_test([(0, SMALL, 20, 1.0), (0, LARGE, 100, 100.0)], plain_expected=30).p_value < 1e-6


@pytest.mark.parametrize("together", [1_015_000, 985_000])
def test_a_slight_flaw_in_chance_is_no_link_however_many_baskets_show_it(together):
    assert pair_test(everywhere(together, 1e6)).p_value == 1


def test_one_order_entered_twice_is_no_link():
    assert pair_test([(0, SMALL, 2, 0.001)]).p_value == 1
    assert pair_test([(0, SMALL, 3, 0.001)]).p_value < 1e-8


def test_three_baskets_are_three_though_the_repeats_are_fractions():
    cells = [(0, size, 1, 0.001, 1 / 3 + 1e-15) for size in (2, 3, 4)] + [(0, 6, 1, 0.001)]
    assert pair_test(cells).p_value < 1e-5


@pytest.mark.parametrize("together", [200, 0])
def test_one_environment_cannot_make_a_link(together):
    result = pair_test([*everywhere(50, 50.0), (6, SMALL, together, 100.0)])
    assert (result.p_value, result.left_out) == (1, 6)


def test_a_pair_that_only_one_of_several_environments_sells_has_no_link():
    assert pair_test([(0, SMALL, 50, 5.0)]).p_value < 1e-20
    assert pair_test([(0, SMALL, 50, 5.0)], several_environments=True).p_value == 1


def test_a_deficit_in_the_rest_does_not_pass_for_a_surplus():
    assert pair_test([*everywhere(20, 50.0), (6, SMALL, 900, 50.0)]).p_value == 1


def test_two_campaigns_cannot_make_a_link():
    cells = [*everywhere(10, 10.0), (6, SMALL, 200, 10.0), (7, SMALL, 200, 10.0)]
    assert pair_test(cells).p_value < 1e-20
    assert pair_test(cells, campaigns=[6, 7]).p_value == 1


@pytest.mark.parametrize(
    ("together", "customers", "expected", "campaign"),
    [
        (60, 60, 10.0, True),
        (60, 60, 50.0, False),  # large baskets account for it
        (60, 2, 10.0, False),  # two regulars do
        (600, 60, 100.0, True),  # a shop of few customers, most of whom took it up
    ],
)
def test_a_veto_is_a_campaign_only_beyond_large_baskets_and_regulars(together, customers, expected, campaign):
    assert is_campaign(together, customers, expected) == campaign


def test_a_link_never_contradicts_its_lift():
    assert pair_test([(0, SMALL, 40, 1.0), (0, LARGE, 50, 100.0)], plain_expected=20).p_value == 1


def test_one_customers_standing_order_is_no_link():
    assert pair_test(everywhere(12, 2.0)).p_value < 1e-20
    assert pair_test(everywhere(12, 2.0, repeats=10)).p_value == 1


def test_dropping_the_repeats_makes_no_negative_link():
    kept, dropped = (pair_test(everywhere(16, 20.0, repeats)).p_value for repeats in (0, 10))
    assert dropped == kept > 0.05


def test_customers_who_each_repeat_a_pair_are_as_much_noise_as_they_are_people():
    random, small = np.random.default_rng(0), 0
    for _ in range(200):
        people = random.poisson(20)  # each has five baskets with the pair
        table = [(0, SMALL, 5 * people, 100.0, 4)]
        small += pair_test(table, buyers=Buyers(same_buyer_pairs=(people - 1) * 5 * 4)).p_value < 0.05
    assert small <= 14


def test_a_second_standing_order_is_no_link_either():
    assert pair_test([(0, SMALL, 60, 0.001, 29)], buyers=Buyers(same_buyer_pairs=30 * 29)).p_value == 1


def test_repeats_that_a_shop_of_few_customers_has_by_accident_are_no_clumps():
    baskets = np.bincount(np.random.default_rng(0).integers(20, size=400))
    buyers = Buyers(same_buyer_pairs=(baskets * (baskets - 1)).sum(), concentration=1 / 20)
    assert pair_test([(0, SMALL, 400, 250.0)], buyers=buyers).clump < 1.5


def test_two_items_whose_regulars_differ_make_no_negative_link():
    assert pair_test(everywhere(5, 10.0)).p_value < 0.001
    assert pair_test(everywhere(5, 10.0), buyers=Buyers(habits=(2.0, 2.0))).p_value == 1


def test_an_item_that_one_customer_buys_alone_makes_no_negative_link():
    assert pair_test(everywhere(5, 10.0), buyers=Buyers(top_shares=(0.5, 0.0))).p_value == 1


def test_two_habits_multiply_to_the_clump_that_a_regular_would_add():
    """Of 100 customers with 40 visits each, ten buy one item 20 times, and everyone buys another at random."""
    loyal, casual = np.full(10, 20), np.random.default_rng(0).binomial(40, 0.5, 100)
    baskets, pairs = np.array([(each.sum(), (each * (each - 1)).sum()) for each in (loyal, casual)]).T
    habits = habit(baskets, pairs, 1 / 100, 4000)
    assert habits[0] ** 2 == pytest.approx(20 * 20 / 40, rel=0.3)
    assert habits[1] == 0


def test_errands_that_crowd_each_other_out_make_no_negative_link():
    assert pair_test(everywhere(50, 100.0), plain_expected=300).p_value == 1


def test_against_plain_chance_a_small_count_is_not_overrated():
    result = pair_test([(0, SMALL, 1, 100.0)], plain_expected=4)
    assert result.p_value >= 2 * stats.poisson.cdf(1, 4)


def test_clumps_count_against_plain_chance_too():
    cells, in_fives = everywhere(50, 200.0), Buyers(same_buyer_pairs=300 * 4)
    assert pair_test(cells, plain_expected=360).p_value < 0.01
    assert pair_test(cells, plain_expected=360, buyers=in_fives).p_value > 0.1


@pytest.mark.parametrize("cell", [(0, 1, 3, 1.0), (0, 5, 3, 0.0), (0, 5, -1, 1.0), (0, 5, 3, 1.0, 4), (-1, 5, 3, 1.0)])
def test_a_senseless_cell_is_refused(cell):
    with pytest.raises(sg.InputError, match="The cell"):
        pair_test([cell])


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


def test_at_the_mean_the_tail_is_one_half():
    assert poisson_sum_tail(4.0, np.array([10.0]), np.array([0.4])) == 0.5


def test_a_count_far_past_a_tiny_chance_does_not_overflow():
    assert poisson_sum_tail(3000.0, np.array([1e-9, 5.0]), np.array([0.65, 0.01])) < 1e-100


def test_q_values_are_those_of_benjamini_and_hochberg_over_all_pairs():
    p_values = np.random.default_rng(0).random(50) ** 8
    expected = stats.false_discovery_control(np.r_[p_values, np.ones(950)])[:50]
    np.testing.assert_allclose(benjamini_hochberg(p_values, 1000), expected)
