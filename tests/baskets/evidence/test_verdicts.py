from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import stablegraph as sg
from stablegraph.baskets.evidence import recording
from stablegraph.simulate.shop import ERRANDS, simulate_shop
from tests.sample_baskets import baskets_of, lines_of
from tests.support import shared

BASKETS, ITEMS = 9000, 60
STORE = np.arange(BASKETS) % 6


def independent(seed=0, rate=0.05):
    random = np.random.default_rng(seed)
    return random.random((BASKETS, ITEMS)) < rate, lambda share: random.random(BASKETS) < share


def passing(graph, fdr=0.05):
    return {(link["source"], link["target"], link["sign"]) for link in graph.links(fdr=fdr)}


@pytest.fixture(scope="module")
def shop():
    matrix, chance = independent()
    matrix[chance(0.02), 0:2] = True  # a lasting link
    matrix[chance(0.1) & (STORE == 2), 2:4] = True  # a bundle in one store
    matrix[STORE == 1, 4], matrix[STORE == 1, 5] = (chance(0.5)[STORE == 1] for _ in range(2))  # featured, apart
    matrix[:, 6] = matrix[:, 7] = chance(0.1) & (STORE == 3)  # sold in one store only
    matrix[:, 8] = chance(0.2)
    matrix[:, 9] = chance(0.25) & ~matrix[:, 8]  # never together
    matrix[:, 10:12] = False
    matrix[:2, 10:12] = matrix[2:8, 10] = matrix[8:14, 11] = True  # rare
    return matrix


@pytest.mark.parametrize("learner", [sg.Stable(), sg.Cosine(), sg.Swing(), sg.EASE()], ids=lambda each: each.name)
def test_every_method_passes_the_lasting_link_and_finds_the_campaign(shop, learner):
    graph = sg.learn(baskets_of(shop, STORE), learner)
    apart = {("i008", "i009", -1)} if learner.name in ("stable", "ease") else set()
    assert passing(graph) == {("i000", "i001", 1)} | apart
    [campaign] = graph.table("campaigns")
    assert (campaign["source"], campaign["target"], campaign["environment"]) == ("i002", "i003", "e2")
    assert campaign["together"] == shop[STORE == 2, 2:4].all(axis=1).sum() > 3 * campaign["expected"]


@pytest.mark.parametrize(
    ("pair", "opening"),
    [
        ((0, 1), "Holds. They met in"),
        ((2, 3), "A campaign in 'e2'. There they met"),
        ((4, 5), "Chance."),
        ((6, 7), "A local link in e3."),
        ((8, 9), "Holds, as a negative link"),
        ((10, 11), "Too little to judge. They met in 2 baskets"),
    ],
)
def test_explain_words_the_stored_verdict(shop, pair, opening):
    graph, names = sg.learn(baskets_of(shop, STORE)), [f"i{item:03}" for item in pair]
    answer = graph.explain(*names)
    assert answer.verdict.startswith(opening)
    assert answer.verdict == graph.explain(*names[::-1]).verdict
    assert ("No other environment sells enough" in answer.verdict) == (pair == (6, 7))
    assert answer.table["together"].sum() == shop[:, pair].all(axis=1).sum()
    assert list(answer.table["environment"][answer.table["note"] == "campaign"]) == ["e2"] * (pair == (2, 3))


def test_rivals_that_sometimes_meet_pass_as_a_negative_link():
    matrix, chance = independent(rate=0.08)
    matrix[:, 0] = chance(0.2)
    matrix[:, 1] = np.where(matrix[:, 0], chance(0.03), chance(0.25))
    graph = sg.learn(baskets_of(matrix, STORE))
    assert passing(graph) == {("i000", "i001", -1)}
    assert graph.explain("i000", "i001").verdict.startswith("Holds, as a negative link")


def test_the_figures_are_those_of_the_baskets(shop):
    links = sg.learn(baskets_of(shop, STORE)).links(fdr=0.05)
    [link] = links[links["sign"] > 0]
    both = shop[:, :2].all(axis=1).sum()
    assert (link["together"], link["environments"], link["customers"]) == (both, 6, None)
    assert link["confidence"] == pytest.approx(both / shop[:, 0].sum())
    assert link["reverse_confidence"] == pytest.approx(both / shop[:, 1].sum())
    assert link["lift"] == pytest.approx(both / link["expected"])


