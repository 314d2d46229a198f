"""The pages in a real Chromium that has no network."""

import shutil
from itertools import combinations

import pandas as pd
import pytest

import stablegraph as sg
from stablegraph.report import lookup
from tests.graphs import basket_graph, bridge_graph
from tests.support import need, need_module

need_module("playwright")
need(shutil.which("chromium"), "chromium is not on PATH")

from playwright.sync_api import expect, sync_playwright  # noqa: E402

MARKUP = "</script><b>x"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    """Open a report. The test fails if the page logs an error or asks for anything but itself."""
    path, faults = tmp_path / "report.html", []
    context = browser.new_context(offline=True, viewport={"width": 1440, "height": 1000})
    page = context.new_page()
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))

    def show(subject):
        sg.write_report(subject, path)
        page.goto(path.as_uri())
        return page

    yield show
    context.close()
    assert faults == []


def shop():
    counts = {name: [100] * 3 for name in ("tea", "milk", MARKUP, "crisps", "cola")}
    together = {("tea", "milk"): [50, 60, 70], ("tea", MARKUP): [30] * 3, ("crisps", "cola"): [10, 95, 10]}
    links = {("tea", "milk"): 0.4, ("tea", MARKUP): 0.2}
    return basket_graph(counts, together, links, vetoed=[(("crisps", "cola"), 1)])


def study():
    links = {("x", "u"): 0.5, (MARKUP, "v"): -0.25, ("v", "age"): 0.3}
    groups = {"genes": ["x", MARKUP], "lipids": ["u", "v"], MARKUP: ["age"]}
    return bridge_graph(groups, links, misses={("x", "v"): 0.1}, scores={(MARKUP, "v"): [-0.4, float("nan")]})


def test_clicking_an_item_shows_its_evidence(show):
    page = show(shop())
    page.locator("#network").get_by_role("button", name="milk").click()
    expect(page.locator("#evidence h2")).to_have_text("milk")
    opened = page.locator("#evidence details[open]")
    expect(opened).to_contain_text("Holds everywhere")
    expect(opened.locator("tr").nth(2).locator("td")).to_have_text(["store 1", "60", "10.0", ""])
    opened.get_by_role("button", name="Go to tea").click()
    expect(page.locator("#evidence summary b")).to_have_text(["milk", MARKUP])


def test_a_promotion_is_listed_with_its_environment(show):
    page = show(shop())
    expect(page.locator("#doubts tbody tr")).to_contain_text(["Only in 'store 1', so set aside"])
    page.locator("#doubts button").click()
    expect(page.locator("#evidence details[open]")).to_contain_text("store 1 (set aside)")


def test_clicking_a_variable_shows_its_evidence(show):
    page = show(study())
    page.locator("#network").get_by_role("button", name=MARKUP).click()
    opened = page.locator("#evidence details[open]")
    expect(opened).to_contain_text("A negative link")
    expect(opened).to_contain_text("90% of the resamples")
    expect(opened.locator("td")).to_have_text(["north", "120", "−0.400", "", "south", "80", "–", ""])
    expect(page.locator("#network .link.negative")).to_have_count(1)
    expect(page.locator("#path polyline")).to_have_count(4)
    expect(page.locator("#strengths .strength")).to_have_count(5)


@pytest.mark.parametrize("make", [shop, study])
def test_search_works_by_keyboard_and_markup_stays_text(show, make):
    page = show(make())
    page.keyboard.press("Tab")
    page.keyboard.type("SCRIPT")
    expect(page.locator("#results button")).to_contain_text([MARKUP])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#evidence h2")).to_have_text(MARKUP)
    expect(page.locator("b").filter(has_text="x").filter(has_not_text=MARKUP)).to_have_count(0)
    page.fill("#search", "moon rock")
    expect(page.locator("#results")).to_contain_text("on this page matches")


@pytest.mark.parametrize("width", [400, 1440])
@pytest.mark.parametrize("kind", ["baskets", "bridges"])
def test_long_names_never_overlap(show, kind, width):
    left, right = ([f"{'Wide Name ' * 30}{side}{at}" for at in range(12)] for side in "ab")
    links = {(one, other): 0.5 for one in left[:4] for other in right[:4]} | dict.fromkeys(
        zip(left, right, strict=True), 0.4
    )
    if kind == "baskets":
        page = show(basket_graph({name: [9] for name in left + right}, {}, links))
    else:
        page = show(bridge_graph({"a": left, "b": right}, links))
    page.set_viewport_size({"width": width, "height": 1000})
    labels = page.locator("#network button span, .line-labels span")
    boxes = labels.evaluate_all("labels => labels.map(label => label.getBoundingClientRect().toJSON())")
    assert len(boxes) >= 24
    for a, b in combinations(boxes, 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


@pytest.mark.parametrize(
    "graph", [basket_graph({"tea": [5], "milk": [5]}, {}, {}), bridge_graph({"a": ["tea"], "b": ["milk"]}, {})]
)
def test_an_empty_graph_says_why_and_can_be_searched(show, graph):
    page = show(graph)
    expect(page.locator("#network")).to_contain_text(graph.why_empty)
    page.fill("#search", "tea")
    page.locator("#results button").click()
    expect(page.locator("#evidence")).to_contain_text("0 links")


def test_a_page_past_its_budget_says_so_and_still_works(show, monkeypatch):
    monkeypatch.setattr(lookup, "_PACKED_BYTES", 9000)
    ids = [f"item {at}" for at in range(1500)]
    links = {(ids[at], ids[at + 1]): 1 - at / 2000 for at in range(0, 1500, 2)}
    page = show(basket_graph({name: [9] for name in ids}, {}, links))
    expect(page.locator("aside")).to_contain_text("of the 1,500 items")
    assert len(page.locator("#lookup").text_content()) <= 12_020
    page.locator("#network button").last.click()
    expect(page.locator("#evidence details")).to_have_count(1)


def test_the_scorecard_shows_its_verdict_and_the_mixes(show):
    lines = [(b, f"{b % 20}{side}", store) for store in ("north", MARKUP) for b in range(100) for side in "ab"]
    card = sg.evaluate(
        sg.read_baskets(pd.DataFrame(lines, columns=["basket", "item", "env"]), env="env"), [sg.Cosine()]
    )
    page = show(card)
    expect(page.locator("#verdict")).to_have_text(card.verdict)
    expect(page.locator("#environments .dots > span")).to_have_text([MARKUP, "north", ""])
    expect(page.locator("#mixes polyline")).to_have_count(2)
    assert MARKUP not in card._repr_html_()
