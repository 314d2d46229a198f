import pandas as pd
import pytest

import stablegraph as sg
from stablegraph.data import limits
from tests import grocer

LINES, CATALOGUE = grocer.lines(), grocer.catalogue()


def learned(catalogue=CATALOGUE, category=grocer.CATEGORY, lines=LINES):
    return sg.learn(lines, env="env", catalogue=catalogue, category=category)


@pytest.fixture(scope="module")
def graph():
    return learned(CATALOGUE.assign(label=CATALOGUE["item"].replace({"jam 0": "Honey", "pasta 12": "Orzo"})))


def test_each_level_has_the_links_of_the_baskets_rolled_up(graph):
    table = graph.table("categories", fdr=0.05).to_pandas()
    types = table.query("level == 'type'").drop(columns="level").reset_index(drop=True)
    paths = (CATALOGUE.aisle + " > " + CATALOGUE.type).set_axis(CATALOGUE["item"])
    by_hand = sg.learn(LINES.assign(item=LINES["item"].map(paths)), env="env")
    pd.testing.assert_frame_equal(types, by_hand.links(fdr=0.05).to_pandas())
    positive = table[table.sign > 0]
    assert set(zip(positive.source, positive.target, strict=True)) == {
        ("drinks", "snacks"),
        ("dry > pasta", "jars > sauce"),
        ("drinks > tea", "snacks > biscuits"),
    }
    assert not len(learned(lines=grocer.lines(linked=False)).table("categories", fdr=0.05))


def test_categories_change_no_link_between_items():
    assert list(learned().links(fdr=0.05)) == list(sg.learn(LINES, env="env").links(fdr=0.05))


def test_an_untidy_catalogue_is_counted(run, tmp_path):
    untidy = pd.concat([CATALOGUE, CATALOGUE[:2]]).query("item != 'jam 0'")
    untidy.loc[untidy.type == "sauce", "type"] = "NULL"
    untidy.to_csv(tmp_path / "products.csv", index=False)
    LINES.to_csv(tmp_path / "lines.csv", index=False)
    flags = "--catalogue", tmp_path / "products.csv", "--category", "type", "--category", "aisle"
    done = run("learn", tmp_path / "lines.csv", *flags, "-o", tmp_path / "m.sg")
    for words in (
        "311 items in the catalogue",
        "24 of them never sold",
        "2 lines of the catalogue that repeat an item",
        "lacks 1 item of the baskets, left with no category: 'jam 0'",
        "gives no 'type' for 13 items",
        "kept apart by path: 'other'",
    ):
        assert words in " ".join((done.out + done.err).split())
    links = run("export", tmp_path / "m.sg", "--what", "categories").out
    assert "drinks > tea" in links
    assert "(no " not in links
    assert "312 pages" in run("export", tmp_path / "m.sg", "--per-item", 2, "--fill").err


@pytest.mark.parametrize(
    ("catalogue", "category", "cause"),
    [
        (None, "type", "Give that file as `catalogue`"),
        (CATALOGUE, (), "name their columns with `category`"),
        (CATALOGUE, "brand", "needs the header item,brand"),
        (CATALOGUE, ["type", "Type"], "each column once"),
        (CATALOGUE.assign(type=""), "type", "'type' of The catalogue is empty"),
        (CATALOGUE.assign(item="0" + CATALOGUE["item"]), "type", "Ids must match as typed"),
        (
            pd.concat([CATALOGUE, CATALOGUE[:1].assign(type="rice")]),
            "type",
            "'pasta 0' twice, in 'pasta' and in 'rice'",
        ),
        (CATALOGUE.replace({"type": {"jam": "", "tea": "(no type)"}}), "type", "would both go by"),
        (CATALOGUE.assign(code=CATALOGUE["item"]), "code", "288 categories that sold, past the limit of 100"),
    ],
)
def test_what_cannot_be_used_is_refused_by_cause(catalogue, category, cause, monkeypatch):
    monkeypatch.setattr(limits, "CATEGORIES", 100)
    with pytest.raises(sg.InputError, match=cause):
        learned(catalogue, category)


def test_levels_in_the_wrong_order_get_a_warning():
    with pytest.warns(sg.InputWarning, match="from finest to coarsest"):
        learned(category=["aisle", "type"])


def test_explain_takes_categories_by_path_or_by_a_name_that_only_one_thing_has(graph):
    answer = graph.explain("dry > pasta", "Sauce")
    assert answer.subject == "dry > pasta and jars > sauce"
    assert answer.verdict.startswith("Holds.")
    assert graph.explain("rice", "jam").verdict.startswith("Chance.")
    assert "snacks > biscuits" in graph.explain("tea").table["node"]
    for names, cause in (
        (["other"], "'dry > other', 'jars > other'"),
        (["honey"], "'jars > honey', 'jam 0'"),
        (["pasta", "jars"], "two categories of one level"),
        (["pasta", "dry > pasta"], "the same category"),
        (["biscuit"], "no item or category 'biscuit'. Did you mean"),
    ):
        with pytest.raises(sg.InputError, match=cause):
            graph.explain(*names)


def test_explain_lists_the_links_that_pass_and_then_the_page(graph):
    answer, links = graph.explain("pasta 0"), graph.links(fdr=0.05)
    assert len(answer.table) == ((links["source"] == "pasta 0") | (links["target"] == "pasta 0")).sum() > 0
    assert set(answer.page["basis"]) == {"link", "estimate"}
    new = graph.explain("orzo")
    assert (new.subject, len(new.table)) == ("Orzo (pasta 12), in dry > pasta", 0)
    assert "sauce 0" in repr(new)
    assert graph.explain("orzo", "tea 0").verdict.startswith("Too little to judge. Orzo (pasta 12) has not sold")


def test_any_two_best_sellers_have_their_counts():
    lines = LINES.assign(env=LINES.basket % 60)
    graph = sg.learn(lines, sg.Stable(neighbours=2), env="env")
    baskets = lines.groupby("item").basket.agg(set)
    best = lines["item"].value_counts().index[:60]
    for first, second in zip(best[:30], best[30:], strict=True):
        assert f"met in {len(baskets[first] & baskets[second])} basket" in graph.explain(first, second).verdict
