"""Each correction in the test of a change, on figures typed by hand that have the fault which it is there for."""

import numpy as np
import pytest
from scipy import stats

from stablegraph.baskets.changes import change_test
from stablegraph.baskets.changes.change_test import COMPARISON, judge_changes, moderated_spread, weakest_z_score
from stablegraph.baskets.evidence.pair_test import CELL, CLASS_OF, CLASS_WEIGHTS, ROW, sum_by_environment
from stablegraph.model.change import Change

SIZE, BASKETS = 4, 100_000  # of a basket, and on each side
WEIGHT = CLASS_WEIGHTS[CLASS_OF[SIZE]]


def compared(first, second, size=SIZE, overlap=0, weights=1):
    """An array of one comparison. Each side is a list of (together, expected), with one for each environment.

    `overlap` environments have both sides. `weights` are those of all the baskets in each row of the table.
    """
    start = len(first) - overlap
    typed = [(2 * at, *counts) for at, counts in enumerate(first)]
    typed += [(2 * (start + at) + 1, *counts) for at, counts in enumerate(second)]
    cells = np.array([(row, CLASS_OF[size], together, 0, expected) for row, together, expected in sorted(typed)], CELL)
    rows, found, sizes = np.zeros(len(cells), ROW), np.zeros(1, COMPARISON), np.zeros(2 * len(cells))
    sum_by_environment(cells, rows)
    sizes[cells["environment"]] = weights
    change_test.sum_by_side(cells, rows, found[0])
    change_test.compare_environments(rows, sizes, found[0])
    found["pair"], found["clump"], found["sampled"] = 1, 1, True
    return found


def z_score(together, first, second):
    """For one environment, given the pair's baskets and each item's."""
    expected = np.multiply(first, second) / BASKETS
    found = compared(*([counts] for counts in zip(together, expected, strict=True)), overlap=1)
    return weakest_z_score(found, WEIGHT * np.array([first, second]), np.full(2, BASKETS))[0]


def judged(found):
    """For two items that sell alike on both sides."""
    found["wanted"], found["pair"] = True, np.arange(len(found))
    return judge_changes(found, len(found), np.full((len(found) + 1, 2), 1e5), np.full(2, 1e7))


@pytest.mark.parametrize(
    ("together", "first", "second"),
    [
        pytest.param((800, 195), (1000, 250), (1000, 1000), id="the first item sells less"),
        pytest.param((800, 195), (1000, 1000), (1000, 250), id="the second item sells less"),
        pytest.param((500, 510), (2000, 1000), (2000, 1000), id="both sell less alone"),
        pytest.param((250, 1005), (5000, 10_000), (5000, 10_000), id="two unrelated items sell more"),
        pytest.param((500, 1800), (1000, 2000), (1000, 2000), id="the lift moves the other way"),
    ],
)
def test_a_change_in_sales_is_no_change_of_the_link(together, first, second):
    assert abs(z_score(together, first, second)) < 1


def test_a_link_that_raises_its_own_chance_still_shows_its_change():
    assert z_score((500, 900), (1000, 1300), (1000, 1300)) > 4


def test_the_odds_ratio_has_about_the_z_score_that_woolf_gives_it():
    together, item = np.array([800, 880]), np.array([1000, 1000])
    cells = np.array([together, item - together, item - together, BASKETS - 2 * item + together])
    woolf = np.diff(np.log(cells[0] * cells[3] / cells[1] / cells[2]))[0] / np.sqrt((1 / cells).sum())
    found, items = compared([(800, 10)], [(880, 10)]), WEIGHT * item[None]
    assert change_test._z_of_odds_ratio(found, together[None], items, items)[0] == pytest.approx(woolf, rel=0.15)


@pytest.mark.filterwarnings("error")
def test_items_that_never_sell_alone_have_a_finite_z_score():
    assert np.isfinite(z_score((500, 900), (500, 900), (500, 900)))


def test_a_split_of_few_baskets_is_not_overrated():
    z = change_test._z_of_split(np.array([[2.0, 10.0]]), np.ones((1, 2)))[0]
    assert stats.norm.sf(z) == pytest.approx(stats.binom.sf(9, 12, 0.5), rel=0.15)


def test_a_pair_that_met_seldom_or_only_in_giant_orders_is_not_tested():
    assert compared([(4, 1)], [(6, 1)], size=2)["tested"]
    assert not compared([(3, 1)], [(6, 1)], size=2)["tested"]
    assert not compared([(10, 1)], [(20, 1)], size=500)["tested"]


QUIET, LINKED = (10, 10), (100, 10)


