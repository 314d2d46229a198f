"""The tables of a bridge graph's page, cut to fit if they must be."""

from typing import Any

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.explain import bridges
from stablegraph.explain.bridges import directions
from stablegraph.explain.names import clipped
from stablegraph.explain.nouns import environment_nouns
from stablegraph.model.bridges import BridgeModel
from stablegraph.report.listings import Shown, by_index, listing, rows_of, shown_environments
from stablegraph.report.packing import Table, rounded
from stablegraph.report.wording import in_nouns, without_keywords

# What is tried first. All of it shrinks in step until the page fits.
_ROWS, _WORDED, _CELLS, _UNLINKED = 50_000, 1_500, 500_000, 100_000
_Q_VALUE = Shown("q_value", "q-value", "probability", "The share of rows this sure or surer that may be false.")
_LINK_COLUMNS = (
    Shown(
        "partial_r", "Partial correlation", "interval", "With the other variables allowed for, and its 95% interval."
    ),
    Shown("direction", "Sign", "text"),
    _Q_VALUE,
    Shown("p_value", "p-value", "probability", "Of this pair alone, with no allowance for the number of pairs."),
    Shown("rows", "Rows", "count", "The rows that have both variables."),
    Shown("weight", "Weight", "number", "The size of the link in the graph."),
    Shown("frequency", "Resamples", "percent", "The share of random halves of the rows that bear it out."),
    Shown("look_alikes", "Look-alikes", "text", "Pairs so like this one that the link may be theirs instead."),
)
_CAPTIONS = {
    "links": ("Links", "The pairs that the question selects, strongest first."),
    "misses": ("Near misses", "Pairs that came close, and are not links. More rows may confirm some."),
    "changes": ("Changes", "Pairs whose link differs between the two sides."),
}


def _has_values(column: Array) -> bool:
    if column.dtype == object:
        return any(column)
    return bool(np.isfinite(np.ma.filled(column.astype(float), np.nan)).any())


class BridgeTables:
    def __init__(self, model: BridgeModel, names: Array) -> None:
        self.model, self.names, self.tables = model, names, {}
        for name in ("links", "misses", *["changes"] * bool(model.contrast)):
            # A graph of listed pairs also holds those that fail, and they are no links.
            table = dict(by_index(model.table(name, fdr=model.settings.get("fdr")), model.vocabulary))
            if "sign" in table:
                table["direction"] = directions(model, table["source"], table["target"], table.pop("sign"))
            self.tables[name] = {key: column for key, column in table.items() if not key.endswith("_group")}

    def cut(self, share: float) -> tuple[dict[str, Any], dict[str, Table]]:
        model, size = self.model, len(self.names)
        tables = {name: rows_of(table, slice(int(share * _ROWS) + 1)) for name, table in self.tables.items()}
        held = np.arange(size) < share * _UNLINKED
        for table in tables.values():
            held[table["source"]] = held[table["target"]] = True
        most = min(int(share * _WORDED), int(share * _CELLS) // len(model.environments)) + 1
        pairs = [
            (min(ends), max(ends))
            for t in tables.values()
            for ends in zip(t["source"][:most], t["target"][:most], strict=True)
        ]
        about, number = self._about(tables), np.cumsum(held) - 1
        counts = [
            np.bincount(np.r_[t["source"], t["target"]], minlength=size)
            for t in (self.tables["links"], tables["links"])
        ]
        tables["details"], cells = self._details(list(dict.fromkeys(pairs)))
        tables = {
            name: {**t, "source": number[t["source"]], "target": number[t["target"]]} for name, t in tables.items()
        }
        ids, groups = np.array(model.vocabulary.ids, object), np.array([clipped(g, 60) for g in model.groups], object)
        nodes = {"id": ids, "name": np.where(self.names == ids, "", self.names), "group": groups[model.group_of]}
        nodes |= {"size": counts[0], "links": counts[0], "listed": counts[1]}
        return about, tables | {"cells": cells, "nodes": rows_of(nodes, held)}

    def _details(self, pairs: list[tuple[int, int]]) -> tuple[Table, Table]:
        model, nouns = self.model, environment_nouns(self.model)
        source, target = np.array(pairs, np.int64).reshape(-1, 2).T
        at, links = model.locate(source, target), model.undirected()
        words = [bridges.words(model, *ends, float(links[ends])) for ends in pairs]
        scores = model.scores[at[at >= 0]]
        details = {
            "source": source,
            "target": target,
            "cells": (at >= 0) * len(model.environments),
            "headline": np.array([headline for headline, _ in words], object),
            "reasons": np.array([clipped(in_nouns(without_keywords(text), *nouns), 1500) for _, text in words], object),
        }
        environment = np.tile(np.arange(len(model.environments)), len(scores))
        rows = model.environment_sizes[environment]
        return details, {"environment": environment, "rows": rows, "score": rounded(scores.ravel())}

    def _about(self, tables: dict[str, Table]) -> dict[str, Any]:
        model, listings = self.model, {}
        for name, table in tables.items():
            columns = list(_LINK_COLUMNS)
            if name == "changes" and model.contrast:
                sides = zip(("first", "second"), model.contrast.sides, strict=True)
                columns = [Shown("change", "Change", "text")]
                columns += [Shown(key, f"Partial correlation, {clipped(side, 40)}", "number") for key, side in sides]
                columns.append(_Q_VALUE)
            if name == "misses":
                columns = [column for column in columns if column.key not in ("weight", "direction")]
            columns = [column for column in columns if column.key in table and _has_values(table[column.key])]
            total = len(self.tables[name]["source"])
            listings[name] = listing(*_CAPTIONS[name], columns, table, total, f"--what {name}")
        return {
            "kind": "bridges",
            "noun": "variable",
            "tested": "fdr" in model.settings,
            "environmentNouns": environment_nouns(model),
            "environments": shown_environments(model),
            "listings": listings,
        }
