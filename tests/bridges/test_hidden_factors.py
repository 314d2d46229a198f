"""The background of hidden factors, and each guard against a table that only looks as if it had one."""

import numpy as np
import pytest

from stablegraph.bridges.inference import hidden_factors
from stablegraph.bridges.inference.low_rank import ScoreTable
from stablegraph.data.pairs import NamedPair
from tests.bridges.tables import findings_for, fit_table, reported, table_of, text, weights_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
OWN = {(f"a{at}", f"b{at}") for at in range(8)}


def confounded(rows=1000, width=20, factors=2, groups=2, seed=0):
    random = np.random.default_rng(seed)
    values = random.normal(size=(groups, rows, width))
    values[1, :, :8] += 0.4 * values[0, :, :8]
    return values + random.normal(size=(rows, factors)) @ random.normal(0, 0.7, (groups, factors, width))


def factors_seen(*groups):
    return findings_for(table_of(*groups), seeks_factors=True).factors_seen


def test_the_background_is_the_low_rank_part_of_the_table():
    random = np.random.default_rng(0)
    loadings = random.normal(0, 1.5, (60, 2))
    noise = np.triu(random.normal(size=(60, 60)) + 15 * (random.random((60, 60)) < 0.02))
    table = ScoreTable(loadings @ loadings.T + noise + noise.T, np.eye(60), np.arange(60) // 20)
    fitted = table.fit(2)
    assert np.std((fitted @ fitted.T - loadings @ loadings.T)[table.known]) < 0.45


@pytest.mark.parametrize("groups", [2, 4])
def test_factors_make_no_links_and_the_pairs_that_they_set_aside_can_be_seen(groups):
    table = table_of(*confounded(groups=groups))
    graph = fit_table(table, fdr=0.05)
    as_they_stand = set(weights_of(fit_table(table, fdr=0.05, factors=0)))
    assert len(weights_of(graph).keys() ^ OWN) <= 1 < 15 < len(as_they_stand - OWN)

    misses = graph.table("misses").to_pandas().query("beyond_factors == False")
    assert set(zip(misses.source, misses.target, strict=True)) == as_they_stand - weights_of(graph).keys()
    assert "shows 2 hidden factors" in str(graph.account)
    assert f"accounts for {len(misses)} pairs" in str(graph.account)
    assert graph.explain(misses.source[0], misses.target[0]).verdict.startswith("No link beyond hidden factors")


def test_it_goes_with_sites_holes_text_and_listed_pairs():
    first, second = confounded(2000)
    site = np.arange(2000) % 3
    words = text("a_text", np.array(list("xyz"))[np.digitize(first[:, 19], [-0.5, 0.5])])
    first[np.random.default_rng(0).random(first.shape) < 0.05] = np.nan
    table = table_of(first[:, :19] + site[:, None], second, site=site, extra=[words])
    assert len(weights_of(fit_table(table, fdr=0.05)).keys() ^ OWN) <= 1
    pairs = [NamedPair(pair) for pair in weights_of(fit_table(table, fdr=0.05, factors=0))]
    assert len(fit_table(table, pairs).links(fdr=0.01)) == pytest.approx(8, abs=2) != len(pairs)


def test_variables_beyond_those_that_are_fitted_get_their_loadings(monkeypatch):
    monkeypatch.setattr(hidden_factors, "_MOST_FITTED", 40)
    assert len(reported(table_of(*confounded(3000, 30)), 0.05, seeks_factors=True) ^ OWN) <= 2


def test_it_is_off_for_the_other_questions():
    table = table_of(*confounded())
    for question in ({"within": True}, {"given": "none"}, {"given": "a"}):
        assert weights_of(fit_table(table, **question)) == weights_of(fit_table(table, factors=0, **question))


def test_the_links_of_a_hub_are_no_factor(with_and_without):
    first, second = np.random.default_rng(0).normal(size=(2, 1000, 30))
    first[:, 1:12] += first[:, :1]
    second[:, :20] += 0.4 * first[:, :1]
    first[:, 15:25] += second[:, 29:]
    kept, off = with_and_without(
        lambda: factors_seen(first, second), hidden_factors, "is_hub", lambda loadings, _: np.zeros(len(loadings), bool)
    )
    assert kept == 0 < off


def test_causes_of_the_same_outcomes_are_no_factor(with_and_without):
    first, second = np.random.default_rng(0).normal(size=(2, 500, 30))
    first[:, :5] += 0.6 * first[:, 29:]
    second[:, :10] += 0.3 * first[:, :5].sum(axis=1, keepdims=True)
    kept, off = with_and_without(lambda: factors_seen(first, second), hidden_factors, "_MOST_NOISE", np.inf)
    assert kept == 0 < off


def test_factors_inside_each_group_are_no_background():
    random = np.random.default_rng(0)
    first, second = random.normal(size=(2, 60, 80)) + random.normal(size=(2, 60, 3)) @ random.normal(size=(2, 3, 80))
    second[:, :8] += 2 * first[:, :8] - 2 * first[:, 8:16]
    table = table_of(first, second)
    assert reported(table, seeks_factors=True) == reported(table) != set()


def test_a_dense_network_is_no_factor():
    random = np.random.default_rng(0)
    precision = -np.triu(random.uniform(0.05, 0.2, (16, 16)) * (random.random((16, 16)) < 0.5), 1)
    precision += precision.T
    precision += np.eye(16) * (0.1 - np.linalg.eigvalsh(precision).min())
    groups = np.hsplit(random.multivariate_normal(np.zeros(16), np.linalg.inv(precision), 2000), 2)

    def free_of_charge():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(hidden_factors, "_MARGIN", 0)
            patch.setattr(hidden_factors, "_PRICE", 0)
            return factors_seen(*groups)

    assert factors_seen(*groups) == 0 < free_of_charge()


def test_a_pair_must_stand_out_from_the_error_of_the_background_too(with_and_without):
    tables = [table_of(*confounded(400, 16, factors=3, seed=seed)) for seed in range(8)]

    def false_links():
        return sum(len(reported(table, 0.2, seeks_factors=True) - OWN) for table in tables)

    kept, without = with_and_without(false_links, hidden_factors.Background, "_leverages", lambda *_: 0)
    assert kept < without
