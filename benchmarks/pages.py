"""Filled product pages, beside the shrunken-cosine feed that a shop would write in SQL.

accuracy   both feeds, learned on the earlier months and scored on the later ones, in two shops
speed      `learn` with and without categories, and `export --fill`, beside that feed from DuckDB
memory     `learn` and `export --fill` as the items grow and the lines don't
"""

import warnings

import duckdb
import numpy as np
import pandas as pd
import scipy.sparse as sp
from processes import DATA, python, run_parts, stablegraph

import stablegraph as sg

JOURNEY = DATA / "journey_products"
CATEGORY = ["type", "category"]
BY_CATEGORY = ["--category", "type", "--category", "category"]

COSINE = """
COPY (
    WITH lines AS (SELECT DISTINCT basket, item FROM '{lines}'),
    sold AS (SELECT item AS recommended, count(*) AS baskets FROM lines GROUP BY item),
    pairs AS (
        SELECT a.item, b.item AS recommended, count(*) AS together
        FROM lines a JOIN lines b ON a.basket = b.basket AND a.item <> b.item GROUP BY ALL HAVING together >= 2
    )
    SELECT item, recommended FROM pairs JOIN sold USING (recommended)
    QUALIFY row_number() OVER (PARTITION BY item ORDER BY together / sqrt(baskets + 50) DESC, recommended) <= 5
) TO '{feed}'
"""


def journey():
    lines = pd.read_parquet(JOURNEY / "lines.parquet").query("quantity > 0").astype({"item": str})
    catalogue = pd.read_csv(JOURNEY / "products.csv.gz", dtype=str, keep_default_na=False)
    return lines.loc[lines["item"].isin(catalogue["item"]), ["basket", "item", "time"]], catalogue, "2017-11-01"


def retail():
    """This shop has no categories. Its codes run in ranges, so their first digits stand in."""
    raw = pd.read_csv(DATA / "online_retail.csv.gz", dtype={"InvoiceNo": str}, parse_dates=["InvoiceDate"])
    raw = raw[(raw.Quantity > 0) & raw.StockCode.str.match(r"\d") & raw.Description.notna()]
    lines = pd.DataFrame({"basket": raw.InvoiceNo, "item": raw.StockCode, "time": raw.InvoiceDate})
    items = lines["item"].drop_duplicates()
    return lines, pd.DataFrame({"item": items, "type": items.str[:4], "category": items.str[:3]}), "2011-10-01"


def ones(rows, columns, shape):
    return (sp.csr_array((np.ones(len(rows)), (rows, columns)), shape) > 0).astype(float)


def scores(feed, earlier, later, items):
    """Each line of a later basket with two items or more is a visit to its item's page."""
    pages = ones(items.get_indexer(feed["item"]), items.get_indexer(feed.recommended), (len(items),) * 2)
    basket, ids = pd.factorize(later.basket)
    held = ones(basket, items.get_indexer(later["item"]), (len(ids), len(items)))
    held = held[held.sum(axis=1) > 1]
    visits, companions = held.sum(axis=0), held.T @ (held.sum(axis=1) - 1)
    bought = (held @ pages.T) * held
    hits, sold = (bought > 0).sum(axis=0), earlier.groupby("item").basket.nunique().reindex(items, fill_value=0).values
    tiers = {"hits": sold >= 0, "rare": (sold > 0) & (sold < 20), "new": sold == 0}
    return {name: hits[tier].sum() / visits[tier].sum() for name, tier in tiers.items()} | {
        "beyond chance": (bought.sum() - companions @ (pages @ companions) / companions.sum()) / visits.sum(),
        "with a page": visits[pages.sum(axis=1) > 0].sum() / visits.sum(),
        "most shown": (pages.T @ visits).max() / visits.sum(),
    }


def accuracy(scratch):
    warnings.simplefilter("ignore", sg.InputWarning)
    path, feed = scratch / "lines.parquet", scratch / "feed.parquet"
    for shop in (journey, retail):
        lines, catalogue, cut = shop()
        earlier, later, items = lines[lines.time < cut], lines[lines.time >= cut], pd.Index(catalogue["item"])
        earlier.to_parquet(path)
        duckdb.sql(COSINE.format(lines=path, feed=feed))
        rows = {"cosine": scores(pd.read_parquet(feed), earlier, later, items)}
        categories = {"catalogue": catalogue, "category": CATEGORY}
        for name, keywords in {
            "filled": {},
            "categories": categories,
            "and times": categories | {"time": "time"},
        }.items():
            sg.export(sg.learn(path, env="time:month", **keywords), feed, per_item=5, fill=True)
            rows[name] = scores(pd.read_parquet(feed), earlier, later, items)
        print(shop.__name__, pd.DataFrame(rows).T.round(3), sep="\n")


def speed(scratch):
    lines, model, feed = scratch / "lines.parquet", scratch / "model.sg", scratch / "feed.parquet"
    pd.read_parquet(JOURNEY / "lines.parquet").query("quantity > 0").to_parquet(lines)
    learn, catalogue = ["learn", lines, "--env", "time:month", "-q", "-o", model], JOURNEY / "products.csv.gz"
    sql = python("-c", f"import duckdb; duckdb.sql({COSINE.format(lines=lines, feed=feed)!r})", tries=2)
    print(f"DuckDB: {sql}")
    for flags in ([], ["--customer", "customer", "--time", "time"]):
        for categories in ([], ["--catalogue", catalogue, *BY_CATEGORY]):
            learned = stablegraph(*learn, *flags, *categories, tries=2)
            filled = stablegraph("export", model, "--per-item", 5, "--fill", "-q", "-o", feed, tries=2)
            print(
                f"learn {' '.join(flags + categories[2:])}: {learned}; {model.stat().st_size / 2**20:.0f} MB saved\n"
                f"  export --fill: {filled}\n"
                f"  both: {(learned.cpu_seconds + filled.cpu_seconds) / sql.cpu_seconds:.1f} times DuckDB's CPU"
            )


def memory(scratch):
    random, lines, model = np.random.default_rng(0), scratch / "lines.parquet", scratch / "model.sg"
    for count in (20_000, 80_000, 320_000):
        item = (count * random.random(500_000) ** 2).astype(int)
        pd.DataFrame({"basket": np.arange(len(item)) // 8, "item": item}).to_parquet(lines)
        items = np.arange(count)
        pd.DataFrame({"item": items, "type": items % 1000, "category": items % 50}).to_parquet(scratch / "c.parquet")
        flags = "--catalogue", scratch / "c.parquet", *BY_CATEGORY
        learned = stablegraph("learn", lines, *flags, "-q", "-o", model, tries=2)
        filled = stablegraph("export", model, "--per-item", 5, "--fill", "-q", "-o", scratch / "feed.parquet")
        print(f"{count:,} items: learn {learned}; export {filled}")


if __name__ == "__main__":
    run_parts(__doc__, accuracy, speed, memory)
