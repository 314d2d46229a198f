"""Whole-process time and memory of `stablegraph bridge`.

python benchmarks/bridge_speed.py senate    # beside scikit-learn's GraphicalLassoCV
python benchmarks/bridge_speed.py rows      # 25,000 to 100,000 rows of 200 + 200 variables
python benchmarks/bridge_speed.py large     # the default on 20,000 + 2,000 variables, and on 200,000 rows
python benchmarks/bridge_speed.py many      # 1,500 links, 10,000 listed pairs, and 3,000 groups
python benchmarks/bridge_speed.py genome    # --given on 50,000 markers and 20,000 genes
python benchmarks/bridge_speed.py public    # the public tables, with the default error control
"""

from pathlib import Path

import bridge_data
import numpy as np
import pyarrow as pa
from processes import DATA, Cost, python, run_parts, stablegraph
from pyarrow.csv import write_csv

import stablegraph as sg

GLASSO = """
import sys, pandas, sklearn.covariance
votes = pandas.read_csv(sys.argv[1]).drop(columns="session")
sklearn.covariance.GraphicalLassoCV(cv=3).fit((votes - votes.mean()) / votes.std())
"""


def bridge(scratch: Path, *arguments, tries: int = 1) -> Cost:
    return stablegraph("bridge", *arguments, "--quiet", "-o", scratch / "model.sg", tries=tries)


def links(scratch: Path) -> list[set[str]]:
    return [{link["source"], link["target"]} for link in sg.load(scratch / "model.sg").links()]


def grouped(name: str) -> list:
    return [DATA / name / "table.csv", "--groups", DATA / name / "groups.csv"]


def senate(scratch: Path) -> None:
    ours = bridge(scratch, *grouped("senate109"), "--links", 16, tries=3)
    peer = python("-c", GLASSO, DATA / "senate109" / "table.csv", tries=3)
    print(f"bridge --links 16: {ours}\nGraphicalLassoCV:  {peer}\nratio {ours.seconds / peer.seconds:.2f}")


def rows(scratch: Path) -> None:
    for count in (25_000, 50_000, 100_000):
        planted = bridge_data.normal(np.random.default_rng(0), count, sizes=(200, 200), links=50)
        time_planted(scratch, f"{count:,} rows", planted, "--links", 50)


def planted_files(scratch: Path, planted: bridge_data.Planted) -> list:
    table, groups = scratch / "table.csv", scratch / "groups.csv"
    groups.write_text("variable,group\n" + "".join(f"v{at},g{group}\n" for at, group in enumerate(planted.group_of)))
    write_csv(pa.table({f"v{at}": column.round(3) for at, column in enumerate(planted.values.T)}), table)
    return [table, "--groups", groups]


def time_planted(scratch: Path, title: str, planted: bridge_data.Planted, *flags) -> None:
    cost, found = bridge(scratch, *planted_files(scratch, planted), *flags), set(map(frozenset, links(scratch)))
    true = sum({f"v{first}", f"v{second}"} in found for first, second in planted.links)
    print(f"{title}: {cost}, {true:,} of {len(planted.links):,} in a list of {len(found):,}", flush=True)


def matched(values: np.ndarray, sizes: list[int], count: int, slope: float) -> bridge_data.Planted:
    """Each of the first `count` variables of the first group drives one of the second."""
    values[:, sizes[0] : sizes[0] + count] += slope * values[:, :count]
    return bridge_data.Planted(values, np.repeat([0, 1], sizes), {(at, sizes[0] + at) for at in range(count)})


def large(scratch: Path) -> None:
    random, sizes = np.random.default_rng(0), [20_000, 2_000]
    values = np.hstack([random.normal(size=(300, 20)) @ random.normal(0, 0.2, (20, size)) for size in sizes])
    time_planted(scratch, "300 rows of 22,000", matched(values + random.normal(size=values.shape), sizes, 200, 0.6))
    time_planted(scratch, "200,000 rows of 100", bridge_data.normal(random, 200_000, sizes=(50, 50), links=30))


def many(scratch: Path) -> None:
    random, pairs = np.random.default_rng(0), scratch / "pairs.csv"
    planted = matched(random.normal(size=(500, 3000)), [1500, 1500], 1500, 0.6)
    time_planted(scratch, "1,500 links in 500 rows", planted)
    listed = (f"v{at % 1500},v{1500 + (at + at // 1500) % 1500}\n" for at in range(10_000))
    pairs.write_text("source,target\n" + "".join(listed))
    time_planted(scratch, "10,000 listed pairs", planted, "--pairs", pairs)
    time_planted(scratch, "3,000 groups in 200 rows", bridge_data.small_groups(random, 200, 3000))


def genome(scratch: Path) -> None:
    random = np.random.default_rng(0)
    values = np.hstack([random.integers(2, size=(300, 50_000)), random.normal(size=(300, 20_000))])
    time_planted(scratch, "50,000 markers, 20,000 genes", matched(values, [50_000, 20_000], 2000, 1.2), "--given", "g0")


def public(scratch: Path) -> None:
    gut = [DATA / "gut" / "genera.csv", DATA / "gut" / "metabolites.tsv", "--id", "sample"]
    for name, arguments in {
        "bfi": grouped("bfi"),
        "sachs": [*grouped("sachs"), "--env", "condition"],
        "senate109": grouped("senate109"),
        "nutrimouse": grouped("nutrimouse"),
        "gut": gut,
    }.items():
        cost, found = bridge(scratch, *arguments), links(scratch)
        reference = DATA / name / "reference_links.csv"
        known = ""
        if reference.exists():
            lines = [line.split(",") for line in reference.read_text().splitlines()]
            crossing = [{source, target} for source, target, crosses in lines if crosses == "True"]
            known = f", {sum(link in crossing for link in found)} of them among the {len(crossing)} reference links"
        print(f"{name}: {cost}, {len(found)} links{known}", flush=True)


if __name__ == "__main__":
    run_parts(__doc__, senate, rows, large, many, genome, public)
