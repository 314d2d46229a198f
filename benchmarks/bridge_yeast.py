"""`bridge --given markers` on the yeast cross, beside a plain scan that keeps one lead marker for each gene.

python benchmarks/bridge_yeast.py

A link is local if its marker lies within 30 kb of its gene. Shuffling the strains of one table leaves no true link.
"""

import time
import warnings

import numpy as np
import pandas as pd
from bridge_lung import scores
from processes import DATA
from scipy import stats

import stablegraph as sg

NEAR = 30_000
HOTSPOTS = {"HAP1": (12, 650_000), "IRA2": (15, 174_000), "MKT1": (14, 467_000), "AMN1": (2, 557_000)}


def ours(markers: pd.DataFrame, genes: pd.DataFrame) -> list[tuple[str, str]]:
    tables = {"markers": markers.reset_index(drop=True), "genes": genes.reset_index(drop=True)}
    return [(link["source"], link["target"]) for link in sg.bridge(tables, given="markers").links()]


def best_markers(markers: pd.DataFrame, genes: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    r = stats.zscore(markers.to_numpy(float)).T @ scores(genes.to_numpy()) / len(genes)
    null, p_values = stats.beta(0.5, (len(genes) - 2) / 2), np.ones_like(r)
    hopeful = r**2 > null.isf(0.1)  # the others can't pass, and their p-values would take most of the time
    p_values[hopeful] = null.sf(r[hopeful] ** 2)
    return np.abs(r).argmax(axis=0), p_values


def scan_of_pairs(markers: pd.DataFrame, genes: pd.DataFrame) -> list[tuple[str, str]]:
    """Benjamini-Hochberg over all pairs, as Matrix eQTL does. A gene is listed if its best marker passes."""
    best, p_values = best_markers(markers, genes)
    ordered = np.sort(p_values[p_values <= 0.1])
    bar = ordered[ordered <= 0.1 * np.arange(1, len(ordered) + 1) / p_values.size].max(initial=0)
    passed = p_values.min(axis=0) <= bar
    return list(zip(markers.columns[best[passed]], genes.columns[passed], strict=True))


def scan_of_genes(markers: pd.DataFrame, genes: pd.DataFrame) -> list[tuple[str, str]]:
    """Bonferroni over each gene's markers, and Benjamini-Hochberg over the genes."""
    best, p_values = best_markers(markers, genes)
    passed = stats.false_discovery_control(np.minimum(p_values.min(axis=0) * len(p_values), 1)) <= 0.1
    return list(zip(markers.columns[best[passed]], genes.columns[passed], strict=True))


def main() -> None:
    warnings.simplefilter("ignore")
    markers, genes, places = (
        pd.read_csv(DATA / "yeast" / name, index_col=0)
        for name in ("markers.csv.gz", "expression.csv.gz", "positions.csv")
    )
    rows = {}
    for method in (ours, scan_of_genes, scan_of_pairs):
        start = time.perf_counter()
        links = method(markers, genes)
        cause, gene = (places.loc[list(ends)].to_numpy() for ends in zip(*links, strict=True))
        row = {"seconds": round(time.perf_counter() - start, 1), "links": len(links)}
        local = (np.abs(cause - gene) < [1, NEAR]).all(axis=1)
        row |= {"genes": len({name for _, name in links}), "local": local.sum(), "distant": (~local).sum()}
        row |= {
            name: ((np.abs(cause - place) < [1, NEAR]).all(axis=1) & ~local).sum() for name, place in HOTSPOTS.items()
        }
        shuffles = (genes.sample(frac=1, random_state=seed) for seed in range(5))
        rows[method.__name__] = row | {"in 5 shuffles": [len(method(markers, shuffled)) for shuffled in shuffles]}
    print(pd.DataFrame(rows).T.to_string())


if __name__ == "__main__":
    main()
