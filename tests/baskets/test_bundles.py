from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import stablegraph as sg
from stablegraph.baskets.bundles import search
from stablegraph.model.bundles import Bundles
from tests.promotions import Shop, bundles, passing

TRIPLE, FIVE, KIT, CHAIN, PAIRS, COMMON = (
    (0, 1, 2),
    (3, 4, 5, 6, 7),
    (8, 9, 10),
    (11, 12, 13),
    (14, 15, 16),
    (17, 18, 19),
)


def link_in_pairs(shop, items, share=0.01):
    for pair in combinations(items, 2):
        shop.add(pair, shop.some(share))


@pytest.fixture(scope="module")
def shop():
    shop = Shop(items=200, rate=0.025)
    shop.add(TRIPLE, shop.some(0.01))
    shop.add(FIVE, shop.some(0.01))
    shop.bought[:, KIT] = shop.some(0.01)[:, None]  # none of them sells alone
    shop.add(CHAIN[:1], shop.some(0.1))
    for spoke in CHAIN[1:]:
        shop.add([spoke], shop.some(0.5, shop.bought[:, CHAIN[0]]))
    link_in_pairs(shop, PAIRS)
    # Each is in over half of the others' baskets, which a Poisson count would take for noise.
    shop.bought[:, COMMON] = False
    shop.add(COMMON, shop.some(0.02))
    link_in_pairs(shop, COMMON, 0.006)
    for item in COMMON:
        shop.add([item], shop.some(0.014))
    return shop


@pytest.fixture(scope="module")
def graph(shop):
    return shop.learn("store")


def test_a_bundle_is_a_set_that_its_pairs_do_not_explain(graph):
    assert passing(graph) >= {pair for items in (CHAIN, PAIRS) for pair in combinations(items, 2)}
    assert bundles(graph) == {TRIPLE, FIVE, KIT, COMMON}


def test_the_table_has_each_sets_baskets_and_chance(shop, graph):
    table = graph.table("bundles")
    assert tuple(table.columns) == (*(f"item_{at}" for at in range(1, 7)), "together", "expected", "lift", "q_value")
    [row] = (row for row in table if row["item_1"] in ("i000", "i001", "i002"))
    assert (row["item_4"], row["together"]) == ("", shop.bought[:, TRIPLE].all(axis=1).sum())
    # By hand: the share of the baskets of each size that hold the member, for the baskets that hold the rest.
    sizes, by_hand = shop.bought.sum(axis=1), []
    for member in TRIPLE:
        rest = shop.bought[:, [item for item in TRIPLE if item != member]].all(axis=1)
        by_hand.append(sum(shop.bought[sizes == size, member].mean() * (size - 2) / size for size in sizes[rest]))
    assert row["expected"] == pytest.approx(max(by_hand), rel=0.15)
    assert row["lift"] == pytest.approx(row["together"] / row["expected"])


def test_bundles_are_saved_and_exported(graph, tmp_path):
    graph.save(tmp_path / "shop.sg")
    loaded = sg.load(tmp_path / "shop.sg")
    assert list(loaded.table("bundles")) == list(graph.table("bundles"))
    sg.export(loaded, tmp_path / "bundles.csv", what="bundles", fdr=1e-20, top=1)
    assert len((tmp_path / "bundles.csv").read_text().splitlines()) == 2
    assert "It is in 1 bundle, with " in loaded.explain("i003").verdict


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_an_old_model_says_to_learn_again(run, version):
    refused = run("export", Path(__file__).parents[1] / "models" / version / "stable.sg", "--what", "bundles")
    assert refused.code == 2
    assert "Learn it again" in refused.err


def test_renaming_the_items_changes_no_bundle(shop, graph):
    lines = shop.lines()
    lines["item"] = [f"i{199 - int(name[1:]):03}" for name in lines["item"]]
    renamed = sg.learn(lines, sg.Cosine(), env="store")
    assert {tuple(199 - item for item in items[::-1]) for items in bundles(renamed)} == bundles(graph)
    np.testing.assert_allclose(renamed.table("bundles")["q_value"], graph.table("bundles")["q_value"], rtol=1e-3)


def test_large_baskets_make_no_bundle_of_three_links():
    shop = Shop(items=200, rate=0.01)
    shop.bought |= shop.some(0.15)[:, None] & (shop.random.random(shop.bought.shape) < 0.4)
    link_in_pairs(shop, TRIPLE, 0.005)
    graph = shop.learn("store")
    assert passing(graph) >= set(combinations(TRIPLE, 2))
    assert not bundles(graph)


