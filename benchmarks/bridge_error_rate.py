"""The false share and the power of `--fdr` on simulated tables, or the top links beside two peers.

python benchmarks/bridge_error_rate.py [--repeats 30] [SCENARIO...]
python benchmarks/bridge_error_rate.py --peers [--repeats 10] [SCENARIO...]
"""

import argparse
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from bridge_data import SCENARIOS, Planted
from sklearn.covariance import GraphicalLasso, GraphicalLassoCV

import stablegraph as sg

LEVELS = (0.05, 0.1, 0.2)
COMPARED = ("normal-100-rows", "binary", "u-shaped", "sites", "chain-0.9", "chain-0.9-weak", "clusters-0.95")


def bridge(planted: Planted, **rule) -> dict[tuple[int, int], float]:
    """Each link with its q-value."""
    table, options = pd.DataFrame(planted.values).rename(columns=str), dict(planted.options or {})
    groups = {str(variable): f"g{group}" for variable, group in enumerate(planted.group_of)}
    if planted.site is not None:
        table["site"], options["env"] = planted.site, "site"
    links = sg.bridge(table, groups, threads=1, **options, **rule).links()
    return {tuple(sorted((int(link["source"]), int(link["target"])))): link["q_value"] for link in links}


def error_rate(planted: Planted) -> list[float]:
    # One run serves every level, as a link's q-value is the lowest level that selects it.
    links = bridge(planted, fdr=max(LEVELS))
    lists = [{link for link, q_value in links.items() if q_value <= level} for level in LEVELS]
    false = [len(found - planted.links) / max(len(found), 1) for found in lists]
    return false + [len(found & planted.links) / (len(planted.links) or np.nan) for found in lists]


def standardised(planted: Planted) -> np.ndarray:
    values = planted.values.copy()
    for site in set(() if planted.site is None else planted.site):
        values[planted.site == site] -= values[planted.site == site].mean(axis=0)
    return (values - values.mean(axis=0)) / values.std(axis=0)


def true_share(planted: Planted, matrix: np.ndarray) -> float:
    """Among the largest entries across the groups, as many as were planted."""
    sizes = np.abs(matrix) * (planted.group_of[:, None] < planted.group_of)
    top = np.argsort(-sizes, axis=None)[: len(planted.links)]
    return np.mean([sizes.flat[at] > 0 and divmod(int(at), len(sizes)) in planted.links for at in top])


def best_glasso(planted: Planted) -> float:
    """The graphical lasso at whichever of three penalties does best against the truth, which no user has."""
    shares = [0.0]
    for penalty in (0.02, 0.05, 0.12):
        with suppress(FloatingPointError):  # it gives up on ill-conditioned data
            shares.append(true_share(planted, GraphicalLasso(penalty).fit(standardised(planted)).precision_))
    return max(shares)


def top_links(planted: Planted) -> list[float]:
    values, count = standardised(planted), len(planted.links)
    return [
        len(planted.links & set(bridge(planted, links=count))) / count,
        true_share(planted, GraphicalLassoCV(cv=3).fit(values).precision_),
        best_glasso(planted),
        true_share(planted, np.corrcoef(values.T)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--repeats", type=int)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    if asked.peers:
        measure, names, repeats, heads = top_links, COMPARED, 10, ["bridge", "glasso CV", "glasso best", "correlation"]
    else:
        measure, names, repeats = error_rate, SCENARIOS, 30
        heads = [f"{figure} {level}" for figure in ("false", "found") for level in LEVELS]
    print(f"{'% ± standard error':20}", *(f"{head:>11}" for head in heads))
    for name in asked.scenarios or names:
        # With no true link a run is all right or all wrong, so it takes more runs to tell.
        seeds = range(asked.repeats or repeats * (4 if name.startswith("none") else 1))
        results = 100 * np.array([measure(SCENARIOS[name](np.random.default_rng(seed))) for seed in seeds])
        figures = zip(results.mean(axis=0), results.std(axis=0) / np.sqrt(len(seeds)), strict=True)
        print(
            f"{name:20}", *(f"{mean:6.0f} ±{error:3.0f}" for mean, error in figures if not np.isnan(mean)), flush=True
        )


if __name__ == "__main__":
    main()
