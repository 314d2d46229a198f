import subprocess
import sys
import warnings
from pathlib import Path

import pandas as pd
import pytest

import stablegraph as sg
from tests.support import need_module

need_module("fastapi")

MODEL = Path(__file__).parents[1] / "models" / "v2" / "ranker.sg"


def test_only_an_address_beyond_loopback_gets_a_warning():
    from stablegraph.serve.server import _warn_if_exposed

    with warnings.catch_warnings(action="error"):
        _warn_if_exposed("127.0.0.1")
        _warn_if_exposed("::1")
    for every_address in ("0.0.0.0", "::"):
        with pytest.warns(sg.InputWarning, match="no login.*reveals what they bought"):
            _warn_if_exposed(every_address)


def test_no_request_to_a_prepared_shop_waits_for_a_kernel(tmp_path):
    (tmp_path / "stock.csv").write_text("item,family\n" + "".join(f"item {at:03},{at % 9}\n" for at in range(70)))
    program = """
import gc, sys
import stablegraph as sg
from stablegraph.serve.shop import Shop

def kernels():
    return sum(len(each.signatures) for each in gc.get_objects() if type(each).__name__ == "CPUDispatcher")

shop = Shop(sg.load(sys.argv[1]), sys.argv[2])
before = kernels()
for items in ([], ["item 001"], ["item 002", "item 050", "kettle"]):
    for customer in (None, "person-4", "a stranger"):
        for k in (1, 1000):
            shop.recommend(items, k, customer, ["item 003"])
assert 0 < before == kernels()
"""
    subprocess.run([sys.executable, "-c", program, MODEL, tmp_path / "stock.csv"], check=True)


@pytest.mark.parametrize("name", ["v1/stable", "v1/cosine", "v2/sgl"])
def test_any_item_graph_is_served_with_no_catalogue(name, tmp_path):
    from stablegraph.serve.shop import Shop

    graph = sg.load(MODEL.parents[1] / f"{name}.sg")
    shop = Shop(graph, None)
    sg.export(graph, tmp_path / "feed.parquet", per_item=2, fill=True)
    pages = [row for item in graph.ids for row in shop.page(item, 2)]
    assert pages
    pd.testing.assert_frame_equal(pd.DataFrame(pages), pd.read_parquet(tmp_path / "feed.parquet"), check_dtype=False)
    assert list(shop.recommend(graph.ids[:1], 3, None, ())[0]) == list(graph.recommend(graph.ids[:1], 3))
