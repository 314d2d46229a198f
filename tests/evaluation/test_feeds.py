import numpy as np
import pandas as pd
import pytest

import stablegraph as sg
from stablegraph.evaluation.methods import shrunken_cosine
from tests.regulars import regulars

SIDES = {"a": "b", "b": "a"}


@pytest.fixture(scope="module")
def twos():
    """Items come in 20 fixed twos."""
    lines = [(b, f"{b % 20}{side}", store) for store in "xy" for b in range(800) for side in SIDES]
    return sg.read_baskets(pd.DataFrame(lines, columns=["basket", "item", "env"]), env="env")


def feed(*pages, pairs=range(20)):
    """For each place, a function from a pair's number and a side to what is shown there."""
    lines = [(f"{p}{side}", rank, page(p, side)) for p in pairs for side in SIDES for rank, page in enumerate(pages, 1)]
    return pd.DataFrame(lines, columns=["item", "rank", "recommended"])


def partner(pair, side):
    return f"{pair}{SIDES[side]}"


def stranger(pair, side):
    return f"{(pair + 1) % 20}{side}"


def row(card, method):
    return next(row for row in card.summary if row["method"] == method)


@pytest.mark.parametrize("task", ["cart", "page"])
def test_a_feed_is_scored_by_its_places(twos, task):
    feeds = [feed(stranger, stranger, partner).iloc[::-1], feed(partner, pairs=range(5))]
    card = sg.evaluate(twos, [sg.Cosine()], task=task, against=feeds)
    baselines = ["popularity"] if task == "cart" else ["shrunken cosine", "popularity"]
    assert card.summary["method"].tolist() == ["cosine", "feed 1", "feed 2", *baselines]
    assert card.summary["hit"][:3].tolist() == [1, 1, 0.25]
    assert row(card, "feed 1")["ndcg"] == pytest.approx(0.5 if task == "page" else 1 / np.log2(3))
    for words in ("cosine ties with feed 1", "NDCG", "It beats feed 2: mean hit@10 1.000 against 0.250"):
        assert words in card.verdict
    assert "40 lines whose item is on that page already" in str(card.account)


def test_pages_are_judged_by_more_than_hits(twos):
    card = sg.evaluate(
        twos, task="page", learners=[sg.Stable()], against=feed(partner, lambda *_: "0a", pairs=range(1, 11))
    )
    names = "most_shown", "sales_covered", "above_chance"
    figures = [[row(card, method)[name] for name in names] for method in ("stable", "feed")]
    assert figures == [[1 / 40, 1, 1], [1, 0.5, 0.5]]
    assert "feed shows one item on 100% of its pages" in card.verdict


def test_the_command_scores_an_exported_feed_like_the_method_that_made_it(run, twos, tmp_path):
    lines = [(b, f"{b % 20}{side}") for b in range(800) for side in SIDES]
    pd.DataFrame(lines, columns=["basket", "item"]).to_csv(orders := tmp_path / "orders.csv", index=False)
    sg.export(sg.learn(twos), shop := tmp_path / "shop.xlsx", per_item=3)
    for output in ("card.csv", "card.html"):
        done = run("evaluate", orders, "--task", "page", "--against", shop, "--method", "bm25", "-o", tmp_path / output)
        assert "bm25 ties with shop.xlsx: mean hit@10 1.000 against 1.000" in done.out
    assert "What the pages show" in (tmp_path / "card.html").read_text()
    assert pd.read_csv(tmp_path / "card.csv").sales_covered.dropna().tolist() == [1, 1, 1, 1]
    assert "also an input" in run("evaluate", orders, "--against", shop, "-o", shop).err


@pytest.mark.parametrize(
    ("against", "message"),
    [
        (feed(partner).rename(columns={"recommended": "other"}), "needs the header item,rank,recommended"),
        (feed(partner).assign(rank=0.93), "rank must be a whole number"),
        (feed(lambda *_: "SKU-1"), "No line of feed has two items.*'SKU-1'"),
    ],
)
def test_a_feed_that_cannot_be_scored_is_refused(twos, against, message):
    with pytest.raises(sg.InputError, match=message):
        sg.evaluate(twos, against=against)


