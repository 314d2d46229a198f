"""The scorecard's page, for each task and split, in a real Chromium."""

import re

import pytest

import stablegraph as sg
from tests.regulars import regulars
from tests.report.browsing import MARKUP, PHONE


@pytest.fixture(scope="module")
def lines():
    lines = regulars(1800, customers=400)
    return lines.assign(store=(lines.basket % 3).map({0: "north", 1: "south", 2: MARKUP}))


def cells(page, section, place):
    return page.locator(f"#{section} tbody tr > :nth-child({place})").all_inner_texts()


def nothing_is_cut_off(page):
    return page.locator("html, section").evaluate_all("all => all.every(one => one.scrollWidth <= one.clientWidth)")


@pytest.mark.parametrize("split", ["unseen", "within"])
@pytest.mark.parametrize("task", ["cart", "page", "next"])
def test_methods_are_ranked_and_every_term_is_defined(show, lines, task, split):
    learners = None if task == "next" else [sg.Cooccurrence(), sg.Stable()]
    card = sg.evaluate(lines, learners, task=task, split=split, env="store", customer="customer", time="time")
    page, best = show(card, width=PHONE), card.summary.to_pandas().sort_values("hit", ascending=False, kind="stable")
    assert page.locator("#verdict").inner_text() == card.verdict
    assert cells(page, "summary", 1) == [f"{rank:.0f}" for rank in best.hit.rank(method="min", ascending=False)]
    names, meanings = zip(*(cell.strip().split("\n") for cell in cells(page, "summary", 2)), strict=True)
    assert list(names) == list(best.method)
    assert len(set(meanings)) == len(names)
    assert cells(page, "summary", 3) == [f"{hit:.3f}" for hit in best.hit]
    assert cells(page, "summary", 7) == [f"{row.worst:.3f}\nin {row.worst_environment}" for row in best.itertuples()]
    terms = dict(text.split("\n") for text in page.locator("th.term").all_inner_texts())
    assert list(terms)[:5] == ["recall@10" if task == "next" else "hit@10", "NDCG@10", "Coverage", "Spread", "Worst"]
    assert ("New products" in terms) == (task == "page")
    if task == "page":
        assert cells(page, "pages", 3) == [f"{share:.0%}" for share in best.sales_covered]
        assert cells(page, "pages", 6) == [f"{hit:.3f}" for hit in best.new_hit]
    assert MARKUP in page.locator("#environments .dots > span").all_inner_texts()
    assert nothing_is_cut_off(page)


@pytest.mark.parametrize("env", [None, "time:quarter"])
def test_one_period_has_no_spread(show, lines, env):
    page = show(sg.evaluate(lines, [sg.Cosine()], env=env), width=PHONE)
    assert not re.search(r"Spread|Worst|in each environment|\bnan\b", page.locator("main").inner_text())
    assert page.locator("#summary th").count() == 5
    assert nothing_is_cut_off(page)
