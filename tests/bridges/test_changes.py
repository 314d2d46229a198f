import numpy as np
import pytest

from stablegraph.api import load
from stablegraph.bridges.findings import Inquiry, find_changes
from stablegraph.data.errors import InputError
from stablegraph.data.table import Column
from tests.bridges.tables import findings_for, fit_table, linked, named, table_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def changed(table, level=0.05, given="all"):
    findings = findings_for(table, given=given)
    changes = find_changes(findings.families.question, Inquiry(given, 0, False, level))
    return set(named(findings, changes.families.passing()))


def test_each_kind_of_change_gets_its_word_and_both_figures(tmp_path):
    first, second = np.random.default_rng(0).normal(size=(2, 1000, 7))
    side = np.arange(1000) < 400
    slopes = np.array([[0, 0.6, 0.3, 1, 0.5, 0.5, 0], [0.6, 0, 1, 0.3, -0.6, 0.5, 0]])
    second += first * slopes[side.astype(int)]
    fit_table(table_of(first, second, side=side), fdr=0.02).save(tmp_path / "model.sg")
    graph = load(tmp_path / "model.sg")
    found = {row["source"]: row for row in graph.model.table("changes")}
    words = {"a0": "appeared", "a1": "vanished", "a2": "stronger", "a3": "weaker", "a4": "reversed"}
    assert {source: row["change"] for source, row in found.items()} == words
    plain = [np.corrcoef(first[side == each, 4], second[side == each, 4])[0, 1] for each in (0, 1)]
    assert [found["a4"]["first"], found["a4"]["second"]] == pytest.approx(plain, abs=0.03)
    assert graph.explain("a4", "b4").verdict.startswith("A link that differs between the sides: its sign is reversed")
    assert all(words in graph.explain("a5", "b5").verdict for words in ("a difference of", "within noise"))


@pytest.mark.parametrize("shape", [(400, 8), (120, 80)])
def test_a_shift_in_mean_or_scale_is_no_change_even_with_unequal_sides(shape):
    first, second = linked(*shape)
    side = np.arange(len(first)) < len(first) // 4
    first[side], second[side] = 5 * first[side] + 3, second[side] / 4 - 7
    assert not changed(table_of(first, second, side=side))


def test_opposite_links_are_found_among_more_variables_than_rows():
    random, side = np.random.default_rng(0), np.arange(120) % 2
    first, second = random.normal(size=(2, 120, 80)) + random.normal(size=(120, 2)) @ random.normal(size=(2, 2, 80))
    second[:, 0] += np.where(side, 1.5, -1.5) * (noise := random.normal(size=120))
    first[:, 0] += 1.5 * noise
    assert changed(table_of(first, second, side=side), 0.001) == {("a0", "b0")}


def test_it_goes_with_environments_covariates_and_subjects():
    random, subject = np.random.default_rng(1), np.repeat(np.arange(100), 4)
    first, second = random.normal(size=(2, 100, 6))[:, subject] + 0.5 * random.normal(size=(2, 400, 6))
    side, site, age = subject % 2, subject // 34, random.normal(size=400)
    second[:, 0] += 1.5 * side * first[:, 0]
    for values in (first, second):
        values[:, 1] += 3 * side * age
        values[:, 2] += 3 * side * site
    table = table_of(first, second, site=site, side=side, subject=subject, covariates=[Column("age", age)])
    assert changed(table) == {("a0", "b0")}


@pytest.mark.parametrize(("given", "copies"), [("none", 3), ("a", 1)])
def test_the_other_questions_find_changes_too_and_near_copies_of_a_cause_count_once(given, copies):
    random, side = np.random.default_rng(0), np.arange(400) % 2
    first, second = random.normal(size=(2, 400, 8))
    first[:, 1:3] = first[:, :1] + 0.4 * first[:, 1:3]
    second[:, 0] += np.where(side, 0.6, -0.6) * first[:, 0]
    assert changed(table_of(first, second, side=side), 0.01, given) == {(f"a{at}", "b0") for at in range(copies)}


def test_the_interval_of_a_difference_agrees_with_its_test_and_the_table_names_the_sides():
    first, second = linked(400, 3)
    side = np.arange(400) < 150
    second[side, 0] -= first[side, 0]
    model = fit_table(table_of(first, second, side=side)).model
    contrast = model.contrast
    assert np.all((contrast.low * contrast.high > 0)[contrast.q_value < 0.05])
    assert np.sum(contrast.low * contrast.high <= 0) >= 6
    assert [(row["first_side"], row["second_side"]) for row in model.changes(0.001)] == [("before", "after")]


def test_a_side_of_a_few_rows_is_refused():
    with pytest.raises(InputError, match="'after' of `contrast` has 4 usable rows"):
        fit_table(table_of(*linked(), side=np.arange(200) < 4))


def test_without_a_contrast_there_are_no_changes_to_export():
    with pytest.raises(InputError, match="`contrast`"):
        fit_table(table_of(*linked()), links=1).model.table("changes")


def test_a_link_says_whether_its_strength_differs_between_environments():
    first, second = linked(600)
    site = np.arange(600) % 3
    second[site == 1, 0] -= first[site == 1, 0]
    second[site == 2, 1] *= 10
    graph = fit_table(table_of(first, second, site=site))
    assert "differs between environments by more than noise" in graph.explain("a0", "b0").verdict
    assert "within noise" in graph.explain("a1", "b1").verdict


def test_a_hidden_factor_on_one_side_makes_no_changes():
    random = np.random.default_rng(0)
    side = np.arange(8000) % 2
    values = random.normal(size=(2, 8000, 20))
    values[1, :, :4] += 0.5 * values[0, :, :4] * side[:, None]
    values += random.normal(size=(8000, 2)) * side[:, None] @ random.normal(0, 0.7, (2, 2, 20))
    table = table_of(*values, side=side)
    graph = fit_table(table, fdr=0.05)
    found = {(row["source"], row["target"]) for row in graph.table("changes")}
    assert len(found ^ {(f"a{at}", f"b{at}") for at in range(4)}) <= 1
    set_aside = len(fit_table(table, fdr=0.05, factors=0).table("changes")) - len(found)
    assert set_aside > 4
    assert f"accounts for {set_aside} changes" in str(graph.account)