def test_a_link_that_passes_has_its_counts_whatever_the_budget(monkeypatch):
    matrix, chance = independent()
    matrix[:, :12] = chance(0.2)[:, None] & (np.random.default_rng(1).random((BASKETS, 12)) < 0.2)
    whole = sg.learn(baskets_of(matrix, STORE))
    expected = whole.links(fdr=0.05).to_pandas()
    for budget in ("_LINK_COUNTS", "_FREQUENT_COUNTS"):
        monkeypatch.setattr(recording, budget, 1)
    graph = sg.learn(baskets_of(matrix, STORE))
    for source, target, _ in passing(graph):
        table, both = graph.explain(source, target).table, matrix[:, [int(source[1:]), int(target[1:])]].all(axis=1)
        assert table["together"].tolist() == np.bincount(STORE, both).tolist()
        assert table["chance"] == pytest.approx(whole.explain(source, target).table["chance"])
    monkeypatch.setattr(recording, "_FOUND_COUNTS", 1)
    graph = sg.learn(baskets_of(matrix, STORE))
    assert (graph.model.locate(*graph.model.strongest(None, 0.05)[:2]) < 0).any()
    assert len(expected) > 15
    pd.testing.assert_frame_equal(graph.links(fdr=0.05).to_pandas(), expected)


@pytest.mark.parametrize("environments", [1, 6, 900])
@pytest.mark.filterwarnings("ignore:Environments of under 5")
def test_giant_orders_make_no_link(environments):
    matrix, _ = independent(rate=0.02)
    matrix[:, :10] = False
    matrix[:40] = np.random.default_rng(0).random((40, ITEMS)) < 0.85
    assert passing(sg.learn(baskets_of(matrix, np.arange(BASKETS) % environments), sg.Cosine())) == set()


def test_items_that_are_only_bought_on_quick_trips_make_no_link():
    random, quick = np.random.default_rng(0), np.arange(BASKETS) < 3000
    shares = np.where(np.arange(ITEMS) < 10, np.where(quick, 0.2, 0)[:, None], np.where(quick, 0, 0.3)[:, None])
    assert passing(sg.learn(baskets_of(random.random(shares.shape) < shares, STORE), sg.Cosine())) == set()


@pytest.mark.filterwarnings("ignore:Environments of under 5")
def test_small_stores_own_assortments_make_no_link_and_hide_none():
    random, store = np.random.default_rng(0), np.arange(BASKETS) % 900
    stocked = (random.random((900, 6)) < 0.3).repeat(10, axis=1)  # whole ranges, so ten items go together by store
    matrix = (random.random((BASKETS, ITEMS)) < 0.15) & stocked[store]
    matrix[random.random(BASKETS) < 0.02, ::59] = True
    assert len(passing(sg.learn(baskets_of(matrix)))) > 200
    assert passing(sg.learn(baskets_of(matrix, store))) == {("i000", "i059", 1)}


