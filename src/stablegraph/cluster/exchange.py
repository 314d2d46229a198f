"""Every part sends a parcel to every destination, in a number of tasks that is their sum and not their product."""

import pickle
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from stablegraph.cluster.tasks import Future, Tasks


def _frame(sender: int, parcels: Sequence[Any]) -> Any:
    """Dask's shuffle moves data frames, so each parcel becomes one row."""
    import pandas as pd

    packed = pa.array((pickle.dumps(parcel, protocol=5) for parcel in parcels), pa.large_binary())
    numbers = {"destination": np.arange(len(packed)), "sender": np.full(len(packed), sender)}
    return pd.DataFrame({**numbers, "parcel": pd.arrays.ArrowExtensionArray(packed)})


def _send(deal: Callable[..., Sequence[Any]], sender: int, part: Any, *shared: Any) -> Any:
    return _frame(sender, deal(part, *shared))


def _receive(collect: Callable[..., Any], frame: Any, *shared: Any) -> Any:
    packed = pa.array(frame["parcel"].array)
    # In the senders' order, so that sums round alike on every run.
    return collect([pickle.loads(packed[at].as_buffer()) for at in np.argsort(frame["sender"].to_numpy())], *shared)


def exchange(
    tasks: Tasks,
    parts: list[Future],
    deal: Callable[..., Sequence[Any]],
    count: int,
    collect: Callable[..., Any],
    *shared: Any,
) -> list[Future]:
    """`deal(part, *shared)` makes `count` parcels, and `collect(parcels, *shared)` gets one from every part."""
    import dask.dataframe as dd

    sent = [tasks.later("deal", partial(_send, deal, at), part, *shared) for at, part in enumerate(parts)]
    with tasks.client.as_current():
        frames = dd.from_delayed(sent, meta=_frame(0, []), verify_meta=False)
        arrived = frames.set_index("destination", divisions=list(range(count + 1)), shuffle_method="p2p").to_delayed()
    return list(tasks.client.compute([tasks.later("collect", partial(_receive, collect), f, *shared) for f in arrived]))
