from dataclasses import dataclass

import numpy as np
import pytest

import stablegraph as sg
from tests.sample_baskets import baskets_of, lines_of, random_shop, signed_links

SHOP = random_shop(0, 900)


@dataclass(frozen=True)
class Counts:
    scale: object = 1.0

    def fit(self, baskets):
        bought = baskets.to_scipy()
        return (bought.T @ bought).toarray() * np.mean(self.scale)


def test_a_users_matrix_gets_the_same_graph_and_evidence_as_our_learner():
    baskets = baskets_of(*SHOP)
    own, ours = sg.learn(baskets, Counts()), sg.learn(baskets, sg.Cooccurrence())
    assert own.links().to_pandas().equals(ours.links().to_pandas())
    assert (own.method, own.settings) == ("Counts", {"scale": 1.0})


def test_any_settings_can_be_saved(tmp_path):
    sg.learn(baskets_of(*SHOP), Counts(range(3))).save(tmp_path / "m.sg")
    assert sg.load(tmp_path / "m.sg").settings == {"scale": "range(0, 3)"}


@pytest.mark.parametrize(
    ("result", "message"),
    [(None, "must return a Graph"), (np.ones((3, 3)), "14 by 14"), (np.full((14, 14), np.nan), "NaN")],
)
def test_a_wrong_result_is_named(result, message):
    class Broken:
        def fit(self, baskets):
            return result

    with pytest.raises(sg.InputError, match=message):
        sg.learn(baskets_of(*SHOP), Broken())


def test_learn_takes_baskets_a_frame_or_a_path(tmp_path):
    lines, expected = lines_of(*SHOP).to_pandas(), signed_links(sg.learn(baskets_of(*SHOP)))
    lines.to_csv(tmp_path / "lines.csv", index=False)
    for source in (lines, tmp_path / "lines.csv"):
        assert signed_links(sg.learn(source, env="env")) == expected
    with pytest.raises(sg.InputError, match="read already"):
        sg.learn(baskets_of(*SHOP), env="env")
