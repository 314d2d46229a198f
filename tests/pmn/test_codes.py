"""A covariate whose numbers are codes."""

import numpy as np
import pandas as pd
import pytest

import stablegraph as sg

GROUPS = {"a0": "a", "a1": "a", "b0": "b", "b1": "b"}


@pytest.fixture
def plates():
    """Only a0 and b0 are linked. Every other plate shifts a1 and b1."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 4)), columns=list(GROUPS))
    plate = np.arange(400) % 8 + 1
    return table.assign(
        b0=table.b0 + table.a0, a1=table.a1 + 3 * (plate % 2), b1=table.b1 + 3 * (plate % 2), plate=plate
    )


def test_numbered_plates_make_no_link(plates):
    assert list(sg.bridge(plates, GROUPS, adjust="plate").links()["source"]) == ["a0"]


@pytest.mark.parametrize("adjust", ["plate", "plate:number"])
def test_one_new_row_is_read_as_the_fitted_ones_were(plates, adjust):
    trained = sg.PMN(links=1).train(plates, GROUPS, adjust=adjust)
    assert trained.log_ratio(plates[7:8]) == pytest.approx(trained.log_ratio(plates)[7:8], abs=1e-4)
