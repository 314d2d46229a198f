import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import stablegraph as sg
from stablegraph.data.arrays import SparseRows
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.model.base import strongest_links
from stablegraph.runtime.compiled import move_largest_first
from stablegraph.simulate.shop import simulate_shop
from stablegraph.simulate.table import simulate_table
from tests.sample_baskets import baskets_of, dense_weights, lines_of, random_shop

MATRIX, ENVIRONMENT_OF = random_shop(0, 3000, items=60)


@pytest.fixture(scope="module")
def graph():
    return sg.learn(baskets_of(MATRIX, ENVIRONMENT_OF), sg.Stable(neighbours=3))


@given(st.lists(st.integers(-(2**62), 2**62), unique=True, max_size=80), st.integers(0, 90))
def test_selection_agrees_with_sorting(values, wanted):
    keys = np.array(values, np.int64)
    kept = move_largest_first(keys, len(keys), wanted)
    assert sorted(keys[:kept]) == sorted(sorted(values, reverse=True)[:wanted])
    assert sorted(keys) == sorted(values)


@pytest.mark.parametrize("top", [None, 1, 5])
@pytest.mark.parametrize("opposed", [0, 1])
@pytest.mark.parametrize("few", [0, 10**6])
def test_the_strongest_links_are_those_of_the_dense_mean(top, opposed, few, monkeypatch):
    monkeypatch.setattr("stablegraph.model.base._FEW_ENTRIES", few)
    random = np.random.default_rng(0)
    dense = (random.integers(-40, 40, (120, 120)) * (random.random((120, 120)) < 0.4)).astype(np.float32)
    dense += (
        opposed * 99 * np.sign(np.subtract.outer(range(120), range(120))) * (np.add.outer(range(120), range(120)) < 50)
    )
    np.fill_diagonal(dense, 0)
    mean = np.triu(dense + dense.T) / 2
    expected = sorted(zip(*np.nonzero(mean), strict=True), key=lambda pair: -abs(mean[pair]))[:top]
    lower, higher, signed = strongest_links(SparseRows.from_scipy(sp.csr_array(dense)), top)
    assert list(zip(lower, higher, strict=True)) == expected
    assert list(signed) == [mean[pair] for pair in expected]


def test_a_batch_is_scored_as_the_dense_product_would(graph):
    weights, popularity = dense_weights(graph), graph.model.popularity(None)
    expected = np.where(MATRIX, -np.inf, MATRIX @ weights + popularity - popularity @ weights)
    expected[:, 7] = -np.inf
    ranking = sg.recommend(graph, lines_of(MATRIX), k=4, exclude=["i007"])
    np.testing.assert_allclose(ranking["score"].reshape(-1, 4), -np.sort(-expected)[:, :4], atol=1e-5)
    at = ranking["basket"].astype(int), [int(item[1:]) for item in ranking["item"]]
    np.testing.assert_allclose(ranking["score"], expected[at], atol=1e-5)


def test_a_graph_can_be_shared_between_threads_and_processes(graph):
    alone = [list(graph.recommend([item])) for item in graph.ids]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda item: list(graph.recommend([item])), graph.ids * 5)) == alone * 5
    assert list(pickle.loads(pickle.dumps(graph)).recommend(graph.ids[0])) == alone[0]


def test_an_unknown_environment_lists_the_known_ones(graph):
    with pytest.raises(sg.InputError, match="'e0', 'e1', 'e2'"):
        graph.recommend(["i000"], in_env="north")


def test_names_resolve_by_id_then_label():
    vocabulary = Vocabulary(["007", "7", "a", "b"], ["Teapot", "007", "Mug", "Mug"])
    assert [vocabulary.find(name) for name in ("007", 7, " teapot ")] == [0, 1, 0]
    with pytest.raises(sg.InputError, match="label of 'a', 'b'"):
        vocabulary.find("mug")
    with pytest.raises(sg.InputError, match="Did you mean 'Teapot'"):
        vocabulary.find("tepot")


def test_a_frame_converts_with_its_missing_values_and_shows_text_as_text():
    frame = sg.Frame({"id": np.array(["007", "<b>"], object), "count": np.ma.masked_array([1, 2], [False, True])})
    rows = [{"id": "007", "count": 1}, {"id": "<b>", "count": None}]
    assert (
        list(frame)
        == frame.to_arrow().to_pylist()
        == frame.to_polars().to_dicts()
        == pl.DataFrame(frame).to_dicts()
        == rows
    )
    assert list(frame.to_pandas()["id"]) == ["007", "<b>"]
    assert "&lt;b&gt;" in frame._repr_html_()


