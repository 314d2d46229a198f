"""What the account says of a column of prices, and the warning for one that holds the totals of lines."""

import numpy as np

from stablegraph.data.account import Account
from stablegraph.data.arrays import row_indices
from stablegraph.data.baskets import DAY, Baskets
from stablegraph.data.errors import warn

_LINES_LOOKED_AT = 200_000  # the first ones, which is plenty to tell totals from unit prices
_ROUNDING = 0.002  # as a share of a price. Twice the price, give or take a cent, is a dearer price and no total
_MOST_MULTIPLES = 0.05  # among unit prices, which are now and then halved in one store or for a large order
_FEWEST_MULTIPLES = 10


def share_of_multiples(baskets: Baskets) -> float:
    """Among the further sales of an item on one day, the share at a whole multiple of that day's lowest price."""
    assert baskets.prices is not None
    assert baskets.times is not None
    # Whole days are taken, in order, so that an item's lines of one day are all there.
    days = (baskets.times // DAY)[row_indices(baskets.indptr)]
    known = ~np.isnan(baskets.prices) & ~np.isnan(days)
    if np.count_nonzero(known) > _LINES_LOOKED_AT:
        known &= days <= np.partition(days[known], _LINES_LOOKED_AT)[_LINES_LOOKED_AT]
    item_days, day_of = np.unique(days[known] * len(baskets.items) + baskets.indices[known], return_inverse=True)
    lowest = np.full(len(item_days), np.inf)
    np.minimum.at(lowest, day_of, baskets.prices[known])
    ratios = baskets.prices[known] / lowest[day_of]
    multiples = np.count_nonzero((ratios > 1.5) & (np.abs(ratios - ratios.round()) <= _ROUNDING * ratios))
    return multiples / (len(ratios) - len(item_days)) if multiples >= _FEWEST_MULTIPLES else 0.0


def with_prices_checked(account: Account, baskets: Baskets, column: str) -> Account:
    assert baskets.prices is not None
    unpriced = int(np.count_nonzero(np.isnan(baskets.prices)))
    if unpriced == len(baskets.prices):
        warn(f"No line has a price above zero in the column '{column}' of `price`, so no offer can be found.")
    elif (share := share_of_multiples(baskets)) > _MOST_MULTIPLES:
        warn(
            f"The column '{column}' looks like each line's total, and not a unit price: in {share:.0%} of its further "
            "sales of a day, an item costs just twice its lowest price, or another multiple. Offers would be "
            "misjudged. Divide the column by the quantity."
        )
    return account.extended(counts={"purchases with an empty price, or one of zero": unpriced} if unpriced else {})
