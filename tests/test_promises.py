"""Programs keep working, and saved models keep opening."""

import inspect
import json
import re
from pathlib import Path

import numpy as np
import pytest

import stablegraph as sg
from stablegraph.model.migrations import FORMAT_VERSION
from tests import surface

MODELS = Path(__file__).with_name("models")
REFERENCE = (Path(__file__).parents[1] / "docs" / "reference.md").read_text()


def test_nothing_public_was_removed_or_changed():
    assert set(json.loads(surface.SNAPSHOT.read_text())) - set(surface.facts()) == set()


def test_every_addition_is_in_the_reference():
    members = [member for listed in surface.MEMBERS.values() for member in listed.split() if member[0] != "_"]
    assert [name for name in (*sg.__all__, *members) if f"`{name}" not in REFERENCE] == []


def public_callables():
    for name in sg.__all__:
        value = getattr(sg, name)
        if inspect.isfunction(value) or name in surface.LEARNERS:
            yield pytest.param(value, id=name)
        for member in surface.MEMBERS.get(name, "").split():
            if member[0] != "_" and inspect.isroutine(getattr(value, member, None)):
                yield pytest.param(getattr(value, member), id=f"{name}.{member}")


@pytest.mark.parametrize("function", list(public_callables()))
def test_a_docstring_has_just_the_parameters_of_its_signature(function):
    section = (inspect.getdoc(function) or "").partition("\nParameters\n----------\n")[2].split("\n\n")[0]
    entries = re.findall(r"^\**(\w[\w, ]*?)(?: : .*)?\n {4}", section, re.MULTILINE)
    documented = {name for names in entries for name in names.split(", ")}
    assert documented == set(inspect.signature(function).parameters) - {"self"}


def test_every_flag_is_in_the_reference():
    flags = {fact.split()[2].rstrip(":") for fact in surface.command_facts()}
    assert [flag for flag in flags if flag[0] == "-" and not re.search(rf"`{flag}[` ]", REFERENCE)] == []


def test_every_released_format_has_saved_models():
    latest = FORMAT_VERSION - 1 if ".dev" in sg.__version__ else FORMAT_VERSION
    assert {folder.name for folder in MODELS.glob("v*")} >= {f"v{n}" for n in range(1, latest + 1)}


def saved_models(pattern):
    return [pytest.param(path, id=f"{path.parent.name}-{path.stem}") for path in sorted(MODELS.glob(f"{pattern}/*.sg"))]


def assert_same_rows(frame, saved_rows):
    for row, saved in zip(frame, saved_rows, strict=True):
        for column, value in saved.items():
            assert row[column] == (pytest.approx(value, 1e-5, nan_ok=True) if isinstance(value, float) else value)


@pytest.mark.parametrize("path", saved_models("v[4-9]"))
def test_a_saved_model_opens_with_all_its_tables(path, tmp_path):
    graph = sg.load(path)
    expected = json.loads(path.with_suffix(".json").read_text())
    assert [graph.method, graph.settings, dict(graph.account.counts)] == expected["about"]
    tables = dict(surface.tables(graph))
    for name, saved in expected["tables"].items():
        assert len(tables[name]) == saved["length"], name
        assert_same_rows(tables[name].head(len(saved["rows"])), saved["rows"])
    if not graph.settings.get("weights_only"):
        sg.write_report(graph, tmp_path / "report.html")
        assert f"stablegraph {sg.__version__}" in (tmp_path / "report.html").read_text()


def stored_fields(path):
    """Each field of the file, and whether it holds more than nothing, zeros or NaN."""
    with np.load(path) as archive:
        manifest = json.loads(archive["manifest.json"])
        filled = {name: bool(value) for name, value in manifest.items()}
        filled |= {name: np.nan_to_num(archive[name]).any() for name in manifest["shapes"]}
    for name, is_filled in filled.items():
        # The graph of a level of categories is a basket model like any other.
        yield (manifest["kind"], re.sub(r"categories\.levels\.\d+\.graph\.", "", name)), is_filled


@pytest.mark.parametrize("folder", sorted(MODELS.glob("v[4-9]")), ids=lambda folder: folder.name)
def test_each_stored_field_is_filled_in_some_saved_model(folder):
    fields = [field for path in folder.glob("*.sg") for field in stored_fields(path)]
    assert {name for name, _ in fields} == {name for name, is_filled in fields if is_filled}


@pytest.mark.parametrize("path", saved_models("v[1-3]"))
def test_a_model_of_the_first_formats_opens_with_its_results(path, tmp_path):
    graph, expected = sg.load(path), json.loads(path.with_suffix(".json").read_text())
    first = expected["links"][0]
    results = {"links": graph.links(), "evidence": graph.explain(first["source"], first["target"]).table}
    if "recommended" in expected:
        results["recommended"] = graph.recommend([first["source"]], k=5)
    results |= {what: graph.table(what) for what in ("nodes", "bundles") if expected.get(what)}
    for name, frame in results.items():
        assert len(frame) == len(expected[name]) > 0
        assert_same_rows(frame, expected[name])
    assert (graph.method, graph.settings, dict(graph.account.counts)) == tuple(expected["about"])
    sg.write_report(graph, tmp_path / "report.html")
    assert "#node?id=" in (tmp_path / "report.html").read_text()
    for what in set(expected) & {"campaigns", "changes", "categories"}:
        assert list(graph.table(what)["source"]) == expected[what]
    if "causes" in expected:
        assert list(graph.table("campaigns")["cause"]) == expected["causes"]
    if "page" in expected:
        item, partners = expected["page"]
        assert list(graph.explain(item).page["recommended"][: len(partners)]) == partners
    if "next_order" in expected:
        customer, items = expected["next_order"]
        assert list(graph.recommend([], k=5, customer=customer)["item"]) == items
