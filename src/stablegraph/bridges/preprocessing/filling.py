"""What a cell probably held, if it is empty or only known to lie below a detection limit."""

import numpy as np

from stablegraph.data.arrays import Array

_ROUNDS = 8
_RIDGE = 0.01


def filled(columns: Array, limits: dict[int, Array]) -> tuple[Array, Array]:
    """The columns with each unknown cell at its mean given the rest of its row, and the variance that this leaves out.

    `limits` has, for each column with unknown cells, an upper limit per row: infinite for an empty cell, and NaN
    for a known one. This is the EM algorithm for normal variables, a column at a time.
    """
    from scipy.special import log_ndtr

    columns, lost = columns.astype(float), np.zeros(len(columns))
    unknown = {at: np.flatnonzero(~np.isnan(limit)) for at, limit in limits.items()}
    for _ in range(_ROUNDS):
        means = columns.mean(axis=1)
        covariance = columns @ columns.T / columns.shape[1] - np.outer(means, means)
        precision = np.linalg.inv(covariance + np.diag(lost + _RIDGE * len(columns) / columns.shape[1] + 1e-6))
        for at, rows in unknown.items():
            slopes, spread = precision[at] / precision[at, at], precision[at, at] ** -0.5
            expected = columns[at, rows] - slopes @ columns[:, rows] + slopes @ means
            limit = np.minimum((limits[at][rows] - expected) / spread, 30)
            hazard = np.exp(-(limit**2) / 2 - log_ndtr(limit)) / np.sqrt(2 * np.pi)
            columns[at, rows] = expected - spread * hazard
            lost[at] = spread**2 * np.sum(1 - hazard * (limit + hazard)) / columns.shape[1]
    return columns - columns.mean(axis=1, keepdims=True), lost
