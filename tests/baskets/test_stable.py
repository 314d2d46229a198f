import numpy as np
import pytest

import stablegraph as sg
from stablegraph.baskets.evidence import recording
from tests.sample_baskets import baskets_of, random_shop, signed_links
from tests.support import shared

PAIR = ("i000", "i001")


def shop_with(plant, seed=0, environments=6):
    """The weight of PAIR once `plant(matrix, environment_of, chance)` has changed some independent baskets."""
    random = np.random.default_rng(seed)
    matrix, environment_of = random.random((12_000, 60)) < 0.06, random.integers(environments, size=12_000)
    plant(matrix, environment_of, lambda share: random.random(len(matrix)) < share)
    return signed_links(sg.learn(baskets_of(matrix, environment_of))).get(PAIR, 0)


def bundle_in(count):
    def plant(matrix, environment_of, chance):
        matrix[(environment_of < count) & chance(0.2), :2] = True

    return plant


@pytest.mark.parametrize("seed", range(3))
def test_a_bundle_in_up_to_a_third_of_the_environments_is_set_aside(seed):
    assert abs(shop_with(bundle_in(1), seed)) < 0.03
    assert abs(shop_with(bundle_in(2), seed)) < 0.03
    assert abs(shop_with(bundle_in(1), seed, environments=2)) < 0.03
    assert shop_with(bundle_in(3), seed) > 0.3
    assert shop_with(bundle_in(6), seed) > 0.3


def test_items_featured_in_one_environment_get_no_link():
    def plant(matrix, environment_of, chance):
        for item in (0, 1):
            matrix[(environment_of == 0) & chance(0.6), item] = True

    assert abs(shop_with(plant)) < 0.03


def test_a_seasonal_pair_stays():
    def plant(matrix, environment_of, chance):
        bundle_in(1)(matrix, environment_of, chance)
        matrix[environment_of > 0, :2] = False

    assert shop_with(plant) > 0.3


def test_a_small_environment_does_not_veto_what_it_could_not_have_shown():
    def plant(matrix, environment_of, chance):
        matrix[chance(0.02), :2] = True
        environment_of[:] = 0
        alone = matrix[:, 0] != matrix[:, 1]
        environment_of[np.r_[np.flatnonzero(alone)[:26], np.flatnonzero(~matrix[:, :2].any(axis=1))[:3000]]] = 1

    assert shop_with(plant) > 0.1


def test_items_that_avoid_each_other_get_a_negative_link():
    def plant(matrix, environment_of, chance):
        first = chance(0.5)
        matrix[:, 0], matrix[:, 1] = first & chance(0.6) | chance(0.01), ~first & chance(0.6)

    assert shop_with(plant) < -0.1


def test_common_items_that_never_meet_get_a_negative_link_unless_no_store_sells_both():
    random = np.random.default_rng(0)
    matrix = random.random((12_000, 60)) < 0.06
    store = random.integers(6, size=12_000)
    matrix[matrix[:, 0], 1] = False
    matrix[store < 3, 2] = False
    matrix[store >= 3, 3] = False
    graph = sg.learn(baskets_of(matrix, store))
    [link] = graph.links(fdr=0.05)
    assert (link["source"], link["target"], link["sign"], link["together"]) == (*PAIR, -1, 0)
    assert ("i002", "i003") not in signed_links(graph)


def test_a_tiny_environment_does_not_sway_popularity():
    matrix, environment_of = random_shop(0, 3000)
    rarest = matrix.sum(axis=0).argmin()
    tiny = np.tile(np.arange(14) == rarest, (20 * 5, 1))
    graph = sg.learn(baskets_of(np.r_[matrix, tiny], np.r_[environment_of, 3 + np.arange(len(tiny)) // 5]))
    assert graph.recommend([], k=1)["item"][0] != f"i{rarest:03}"


def test_centring_is_named_when_it_empties_the_graph():
    with pytest.warns(sg.InputWarning, match="Centring left no pair"):
        sg.learn(baskets_of(np.ones((30, 3), bool)))


def test_evidence_keeps_to_its_budget_with_many_environments(monkeypatch):
    for budget in ("_LINK_COUNTS", "_FREQUENT_COUNTS", "_VETOED_COUNTS", "_FOUND_COUNTS"):
        monkeypatch.setattr(recording, budget, 5000)
    monkeypatch.setattr("stablegraph.baskets.evidence.recording._BEST_SELLER_COUNTS", 5000)
    graph = sg.learn(baskets_of(*random_shop(0, 20_000, items=50, environments=1000)))
    assert len(graph.model.pair_counts.data) <= 3 * len(graph.model.item_counts.data) + 3 * 5000
    recorded = ~np.ma.getmaskarray(graph.links()["together"])
    assert recorded[:3].all()
    assert not recorded.all()


def test_online_retail_links_the_tea_set():
    columns = {"basket": "InvoiceNo", "item": "StockCode", "env": "InvoiceDate:month", "quantity": "Quantity"}
    graph = sg.learn(sg.read_baskets(shared("online_retail.csv.gz"), **columns, label="Description"))
    assert (len(graph.ids), graph.account.counts["environments"]) == (3941, 13)
    assert "REGENCY" in graph.recommend(["22423"])["label"][0]
