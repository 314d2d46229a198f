import pandas as pd
import pytest

import stablegraph as sg
from stablegraph.io.baskets.reader import read_queries
from tests.io.reading import contents

pytestmark = pytest.mark.filterwarnings("ignore:.*nvironments:stablegraph.data.errors.InputWarning")

LINES = pd.DataFrame({"basket": [1, 1, 2, 3, 3, 4], "item": list("abacab"), "units": [1, 2, 1, 1, -1, 1]})
ORDERS = pd.DataFrame(
    {"basket": [4, 3, 2, 1, 9], "who": ["x", "y", "", "x", "z"], "day": [f"2024-0{month}-05" for month in "22113"]}
)
PRODUCTS = pd.DataFrame({"item": list("cbad"), "name": ["Cup", "Bun", "Ale", "Dip"]})
OPTIONS = {"customer": "who", "time": "day", "env": "day:month", "label": "name", "quantity": "units"}


@pytest.fixture
def files(saved):
    return lambda **frames: [saved(frame.to_csv(index=False), f"{name}.csv") for name, frame in frames.items()]


def described(baskets):
    details = baskets.customers.ids, baskets.customer_of.tolist(), baskets.times.tolist()
    return contents(baskets), baskets.items.labels, details, baskets.account


def test_split_tables_give_the_baskets_of_their_join(files, saved):
    whole = described(sg.read_baskets(LINES.merge(ORDERS).merge(PRODUCTS), **OPTIONS))
    assert described(sg.read_baskets(files(lines=LINES, orders=ORDERS, products=PRODUCTS), **OPTIONS)) == whole
    in_parts = files(products=PRODUCTS, old=ORDERS[:2], first=LINES[:4], new=ORDERS[2:], second=LINES[4:])
    assert described(sg.read_baskets(in_parts, **OPTIONS)) == whole


def test_a_key_of_several_columns_and_a_column_from_folders(saved):
    lines = saved("till,receipt,item\n1,1,a\n2,1,b\n2,1,c\n", "lines.csv")
    north = saved("receipt,till\n1,2\n", "orders/store=north/0.csv")
    saved("receipt,till\n1,1\n", "orders/store=south/0.csv")
    baskets = sg.read_baskets([lines, north.parent.parent], basket=["till", "receipt"], env="store")
    assert contents(baskets) == [("north", ["b", "c"]), ("south", ["a"])]


def test_a_column_of_the_lines_wins(files):
    baskets = sg.read_baskets(files(lines=LINES.assign(who="me"), orders=ORDERS), customer="who", time="day")
    assert baskets.customers.ids == ("me",)


def test_unmatched_lines_are_counted(files):
    lines, orders = files(lines=LINES, orders=ORDERS[:3])
    with pytest.warns(sg.InputWarning, match=r"orders\.csv has no row for 2 lines"):
        counts = sg.read_baskets([lines, orders], env="day").account.counts
    assert counts[f"lines with no row in {orders}"] == counts["set aside: no environment"] == 2


def test_only_files_of_lines_are_environments_or_queries(files):
    paths = files(north=LINES[:3], south=LINES[3:], orders=ORDERS)
    assert sg.read_baskets(paths, env="@file", customer="who").environments.ids == ("north", "south")
    assert read_queries(paths, customer="who").ids.to_pylist() == ["1", "2", "3", "4"]


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ({"orders": pd.concat([ORDERS, ORDERS[:1]])}, r"orders\.csv has no column 'item'.*'4' recurs in 'basket'"),
        ({"orders": ORDERS, "products": PRODUCTS}, r"products\.csv has no column 'basket'.*an option names"),
        ({"orders": ORDERS.rename(columns={"basket": "id"})}, r"orders\.csv has no column 'basket'.*look-up"),
        ({"orders": ORDERS.assign(basket=ORDERS.basket * 1.0)}, r"No line has an id that occurs in .*orders\.csv"),
        ({"orders": ORDERS.assign(who="4.00638E+12")}, "'who' .*(rounded|lost their last digits)"),
        ({"orders": ORDERS[:0]}, "No line has an id"),
        ({"orders": ORDERS, "products": PRODUCTS.assign(who="x")}, "'who' of `customer` is in .*orders.*products"),
    ],
)
def test_what_is_no_look_up_table_is_refused(files, others, message):
    with pytest.raises(sg.InputError, match=message):
        sg.read_baskets(files(lines=LINES, **others), customer="who")


def test_lines_under_other_titles_are_never_a_look_up_table(files):
    february = pd.DataFrame({"basket": [7, 8], "sku": ["a", "b"], "who": ["x", "y"]})
    with pytest.raises(sg.InputError, match=r"february\.csv has no column 'item'"):
        sg.read_baskets(files(february=february, january=LINES.assign(who="x")), customer="who")
