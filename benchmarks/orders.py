"""The baskets that the benchmarks run on."""

import numpy as np
import pyarrow as pa
from processes import DATA

import stablegraph as sg

RETAIL = DATA / "online_retail.csv.gz"
RETAIL_COLUMNS = {"basket": "InvoiceNo", "item": "StockCode", "quantity": "Quantity"}


def retail(env="InvoiceDate:month"):
    return sg.read_baskets(RETAIL, **RETAIL_COLUMNS, env=env)


def journey():
    return sg.read_baskets(DATA / "complete_journey.csv.gz", env="month")


def most_sold(baskets, count):
    kept = np.zeros(len(baskets.items), bool)
    kept[np.argsort(-np.bincount(baskets.indices), kind="stable")[:count]] = True
    return baskets.keep_items(kept)


def split_months(baskets, first_held_out):
    """Training and test baskets, over the items of the former. The test is two months, counted from the first."""
    months = np.argsort([int(name.replace("-", "")) for name in baskets.environments.ids])
    held_out = np.isin(baskets.environment_of, months[first_held_out:][:2])
    known = baskets.take(~held_out).to_scipy().sum(axis=0) > 0
    return baskets.take(~held_out).keep_items(known), baskets.take(held_out).keep_items(known)


def lines_of(baskets):
    basket = np.repeat(np.arange(len(baskets)), baskets.sizes)
    item = pa.array(baskets.items.ids).take(baskets.indices)
    return pa.table({"basket": basket, "item": item, "env": baskets.environment_of[basket]})


def long_tail(lines, items, environments=12, seed=0):
    """Baskets of ten lines on average, mostly from one shelf of 40 items. Shelves and items have long tails."""
    random, shelves = np.random.default_rng(seed), items // 40
    basket = np.repeat(np.arange(lines // 9), 2 + random.negative_binomial(1, 1 / 9, lines // 9))[:lines]

    def skewed(count, size):
        return (count * random.power(0.45, size)).astype(np.int64)

    home = skewed(shelves, basket[-1] + 1)[basket]
    shelf = np.where(random.random(lines) < 0.6, home, skewed(shelves, lines))
    item = np.random.default_rng(0).permutation(items)[40 * shelf + skewed(40, lines)]
    return pa.table({"basket": basket + seed * lines, "item": item, "env": basket % environments})
