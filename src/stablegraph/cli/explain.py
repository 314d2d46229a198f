"""`stablegraph explain`"""

from textwrap import fill
from typing import Annotated

from typer import Argument

from stablegraph.cli import console, options
from stablegraph.data.errors import with_flags


def explain(
    model: options.Model,
    node: Annotated[str, Argument(metavar="NODE", help="An item, category or variable, by id or name.")],
    other: Annotated[str | None, Argument(metavar="NODE", help="A second one, for the verdict on the pair.")] = None,
) -> None:
    """Show a node's links with their evidence, or why a pair is linked or not."""
    from stablegraph.api import load
    from stablegraph.explain.explanation import PAGE_TITLE, ROWS_PRINTED

    with console.session():
        graph = load(model)
        answer = graph.explain(node, other)
    names = [*graph.ids, *(graph.model.vocabulary.labels or ()), *graph.model.environments]
    verdict = fill(with_flags(answer.verdict, names), 100, break_on_hyphens=False)
    console.say(f"{answer.subject}\n\n{verdict}", names)
    if len(answer.table):
        console.say("")
        console.show(answer.table.head(ROWS_PRINTED))
    if len(answer.table) > ROWS_PRINTED:
        console.say(f"… {len(answer.table):,} rows in all. Graph.explain gives every row in Python.")
    if answer.page:
        console.say(f"\n{PAGE_TITLE}")
        console.show(answer.page)
