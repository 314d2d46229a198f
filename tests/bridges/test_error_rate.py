import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from stablegraph.bridges.findings import by_error_rate
from stablegraph.bridges.inference.error_rate import q_values
from stablegraph.data.false_discoveries import benjamini_hochberg
from stablegraph.data.table import Column
from tests.bridges.tables import PLANTED, linked, rates, reported, scores_for, table_of


@given(st.lists(st.floats(0, 1), min_size=1), st.integers(0, 50))
def test_without_look_alikes_the_q_values_are_benjamini_hochberg(p_values, untested):
    expected = stats.false_discovery_control(p_values + [1] * untested)[: len(p_values)]
    p_values, tests = np.array(p_values), len(p_values) + untested
    np.testing.assert_allclose(benjamini_hochberg(p_values, tests), expected, atol=1e-12)
    np.testing.assert_allclose(q_values(p_values, 0 * p_values, tests), expected, atol=1e-12)


def test_risks_add_to_the_expected_false_share_and_a_toss_up_gets_no_free_ride():
    np.testing.assert_allclose(q_values(np.zeros(4), np.array([0, 0.3, 0, 0.5]), 100), [0, 0.1, 0, 1])


def test_one_wild_row_makes_no_link():
    first, second = linked()
    first[0, 5] = second[0, 5] = 1e6
    assert rates(table_of(first, second)).get(("a5", "b5"), 1) > 0.3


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


def test_codes_give_the_same_result_wherever_they_start():
    first, second = linked(300)
    genotypes = np.digitize(first, [0, 1]).astype(float)
    assert rates(table_of(genotypes, second)) == pytest.approx(rates(table_of(genotypes + 1, second)), rel=1e-3)


def test_skewed_counts_need_no_transform():
    counts = (np.random.default_rng(0).poisson(np.exp(2 + 2 * values)) for values in linked())
    assert reported(table_of(*counts), 0.02) == PLANTED


def test_five_carriers_are_enough_and_noise_covariates_change_little():
    random = np.random.default_rng(0)
    first, second = random.normal(size=(2, 108, 20))
    first[:, 0] = np.arange(108) < 5
    second[:, 0] += 10 * first[:, 0]
    noise = [Column(name, random.normal(size=108)) for name in "xy"]
    alone, adjusted = (rates(table_of(first, second, covariates=given))["a0", "b0"] for given in ([], noise))
    assert max(alone, adjusted) < 0.005


def test_rare_variables_that_meet_by_chance_are_no_link():
    runs = [reported(table_of(*np.random.default_rng(seed).random((2, 100, 30)) < 0.03)) for seed in range(8)]
    assert sum(map(bool, runs)) <= 2


def test_repeated_measures_make_no_links_once_the_subjects_are_named():
    random, subject = np.random.default_rng(0), np.repeat(np.arange(60), 4)
    first, second = random.normal(size=(2, 60, 12))[:, subject] + 0.4 * random.normal(size=(2, 240, 12))
    second[:, 0] += 0.5 * first[:, 0]
    assert len(reported(table_of(first, second))) > 5
    assert reported(table_of(first, second, subject=subject)) == {("a0", "b0")}


@pytest.mark.parametrize(("rows", "width", "mixed"), [(300, 20, False), (80, 100, True)])
def test_hidden_factors_are_not_taken_for_links(rows, width, mixed):
    random = np.random.default_rng(2)
    first, second = linked(rows, width)
    second[:, :3] += mixed * first[:, :3] * [1, 1, -1]
    factors = random.normal(size=(rows, 2)) @ random.normal(size=(2, 2, width))
    findings = by_error_rate(scores_for(table_of(first + factors[0], second + factors[1])), 0.05)
    found = {tuple(findings.partials.design.names[end] for end in pair) for pair in findings.links}
    assert findings.partials.mixed == mixed
    assert len(found & PLANTED) >= 2
    assert len(found - PLANTED) <= 1


def test_a_link_survives_a_similar_pair_that_is_linked_too():
    first, second = linked(150)
    first[:, 1] = first[:, 0] + 0.8 * first[:, 1]
    second[:, :2] = first[:, :2] + 0.5 * np.random.default_rng(0).normal(size=(150, 2))
    assert reported(table_of(first, second), 0.02) == PLANTED


def test_the_false_share_stays_under_the_level_and_the_level_steers():
    false, counts = [], np.zeros(2)
    for seed in range(12):
        first, second = np.random.default_rng(seed).normal(size=(2, 150, 15))
        first += 0.3 * first[:, ::-1]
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
