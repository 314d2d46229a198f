"""stablegraph bridge"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from stablegraph.cli import console, options
from stablegraph.data.errors import InputError, counted

_LINKS_SHOWN = 20
_NODES_SHOWN = 10


class Features(StrEnum):
    linear = "linear"
    curved = "curved"


class Objective(StrEnum):
    profile = "profile"
    paper = "paper"


def bridge(
    tables: Annotated[list[Path], Argument(metavar="TABLE", help="Tables with a row per observation.")],
    output: options.ModelOutput,
    groups: Annotated[
        Path | None, Option(metavar="FILE", help="A variable,group file.  [default: each table is a group]")
    ] = None,
    id: Annotated[str | None, Option(metavar="COL", help="The column that joins the tables.")] = None,
    covariates: Annotated[
        Path | None, Option(metavar="FILE", help="A further table with the --env and --adjust columns.")
    ] = None,
    env: Annotated[str | None, Option(metavar="COL", help="Compare rows only inside this site or batch.")] = None,
    adjust: Annotated[list[str] | None, Option(metavar="COL", help="Regress this column out; repeatable.")] = None,
    transform: Annotated[
        list[str] | None, Option(metavar="GROUP=log|clr|rank", help="For a skewed or compositional group; repeatable.")
    ] = None,
    min_present: Annotated[
        float, Option(metavar="SHARE", help="Keep only variables that are non-zero in this share of the rows.")
    ] = 0,
    features: Annotated[Features, Option(help="curved also finds U-shaped links.")] = Features.linear,
    objective: Annotated[Objective, Option(help="paper is the estimator as published.")] = Objective.profile,
    fdr: Annotated[float | None, Option(metavar="Q", help="The share of false links to allow.  [default: 0.1]")] = None,
    links: Annotated[int | None, Option(metavar="N", help="Instead of --fdr: keep the N strongest links.")] = None,
    penalty: Annotated[float | None, Option(metavar="L", help="Instead of --fdr: fit at this penalty.")] = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
    date_format: options.DateFormat = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    cluster: options.Cluster = None,
    quiet: options.Quiet = False,
) -> None:
    """Find the direct links between groups of variables."""
    from stablegraph import bridging
    from stablegraph.data.frame import Frame
    from stablegraph.runtime.files import check_model_output, check_writable

    check_writable(output, *tables, groups, covariates)
    check_model_output(output)
    with console.session(quiet, threads):
        graph = bridging.bridge(
            tables,
            groups,
            id=id,
            covariates=covariates,
            env=env,
            adjust=adjust or (),
            transform=_by_group(transform or []),
            min_present=min_present,
            features=features.value,
            objective=objective.value,
            fdr=fdr,
            links=links,
            penalty=penalty,
            encoding=encoding,
            sheet=sheet,
            date_format=date_format,
            seed=seed,
            cluster=cluster,
        )
        graph.save(output)
    if not quiet:
        console.note(graph.account)
    if graph.why_empty:
        console.say(graph.why_empty)
        return
    found, nodes = graph.links(), graph.nodes()
    rated = "fdr" in graph.settings
    shown = ["source", "target", "weight", "sign", "frequency", *["q_value"] * rated]
    title = counted(len(found), "link") + (f" at a false discovery rate of {graph.settings['fdr']:g}" if rated else "")
    title += f"; the {_LINKS_SHOWN} strongest:" if len(found) > _LINKS_SHOWN else ":"
    console.show(Frame({name: found[name] for name in shown}).head(_LINKS_SHOWN), title)
    console.show(nodes.head(min(_NODES_SHOWN, int((nodes["links"] > 0).sum()))), "\nThe strongest bridges:")


def _by_group(transforms: list[str]) -> dict[str, str]:
    by_group: dict[str, str] = {}
    for text in transforms:
        group, _, transform = (part.strip() for part in text.rpartition("="))
        if not group:
            raise InputError(f"--transform takes GROUP=log, GROUP=clr or GROUP=rank, not '{text}'.")
        if by_group.setdefault(group, transform) != transform:
            raise InputError(f"--transform names '{group}' twice. Give each group one transform.")
    return by_group
