"""Submitting work so that memory stays bounded and a lost worker's results are computed again."""

import math
import pickle
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any
from uuid import uuid4

import numpy as np

from stablegraph.runtime import progress
from stablegraph.runtime.threads import Result, thread_limit

Future = Any
_MERGED_AT_ONCE = 8
_LARGE_ARRAY_BYTES = 1 << 20


class _Sealed:
    """Dask looks inside containers and dataclasses for tasks, and rebuilds them. It leaves this alone."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _on_one_thread(*call: Any) -> Any:
    function, *arguments = (value.value if isinstance(value, _Sealed) else value for value in call)
    with thread_limit(1):  # Dask decides how many tasks a worker runs at once
        return function(*arguments)


def _for_dask(argument: Any) -> Any:
    """A future, or a list of them, stands for its result. Anything else is sealed."""
    import distributed

    first = argument[0] if isinstance(argument, list) and argument else argument
    return argument if isinstance(first, distributed.Future) else _Sealed(argument)


def _same(value: Any) -> Any:
    return value


def _with_arrays(function: Callable[..., Any], packed: bytes, arrays: list[Any], *arguments: Any) -> Any:
    return function(pickle.loads(packed, buffers=[np.require(array, None, "W") for array in arrays]), *arguments)


class Tasks:
    def __init__(self, client: Any) -> None:
        self.client = client

    @property
    def threads(self) -> int:
        return max(sum(self.client.nthreads().values()), 1)

    @property
    def memory_per_thread(self) -> float:
        """In bytes, on the worker that has least."""
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        limits = (worker["memory_limit"] / worker["nthreads"] for worker in workers if worker["memory_limit"])
        return float(min(limits, default=math.inf))

    def holders(self, futures: list[Future]) -> list[list[str] | None]:
        """The workers that hold each result."""
        found = self.client.who_has(futures)
        return [list(found.get(future.key, ())) or None for future in futures]

    def submit(self, function: Callable[..., Any], *arguments: Any, near: list[str] | None = None) -> Future:
        """`near` names workers to prefer."""
        named = arguments[0] if function is _with_arrays else function
        key = f"{getattr(named, '__name__', 'task').strip('_')}-{uuid4().hex}"
        place = {"workers": near, "allow_other_workers": True} if near else {}
        return self.client.submit(_on_one_thread, function, *map(_for_dask, arguments), key=key, **place)

    def later(self, name: str, function: Callable[..., Any], first: Any, *arguments: Any) -> Any:
        """A delayed call on a future or delayed `first`. Dask frees its result as soon as that is used."""
        from dask.delayed import delayed

        sealed = _Sealed(function), first, *map(_for_dask, arguments)
        return delayed(_on_one_thread)(*sealed, dask_key_name=f"{name}-{uuid4().hex}")

    def share(self, value: Any) -> Future:
        """Send a value once for many tasks. Scattered data would die with its worker, but a task can run again."""
        return self.submit(_same, value)

    def given(self, value: Any) -> Callable[..., Future]:
        """Like `submit`, for functions whose first argument is `value`, which may be large.

        Its arrays are sent one by one. Sent whole, it is copied faster than a full worker can make room on disk.
        """
        arrays: list[Future] = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            if not (small := buffer.raw().nbytes < _LARGE_ARRAY_BYTES):
                arrays.append(self.share(np.frombuffer(buffer.raw(), np.uint8)))
                self.submit(len, arrays[-1]).result()  # it has arrived
            return small

        packed = self.share(pickle.dumps(value, protocol=5, buffer_callback=stays_inside))
        return lambda function, *others, **place: self.submit(_with_arrays, function, packed, arrays, *others, **place)

    def finish(self, title: str, futures: list[Future]) -> list[Future]:
        return self.each(title, _same, futures, len(futures))

    def each(self, title: str, start: Callable[[Any], Future], work: Sequence[Any], at_once: int = 0) -> list[Future]:
        """Finish `start(piece)` for every piece, with few under way at once, so that their inputs don't pile up."""
        from distributed import as_completed

        waiting, under_way, futures = iter(work), as_completed(loop=self.client.loop), []

        def begin(count: int) -> None:
            for piece in islice(waiting, count):
                futures.append(start(piece))
                under_way.add(futures[-1])

        with progress.step(title, len(work)) as step:
            begin(at_once or self.threads + 1)
            for finished in under_way:
                if finished.status in ("error", "cancelled"):
                    finished.result()
                step.advance()
                begin(1)
        return futures

    def map(
        self, title: str, function: Callable[[Any, Any], Result], shared: Any, tasks: Sequence[Any]
    ) -> list[Result]:
        return self.gather(self.each(title, partial(self.given(shared), function), tasks))

    def total(self, merge: Callable[[list[Any]], Any], parts: list[Future]) -> Future:
        """Merge the parts a few at a time."""
        while len(parts) > 1:
            parts = [
                self.submit(merge, parts[at : at + _MERGED_AT_ONCE]) for at in range(0, len(parts), _MERGED_AT_ONCE)
            ]
        return parts[0]

    def gather(self, futures: list[Future]) -> list[Any]:
        return list(self.client.gather(futures))
