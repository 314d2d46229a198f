"""What holds for a whole basket: its environment, customer, time and side."""

from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from stablegraph.data.errors import InputError, InputWarning
from stablegraph.io.baskets.reader import read_baskets, read_queries
from tests.io.reading import contents, table

pytestmark = pytest.mark.filterwarnings("ignore:.*environments:stablegraph.data.errors.InputWarning")

EXPORT = (
    "basket,item,store,who,when,arm\n"
    "1,post,north,zoe,2024-03-01 09:30,new\n1,tea,,,,\n1,jam,,,,\n"
    "2,tea,south,,2024-01-15 18:00,old\n2,ham,,,2024-01-15 17:00,\n"
    "3,jam,north,al,,\n4,post,west,bo,2024-01-01,old\n"
)
DETAILS = {"env": "store", "customer": "who", "time": "when", "contrast": "arm", "exclude": "post"}


def seconds(*moment):
    return datetime(*moment, tzinfo=UTC).timestamp()


def test_values_on_one_line_hold_for_the_basket_even_if_that_line_is_set_aside(saved):
    header, *lines = EXPORT.splitlines(keepends=True)
    for source in (saved(EXPORT, "orders.csv"), [saved(header + line, f"{at}.csv") for at, line in enumerate(lines)]):
        baskets = read_baskets(source, **DETAILS)
        assert contents(baskets) == [("north", ["jam", "tea"]), ("north", ["jam"]), ("south", ["ham", "tea"])]
        assert baskets.ids.to_pylist() == ["1", "3", "2"]
        assert (baskets.customers.ids, baskets.customer_of.tolist()) == (("al", "zoe"), [1, 0, -1])
        assert_array_equal(baskets.times, [seconds(2024, 3, 1, 9, 30), np.nan, seconds(2024, 1, 15, 17)])
        assert (baskets.sides, baskets.side_of.tolist()) == (("new", "old"), [0, -1, 1])
        assert (baskets.customer_of.dtype, baskets.side_of.dtype) == (np.int32, np.int8)
        assert baskets.account.counts["baskets with no side"] == 1
    assert (baskets.environment_noun, baskets.source_name) == ("store", f"7 files in {source[0].parent.name}")


def test_details_follow_their_baskets(saved):
    baskets = read_baskets(saved(EXPORT), **DETAILS)
    with_tea = baskets.keep_items(np.array(baskets.items.ids) == "tea")
    assert (with_tea.ids.to_pylist(), with_tea.customer_of.tolist()) == (["1", "2"], [1, -1])
    assert with_tea.take(np.array([1])).times.tolist() == [seconds(2024, 1, 15, 17)]
    queries = read_queries(saved(EXPORT), customer="who", time="when")
    assert [queries.customers.ids[at] if at >= 0 else None for at in queries.customer_of] == ["zoe", None, "al", "bo"]
    assert queries.times[3] == seconds(2024, 1, 1)


