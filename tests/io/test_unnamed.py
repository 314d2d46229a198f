"""Columns of places and people that no option names."""

import numpy as np
import pandas as pd
import pytest

import stablegraph as sg
from stablegraph.io.baskets.options import BasketOptions
from stablegraph.io.baskets.unnamed import unnamed_columns
from tests.chain import pairs, ranges, standing_orders


def passing(lines, **columns):
    return pairs(sg.learn(lines, **columns).links(fdr=0.05))


@pytest.mark.parametrize(
    ("titles", "options", "expected"),
    [
        (["Country", "Store No.", "CustomerID"], {}, {"place": "Store No.", "person": "CustomerID"}),
        (["household_key", "market"], {"env": "month"}, {"person": "household_key"}),
        (["user_id", "store"], {"basket": "user_id", "contrast": "store"}, {}),
        (["store", "receipt"], {"basket": ["store", "receipt"]}, {"place": "store"}),
        (["customer_age", "store_size", "order_total", "restore"], {}, {}),
        (["store", "member"], {"layout": "wide"}, {}),
        (["store", "member"], {"only_named": True}, {}),
    ],
)
def test_they_are_known_by_their_names(titles, options, expected):
    assert unnamed_columns(titles, BasketOptions.of(**options)) == expected


def test_a_range_makes_no_link_and_a_pair_of_one_store_passes():
    lines = ranges()
    graph = sg.learn(lines)
    assert pairs(graph.links(fdr=0.05)) == {("0", "1")}
    assert len(passing(lines, only_named=True)) > 100
    assert "3 values of 'Store ID'" in str(graph.account)
    assert "`only_named`" in str(graph.account)
    assert len(graph.model.environments) == 1
    assert not len(graph.table("campaigns"))
    assert graph.explain("0", "1").table["together"].tolist() == graph.links(1)["together"].tolist()


def test_standing_orders_make_no_link_and_no_history_is_kept():
    lines = standing_orders()
    graph = sg.learn(lines)
    assert not len(graph.links(fdr=0.05))
    assert len(passing(lines, only_named=True)) > 20
    assert graph.model.ranker is None
    assert list(graph.recommend(["3"], 5)["item"]) == list(sg.learn(lines, only_named=True).recommend(["3"], 5)["item"])


@pytest.mark.parametrize(
    ("place", "note"),
    [(lambda lines: lines["item"] % 3, "baskets differ in it"), (lambda lines: lines.basket // 2, "too few")],
)
def test_a_column_that_is_no_place_of_baskets_is_left_alone(place, note):
    lines = ranges().drop(columns="Store ID")
    graph = sg.learn(lines.assign(country=place(lines)))
    assert note in str(graph.account)
    assert (graph.to_scipy() != sg.learn(lines).to_scipy()).nnz == 0


def test_files_and_cells_that_lack_the_place_are_one_more_place(tmp_path):
    lines = ranges()
    lines[lines["Store ID"] != 2].to_csv(tmp_path / "a.csv", index=False)
    lines[lines["Store ID"] == 2].drop(columns="Store ID").to_csv(tmp_path / "b.csv", index=False)
    assert passing(tmp_path) == {("0", "1")}
    assert passing(lines.assign(**{"Store ID": lines["Store ID"].replace(1, np.nan)})) == {("0", "1")}


def test_lists_of_items_have_such_columns_too():
    lists = ranges().astype(str).groupby(["basket", "Store ID"])["item"].agg(list).reset_index()
    assert passing(lists, layout="list") == {("0", "1")}


def test_a_column_of_records_stops_nothing():
    lines = pd.DataFrame(
        {"basket": [1, 1, 2, 2], "item": list("abab"), "customer": [{"id": 1}] * 4, "store": [[1]] * 4}
    )
    assert len(sg.read_baskets(lines)) == 2


@pytest.mark.parametrize("names", [("lines", "orders"), ("orders", "lines")])
def test_a_place_in_a_table_of_orders_is_allowed_for(tmp_path, names):
    lines = ranges()
    lines.drop(columns="Store ID").assign(country=lines["item"] % 3).to_csv(tmp_path / "lines.csv", index=False)
    lines.drop(columns="item").drop_duplicates().to_csv(tmp_path / "orders.csv", index=False)
    graph = sg.learn([tmp_path / f"{name}.csv" for name in names])
    assert pairs(graph.links(fdr=0.05)) == {("0", "1")}
    assert "3 values of 'Store ID'" in str(graph.account)


def test_people_come_from_the_orders_that_have_them_and_no_place_from_the_products(tmp_path):
    pd.DataFrame({"basket": [1, 2, 3, 4, 5], "item": list("aabba")}).to_csv(tmp_path / "lines.csv", index=False)
    pd.DataFrame({"item": ["a", "b"], "name": "x", "shop": ["p", "q"]}).to_csv(tmp_path / "products.csv", index=False)
    orders = pd.DataFrame({"basket": [1, 2, 3, 4, 5], "day": "2024-01-01", "user": list("uvuvu"), "region": [[1]] * 5})
    orders[:4].to_parquet(tmp_path / "new.parquet", index=False)
    orders[4:].drop(columns="user").to_parquet(tmp_path / "old.parquet", index=False)
    baskets = sg.read_baskets(sorted(tmp_path.iterdir()), time="day", label="name")
    assert baskets.person_of.tolist() == [0, 1, 0, 1, -1]
    assert baskets.place_of is None
