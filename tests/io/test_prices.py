import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import stablegraph as sg
from tests.io.reading import contents, table
from tests.support import shared


def read(prices, **keywords):
    """A basket for each price, in this order."""
    columns = {"basket": [f"{at:04}" for at in range(len(prices))], "price": prices}
    columns |= {"item": ["tea"] * len(prices), "time": ["2024-01-01"] * len(prices)}
    return sg.read_baskets(pa.table(columns), time="time", price="price", **keywords)


@pytest.mark.parametrize(
    "cells",
    [
        [1.5, 12.0, 1234.5],
        ["1.50", "12", "1,234.50"],
        ["1,50", "12", "1.234,50"],
        ["$1.50", "$ 12", "$1,234.50"],
        ["1,50 €", "12,- €", "1\u202f234,50\xa0€"],
        ["EUR 1,5", "12 EUR", "eur 1 234,5"],
        ["R$ 1,50", "R$ 12,00", "R$ 1.234,50"],
        ["Fr. 1.50", "Fr. 12.–", "Fr. 1'234.50"],
        ["1,50 zł", "12 zł", "1234,50 zł"],
        ["+1.5", "12.", "1.2345e3"],
    ],
    ids=str,
)
def test_prices_are_read_as_tills_write_them(cells):
    assert read(cells).prices.tolist() == [1.5, 12, 1234.5]


@pytest.mark.parametrize(
    ("cells", "prices"),
    [
        (["1,200", "9.5"], [1200, 9.5]),
        (["1,250", "9,5"], [1.25, 9.5]),
        (["1.200", "9,5"], [1200, 9.5]),
        (["¥1,200", "¥980"], [1200, 980]),
        (["1.200", "980"], [1200, 980]),
        (["1.125", "2"], [1.125, 2]),
        (["₹1,23,456.00", "₹99.50"], [123456, 99.5]),
    ],
    ids=str,
)
def test_the_other_prices_settle_what_three_digits_after_a_mark_mean(cells, prices):
    assert read(cells).prices.tolist() == prices


def test_refunds_are_set_aside_and_a_purchase_with_no_price_stays():
    refunds = ["-1.50", "-$1.50", "$-0.05", "(1.50)", "($10)", "1.50-", "10-", "− 2"]
    baskets = read(["$2", "0", "$0.00", "-0.00", "", "NA", "-", *refunds])
    np.testing.assert_array_equal(baskets.prices, [2, *[np.nan] * 6])
    assert baskets.account.counts["set aside: price below zero"] == len(refunds)
    assert baskets.account.counts["purchases with an empty price, or one of zero"] == 6


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.50", "call us"], "'call us' in the column 'price' is not a price"),
        (["1.50", "2 for 3"], "'2 for 3' in the column 'price' is not a price"),
        (["1.50", "1.2.3"], "'1.2.3' in the column 'price' is not a price"),
        (["1.50", "20%"], "'20%' in the column 'price' is not a price"),
        (["1.50", "2.25", "1,50"], "'1,50' in the column 'price' has another decimal mark"),
        (["1,500", "1.500"], "may have three decimals or be in the thousands"),
        (["£1.50", "99p"], "has prices in 'p', '£'"),
    ],
    ids=str,
)
def test_a_doubtful_price_is_refused(cells, message):
    with pytest.raises(sg.InputError, match=message):
        read(cells)


def test_each_price_stays_with_its_item():
    rows = [
        ("b", "tea", "2024-01-02", 1, "3"),
        ("a", "tea", "2024-01-01", 1, "4"),
        ("b", "jam", "2024-01-02", 1, "2"),
        ("b", "jam", "2024-01-02", 1, "1"),
        ("b", "jam", "2024-01-02", 1, ""),
        ("b", "bag", "2024-01-02", -1, "void"),
    ]
    baskets = sg.read_baskets(table("basket item time units price", rows), time="time", price="price", quantity="units")
    assert contents(baskets) == [("all", ["tea"]), ("all", ["jam", "tea"])]
    assert baskets.prices.tolist() == [4, 1, 3]
    assert baskets.take(np.array([1])).prices.tolist() == [1, 3]
    assert baskets.keep_items(np.array([False, True])).prices.tolist() == [4, 3]


def test_prices_need_times_and_a_line_per_item():
    with pytest.raises(sg.InputError, match="`price` needs `time`"):
        sg.read_baskets(table("basket item price", [(1, "tea", 2)]), price="price")
    with pytest.raises(sg.InputError, match="has no column for `price`"):
        read([1], layout="wide")
    with pytest.warns(sg.InputWarning, match="No line has a price above zero"):
        read(["", "0"])


@pytest.mark.parametrize("shop", ["retail", "journey"])
def test_totals_of_lines_get_a_warning_and_unit_prices_do_not(shop):
    if shop == "retail":
        lines = pd.read_csv(shared("online_retail.csv.gz"), nrows=60_000, dtype={"InvoiceNo": str, "StockCode": str})
        lines = lines[["InvoiceNo", "StockCode", "InvoiceDate", "Quantity", "UnitPrice"]]
        lines.columns = ["basket", "item", "time", "quantity", "price"]
    else:
        lines = pd.read_parquet(shared("journey_products/lines.parquet")).head(60_000)
    lines = lines.assign(total=(lines.price * lines.quantity).round(2))
    with warnings.catch_warnings(action="error"):
        sg.read_baskets(lines, time="time", quantity="quantity", price="price")
    with pytest.warns(sg.InputWarning, match="'total' looks like each line's total"):
        sg.read_baskets(lines, time="time", quantity="quantity", price="total")
