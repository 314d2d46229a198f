import csv
import html
import re

import pytest

import stablegraph as sg
from stablegraph.explain.bridge_methods import methods
from stablegraph.io.export.frames import write_frame
from stablegraph.simulate.table import simulate_table
from tests.support import shared


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.sg"


@pytest.fixture
def planted(tmp_path):
    made = simulate_table(0)
    write_frame(made.table, tmp_path / "table.csv")
    write_frame(made.groups, tmp_path / "groups.csv")
    return tmp_path / "table.csv", "--groups", tmp_path / "groups.csv", "--env", "site"


def public(name):
    return shared(name) / "table.csv", "--groups", shared(name) / "groups.csv"


def pairs(links):
    return [{row["source"], row["target"]} for row in links]


def test_it_prints_the_account_the_links_and_the_strengths(run, planted, model):
    outcome = run("bridge", *planted, "-o", model)
    assert outcome.code == 0
    assert "600  rows" in outcome.err
    links, strengths = outcome.out.split("The most linked variables")
    assert "false discovery rate of 0.1" in links
    assert "pressure" in links
    assert "strength" in strengths
    assert list(sg.load(model).links()) == list(sg.bridge(planted[0], planted[2], env="site").links())


def test_an_empty_result_is_saved_and_explained(run, planted, model):
    outcome = run("bridge", *planted, "--penalty", 3, "--quiet", "-o", model)
    assert (outcome.code, outcome.err) == (0, "")
    assert "nearest misses" in outcome.out
    assert outcome.out.splitlines()[1] == sg.load(model).why_empty.replace("`penalty=3`", "--penalty 3")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--fdr", 0.1, "--links", 3], "only one of them"),
        (["--transform", "log"], "GROUP=log"),
        (["--transform", "diet=log", "--transform", "diet=rank"], "twice"),
        (["--transform", "food=log"], "'diet', 'blood'"),
        (["--min-present", "diet=half"], "GROUP=SHARE"),
        (["--min-present", "diet=2"], "--min-present must be a share"),
        (["--contrast", "salt"], "two"),
        (["--given", "food"], "--given must be 'all', 'none' or one of 'blood', 'diet'"),
        (["--factors", 9], "--factors 9 would leave too little"),
        (["--threads", 0], "--threads"),
    ],
)
def test_mistakes_are_refused(run, planted, model, flags, message):
    outcome = run("bridge", *planted, *flags, "-o", model)
    assert outcome.code == 2
    assert message in outcome.err
    assert not model.exists()


def test_an_export_is_tested_again_in_a_new_cohort(run, planted, model, tmp_path):
    (tmp_path / "pairs.csv").write_text("source,target\nsalt,pressure\ninsulin,sugar\nsalt,sugar\nsalt,zinc\n")
    (tmp_path / "labels.csv").write_text("variable,label\npressure,Systolic\n")
    flags = "--pairs", tmp_path / "pairs.csv", "--labels", tmp_path / "labels.csv"
    outcome = run("bridge", *planted, *flags, "-o", model)
    assert "Of 2 pairs tested, 1 passed" in outcome.out
    assert "Systolic" in outcome.out
    assert all(words in outcome.err for words in ("1 pair inside one group", "the tables lack"))
    graph = sg.load(model)
    assert pairs(graph.links()) == [{"salt", "pressure"}, {"sugar", "insulin"}]
    assert pairs(graph.model.table("links", fdr=0.11)) == [{"salt", "pressure"}]
    assert graph.explain("sugar", "insulin").verdict.startswith("Associated, but no direct link")


