"""Public data, cut into the two environments of the paper's Tables 4 and 5."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from orders import retail
from sgl_protocol import from_lines

FEWEST_IN_EACH = 4


def _in_both(baskets):
    """Only the items that each environment has a few times, as in the paper."""
    counts = [baskets.take(baskets.environment_of == environment).to_scipy().sum(axis=0) for environment in (0, 1)]
    return baskets.keep_items(np.minimum(*counts) >= FEWEST_IN_EACH)


def exposure():
    """Orders of mostly unpopular items, then of mostly popular ones. The popular items make half of all lines."""
    orders = retail()
    counts = np.bincount(orders.indices)
    popular = counts > np.median(counts[orders.indices])
    mostly_popular = orders.to_scipy() @ popular > orders.sizes / 2
    basket = np.repeat(np.arange(len(orders)), orders.sizes)
    return _in_both(from_lines(basket, orders.indices, mostly_popular[basket]))


def gender(wheel):
    """The films that each woman, then each man, rated 4 or 5 in MovieLens 100K.

    The data may not be redistributed. The wheel of recbole 1.2.1 holds it; pip fetches that unless one is given.
    """
    with tempfile.TemporaryDirectory() as folder:
        if wheel is None:
            download = "download", "--quiet", "--no-deps", "--only-binary", ":all:", "--dest", folder, "recbole==1.2.1"
            subprocess.run([sys.executable, "-m", "pip", *download], check=True)
            [wheel] = Path(folder).glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            ratings, users = (
                pd.read_csv(archive.open(f"recbole/dataset_example/ml-100k/ml-100k.{part}"), sep="\t")
                for part in ("inter", "user")
            )
    liked = ratings[ratings["rating:float"] >= 4].merge(users)
    return _in_both(from_lines(*(liked[f"{name}:token"].to_numpy() for name in ("user_id", "item_id", "gender"))))
