"""Programs keep working, and saved models keep opening."""

import json
from pathlib import Path

import pytest

import stablegraph as sg
from stablegraph.model.schema.common import FORMAT_VERSION
from tests import surface

MODELS = Path(__file__).with_name("models")
REFERENCE = (Path(__file__).parents[1] / "docs" / "reference.md").read_text()


def test_nothing_public_was_removed_or_changed():
    assert set(json.loads(surface.SNAPSHOT.read_text())) - set(surface.facts()) == set()


def test_every_addition_is_in_the_reference():
    members = [member for listed in surface.MEMBERS.values() for member in listed.split() if member[0] != "_"]
    assert [name for name in (*sg.__all__, *members) if f"`{name}" not in REFERENCE] == []


def test_every_released_format_version_has_saved_models():
    assert {folder.name for folder in MODELS.iterdir()} >= {f"v{n}" for n in range(1, FORMAT_VERSION)}


@pytest.mark.parametrize("path", sorted(MODELS.glob("*/*.sg")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_saved_model_opens_with_its_results(path, tmp_path):
    graph, expected = sg.load(path), json.loads(path.with_suffix(".json").read_text())
    first = expected["links"][0]
    results = {"links": graph.links(), "evidence": graph.explain(first["source"], first["target"]).table}
    if "recommended" in expected:
        results["recommended"] = graph.recommend([first["source"]], k=5)
    for name, frame in results.items():
        assert len(frame) == len(expected[name]) > 0
        for row, saved in zip(frame, expected[name], strict=True):
            for column, value in saved.items():
                assert row[column] == (pytest.approx(value, 1e-5, nan_ok=True) if isinstance(value, float) else value)
    assert (graph.method, graph.settings, dict(graph.account.counts)) == tuple(expected["about"])
    sg.write_report(graph, tmp_path / "report.html")
    assert first["source"] in (tmp_path / "report.html").read_text().lower()
