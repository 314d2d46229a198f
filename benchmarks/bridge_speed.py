"""Whole-process time and memory of `stablegraph bridge`.

python benchmarks/bridge_speed.py senate    # beside scikit-learn's GraphicalLassoCV
python benchmarks/bridge_speed.py rows      # 25,000 to 100,000 rows of 200 + 200 variables
python benchmarks/bridge_speed.py large     # the default on 20,000 + 2,000 variables, and on 200,000 rows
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
    table, groups = scratch / "table.csv", scratch / "groups.csv"
    groups.write_text("variable,group\n" + "".join(f"v{index},g{index // 200}\n" for index in range(400)))
    for count in (25_000, 50_000, 100_000):
        planted = bridge_data.normal(np.random.default_rng(0), count, sizes=(200, 200), links=50)
        write_csv(pa.table({f"v{index}": values.round(4) for index, values in enumerate(planted.values.T)}), table)
        cost, found = bridge(scratch, table, "--groups", groups, "--links", 50), links(scratch)
        true = sum({f"v{first}", f"v{second}"} in found for first, second in planted.links)
        print(f"{count:>7,} rows: {cost}, {true} of 50 links true", flush=True)


def large(scratch: Path) -> None:
    table, groups, random = scratch / "table.csv", scratch / "groups.csv", np.random.default_rng(0)
    values = np.hstack([random.normal(size=(300, 20)) @ random.normal(0, 0.2, (20, size)) for size in (20_000, 2_000)])
    values += random.normal(size=values.shape)
    values[:, 20_000:20_200] += 0.6 * values[:, :200]
    wide = bridge_data.Planted(values, np.repeat([0, 1], [20_000, 2_000]), {(at, 20_000 + at) for at in range(200)})
    for planted in (wide, bridge_data.normal(random, 200_000, sizes=(50, 50), links=30)):
        groups.write_text(
            "variable,group\n" + "".join(f"v{at},g{group}\n" for at, group in enumerate(planted.group_of))
        )
        write_csv(pa.table({f"v{at}": column.round(3) for at, column in enumerate(planted.values.T)}), table)
        cost, found = bridge(scratch, table, "--groups", groups), links(scratch)
        true = sum({f"v{first}", f"v{second}"} in found for first, second in planted.links)
        rows, variables = planted.values.shape
        print(f"{rows:,} rows of {variables:,}: {cost}, {true} of {len(planted.links)} in a list of {len(found)}")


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
    run_parts(__doc__, senate, rows, large, public)
