import pandas as pd

import stablegraph as sg
from stablegraph.cluster import executor, reading
from stablegraph.recommendation.feeds import filled_feed
from tests import grocer


def test_pages_and_links_between_categories_are_those_of_one_machine(client, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_LINES_PER_SHARD", 5000)
    monkeypatch.setattr(executor, "_MOST_LINES_PER_BLOCK", 14_000)  # too few for a copy on each worker
    grocer.lines().to_parquet(tmp_path / "lines.parquet")
    columns = {"env": "env", "catalogue": grocer.catalogue(), "category": grocer.CATEGORY}
    graphs = sg.learn_on_cluster(client, tmp_path, **columns), sg.learn(tmp_path, **columns)
    pd.testing.assert_frame_equal(*(graph.table("categories", fdr=0.05).to_pandas() for graph in graphs), rtol=1e-3)
    pd.testing.assert_frame_equal(*(filled_feed(graph.model, 3).to_pandas() for graph in graphs), rtol=1e-3)
