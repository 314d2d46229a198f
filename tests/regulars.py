"""A made-up shop whose customers have habits, and whose best sellers change."""

import numpy as np
import pandas as pd

ITEMS = 120
NEW = "item 119"  # on sale, and a hit, only from day 300


def regulars(baskets=2400, customers=150, seed=0):
    """A basket has two of its customer's five favourites, a pair that belongs together, and perhaps the new item."""
    random, lines = np.random.default_rng(seed), []
    favourites = [40 + random.choice(79, 5, replace=False) for _ in range(customers)]
    for basket, day in enumerate(np.sort(random.integers(360, size=baskets))):
        customer, pair = random.integers(customers), 2 * random.integers(20)
        items = [*random.choice(favourites[customer], 2, replace=False), pair, pair + 1]
        items += [ITEMS - 1] * bool(day >= 300 and random.random() < 0.5)
        when = str(np.datetime64("2024-01-01") + day)
        lines += [(basket, f"item {item:03}", f"person-{customer}", when, when[:7]) for item in items]
    return pd.DataFrame(lines, columns=["basket", "item", "customer", "time", "month"])
