"""Input that could pass for something else."""

import pandas as pd
import pytest

import stablegraph as sg
from stablegraph.io.tables.reader import read_table
from tests.io.reading import contents


def sets(path, **options):
    return sorted(items for _, items in contents(sg.read_baskets(path, **options)))


@pytest.mark.parametrize("text", ["1,2,3\n7,8\n9,12\n", "A1,A2\nB7,C8\nC8,D1\n"])
def test_a_first_basket_that_counts_up_is_no_header(saved, text):
    with pytest.warns(sg.InputWarning, match="read as a basket"):
        assert len(sets(saved(text), layout="list")) == 3


@pytest.mark.parametrize("text", ["0,1\ntea,jam\n", "Item 1,Item 2\n7,8\n", ",0,1\n5,7,8\n"])
def test_a_header_that_counts_up_is_no_basket(saved, text):
    assert len(sets(saved(text), layout="list")) == 1


@pytest.mark.parametrize("text", ["['tea', 'jam']\n['tea']\n", '["tea","jam"]\r\n\r\n["tea"]', "{tea,jam}\n{tea}\n"])
def test_lines_in_brackets_are_lists(saved, text):
    assert sets(saved(text), layout="list") == [["jam", "tea"], ["tea"]]


def test_json_objects_are_refused(saved):
    with pytest.raises(sg.InputError, match="JSON object"):
        sets(saved('{"order": 1, "item": "tea"}\n'), layout="list")


@pytest.mark.parametrize("options", [{}, {"basket": "order"}])
def test_a_column_of_lists_beside_others_must_be_named(saved, options):
    path = saved('order,day,items\n1,mon,"tea, jam"\n2,tue,"tea, bun"\n')
    with pytest.raises(sg.InputError, match="`item`"):
        sets(path, layout="list", **options)
    assert sets(path, layout="list", item="items", **options) == [["bun", "tea"], ["jam", "tea"]]


@pytest.mark.parametrize("text", ["1,0,1,0\n0,1,1,0\n", "a,a,c\n1,0,1\n"])
def test_a_wide_table_must_name_each_item_once(saved, text):
    with pytest.raises(sg.InputError, match="names each item once"):
        sets(saved(text), layout="wide")


def test_files_joined_end_to_end_with_their_byte_order_marks(saved):
    assert sets(saved("\ufeffbasket,item\n1,a\n1,b\n\ufeffbasket,item\n2,a\n")) == [["a"], ["a", "b"]]


def test_a_two_digit_year_that_may_lead_is_not_guessed(saved):
    path = saved("basket,item,day\n" + "".join(f"{day},a,24/01/{day:02}\n" for day in range(1, 32)))
    with pytest.raises(sg.InputError, match="%y/%m/%d"):
        sets(path, env="day:month")
    assert sg.read_baskets(path, env="day:month", date_format="%y/%m/%d").environments.ids == ("2024-01",)


def test_ids_stored_as_floats_are_the_same_ids_everywhere():
    lines = pd.DataFrame({"basket": [1, 1, 2, 2, 3, 3], "item": [3, 4.5, 3, 4.5, 7, None]})
    graph = sg.learn(sg.read_baskets(lines, exclude=[7.0]), sg.Cosine())
    assert graph.ids == ("3", "4.5")
    assert list(graph.recommend(lines["item"].head(1))["item"]) == ["4.5"]
    assert graph.explain(3.0, 4.5).subject == "3 and 4.5"


def test_ids_that_look_alike_stay_apart_and_are_named(saved):
    baskets = sg.read_baskets(saved("basket,item\n1,tea\n1,Tea\n1,caf\u00e9\n1,cafe\u0301\n1,jam\n"))
    assert len(baskets.items) == 5
    assert "'cafe\u0301', 'caf\u00e9', 'Tea', 'tea'." in str(baskets.account)


@pytest.mark.parametrize("form", ["{}× {}", "{} x {}", "{1} x{0}", "{1} (x{0})", "{} {}", "{1} ({0})"])
def test_quantities_in_lists_are_pointed_out(form):
    with pytest.warns(sg.InputWarning, match="hold a quantity"):
        sets([[form.format(2, "Mug"), "Jam"], ["Mug", form.format(3, "Jam")]], layout="list")


@pytest.mark.filterwarnings("error")
def test_numbers_that_belong_to_items_are_not():
    names = ["2x4 timber", "4x4 timber", "6 x 330ml", "Xbox 360", "Xbox", "12 pencils", "36 pencils"]
    assert len(sets([names, [f"tea {number}" for number in range(20)], [0, 1], [1, 2]], layout="list")) == 4


@pytest.mark.parametrize("text", ["basket,tea,jam,ham\n" + "7,1,0,0\n" * 9, "tea;jam;ham\n" + "True;False;False\n" * 9])
def test_a_table_of_zeros_and_ones_read_as_lists_is_refused(saved, text):
    with pytest.raises(sg.InputError, match="`layout='wide'`"):
        sets(saved(text), layout="list")


def test_lists_read_as_single_items_are_pointed_out(saved):
    with pytest.warns(sg.InputWarning, match="'tea; jam; ham'.*`layout='list'` and `item='cart'`"):
        sets(saved("basket,cart\n1,tea; jam\n2,tea\n3,tea; jam; ham\n"), item="cart")


def test_a_title_that_names_a_column_of_lists_is_no_header(saved):
    assert sets(saved("Group by,order\norder,items\n1,tea,jam\n"), layout="list", basket="order") == [["jam", "tea"]]


def test_a_value_that_is_the_id_columns_name_is_no_header(saved):
    table = read_table(saved("sample,kind,a\ns1,sample,1\ns2,blank,2\n"), {"kind": "x", "a": "y"}, id="sample")
    assert len(table) == 2


def test_a_customer_called_none_is_pointed_out(saved):
    with pytest.warns(sg.InputWarning, match="'None' was read as one customer"):
        sets(saved("basket,item,who\n1,a,None\n2,a,x\n"), customer="who")


@pytest.mark.parametrize("title", ["Sales in May\n\n", "```csv\n"])
def test_a_title_read_as_a_list_is_pointed_out(saved, title):
    with pytest.warns(sg.InputWarning, match="If it is a title"):
        assert len(sets(saved(f"{title}tea,jam\njam\n"), layout="list")) == 3
