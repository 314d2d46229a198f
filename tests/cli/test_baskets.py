"""learn, recommend and simulate, as a user runs them."""

import csv
import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest

import stablegraph as sg
from stablegraph.cli import reading
from stablegraph.io.baskets.options import BasketOptions
from stablegraph.simulate import shop


@pytest.fixture
def lines(run, tmp_path):
    assert run("simulate", "shop", "-o", tmp_path / "shop.csv").code == 0
    return tmp_path / "shop.csv"


@pytest.fixture
def model(run, lines):
    assert run("learn", lines, "--env", "store", "-o", lines.with_suffix(".sg")).code == 0
    return lines.with_suffix(".sg")


def test_learn_gives_an_account_and_the_strongest_links(run, tmp_path):
    rows = [
        f"{basket},{item},{item.upper()},{quantity}" for basket in range(9) for item, quantity in (("a", 1), ("b", 1))
    ]
    others = [f"{basket},c,C,1" for basket in range(9, 20)]
    (tmp_path / "in.csv").write_text("\n".join(["basket,item,name,n", *rows, rows[0], "3,z,Z,-1", *others]))
    done = run("learn", tmp_path / "in.csv", "--quantity", "n", "--label", "name", "-o", tmp_path / "out.sg")
    account = " ".join(done.err.split())
    for part in (
        "31 lines read",
        "1 repeated lines merged",
        "1 set aside: quantity",
        "20 baskets 3 items",
        "0 links pass",
        "stability",
    ):
        assert part in account
    assert done.out.splitlines()[-1].split()[-2:] == ["A", "B"]


def test_a_log_names_a_step_of_several_passes_once(run, tmp_path):
    run("simulate", "shop", "-o", tmp_path / "orders.csv")
    done = run("learn", tmp_path / "orders.csv", "--env", "store", "-o", tmp_path / "shop.sg")
    assert done.err.splitlines().count("Looking for bundles") == 1


def test_quiet_prints_nothing(run, lines):
    assert run("learn", lines, "--env", "store", "-q", "-o", lines.with_suffix(".sg")) == (0, "", "")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--item", "sku"], ["sku", "'basket', 'item', 'store'"]),
        (["--method", "magic"], ["magic", "cosine"]),
        (["--threads", "0"], ["--threads"]),
        (["--device", "cuda"], ["--method sgl"]),
        (["--method", "swing", "--cluster", "local"], ["swing can't run on a cluster"]),
    ],
)
def test_a_mistake_exits_with_2_and_keeps_the_old_model(run, lines, model, options, words):
    before = model.read_bytes()
    done = run("learn", lines, *options, "-o", model)
    assert done.code == 2
    assert all(word in done.err for word in words)
    assert model.read_bytes() == before


def test_a_model_never_takes_the_place_of_a_table(run, lines):
    other = lines.with_name("other.csv")
    other.write_text("data")
    assert (run("learn", "-o", other, lines).code, other.read_text()) == (2, "data")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_standard_output_that_is_full_or_not_utf8_gives_no_traceback(run, tmp_path):
    (tmp_path / "in.txt").write_text("牛奶,tea\n" * 9 + "jam\n" * 9)
    run("learn", tmp_path / "in.txt", "--layout", "list", "-o", tmp_path / "in.sg")
    command = [sys.executable, "-m", "stablegraph", "explain", tmp_path / "in.sg", "tea"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, check=True)
    assert rb"\u725b" in done.stdout
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr) == (2, "Error: No space left on device.\n")


def test_a_bad_output_is_refused_before_the_input_is_read(run, tmp_path):
    assert "does not exist" in run("learn", tmp_path / "absent.csv", "-o", tmp_path / "no" / "model.sg").err


def test_recommend_for_one_basket_suggests_a_near_miss(run, model):
    done = run("recommend", model, "coffee", "bisquits", "-k", 2)
    assert {line.split()[1] for line in done.out.splitlines()[2:]} == {"filter", "biscuits"}
    assert "Did you mean 'biscuits'" in done.err


def test_recommend_for_a_file(run, model, tmp_path):
    (tmp_path / "asked.csv").write_text("order;sku\n=9;nappies\n007;coffee\n007;moon rock\n007;biscuits\n")
    done = run("recommend", model, "--baskets", tmp_path / "asked.csv", "--basket", "order", "--item", "sku", "-k", 1)
    header, *rows = csv.reader(done.out.splitlines())
    assert header == ["basket", "rank", "item", "score", "because"]
    assert [row[:3] for row in rows] == [["'=9", "1", "baby wipes"], ["007", "1", "filter papers"]]
    assert "moon rock" in done.err


def test_recommend_in_one_environment_follows_its_popularity(run, model):
    here, anywhere = (run("recommend", model, "olives", *extra).out for extra in (["--in-env", "Harbour"], []))
    assert here.splitlines()[2].split()[1] in {name.split()[0] for name in (*shop.FEATURED, *shop.BUNDLE)}
    assert anywhere.splitlines()[2].split()[1] in {"red", "brie", "crackers"}


def test_recommend_needs_items_or_a_file(run, model):
    assert run("recommend", model).code == 2


@pytest.mark.parametrize("kind", ["shop", "walks", "table"])
def test_simulate_prints_a_next_command_that_works(run, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    advice = run("simulate", kind, "-o", "data.csv").err.split("Next: stablegraph ")[1]
    assert run(*advice.split()).code == 0
    assert len(sg.load(f"{kind}.sg").links()) > 0


def imported_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "stablegraph", *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_commands_import_only_what_they_need(lines, model):
    assert not imported_by("--help") & {"numpy", "numba", "duckdb", "pyarrow", "scipy.linalg"}
    imported_by("recommend", model, "coffee")  # compiles, if nothing has yet
    assert not imported_by("learn", lines, "-o", model) & {"torch", "pandas", "dask", "scipy.linalg", "scipy.sparse"}
    assert not imported_by("recommend", model, "coffee") & {"torch", "pandas", "duckdb", "pyarrow", "scipy.linalg"}


def test_the_flags_the_keywords_and_the_record_have_the_same_options():
    """Each of the three must be spelled out: for Typer, for `help` and for the readers."""
    flags, keywords = (
        {name: parameter.default for name, parameter in inspect.signature(function).parameters.items()}
        for function in (reading._columns, sg.read_baskets)
    )
    del keywords["source"]
    assert flags.keys() == keywords.keys() == vars(BasketOptions()).keys()
    assert BasketOptions.of(**flags) == BasketOptions.of(**keywords) == BasketOptions()
