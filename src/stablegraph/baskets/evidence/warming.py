"""Compiling the test's kernels in a second process, while the first compiles the learner's.

Numba compiles one kernel at a time in a process, and the test's take as long as all the others together.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.evidence.gather import gather_evidence
from stablegraph.baskets.evidence.scan import test_block
from stablegraph.baskets.executor import ThreadExecutor
from stablegraph.data.arrays import SparseRows
from stablegraph.data.baskets import Baskets
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.runtime.compiled import awaits_compiling
from stablegraph.runtime.threads import thread_count, thread_limit


def _test_one_pair() -> None:
    pair = SparseRows(np.array([0, 1, 2]), np.array([1, 0], np.int32), np.ones(2, np.float32))
    names = Vocabulary("ab"), Vocabulary("e")
    executor = ThreadExecutor(Baskets.from_codes(np.zeros(2), np.arange(2), np.zeros(1), *names))
    with thread_limit(1):
        gather_evidence(executor, Margins.of(executor.incidence, 1), pair, pair, np.zeros((0, 3), np.int64))


@contextmanager
def compiling_the_test() -> Iterator[None]:
    """On a machine's first run only. If the other process fails, this one compiles what is missing as usual."""
    if thread_count() < 2 or not sys.executable or getattr(sys, "frozen", False) or not awaits_compiling(test_block):
        yield
        return
    program = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as warming; warming._test_one_pair()"
    silent = subprocess.DEVNULL
    with subprocess.Popen(
        [sys.executable, "-c", program, *sys.path], stdin=silent, stdout=silent, stderr=silent
    ) as helper:
        try:
            yield
        except BaseException:
            helper.kill()
            raise
