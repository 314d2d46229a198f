"""The false share and the power of `bridge --contrast`, on simulated tables and on real ones split at random.

python benchmarks/bridge_changes.py [--repeats 30] [SCENARIO...]
"""

import argparse
import warnings
from functools import partial

import bridge_data
import numpy as np
from bridge_data import Planted
from bridge_error_rate import cell, ends, fit


def changed(random, sizes=(200, 200), make=bridge_data.normal, reverse=False, count=8, slope=0.5) -> Planted:
    """The table's own links are on both sides. `count` more are on the second, or have opposite signs on the two.

    The second side also has other means and scales.
    """
    planted = make(random, rows=sum(sizes))
    side, values = np.repeat([0, 1], sizes), planted.values / planted.values.std(axis=0)
    free = [np.setdiff1d(np.flatnonzero(planted.group_of == group), list(planted.links)) for group in (0, 1)]
    causes, effects = (random.permutation(variables)[:count] for variables in free)
    values[:, effects] += slope * values[:, causes] * (side - reverse / 2)[:, None]
    values[side == 1] = values[side == 1] * random.uniform(0.3, 3, len(values.T)) + random.normal(size=len(values.T))
    return planted._replace(values=values, side=side, links=set(zip(causes.tolist(), effects.tolist(), strict=True)))


def repeated(random, count=8) -> Planted:
    """Each subject is on one side, for all of its visits."""
    planted = bridge_data.repeated(random, subjects=200, links=0)
    side, values = planted.subject % 2, planted.values.copy()
    values[:, 30 : 30 + count] += 0.5 * values[:, :count] * side[:, None]
    return planted._replace(values=values, side=side, links={(column, 30 + column) for column in range(count)})


def one_sided_factors(random, rows=1500, size=30, factors=3, count=8) -> Planted:
    """Hidden factors move the second side only."""
    side = np.repeat([0, 1], rows)
    values = random.normal(size=(2 * rows, 2 * size))
    values[:, size : size + count] += 0.5 * values[:, :count] * side[:, None]
    loadings = random.normal(scale=factors**-0.5, size=(factors, 2 * size))
    values += random.normal(size=(2 * rows, factors)) @ loadings * side[:, None]
    return Planted(values, np.repeat([0, 1], size), {(column, size + column) for column in range(count)}, side=side)


def split(random, name: str, share: float) -> Planted:
    """Nothing differs between sides that were drawn at random."""
    values, group_of = bridge_data.real(name)
    return Planted(values, group_of, set(), side=(random.permutation(len(values)) < share * len(values)).astype(int))


wide = partial(bridge_data.hidden_factors, size=200, links=60, strength=0.8)
SCENARIOS = {
    "equal": changed,
    "unequal": partial(changed, sizes=(500, 100)),
    "reversed": partial(changed, reverse=True),
    "hidden-factors": partial(changed, make=bridge_data.hidden_factors),
    "one-sided-factors": one_sided_factors,
    "one-sided-factors-small": partial(one_sided_factors, size=10),
    "wide-unequal": partial(changed, sizes=(140, 60), make=wide, slope=1),
    "repeated": repeated,
    "none-unequal": partial(changed, sizes=(500, 50), count=0),
    "none-heavy-tails": partial(changed, sizes=(300, 100), make=bridge_data.heavy_tails, count=0),
    "none-repeated": partial(repeated, count=0),
    "none-bfi": partial(split, name="bfi", share=0.33),
    "none-senate": partial(split, name="senate109", share=0.5),
    "none-gut": partial(split, name="gut", share=0.25),
    "none-lung": partial(split, name="lung", share=0.33),
}


def measure(planted: Planted) -> list[float]:
    found = set(map(ends, fit(planted).model.table("changes")))
    power = len(found & planted.links) / (len(planted.links) or np.nan)
    return [100 * len(found - planted.links) / max(len(found), 1), 100 * power, len(found - planted.links)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--repeats", type=int, default=30)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{'At 0.1, ± standard error':25}", *(f"{head:>11}" for head in ("% false", "% found", "most false")))
    for name in asked.scenarios or SCENARIOS:
        results = np.array([measure(SCENARIOS[name](np.random.default_rng(seed))) for seed in range(asked.repeats)])
        print(f"{name:25}", *map(cell, results.T[:2]), f"{results[:, 2].max():11.0f}", flush=True)


if __name__ == "__main__":
    main()
