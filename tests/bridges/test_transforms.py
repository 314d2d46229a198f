import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm, rankdata

from stablegraph.bridges.preprocessing.transforms import quantiles, transformed
from stablegraph.data.errors import InputError
from stablegraph.data.table import Column
from tests.bridges.tables import text


def applied(transform, *columns):
    named = [Column(f"v{index}", np.array(values, float)) for index, values in enumerate(columns)]
    return np.array([column.values for column in transformed("g", named, transform)])


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3)), min_size=1))
def test_quantiles_are_mid_ranks_inside_each_stratum(cells):
    values, strata = np.array(cells).T
    ours = quantiles(values.astype(float), strata)
    for stratum in set(strata):
        inside = strata == stratum
        np.testing.assert_allclose(ours[inside], (rankdata(values[inside]) - 0.5) / inside.sum())


def test_log_reads_zero_as_half_the_smallest_value_and_keeps_holes():
    np.testing.assert_allclose(applied("log", [0, 4, np.nan, 8]), np.log([[2, 4, np.nan, 8]]))


def test_rank_gives_normal_scores():
    np.testing.assert_allclose(applied("rank", [5, -1, np.nan, 5, 9]), norm.ppf([[0.5, 0.125, np.nan, 0.5, 0.875]]))


def test_clr_is_the_log_ratio_to_the_geometric_mean_up_to_a_shift():
    parts = np.random.default_rng(0).lognormal(size=(4, 9))
    expected = np.log(parts / parts.prod(axis=0) ** 0.25)
    np.testing.assert_allclose(applied("clr", *parts * np.arange(1, 10)), expected - expected.mean(axis=1)[:, None])


def test_text_passes_through():
    words = text("t", ["x", "y"])
    assert transformed("g", [words, Column("v", np.array([1.0, 2]))], "log")[0].values is words.values
    with pytest.raises(InputError, match="no numeric variable"):
        transformed("g", [words], "log")


@pytest.mark.parametrize("transform", ["log", "clr"])
def test_negative_values_are_refused_by_name(transform):
    with pytest.raises(InputError, match=r"negative values in 'v1'.*use rank"):
        applied(transform, [1, 2], [1, -2])


def test_clr_of_one_part_is_refused():
    with pytest.raises(InputError, match="only one"):
        applied("clr", [1, 2])
