import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from threadpoolctl import threadpool_info

import stablegraph as sg
from stablegraph.baskets.counting.regression import regress_block
from stablegraph.baskets.learners import ease
from stablegraph.data.arrays import SparseRows
from stablegraph.runtime.blas import one_blas_thread
from tests.baskets import oracles
from tests.sample_baskets import baskets_of, dense_weights, random_shop


@pytest.mark.parametrize(("seed", "environments"), [(0, 1), (1, 2), (2, 3), (3, 7), (4, 12)])
def test_stable_is_its_formula_with_bundles_to_veto(seed, environments):
    matrix, environment_of = random_shop(seed, 1500, environments=environments)
    random = np.random.default_rng(seed)
    matrix[:, :4] = random.random((1500, 4)) < 0.05
    matrix[:, 4] |= ~matrix.any(axis=1)
    matrix[(environment_of == 0) & (random.random(1500) < 0.3), :2] = True
    matrix[(environment_of < 2) & (random.random(1500) < 0.3), 2:4] = True
    graph = sg.learn(baskets_of(matrix, environment_of))
    assert graph.model.vetoed.any() == (environments > 1)
    assert_allclose(dense_weights(graph), oracles.stable(matrix, environment_of)[0], atol=1e-3)


def test_stable_is_its_formula_where_items_are_in_few_environments():
    matrix, environment_of = random_shop(5, 900, environments=40)
    matrix[environment_of > 5, :5] = False
    matrix[:, 5] |= ~matrix.any(axis=1)
    graph = sg.learn(baskets_of(matrix, environment_of), sg.Stable(ridge=0.1))
    assert_allclose(dense_weights(graph), oracles.stable(matrix, environment_of, ridge=0.1)[0], atol=1e-3)


def test_stable_counts_the_deficit_of_common_items_that_never_meet():
    matrix, environment_of = random_shop(6, 1500, items=12)
    first, second = np.argsort(-matrix.sum(axis=0))[:2]
    matrix[matrix[:, first], second] = False
    weights = dense_weights(sg.learn(baskets_of(matrix, environment_of)))
    assert_allclose(weights, oracles.stable(matrix, environment_of)[0], atol=3e-3)
    assert weights[first, second] < -0.1


def test_stable_regresses_each_item_on_its_strongest_neighbours():
    matrix, environment_of = random_shop(6, 1500, items=12)
    graph = sg.learn(baskets_of(matrix, environment_of), sg.Stable(neighbours=5))
    assert_allclose(dense_weights(graph), oracles.stable(matrix, environment_of, neighbours=5)[0], atol=3e-3)


@pytest.mark.parametrize("seed", range(2))
def test_stable_chooses_its_neighbours_from_the_shortlist(seed):
    matrix, environment_of = random_shop(seed, 3000, items=60, environments=2)
    matrix[:, :45] = np.random.default_rng(seed).random((3000, 45)) < np.where(environment_of, 0.3, 0.02)[:, None]
    matrix[:, -1] |= ~matrix.any(axis=1)
    weights = dense_weights(sg.learn(baskets_of(matrix, environment_of), sg.Stable(neighbours=2)))
    assert_allclose(weights, oracles.stable(matrix, environment_of, neighbours=2, shortlists=True)[0], atol=3e-3)
    assert np.abs(weights - oracles.stable(matrix, environment_of, neighbours=2)[0]).max() > 0.01


def test_a_regression_with_no_minimum_gets_a_larger_ridge():
    """Items 0 and 1 covary by more than their variances allow, as they can once the weak covariances are left out."""
    covariances = SparseRows.from_scipy(csr_array(np.array([[0, 0], [12, 0]], np.float32)))
    sides = SparseRows.from_scipy(csr_array(np.array([[3, -1]], np.float32)))
    solved = regress_block((covariances, np.full(2, 10, np.float32)), sides)
    assert_allclose(solved.data, np.linalg.solve([[15, 12], [12, 15]], [3, -1]), rtol=1e-3)


