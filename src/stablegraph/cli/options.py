"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Layout(StrEnum):
    lines = "lines"
    list = "list"
    wide = "wide"


Model = Annotated[Path, Argument(metavar="MODEL", help="A model file from learn or bridge.")]
ModelOutput = Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The model file to write.")]
Files = Annotated[list[str], Argument(metavar="FILE", help="CSV, gzip, Parquet or workbook files, folders or globs.")]

Basket = Annotated[
    list[str] | None,
    Option("--basket", metavar="COL", help="The basket column; repeat it for a composite key.  [default: basket]"),
]
Item = Annotated[str | None, Option("--item", metavar="COL", help="The item column.  [default: item]")]
Env = Annotated[
    str | None,
    Option(
        "--env",
        metavar="COL[:PERIOD]",
        help="The environment column. Dates take :day, :week, :month, :quarter or :year. @file means one per file.",
    ),
]
Quantity = Annotated[str | None, Option("--quantity", metavar="COL", help="Set aside lines at zero or below.")]
Label = Annotated[str | None, Option("--label", metavar="COL", help="A column of display names for the items.")]
Exclude = Annotated[list[str] | None, Option("--exclude", metavar="ITEM", help="Leave out this item; repeatable.")]
LayoutChoice = Annotated[Layout, Option("--layout", help="A line per item, a list per basket, or a 0/1 table.")]

Encoding = Annotated[str, Option("--encoding", metavar="NAME", help="The encoding of text files, such as cp1252.")]
Sheet = Annotated[str | None, Option("--sheet", metavar="NAME", help="The sheet to read from a workbook.")]
DateFormat = Annotated[
    str | None, Option("--date-format", metavar="F", help="How dates are written, such as %d/%m/%Y.")
]

Device = Annotated[str | None, Option("--device", metavar="D", help="Where sgl trains: cpu, cuda or mps.")]
Threads = Annotated[int | None, Option("--threads", metavar="N", help="Threads to use.  [default: all cores]")]
Seed = Annotated[int, Option("--seed", metavar="N", min=0, help="The seed of every random choice.")]
Cluster = Annotated[
    str | None, Option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler; 'local' starts one.")
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress and no account; warnings still show.")]
Verbatim = Annotated[bool, Option("--verbatim", help="In CSV, don't guard text that a spreadsheet would run.")]
