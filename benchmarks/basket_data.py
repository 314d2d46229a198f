"""Order lines whose true links are known: simulated, or real ones shuffled, with pairs added."""

from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def real(name, items=None):
    """Lines of basket, item, env (the month) and customer, over all items or the best sellers."""
    if name == "Online Retail":
        raw = pd.read_csv(DATA / "online_retail.csv.gz", dtype=str).query("Quantity.str[0] != '-'")
        columns = raw.InvoiceNo, raw.StockCode, raw.InvoiceDate.str[:7], raw.CustomerID
    else:
        raw = pd.read_csv(DATA / "complete_journey.csv.gz", dtype=str).dropna(subset="item")
        columns = raw.basket, raw["item"].str.strip(), raw.month.str.zfill(2), raw.household
    lines = pd.DataFrame(dict(zip(("basket", "item", "env", "customer"), columns, strict=True)))
    lines = lines[lines["item"] != ""].drop_duplicates(["basket", "item"])
    lines["basket"] = pd.factorize(lines.basket)[0]
    return lines[lines["item"].isin(lines["item"].value_counts().index[:items])].reset_index(drop=True)


def products():
    """The lines of journey_products, with env (the month), time, price and each product's type."""
    lines = pd.read_parquet(DATA / "journey_products/lines.parquet").query("quantity > 0")
    types = pd.read_csv(DATA / "journey_products/products.csv.gz").set_index("item")["type"]
    lines = lines.assign(env=lines.time.dt.strftime("%Y-%m"), type=lines["item"].map(types))
    return lines.astype({"item": str}).drop_duplicates(["basket", "item"]).reset_index(drop=True)


def shuffled(lines, random):
    """Items trade places inside a month, among baskets within 15% of each other's size. No true link is left."""
    sizes = np.log(lines.groupby("basket")["item"].transform("size")) // np.log(1.15)
    items = lines.groupby([lines.env, sizes])["item"].transform(random.permutation)
    return lines.assign(item=items).drop_duplicates(["basket", "item"])


def simulated(random, baskets, items, environments, assortments=False):
    """Independent, long-tailed items. Popularity differs by environment, and some items like large baskets.

    With `assortments`, items come in ranges of ten, and an environment stocks a fifth of the ranges.
    """
    sizes = np.minimum(np.ceil(random.lognormal(1.7, 0.9, baskets)), 400).astype(int)
    basket = np.repeat(np.arange(baskets), sizes)
    environment = random.integers(environments, size=baskets)[basket]
    popularity, bulk = random.permutation(1 / (np.arange(items) + 20)), random.lognormal(0, 0.7, items)
    item = np.empty(len(basket), int)
    for at, lines in pd.Series(environment).groupby(environment).indices.items():
        own = np.random.default_rng([at, baskets]) if environments > 1 else random
        weights = popularity * own.lognormal(0, 0.5, items)
        if assortments:
            weights *= (own.random(items // 10) < 0.2).repeat(10)
        for large in (False, True):
            chosen, cumulative = lines[(sizes[basket[lines]] >= 30) == large], np.cumsum(weights * bulk**large)
            item[chosen] = np.searchsorted(cumulative, random.random(len(chosen)) * cumulative[-1])
    return pd.DataFrame({"basket": basket, "item": item, "env": environment}).drop_duplicates(["basket", "item"])


def some_pairs(lines, count, random):
    return random.choice(np.array(lines["item"].unique()), (count, 2), replace=False)


def planted(lines, pairs, times, random, among=None):
    """Each pair is added to `times` baskets, drawn from those of `among`."""
    hosts = (lines if among is None else among).drop_duplicates("basket")
    rows = np.concatenate([random.choice(len(hosts), times, replace=False) for _ in pairs])
    added = [hosts.iloc[rows].assign(item=np.repeat(end, times)) for end in pairs.T]
    return pd.concat([lines, *added], ignore_index=True).drop_duplicates(["basket", "item"])


def pair_set(first, second):
    return {frozenset(map(str, ends)) for ends in zip(first, second, strict=True)}
