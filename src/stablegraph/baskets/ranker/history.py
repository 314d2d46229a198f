"""Baskets in the form that a ranker keeps them."""

import numpy as np

from stablegraph.data.arrays import take_runs
from stablegraph.data.baskets import Baskets
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.model.ranker import History

_SECONDS_PER_DAY = 86_400
# Ages count from this quantile, so that a mistyped year doesn't make every other basket ancient.
_PRESENT = 0.995


def history_of(baskets: Baskets) -> History:
    """A basket of unknown time counts as being as old as the oldest."""
    ages = np.zeros(len(baskets))
    if baskets.times is not None and not np.isnan(baskets.times).all():
        ages = np.maximum(np.nanquantile(baskets.times, _PRESENT, method="lower") - baskets.times, 0) / _SECONDS_PER_DAY
        ages[np.isnan(ages)] = np.nanmax(ages)
    order = np.argsort(-ages, kind="stable")
    indptr, positions = take_runs(baskets.indptr, order)
    customer_of = np.full(len(order), -1, np.int32) if baskets.customer_of is None else baskets.customer_of[order]
    customers = baskets.customers or Vocabulary(())
    return History(indptr, baskets.indices[positions], ages[order].astype(np.float32), customer_of, customers)
