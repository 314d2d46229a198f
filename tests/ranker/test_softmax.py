import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from stablegraph.baskets.ranker import softmax
from stablegraph.recommendation.ranker.features import Candidates


def choices(random, carts=400):
    items = np.tile(np.arange(6), (carts, 1))
    items[::3, 4:] = -1
    features = (random.normal(size=(3, carts, 6)) * [[[1]], [[20]], [[0.1]]] + 5).astype(np.float32)
    candidates = Candidates(items, features, np.c_[np.ones(carts), random.normal(2, size=carts)].astype(np.float32))
    noisy = candidates.scores(np.array([[1, -0.5], [0.05, 0], [0, 4]])) + random.gumbel(size=items.shape)
    return candidates, np.eye(6)[noisy.argmax(axis=1)]


@pytest.mark.parametrize("several", [False, True])
def test_it_finds_the_maximum_that_a_general_solver_finds(monkeypatch, several):
    monkeypatch.setattr(softmax, "_TOLERANCE", 1e-8)
    candidates, chosen = choices(np.random.default_rng(0))
    if several:
        chosen[::2, :2] += [0.25, 1.5]
    products = np.einsum("fqc,qk->qcfk", candidates.features, candidates.contexts).reshape(400, 6, 6).astype(float)

    def loss(weights):
        logs = log_softmax(np.where(candidates.items >= 0, products @ weights, -np.inf), axis=1)
        return -logs[chosen > 0] @ chosen[chosen > 0]

    best, ours = minimize(loss, np.zeros(6)), softmax.fit_softmax(candidates, chosen, ridge=1e-4).ravel()
    assert loss(ours) == pytest.approx(best.fun, abs=0.01)
    assert ours == pytest.approx(best.x, rel=0.02, abs=0.01)


def test_what_never_varies_gets_no_weight():
    candidates, chosen = choices(np.random.default_rng(1))
    candidates.features[1], candidates.contexts[:, 1] = np.arange(400)[:, None], 3
    weights = softmax.fit_softmax(candidates, chosen)
    assert (weights != 0).tolist() == [[True, False], [False, False], [True, False]]


def test_a_feature_that_gives_the_choice_away_keeps_a_finite_weight():
    candidates, chosen = choices(np.random.default_rng(2))
    candidates.features[0] = chosen
    weights = softmax.fit_softmax(candidates, chosen)
    assert np.isfinite(weights).all()
    assert np.array_equal(candidates.scores(weights).argmax(axis=1), chosen.argmax(axis=1))
