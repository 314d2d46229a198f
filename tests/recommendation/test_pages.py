"""Product pages, the catalogue, and `because`."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stablegraph as sg
from stablegraph.simulate.shop import ERRANDS, simulate_shop

OLD_MODEL = Path(__file__).parents[1] / "models" / "v1" / "stable.sg"


@pytest.fixture(scope="module")
def graph():
    return sg.learn(simulate_shop(), env="store")


@pytest.fixture(scope="module")
def catalogue(graph):
    table = pd.DataFrame({"item": graph.ids, "available": "yes", "family": "", "label": [i.upper() for i in graph.ids]})
    table.loc[table["item"] == "flour", "available"] = "out of stock"
    table.loc[table["item"].isin(["sugar", "baking powder"]), "family"] = "powders"
    return table[table["item"] != "basil"]


def pages(graph, tmp_path, k=5, **options):
    sg.export(graph, tmp_path / "feed.parquet", per_item=k, **options)
    return pd.read_parquet(tmp_path / "feed.parquet")


def partners(feed, item):
    return list(feed.recommended[feed["item"] == item])


def test_a_page_has_its_links_that_pass_and_no_filler(graph, tmp_path):
    feed = pages(graph, tmp_path)
    assert list(feed.columns) == ["item", "rank", "recommended", "score", "together", "lift", "q_value"]
    for errand in ERRANDS:
        assert set(partners(feed, errand[0])) == set(errand[1:])
    assert partners(feed, "milk") == partners(feed, "beach towel") == []
    links = graph.to_scipy()
    assert list(feed.score) == [
        links[graph.ids.index(a), graph.ids.index(b)] for a, b in feed[["item", "recommended"]].values
    ]
    assert (feed.groupby("item").score.diff().dropna() <= 0).all()
    assert partners(pages(graph, tmp_path, 2), "flour") == partners(feed, "flour")[:2]


def test_a_page_follows_the_catalogue(graph, catalogue, tmp_path):
    feed, plain = pages(graph, tmp_path, catalogue=catalogue, exclude=["salsa"]), pages(graph, tmp_path)
    assert not {"flour", "basil", "salsa"} & set(feed.recommended)
    assert set(partners(feed, "sugar")) == {"butter", "eggs"}
    assert partners(feed, "flour") == [item for item in partners(plain, "flour") if item != "baking powder"]
    assert (feed.recommended_label == feed.recommended.str.upper()).all()


@pytest.mark.parametrize("k", [1, 4, 10**9])
def test_a_cart_follows_the_catalogue(graph, catalogue, k):
    catalogue = catalogue.assign(family=np.where(catalogue["item"] < "p", "most", catalogue.family))
    family = dict(zip(catalogue["item"], catalogue.family.mask(catalogue.family == "", catalogue["item"]), strict=True))
    carts = [["butter"], ["sugar", "salsa"], ["spaghetti"]]
    batch = sg.recommend(graph, carts, k, catalogue=catalogue, layout="list").to_pandas()
    for cart, (_, rows) in zip(carts, batch.groupby("basket"), strict=True):
        expected, used = [], {family[item] for item in cart}
        for item in graph.recommend(cart, 999, exclude=["flour", "basil"])["item"]:
            expected += [item] * (family[item] not in used)
            used.add(family[item])
        assert list(graph.recommend(cart, k, catalogue=catalogue)["item"]) == list(rows["item"]) == expected[:k]


def test_because_names_a_partner_and_never_backs_a_best_seller(graph):
    because = {row["item"]: row["because"] for row in graph.recommend(["coffee", "nappies"], 12)}
    named = {"filter papers": "coffee", "biscuits": "coffee", "baby wipes": "nappies", "baby food": "nappies"}
    assert because == dict.fromkeys(because, "") | named
    assert len(because) == 12


@pytest.mark.parametrize(
    ("text", "available"),
    [
        ("item\ncoffee\nbiscuits\n", ["biscuits"]),
        ("Stock list\nItem;Available\nbiscuits;0\nfilter papers;12\nmilk;-1\nbread;0,0\n", ["filter papers"]),
        ("item,family,label\ncoffee,NA,NA\nbiscuits,NA,NA\nmilk,NULL,NA\n", ["biscuits", "milk"]),
        ("item,available\nbiscuits,TRUE\nmilk,Sold out\nbiscuits,1\n", ["biscuits"]),
    ],
)
def test_a_catalogue_as_shops_write_it(graph, tmp_path, text, available):
    (tmp_path / "stock.csv").write_text(text)
    assert list(graph.recommend(["coffee"], catalogue=tmp_path / "stock.csv")["item"]) == available


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sku,available\nmilk,1\n", "needs the header item"),
        ("item,available\nmilk,soon\n", "'soon' doesn't say"),
        ("item,available\nmilk,1\nmilk,0\n", "lists 'milk' twice"),
        ("item,label\nmilk,café\n", "Save it as CSV UTF-8"),
        ("item\nMILK\n", "Ids must match as typed"),
    ],
)
def test_a_catalogue_that_is_unclear_is_refused(graph, tmp_path, text, message):
    (tmp_path / "stock.csv").write_text(text, "cp1252")
    with pytest.raises(sg.InputError, match=message):
        graph.recommend(["coffee"], catalogue=tmp_path / "stock.csv")


def test_a_column_that_is_not_used_and_a_file_given_as_an_item_are_named(graph):
    with pytest.warns(sg.InputWarning, match="and not 'in stock'"):
        graph.recommend(["coffee"], catalogue=pd.DataFrame({"item": ["milk"], "in stock": [0]}))
    with pytest.warns(sg.InputWarning, match="goes in `catalogue`"):
        graph.recommend(["coffee"], exclude=["dead.txt"])


def test_an_ambiguous_label_does_not_stop_a_batch():
    lines = simulate_shop().to_pandas()
    graph = sg.learn(lines.assign(name=lines["item"].str[:3]), label="name")
    with pytest.warns(sg.InputWarning, match="several items share, ignored: 'bas'"):
        ranking = sg.recommend(graph, [["bas", "cof"]], 2, layout="list")
    assert list(ranking["item"]) == list(graph.recommend(["coffee"], 2)["item"])


def test_export_says_how_many_links_pass_and_filters_them(graph, run, tmp_path):
    graph.save(tmp_path / "m.sg")
    passing, everything = graph.links(fdr=0.05), run("export", tmp_path / "m.sg")
    assert f"{len(passing)} of these {len(graph.links()):,} links pass" in everything.err
    assert len(run("export", tmp_path / "m.sg", "--fdr", 0.05).out.splitlines()) == len(passing) + 1
    assert list(graph.links(3, fdr=0.05)["target"]) == list(passing["target"][:3])
    assert "beach towel,spaghetti,Harbour" in run("export", tmp_path / "m.sg", "--what", "campaigns").out
    assert "coffee" not in run("export", tmp_path / "m.sg", "--exclude", "coffee", "--top", 900).out
    assert "no table 'misses'" in run("export", tmp_path / "m.sg", "--what", "misses").err


def test_a_model_of_format_1_exports_as_it_did_and_claims_no_error_rate(tmp_path):
    old = sg.load(OLD_MODEL)
    feed = pages(old, tmp_path, 3)
    assert list(feed.columns) == ["item", "rank", "recommended", "score", "item_label", "recommended_label"]
    assert partners(feed, "biscuits") == list(old.recommend(["biscuits"], 3)["item"])
    assert "q_value" not in old.links()
    assert "Learn it again" in old.explain("biscuits", "coffee").verdict
    for options in ({"fdr": 0.05}, {"what": "campaigns"}, {"per_item": 3, "fdr": 0.05}):
        with pytest.raises(sg.InputError, match="Learn it again"):
            sg.export(old, tmp_path / "links.csv", **options)


def test_a_list_ends_when_the_families_run_out(graph):
    catalogue = pd.DataFrame({"item": graph.ids, "family": np.arange(len(graph.ids)) % 2})
    assert len(graph.recommend([], 10, catalogue=catalogue)) == 2


@pytest.mark.parametrize("kind", [list, np.array, pd.Series])
def test_a_catalogue_may_be_just_ids(graph, kind):
    assert list(graph.recommend(["coffee"], catalogue=kind(["milk", "biscuits"]))["item"]) == ["biscuits", "milk"]


def test_a_prepared_catalogue_gives_the_same_lists_and_is_read_once(graph, catalogue, tmp_path):
    catalogue.to_csv(stock := tmp_path / "stock.csv", index=False)
    prepared, carts = graph.with_catalogue(stock), [["butter"], ["sugar", "salsa"]]
    stock.unlink()
    expected = list(graph.recommend(["BUTTER"], exclude=["eggs"], catalogue=catalogue))
    assert list(prepared.recommend(["BUTTER"], exclude=["eggs"])) == expected
    assert list(pickle.loads(pickle.dumps(prepared)).recommend(["BUTTER"], exclude=["eggs"])) == expected
    batch = sg.recommend(prepared, carts, layout="list")
    assert list(batch) == list(sg.recommend(graph, carts, layout="list", catalogue=catalogue))
    assert list(prepared.recommend(["butter"], catalogue=["flour"])["item"]) == ["flour"]
    assert "flour" in graph.recommend(["butter"])["item"]
    assert prepared.recommender is graph.recommender


@pytest.fixture
def drawn(graph, monkeypatch):
    """The carts and the depth of each set of lists that the graph draws."""
    shapes, top = [], graph.recommender.top
    monkeypatch.setattr(
        graph.recommender, "top", lambda *given: shapes.append((len(given[0]) - 1, given[2])) or top(*given)
    )
    return shapes


def test_no_longer_list_is_drawn_for_a_cart_that_has_every_family(graph, drawn):
    catalogue = pd.DataFrame({"item": graph.ids, "family": np.arange(len(graph.ids)) % 3})
    assert len(graph.recommend(["coffee"], 4, catalogue=catalogue)) == 2
    assert drawn == [(1, 16)]


def test_long_lists_are_drawn_for_a_few_carts_at_a_time(graph, drawn, monkeypatch):
    catalogue = pd.DataFrame({"item": graph.ids, "family": [item == "dental floss" for item in graph.ids]})
    carts = [[item] for item in graph.ids]
    monkeypatch.setattr("stablegraph.recommendation.recommender._PLACES_AT_ONCE", 200)
    ranking = sg.recommend(graph, carts, 2, catalogue=catalogue, layout="list")
    assert list(ranking["item"]).count("dental floss") == len(ranking) - 1 == len(carts) - 1
    assert max(depth for _, depth in drawn) >= 32
    assert max(count * depth for count, depth in drawn) <= 200


def test_export_follows_a_prepared_catalogue(graph, catalogue, tmp_path):
    assert pages(graph.with_catalogue(catalogue), tmp_path).equals(pages(graph, tmp_path, catalogue=catalogue))