@pytest.mark.parametrize(
    ("rows", "carts"),
    [
        ([(9, "", "al"), (1, "b", "bo"), (3, "", "cy"), (2, "a", "")], {"9": [], "1": ["b"], "3": [], "2": ["a"]}),
        ([(9, "", "al"), (9, " ", "al"), (1, "", "bo")], {"9": [], "1": []}),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_customer_with_no_item_is_an_empty_cart(rows, carts):
    queries = read_queries(table("basket item who", rows), customer="who")
    items = [[queries.items.ids[at] for at in cart] for cart in np.split(queries.indices, queries.indptr[1:-1])]
    assert list(zip(queries.ids.to_pylist(), items, strict=True)) == list(carts.items())
    assert [queries.customers.ids[at] for at in queries.customer_of[:2]] == ["al", "bo"]


def test_a_line_with_neither_item_nor_customer_is_still_set_aside():
    with pytest.warns(InputWarning, match="no item were set aside: 1"):
        queries = read_queries(table("basket item who", [(1, "", "al"), (2, "", ""), (3, "a", "")]), customer="who")
    assert queries.ids.to_pylist() == ["1", "3"]


def test_an_id_with_two_environments_lends_neither():
    baskets = read_baskets(table("basket item env", [(1, "a", "x"), (1, "b", "y"), (1, "c", "")]), env="env")
    assert contents(baskets) == [("x", ["a"]), ("y", ["b"])]
    assert (baskets.account.counts["set aside: no environment"], baskets.ids.to_pylist()) == (1, ["x|1", "y|1"])
    with pytest.raises(InputError, match="no environment: 1"):
        read_baskets(table("basket item env", [(1, "a", "")]), env="env:month", customer="env", time="env")


def test_the_date_of_a_line_that_was_set_aside_need_not_be_one():
    rows = table("basket item day n", [(1, "a", "2024-01-05", 1), (2, "a", "0000-00-00", -1)])
    assert read_baskets(rows, env="day:month", time="day", quantity="n").environments.ids == ("2024-01",)


def test_conflicting_values_are_pointed_out():
    rows = table("basket item who", [(1, "a", "x"), (1, "b", "y"), (2, "a", "x"), (3, "a", "y"), (4, "a", "NULL")])
    with pytest.warns(InputWarning, match="1 basket differ in 'who'") as caught:
        baskets = read_baskets(rows, customer="who", contrast="who")
    assert baskets.customer_of.tolist() == baskets.side_of.tolist() == [-1, 0, 1, -1]
    assert len(caught) == 2


def test_a_customer_who_stands_for_all_guests_is_pointed_out():
    with pytest.warns(InputWarning, match="'0' has 40%"):
        read_baskets(table("basket item who", [(n, "a", n * (n >= 40)) for n in range(100)]), customer="who")


def test_a_contrast_of_dates(saved):
    baskets = read_baskets(saved(EXPORT), contrast="when:2024-03-01")
    assert (baskets.sides, baskets.side_of.tolist()) == (("before 2024-03-01", "from 2024-03-01"), [1, 0, -1, 0])


@pytest.mark.parametrize(
    ("contrast", "message"),
    [
        ("store", "has 3 values: 'north', 'south', 'west'"),
        ("@file", "has 1 value"),
        ("when:2020-01-01", "no basket on the side 'before 2020-01-01'"),
        ("when:01/02/2024", "year first"),
        ("when:2024-13-01", "no date"),
    ],
)
def test_contrasts_that_are_refused(saved, contrast, message):
    with pytest.raises(InputError, match=message):
        read_baskets(saved(EXPORT), contrast=contrast)


def test_details_of_a_matrix_and_of_lists(saved):
    assert read_baskets(sparse.eye_array(3), customer=["b", None, "a"]).customer_of.tolist() == [1, -1, 0]
    lists = read_baskets(saved("who,items\nb,tea,jam\na,ham\n"), layout="list", customer="who")
    assert dict(zip(lists.ids.to_pylist(), lists.customer_of.tolist(), strict=True)) == {"2": 1, "3": 0}


@pytest.mark.parametrize(
    ("names", "dated"),
    [
        (["1", "2", "10", "12"], False),
        (["store 2", "store 10", "web"], False),
        (["2023-12", "2024-01"], True),
        (["2023-9", "2023-10"], True),
        (["202312", "202401"], True),
        (["Nov 2023", "Dec 2023", "Jan 2024"], True),
        (["28/12/2023", "04/01/2024"], True),
        (["Q4 2023", "Q1 2024"], True),
        (["2023-W52", "2024-W01"], True),
        (["2023", "2024"], True),
        (["1001", "2024"], False),
    ],
)
def test_the_order_of_environments(names, dated):
    baskets = read_baskets(table("basket item env", [(name, name, name) for name in reversed(names)]), env="env")
    assert (contents(baskets), baskets.dated) == ([(name, [name]) for name in names], dated)
