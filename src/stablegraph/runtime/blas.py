"""BLAS sums in another order on several threads, so the threads go to blocks of rows and to refits instead."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# Finding the loaded libraries takes as long as a small refit, so it is done once.
_controller = cache(ThreadpoolController)
_lock = threading.Lock()
_holders: list[Any] = []  # the one limit, once for each caller that is inside


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the first thread to come sets it and the last to leave lifts it."""
    with _lock:
        _holders.append(_holders[0] if _holders else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            limit = _holders.pop()
            if not _holders:
                limit.restore_original_limits()
