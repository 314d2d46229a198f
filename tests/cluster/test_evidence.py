import numpy as np
import pandas as pd

import stablegraph as sg
from stablegraph.cluster import reading
from stablegraph.simulate.shop import simulate_shop


def test_links_campaigns_and_changes_are_those_of_one_machine(client, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_LINES_PER_SHARD", 20_000)
    lines = simulate_shop().to_pandas()
    lines = lines.assign(customer=lines.basket * 7 % 901, side=np.where(lines.basket % 3, "before", "since"))
    lines.loc[(lines.side == "since") & (lines["item"] == "salsa"), "item"] = "milk"
    lines.loc[(lines.side == "since") & (lines["item"] == "olives"), "item"] = "salsa"
    lines.to_parquet(tmp_path / "lines.parquet")
    columns = {"env": "store", "customer": "customer", "contrast": "side"}
    spread, single = sg.learn_on_cluster(client, tmp_path, **columns), sg.learn(tmp_path, **columns)
    for what, fdr in (("links", 0.05), ("campaigns", None), ("changes", None)):
        ours, theirs = (graph.table(what, fdr=fdr).to_pandas() for graph in (spread, single))
        assert len(theirs) > 0
        pd.testing.assert_frame_equal(
            *(t.sort_values(["source", "target"], ignore_index=True) for t in (ours, theirs)), rtol=1e-3
        )
