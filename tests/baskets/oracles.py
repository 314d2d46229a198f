"""The learners' equations as docs/methods/basket-graph.md writes them, on dense arrays."""

from itertools import permutations

import numpy as np


def vetoed(counts, chance, scarcer):
    """One pair's counts per environment, after the veto."""
    both = [m for m in range(len(counts)) if scarcer[m] > 0]

    def predicted(rest):
        return chance + scarcer * max(0, (counts - chance)[rest].sum()) / scarcer[rest].sum()

    def alone(among):
        return 1 - counts[among].sum() / scarcer[among].sum()

    if len(both) < 2:
        return counts
    overall = predicted(both)
    ranked = sorted(both, key=lambda m: -(counts[m] - overall[m]) / np.sqrt(overall[m] + 1))
    for top in range(max(len(both) // 3, 1), 0, -1):
        outlying, rest = ranked[:top], ranked[top:]
        own_rate = (counts - chance)[outlying].sum() / scarcer[outlying].sum()
        p = predicted(rest)
        has_evidence = scarcer[rest].sum() >= 10 and scarcer[rest].sum() * own_rate >= 4
        if has_evidence and all(counts[m] > 1.5 * p[m] + 4 * np.sqrt(p[m] + 1) for m in outlying):
            ordinary = min(1, alone(outlying) / alone(rest))
            return np.where(np.isin(range(len(counts)), outlying), chance + ordinary * (p - chance), counts)
    return counts


def stable(matrix, environment_of, ridge=0.4, neighbours=100, shortlists=False):
    """B, and each environment's shares d_m / W_m."""
    x, size = matrix.astype(float), matrix.shape[1]
    w = x.sum(axis=1) ** -0.5
    w /= w.mean()
    inside = [w * (environment_of == m) for m in np.unique(environment_of)]
    totals, d = np.array([v.sum() for v in inside]), np.array([v @ x for v in inside])
    counts = np.array([x.T @ (v[:, None] * x) for v in inside])
    chance = d[:, :, None] * d[:, None, :] / totals[:, None, None]
    s = np.diag(np.diag((counts - chance).sum(axis=0)))
    for i, j in permutations(range(size), 2):
        if counts[:, i, j].any():
            s[i, j] = (vetoed(counts[:, i, j], chance[:, i, j], np.minimum(d[:, i], d[:, j])) - chance[:, i, j]).sum()
    pooled_chance, b = np.outer(d.sum(axis=0), d.sum(axis=0)) / totals.sum(), np.zeros((size, size))
    baskets, norms = x.sum(axis=0), (np.diag(s) + 10) ** -0.5
    pooled_excess = np.abs(counts.sum(axis=0) - pooled_chance) * np.outer(norms, norms)
    widths, listed = np.clip(baskets, -(-neighbours // 3), neighbours).astype(int), []
    for i in range(size):
        met = sorted((j for j in range(size) if j != i and counts[:, i, j].any()), key=lambda j: -pooled_excess[i, j])
        length = np.clip(np.count_nonzero(pooled_excess[i, met] >= 0.02), 3 * widths[i], 10 * neighbours)
        listed.append(met[:length] if shortlists else met)
    among = s.copy()
    if shortlists:  # S_NN has a pair from its rarer item's shortlist: the material ones, or else the strongest
        among, order = np.diag(np.diag(s)), np.argsort(np.lexsort((d.sum(axis=0), baskets)))
        for i in range(size):
            commoner = sorted((j for j in listed[i] if order[j] > order[i]), key=lambda j: -abs(s[i, j]) * norms[j])
            kept = commoner[: max(widths[i], sum(abs(s[i, j]) * norms[i] * norms[j] >= 0.02 for j in commoner))]
            among[i, kept] = among[kept, i] = s[i, kept]
    avoided = ~counts.any(axis=0) & (chance.sum(axis=0) > 9) & (np.outer(baskets, baskets) / len(x) > 9)
    s[avoided] = -chance.sum(axis=0)[avoided]
    for i in range(size):
        known = [*listed[i], *np.flatnonzero(avoided[i])]
        able = [j for j in known if (s[i, j] > 0 or s[i, j] < -3 * np.sqrt(pooled_chance[i, j]))]
        n = sorted(able, key=lambda j: -abs(s[i, j]) / np.sqrt(s[j, j] + 10))[:neighbours]
        b[n, i] = np.linalg.solve(among[np.ix_(n, n)] + np.diag(10 + ridge * s[n, n]), s[n, i])
    return b, d / totals[:, None]


def cooccurrence(matrix):
    counts = matrix.T.astype(float) @ matrix
    return counts - np.diag(np.diag(counts))


def cosine(matrix):
    return cooccurrence(matrix) / np.sqrt(np.outer(matrix.sum(axis=0), matrix.sum(axis=0)))


def swing(matrix, alpha=1.0, size_penalty=0.0):
    size, w = matrix.shape[1], (matrix.sum(axis=1) + 15.0) ** -size_penalty
    similarity = np.zeros((size, size))
    for i, j in permutations(range(size), 2):
        both = np.flatnonzero(matrix[:, i] & matrix[:, j])
        similarity[i, j] = sum(w[u] * w[v] / (alpha + (matrix[u] & matrix[v]).sum()) for u in both for v in both)
    return similarity


def ease(matrix, ridge, step=1):
    """A ridge regression of each column, or of every `step`th, on the others."""
    x, size = matrix.astype(float), matrix.shape[1]
    b = np.zeros((size, size))
    for i in range(0, size, step):
        rest = np.arange(size) != i
        b[rest, i] = np.linalg.solve(x[:, rest].T @ x[:, rest] + ridge * np.eye(size - 1), x[:, rest].T @ x[:, i])
    return b
