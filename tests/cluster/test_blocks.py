import numpy as np
import pandas as pd
import pytest

import stablegraph as sg
from stablegraph.cluster import executor
from stablegraph.cluster.blocks import Layout, Packed, deal_baskets, item_load
from stablegraph.cluster.shards import Shard
from stablegraph.simulate.shop import simulate_shop


@pytest.fixture(scope="module")
def lines():
    """A bag is in most baskets, and a receipt in half of those that have one."""
    lines = simulate_shop().to_pandas()
    baskets, random = lines.drop_duplicates("basket"), np.random.default_rng(0)
    bags = baskets[random.random(len(baskets)) < np.where(baskets.basket % 3, 0.9, 0.6)]
    lines = pd.concat([lines, bags.assign(item="bag"), bags[random.random(len(bags)) < 0.5].assign(item="receipt")])
    return lines.assign(customer=lines.basket * 7 % 901, side=np.where(lines.basket % 3, "before", "since"))


def test_no_block_gets_much_more_than_its_share_of_the_lines(lines):
    baskets, none = sg.read_baskets(lines), np.zeros(0)
    shard = Shard(baskets.sizes.astype(np.uint16), baskets.indices, baskets.environment_of, none, none, none)
    most = len(baskets.indices) // 3
    layout = Layout.of(item_load([shard], len(baskets.items)), most, 2)
    assert {"bag", "receipt"} <= {baskets.items.ids[first] for first, _ in layout.common}
    matrix = baskets.to_scipy()
    for span, block in zip(layout.spans, deal_baskets(shard, layout), strict=True):
        held = block.shard if span in layout.common else block.unpacked()
        assert len(held.indices) < 1.2 * most
        if baskets.items.ids[span[0]] == "bag":
            assert len(block.incidence(len(baskets.items), span).indices) == 1
        elif span not in layout.common:
            assert np.array_equal(held.indices, matrix[matrix[:, slice(*span)].sum(axis=1) > 0].indices)


def test_packing_keeps_gaps_of_any_length():
    baskets, none = [[0], [0xEFFF, 0x1DFFF], [], [1, 2, 0x10002, 2**28 - 1], [0xFFFF]], np.zeros(0)
    sizes, indices = np.array(list(map(len, baskets)), np.uint16), np.concatenate(baskets).astype(np.uint32)
    shard = Shard(sizes, indices, np.arange(5), none, none, none)
    packed = Packed.of(shard)
    assert packed.words.sizes.tolist() == [1, 3, 0, 6, 2]
    assert all(map(np.array_equal, packed.unpacked(), shard))
    with pytest.raises(sg.InputError, match="268,435,456 items"):
        Packed.of(shard._replace(indices=indices + 1))


@pytest.mark.parametrize(
    ("learner", "columns", "tables"),
    [
        (sg.Stable(), {"customer": "customer"}, ["campaigns"]),
        (sg.Cosine(), {"contrast": "side"}, ["campaigns", "changes"]),
    ],
)
def test_common_items_get_the_links_of_one_machine(client, lines, tmp_path, monkeypatch, learner, columns, tables):
    monkeypatch.setattr(executor, "_MOST_LINES_PER_BLOCK", len(lines) // 3)
    lines.to_parquet(tmp_path / "lines.parquet")
    spread = sg.learn_on_cluster(client, tmp_path, learner, env="store", **columns)
    single = sg.learn(tmp_path, learner, env="store", **columns)
    assert ("bag", "receipt") in {
        tuple(sorted((link.source, link.target))) for link in single.links().to_pandas().itertuples()
    }
    for what in ("links", *tables):
        ours, theirs = (
            graph.table(what).to_pandas().sort_values(["source", "target"], ignore_index=True)
            for graph in (spread, single)
        )
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-3, atol=1e-6)
