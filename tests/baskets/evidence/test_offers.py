import numpy as np
import pyarrow as pa
import pytest

import stablegraph as sg
from stablegraph.baskets.evidence.offers import daily_prices, days_on_offer


def test_a_days_price_is_the_median_of_its_lines():
    lines = {
        "basket": range(8),
        "item": ["tea"] * 7 + ["jam"],
        "time": ["2024-01-01"] * 3 + ["2024-01-03"] * 3 + ["", "2024-01-03"],
        "price": [2, 1, 9, 2, 3, None, 7, 5],
    }
    baskets = sg.read_baskets(pa.table(lines), time="time", price="price")
    prices = daily_prices(baskets, np.array([19723.0, 19725.0]), np.array([False, True]))
    assert prices.to_scipy(2).toarray().tolist() == [[0, 0], [2, 2.5]]


def test_an_offer_is_a_tenth_off_to_the_nearest_cent():
    prices = np.array([2.95, 2.66, 2.95, 2.75, 2.95, 3.5, 1.5, 2.95, 2.95])
    assert days_on_offer(np.arange(9), prices).tolist() == [1, 6]


def test_a_slow_seller_that_sells_mostly_on_offer_keeps_its_usual_price():
    sold_on = np.array([0, 20, 39, 40, 41, 43, 44, 46, 47, 70, 90])
    prices = np.where((sold_on >= 40) & (sold_on <= 46), 1.0, 2.0)
    prices[2] = 1.0
    assert days_on_offer(sold_on, prices).tolist() == list(range(30, 47))


@pytest.mark.parametrize("years", [1, 3])
def test_an_item_that_only_offers_sell_out_of_season_keeps_its_usual_price(years):
    days = np.arange(360 * years)
    on_offer = days % 30 == 0
    sold_on = days[on_offer | (days % 360 >= 130) & (days % 360 < 230)]
    found = days_on_offer(sold_on, np.where(on_offer[sold_on], 0.7, 1.0))
    assert np.intersect1d(found, sold_on).tolist() == days[on_offer].tolist()


def test_the_usual_price_follows_inflation():
    days = np.arange(4 * 365)
    on_offer = (days % 100 >= 50) & (days % 100 < 57)
    prices = 1.15 ** (days / 365) * np.where(on_offer, 0.8, 1)
    assert days_on_offer(days, prices).tolist() == days[on_offer].tolist()