@pytest.mark.parametrize(
    ("second", "campaign"),
    [
        pytest.param([LINKED, *[QUIET] * 5], True, id="one of six"),
        pytest.param([LINKED] * 2 + [QUIET] * 4, True, id="two of six"),
        pytest.param([LINKED] * 4 + [QUIET] * 16, False, id="four are always enough"),
        pytest.param([LINKED] * 2, False, id="both of two"),
        pytest.param([(13, 10), *[QUIET] * 5], False, id="a negative link that vanished"),
    ],
)
def test_a_link_in_a_few_of_a_sides_environments_is_a_campaign(second, campaign):
    found = compared([(2, 10)] * 6, second)
    assert found["campaign"] == campaign
    assert (judged(found).q_values == 1) == campaign


def test_a_tiny_second_environment_cannot_make_a_campaign_of_the_first():
    assert not compared([QUIET], [LINKED, (1, 1)], weights=[10, 10, 1])["campaign"]


def test_stores_that_differ_in_a_link_and_in_their_sides_make_no_change():
    """Three stores have the link and are mostly on the second side. Three lack it and are mostly on the first."""
    first, second = [(100, 10)] * 3 + [(90, 90)] * 3, [(900, 90)] * 3 + [(10, 10)] * 3
    found = compared(first, second, overlap=6, weights=[1, 9] * 3 + [9, 1] * 3)
    assert judged(found).q_values == 1


def test_the_one_month_that_has_both_sides_does_not_decide():
    found = compared([QUIET] * 5 + [(1, 1)], [(1, 1)] + [LINKED] * 5, overlap=1)
    assert judged(found).q_values < 0.001


@pytest.mark.parametrize("power", [1, 0.5], ids=["weak link", "strong link"])
def test_a_count_that_follows_the_items_sales_is_no_spread(power):
    side = [(20 * expected**power, expected) for expected in (1, 4, 16, 64)]
    assert compared(side, side)["pearson"] < 0.01


def test_what_an_environment_does_to_both_sides_is_no_spread():
    side = [(20, 10), (200, 10), (80, 10)]
    assert compared(side, side, overlap=3)["pearson"] < 0.01


def test_one_basket_where_none_is_predicted_is_little_spread():
    assert compared([LINKED] * 3, [*[LINKED] * 3, (1, 1e-7)])["pearson"] < 2


def test_lifts_that_wander_between_environments_are_no_change():
    counts = np.random.default_rng(0).lognormal(np.log(300), 0.4, (100, 2, 6)).round()
    found = np.concatenate([compared(*([(count, 10) for count in side] for side in pair)) for pair in counts])
    assert (judged(found).q_values < 0.05).sum() <= 1


def test_a_change_among_a_few_regulars_is_none():
    found = compared([(20, 10)], [(80, 10)])
    assert judged(found).q_values < 1e-6
    found["clump"] = 20
    assert judged(found).q_values > 0.05


def spreads(true_spread, size, sampled=True):
    """The moderated and the own figures of pairs that have five degrees of freedom each."""
    pearson = true_spread * np.random.default_rng(0).chisquare(5, len(size))
    return *moderated_spread(pearson, np.full(len(size), 5.0), size, np.broadcast_to(sampled, len(size))), pearson / 5


def test_a_spread_that_is_small_by_luck_is_raised_and_a_large_one_is_kept():
    spread, freedom, own = spreads(3, np.ones(1000))
    assert spread.min() > 2
    assert spread.max() == own.max()
    assert freedom.min() > 20


def test_the_usual_spread_is_that_of_pairs_of_about_the_same_size():
    size = np.arange(2000.0)
    spread = spreads(np.where(size < 1800, 1, 20), size)[0]
    assert spread[-90:].min() > 10
    assert np.median(spread[:500]) < 1.5


def test_pairs_that_were_kept_for_differing_do_not_set_the_usual_spread():
    sampled = np.arange(1000) < 200
    assert np.median(spreads(np.where(sampled, 1, 10), np.ones(1000), sampled)[1]) > 15


def test_a_handful_of_pairs_cannot_vouch_for_each_other():
    assert (spreads(1, np.ones(3))[1] == 5).all()


@pytest.mark.parametrize(("before", "kind"), [(14, Change.APPEARED), (30, Change.STRONGER), (6, Change.APPEARED)])
def test_a_side_that_is_near_chance_has_no_link(before, kind):
    assert judged(compared([(before, 10)], [LINKED])).kinds == kind


def test_one_lucky_basket_is_no_link_before_the_change():
    assert judged(compared([(1, 0.01)], [(200, 0.01)])).kinds == Change.APPEARED
