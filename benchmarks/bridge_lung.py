"""Known and planted links in the lung tumours, beside correlation, the graphical lasso and GeneNet's method.

python benchmarks/bridge_lung.py [--repeats 3] [METHOD...]

A gene's mRNA drives its own protein. Other pairs may be linked too, so their share is no error rate. That is measured
with the proteins' samples shuffled, alone and with 100 links planted in the real correlations.
"""

import argparse
import warnings

import numpy as np
from bridge_data import Planted, real
from bridge_error_rate import ends, fit
from scipy import optimize, stats
from sklearn.covariance import graphical_lasso

LEVEL = 0.1
Ranked = tuple[list[tuple[int, int]], int | None]  # the pairs from the strongest down, and how many pass


def scores(values: np.ndarray) -> np.ndarray:
    return stats.zscore(stats.norm.ppf(stats.rankdata(values, axis=0) / (len(values) + 1)))


def tables(random: np.random.Generator | None, count: int) -> Planted:
    rna, protein = np.hsplit(real("lung")[0], 2)
    genes = rna.shape[1]
    causes = effects = np.arange(genes)
    if random is not None:
        rna, protein = scores(rna), scores(random.permutation(protein))
        causes, effects = (random.permutation(genes)[:count] for _ in range(2))
        protein[:, effects] = 0.75**0.5 * protein[:, effects] + 0.5 * rna[:, causes]
    links = set(zip(causes.tolist(), (genes + effects).tolist(), strict=True))
    return Planted(np.hstack([rna, protein]), np.repeat([0, 1], genes), links)


def ranked(matrix: np.ndarray, p_value=None) -> Ranked:
    genes = len(matrix) // 2
    sizes = np.abs(matrix[:genes, genes:]).ravel()
    order = np.argsort(-sizes)[: np.count_nonzero(sizes)]
    passing = None if p_value is None else int(np.sum(stats.false_discovery_control(p_value(sizes)) <= LEVEL))
    return list(zip((order // genes).tolist(), (genes + order % genes).tolist(), strict=True)), passing


def correlation_p_values(sizes: np.ndarray, freedom: float) -> np.ndarray:
    return stats.beta.sf(sizes**2, 0.5, freedom / 2)


def bridge(planted: Planted) -> Ranked:
    model = fit(planted).model
    links = model.links()
    return [*map(ends, links), *map(ends, model.table("misses"))], len(links)


def correlation(planted: Planted) -> Ranked:
    return ranked(np.corrcoef(scores(planted.values).T), lambda r: correlation_p_values(r, len(planted.values) - 2))


def genenet(planted: Planted) -> Ranked:
    """Schäfer and Strimmer's shrinkage (2005). The null's degrees of freedom are fitted to the median pair."""
    values = scores(planted.values)
    rows, across = len(values), ~np.eye(values.shape[1], dtype=bool)
    plain = values.T @ values / rows
    variances = ((values**2).T @ values**2 / rows - plain**2) / (rows - 1)
    shrinkage = variances[across].sum() / (plain[across] ** 2).sum()
    precision = np.linalg.inv(np.where(across, (1 - shrinkage) * plain, 1))
    partial = precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))

    def p_value(sizes: np.ndarray) -> np.ndarray:
        median = np.median(sizes)
        return correlation_p_values(sizes, optimize.brentq(lambda k: correlation_p_values(median, k) - 0.5, 1, 1e8))

    return ranked(partial, p_value)


def glasso(planted: Planted, penalty: float = 0.45) -> Ranked:
    """It has no error rate, so its list is all that it keeps. The penalty is a little under the planted links."""
    precision = graphical_lasso(np.corrcoef(scores(planted.values).T), penalty, tol=1e-2, enet_tol=1e-6, max_iter=10)[1]
    pairs = ranked(precision)[0]
    return pairs, len(pairs)


METHODS = {method.__name__: method for method in (bridge, correlation, genenet, glasso)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("methods", nargs="*", metavar="METHOD", help=", ".join(METHODS))
    parser.add_argument("--repeats", type=int, default=3)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in asked.methods or METHODS:
        method, known = METHODS[name], tables(None, 0)
        pairs, passing = method(known)
        own, top = (len(set(pairs[:count]) & known.links) for count in (passing, len(known.links)))
        results = []
        for seed in range(asked.repeats):
            shuffled, planted = (tables(np.random.default_rng([seed, count]), count) for count in (0, 100))
            pairs, count = method(planted)
            true = len(set(pairs[:count]) & planted.links)
            results.append([method(shuffled)[1], true, 100 * (count - true) / max(count, 1)])
        chance, found, false = np.mean(results, axis=0)
        print(
            f"{name:12} own protein: {own} of {len(known.links)} in a list of {passing:,}, {top} in the top "
            f"{len(known.links)}; shuffled: {chance:.0f} links; planted: {found:.0f}% found, {false:.0f}% false",
            flush=True,
        )


if __name__ == "__main__":
    main()
