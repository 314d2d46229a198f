"""Save a small model of each kind in the current format, with its results: `python -m tests.models.save [NAME...]`.

Run it only for a format that is not released yet, and set the release's version first, since bridge models hold it.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import stablegraph as sg
from stablegraph.model.migrations import FORMAT_VERSION
from stablegraph.simulate.shop import BUNDLE, ERRANDS, simulate_shop
from stablegraph.simulate.table import simulate_table
from stablegraph.simulate.visits import simulate_visits
from tests import grocer, studies
from tests.bridges.tables import fit_table, table_of
from tests.bridges.test_copies_and_shares import amounts
from tests.bridges.test_kinship import families
from tests.bridges.test_series import GROUPS, wandering
from tests.chain import chain, ranges
from tests.promotions import Shop
from tests.ranker.test_next_order import readers
from tests.regulars import regulars
from tests.surface import tables

MODELS = Path(__file__).parent
ROWS = 12  # of each table. With its length, they show a model that opens otherwise
FEW_ITEMS = [*BUNDLE, *ERRANDS[0], *ERRANDS[5], *ERRANDS[7], "milk", "bread", "apples"]


def basket_graphs(scratch):
    lines = simulate_shop().to_pandas()
    lines = lines[lines["item"].isin(FEW_ITEMS)]
    lines = lines.assign(name=lines["item"].str.title(), side=np.where(lines.basket % 2, "before", "since"))
    lines = lines[(lines["item"] != "biscuits") | (lines.side == "since")].replace({"item": {"apples": "biscuits"}})
    lines.to_csv(scratch / "orders.csv", index=False)
    yield "stable", sg.learn(scratch / "orders.csv", env="store", label="name", contrast="side")
    yield "cosine", sg.learn(lines, sg.Cosine(), env="store")
    yield "sgl", sg.learn(lines, sg.SGL(steps=25), env="store")
    yield "weights-only", sg.learn(lines, env="store", weights_only=True)
    yield "unnamed-column", sg.learn(ranges().query("item < 40"))
    yield (
        "local",
        sg.learn(
            chain().query("item < 'i08' or 'i20' <= item < 'i26' or 'i40' <= item < 'i46'"), env="env", local=True
        ),
    )

    purchases = regulars().query("item < 'item 050'")
    purchases = purchases.assign(customer=purchases.customer.where(purchases.basket % 10 > 0))
    yield "ranker", sg.learn(purchases, customer="customer", time="time")
    yield "no-repeats", sg.learn(readers(200).query("item < 40"), customer="customer", time="time")
    clicks = simulate_visits().to_pandas()
    yield (
        "ordered",
        sg.learn(clicks[clicks["item"].isin(FEW_ITEMS) & (clicks.basket % 2 == 0)], env="store", ordered=True),
    )

    products = grocer.catalogue()[lambda table: table["item"].str.endswith((" 0", " 12"))]
    sales = grocer.lines(4000).merge(products[["item"]]).assign(env=lambda sales: sales.env % 2)
    products = products.assign(label=products["item"].str.title())
    yield "categories", sg.learn(sales, env="env", catalogue=products, category="type")

    shop = Shop(per_day=60, items=12)
    shop.add([0, 1, 2], shop.some(0.1))
    on_offer = shop.week % 7 == 3
    shop.cut([3, 4], on_offer)
    shop.add([3, 4], shop.some(0.3, on_offer))
    shop.add([5, 6], shop.some(0.4, shop.week == 5))
    yield "offers", shop.learn(time="time", price="price")
    yield "empty", sg.learn([["tea"], ["jam"]], layout="list")


def bridge_graphs(scratch):
    planted = simulate_table()
    table = planted.table.to_pandas().assign(side=np.arange(len(planted.table)) % 2)
    table.loc[table.side == 1, "iron"] = 200 - table.iron
    groups = {**dict(planted.groups.to_pandas().values), "sodium": "diet"}
    table.assign(sodium=table.salt).to_csv(scratch / "people.csv", index=False)
    yield "bridge", sg.bridge(scratch / "people.csv", groups, env="site", contrast="side")
    yield "bridge-links", sg.bridge(planted.table, planted.groups, links=4)
    yield "bridge-pmn", sg.PMN.paper(links=4).fit(planted.table, planted.groups)
    yield "bridge-given", studies.hotspots()
    yield "bridge-within", studies.scales()
    yield "bridge-pairs", studies.second_cohort()
    yield "bridge-factors", studies.batches()
    genotypes, traits = families(32, traits=2)
    traits[:, 0] += 3 * genotypes[:, 0]
    yield "bridge-relatives", fit_table(table_of(genotypes, traits), given="a")
    genes, lipids = np.random.default_rng(0).normal(size=(2, 30, 10))
    lipids[:, 0] += 4 * genes[:, 0]
    yield "bridge-few-rows", fit_table(table_of(genes, lipids))
    yield "bridge-series", sg.bridge(wandering(400, 40), GROUPS, subject="person", time="day", factors=1)
    yield "bridge-cohorts", cohorts()
    yield "bridge-prepared", untidy_study()
    yield "bridge-empty", fit_table(table_of(*np.random.default_rng(0).normal(size=(2, 50, 2))))
    # Some fields are filled only by a migration.
    yield "bridge-from-v2", sg.load(MODELS / "v2" / "bridge.sg")
    yield "bridge-from-v3", sg.load(MODELS / "v3" / "bridge.sg")


def cohorts():
    """The first link holds in all three, the second in one, and the third differs between them."""
    genes, lipids = np.random.default_rng(0).normal(size=(2, 600, 4))
    cohort = np.arange(600) % 3
    slopes = np.array([[0.5, 0.9, 1.2], [0.5, 0, 0.4], [0.5, 0, 0.4]])
    lipids[:, :3] += slopes[cohort] * genes[:, :3]
    return fit_table(table_of(genes, lipids, site=cohort))


def untidy_study():
    """It has shares, a total, copied rows, text and a variable that hardly varies."""
    random = np.random.default_rng(0)
    genera = pd.DataFrame(amounts(300, 20, zeros=0.05)).add_prefix("genus ")
    answers = pd.DataFrame(random.normal(size=(300, 4))).add_prefix("answer ")
    answers["answer 0"] += np.log1p(genera["genus 0"])
    answers["total"] = answers.sum(axis=1)
    answers["diet"] = random.choice(["meat", "fish", "plants"], 300)
    answers["twin"] = (answers.index < 2).astype(int)
    genera = genera.div(genera.sum(axis=1), axis=0)
    rows = [*range(300), *range(0, 300, 60)]
    groups = {"genera": list(genera), "answers": list(answers)}
    return sg.bridge(genera.join(answers).iloc[rows].reset_index(drop=True), groups, labels={"diet": "Diet"})


def results(graph):
    return {
        "about": [graph.method, graph.settings, dict(graph.account.counts)],
        "tables": {name: {"length": len(table), "rows": list(table.head(ROWS))} for name, table in tables(graph)},
    }


if __name__ == "__main__":
    folder = MODELS / f"v{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    with TemporaryDirectory() as scratch:
        graphs = [*basket_graphs(Path(scratch)), *bridge_graphs(Path(scratch))]
    for name, graph in graphs:
        if sys.argv[1:] and name not in sys.argv[1:]:
            continue
        graph.save(folder / f"{name}.sg")
        (folder / f"{name}.json").write_text(json.dumps(results(sg.load(folder / f"{name}.sg"))) + "\n")
