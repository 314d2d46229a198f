"""Each member of each saved model is damaged in turn, inside a sound zip. The model is refused, or else it works."""

import io
import json
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import stablegraph as sg

MODELS = sorted((Path(__file__).parents[1] / "models").glob("*/*.sg"))
MISSING = object()


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@cache
def first_holders():
    """For each member of a format and kind, the first model that holds it, and the first in which it is empty."""
    holders = {}
    for path in MODELS:
        members = members_of(path)
        manifest = json.loads(members.pop("manifest.json"))
        filled = {key: bool(value) for key, value in manifest.items()}
        filled |= {name: np.load(io.BytesIO(content)).size > 0 for name, content in members.items()}
        for name, is_filled in filled.items():
            holders.setdefault((manifest["version"], manifest["kind"], name, is_filled), path)
    return holders


def worth_damaging(path):
    """Models of one format share most of their members, and each is damaged in only one of them."""
    return {name for (_, _, name, _), holder in first_holders().items() if holder == path}


def with_other_shapes(array, random):
    yield "flat" if array.ndim > 1 else "a column", array.ravel() if array.ndim > 1 else array[:, None]
    for axis, length in enumerate(array.shape):
        if length:
            yield f"empty on axis {axis}", array.take([], axis)
            yield f"shorter on axis {axis}", np.delete(array, random.integers(length), axis)
            yield f"longer on axis {axis}", array.take([*range(length), length - 1], axis)


def damaged_arrays(members, names, random):
    for name in [name for name in members if name.endswith(".npy") and name in names]:
        yield f"{name}: missing", {other: content for other, content in members.items() if other != name}
        for damage, array in with_other_shapes(np.load(io.BytesIO(members[name])), random):
            np.save(content := io.BytesIO(), array)
            yield f"{name}: {damage}", members | {name: content.getvalue()}


def damaged_manifests(members, names):
    manifest = json.loads(members["manifest.json"])
    for key in sorted(manifest.keys() & names):
        value = manifest[key]
        damages = {"missing": MISSING, "null": None}
        if isinstance(value, list) and value:
            damages |= {"empty": [], "shorter": value[:-1], "longer": [*value, "one more"]}
        for damage, other in damages.items():
            changed = {name: each for name, each in (manifest | {key: other}).items() if each is not MISSING}
            yield f"{key}: {damage}", members | {"manifest.json": json.dumps(changed)}


def loaded(members, path):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    with suppress(sg.InputError):
        return sg.load(path)


def use(graph, folder):
    for what in ("links", "nodes", "campaigns", "changes", "categories", "misses"):
        with suppress(sg.InputError):  # no model has them all
            graph.table(what)
    with suppress(sg.InputError):  # a graph of variables can't recommend
        graph.recommend(graph.ids[:2])
    if graph.settings.get("weights_only"):
        return
    graph.explain(graph.ids[0])
    graph.explain(graph.ids[0], graph.ids[-1])
    sg.write_report(graph, folder / "report.html")


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_damaged_model_is_refused_or_works(path, tmp_path):
    members, failures = members_of(path), {}
    names = worth_damaging(path)
    damaged = *damaged_arrays(members, names, np.random.default_rng(0)), *damaged_manifests(members, names)
    for damage, changed in damaged:
        try:
            if graph := loaded(changed, tmp_path / "damaged.sg"):
                use(graph, tmp_path)
        except Exception as fault:
            failures[damage] = repr(fault)
    assert failures == {}


@pytest.mark.parametrize("path", [path for path in MODELS if path.parent == MODELS[-1].parent], ids=lambda p: p.stem)
def test_a_model_saved_today_is_refused_if_any_array_has_another_shape(path, tmp_path):
    sg.load(path).save(tmp_path / "today.sg")
    members = members_of(tmp_path / "today.sg")
    assert loaded(members, tmp_path / "whole.sg")
    damaged = damaged_arrays(members, worth_damaging(path), np.random.default_rng(0))
    assert [damage for damage, changed in damaged if loaded(changed, tmp_path / "damaged.sg")] == []
