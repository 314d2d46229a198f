"""The tests of one pair, each beside an independent oracle."""

import numpy as np
import pytest
from scipy import stats

from stablegraph.bridges.inference import mixed
from stablegraph.bridges.inference.estimates import Estimate, widened
from stablegraph.bridges.inference.mixed import Mixed
from stablegraph.bridges.inference.partial import NOTHING, Partials
from stablegraph.bridges.learner import Bridges
from stablegraph.bridges.preprocessing.filling import filled
from tests.bridges.tables import linked, scores_for, table_of, text


def test_the_test_is_the_t_test_of_a_regression():
    first, second = np.random.default_rng(4).uniform(size=(2, 50, 3))
    second[:, 0] += 0.5 * first[:, 0]
    partials, given = Partials(scores_for(table_of(first, second))), np.array([1, 4])
    regressors = np.column_stack([first[:, 0], first[:, 1], second[:, 1], np.ones(50)])
    slopes, (squares,), *_ = np.linalg.lstsq(regressors, second[:, 0])
    t = slopes[0] / np.sqrt(squares / 46 * np.linalg.inv(regressors.T @ regressors)[0, 0])
    assert stats.chi2.sf(partials.quick((0, 3), given), 1) == pytest.approx(2 * stats.t.sf(abs(t), 46), rel=0.02)
    assert partials.test((0, 3), given).p_value == pytest.approx(2 * stats.t.sf(abs(t), 46), rel=0.02)


def test_a_text_variable_is_tested_as_in_the_analysis_of_variance():
    first, second = np.random.default_rng(1).uniform(size=(2, 90, 1))
    level = np.arange(90) % 3
    second[:, 0] += 0.15 * level
    scores = scores_for(table_of(first, second, extra=[text("a_text", np.array(list("xyz"))[level])]))
    expected = stats.f_oneway(*(second[level == each, 0] for each in range(3))).pvalue
    assert Partials(scores).test((1, 2), NOTHING).p_value == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(("carriers", "shared"), [(1, 1), (2, 2), (5, 2), (5, 3), (8, 5), (12, 6)])
def test_rare_variables_get_about_the_p_value_of_fishers_exact_test(carriers, shared):
    rows = np.arange(108)[:, None]
    first, second = rows < carriers, (rows >= carriers - shared) & (rows < 2 * carriers - shared)
    found = Partials(scores_for(table_of(first, second))).test((0, 1), NOTHING).p_value
    exact = stats.hypergeom.sf(shared - 1, 108, carriers, carriers)
    assert exact / 3 < found < 30 * exact


def test_the_conditioning_set_blocks_strong_links_and_spares_the_pair():
    links = dict.fromkeys([(0, 6), (0, 7), (1, 6), (2, 8), (3, 9)], 0.0)
    given = set(Partials(scores_for(table_of(*linked()))).conditioning_set((0, 6), links))
    assert not given & {0, 6}
    assert all(given & set(link) for link in list(links)[1:])


def test_the_mixed_model_is_generalised_least_squares_on_the_rows_that_hold_both(monkeypatch):
    monkeypatch.setattr(mixed, "_RIDGES", np.array([0.5, 0.5]))
    first, second = linked(30, 25)
    first[:4, 0] = np.nan
    scores = scores_for(table_of(first, second))
    columns, rows = scores.columns[:50].astype(float), ~scores.design.empty[0]
    others = np.delete(columns, [0, 25], axis=0)[:, rows]
    precision = np.linalg.inv(others.T @ others * 29 / 50 + 0.5 * np.eye(26))
    fixed = np.column_stack([np.ones(26), columns[7, rows]])
    precision -= precision @ fixed @ np.linalg.solve(fixed.T @ precision @ fixed, fixed.T @ precision)
    gram = columns[[0, 25]][:, rows] @ precision @ columns[[0, 25]][:, rows].T
    found = Mixed(scores).test((0, 25), np.array([7]))
    assert found.correlation == pytest.approx(gram[0, 1] / np.sqrt(gram[0, 0] * gram[1, 1]), abs=1e-4)


def test_filling_recovers_the_covariance_behind_a_detection_limit():
    covariance = np.array([[1, 0.7], [0.7, 1]])
    columns = np.random.default_rng(0).multivariate_normal([0, 0], covariance, 5000).T
    limits = {0: np.where(columns[0] < 0, 0, np.nan)}
    columns[0] = np.maximum(columns[0], 0)
    likely, lost = filled(columns, limits)
    np.testing.assert_allclose(np.cov(likely) + np.diag(lost), covariance, atol=0.06)


def test_a_link_has_its_partial_correlation_with_fishers_interval():
    first, second = np.random.default_rng(0).uniform(size=(2, 60, 3))
    second[:, 0] += first[:, 0] + first[:, 1]
    precision = np.linalg.inv(np.cov(np.hstack([first, second]).T))
    expected = -precision[0, 3] / np.sqrt(precision[0, 0] * precision[3, 3])
    (link,) = Bridges().fit(table_of(first, second), pairs=[("b0", "a0")]).links()
    assert link["partial_r"] == pytest.approx(expected, abs=1e-3)
    interval = np.tanh(np.arctanh(expected) + np.array([-1.96, 1.96]) / np.sqrt(60 - 3 - 4))
    assert [link["low"], link["high"]] == pytest.approx(interval, abs=1e-3)
    assert (link["rows"], link["q_value"]) == (60, link["p_value"])


@pytest.mark.parametrize("z", [3.1, 4.5, 9])
def test_the_interval_of_a_selected_pair_is_that_of_a_truncated_normal(z):
    low = widened(Estimate(z / 100, (z - 1.96) / 100, (z + 1.96) / 100), z, 3, 1e-4).low * 100
    beyond = stats.truncnorm.sf(z, 3 - low, np.inf, loc=low)
    assert (beyond == pytest.approx(0.025, abs=0.003)) if z > 4.2 else (low == pytest.approx(0, abs=1e-3))
