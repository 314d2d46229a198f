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
from stablegraph.bridges import assemble, findings, learner, recording

LEVELS = (0.05, 0.1, 0.2)
COMPARED = ("normal-100-rows", "binary", "u-shaped", "sites", "chain-0.9", "chain-0.9-weak", "clusters-0.95")


def fit(planted: Planted, **keywords) -> sg.Graph:
    table, options = pd.DataFrame(planted.values).rename(columns=str), dict(planted.options or {})
    groups = {str(variable): f"g{group}" for variable, group in enumerate(planted.group_of)}
    for keyword, column in (("env", planted.site), ("subject", planted.subject), ("contrast", planted.side)):
        if column is not None:
            table[keyword], options[keyword] = column, keyword
    return sg.bridge(table, groups, threads=1, **options, **keywords)


def ends(row: dict) -> tuple[int, int]:
    return tuple(sorted((int(row["source"]), int(row["target"]))))


def error_rate(planted: Planted) -> list[float]:
    """A link is false if no pair of its set is true. It is found only if it is the reported pair."""
    # One run serves every level, as a link's q-value is the lowest level that selects it.
    links = {ends(link): link for link in fit(planted, fdr=max(LEVELS)).links()}
    lists = [{pair for pair, link in links.items() if link["q_value"] <= level} for level in LEVELS]
    sets = {
        pair: {
            pair,
            *(
                tuple(sorted(map(int, other.split(" with "))))
                for other in (link["look_alikes"] or "").split("; ")
                if other
            ),
        }
        for pair, link in links.items()
    }
    false = [sum(not sets[pair] & planted.links for pair in found) / max(len(found), 1) for found in lists]
    found = [len(found & planted.links) / (len(planted.links) or np.nan) for found in lists]
    known = planted.partial is not None and len(planted.values) > planted.values.shape[1]
    covered = {pair: links[pair]["low"] <= planted.partial[pair] <= links[pair]["high"] for pair in links if known}
    true = [covered[pair] for pair in covered if pair in planted.links]
    covers = [np.mean(each) if planted.links and each else np.nan for each in (true, list(covered.values()))]
    return [*false, len(lists[1] - planted.links) / max(len(lists[1]), 1), *found, *covers]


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
        len(planted.links & set(map(ends, fit(planted, links=count).links()))) / count,
        true_share(planted, GraphicalLassoCV(cv=3).fit(values).precision_),
        best_glasso(planted),
        true_share(planted, np.corrcoef(values.T)),
    ]


def cell(results: np.ndarray) -> str:
    results = results[~np.isnan(results)]
    return f"{results.mean():6.0f} ±{results.std() / np.sqrt(len(results)):3.0f}" if len(results) else " " * 11


def skip_the_extras() -> None:
    """Under `fdr`, the path and the record of far misses choose nothing, and they would take most of the time."""
    learner._SHOWN_PAIRS = findings._MISSES = assemble._ALL_RECORDED = recording._OVERVIEW_VARIABLES = 0


def main() -> None:
    skip_the_extras()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--repeats", type=int)
    parser.add_argument("--seed", type=int, default=0, help="the first one")
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    if asked.peers:
        measure, names, repeats, heads = top_links, COMPARED, 10, ["bridge", "glasso CV", "glasso best", "correlation"]
    else:
        measure, names, repeats = error_rate, SCENARIOS, 30
        false, found = ([f"{figure} {level}" for level in LEVELS] for figure in ("false", "found"))
        heads = [*false, "wrong pair", *found, "cover true", "cover all"]
    print(f"{'% ± standard error':25}", *(f"{head:>11}" for head in heads))
    for name in asked.scenarios or names:
        # With no true link a run is all right or all wrong, so it takes more runs to tell.
        seeds = range(asked.repeats or repeats * (4 if name.startswith("none") else 1))
        results = 100 * np.array([measure(SCENARIOS[name](np.random.default_rng(asked.seed + seed))) for seed in seeds])
        print(f"{name:25}", *map(cell, results.T), flush=True)


if __name__ == "__main__":
    main()
