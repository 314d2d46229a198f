import dask.dataframe as dd
import numpy as np
import pandas as pd

import stablegraph as sg
from stablegraph.cluster import reading
from stablegraph.cluster.connect import tasks_on
from stablegraph.io.baskets.options import BasketOptions


def rows(part):
    """Each basket's items and details, whatever the order of the baskets."""
    items = map(tuple, np.split(part.indices, part.indptr[1:-1]))
    return list(zip(items, part.environment_of, part.customer_of, np.nan_to_num(part.times), part.side_of, strict=True))


def test_shards_hold_the_details_that_one_machine_reads(client, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_LINES_PER_SHARD", 200)
    random, basket = np.random.default_rng(0), np.arange(900) // 3
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(basket, unit="D")
    details = pd.DataFrame({"store": basket % 12 + 1, "who": basket % 170, "day": day}).astype(str)
    details = details.mask(random.random(details.shape) < 0.5)
    lines = details.assign(basket=basket, item=random.integers(30, size=900), n=random.integers(3, size=900))
    for part in range(3):
        lines[part::3].to_csv(tmp_path / f"{part}.csv", index=False)
    columns = {"env": "store", "customer": "who", "time": "day", "contrast": "day:2024-06-01", "quantity": "n"}
    single = sg.read_baskets(tmp_path, **columns)
    with tasks_on(client) as tasks:
        shards = reading.read_shards(tasks, tmp_path, BasketOptions.of(**columns))
        parts = client.gather(shards.futures)
    assert sorted(row for part in parts for row in rows(part)) == sorted(rows(single))
    assert shards.environments.ids == tuple(map(str, range(1, 13)))
    assert (shards.customers.ids, shards.sides, shards.account) == (single.customers.ids, single.sides, single.account)


def test_a_column_of_lists_that_dask_made_text(client):
    lists = [np.array(["green tea", "jam"], object), np.array(["NA"], object)] * 6
    frame = dd.from_pandas(pd.DataFrame({"item": lists}), npartitions=2)
    with tasks_on(client) as tasks:
        shards = reading.read_shards(tasks, frame, BasketOptions.of(layout="list"))
    assert (shards.items.ids, shards.account.counts["baskets"]) == (("NA", "green tea", "jam"), 12)
