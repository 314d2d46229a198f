import numpy as np
import pytest

import stablegraph as sg
from stablegraph.model.pair_tests import Occasion
from tests.promotions import Shop, causes, numbers, passing

RECURRING, FEATURED, LASTING, ONE_CUT, BURST, SEASONAL, ONE_MONTH, COMMON = ((at, at + 1) for at in range(0, 16, 2))


@pytest.fixture(scope="module")
def shop():
    shop = Shop(weeks=17)
    fridays, burst = shop.day % 7 == 4, (shop.day >= 20) & (shop.day < 42)  # its first day is a Sunday
    shop.add(RECURRING, shop.some(0.2, fridays))
    for item in FEATURED:
        shop.add([item], shop.some(0.5, fridays))
    shop.add(LASTING, shop.some(0.02) | shop.some(0.1, fridays))
    shop.add(ONE_CUT, shop.some(0.2, fridays))
    shop.cut([*RECURRING, *FEATURED, *LASTING, ONE_CUT[0]], fridays)

    shop.add(BURST, shop.some(0.15, burst))
    shop.bought[:, SEASONAL[0]] = shop.some(0.2, burst) | shop.some(0.002)
    shop.add([SEASONAL[1]], shop.some(0.6, shop.bought[:, SEASONAL[0]]))
    shop.add(ONE_MONTH, shop.some(0.2, shop.week == 10))
    shop.cut(ONE_MONTH, shop.week == 10)

    # A mild link between two items that sell several times as much when they are on offer.
    shop.add(COMMON, shop.some(0.003))
    for item in COMMON:
        shop.add([item], shop.some(0.5, shop.day % 7 < 2))
    shop.cut(COMMON, shop.day % 7 < 2)
    return shop


@pytest.fixture(scope="module")
def priced(shop):
    return shop.learn(time="time", price="price")


def figures(graph, pair):
    occasions = graph.model.tests.occasions
    [at] = np.flatnonzero(occasions.pairs == pair[0] * len(graph.ids) + pair[1])
    return occasions.together[at], occasions.expected[at], occasions.offer_days[at]


def test_months_alone_take_offers_and_bursts_for_links(shop):
    assert passing(shop.learn()) >= {RECURRING, FEATURED, BURST}


def test_a_pair_that_meets_only_on_offer_is_a_campaign(shop, priced):
    assert {pair: causes(priced)[pair] for pair in (RECURRING, FEATURED, ONE_MONTH, BURST)} == {
        RECURRING: "offer",
        FEATURED: "offer",
        ONE_MONTH: "offer",
        BURST: "burst",
    }
    assert not passing(priced) & {RECURRING, FEATURED, ONE_MONTH, BURST}
    assert passing(priced) >= {LASTING, ONE_CUT, SEASONAL}
    [row] = (row for row in priced.table("campaigns") if (row["source"], row["target"]) == ("i012", "i013"))
    assert (row["environment"], row["together"]) == ("2024-03", shop.bought[shop.week == 10, 12:14].all(axis=1).sum())


def test_an_offer_on_what_only_one_store_sells_is_no_local_link():
    shop = Shop(weeks=17)
    home = shop.store == 0
    fridays = shop.day % 7 == 4
    shop.bought[:, [*RECURRING, *LASTING]] &= home[:, None]
    shop.add(RECURRING, shop.some(0.5, home & fridays))
    shop.add(LASTING, shop.some(0.1, home))
    shop.cut([*RECURRING, *LASTING], fridays)

    def local_links(graph):
        return {numbers((link["source"], link["target"])) for link in graph.table("local")}

    assert local_links(shop.learn(env="store", time="time")) == {RECURRING, LASTING}
    priced = shop.learn(env="store", time="time", price="price")
    assert local_links(priced) == {LASTING}
    assert causes(priced) == {RECURRING: "offer"}


def test_chance_on_ordinary_days_is_that_of_those_days_alone(shop, priced):
    ordinary = shop.day % 7 >= 2
    both = shop.bought[:, COMMON].all(axis=1)
    together, expected, days = figures(priced, COMMON)
    assert together.tolist() == [both[ordinary].sum(), both[~ordinary].sum(), 0]
    assert days == 34
    lines = shop.lines()
    alone = sg.learn(lines[ordinary[lines.basket]], sg.Cosine(), env="time:month")
    assert expected[Occasion.ORDINARY] == pytest.approx(alone.explain("i014", "i015").table["chance"].sum(), rel=0.15)
    assert COMMON in passing(priced)


def test_baskets_with_no_time_are_ordinary_and_keep_their_chance(shop):
    lines = shop.lines()
    untimed = lines.basket % 4 > 0
    lines = lines.assign(month=lines.time.dt.month, time=lines.time.mask(untimed))
    graph = sg.learn(lines, sg.Cosine(), env="month", time="time", price="price")
    together, expected, _ = figures(graph, COMMON)
    assert together.sum() == shop.bought[:, COMMON].all(axis=1).sum()
    assert 0.75 < expected[Occasion.ORDINARY] / graph.explain("i014", "i015").table["chance"].sum() < 0.85


