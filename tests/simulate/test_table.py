import numpy as np
import pytest

import stablegraph as sg
from stablegraph.simulate.table import simulate_table


def signed(links):
    return {(row["source"], row["target"], row["sign"]) for row in links}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.filterwarnings("ignore:.*hidden factor")
def test_the_planted_links_are_the_strongest_once_the_site_is_named(seed):
    planted = simulate_table(seed)
    assert signed(sg.bridge(planted.table, planted.groups, env="site").links(6)) == signed(planted.links)


def test_the_seed_decides_the_table():
    first, again, other = (simulate_table(seed).table["salt"] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
