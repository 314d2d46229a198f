"""A small shop with categories. Pasta goes with sauce and tea with biscuits, and most products are rare."""

import numpy as np
import pandas as pd

AISLES = {
    "dry": ["pasta", "rice", "flour", "other"],
    "jars": ["sauce", "jam", "honey", "other"],
    "drinks": ["tea", "juice", "cola", "water"],
    "snacks": ["biscuits", "crisps", "nuts", "sweets"],
    "home": ["soap", "foil", "candles", "bags"],
    "fresh": ["apples", "leeks", "milk", "eggs"],
}
BRANDS = 12
CATEGORY = ["type", "aisle"]


def catalogue():
    """The last brand of each type never sold."""
    rows = [
        (f"{aisle} {brand}" if kind == "other" else f"{kind} {brand}", kind, aisle)
        for aisle, kinds in AISLES.items()
        for kind in kinds
        for brand in range(BRANDS + 1)
    ]
    return pd.DataFrame(rows, columns=["item", "type", "aisle"])


def lines(baskets=6000, linked=True):
    random, items = np.random.default_rng(0), catalogue()["item"].to_numpy().reshape(-1, BRANDS + 1)
    kinds = [kind for kinds in AISLES.values() for kind in kinds]
    bought = random.random((baskets, len(kinds))) < 0.12
    if linked:
        for first, second in (("pasta", "sauce"), ("tea", "biscuits")):
            bought[:, kinds.index(second)] |= bought[:, kinds.index(first)] & (random.random(baskets) < 0.6)
    basket, kind = np.nonzero(bought)
    shares = 1 / np.arange(1, BRANDS + 1) ** 1.5
    brand = random.choice(BRANDS, len(kind), p=shares / shares.sum())
    return pd.DataFrame({"basket": basket, "item": items[kind, brand], "env": basket % 6})
