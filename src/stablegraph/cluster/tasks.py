"""Submitting work so that memory stays bounded and a lost worker's results are computed again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any
from uuid import uuid4

from stablegraph.core import progress
from stablegraph.core.threads import thread_limit

Future = Any
_MERGED_AT_ONCE = 8


@dataclass(frozen=True)
class _Sealed:
    """Dask looks inside tuples, lists and dicts for tasks, and rebuilds them. It leaves this alone."""

    value: Any


def _on_one_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    with thread_limit(1):  # Dask decides how many tasks a worker runs at once
        return function(*(value.value if isinstance(value, _Sealed) else value for value in arguments))


def _same(value: Any) -> Any:
    return value


class Tasks:
    def __init__(self, client: Any) -> None:
        self.client = client

    @property
    def threads(self) -> int:
        return max(sum(self.client.nthreads().values()), 1)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        """A future, or a list of them, stands for its result."""
        import distributed

        def is_pending(value: Any) -> bool:
            return isinstance(value[0] if isinstance(value, list) and value else value, distributed.Future)

        sealed = [value if is_pending(value) else _Sealed(value) for value in arguments]
        key = f"{getattr(function, '__name__', 'task').strip('_')}-{uuid4().hex}"
        return self.client.submit(_on_one_thread, function, *sealed, key=key)

    def share(self, value: Any) -> Future:
        """Send a value once for many tasks. Scattered data would die with its worker, but a task can run again."""
        return self.submit(_same, value)

    def each(self, title: str, start: Callable[[Any], Future], work: Sequence[Any]) -> list[Future]:
        """Finish `start(piece)` for every piece, with few under way at once, so that their inputs don't pile up."""
        from distributed import as_completed

        waiting, under_way, futures = iter(work), as_completed(loop=self.client.loop), []

        def begin(count: int) -> None:
            for piece in islice(waiting, count):
                futures.append(start(piece))
                under_way.add(futures[-1])

        with progress.step(title, len(work)) as step:
            begin(self.threads + 1)
            for finished in under_way:
                if finished.status in ("error", "cancelled"):
                    finished.result()
                step.advance()
                begin(1)
        return futures

    def total(self, merge: Callable[[list[Any]], Any], parts: list[Future]) -> Future:
        """Merge the parts a few at a time."""
        while len(parts) > 1:
            parts = [
                self.submit(merge, parts[at : at + _MERGED_AT_ONCE]) for at in range(0, len(parts), _MERGED_AT_ONCE)
            ]
        return parts[0]

    def gather(self, futures: list[Future]) -> list[Any]:
        return list(self.client.gather(futures))
