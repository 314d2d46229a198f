"""Each correction, on data that has the fault it is there for: wrong with the step switched off, and right with it."""

from dataclasses import replace

import numpy as np
import pytest

from stablegraph.bridges.inference import direct, pair_test, scan
from stablegraph.bridges.inference.corrections import Ratio
from stablegraph.bridges.preprocessing import filling, held, scores, shares
from stablegraph.data.table import Column
from tests.bridges.tables import PLANTED, findings_for, linked, named, reported, result_for, scores_for, table_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def ones(fit, *_):
    return np.ones(len(fit.x))


def share_under(table, level=0.01, **question):
    return np.mean(findings_for(table, **question).families.tested[False].result.p_value < level) / level


def test_unequal_variances_make_no_link(with_and_without):
    first, second = np.random.default_rng(0).uniform(-1, 1, size=(2, 1000, 20))
    first[:, :4], second[:, :4] = (np.sign(each[:, :4]) * (np.arange(1000) < 200)[:, None] for each in (first, second))

    def spread():
        tested = findings_for(table_of(first, second), given="none").families.tested[False]
        both = np.isin(tested.pairs, [0, 1, 12, 13, 20, 21, 32, 33]).all(axis=1)
        return np.mean(-np.log(tested.result.p_value[both]))  # 1 by chance

    kept, off = with_and_without(spread, pair_test, "variance_ratio", lambda fit: Ratio(ones(fit), ones(fit)))
    assert kept < 1.6 < 2 < off


def test_rows_that_are_wild_in_every_variable_make_no_links(with_and_without):
    random = np.random.default_rng(0)
    tables = [table_of(*random.normal(size=(2, 200, 30)) / np.sqrt(random.chisquare(3, (200, 1)))) for _ in range(3)]
    excess = with_and_without(
        lambda: np.mean(list(map(share_under, tables))), scan, "usual_variance_ratio", lambda *_: 1
    )
    assert excess[0] < 1.3 < 2 < excess[1]


def test_flags_that_occur_in_one_site_only_make_no_links(with_and_without):
    random, site = np.random.default_rng(0), np.arange(600) // 60
    first, second = (random.random((2, 600, 40)) < 0.3) & (site[:, None] == np.arange(40) % 10)

    def spread():
        families = findings_for(table_of(first, second, site=site), given="none").families
        names, tested = families.question.terms.design.names, families.tested[False]
        same_site = [names[u][-1] == names[v][-1] for u, v in tested.pairs]
        return np.mean(-np.log(tested.result.p_value[same_site]))

    kept, off = with_and_without(spread, pair_test, "variance_ratio_of_sites", ones)
    assert kept < 1.05 < off


def test_rare_variables_that_meet_by_chance_make_no_links(with_and_without):
    tables = [table_of(*np.random.default_rng(seed).random((2, 100, 30)) < 0.02) for seed in range(6)]
    kept, off = with_and_without(
        lambda: sum(bool(reported(table, given="none")) for table in tables),
        pair_test,
        "allow_for_rare_values",
        lambda size, *_: size,
    )
    assert kept <= 1 < 4 < off


def test_series_that_wander_make_no_links(with_and_without):
    random, subject = np.random.default_rng(0), np.tile(np.arange(20), 15)
    table = table_of(*random.normal(size=(2, 15, 20, 20)).cumsum(axis=1).reshape(2, 300, 20), subject=subject)
    kept, off = with_and_without(lambda: share_under(table, 0.05), pair_test, "variance_ratio_of_subjects", ones)
    assert kept < 1.3 < 2 < off


def test_weighing_subjects_finds_a_link_that_their_levels_would_drown(with_and_without):
    random, subject = np.random.default_rng(0), np.repeat(np.arange(60), 4)
    levels, (first, second) = random.normal(size=(2, 60, 12))[:, subject], 0.4 * random.normal(size=(2, 240, 12))
    second[:, 0] += 0.6 * first[:, 0]
    assert len(reported(table_of(first + levels[0], second + levels[1]))) > 5
    table = table_of(first + levels[0], second + levels[1], subject=subject)
    assert with_and_without(lambda: reported(table), scores, "weigh_subjects", lambda c, _: c) == (
        {("a0", "b0")},
        set(),
    )


def chain(rows):
    """Only a0 and b0 are linked across, and each drives the next of its group."""
    first, second = np.random.default_rng(0).normal(size=(2, rows, 3))
    first[:, 1] += first[:, 0]
    second[:, 0] += first[:, 0]
    second[:, 1] += second[:, 0]
    return first, second