@pytest.mark.parametrize("regulars", [1, 2])
def test_a_standing_order_is_no_link(regulars):
    matrix, chance = independent()
    matrix[:120] = np.arange(ITEMS) < 3
    matrix[chance(0.015) & (np.arange(BASKETS) >= 120), 3:5] = True
    lines = lines_of(matrix, STORE).to_pandas()
    lines["customer"] = np.where(lines.basket < 120, lines.basket // 60 % regulars, 2 + lines.basket % 3001)
    assert len(passing(sg.learn(lines, env="env", only_named=True))) == 4
    graph = sg.learn(lines, env="env", customer="customer")
    [link] = graph.links(fdr=0.05)
    assert (link["source"], link["target"]) == ("i003", "i004")
    assert link["customers"] == lines.customer[lines.basket.isin(np.flatnonzero(matrix[:, 3:5].all(axis=1)))].nunique()
    assert ("one customer's" in graph.explain("i000", "i001").verdict) == (regulars == 1)


def test_a_regulars_habit_in_one_store_is_no_campaign():
    matrix, _ = independent(rate=0.03)
    habit = (STORE == 2) & (np.arange(BASKETS) < 600)
    matrix[habit, :2] = True
    lines = lines_of(matrix, STORE).to_pandas()
    lines["customer"] = np.where(habit[lines.basket], -1, lines.basket)
    assert len(sg.learn(lines, env="env", only_named=True).table("campaigns")) == 1
    assert len(sg.learn(lines, env="env", customer="customer").table("campaigns")) == 0


def test_a_pair_that_a_third_item_carries_is_no_direct_link():
    matrix, chance = independent()
    matrix[:, 0] = chance(0.1)
    for item in (1, 2):
        matrix[:, item] = matrix[:, 0] & chance(0.7) | chance(0.01)
    graph = sg.learn(baskets_of(matrix, STORE), sg.Cosine(neighbours=1))
    assert graph.explain("i001", "i002").verdict.startswith("No direct link")
    assert "both go with 'i000'" in graph.explain("i001", "i002").verdict


def test_online_retail_has_no_link_once_shuffled_and_no_verdict_against_its_weight():
    raw = pd.read_csv(shared("online_retail.csv.gz"), dtype=str).query("Quantity.str[0] != '-'")
    lines = pd.DataFrame({"basket": raw.InvoiceNo, "item": raw.StockCode, "env": raw.InvoiceDate.str[:7]})
    graph = sg.learn(lines, env="env")
    links = graph.links(fdr=0.05)
    assert len(links) > 5000
    assert ((links["lift"] > 1) == (links["sign"] > 0)).all()
    assert not graph.explain("85131D", "21790").verdict.startswith("Holds")
    sizes = np.log2(lines.groupby("basket")["item"].transform("size")).mul(3).astype(int)
    lines["item"] = lines.groupby([lines.env, sizes])["item"].transform(np.random.default_rng(0).permutation)
    assert len(sg.learn(lines, env="env").links(fdr=0.05)) <= 1


def test_an_item_lists_what_holds_and_names_its_campaigns(shop):
    graph = sg.learn(baskets_of(shop, STORE))
    assert "has 1 link. Only those that pass" in graph.explain("i000").verdict
    assert graph.explain("i000").table["verdict"][0] == "Holds"
    assert "1 campaign with i003 in 'e2'" in graph.explain("i002").verdict


@pytest.mark.parametrize("learner", [sg.Stable(), sg.Cosine()], ids=lambda each: each.name)
def test_unrelated_errands_make_no_link_of_either_sign(learner):
    found = {frozenset(link[:2]) for link in passing(sg.learn(simulate_shop(), learner, env="store"))}
    truth = {frozenset(pair) for errand in ERRANDS for pair in combinations(errand, 2)}
    assert truth <= found
    assert len(found - truth) <= 3


def test_regulars_with_tastes_of_their_own_make_no_negative_link():
    random, customer = np.random.default_rng(0), np.arange(BASKETS) // 150
    matrix = random.random((BASKETS, ITEMS)) < np.where(random.random((60, ITEMS)) < 0.12, 0.35, 0.008)[customer]
    lines = lines_of(matrix, STORE).to_pandas()
    assert len(passing(sg.learn(lines, env="env"))) > 100
    assert len(passing(sg.learn(lines.assign(customer=lines.basket // 150), env="env", customer="customer"))) <= 1


def test_items_too_rare_to_pass_do_not_count_as_tests():
    matrix, chance = independent()
    matrix[chance(0.006), :2] = True
    lines = lines_of(matrix, STORE).to_pandas()
    # Each new item is sold four times, but in one store only, and always alone.
    rare = pd.DataFrame({"basket": BASKETS + np.arange(2000), "item": np.arange(2000) // 4, "env": "e0"})
    graphs = (sg.learn(each, env="env") for each in (lines, pd.concat([lines, rare.astype({"item": str})])))
    without, with_rare = (graph.links(1, fdr=0.05)["q_value"][0] for graph in graphs)
    assert 1e-29 < with_rare < 2 * without


def test_a_count_near_a_tiny_chance_is_too_little_to_call_chance():
    matrix, _ = independent()
    matrix[:, :2] = False
    matrix[:60, 0] = matrix[59:200, 1] = True
    assert sg.learn(baskets_of(matrix, STORE), sg.Cosine()).explain("i000", "i001").verdict.startswith("Too little")


def test_nothing_passes_in_four_baskets():
    graph = sg.learn([list("abcdefghij"), list("klmnop"), list("qrstuv"), list("ak")], layout="list")
    assert not passing(graph, fdr=0.5)


@pytest.mark.parametrize(("baskets", "items"), [(100, 3000), (300, 500), (4000, 1000)])
def test_sparse_noise_has_no_link_and_no_change(baskets, items):
    random = np.random.default_rng(0)
    orders = np.repeat(np.arange(baskets), 8)
    lines = pd.DataFrame({"basket": orders, "item": random.integers(items, size=len(orders)), "half": orders % 2})
    graph = sg.learn(sg.read_baskets(lines, contrast="half"))
    assert not passing(graph)
    assert len(graph.table("changes")) == 0


def test_known_customers_and_anonymous_baskets_are_counted_apart(shop):
    lines = lines_of(shop, STORE).to_pandas()
    lines["customer"] = ("c" + (lines.basket % 500).astype(str)).where(lines.basket % 3 > 0)
    both = np.flatnonzero(shop[:, :2].all(axis=1))
    known, anonymous = len(set(both[both % 3 > 0] % 500)), np.sum(both % 3 == 0)
    graph = sg.learn(lines, sg.Cosine(), env="env", customer="customer")
    [link] = graph.links(fdr=0.05)
    assert (link["known_customers"], link["anonymous_baskets"], link["customers"]) == (
        known,
        anonymous,
        known + anonymous,
    )
    assert f"({anonymous} anonymous, and the rest of {known} known customers)" in graph.explain("i000", "i001").verdict
