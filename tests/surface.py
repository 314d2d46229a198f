"""The public surface as data. `python -m tests.surface` writes the snapshot."""

import inspect
import json
import warnings
from contextlib import suppress
from pathlib import Path

import typer

import stablegraph as sg
from stablegraph.cli.app import app
from tests.sample_baskets import baskets_of, random_shop

SNAPSHOT = Path(__file__).with_name("surface.json")
LEARNERS = ("Stable", "Cooccurrence", "Cosine", "Swing", "EASE", "SGL", "PMN")
TABLES = ("links", "nodes", "campaigns", "changes", "categories", "bundles", "local", "environments", "misses")
MEMBERS = {
    "Graph": "links nodes table penalty_path recommend with_catalogue explain plot to_networkx to_scipy ids save "
    "method settings account why_empty",
    "Baskets": "__len__ account to_scipy item_ids",
    "Frame": "to_pandas to_polars to_arrow columns head __len__ __getitem__ __contains__ __iter__ __arrow_c_stream__",
    "Matches": "verdict account",
    "Explanation": "subject verdict table page",
    "Scorecard": "verdict k summary environments mixes account",
    "Learner": "fit",
    "TrainedSGL": "graph embeddings probabilities",
    **dict.fromkeys(LEARNERS, "fit"),
    "SGL": "fit train paper",
    "PMN": "fit train paper",
    "TrainedPMN": "graph mutual_information log_ratio",
}


def parameters(name, function):
    """One fact per parameter, so that a removal or a change loses a fact and an addition loses none."""
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        where = place if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else parameter.kind.description
        default = "required" if parameter.default is parameter.empty else f"default {parameter.default!r}"
        yield f"{name}({parameter.name}): {where}, {default}"


def python_facts():
    for name in sg.__all__:
        value = getattr(sg, name)
        yield name
        if inspect.isfunction(value) or name in LEARNERS:
            yield from parameters(name, value)
        for member in MEMBERS.get(name, "").split():
            if hasattr(value, member) or member in inspect.signature(value).parameters:
                yield f"{name}.{member}"
            if inspect.isroutine(getattr(value, member, None)):
                yield from parameters(f"{name}.{member}", getattr(value, member))


def command_facts():
    for name, command in typer.main.get_command(app).commands.items():
        for parameter in command.params:
            default = "required" if parameter.required else f"default {parameter.default}"
            yield from (f"stablegraph {name} {flag}: {default}" for flag in parameter.opts)


def tables(graph):
    """All that can be asked of this kind of model, by name."""
    for what in TABLES:
        with suppress(sg.InputError):
            yield what, graph.table(what)
    for link in graph.links(1):
        with suppress(sg.InputError):  # the model has only weights
            yield "explain(node)", graph.explain(link["source"]).table
            yield "explain(node, other)", graph.explain(link["source"], link["target"]).table
        if graph.method == "bridge":
            with warnings.catch_warnings(action="ignore"):  # that some questions have no path
                path = graph.penalty_path()
            yield "penalty_path", path
        else:
            yield from recommendations(graph, link["source"])


def recommendations(graph, item):
    model = graph.model
    yield "recommend", graph.recommend([item])
    yield "recommend(baskets)", sg.recommend(graph, [[item]], layout="list")
    if model.local:
        yield "recommend(in_env)", graph.recommend([item], in_env=model.environments[-1])
    if model.ranker and model.ranker.history.customers.ids:
        yield "recommend(customer)", graph.recommend([], customer=model.ranker.history.customers.ids[0])
    if model.categories:
        yield "page of a new item", graph.explain(model.categories.unsold.ids[0]).page


def column_facts():
    """The columns that saved models give, and those of a scorecard."""
    found = [
        (f"{path.stem} model: {name}", table)
        for path in sorted(SNAPSHOT.with_name("models").glob("v[2-9]/*.sg"))
        for name, table in tables(sg.load(path))
    ]
    card = sg.evaluate(baskets_of(*random_shop(0)), [sg.Cosine()])
    found += [(f"Scorecard.{name}", getattr(card, name)) for name in ("summary", "environments", "mixes")]
    yield from (f"{name} has {column}" for name, table in found for column in table.columns)


def facts():
    return sorted({*python_facts(), *command_facts(), *column_facts()})


if __name__ == "__main__":
    SNAPSHOT.write_text(json.dumps(facts(), indent=0) + "\n")
