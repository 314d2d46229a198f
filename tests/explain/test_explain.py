import numpy as np
import pytest
from scipy.sparse import csr_array

import stablegraph as sg
from tests.graphs import basket_graph

PAIR = ("tea", "milk")
USUAL = [100] * 4  # two such items meet by chance in 10 of an environment's 1,000 baskets


def pair_graph(together, weight=0.3, tea=USUAL, milk=USUAL, vetoed=(), **options):
    links = {("milk", "oats"): 0.3, ("tea", "lemon"): 0.3} | ({PAIR: weight} if weight else {})
    counts = {"tea": tea, "milk": milk, "oats": milk, "lemon": tea}
    recorded = {PAIR: together} if together else {}
    return basket_graph(counts, recorded, links, vetoed=[(PAIR, at) for at in vetoed], **options)


VERDICTS = {
    "Holds everywhere. They met in 200 baskets, against 40 by chance": pair_graph([50] * 4),
    "Holds in most environments": pair_graph([50, 50, 50, 9]),
    "Holds wherever both are sold": pair_graph([50, 50, 0, 0], tea=[100, 100, 0, 0]),
    "Holds everywhere. They met in 250 baskets": pair_graph([100, 50, 50, 50], vetoed=[0]),
    "Only in 'store 1', so set aside": pair_graph([10, 80, 9, 11], 0, vetoed=[1]),
    "Only in 'store 1', 'store 2', so set aside": pair_graph([10, 80, 80, 11], 0.001, vetoed=[1, 2]),
    "A surge in 'store 1', set aside": pair_graph([20, 90, 20, 20], vetoed=[1]),
    "Only in 'store 1'. There they met in 80 baskets": pair_graph([10, 80, 9, 11], method="cosine"),
    "Explained by popularity. They met in 41 baskets": pair_graph([10, 12, 9, 10], 0),
    "Explained by popularity in 'store 2'": pair_graph([0, 0, 250, 0], 0, [9, 9, 500, 9], [9, 9, 500, 9]),
    "Bought together less than by chance": pair_graph([1, 0, 2, 0], -0.1),
    "Too little evidence. They met in 2 baskets": pair_graph([1, 1, 0, 0], 0.01, [3] * 4, [3] * 4),
    "Too little evidence. No environment has both": pair_graph(None, 0, [9, 9, 0, 0], [0, 0, 9, 9]),
    "Seen only in 'store 0', and untested": pair_graph([50, 0, 0, 0], tea=[100, 2, 0, 0]),
    "Above chance. They met in 50 baskets": pair_graph([50], tea=[100], milk=[100]),
    "Not recorded": pair_graph(None, 0.002),
}


@pytest.mark.parametrize("opening", VERDICTS)
def test_the_verdict_fits_the_counts_and_the_graph(opening):
    graph = VERDICTS[opening]
    verdict, weight = graph.explain(*PAIR).verdict, graph.to_scipy()[0, 1]
    assert verdict.startswith(opening)
    assert graph.explain(*PAIR[::-1]).verdict == verdict
    assert ("does not link them" in verdict) == (weight == 0)
    assert (f"positive link of weight {weight:.4g}" in verdict) == (weight > 0)
    assert (f"negative link of weight {-weight:.4g}" in verdict) == (weight < 0)
    assert "set aside" not in verdict or graph.model.vetoed.any()


@pytest.mark.parametrize(("method", "opening"), [("stable", "Carried by other items"), ("cosine", "Holds everywhere")])
def test_only_a_method_that_keeps_direct_links_blames_a_third_item(method, opening):
    counts = dict.fromkeys(["tea", "milk", "cup"], USUAL)
    graph = basket_graph(counts, {PAIR: [50] * 4}, {("tea", "cup"): 0.4, ("milk", "cup"): 0.4}, method=method)
    verdict = graph.explain(*PAIR).verdict
    assert verdict.startswith(opening)
    assert ("'cup'" in verdict) == (method == "stable")


def test_counts_and_verdicts_of_a_learned_graph_match_the_baskets():
    random = np.random.default_rng(0)
    store, bought = np.arange(6000) % 4, random.random((6000, 12)) < 0.1
    bought[random.random(6000) < 0.08, :2] = True
    bought[(random.random(6000) < 0.2) & (store == 2), 2:4] = True
    bought[store == 1, 4:6] = random.random((1500, 2)) < 0.6
    bought[:, 11] = True
    graph = sg.learn(sg.read_baskets(csr_array(bought), item=list("abcdefghijkl"), env=list(map(str, store))))
    assert graph.explain("a", "b").verdict.startswith("Holds everywhere")
    assert graph.explain("c", "d").verdict.startswith("Only in '2', so set aside")
    assert graph.explain("e", "f").verdict.startswith("Explained by popularity in '1'")
    assert "d in '2'" in graph.explain("c").verdict
    table, by_store = graph.explain("c", "d").table, [bought[store == at] for at in range(4)]
    assert table["together"].tolist() == [(rows[:, 2] & rows[:, 3]).sum() for rows in by_store]
    assert table["chance"] == pytest.approx([rows[:, 2].mean() * rows[:, 3].sum() for rows in by_store])
    assert list(table["note"] == "set aside") == [False, False, True, False]


def test_a_node_lists_its_links_strongest_first():
    table = pair_graph([1, 0, 2, 0], -0.5).explain("tea").table
    assert [(row["node"], row["sign"], row["together"], row["verdict"]) for row in table] == [
        ("milk", -1, 3, "Bought together less than by chance"),
        ("lemon", 1, None, "Not recorded"),
    ]


def test_thousands_of_environments_print_on_one_screen_with_the_cause_first(run, tmp_path):
    together = [10] * 1990 + [90] * 10
    pair_graph(together, 0, [100] * 2000, [100] * 2000, range(1990, 2000)).save(tmp_path / "m.sg")
    lines = run("explain", tmp_path / "m.sg", *PAIR).out.splitlines()
    assert len(lines) < 45
    assert "and 7 more, so set aside" in lines[2]
    assert next(line for line in lines if line.startswith("store")).startswith("store 1990")


def test_nodes_are_found_by_label_and_mistakes_get_help(run, tmp_path):
    pair_graph([50] * 4, labels=["Green Tea", "<b>Milk", "", ""]).save(tmp_path / "m.sg")
    assert "Green Tea (tea) and <b>Milk (milk)" in run("explain", tmp_path / "m.sg", "green tea", "milk").out
    for nodes, message in ((["gren tea"], "Did you mean 'Green Tea'"), (["tea", "Green Tea"], "same item")):
        outcome = run("explain", tmp_path / "m.sg", *nodes)
        assert outcome.code == 2
        assert message in outcome.err
    assert "&lt;b&gt;Milk" in sg.load(tmp_path / "m.sg").explain(*PAIR)._repr_html_()


def test_a_node_of_an_empty_graph_says_why_it_has_no_links():
    answer = basket_graph({"tea": USUAL, "milk": USUAL}, {}, {}).explain("tea")
    assert "0 links. No two items met." in repr(answer)