def test_a_frame_gives_the_rows_of_a_mask_and_the_columns_of_a_list():
    counts = np.ma.masked_array([5, 9, 1], [False, True, False])
    frame = sg.Frame({"id": np.array(["a", "b", "c"], object), "lift": np.array([3, np.nan, 4]), "count": counts})
    assert list(frame[frame["lift"] > 2]["id"]) == ["a", "c"]
    assert list(frame[frame["count"] > 2]) == [{"id": "a", "lift": 3, "count": 5}]
    assert list(frame[frame.to_pandas()["lift"] > 3]["id"]) == list(frame[[False, False, True]]["id"]) == ["c"]
    assert list(frame[np.argsort(frame["lift"])]["id"]) == ["a", "c", "b"]
    assert list(frame[1:][["count", "id"]]) == [{"count": None, "id": "b"}, {"count": 1, "id": "c"}]
    assert len(frame[frame["lift"] > 9]) == len(frame[[]]) == 0
    with pytest.raises(sg.InputError, match="2 values, and the frame has 3 rows"):
        frame[[True, False]]
    with pytest.raises(sg.InputError, match="a mask"):
        frame[frame["lift"]]
    with pytest.raises(KeyError):
        frame[0]


@pytest.mark.parametrize("kind", ["baskets", "bridges"])
def test_fdr_chooses_the_same_links_in_every_form(kind):
    if kind == "baskets":
        graph, fdr = sg.learn(simulate_shop(), env="store"), 0.05
    else:
        graph = sg.bridge(*simulate_table()[:2], env="site")
        fdr = float(np.median(graph.links()["q_value"]))
    links = graph.links(fdr=fdr)
    assert 0 < len(links) < len(graph.links())
    expected = np.zeros((len(graph.ids),) * 2, np.float32)
    for link in links:
        expected[graph.ids.index(link["source"]), graph.ids.index(link["target"])] = link["weight"] * link["sign"]
    assert np.array_equal(graph.to_scipy(fdr=fdr).toarray(), expected + expected.T)
    network = graph.to_networkx(fdr=fdr)
    assert set(map(frozenset, network.edges)) == set(map(frozenset, zip(links["source"], links["target"], strict=True)))
    assert {row["node"]: row["links"] for row in graph.nodes(fdr=fdr)} == dict(network.degree)
    assert dict(network.nodes(data="links")) == dict(network.degree)


def test_noise_has_no_links_in_any_form_under_fdr():
    graph = sg.learn(baskets_of(np.random.default_rng(0).random((3000, 40)) < 0.15))
    assert graph.to_scipy().nnz > 100
    assert (
        graph.to_scipy(fdr=0.05).nnz == graph.to_networkx(fdr=0.05).size() == graph.nodes(fdr=0.05)["links"].sum() == 0
    )


def test_a_file_of_baskets_may_hold_labels():
    lines = lines_of(MATRIX).to_pandas()
    graph = sg.learn(sg.read_baskets(lines.assign(name="the " + lines["item"]), label="name"))
    ranking = sg.recommend(graph, pl.DataFrame({"basket": [1, 1, 1], "item": ["THE I003", "i003", "the i004"]}))
    assert list(ranking["score"]) == list(graph.recommend(["i003", "i004"])["score"])


def test_node_strengths_are_the_sums_of_their_links(graph):
    nodes, weights = graph.nodes(), abs(graph.to_scipy().toarray())
    order = [graph.ids.index(node) for node in nodes["node"]]
    np.testing.assert_allclose(nodes["strength"], weights.sum(axis=1)[order], rtol=1e-5)
    assert list(nodes["links"]) == list((weights > 0).sum(axis=1)[order])
    assert "strength" in nodes


def test_a_bridge_graph_gives_its_path():
    table, groups, _ = simulate_table()
    graph = sg.bridge(table, groups, env="site", penalty=0.1)
    path = graph.penalty_path().to_pandas()
    assert path.penalty.is_monotonic_decreasing
    last = path[path.penalty == path.penalty.min()].sort_values("weight", ascending=False, ignore_index=True)
    columns = ["source", "target", "sign"]
    assert last[columns].equals(graph.links().to_pandas()[columns])
    assert len(last) < len(path)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda graph: sg.learn(baskets_of(MATRIX), sg.Cosine),
        lambda graph: sg.learn(baskets_of(MATRIX), "cosine"),
        lambda graph: sg.export("model.sg", "links.csv"),
        lambda graph: sg.recommend("model.sg", lines_of(MATRIX)),
        lambda graph: sg.write_report("model.sg", "report.html"),
        lambda graph: graph.recommend(["i000"], k=2.5),
        lambda graph: graph.penalty_path(),
    ],
)
def test_a_wrong_kind_of_argument_is_named(graph, misuse):
    with pytest.raises(sg.InputError):
        misuse(graph)
