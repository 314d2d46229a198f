"""The size and reach of the report on 100,000 simulated items. Their names are random, so they barely compress."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

import stablegraph as sg

ITEMS, BASKETS = 100_000, 600_000


def lines(environments):
    """Each basket draws three times from one family of four items, and once from the whole catalogue."""
    random = np.random.default_rng(0)
    family = 4 * (random.random(BASKETS) ** 2 * ITEMS / 4).astype(int)
    item = np.concatenate([*(family + random.integers(4, size=(3, BASKETS))), np.arange(BASKETS) % ITEMS])
    basket, names = np.tile(np.arange(BASKETS), 4), pa.array([random.bytes(16).hex() for _ in range(ITEMS)])
    store = random.integers(environments, size=BASKETS)[basket]
    return pa.table({"basket": basket, "item": item, "store": store, "name": names.take(item)})


def main():
    for environments in (12, 2000):
        graph = sg.learn(sg.read_baskets(lines(environments), env="store", label="name"))
        with TemporaryDirectory() as folder:
            page = Path(folder) / "report.html"
            sg.write_report(graph, page)
            reach = re.search(r"holds ([\d,]+) of the [\d,]+ items", page.read_text("utf-8"))
            size, held = page.stat().st_size / 1e6, reach[1] if reach else "all"
            print(f"{environments:,} environments: {size:.1f} MB with {held} items")


if __name__ == "__main__":
    main()