def test_an_indirect_pair_is_no_link_even_if_the_variable_between_has_holes(with_and_without):
    first, second = chain(4000)
    for values, seed in ((first, 1), (second, 2)):
        values[np.random.default_rng(seed).random(4000) < 0.3, 0] = np.nan
    kept, off = with_and_without(lambda: reported(table_of(first, second), 0.02), held, "_MOST_MODELLED", 0)
    assert kept == {("a0", "b0")} < off


def test_with_few_rows_holes_are_filled_from_their_group(with_and_without):
    random = np.random.default_rng(0)
    shared = random.normal(size=(150, 1))
    first, second = shared + 0.5 * random.normal(size=(150, 20)), random.normal(size=(150, 20))
    second[:, 0] += 3 * (first[:, 0] - shared[:, 0])
    first[:50, 0] = np.nan
    table = table_of(first, second)
    kept, off = with_and_without(
        lambda: result_for(table, "a0", "b0")["partial_r"], held, "rough_cells", lambda c, _: c
    )
    assert kept == pytest.approx(0.83, abs=0.13)
    assert off < kept - 0.1


def test_holes_do_not_shrink_the_estimate(with_and_without):
    first, second = linked(300, 20)
    whole = result_for(table_of(first, second), "a0", "b0")["partial_r"]
    first[:75, 0] = second[-75:, 0] = np.nan
    table = table_of(first, second)
    kept, off = with_and_without(
        lambda: result_for(table, "a0", "b0")["partial_r"], pair_test, "allow_for_empty_cells", lambda each, _: each
    )
    assert abs(kept - whole) < 0.1 < 0.2 < abs(off - whole)


def test_an_indirect_pair_is_no_link_even_if_the_variable_between_is_often_below_its_limit(with_and_without):
    first, second = chain(3000)
    first[:, 0] = np.maximum(first[:, 0], 0)
    table = table_of(first, second)
    kept, off = with_and_without(lambda: reported(table, 0.02), held, "amounts_below_limits", lambda *_: {})
    assert kept == {("a0", "b0")} < off


@pytest.mark.parametrize("rows", [190, 1000])
def test_two_effects_of_a_skewed_cause_are_no_link(with_and_without, rows):
    first, second = np.random.default_rng(0).normal(size=(2, rows, 10))
    first[:, :5] = np.exp(first[:, :5])
    first[:, 5:] += first[:, :5]
    second[:, :5] += first[:, :5]
    table = table_of(first, second)

    def left():
        return np.mean([result_for(table, f"a{5 + at}", f"b{at}")["partial_r"] for at in range(5)])

    kept, off = with_and_without(left, scores, "_ROWS_FOR_FORMS", rows)
    assert abs(kept) < 0.07 < 0.11 < off


def test_two_effects_of_one_strong_cause_are_no_link_with_few_rows(with_and_without):
    first, second = np.random.default_rng(0).normal(size=(2, 200, 40))
    first[:, 1:6] += first[:, :1]
    second[:, :6] += first[:, :1]
    table, true = table_of(first, second), {("a0", f"b{at}") for at in range(6)}
    kept, off = with_and_without(lambda: reported(table, 0.05), direct, "_GO_BETWEENS", 0)
    assert len(kept ^ true) <= 1 < len(off - true)


def test_a_go_between_never_makes_a_pair_stronger():
    first, second = np.random.default_rng(0).normal(size=(2, 100, 30))
    first[:, 10:20] += first[:, :10] + second[:, :10]  # common effects, which link their causes once held fixed
    question, pairs = direct.DirectLinks(scores_for(table_of(first, second))), np.arange(10)[:, None] + [0, 30]
    between = question._go_betweens(pairs)
    held, plain = (question._ridges.strength(pairs, each).wilks for each in (between, np.full_like(between, -1)))
    assert (held < plain).any()
    np.testing.assert_allclose(question.strength(pairs).wilks, np.maximum(held, plain))


def test_copies_of_a_cause_give_one_link_for_each_effect_and_none_between_them():
    first, second = np.random.default_rng(0).normal(size=(2, 60, 40))
    first[:, 1:12] = first[:, :1] + 0.1 * first[:, 1:12] * (np.arange(1, 12) % 2)
    second[:, :2] += 2 * first[:, :1]
    table = table_of(first, second)
    assert result_for(table, "b0", "b1", within=True)["p_value"] > 0.01
    assert sorted(pair[1] for pair in reported(table, 0.05)) == ["b0", "b1"]