@pytest.mark.parametrize("env", ["time:month", "store", None])
def test_a_burst_is_a_campaign_whatever_the_environments_and_a_season_is_not(shop, env):
    graph = shop.learn(env, time="time")
    assert causes(graph)[BURST] == "burst"
    assert BURST not in passing(graph)
    assert passing(graph) >= {LASTING, SEASONAL}
    assert "offer" not in causes(graph).values()


def test_the_first_day_of_a_burst_goes_with_it_though_it_is_in_another_week():
    shop = Shop(rate=0.01)
    shop.add((0, 1), shop.some(0.3, (shop.week >= 4) & (shop.week < 7)))
    shop.add((0, 1), np.flatnonzero(shop.day == 27)[:4])
    shop.bought[np.ix_((shop.day < 27) | (shop.week >= 7), [0])] &= ~shop.bought[
        np.ix_((shop.day < 27) | (shop.week >= 7), [1])
    ]
    shop.bought[:, 2:] |= shop.random.random(shop.bought[:, 2:].shape) < 0.05
    assert causes(shop.learn("store", time="time")) == {(0, 1): "burst"}


def test_a_campaign_in_one_store_is_no_evidence_for_ordinary_days():
    shop = Shop()
    fridays = shop.day % 7 == 4
    shop.add((0, 1), shop.some(0.1, fridays) | shop.some(0.15, shop.store == 2))
    shop.cut((0, 1), fridays)
    assert (0, 1) in passing(shop.learn("store"))
    assert (0, 1) not in passing(shop.learn("store", time="time", price="price"))


def test_one_customers_habit_is_no_evidence_for_ordinary_days():
    shop = Shop()
    fridays = shop.day % 7 == 4
    regular = shop.some(0.005, ~fridays)
    shop.customer[regular] = -1
    shop.add((0, 1), shop.some(0.2, fridays) | regular)
    shop.cut((0, 1), fridays)
    assert (0, 1) in passing(shop.learn(time="time", price="price"))
    assert causes(shop.learn(time="time", price="price", customer="customer")) == {(0, 1): "offer"}


def test_hardly_any_offer_passes_by_luck_and_few_lasting_links_are_lost():
    """With the level itself for the ordinary days, some offers would pass. With that of the first test, few links."""
    shop = Shop(items=400, rate=0.02, per_day=200)
    for first in range(0, 400, 2):
        days = np.isin(shop.day, shop.random.choice(98, 10, replace=False))
        shop.add((first, first + 1), shop.some(0.04, days) | shop.some(0.001 if first >= 300 else 0))
        shop.cut((first, first + 1), days)
    found = passing(shop.learn(time="time", price="price"))
    assert sum(first < 300 for first, _ in found) <= 1
    assert sum(first >= 300 for first, _ in found) >= 38


def test_offers_that_draw_items_into_small_baskets_do_not_pass():
    shop = Shop(items=100, per_day=200)
    shop.bought = shop.random.random(shop.bought.shape) < np.where(shop.some(0.2), 0.3, 0.01)[:, None]
    pairs = {(item, item + 1) for item in range(0, 14, 2)}
    for pair in pairs:
        days = shop.day % 7 == pair[0] // 2
        shop.add(pair, shop.some(0.4, days))
        shop.cut(pair, days)
    assert passing(shop.learn("store")) >= pairs
    assert not passing(shop.learn("store", time="time", price="price")) & pairs


def test_a_campaign_that_is_one_buyers_doing_says_so():
    shop = Shop(rate=0.02)
    wholesaler = shop.some(0.04, shop.store == 2)
    shop.customer[wholesaler] = -1
    shop.add((0, 1), wholesaler | shop.some(0.02, shop.store == 2))
    shop.add((2, 3), shop.some(0.1, shop.store == 3))
    known, unknown = shop.learn("store", customer="customer"), shop.learn("store")
    assert causes(known) == {(0, 1): "customer", (2, 3): "environment"}
    assert causes(unknown) == {(0, 1): "environment", (2, 3): "environment"}
    assert "one customer's" in known.explain("i000", "i001").verdict
    assert "one customer's" not in known.explain("i002", "i003").verdict
    assert "could be one buyer's doing" in unknown.explain("i002", "i003").verdict


def test_explain_gives_the_figures_on_offer_and_at_the_usual_price(shop, priced):
    def verdict(pair):
        return priced.explain(*(f"i{item:03}" for item in pair)).verdict

    fridays = shop.day % 7 == 4
    for pair, headline in {RECURRING: "A campaign: an offer.", LASTING: "Holds."}.items():
        both = shop.bought[:, pair].all(axis=1)
        assert verdict(pair).startswith(headline)
        assert f"On the 17 days when both were on offer, they met in {both[fridays].sum()} baskets" in verdict(pair)
        assert f"On the other days they met in {both[~fridays].sum()} baskets" in verdict(pair)
    assert verdict(BURST).startswith("A campaign: a burst.")
    assert "They never met on a day when both were on offer." in verdict(ONE_CUT)


def test_the_occasions_and_causes_are_saved(priced, tmp_path):
    priced.save(tmp_path / "shop.sg")
    loaded = sg.load(tmp_path / "shop.sg")
    assert causes(loaded) == causes(priced)
    for pair in (("i000", "i001"), ("i008", "i009"), ("i006", "i007")):
        assert loaded.explain(*pair).verdict == priced.explain(*pair).verdict
