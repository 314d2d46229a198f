import pandas as pd
import pytest

import stablegraph as sg
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.io.catalogue import read_classification
from stablegraph.io.feed import read_feed

LINES = pd.DataFrame({"basket": [1, 1, 2, 2], "item": ["tea", "jam"] * 2})
PRODUCTS = pd.DataFrame({"item": ["tea", "jam"], "type": ["Baby", "Food"]})


def test_a_stock_column_of_another_name_is_pointed_out_beside_categories():
    graph = sg.learn(LINES, sg.Cosine(), catalogue=PRODUCTS, category="type")
    with pytest.warns(sg.InputWarning, match=r"not 'in_stock'.*must be 'available'"):
        graph.with_catalogue(PRODUCTS.assign(in_stock=["yes", "no"]))


def test_categories_that_are_spelled_alike_are_pointed_out():
    with pytest.warns(sg.InputWarning, match="almost alike: 'BABY', 'Baby'"):
        read_classification(PRODUCTS.assign(type=["Baby", "BABY"]), "type")


@pytest.mark.parametrize(
    ("column", "cells", "message"),
    [("item", ["tea", "Jam"], "only spelled alike: 'Jam', 'jam'"), ("family", ["a b", "a\xa0b"], "different families")],
)
def test_ids_and_families_that_are_spelled_alike_are_pointed_out(column, cells, message):
    with pytest.warns(sg.InputWarning, match=message):
        sg.learn(LINES, sg.Cosine()).with_catalogue(PRODUCTS[["item"]].assign(**{column: cells}))


@pytest.mark.parametrize("ranks", [["10.00", "2.00"], ["10,0", "2,0"], ["1E+01", "2E+00"]])
def test_a_feeds_ranks_may_have_a_spreadsheets_format(ranks):
    feed = pd.DataFrame({"item": "a", "rank": ranks, "recommended": ["b", "c"]})
    assert read_feed(feed, "feed", Vocabulary(["a", "b", "c"])).recommended.tolist() == [2, 1]
