from io import StringIO

import pandas as pd
import pytest

import stablegraph as sg
from tests.regulars import ITEMS


def test_a_batch_ranks_each_cart_as_it_ranks_alone_and_counts_strangers(lines, graph):
    carts = lines[lines.basket < 600].groupby("basket").head(3).copy()
    carts.loc[carts.basket == 1, "customer"], carts.loc[carts.basket == 2, "customer"] = "stranger", ""
    with pytest.warns(sg.InputWarning, match="unknown in 2 of 600 baskets"):
        batch = sg.recommend(graph, carts, 5, customer="customer").to_pandas()
    for basket in (0, 1, 2, 599):
        cart = carts[carts.basket == basket]
        alone = graph.recommend(cart["item"], 5, customer=None if basket in (1, 2) else cart.customer.iloc[0])
        rows = batch[batch.basket == str(basket)]
        assert list(rows["item"]) == list(alone["item"])
        assert rows.score.to_numpy() == pytest.approx(alone["score"], rel=1e-4)
        assert rows.bought_before.isna().all() == (basket in (1, 2))


def test_because_and_bought_before_say_why(lines, graph):
    ranking = graph.recommend(["item 006"], 30, customer="person-4")
    assert [(row["item"], row["because"]) for row in ranking if row["because"]] == [("item 007", "item 006")]
    bought = set(lines["item"][lines.customer == "person-4"])
    assert ranking["bought_before"].tolist() == [item in bought for item in ranking["item"]]
    assert "bought_before" not in graph.recommend(["item 006"])


def test_a_long_list_has_every_other_item_once_with_chances_that_add_up(graph):
    ranking = graph.recommend(["item 006"], 1000, customer="person-4", exclude=["item 007"])
    assert len(set(ranking["item"]) - {"item 006", "item 007"}) == len(ranking) == ITEMS - 2
    assert ranking["score"].sum() == pytest.approx(1)
    assert ranking["score"].tolist() == sorted(ranking["score"], reverse=True)


def test_a_catalogue_holds_for_the_ranker_too(graph):
    catalogue = pd.DataFrame({"item": [f"item {at:03}" for at in range(10, 22)], "family": list("aaaaaabbbccd")})
    ranking = graph.recommend(["item 021"], 10, customer="person-4", catalogue=catalogue)
    assert sorted(catalogue.set_index("item").family[ranking["item"]]) == ["a", "b", "c"]
    assert not len(graph.recommend(["item 021"], catalogue=["item 021"]))


def test_the_command_takes_a_customer_for_a_cart_an_empty_cart_and_a_batch(run, lines, graph, tmp_path):
    graph.save(model := tmp_path / "shop.sg")
    for cart in ([], ["item 006"]):
        shown = run("recommend", model, *cart, "--customer", "person-4", "-k", 1)
        assert graph.recommend(cart, customer="person-4")["item"][0] in shown.out
        assert "bought_before" in shown.out
    assert "no history for the customer 'nobody'" in run("recommend", model, "--customer", "nobody").err
    lines.head(8).rename(columns={"customer": "who"}).to_csv(tmp_path / "carts.csv", index=False)
    batch = run("recommend", model, "--baskets", tmp_path / "carts.csv", "--customer", "who", "-k", 2)
    assert pd.read_csv(StringIO(batch.out)).bought_before.tolist() == [True] * 4
    assert run("recommend", model).code == 2


def test_a_line_with_a_customer_and_no_item_gets_their_next_order(graph):
    carts = pd.DataFrame({"basket": ["x"], "item": [None], "who": ["person-4"]})
    batch = sg.recommend(graph, carts, customer="who")
    assert list(batch["item"]) == list(graph.recommend([], customer="person-4")["item"])
    assert set(batch["basket"]) == {"x"}
