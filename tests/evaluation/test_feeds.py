import numpy as np
import pandas as pd
import pytest

import stablegraph as sg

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
    assert card.summary["method"].tolist() == ["cosine", "feed 1", "feed 2", "popularity"]
    assert card.summary["hit"][:3].tolist() == [1, 1, 0.25]
    assert row(card, "feed 1")["ndcg"] == pytest.approx(0.5 if task == "page" else 1 / np.log2(3))
    for words in ("cosine ties with feed 1", "NDCG", "It beats feed 2: mean hit@10 1.000 against 0.250"):
        assert words in card.verdict
    assert "40 lines whose item is on that page already" in str(card.account)


def test_pages_are_judged_by_more_than_hits(twos):
    card = sg.evaluate(
        twos, task="page", learners=[sg.Stable()], against=feed(partner, lambda *_: "0a", pairs=range(1, 11))
    )
    figures = [[row(card, method)[name] for name in card.summary.columns[-3:]] for method in ("stable", "feed")]
    assert card.summary.columns[-3:] == ["most_shown", "sales_covered", "above_chance"]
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
    assert pd.read_csv(tmp_path / "card.csv").sales_covered.dropna().tolist() == [1, 1, 1]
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
