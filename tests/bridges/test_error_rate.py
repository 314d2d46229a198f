import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from stablegraph.bridges.inference.error_rate import benjamini_hochberg, error_rates, p_value, q_values
from stablegraph.bridges.inference.partial import Partials
from stablegraph.bridges.network.path import Network, Path
from tests.bridges.tables import design_of, linked, table_of, text

NONE = np.zeros(0, int)


def rates(table):
    design = design_of(table)
    found = error_rates(Path(Network(design, "profile", np.arange(len(design.values))))).q_values
    return {(design.names[u], design.names[v]): rate for (u, v), rate in found.items()}


def reported(table, level=0.1):
    return {pair for pair, rate in rates(table).items() if rate <= level}


@given(st.lists(st.floats(0, 1), min_size=1), st.integers(0, 50))
def test_without_look_alikes_the_q_values_are_benjamini_hochberg(p_values, untested):
    expected = stats.false_discovery_control(p_values + [1] * untested)[: len(p_values)]
    p_values, tests = np.array(p_values), len(p_values) + untested
    np.testing.assert_allclose(benjamini_hochberg(p_values, tests), expected, atol=1e-12)
    np.testing.assert_allclose(q_values(p_values, 0 * p_values, tests), expected, atol=1e-12)


def test_risks_add_to_the_expected_false_share_and_a_toss_up_gets_no_free_ride():
    np.testing.assert_allclose(q_values(np.zeros(4), np.array([0, 0.3, 0, 0.5]), 100), [0, 0.1, 0, 1])


def test_the_test_is_the_t_test_of_a_regression():
    # Uniform noise keeps the products less dispersed than normal ones, so that nothing is discounted.
    first, second = np.random.default_rng(4).uniform(size=(2, 50, 3))
    second[:, 0] += 0.5 * first[:, 0]
    partials = Partials(design_of(table_of(first, second)), [(0, 3), (1, 4)])
    given = np.array([1, 4])
    assert partials.dispersion(partials.association((0, 3), given), given) == 1
    regressors = np.column_stack([first[:, 0], first[:, 1], second[:, 1], np.ones(50)])
    slopes, (squares,), *_ = np.linalg.lstsq(regressors, second[:, 0])
    t = slopes[0] / np.sqrt(squares / 46 * np.linalg.inv(regressors.T @ regressors)[0, 0])
    assert p_value(partials, (0, 3), given) == pytest.approx(2 * stats.t.sf(abs(t), 46), rel=0.02)


def test_a_text_variable_is_tested_as_in_the_analysis_of_variance():
    first, second = np.random.default_rng(1).uniform(size=(2, 90, 1))
    level = np.arange(90) % 3
    second[:, 0] += 0.15 * level
    design = design_of(table_of(first, second, extra=[text("a_text", np.array(list("xyz"))[level])]))
    expected = stats.f_oneway(*(second[level == each, 0] for each in range(3))).pvalue
    assert p_value(Partials(design, [(1, 2)]), (1, 2), NONE) == pytest.approx(expected, rel=0.02)


def test_the_conditioning_set_covers_every_other_link_and_spares_the_pair():
    links = [(0, 6), (0, 7), (1, 6), (2, 8), (3, 9)]
    given = set(Partials(design_of(table_of(*linked())), links).conditioning_set((0, 6), links))
    assert not given & {0, 6}
    assert all(given & set(link) for link in links[1:])


def test_one_wild_row_makes_no_link():
    first, second = linked()
    first[0, 5] = second[0, 5] = 1e6
    assert rates(table_of(first, second))["a5", "b5"] > 0.3


@pytest.mark.parametrize("holes", [0, 0.3])
def test_an_indirect_pair_is_no_link_even_if_the_variable_between_has_holes(holes):
    random = np.random.default_rng(0)
    first, second = random.normal(size=(2, 2000, 3))
    first[:, 1] += first[:, 0]
    second[:, 0] += first[:, 0]
    second[:, 1] += second[:, 0]
    first[random.random(2000) < holes, 0] = np.nan
    second[random.random(2000) < holes, 0] = np.nan
    assert reported(table_of(first, second), 0.02) == {("a0", "b0")}


def test_an_indirect_pair_is_no_link_even_if_the_variable_between_is_often_below_its_limit():
    first, second = np.random.default_rng(0).normal(size=(2, 1000, 3))
    first[:, 1] += first[:, 0]
    second[:, 0] += first[:, 0]
    first[:, 0] = np.maximum(first[:, 0], 0)
    assert reported(table_of(first, second), 0.02) == {("a0", "b0")}


def test_a_link_that_fits_two_copies_is_given_to_neither():
    first, second = linked()
    first[:, 5] = first[:, 0]
    assert reported(table_of(first, second), 0.02) == {("a1", "b1"), ("a2", "b2")}


def test_the_false_share_stays_under_the_level_and_the_level_steers():
    false, counts = [], np.zeros(2)
    for seed in range(20):
        first, second = np.random.default_rng(seed).normal(size=(2, 150, 15))
        first += 0.6 * first[:, ::-1]
        second[:, :8] += 0.3 * first[:, :8]
        found = rates(table_of(first, second))
        strict, loose = ({pair for pair, rate in found.items() if rate <= level} for level in (0.02, 0.2))
        false.append(len(loose - {(f"a{i}", f"b{i}") for i in range(8)}) / max(len(loose), 1))
        counts += len(strict), len(loose)
    assert np.mean(false) <= 0.2
    assert counts[1] > 1.4 * counts[0] > 0


def test_unrelated_groups_seldom_get_a_link():
    runs = [reported(table_of(*np.random.default_rng(seed).normal(size=(2, 30, 40)))) for seed in range(30)]
    assert sum(map(bool, runs)) <= 6
