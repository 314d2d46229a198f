"""Every saved model can be explained, reported and drawn, and each of its figures has a title."""

from itertools import combinations
from pathlib import Path

import pytest

import stablegraph as sg
from stablegraph.explain import baskets, bridges
from stablegraph.explain.bridge_methods import methods, references
from stablegraph.explain.campaigns import cause_words
from stablegraph.explain.columns import ENDS, columns_of
from stablegraph.explain.explanation import EARLIER_RELEASE
from stablegraph.figures.draw import draw
from stablegraph.model.bridge_evidence import Reason
from stablegraph.model.pair_tests import Cause, Verdict

MODELS = Path(__file__).parents[1] / "models"
NAMES = sorted(f"{path.parent.name}/{path.stem}" for path in MODELS.glob("*/*.sg"))
OTHER_TEST = [name for name in NAMES if name.startswith(("v1/", "v2/bridge")) or name.endswith("from-v2")]
WITH_EVIDENCE = [name for name in NAMES if not name.endswith(("empty", "weights-only"))]
SHOWN_WITH_ANOTHER = {*ENDS, "sign", "low", "high", "first_side", "second_side"}


def load(name):
    return sg.load(MODELS / f"{name}.sg")


@pytest.mark.parametrize("name", WITH_EVIDENCE)
def test_the_notice_is_given_once_and_only_for_a_test_that_is_no_longer_run(name):
    graph = load(name)
    [link] = graph.links(1)
    times = int(name in OTHER_TEST)
    for nodes in ([link["source"]], [link["source"], link["target"]]):
        assert graph.explain(*nodes).verdict.count(EARLIER_RELEASE) == times
    for node, other in ((None, None), (link["source"], None), (link["source"], link["target"])):
        title = draw(graph.model, node, other, None, shown=False).get_suptitle()
        assert " ".join(title.split()).count(EARLIER_RELEASE) == times


@pytest.mark.parametrize("name", [name for name in OTHER_TEST if "bridge" in name])
def test_an_earlier_tests_figures_are_not_described_as_todays(name):
    graph = load(name)
    verdicts = [graph.explain(*pair).verdict for pair in combinations(graph.ids, 2)]
    assert not any("held fixed" in text for text in [*verdicts, methods(graph.model)])
    assert methods(graph.model).endswith(EARLIER_RELEASE)
    assert not any("Daniels" in reference for reference in references(graph.model))


def test_an_earlier_model_keeps_its_figures_and_gains_no_column_even_if_saved_again(tmp_path):
    load("v1/bridge").save(tmp_path / "again.sg")
    first, second = sg.load(tmp_path / "again.sg"), load("v2/bridge")
    assert first.links().columns[-1] == "target_group"
    assert second.links().columns[-1] == "look_alikes"
    [link] = second.links(1)
    figure = f"{link['partial_r']:.2f} (95% interval {link['low']:.2f} to {link['high']:.2f})"
    assert figure in second.explain(link["source"], link["target"]).verdict
    assert "stablegraph 1.1.0" in methods(second.model)


@pytest.mark.parametrize("name", NAMES)
def test_each_exported_figure_is_in_the_registry(name):
    graph = load(name)
    for what in graph.model.tables().keys() - {"nodes"}:
        try:
            keys = graph.table(what).columns
        except sg.InputError:
            continue
        figures = {key for key in keys if key not in SHOWN_WITH_ANOTHER and not key.endswith("_label")}
        of_links = what in ("categories", "local", "environments")
        assert figures <= columns_of(graph.model, "links" if of_links else what).keys() | {"level", "environment"}


def test_every_verdict_reason_and_cause_has_its_words():
    assert set(baskets._WORDING) == set(Verdict)
    assert set(bridges._WORDING) == set(Reason)
    assert set(cause_words(load("v3/stable").model)) == set(Cause)
