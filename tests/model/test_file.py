import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stablegraph as sg
from stablegraph.data import limits
from tests.sample_baskets import baskets_of, random_shop


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "shop.sg"
    sg.learn(baskets_of(*random_shop(0, 200, items=8))).save(path)
    return path


def assert_refused_or_same(content, model):
    damaged, again = model.with_name("damaged.sg"), model.with_name("again.sg")
    damaged.write_bytes(content)
    try:
        sg.load(damaged).save(again)
    except sg.InputError as fault:
        message = str(fault)
    else:
        assert again.read_bytes() == model.read_bytes()
        return
    assert "damaged.sg" in message


@settings(max_examples=300)
@given(st.data())
def test_a_file_altered_at_any_byte_is_refused_or_the_same(model, data):
    content = bytearray(model.read_bytes())
    # The zip's directory, at the end, is the part that no checksum covers.
    at = data.draw(st.integers(0, len(content) - 1) | st.integers(len(content) - 1200, len(content) - 1))
    content[at] ^= data.draw(st.integers(1, 255))
    assert_refused_or_same(content, model)


@settings(max_examples=100)
@given(st.data())
def test_a_file_cut_at_any_byte_is_refused(model, data):
    content, cut = model.read_bytes(), model.with_name("cut.sg")
    cut.write_bytes(content[: data.draw(st.integers(0, len(content) - 1))])
    with pytest.raises(sg.InputError, match=r"cut\.sg is damaged"):
        sg.load(cut)


def rewritten(model, target, change):
    with zipfile.ZipFile(model) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


def test_a_newer_format_is_refused_by_name(model, tmp_path):
    def newer(name, content):
        return json.dumps(json.loads(content) | {"version": 99}) if name == "manifest.json" else content

    with pytest.raises(sg.InputError, match=r"new\.sg has model format 99.*Upgrade"):
        sg.load(rewritten(model, tmp_path / "new.sg", newer))


def test_indices_out_of_range_never_reach_a_kernel(model, tmp_path):
    def astray(name, content):
        return content[:-4] + np.int32(10**6).tobytes() if name == "weights.columns.npy" else content

    with pytest.raises(sg.InputError, match="damaged"):
        sg.load(rewritten(model, tmp_path / "astray.sg", astray))


def test_a_model_past_the_size_limit_is_neither_read_nor_written(model, tmp_path, monkeypatch):
    graph = sg.load(model)
    monkeypatch.setattr(limits, "MODEL_BYTES", 100)
    with pytest.raises(sg.InputError, match="past the limit"):
        sg.load(model)
    with pytest.raises(sg.InputError, match="past the limit"):
        graph.save(tmp_path / "large.sg")


def test_the_arrays_open_with_numpy_alone(model):
    with np.load(model, allow_pickle=False) as archive:
        assert list(archive["weights.values"]) == list(sg.load(model).model.weights.data)


def test_a_padded_manifest_is_refused_before_it_is_unpacked(model, tmp_path):
    def padded(name, content):
        return content + b" " * 20_000_000 if name == "manifest.json" else content

    assert sg.load(rewritten(model, tmp_path / "packed.sg", {}.get)).ids == sg.load(model).ids
    with pytest.raises(sg.InputError, match="20 times for its manifest"):
        sg.load(rewritten(model, tmp_path / "padded.sg", padded))
