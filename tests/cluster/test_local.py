import numpy as np
import pytest

import stablegraph as sg
from stablegraph.cluster import executor
from tests.chain import chain, pairs, ranges, standing_orders


def saved(lines, folder):
    for part in (0, 1):
        lines[part::2].to_csv(folder / f"{part}.csv", index=False)
    return folder


@pytest.mark.parametrize("most_lines", [4000, 10**8])
def test_a_cluster_learns_the_same_local_graphs_and_links(client, tmp_path, monkeypatch, most_lines):
    monkeypatch.setattr(executor, "_MOST_LINES_PER_BLOCK", most_lines)
    lines = chain()
    spread = sg.learn_on_cluster(client, saved(lines, tmp_path), env="env", local=True)
    single = sg.learn(lines, env="env", local=True)
    ours, theirs = (graph.model.local.weights.to_scipy(60) for graph in (spread, single))
    assert np.abs(ours - theirs).max() < 0.01 < theirs.max()
    assert spread.table("local")["q_value"] == pytest.approx(single.table("local")["q_value"], rel=0.01)
    assert spread.recommend(["i25"], 1, in_env="south")["item"].tolist() == ["i44"]


def test_a_cluster_allows_for_unnamed_columns(client, tmp_path):
    timed = ranges().assign(time=lambda lines: np.datetime64("2024-01-01") + lines.basket.to_numpy() % 97)
    graph = sg.learn_on_cluster(client, saved(timed, tmp_path), time="time")
    assert pairs(graph.links(fdr=0.05)) == {("0", "1")}
    lines = standing_orders().assign(country=lambda lines: lines["item"] % 3)
    lines.to_csv(tmp_path / "whole.csv", index=False)  # in two files, they would look like numbers that restart
    graph = sg.learn_on_cluster(client, tmp_path / "whole.csv")
    assert not len(graph.links(fdr=0.05))
    assert graph.account.notes == sg.learn(lines).account.notes
