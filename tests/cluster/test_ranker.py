import numpy as np
import pytest

import stablegraph as sg
from stablegraph.baskets.ranker import fit
from tests.regulars import NEW, regulars


@pytest.mark.parametrize("most_lines", [8000, 30_000])
def test_a_cluster_fits_the_ranker_on_the_latest_lines(client, tmp_path, monkeypatch, most_lines):
    monkeypatch.setattr(fit, "_MOST_LINES", most_lines)
    lines, columns = regulars(), {"customer": "customer", "time": "time", "env": "month"}
    for part in (0, 1):
        lines[part::2].to_csv(tmp_path / f"{part}.csv", index=False)
    spread, single = sg.learn_on_cluster(client, tmp_path, **columns), sg.learn(lines, **columns)
    ours, theirs = spread.model.ranker.history, single.model.ranker.history
    assert len(ours.indices) == pytest.approx(len(theirs.indices), abs=20)
    assert np.median(ours.ages) == pytest.approx(np.median(theirs.ages), abs=2)
    ours, theirs = (set(graph.recommend([], 6, customer="person-1")["item"]) for graph in (spread, single))
    assert NEW in ours
    assert len(ours & theirs) >= 5
