"""The logs are written by hand, after each format's specification, with only the fields that matter here."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stablegraph as sg
from tests.store import store_on_loopback

FIRST, SECOND = "a1-0_0-1-2_20240101.parquet", "b2-0_0-1-2_20240102.parquet"
ADDED = [{"add": {"path": f"data/day%3D1/{name}"}} for name in (FIRST, SECOND)]


def delta(*actions):
    return {f"_delta_log/{version:020}.json": json.dumps(action) + "\n" for version, action in enumerate(actions)}


def iceberg(*operations, files=2, deletes=0):
    totals = {"total-data-files": str(files), "total-delete-files": str(deletes)}
    snapshots = [{"snapshot-id": at, "summary": {"operation": name, **totals}} for at, name in enumerate(operations)]
    latest = {"current-snapshot-id": len(snapshots) - 1, "snapshots": snapshots}
    return {"metadata/v9.metadata.json": "{}", "metadata/v10.metadata.json": json.dumps(latest)}


HUDI = {".hoodie/hoodie.properties": "", ".hoodie/metadata/files/.files-0000_0.log.1_0-0-0": ""}
CHANGED = {
    "Delta Lake: a removed file": delta(*ADDED, {"remove": ADDED[0]["add"]}),
    "Delta Lake: a deletion vector": delta(ADDED[0], {"add": ADDED[1]["add"] | {"deletionVector": {"cardinality": 1}}}),
    "Delta Lake: a forgotten removal": delta(ADDED[1]),
    "Delta Lake: a damaged log": {"_delta_log/0.json": "{"},
    "Iceberg: an overwrite": iceberg("append", "overwrite", "append"),
    "Iceberg: an expired overwrite": iceberg("append", files=1),
    "Iceberg: delete files": iceberg("append", deletes=1),
    "Hudi: a second base file": HUDI | {"data/day=1/a1-0_0-1-3_20240103.parquet": ""},
    "Hudi: a log file": HUDI | {"data/day=1/.a1-0_20240101.log.1_0-1-2": ""},
    "Hudi: replaced files": HUDI | {".hoodie/20240103.replacecommit": ""},
}


@pytest.fixture
def lake(saved, tmp_path):
    def lake(log):
        for basket, name in enumerate((FIRST, SECOND)):
            pq.write_table(pa.table({"basket": [basket], "item": ["tea"]}), saved("", f"orders/data/day=1/{name}"))
        for name, text in log.items():
            saved(text, f"orders/{name}")
        return tmp_path / "orders"

    return lake


@pytest.mark.filterwarnings("ignore:Not read")
@pytest.mark.parametrize("log", [delta({"commitInfo": {"operation": "remove"}}, *ADDED), iceberg("append"), HUDI])
def test_a_table_that_was_only_added_to_is_read(lake, log):
    assert len(sg.read_baskets(lake(log))) == 2


@pytest.mark.filterwarnings("ignore:Not read")
@pytest.mark.parametrize("case", CHANGED)
def test_a_table_with_deleted_rows_is_refused_however_it_is_named(lake, case):
    table = lake(CHANGED[case])
    for source in (table, table.parent, table / "data/day=1", table / "*/*/*.parquet", [table / "data/day=1" / FIRST]):
        with pytest.raises(sg.InputError, match=f"orders is a table of {case.partition(':')[0]}.*plain Parquet"):
            sg.read_baskets(source)


def test_a_removal_that_is_only_in_a_checkpoint(lake):
    table = lake(delta(*ADDED))
    actions = {"add": [ADDED[1]["add"], None], "remove": [None, ADDED[0]["add"]]}
    pq.write_table(pa.table(actions), table / "_delta_log/10.checkpoint.parquet")
    with pytest.raises(sg.InputError, match="deleted or rewritten"):
        sg.read_baskets(table)


def test_a_table_in_a_store(lake):
    with store_on_loopback() as (_, upload):
        upload(lake(delta(*ADDED)).parent, "lake")
        assert len(sg.read_baskets("s3://lake/orders")) == 2
        upload(lake(CHANGED["Delta Lake: a removed file"]).parent, "lake")
        with pytest.raises(sg.InputError, match="s3://lake/orders is a table of Delta Lake"):
            sg.read_baskets("s3://lake/orders/data/day=1")
