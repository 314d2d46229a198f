"""stablegraph demo"""

from pathlib import Path
from typing import Annotated

from typer import Option

from stablegraph.cli import console, options
from stablegraph.data.errors import listing, unusable
from stablegraph.runtime.files import check_writable

_SHOWN = 5


def demo(
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The folder for its files.")] = Path(
        "stablegraph-demo"
    ),
    seed: options.Seed = 0,
    quiet: options.Quiet = False,
) -> None:
    """Try both jobs on simulated data."""
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as fault:
        raise unusable("create the folder", output, fault) from fault
    check_writable(output / "demo-shop.csv")
    _baskets(output, seed, quiet)
    _bridges(output, seed, quiet)
    console.say(f"\nOpen {output / 'demo-shop.html'} and {output / 'demo-table.html'} in a browser.")
    console.say(f"The data and the models are beside them. Try: stablegraph explain {output / 'demo-shop.sg'} coffee")


def _baskets(folder: Path, seed: int, quiet: bool) -> None:
    import stablegraph as sg
    from stablegraph.io.export.frames import write_frame
    from stablegraph.simulate import shop

    lines = folder / "demo-shop.csv"
    with console.session(quiet):
        write_frame(shop.simulate_shop(seed), lines)
        baskets = sg.read_baskets(lines, env="store")
        plain, stable = sg.learn(baskets, sg.Cooccurrence()), sg.learn(baskets)
        stable.save(lines.with_suffix(".sg"))
        sg.write_report(stable, lines.with_suffix(".html"))
        asked, bundled = shop.BUNDLE
        counted, learned = (graph.recommend([asked], _SHOWN) for graph in (plain, stable))
    console.say(
        f"\n1. Baskets. This shop is simulated: {len(baskets):,} baskets in {len(shop.STORES)} stores.\n"
        f"The {shop.PROMOTING_STORE} store alone sells '{asked}' and '{bundled}' as a bundle,\n"
        f"and features {listing(shop.FEATURED)}.\n"
    )
    sides = {"rank": counted["rank"], "plain co-occurrence": counted["item"], "stable graph": learned["item"]}
    console.show(sg.Frame(sides), f"What goes with {asked}?")
    passing = stable.links(fdr=0.05)
    columns = {name: passing[name][:_SHOWN] for name in ("source", "target", "together", "expected", "lift", "q_value")}
    title = (
        f"\nOf {len(stable.links()):,} weights, {len(passing)} pass at a false discovery rate of 0.05. The strongest:"
    )
    console.show(sg.Frame(columns), title)
    console.show(stable.table("campaigns"), "\nThe campaigns that were kept out:")
    for pair in (shop.BUNDLE, shop.FEATURED[:2], (asked, learned["item"][0])):
        answer = stable.explain(*pair)
        console.paragraph(f"{answer.subject}: {answer.verdict}")


def _bridges(folder: Path, seed: int, quiet: bool) -> None:
    import numpy as np

    import stablegraph as sg
    from stablegraph.io.export.frames import write_frame
    from stablegraph.simulate.table import simulate_table

    planted, table, groups = simulate_table(seed), folder / "demo-table.csv", folder / "demo-table-groups.csv"
    with console.session(quiet):
        write_frame(planted.table, table)
        write_frame(planted.groups, groups)
        graph = sg.bridge(table, groups, env="site", seed=seed)
        graph.save(table.with_suffix(".sg"))
        sg.write_report(graph, table.with_suffix(".html"))
    console.say(
        f"\n2. Bridges. This table is simulated too: the diet and blood values of {len(planted.table):,} people,\n"
        f"with {len(planted.links)} planted links. Each site shifts every value.\n"
    )
    truth, found = {frozenset((link["source"], link["target"])) for link in planted.links}, graph.links()
    marks = ["yes" if frozenset((link["source"], link["target"])) in truth else "no" for link in found]
    columns = {name: found[name] for name in ("source", "target", "partial_r", "low", "high", "q_value")}
    title = f"The direct links, at a false discovery rate of {graph.settings['fdr']:g}:"
    console.show(sg.Frame({**columns, "planted": np.array(marks, object)}), title)