def test_pairs_too_rare_to_judge_are_not_said_to_fail(twos):
    verdict = sg.evaluate(twos.take(np.arange(400)), [sg.Cosine()], task="page").verdict
    assert "too rarely to judge" in verdict
    assert "beat chance" not in verdict


def test_our_own_feed_is_read_back_with_its_guarded_ids(tmp_path):
    baskets = sg.read_baskets([[f"-{b % 20}a", f"={b % 20}b"] for b in range(800)], layout="list")
    with pytest.warns(sg.InputWarning, match="apostrophe"):
        sg.export(sg.learn(baskets), tmp_path / "feed.csv", per_item=1)
    assert row(sg.evaluate(baskets, [sg.Cosine()], against=tmp_path / "feed.csv"), "feed.csv")["hit"] == 1


def test_shrunken_cosine_is_the_self_join(monkeypatch):
    monkeypatch.setattr("stablegraph.evaluation.methods._ITEMS_AT_ONCE", 50)
    lines = regulars(500)[["basket", "item"]]
    pairs = lines.merge(lines, on="basket").query("item_x != item_y").groupby(["item_x", "item_y"]).size()
    scores = (pairs / np.sqrt(lines["item"].value_counts()[pairs.index.get_level_values(1)].to_numpy() + 50))[pairs > 1]
    baskets = sg.read_baskets(lines)
    item, _, partner, _ = shrunken_cosine(baskets, 3)
    ours = scores[list(zip(baskets.items.id_column(item), baskets.items.id_column(partner), strict=True))]
    assert ours.tolist() == scores.groupby("item_x").nlargest(3).tolist()


@pytest.fixture(scope="module")
def pasta():
    """Ten aisles of pasta and sauce. The last month brings a new pasta to each, and a rare one is always there."""
    random, lines = np.random.default_rng(0), []
    for basket, aisle in enumerate(random.integers(10, size=4000)):
        month = 1 + basket // 1000
        kind = "new" if month == 4 and basket % 3 == 0 else "rare" if basket % 40 == 1 else "plain"
        lines += [(basket, item, f"2024-0{month}-01") for item in (f"{kind} pasta {aisle}", f"sauce {aisle}")]
    lines = pd.DataFrame(lines, columns=["basket", "item", "time"])
    items = lines["item"].drop_duplicates()
    return lines, pd.DataFrame({"item": items, "type": items.str[-7:]})


def test_the_filled_pages_are_those_of_export_and_serve_new_products(pasta, tmp_path):
    (lines, catalogue), columns = pasta, {"time": "time", "category": "type"}
    graph = sg.learn(lines[lines.time < "2024-04"], catalogue=catalogue, **columns)
    sg.export(graph, tmp_path / "feed.csv", per_item=2, fill=True)
    card = sg.evaluate(
        lines, [sg.Stable()], task="page", k=2, against=tmp_path / "feed.csv", catalogue=catalogue, **columns
    )
    assert card.summary["method"].tolist() == ["stable (filled)", "stable", "feed.csv", "shrunken cosine", "popularity"]
    names = ["hit", "ndcg", "coverage", "most_shown", "sales_covered", "rare_hit", "new_hit"]
    filled, exported, cosine = (row(card, name) for name in ("stable (filled)", "feed.csv", "shrunken cosine"))
    assert [filled[name] for name in names] == [exported[name] for name in names]
    assert [filled[name] for name in names[-3:]] == [1, 1, 1]
    assert [cosine[name] for name in names[-3:]] == pytest.approx([1 - 334 / 2000, 1, 0])


def test_the_command_takes_categories_for_pages_only(run, pasta, tmp_path):
    for table, name in zip(pasta, ("orders.csv", "products.csv"), strict=True):
        table.to_csv(tmp_path / name, index=False)
    command = "evaluate", tmp_path / "orders.csv", "--catalogue", tmp_path / "products.csv", "--category", "type"
    assert "new_hit" in run(*command, "--task", "page", "--method", "stable").out
    assert "--task page" in run(*command).err
    assert "filled pages of stable" in run(*command, "--task", "page", "--method", "cosine").err
