import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stablegraph as sg
from stablegraph.baskets.completion import Queries
from stablegraph.baskets.pipeline import first_stage
from stablegraph.baskets.ranker.favourites import favourites
from stablegraph.data.arrays import offsets
from stablegraph.evaluation import methods
from tests.regulars import regulars


@given(st.lists(st.sets(st.integers(0, 7)), min_size=1, max_size=6), st.integers(1, 10))
def test_popularity_lists_the_best_sellers_that_a_basket_lacks(baskets, k):
    counts = np.array([3, 9, 1, 9, 5, 7, 2, 4])
    indices = np.array([item for basket in baskets for item in sorted(basket)], np.int32)
    queries = Queries(offsets(np.array(list(map(len, baskets)))), indices, np.zeros(len(baskets)))
    for basket, row in zip(baskets, methods.most_popular(counts, queries, k)[0].tolist(), strict=True):
        assert row == ([item for item in (1, 3, 5, 4, 7, 0, 6, 2) if item not in basket] + [-1] * k)[:k]


def test_bm25_is_the_product_of_the_items_weighted_vectors():
    baskets = sg.read_baskets(regulars(200))
    bought, size = baskets.to_scipy().toarray(), len(baskets.items)
    lengths = bought.sum(axis=0) / bought.sum(axis=0).mean()
    vectors = bought * np.log(size / (1 + bought.sum(axis=1)))[:, None] * 2.2 / (1 + 1.2 * (0.25 + 0.75 * lengths))
    ours = first_stage(methods.BM25(size), baskets).weights.to_scipy(size).toarray()
    assert ours == pytest.approx(vectors.T @ vectors * (1 - np.eye(size)), rel=1e-4)


def test_ids_break_no_tie_of_bm25():
    # The hub meets both partners in baskets of two, and both sell twice. Only their other baskets differ.
    def partner_of_hub(small, large):
        orders = [["hub", small], ["hub", large], [small], [large, "x", "y"]]
        baskets = sg.read_baskets(orders, layout="list")
        weights = first_stage(methods.BM25(1), baskets).weights
        return baskets.items.ids[weights.row(baskets.items.ids.index("hub"))[0][0]]

    assert {partner_of_hub("a", "b"), partner_of_hub("b", "a")} == {"a", "b"}


def test_personal_frequency_lists_a_customers_items_and_then_the_best_sellers():
    orders = [("ann", "cd"), ("ann", "d"), ("bob", "abe"), ("bob", "ab"), ("", "ab"), ("", "a")]
    lines = [(basket, item, who) for basket, (who, items) in enumerate(orders) for item in items]
    train = sg.read_baskets(pd.DataFrame(lines, columns=["basket", "item", "who"]), customer="who")
    queries = Queries(np.array([0, 0, 1, 1]), np.array([3], np.int32), np.zeros(3))
    items, _ = favourites(train, queries, np.array([0, 0, -1]), 3)
    assert ["".join(train.items.id_column(row)) for row in items] == ["dca", "cab", "abd"]
