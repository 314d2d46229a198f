import os
import socket
import sys
from pathlib import Path

import pandas as pd
import pytest
from moto.moto_server.werkzeug_app import DomainDispatcherApplication

import stablegraph as sg
from stablegraph.io.formats import store
from stablegraph.simulate.table import simulate_table
from tests.sample_baskets import lines_of, random_shop
from tests.store import store_on_loopback


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Files on disk, and the same in the bucket `shop`."""
    folder, lines = tmp_path_factory.mktemp("shop"), lines_of(*random_shop(0, 300, items=12)).to_pandas()
    for (name, part), suffix in zip(lines.groupby("env"), ("csv", "csv.gz", "parquet"), strict=True):
        file, part = folder / "orders" / f"store={name}" / f"part 0.{suffix}", part.drop(columns="env")
        file.parent.mkdir(parents=True)
        (part.to_parquet if suffix == "parquet" else part.to_csv)(file, index=False)
    (folder / "orders" / "_SUCCESS").write_text("done")
    lines.rename(columns={"env": "store"}).to_excel(folder / "orders.xlsx", index=False)
    table, groups, _ = simulate_table()
    pd.DataFrame(table.to_pandas()).to_csv(folder / "table.csv", index=False)
    pd.DataFrame(groups.to_pandas()).to_csv(folder / "groups.csv", index=False)
    with store_on_loopback() as (_, upload):
        upload(folder, "shop")
        yield folder


@pytest.mark.parametrize(
    "name",
    [
        "orders",
        "orders/",
        "orders.xlsx",
        "orders/store=e2/part 0.parquet",
        "orders/store=e[01]",
        "orders/*/*.csv*",
        "**/*.parquet",
    ],
)
@pytest.mark.parametrize("env", ["store", "@file"])
def test_a_store_reads_as_a_disk_does(folder, name, env):
    stored, local = (sg.read_baskets(f"{root}/{name}", env=env) for root in ("s3://shop", folder))
    assert (stored.account, stored.source_name) == (local.account, local.source_name)
    assert (stored.items.ids, stored.environments.ids) == (local.items.ids, local.environments.ids)
    assert (stored.to_scipy() != local.to_scipy()).nnz == 0


def test_the_commands_take_addresses(folder, run, tmp_path):
    def links(command, *arguments):
        assert run(command, *arguments, "-o", tmp_path / "model.sg").code == 0
        return list(sg.load(tmp_path / "model.sg").links())

    roots = "s3://shop", folder
    stored, local = (links("learn", f"{root}/orders", "--env", "store", "--method", "cosine") for root in roots)
    assert stored == local != []
    stored, local = (
        links("bridge", f"{root}/table.csv", "--groups", f"{root}/groups.csv", "--env", "site") for root in roots
    )
    assert stored == local != []
    assert "Can't write to s3://" in run("learn", folder / "orders", "-o", "s3://shop/model.sg").err


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("s3://shop/order", "There is no file s3://shop/order\\."),
        (Path("s3://shop/*.json"), r"There is no file s3://shop/\*.json"),
        ("s3://other/orders.csv", "There is no file s3://other/orders.csv. Check the bucket"),
        ("s3://", "names no bucket"),
        ("s3://shop/groups.csv", "s3://shop/groups.csv has no column 'basket'"),
        ("gs://shop/orders.csv", "only s3:// is read"),
    ],
)
def test_a_wrong_address_is_named(folder, name, message):
    with pytest.raises(sg.InputError, match=message):
        sg.read_baskets(name)


def test_refused_keys_are_not_taken_for_a_damaged_file(folder, monkeypatch):
    monkeypatch.setattr(store, "_HEAD_BYTES", 16)
    with store.Stored("shop/table.csv").opener()() as stream:
        monkeypatch.setattr("moto.settings.INITIAL_NO_AUTH_ACTION_COUNT", 0)
        for read in (stream.read, lambda: sg.read_baskets("s3://shop/orders")):
            with pytest.raises(sg.InputError, match=r"Can't read s3://shop/.*credentials"):
                read()


def test_a_pyarrow_without_s3_is_named(folder, monkeypatch):
    store._connect.cache_clear()
    monkeypatch.setitem(sys.modules, "pyarrow.fs", None)
    with pytest.raises(sg.InputError, match="pip install pyarrow"):
        sg.read_baskets("s3://shop/orders")


@pytest.fixture
def requests(monkeypatch):
    """The method, path and signature of each request that reaches the server."""
    seen, answer = [], DomainDispatcherApplication.__call__

    def noting(application, request, respond):
        seen.append((request["REQUEST_METHOD"], request["PATH_INFO"], request.get("HTTP_AUTHORIZATION", "")))
        return answer(application, request, respond)

    monkeypatch.setattr(DomainDispatcherApplication, "__call__", noting)
    return seen


@pytest.mark.parametrize("name", ["orders/store=e0", "orders/store=e1", "orders/store=e2"])
def test_a_small_object_is_opened_and_fetched_once(folder, requests, name):
    sg.read_baskets(f"s3://shop/{name}")
    assert [method for method, path, _ in requests if "part 0" in path] == ["HEAD", "GET"]


def test_an_object_that_is_longer_than_its_head(folder, monkeypatch):
    monkeypatch.setattr(store, "_HEAD_BYTES", 100)
    for name in ("orders", "orders.xlsx"):
        assert sg.read_baskets(f"s3://shop/{name}").account == sg.read_baskets(folder / name).account


def test_a_proxy_is_used(folder, monkeypatch):
    """The mock stands in for the proxy, and the store's own address is a port of ours that takes no connection."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HTTP_PROXY", os.environ["AWS_ENDPOINT_URL"].removeprefix("http://"))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert store._proxy(os.environ["AWS_ENDPOINT_URL"]) is None, "NO_PROXY holds"
        monkeypatch.delenv("no_proxy")
        assert len(sg.read_baskets("s3://shop/orders.xlsx")) == 300


def test_a_profiles_role_is_taken(folder, requests, monkeypatch, tmp_path):
    (tmp_path / "config").write_text(
        "[profile me]\naws_access_key_id = made-up\naws_secret_access_key = made-up\n"
        "[profile analyst]\nrole_arn = arn:aws:iam::123456789012:role/analyst\nsource_profile = me\n"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "analyst")
    monkeypatch.setenv("AWS_ENDPOINT_URL_STS", os.environ["AWS_ENDPOINT_URL"])
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert len(sg.read_baskets("s3://shop/orders.xlsx")) == 300
    assert {"Credential=ASIA" in signature for _, path, signature in requests if "shop" in path} == {True}
    monkeypatch.setattr(store, "find_spec", lambda name: None)
    with pytest.raises(sg.InputError, match="'analyst' has a role_arn, which needs botocore"):
        sg.read_baskets("s3://shop/orders.xlsx")
