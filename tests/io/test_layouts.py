import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stablegraph.data.errors import InputError, InputWarning
from stablegraph.io.baskets.reader import read_baskets, read_queries
from tests.io.reading import contents

pytestmark = pytest.mark.filterwarnings("ignore:.*environments:stablegraph.data.errors.InputWarning")

CLEAN = [("all", ["jam"]), ("all", ["jam", "tea"]), ("all", ["jam", "tea"])]


@pytest.mark.parametrize(
    "text",
    [
        "tea,jam\njam\ntea,jam\n",
        "tea; jam;jam\r\n\r\njam;;\r\njam;tea;\r\n",
        "tea jam \njam \ntea jam \n",
        '"tea"\t"jam"\n"jam"\n"tea"\t"jam"',
        "Item 1,Item 2\ntea,jam\njam,\ntea,jam\n",
        '"tea,jam"\n"jam"\n"tea,jam"\n',
        "Item(s),Item 1,Item 2\n2,tea,jam\n1,jam,\n2,tea,jam\n",
        ",0,1\n7,tea,jam\n8,jam,\n9,tea,jam\n",
        "basket;items\n1;['tea', 'jam']\n2;['jam']\n3;[tea, jam]\n",
        "sep=,\n# Exported today\ntea,jam\njam\ntea,jam\n",
        "Sales\n\nbasket,items\n1,tea,jam\n2,jam\n3,tea,jam\n",
        "0,1\ntea,jam\njam,\ntea,jam\n",
        "basket,items\n1,tea,jam\n2,jam\n3,tea,jam\n",
    ],
)
def test_lists(saved, text):
    assert sorted(contents(read_baskets(saved(text), layout="list"))) == CLEAN


def test_ids_read_as_items_are_pointed_out(saved):
    with pytest.warns(InputWarning, match="`basket`"):
        read_baskets(saved("".join(f"T{number},tea,jam\n" for number in range(30))), layout="list")


def test_single_items_keep_their_spaces(saved):
    assert read_baskets(saved("green tea\njam\ngreen tea\n"), layout="list").items.ids == ("green tea", "jam")


def test_lists_with_named_columns(saved):
    path = saved("Sales\norder,store,items\n1,x,tea,jam\n2,y,jam\n")
    expected = [("x", ["jam", "tea"]), ("y", ["jam"])]
    assert contents(read_baskets(path, layout="list", basket="order", env="store")) == expected
    with pytest.raises(InputError, match="no column 'shop'"):
        read_baskets(path, layout="list", env="shop")


def test_lists_in_one_cell(saved):
    path = saved('order,total,items\n1,3.50,"tea, jam"\n2,2.00,jam\n3,3.50,"jam,tea"\n')
    assert sorted(contents(read_baskets(path, layout="list", basket="order", item="items"))) == CLEAN


def test_lists_in_python_and_in_frames():
    lists = [["tea", "jam"], ["jam"], [], ["jam", "tea"]]
    for source in (lists, pa.table({"item": [*lists, None], "total": range(5)})):
        assert sorted(contents(read_baskets(source, layout="list"))) == CLEAN


def test_rows_of_different_files_are_different_baskets(saved):
    paths = [saved("tea,jam\n\njam\n", "a.txt"), saved("tea,jam\n", "b.txt")]
    assert read_queries(paths, layout="list").ids.to_pylist() == ["a:1", "a:3", "b:1"]


@given(st.lists(st.sets(st.sampled_from("abcde"), min_size=1).map(sorted), min_size=1), st.randoms())
def test_the_order_of_lists_changes_nothing(lists, random):
    shuffled = random.sample(lists, len(lists))
    assert contents(read_baskets(shuffled, layout="list")) == contents(read_baskets(lists, layout="list"))


@pytest.mark.parametrize(
    "text",
    [
        "tea,jam,ham\n1,1,0\n0,1,0\n0,0,0\n1,1,0\n",
        "Sales;;\ntea;jam;ham\n1,0;1;\n;1;\n1;1;\n",
        ",tea,jam\n0,True,True\n1,False,True\n2,True,True\n",
        '"tea" "jam"\n"1" TRUE TRUE\n"2" NA TRUE\n"3" TRUE TRUE\n',
        "basket,tea,jam\n7,x,x\n8,,x\n9,yes,t\n",
    ],
)
def test_tables_of_zeros_and_ones(saved, text):
    assert sorted(contents(read_baskets(saved(text), layout="wide"))) == CLEAN


def test_a_sparse_table_keeps_its_header(saved):
    path = saved("a,b,c,d,e\nx,,,,\n,x,,,x\n")
    assert sorted(contents(read_baskets(path, layout="wide"))) == [("all", ["a"]), ("all", ["b", "e"])]


def test_a_column_that_is_no_item_is_pointed_out(saved):
    path = saved("order,store,tea\n17,x,1\n18,y,1\n")
    with pytest.raises(InputError, match="column 'store': 'york'"):
        read_baskets(saved("store,tea\nx,1\nyork,1\n", "b.csv"), layout="wide")
    with pytest.warns(InputWarning, match="other than 0 and 1: 'order'"):
        read_baskets(path, layout="wide", env="store")
    assert contents(read_baskets(path, layout="wide", env="store", basket="order")) == [("x", ["tea"]), ("y", ["tea"])]


def test_python_lists_are_not_read_as_text():
    for lists in (
        [["basket", "flowers"], ["jam", "tea"]],
        [["Austen", "Smith, Zadie"], ["Borges", "Woolf, Virginia"]],
        [["# 1"], ["Smith, Zadie"], ["[a]"]],
        [["item 1", "item 2"], ["tea"]],
    ):
        assert sorted(items for _, items in contents(read_baskets(lists, layout="list"))) == sorted(lists)


@pytest.mark.parametrize("printed", [str, json.dumps, np.array, tuple, set, lambda items: list(np.array(items))])
@pytest.mark.parametrize(
    "lists", [[["it's", "a, b", "[c]"], ["é\\"], [f"long name {n}" for n in range(30)]], [[7, 10], [8]]]
)
def test_lists_that_were_turned_into_text(printed, lists):
    read = read_baskets(pa.table({"item": [str(printed(items)) for items in lists]}), layout="list")
    assert sorted(items for _, items in contents(read)) == sorted(sorted(map(str, items)) for items in lists)


def test_a_list_that_lost_items_on_its_way_to_text_is_refused():
    with pytest.raises(InputError, match="cut short"):
        read_baskets(pa.table({"item": [str(np.arange(2000))]}), layout="list")


def test_a_cell_too_long_for_a_list_is_not_blamed_on_a_quote(saved):
    with pytest.raises(InputError, match=r"line 2: a cell is too long.*131,072 characters.$"):
        read_baskets(saved("tea,jam\ntea," + "x" * 200_000), layout="list")


def test_a_table_of_columns_of_several_types():
    frame = pa.table({"tea": [True, False, True], "ham": [0, 0, 0], "jam": ["x", "jam", "1"], "egg": [0.0, None, -1]})
    with pytest.warns(InputWarning, match="'egg'"):
        assert sorted(contents(read_baskets(frame, layout="wide"))) == CLEAN
