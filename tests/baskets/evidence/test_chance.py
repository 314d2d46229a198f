"""Chance and p-values against tables drawn at random with the same basket sizes and item counts."""

import numpy as np
import pytest

import stablegraph as sg
from stablegraph.baskets.counting.incidence import Incidence
from stablegraph.baskets.evidence import chance, verdicts
from stablegraph.baskets.evidence.pair_test import CLASS_OF, CLASS_WEIGHTS, CLASSES
from tests.sample_baskets import baskets_of


def permuted(matrix, strata, draws, random):
    """Swaps of an item between two baskets of a stratum keep both margins. Each draw is its own chain."""
    tables, chain = np.repeat(matrix[None], draws, axis=0), np.arange(draws)
    members = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    for _ in range(12 * len(matrix)):
        rows = members[random.integers(len(members))]
        one, other = random.choice(rows, (2, draws))
        first, second = tables[chain, one], tables[chain, other]
        give, take = ((only * random.random(only.shape)).argmax(axis=1) for only in (first & ~second, second & ~first))
        able = (first & ~second)[chain, give] & (second & ~first)[chain, take]
        for row, out, into in ((one, give, take), (other, take, give)):
            tables[chain[able], row[able], out[able]], tables[chain[able], row[able], into[able]] = False, True
    return tables


def small_shop(random, baskets, sizes):
    popularity = np.geomspace(1, 8, 16)
    matrix = np.zeros((baskets, 16), bool)
    for row, size in zip(matrix, random.choice(sizes, baskets), strict=True):
        row[random.choice(16, size, replace=False, p=popularity / popularity.sum())] = True
    return matrix


def expected_counts(graph):
    links, expected = graph.links(), np.zeros((16, 16))
    for link in links:
        expected[int(link["source"][1:]), int(link["target"][1:])] = link["expected"]
    return expected


@pytest.mark.parametrize(("environments", "tolerance"), [(1, 0.04), (12, 0.07)], ids=["thick", "thin"])
def test_expected_is_the_mean_over_permutations(environments, tolerance):
    random = np.random.default_rng(0)
    matrix, environment_of = (
        small_shop(random, 144, [3, 3, 6] if environments == 1 else [4]),
        np.arange(144) % environments,
    )
    tables = permuted(matrix, environment_of * 99 + matrix.sum(axis=1), 300, random).astype(np.float32)
    mean, ours = (
        (tables.mT @ tables).mean(axis=0),
        expected_counts(sg.learn(baskets_of(matrix, environment_of), sg.Cosine())),
    )
    common = (ours > 0) & (mean > 5)
    assert common.sum() > 30
    assert np.abs(ours[common] / mean[common] - 1).mean() < tolerance
    assert ours[common].sum() == pytest.approx(mean[common].sum(), rel=0.02)


@pytest.mark.parametrize("planted", [5, 7])
def test_the_p_value_is_no_smaller_than_the_permutation_tail(planted, monkeypatch):
    random = np.random.default_rng(planted)
    matrix = small_shop(random, 90, [2, 4])
    matrix[:planted] = np.arange(16) < 2
    seen, judge = [], verdicts.judge
    monkeypatch.setattr(verdicts, "judge", lambda results, *rest: seen.append(results) or judge(results, *rest))
    sg.learn(baskets_of(matrix), sg.Cosine())
    tables, weights = permuted(matrix, matrix.sum(axis=1), 1500, random), CLASS_WEIGHTS[CLASS_OF[matrix.sum(axis=1)]]
    checked = 0
    for result in seen[0][seen[0]["p_value"] < 1]:
        pair = list(divmod(result["pair"], 16))
        statistics, own = tables[:, :, pair].all(axis=2) @ weights, matrix[:, pair].all(axis=1) @ weights
        tail = np.mean(result["direction"] * (statistics - own) >= -1e-9)
        assert result["p_value"] >= 2 * tail - 0.003
        checked += 1
    assert checked
    assert seen[0]["p_value"][seen[0]["pair"] == 1] < 0.02


def companions(matrix, environment_of):
    """Each item's real number of companions, and the number that chance gives it."""
    expected = expected_counts(sg.learn(baskets_of(matrix, environment_of), sg.Cosine()))
    return matrix.T @ (matrix.sum(axis=1) - 1), (expected + expected.T).sum(axis=1)


@pytest.mark.parametrize(("environments", "tolerance"), [(1, 0.002), (100, 0.03)], ids=["thick", "thin"])
def test_chance_gives_every_item_its_real_number_of_companions(environments, tolerance):
    random = np.random.default_rng(0)
    large = random.random((3000, 1)) < 0.3
    # One item is in most baskets, one favours the small ones, and four favour the large.
    shares = np.where(large, [0.8, 0.05, *[0.7] * 4, *[0.4] * 10], [0.8, 0.5, *[0.02] * 4, *[0.15] * 10])
    real, by_chance = companions(random.random((3000, 16)) < shares, np.arange(3000) % environments)
    assert by_chance == pytest.approx(real, rel=tolerance)
    assert by_chance.sum() == pytest.approx(real.sum(), rel=0.002)


def test_a_pool_gives_each_of_its_strata_its_real_number_of_lines(monkeypatch):
    monkeypatch.setattr(chance, "_MOST_EXPANDED", 0)
    matrix = small_shop(np.random.default_rng(0), 300, [2, 3, 4, 5, 8, 10, 11, 14])
    strata = chance.Strata.of(Incidence.of(baskets_of(matrix, np.arange(300) % 20)), 20, 0)
    strengths, pools = chance.Chance.of(strata)
    odds = strengths.to_scipy(20 * CLASSES).toarray()[:, pools.strata // CLASSES * CLASSES + chance.POOL]
    odds = odds * pools.odds * pools.class_factors[:, pools.strata % CLASSES]
    assert pools.baskets * (odds / (1 + odds)).sum(axis=0) == pytest.approx(strata.lines[pools.strata], rel=0.1)


def test_a_link_is_not_explained_away_by_strata_of_a_few_baskets():
    """Each environment's only basket of two holds the pair, which is all that a stratum of its own could predict."""
    matrix = small_shop(np.random.default_rng(0), 1000, [4])
    matrix[:50] = np.arange(16) < 2
    matrix[50:200] = small_shop(np.random.default_rng(1), 150, [2])
    expected = expected_counts(sg.learn(baskets_of(matrix, np.r_[:50, 50 + np.arange(150) % 10, np.arange(800) % 60])))
    assert expected[0, 1] < 0.8 * matrix[:, :2].all(axis=1).sum()


def test_chance_is_the_same_whether_or_not_the_pools_are_expanded(monkeypatch):
    matrix = small_shop(np.random.default_rng(1), 300, [2, 3, 3, 3, 3, 5, 8])
    baskets = baskets_of(matrix, np.arange(300) % 4)
    expanded = expected_counts(sg.learn(baskets, sg.Cosine()))
    monkeypatch.setattr(chance, "_MOST_EXPANDED", 0)
    assert np.count_nonzero(expanded) > 100
    assert expected_counts(sg.learn(baskets, sg.Cosine())) == pytest.approx(expanded, rel=1e-5)
