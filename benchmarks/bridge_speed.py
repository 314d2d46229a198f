"""Whole-process time and memory of `stablegraph bridge`.

python benchmarks/bridge_speed.py senate    # beside scikit-learn's GraphicalLassoCV
python benchmarks/bridge_speed.py rows      # 25,000 to 100,000 rows of 200 + 200 variables
python benchmarks/bridge_speed.py public    # the public tables, with the default error control
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
GLASSO = """
import sys, pandas, sklearn.covariance
votes = pandas.read_csv(sys.argv[1]).drop(columns="session")
sklearn.covariance.GraphicalLassoCV(cv=3).fit((votes - votes.mean()) / votes.std())
"""
# A child starts with its parent's peak memory, so this process imports nothing large and the table is made apart.
SIMULATE = """
import sys, numpy, pyarrow, pyarrow.csv, bridge_data
planted = bridge_data.normal(numpy.random.default_rng(0), int(sys.argv[1]), sizes=(200, 200), links=50)
pyarrow.csv.write_csv(pyarrow.table({f"v{i}": v.round(4) for i, v in enumerate(planted.values.T)}), sys.argv[2])
print(*(f"v{first}-v{second}" for first, second in planted.links))
"""


def measure(*arguments) -> tuple[float, str]:
    """The seconds that a Python process takes, and those with its CPU time and peak memory in words."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-W", "ignore", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{arguments} failed")
    return seconds, f"{seconds:.2f} s ({usage.ru_utime + usage.ru_stime:.2f} s of CPU), {usage.ru_maxrss / 1024:.0f} MB"


def bridge(scratch: Path, *arguments) -> tuple[float, str]:
    return measure("-m", "stablegraph", "bridge", *arguments, "--quiet", "-o", scratch / "model.sg")


def links(scratch: Path) -> list[list[str]]:
    measure("-m", "stablegraph", "export", scratch / "model.sg", "-o", scratch / "links.csv")
    return [line.split(",") for line in (scratch / "links.csv").read_text().splitlines()[1:]]


def grouped(name: str) -> list:
    return [DATA / name / "table.csv", "--groups", DATA / name / "groups.csv"]


def senate(scratch: Path) -> None:
    ours = min(bridge(scratch, *grouped("senate109"), "--links", 16) for _ in range(3))
    peer = min(measure("-c", GLASSO, DATA / "senate109" / "table.csv") for _ in range(3))
    print(f"bridge --links 16: {ours[1]}\nGraphicalLassoCV:  {peer[1]}\nratio {ours[0] / peer[0]:.2f}")


def rows(scratch: Path) -> None:
    table, groups = scratch / "table.csv", scratch / "groups.csv"
    groups.write_text("variable,group\n" + "".join(f"v{index},g{index // 200}\n" for index in range(400)))
    for count in (25_000, 50_000, 100_000):
        command = [sys.executable, "-c", SIMULATE, str(count), table]
        planted = subprocess.check_output(command, cwd=Path(__file__).parent, text=True).split()
        _, cost = bridge(scratch, table, "--groups", groups, "--links", 50)
        true = sum(f"{source}-{target}" in planted for source, target, *_ in links(scratch))
        print(f"{count:>7,} rows: {cost}, {true} of 50 links true", flush=True)


def public(scratch: Path) -> None:
    gut = [DATA / "gut" / "genera.csv", DATA / "gut" / "metabolites.tsv", "--id", "sample"]
    logs = ["--transform", "upstream=log", "--transform", "downstream=log"]
    for name, arguments in {
        "bfi": grouped("bfi"),
        "sachs": [*grouped("sachs"), "--env", "condition"],
        "sachs, logarithms": [*grouped("sachs"), "--env", "condition", *logs],
        "nutrimouse": grouped("nutrimouse"),
        "gut": gut,
    }.items():
        _, cost = bridge(scratch, *arguments)
        found = [{source, target} for source, target, *_ in links(scratch)]
        reference = DATA / name.split(",")[0] / "reference_links.csv"
        known = ""
        if reference.exists():
            lines = [line.split(",") for line in reference.read_text().splitlines()]
            crossing = [{source, target} for source, target, crosses in lines if crosses == "True"]
            known = f", {sum(link in crossing for link in found)} of them among the {len(crossing)} reference links"
        print(f"{name}: {cost}, {len(found)} links{known}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (senate, rows, public)}
    with tempfile.TemporaryDirectory() as folder:
        for chosen in sys.argv[1:] or parts:
            parts[chosen](Path(folder))