def test_one_wild_row_makes_no_link(with_and_without):
    first, second = linked()
    first[0, 5] = second[0, 5] = 1e6
    kept, off = with_and_without(
        lambda: result_for(table_of(first, second), "a5", "b5")["partial_r"], scores, "_NOT_NORMAL", np.inf
    )
    assert abs(kept) < 0.2 < 0.9 < off


def test_a_share_of_a_whole_can_have_a_link(with_and_without):
    random = np.random.default_rng(0)
    first, second = random.uniform(1, 2, (2, 400, 12))
    first = (first / first.sum(axis=1, keepdims=True)).round(4)
    second[:, 0] += 10 * first[:, 0]
    table = table_of(first, second)
    assert with_and_without(lambda: reported(table, 0.01), shares, "_ROUNDED_TOTAL", 0) == ({("a0", "b0")}, set())


@pytest.mark.parametrize(("rows", "width"), [(300, 20), (80, 100)])
def test_hidden_factors_are_not_taken_for_links_once_they_are_named(rows, width):
    random = np.random.default_rng(2)
    first, second = linked(rows, width)
    second[:, :3] += (width > rows) * first[:, :3] * [1, 1, -1]
    factors = random.normal(size=(rows, 2)) @ random.normal(size=(2, 2, width))
    found = reported(table_of(first + factors[0], second + factors[1]), 0.05, factors=2)
    assert len(found ^ PLANTED) <= 1


def test_factors_are_taken_out_even_if_the_variables_have_unequal_noise(with_and_without):
    random = np.random.default_rng(0)
    factors = random.normal(size=(1000, 2)) @ random.normal(size=(2, 2, 15))
    table = table_of(*factors + random.normal(size=(2, 1000, 15)) * random.uniform(0.3, 2, (2, 1, 15)))
    kept, off = with_and_without(lambda: len(reported(table, factors=2)), scores, "_RESCALINGS", 1)
    assert kept <= 1 < 4 < off


def test_sets_that_repeat_a_link_cost_the_other_links_little(with_and_without):
    first, second = np.random.default_rng(0).normal(size=(2, 2000, 6))
    first[:, 1:] += first[:, :1] * np.linspace(1.5, 2, 5)
    second += 0.3 * first

    def counted():
        noise = np.random.default_rng(1).normal(size=(2000, 6))
        return [findings_for(table_of(first, other)).families.tests for other in (second, noise)]

    kept, off = with_and_without(counted, scan, "unlinked_tests", lambda _, tests, __: tests)
    assert 36 <= kept[0] < 0.8 * off[0]
    assert kept[1] > 0.8 * off[1]


def test_codes_give_the_same_result_wherever_they_start():
    first, second = linked(300)
    genotypes = np.digitize(first, [0, 1]).astype(float)
    shifted = (result_for(table_of(genotypes + start, second), "a1", "b1") for start in (0, 1))
    assert next(shifted) == pytest.approx(next(shifted), rel=1e-3)


def test_skewed_counts_need_no_transform():
    counts = (np.random.default_rng(0).poisson(np.exp(2 + 2 * values)) for values in linked())
    assert reported(table_of(*counts), 0.02) == PLANTED


def test_five_carriers_are_enough_and_noise_covariates_change_little():
    random = np.random.default_rng(0)
    first, second = random.normal(size=(2, 108, 20))
    first[:, 0] = np.arange(108) < 5
    second[:, 0] += 10 * first[:, 0]
    noise = [Column(name, random.normal(size=108)) for name in "xy"]
    assert all(("a0", "b0") in reported(table_of(first, second, covariates=given), 0.02) for given in ([], noise))


def test_a_link_survives_a_similar_pair_that_is_linked_too():
    first, second = linked(150)
    first[:, 1] = first[:, 0] + 0.8 * first[:, 1]
    second[:, :2] = first[:, :2] + 0.5 * np.random.default_rng(0).normal(size=(150, 2))
    assert reported(table_of(first, second), 0.02) == PLANTED


