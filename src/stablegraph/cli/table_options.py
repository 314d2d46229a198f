"""The flags that say how to read tables, which `bridge` and `match` share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from stablegraph.data.errors import InputError, listing


class _NoShares(list[str]):
    """The default of a repeatable option must be a list. This empty one means 0, and is shown so."""

    def __str__(self) -> str:
        return "0"


NO_SHARES = _NoShares()

ID = Option(metavar="COL", help="The column that joins the tables; repeat it where they name it differently.")
Long = Annotated[
    str | None,
    Option(metavar="VARIABLE,VALUE", help="The two columns of a table with a line for each sample and variable."),
]
Samples = Annotated[
    list[str] | None,
    Option(metavar="PATTERN", help="The columns that are samples, as in 'LFQ intensity {}'; repeatable."),
]
Covariates = Annotated[
    Path | None,
    Option(metavar="FILE", help="A further table with the --env, --adjust, --subject and --contrast columns."),
]
Env = Annotated[
    str | None,
    Option(metavar="COL", help="Compare rows only inside this site or batch. '@folder' means one per folder."),
]
Adjust = Annotated[
    list[str] | None,
    Option(metavar="COL[:KIND]", help="Regress this column out; repeatable. KIND is number or category."),
]
Missing = Annotated[list[str] | None, Option(metavar="CODE", help="A code for no answer; repeatable.")]
Levels = Annotated[
    list[str] | None, Option(metavar="A,B,C", help="The order of answers in words, lowest first; repeatable.")
]
Transform = Annotated[
    list[str] | None,
    Option(metavar="GROUP=log|clr|rank|none", help="For a skewed or compositional group; repeatable."),
]
MinPresent = Annotated[
    list[str],
    Option(metavar="[GROUP=]SHARE", help="Keep only variables that are non-zero in this share of rows; repeatable."),
]


def as_keywords(flags: dict[str, Any], *of_the_command: str) -> dict[str, Any]:
    """Each flag is the keyword of its own name. Two are written otherwise in Python."""
    keywords = {name: value for name, value in flags.items() if name not in of_the_command}
    return keywords | {"transform": _transforms(flags["transform"] or []), "min_present": _shares(flags["min_present"])}


def _by_group(flag: str, texts: list[str]) -> dict[str, str]:
    """A value with no group goes under "*"."""
    by_group: dict[str, str] = {}
    for text in texts:
        group, _, value = (part.strip() for part in text.rpartition("="))
        if by_group.setdefault(group or "*", value) != value:
            raise InputError(
                f"{flag} names '{group}' twice. Give each group one." if group else f"{flag} is given twice."
            )
    return by_group


def _transforms(texts: list[str]) -> dict[str, str]:
    if "*" in (by_group := _by_group("--transform", texts)):
        raise InputError(f"--transform takes GROUP=log, clr, rank or none, not '{by_group['*']}'.")
    return by_group


def _shares(texts: list[str]) -> float | dict[str, float]:
    by_group = _by_group("--min-present", texts)
    try:
        shares = {group: float(share) for group, share in by_group.items()}
    except ValueError:
        raise InputError(f"--min-present takes SHARE or GROUP=SHARE, as in genera=0.2, not {listing(texts)}.") from None
    return shares if shares.keys() - {"*"} else shares.get("*", 0)