@pytest.mark.parametrize("in_env", [None, 1])
def test_stable_scores_a_basket_by_its_links_and_popularity(in_env):
    matrix, environment_of = random_shop(7, 2000)
    b, shares = oracles.stable(matrix, environment_of)
    popularity = shares.mean(axis=0) if in_env is None else shares[in_env]
    expected = np.isin(range(14), [2, 9]) @ b + popularity - popularity @ b
    ranking = sg.learn(baskets_of(matrix, environment_of)).recommend(["i002", "i009"], 20, in_env=in_env and "e1")
    assert len(ranking) == 12
    assert_allclose(ranking["score"], [expected[int(item[1:])] for item in ranking["item"]], atol=2e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("learner", "formula"),
    [
        (sg.Cooccurrence(), oracles.cooccurrence),
        (sg.Cosine(), oracles.cosine),
        (sg.Swing(), oracles.swing),
        (sg.Swing(alpha=3, size_penalty=0.3), lambda matrix: oracles.swing(matrix, 3, 0.3)),
        (sg.EASE(ridge=5), lambda matrix: oracles.ease(matrix, 5)),
    ],
)
def test_a_baseline_is_its_formula(learner, formula, seed):
    matrix, environment_of = random_shop(seed, 70, items=9)
    assert_allclose(dense_weights(learner.fit(baskets_of(matrix, environment_of))), formula(matrix), 1e-5, 1e-7)


@pytest.mark.parametrize(("ridge", "precision"), [(100, np.float32), (0.001, np.float64)])
def test_ease_takes_single_precision_only_where_it_stays_accurate(ridge, precision):
    matrix = np.random.default_rng(0).random((400, 600)) < 0.05  # more items than baskets, so XᵀX is singular
    baskets, formula = baskets_of(matrix), oracles.ease(matrix, ridge, step=50)
    assert ease._inverse_gram(baskets, ridge).dtype == precision
    assert_allclose(dense_weights(sg.EASE(ridge=ridge).fit(baskets))[:, ::50], formula[:, ::50], 1e-5, 1e-6)


def test_ease_keeps_exactly_its_neighbours_among_ties_and_no_zero():
    block = np.array([[1, -3, 1, 1], [0, 0, 2, 0], [4, -1, 2, -3]], np.float32)
    kept = ease._largest(block, 2)
    assert kept.to_scipy(4).toarray().tolist() == [[1, -3, 0, 0], [0, 0, 2, 0], [4, 0, 0, -3]]
    assert len(kept.data) == 5


def test_a_link_that_only_one_end_keeps_has_its_full_weight():
    matrix, _ = random_shop(0)
    full = oracles.cosine(matrix)
    kept = full >= np.sort(full, axis=1)[:, [-2]]
    assert (kept != kept.T).any()
    assert_allclose(dense_weights(sg.Cosine(neighbours=2).fit(baskets_of(matrix))), full * (kept | kept.T), 1e-5)


def test_swing_reports_its_cap_and_leaves_rarer_items_exact():
    matrix = np.random.default_rng(0).random((90, 6)) < np.linspace(0.2, 0.7, 6)
    cap = int(np.sort(matrix.sum(axis=0))[1])
    with pytest.warns(sg.InputWarning, match=f"sampled {cap} baskets"):
        graph = sg.Swing(cap=cap).fit(baskets_of(matrix))
    rare, exact, weights = matrix.sum(axis=0) <= cap, oracles.swing(matrix), dense_weights(graph)
    assert_allclose(weights[rare], exact[rare], 1e-5)
    assert weights[np.ix_(~rare, ~rare)].sum() < exact[np.ix_(~rare, ~rare)].sum()
    assert "sampled" in str(graph.account)


def test_ease_refuses_a_large_catalogue_before_allocating(monkeypatch):
    monkeypatch.setattr(ease, "_inverse_gram", None)
    baskets = sg.read_baskets([[str(i), str(i + 1)] for i in range(ease.MOST_ITEMS)], layout="list")
    with pytest.raises(sg.InputError, match=r"3\.2 GB for 20,001 items"):
        sg.learn(baskets, sg.EASE())


def test_ease_keeps_to_the_limit_on_blas_that_another_call_holds(monkeypatch):
    seen = []

    def noting_threads(matrix, **options):
        seen.extend(library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas")
        return scipy.linalg.lapack.dpotrf(matrix, **options)

    monkeypatch.setattr(scipy.linalg, "get_lapack_funcs", lambda *_: (noting_threads, scipy.linalg.lapack.dpotri))
    with one_blas_thread():
        sg.learn(baskets_of(*random_shop(0)), sg.EASE(), threads=2)
    assert set(seen) == {1}