@pytest.mark.parametrize("given", ["all", "a"])
def test_the_false_share_stays_under_the_level_and_the_level_steers(given):
    false, counts = [], np.zeros(2)
    for seed in range(12):
        first, second = np.random.default_rng(seed).normal(size=(2, 150, 15))
        first += 0.3 * first[:, ::-1]
        second[:, :8] += 0.3 * first[:, :8]
        strict, loose = (reported(table_of(first, second), level, given=given) for level in (0.02, 0.2))
        false.append(len(loose - {(f"a{i}", f"b{i}") for i in range(8)}) / max(len(loose), 1))
        counts += len(strict), len(loose)
    assert np.mean(false) <= 0.22
    assert counts[1] > 1.3 * counts[0] > 0


@pytest.mark.parametrize("given", ["all", "a", "none"])
def test_unrelated_groups_seldom_get_a_link(given):
    tables = (table_of(*np.random.default_rng(seed).normal(size=(2, 30, 25))) for seed in range(20))
    assert sum(bool(reported(table, given=given)) for table in tables) <= 4


@pytest.mark.parametrize("question", [{}, {"given": "none"}, {"given": "a"}, {"within": True, "factors": 1}])
@pytest.mark.parametrize("rows", [60, 500])
def test_names_and_order_decide_nothing(question, rows):
    random = np.random.default_rng(rows)
    first, second = linked(rows, 14)
    first[:, 4:8] += 1.5 * first[:, :1]
    wild = random.lognormal(0, 0.4, (rows, 1))
    table = table_of((first * wild).round(1), second * wild, site=np.arange(rows) % 2)
    old_names = {
        f"x{new}": column.name
        for new, column in zip(random.permutation(28), sum(table.groups.values(), ()), strict=True)
    }
    new_names = {old: new for new, old in old_names.items()}
    groups = {
        name: tuple(replace(c, name=new_names[c.name]) for c in columns) for name, columns in table.groups.items()
    }

    def links(table, names):
        findings = findings_for(table, **question)
        p_values = findings.families.results(findings.tested_as)[0].p_value
        return {
            frozenset(names.get(end, end) for end in pair): p
            for pair, p in zip(named(findings, findings.links), p_values, strict=True)
        }

    assert links(replace(table, groups=groups), old_names) == pytest.approx(links(table, {}), rel=0.01) != {}


def test_a_rare_cause_in_an_extreme_site_keeps_its_evidence(with_and_without):
    random, site = np.random.default_rng(0), np.arange(420) // 30
    first, second = random.normal(size=(2, 420, 5))
    first[:, 0] = np.arange(420) < 5
    second[:, 0] += 5 * first[:, 0] + 2 * (site == 0)
    table = table_of(first, second, site=site)
    kept, off = with_and_without(
        lambda: result_for(table, "a0", "b0", given="a")["p_value"], scores, "level_with_other_sites", lambda v, _: v
    )
    assert kept < 1e-7 < 1e-5 < off


def test_a_hub_below_its_limit_is_held_fixed_by_what_both_groups_show_of_it(with_and_without):
    first, second = np.random.default_rng(0).normal(size=(2, 3000, 5))
    second += first[:, :1]
    first[:, 0] = np.maximum(first[:, 0], 0.5)
    table = table_of(first, second)
    kept, off = with_and_without(
        lambda: reported(table, 0.02, within=True), held, "amounts_below_limits", lambda *_: {}
    )
    assert kept == {("a0", f"b{at}") for at in range(5)} < off


def test_cells_that_are_empty_because_of_both_groups_make_no_link(with_and_without):
    first, second = np.random.default_rng(0).uniform(-1, 1, (2, 4000, 4))
    first[:, 0] += first[:, 1]
    first[first[:, 1] + second[:, 0] < 0, 0] = np.nan
    table = table_of(first, second)
    kept, off = with_and_without(lambda: result_for(table, "a0", "b0")["partial_r"], filling, "_MOST_EM_ROUNDS", 12)
    assert abs(kept) < 0.06 < abs(off)


def test_the_amounts_of_a_hub_below_its_limit_have_time_to_settle(with_and_without):
    def left_between_its_effects():
        values = np.random.default_rng(0).normal(size=(1000, 20))
        values[:, 1:] += values[:, :1]
        values[:, 0] = np.maximum(values[:, 0] - 1, 0)
        families = findings_for(table_of(values[:, :10], values[:, 10:])).families
        effects = np.array([(first, second) for first in range(1, 10) for second in range(10, 20)])
        return families.results(effects)[0].partial_r.mean()

    kept, early = with_and_without(left_between_its_effects, filling, "_LIMIT_ROUNDS", 8)
    assert abs(kept) < 0.02 < early