def test_a_second_cohort_is_matched_by_label_and_shown_beside_the_first(run, planted, model, tmp_path):
    (tmp_path / "pairs.csv").write_text(
        "source;target;source_label;target_label;partial_r\n"
        "N1;pressure;salt;;0,4\nfibre;Total;;;0,3\nfish;insulin;;;-0,2\nN9;pressure;zinc;;0,1\n"
    )
    (tmp_path / "labels.csv").write_text("variable,label\ncholesterol,Total\n")
    flags = "--pairs", tmp_path / "pairs.csv", "--labels", tmp_path / "labels.csv"
    outcome = run("bridge", *planted, *flags, "-o", model)
    assert "the tables lack: 'N9'" in outcome.err
    assert "1 of 3 earlier pairs replicate" in outcome.out
    assert "1 pass with the opposite sign" in " ".join(outcome.out.split())
    earlier = {row["source"]: row["earlier_r"] for row in sg.load(model).links()}
    assert earlier == pytest.approx({"salt": 0.4, "fibre": 0.3, "fish": -0.2})


def test_an_earlier_figure_that_is_no_correlation_is_refused(run, planted, model, tmp_path):
    (tmp_path / "pairs.csv").write_text("source,target,partial_r\nsalt,pressure,40\n")
    assert "no number from -1 to 1" in run("bridge", *planted, "--pairs", tmp_path / "pairs.csv", "-o", model).err


@pytest.mark.parametrize(
    ("flags", "asked"),
    [
        ([], "directly linked, with every other measured variable held fixed"),
        (["--given", "none"], "associated at all"),
        (["--given", "diet"], "variables of 'diet' drive"),
        (["--within", "--factors", 1], "variables are directly linked"),
    ],
)
def test_every_output_states_the_question(run, planted, model, tmp_path, flags, asked):
    printed = run("bridge", *planted, *flags, "-o", model).out
    run("report", model, "-o", tmp_path / "page.html")
    page = html.unescape(
        (tmp_path / "page.html").read_text().partition('<main id="overview"')[2].partition("<script")[0]
    )
    explained = (" ".join(run("explain", model, *nodes).out.split()) for nodes in (["salt"], ["salt", "pressure"]))
    outputs = [printed, page, methods(sg.load(model).model), *explained]
    assert all(asked in output for output in outputs)
    if "none" in flags:
        assert not any(re.search(r"\b[Dd]irect(ly)? (link|assoc)", output) for output in outputs)


def test_a_stricter_rate_moves_links_to_the_misses_and_a_looser_one_is_refused(planted):
    model = sg.bridge(planted[0], planted[2], env="site").model
    level = sorted(model.links()["q_value"])[2]
    links, misses = (pairs(model.table(what, fdr=level)) for what in ("links", "misses"))
    assert len(links) == 3
    assert all((pair in links) != (pair in misses) for pair in pairs(model.links()))
    with pytest.raises(sg.InputError, match="that pass at"):
        model.table("links", fdr=0.2)


def test_an_input_is_not_overwritten(run, planted):
    assert "also an input" in run("bridge", *planted, "-o", planted[2]).err


def test_the_senates_centrists_are_its_bridges(run, model):
    assert run("bridge", *public("senate109"), "--links", 16, "-o", model).code == 0
    links = sg.load(model).links()
    allies = pairs(row for row in links if row["sign"] > 0)
    assert len(links) == 16
    assert pairs(links)[0] == allies[0] == {"CHAFEE (R RI)", "CARPER (D DE)"}
    assert sum("NELSON (D NE)" in pair for pair in allies) >= 2


def test_the_signalling_links_are_in_the_reference_network(run, model):
    logs = "--transform", "upstream=log", "--transform", "downstream=log"
    assert run("bridge", *public("sachs"), "--env", "condition", *logs, "-o", model).code == 0
    with (shared("sachs") / "reference_links.csv").open() as lines:
        reference = pairs(csv.DictReader(lines))
    assert sum(pair in reference for pair in pairs(sg.load(model).links(4))) == 4


def test_the_gut_files_join_and_give_links(run, model):
    gut = shared("gut")
    tables = gut / "genera.csv", gut / "metabolites.tsv", "--id", "sample", "--covariates", gut / "samples.csv"
    flags = "--adjust", "diagnosis", "--adjust", "age", "--transform", "genera=clr", "--min-present", 0.2
    assert run("bridge", *tables, *flags, "-o", model).code == 0
    assert {"Collinsella", "arginine"} in pairs(sg.load(model).links(3))
