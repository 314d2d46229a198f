"""Measuring whole processes, and the command line that the benchmarks share."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# A child starts with its parent's peak memory, so a bare interpreter stands between the benchmark and the command.
_STOPWATCH = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # the peak, as Linux reports it

    def __str__(self):
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s of CPU), {self.megabytes:,.0f} MB"


def python(*arguments, tries=1):
    """The cost of the fastest of several runs of Python with these arguments."""
    command = [sys.executable, "-S", "-c", _STOPWATCH, sys.executable, "-W", "ignore", *map(str, arguments)]
    return min(Cost(*map(float, subprocess.check_output(command).split())) for _ in range(tries))


def stablegraph(*arguments, tries=1):
    return python("-m", "stablegraph", *arguments, tries=tries)


def run_parts(description, *parts):
    """Run the parts that the command line names, or all. Each gets a scratch folder."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(by_name)}; all by default")
    names = parser.parse_args().parts or by_name
    if unknown := set(names).difference(by_name):
        parser.error(f"there is no part {', '.join(unknown)}")
    for name in names:
        print(f"\n{name}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            by_name[name](Path(scratch))
