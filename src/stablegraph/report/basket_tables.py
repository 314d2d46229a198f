"""The tables of an item graph's page, cut to fit if they must be."""

from typing import Any

import numpy as np

from stablegraph.data.arrays import Array, take_runs
from stablegraph.explain.baskets import headlines
from stablegraph.explain.names import clipped
from stablegraph.explain.nouns import environment_nouns
from stablegraph.model.baskets import BasketModel
from stablegraph.recommendation.rules import ranks_within
from stablegraph.report.listings import Shown, by_index, listing, rows_of, shown_environments
from stablegraph.report.packing import Table, rounded

# What is tried first. All of it shrinks in step until the page fits.
_ITEMS, _LINKS, _OTHER_ROWS, _CELLS = 400_000, 220_000, 50_000, 700_000
_STRONGEST = 2000  # links that go in before any other, as the overview draws them
_Q_VALUE = Shown("q_value", "q-value", "probability", "The share of rows this sure or surer that may be chance.")
_TOGETHER = Shown("together", "Together", "count", "Baskets with both items.")
_EXPECTED = Shown("expected", "By chance", "number", "Baskets that would hold both by accident.")
_LIFT = Shown("lift", "Lift", "number", "Together, divided by chance. At 1 there is no link.")


class BasketTables:
    """`links` are those that pass, or the strongest of a model that has no test."""

    def __init__(self, model: BasketModel, names: Array) -> None:
        self.model, self.names = model, names
        self.others: dict[str, Table] = {}
        if model.caveat:
            self.links = model.strongest(_LINKS)
        else:
            self.links = model.strongest(None, model.level)
            self.others["campaigns"] = self._campaigns()
        if model.changes:
            self.others["changes"] = by_index(model.table("changes"), model.vocabulary)
        # Every item's first partner goes in before any item's second.
        source, target, _ = self.links
        self._ends, self._link = np.concatenate([source, target]), np.tile(np.arange(len(source)), 2)
        order = np.argsort(self._ends.astype(np.int64) * len(source) + self._link)
        self._ends, self._link = self._ends[order], self._link[order]
        self._ranks, best = ranks_within(self._ends), np.full(len(source), len(source))
        np.minimum.at(best, self._link, self._ranks)
        best[:_STRONGEST] = 0
        self._by_priority = np.argsort(best, kind="stable")

    def _campaigns(self) -> Table:
        model = self.model
        found = by_index(model.campaigns(), model.vocabulary)
        verdicts = headlines(model, found["source"], found["target"])
        return {**found, "environment": model.evidence.campaigns.environments, "verdict": verdicts}

    def cut(self, share: float) -> tuple[dict[str, Any], dict[str, Table]]:
        model, (source, target, signed) = self.model, self.links
        priority = model.item_baskets.copy()
        priority[source[:_STRONGEST]] = priority[target[:_STRONGEST]] = np.inf
        held = np.zeros(len(priority), bool)
        held[np.argsort(-priority, kind="stable")[: int(share * _ITEMS) + 2]] = True
        ranked = self._by_priority[(held[source] & held[target])[self._by_priority]][: int(share * _LINKS) + 1]
        kept = np.sort(ranked)
        figures = model.link_columns(source[kept], target[kept])
        links = {"source": source[kept], "target": target[kept], "weight": rounded(signed[kept])}
        links |= {name: figures[name] for name in ("together", "environments")}
        links |= {name: rounded(figures[name]) for name in ("expected", "q_value") if name in figures}
        if len(model.evidence.customers):
            links["customers"] = figures["customers"]
        tables: dict[str, Table] = {"links": links}
        for name, table in self.others.items():
            tables[name] = rows_of(
                table, np.flatnonzero(held[table["source"]] & held[table["target"]])[: int(share * _OTHER_ROWS) + 1]
            )
        first, second = (
            np.concatenate([*(tables[name][end] for name in self.others), own[ranked]])
            for end, own in (("source", source), ("target", target))
        )
        tables["details"], cells = self._details(first, second, int(share * _CELLS))
        about, number = self._about(tables), np.cumsum(held) - 1
        tables = {
            name: {**table, "source": number[table["source"]], "target": number[table["target"]]}
            for name, table in tables.items()
        }
        return about, tables | {"cells": cells, "nodes": rows_of(self._nodes(kept), held)}

    def _nodes(self, kept: Array) -> Table:
        """`listed` counts an item's partners down to the first that was cut, so that its list has no hidden gap."""
        ids, missing = np.array(self.model.vocabulary.ids, object), ~np.isin(self._link, kept)
        links = np.bincount(self._ends, minlength=len(ids))
        listed = links.copy()
        np.minimum.at(listed, self._ends[missing], self._ranks[missing] - 1)
        names, sizes = np.where(self.names == ids, "", self.names), self.model.item_baskets.astype(np.int64)
        return {"id": ids, "name": names, "size": sizes, "links": links, "listed": listed}

    def _details(self, first: Array, second: Array, most: int) -> tuple[Table, Table]:
        """The counts by environment of as many of these pairs as fit, in this order."""
        model, counts = self.model, self.model.pair_counts
        at = model.locate(first, second)
        at = at[np.sort(np.unique(at, return_index=True)[1])]
        at = at[at >= 0]
        at = np.sort(at[np.cumsum(np.diff(counts.indptr)[at]) <= most])
        indptr, cells = take_runs(counts.indptr, at)
        source, target = np.divmod(model.pairs[at], len(model.vocabulary))
        return {"source": source, "target": target, "cells": np.diff(indptr)}, {
            "environment": counts.indices[cells],
            "together": counts.data[cells].astype(np.int32),
            "expected": rounded(model.evidence.expected_by_environment[cells]),
            "campaign": model.vetoed[cells],
        }

    def _about(self, tables: dict[str, Table]) -> dict[str, Any]:
        model = self.model
        noun, nouns = environment_nouns(model)
        columns = [
            _TOGETHER,
            _EXPECTED,
            _LIFT,
            Shown("confidence", "Of first", "percent", "The share of the first item's baskets that hold the second."),
            Shown("reverse_confidence", "Of second", "percent", "The share of the second's that hold the first."),
            Shown("customers", "Customers", "count", "The people who bought both at once."),
            Shown("environments", nouns.capitalize(), "count", f"The {nouns} in which they met more than by chance."),
            _Q_VALUE,
            Shown("weight", "Strength", "number", "What is left of the link once other items are allowed for."),
        ]
        columns = [column for column in columns if column.key != "environments" or len(model.environments) > 1]
        # The page works these out from the counts.
        derived = dict.fromkeys(["confidence", "reverse_confidence"], np.zeros(0))
        if model.caveat:
            caption, flags = "The strongest weights. Any of them could be chance.", ""
        else:
            caption = "Pairs that meet more, or less, often than chance explains, strongest first."
            flags = f"--fdr {model.level}"
            derived["lift"] = np.zeros(0)
        total = len(self.links[0])
        listings = {"links": listing("Links", caption, columns, {**tables["links"], **derived}, total, flags)}
        if "campaigns" in tables and len(model.environments) > 1:
            caption = f"Pairs that met far more often in one {noun} than elsewhere, as in a promotion."
            verdict = Shown("verdict", "Verdict", "text", "A pair holds if it also passes without its campaigns.")
            columns = [Shown("environment", noun.capitalize(), "environment"), _TOGETHER, _EXPECTED, _LIFT, verdict]
            table, total = {**tables["campaigns"], **derived}, len(self.others["campaigns"]["source"])
            listings["campaigns"] = listing("Campaigns", caption, columns, table, total, "--what campaigns")
        if model.changes:
            first, second = (clipped(side, 40) for side in model.changes.sides)
            columns = [
                Shown("change", "Change", "text"),
                Shown("first", f"Lift, {first}", "number"),
                Shown("second", f"Lift, {second}", "number"),
                Shown("first_together", f"Together, {first}", "count"),
                Shown("second_together", f"Together, {second}", "count"),
                _Q_VALUE,
            ]
            caption = f"Links that differ between “{first}” and “{second}”. An item that only sells more is no change."
            total = len(self.others["changes"]["source"])
            listings["changes"] = listing("Changes", caption, columns, tables["changes"], total, "--what changes")
        return {
            "kind": "baskets",
            "noun": "item",
            "tested": not model.caveat,
            "environmentNouns": [noun, nouns],
            "environments": shown_environments(model),
            "listings": listings,
        }
