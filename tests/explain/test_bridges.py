from tests.graphs import bridge_graph


def test_bridge_verdicts():
    links, scores = {("x", "u"): 0.5, ("y", "u"): -0.25}, {("y", "u"): [-0.3, 0.1]}
    graph = bridge_graph({"genes": ["x", "y"], "lipids": ["u", "v"]}, links, misses={("x", "v"): 0.1}, scores=scores)
    assert graph.explain("x", "u").verdict.startswith("A positive link")
    negative = graph.explain("u", "y")
    assert all(words in negative.verdict for words in ("A negative link", "90% of the resamples", "not in 'south'"))
    assert negative.table["score"].tolist() == [-0.3, 0.1]
    assert graph.explain("x", "v").verdict.startswith("Not selected")
    assert graph.explain("y", "v").verdict.startswith("Not recorded")
    assert graph.explain("x", "y").verdict.startswith("Same group")
    assert [(row["node"], row["sign"]) for row in graph.explain("u").table] == [("x", 1), ("y", -1)]