def test_a_chain_whose_ends_sell_in_the_same_stores_is_no_bundle():
    shop = Shop(items=200, rate=0.025, per_day=300)
    shop.add([0], shop.some(0.1))
    for spoke in (1, 2):
        shop.bought[shop.store < 3, spoke] = False
        shop.add([spoke], shop.some(0.6, shop.bought[:, 0] & (shop.store >= 3)))
    shop.bought[:, 3:] &= (shop.random.random(shop.bought[:, 3:].shape) < 0.9) | (shop.store < 3)[:, None]
    graph = shop.learn("store")
    assert passing(graph) >= set(combinations(TRIPLE, 2))
    assert not bundles(graph)


@pytest.mark.parametrize("stores", [1, 2])
def test_a_set_that_only_some_stores_sold_as_one_is_no_bundle(stores):
    shop = Shop(items=200, rate=0.025)
    link_in_pairs(shop, TRIPLE)
    shop.add(TRIPLE, shop.some(0.12 / stores, shop.store < stores))
    assert bundles(shop.learn(None)) == {TRIPLE}
    graph = shop.learn("store")
    assert passing(graph) >= set(combinations(TRIPLE, 2))
    assert not bundles(graph)


@pytest.mark.parametrize("cause", ["offer", "burst"])
def test_a_meal_deal_is_no_bundle_though_its_pairs_last(cause):
    shop, lasting = Shop(items=200, rate=0.025, weeks=17), (3, 4, 5)
    days = shop.day % 7 == 4 if cause == "offer" else (shop.day >= 20) & (shop.day < 42)
    link_in_pairs(shop, TRIPLE)
    shop.add(TRIPLE, shop.some(0.1, days))
    shop.add(lasting, shop.some(0.01) | shop.some(0.1, days))
    shop.cut([*TRIPLE, *lasting], days)
    assert bundles(shop.learn("store")) == {TRIPLE, lasting}
    graph = shop.learn("store", time="time", price="price" if cause == "offer" else None)
    assert passing(graph) >= set(combinations(TRIPLE, 2))
    assert bundles(graph) == {lasting}


def test_one_customers_standing_order_is_no_bundle():
    shop = Shop(items=200, rate=0.025)
    link_in_pairs(shop, TRIPLE)
    regular = shop.some(0.01)
    shop.add(TRIPLE, regular)
    shop.customer[regular] = -1
    assert bundles(shop.learn("store")) == {TRIPLE}
    graph = shop.learn("store", customer="customer")
    assert passing(graph) >= set(combinations(TRIPLE, 2))
    assert not bundles(graph)


@pytest.mark.parametrize("named_share", [0.9, 0.05])
def test_a_set_that_named_customers_pass_over_is_no_bundle_if_they_are_enough_to_tell(named_share):
    shop, lasting = Shop(items=200, rate=0.025), (3, 4, 5)
    link_in_pairs(shop, TRIPLE)
    marketplace = shop.some(0.01)
    shop.add(TRIPLE, marketplace)
    shop.add(lasting, shop.some(0.01))
    shop.customer = np.where(shop.some(named_share, ~marketplace), shop.customer.astype(str), "")
    assert bundles(shop.learn("store", customer="customer")) == ({lasting} if named_share > 0.5 else {lasting, TRIPLE})


def test_a_shop_with_no_link_has_an_empty_table():
    assert not len(Shop(weeks=1).learn("store").table("bundles"))


def test_triangles_are_those_of_a_plain_search_and_the_budget_keeps_the_strongest(monkeypatch):
    random = np.random.default_rng(0)
    strength = np.triu(random.random((30, 30)) * (random.random((30, 30)) < 0.4), 1)
    weakest = {items: min(strength[pair] for pair in combinations(items, 2)) for items in combinations(range(30), 3)}
    links = *np.nonzero(strength), strength[strength > 0]
    assert list(map(tuple, search.triangles(*links, 30))) == [items for items in weakest if weakest[items] > 0]
    monkeypatch.setattr(search, "MOST_TRIANGLES", 20)
    assert sorted(weakest[tuple(items)] for items in search.triangles(*links, 30)) == sorted(weakest.values())[-20:]


def test_a_set_is_listed_only_if_half_of_its_pairs_are_new():
    sets = [(0, 1, 2), (0, 1, 2, 3, 4), (0, 1, 2, 3, 5), (0, 1, 6), (7, 8, 9), (7, 8, 9, 10)]
    items = np.array([(*each, *[-1] * (6 - len(each))) for each in sets])
    found = Bundles(items, np.array([90, 50, 40, 60, 70, 20]), np.ones(6), np.array([0, 0, 0, 0, 0.001, 0.04]))
    assert [sets[at] for at in found.listed(0.05)] == [(0, 1, 6), (0, 1, 2, 3, 4), (7, 8, 9, 10)]
    assert [sets[at] for at in found.listed(0.01)] == [(7, 8, 9), (0, 1, 6), (0, 1, 2, 3, 4)]
