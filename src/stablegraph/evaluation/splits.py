"""Which baskets train, which are tested, and which item each test basket hides."""

from typing import NamedTuple

import numpy as np

from stablegraph.data.arrays import Array, offsets, take_runs
from stablegraph.data.baskets import Baskets
from stablegraph.data.errors import InputError, listing

_FOLDS = 5
_TESTED_SHARE = 0.4


class Split(NamedTuple):
    """Each fold is tested on its own baskets, and trains on all the others. A basket of fold -1 only trains."""

    fold_of: Array
    description: str


def _latest(baskets: Baskets) -> Split:
    periods = baskets.environments.ids
    first = len(periods) - max(1, len(periods) // 4)
    description = f"Trained on the earlier environments and tested on the latest: {listing(periods[first:])}."
    return Split(np.where(baskets.environment_of >= first, 0, -1), description)


def _in_folds(baskets: Baskets) -> Split:
    sizes = np.bincount(baskets.environment_of)
    loads, fold_of = np.zeros(min(_FOLDS, len(sizes))), np.zeros(len(sizes), np.int64)
    for environment in np.argsort(-sizes, kind="stable"):
        fold_of[environment] = loads.argmin()
        loads[fold_of[environment]] += sizes[environment]
    description = f"Each environment was tested by graphs that never saw it, in {len(loads)} folds."
    return Split(fold_of[baskets.environment_of], description)


def _within(baskets: Baskets, random: np.random.Generator) -> Split:
    environment = baskets.environment_of
    sizes = np.bincount(environment)
    place = np.empty(len(baskets), np.int64)
    place[np.lexsort((random.random(len(baskets)), environment))] = (
        np.arange(len(baskets)) - offsets(sizes)[environment]
    )
    tested = place < np.round(_TESTED_SHARE * sizes)[environment]
    return Split(np.where(tested, 0, -1), "Trained on 60% of each environment's baskets and tested on the other 40%.")


def split_baskets(baskets: Baskets, kind: str | None, random: np.random.Generator) -> Split:
    if kind not in (None, "unseen", "within"):
        raise InputError(f"There is no split '{kind}'. Choose 'unseen' or 'within'.")
    if kind == "within":
        return _within(baskets, random)
    if len(baskets.environments) > 1:
        return _latest(baskets) if baskets.dated else _in_folds(baskets)
    if kind == "unseen":
        raise InputError(
            "`split='unseen'` holds out whole environments, and there is only one. Use `env` or `split='within'`."
        )
    fold_of, description = _within(baskets, random)
    return Split(fold_of, f"With one environment, none can be held out. {description}")


class Queries(NamedTuple):
    """Test baskets less one item each, in the indices of the training catalogue."""

    indptr: Array
    indices: Array
    hidden: Array  # -1 for an item that training never saw


def hold_out(baskets: Baskets, rows: Array, known: Array, random: np.random.Generator) -> Queries:
    """Hide one item of each chosen basket. Given items that are not `known` from training are left out."""
    indptr, positions = take_runs(baskets.indptr, rows)
    indices = np.where(known, np.cumsum(known) - 1, -1)[baskets.indices[positions]]
    hiding = indptr[:-1] + random.integers(np.diff(indptr))
    given = indices >= 0
    given[hiding] = False
    return Queries(offsets(given)[indptr], indices[given].astype(np.int32), indices[hiding])
