"""Compiling the test's kernel in a second process, while the first compiles the others.

Numba compiles one kernel at a time in a process, and the test's takes as long as all the others together.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from stablegraph.baskets.counting.incidence import Incidence
from stablegraph.baskets.counting.rows import empty_rows
from stablegraph.baskets.evidence.chance import Chance, Pools
from stablegraph.baskets.evidence.scan import Customers, Plan, test_block, test_rows
from stablegraph.runtime.compiled import awaits_compiling
from stablegraph.runtime.threads import thread_count


def _test_one_item() -> None:
    """Only the types matter. The arrays are made here, as the kernels that make real ones would have to be compiled."""
    kinds = np.uint64, np.uint32, np.int32, np.int64, np.uint32, np.int32, np.int32, np.uint16, np.float32, np.float32
    whole, real, rows = np.zeros(2, np.int64), np.zeros(0), empty_rows(np.zeros(1))
    chance = Chance(rows, Pools(whole, whole, real, real, real, real, np.zeros((1, 1), np.float32)))
    plan = Plan(rows, rows, np.zeros(1, np.int32), rows, rows, rows, whole, 0.0)
    test_rows(Incidence(*(np.zeros(2, kind) for kind in kinds)), (0, 1), chance, plan, Customers(0, 0.0, real, real))


@contextmanager
def compiling_the_test() -> Iterator[None]:
    """On a machine's first run only. If the other process fails, this one compiles what is missing as usual."""
    if thread_count() < 2 or not sys.executable or getattr(sys, "frozen", False) or not awaits_compiling(test_block):
        yield
        return
    program = f"import gc, sys; gc.disable(); sys.path[:] = sys.argv[1:]; import {__name__} as w; w._test_one_item()"
    silent = subprocess.DEVNULL
    with subprocess.Popen(
        [sys.executable, "-c", program, *sys.path], stdin=silent, stdout=silent, stderr=silent
    ) as helper:
        try:
            yield
        except BaseException:
            helper.kill()
            raise
