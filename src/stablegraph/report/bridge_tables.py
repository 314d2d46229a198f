"""The tables of a bridge graph's page, cut to fit if they must be."""

from collections import Counter
from functools import cache
from typing import Any

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import counted, with_flags
from stablegraph.data.pairs import distinct
from stablegraph.explain import bridges
from stablegraph.explain.bridge_question import factor_notice, link_noun, measure, question
from stablegraph.explain.names import clipped
from stablegraph.explain.nouns import environment_nouns
from stablegraph.model.bridge_evidence import NONE
from stablegraph.model.bridges import BridgeModel
from stablegraph.report.listings import (
    Listing,
    Shown,
    Subset,
    by_index,
    length,
    node_columns,
    renumbered,
    rows_of,
    shown_environments,
    worded,
)
from stablegraph.report.packing import Table, rounded
from stablegraph.report.wording import in_nouns

# What is tried first. All of it shrinks in step until the page fits.
_ROWS, _WORDED, _CELLS, _UNLINKED = 50_000, 5_000, 500_000, 100_000
_PAIRS_OF_GROUPS = 300
_Q_VALUE = Shown("q_value", "q-value", "probability", "The share of rows this sure or surer that may be false.")
_OUTCOMES = ("Does not pass", "Passes", "Replicates", "Opposite sign")
DOUBTFUL = Subset("Those that hidden factors could explain", "beyond_factors", 0)


def _has_values(column: Array) -> bool:
    if column.dtype == object:
        return any(column)
    return bool(np.isfinite(np.ma.filled(column.astype(float), np.nan)).any())


class BridgeTables:
    def __init__(self, model: BridgeModel, names: Array) -> None:
        self.model, self.names, self.level = model, names, model.settings.get("fdr")
        self._groups = [clipped(group, 60) for group in model.groups]
        self._has_many_pairs_of_groups = len(model.groups) > (1 if model.evidence.procedure.within else 2)
        self._weights, self._words = model.undirected(), cache(self._explained)
        self.tables = {"links": self._pairs("links", self.level)}
        if "pairs" in model.settings:
            self.tables["listed"] = self._listed()
        else:
            self.tables["misses"] = self._pairs("misses", self.level)
        if model.contrast:
            self.tables["changes"] = self._pairs("changes", self.level)
        if model.cause_group is not None:
            self._add_hubs()
        self.between = self._between_groups()

    def _pairs(self, what: str, fdr: float | None) -> dict[str, Array]:
        model = self.model
        table = by_index(model.table(what, fdr=fdr), model.vocabulary)
        if "sign" in table:
            table["direction"] = bridges.directions(model, table["source"], table["target"], table.pop("sign"))
        if not factor_notice(model):
            table.pop("beyond_factors", None)
        return table | {f"{end}_group": model.group_of[table[end]] for end in ("source", "target")}

    def _listed(self) -> dict[str, Array]:
        """A graph of listed pairs also holds those that fail, and they are no links."""
        table = self._pairs("links", None)
        passed = self.model.passing(table["source"], table["target"], self.model.settings["fdr"])
        agreement = table.get("earlier_r", 0) * table.get("partial_r", table["weight"])
        return table | {"outcome": np.select([~passed, agreement > 0, agreement < 0], [0, 2, 3], 1)}

    def _add_hubs(self) -> None:
        model, links = self.model, self.tables["links"]
        links["hub"] = model.vocabulary.indices(links["hub"])
        nodes = by_index(model.nodes(self.level), model.vocabulary)
        hubs = np.flatnonzero(np.isin(nodes["node"], links["hub"]))
        self.tables["hubs"] = dict(rows_of(nodes, hubs[np.argsort(-nodes["links"][hubs], kind="stable")]))

    def _between_groups(self) -> list[tuple[Subset, int]]:
        """The pairs of groups that have most links, with their counts. Two groups alone need no such list."""
        if not self._has_many_pairs_of_groups:
            return []
        links, total = self.tables["links"], len(self._groups)
        lower, higher = np.sort([links["source_group"], links["target_group"]], axis=0)
        links["_groups"] = lower * total + higher
        between = []
        for key, count in Counter(links["_groups"].tolist()).most_common(_PAIRS_OF_GROUPS):
            one, other = (self._groups[group] for group in divmod(key, total))
            title = f"inside {one}" if key // total == key % total else f"{one} with {other}"
            between.append((Subset(title, "_groups", key), count))
        return between

    def cut(self, share: float) -> tuple[dict[str, Any], dict[str, Table]]:
        model, size = self.model, len(self.names)
        tables = {name: rows_of(table, slice(int(share * _ROWS) + 1)) for name, table in self.tables.items()}
        about, of_pairs = self._about(tables), [table for table in tables.values() if "source" in table]
        tables["alikes"] = self._look_alikes(tables["links"])
        tables["words"] = worded(of_pairs, int(share * _WORDED) + 1, self._words)
        tables["details"], tables["cells"] = self._details(of_pairs, int(share * _CELLS) // len(model.environments) + 1)
        held = np.arange(size) < share * _UNLINKED
        for table in tables.values():
            for named in node_columns(table).values():
                held[named] = True
        total, listed = (
            np.bincount(np.r_[links["source"], links["target"]], minlength=size)
            for links in (self.tables["links"], tables["links"])
        )
        ids = np.array(model.vocabulary.ids, object)
        nodes = {"id": ids, "name": np.where(self.names == ids, "", self.names), "group": model.group_of}
        nodes |= {"size": total, "links": total, "listed": listed}
        return about, renumbered(tables, held) | {"nodes": rows_of(nodes, held)}

    def _explained(self, first: int, second: int) -> tuple[str, str]:
        headline, reasons = bridges.words(self.model, first, second, float(self._weights[first, second]))
        return headline, in_nouns(with_flags(reasons), *environment_nouns(self.model))

    def _look_alikes(self, links: Table) -> Table:
        """The other pairs in the sets of these links, each with the row of its link."""
        model = self.model
        row_of = np.full(len(model.pairs), -1)
        row_of[model.locate(links["source"], links["target"])] = np.arange(length(links))
        link, other = model.evidence.look_alikes.T
        source, target = (end[other] for end in model.ends())
        return rows_of({"source": source, "target": target, "link": row_of[link]}, row_of[link] >= 0)

    def _details(self, tables: list[Table], most: int) -> tuple[Table, Table]:
        """The scores by environment of the first pairs of each table."""
        model = self.model
        at = distinct(np.concatenate([model.locate(t["source"][:most], t["target"][:most]) for t in tables]))
        source, target = (end[at] for end in model.ends())
        environment = np.tile(np.arange(len(model.environments)), len(at))
        cells = {"environment": environment, "rows": model.environment_sizes[environment]}
        details = {"source": source, "target": target, "cells": np.full(len(at), len(model.environments))}
        return details, cells | {"score": rounded(model.scores[at].ravel())}

    def _group_columns(self) -> list[Shown]:
        titles = (
            {"source_group": "First group", "target_group": "Second group"} if self._has_many_pairs_of_groups else {}
        )
        return [Shown(key, title, "coded", words=self._groups) for key, title in titles.items()]

    def _link_columns(self, table: Table) -> list[Shown]:
        model, procedure = self.model, self.model.evidence.procedure
        factors = counted(procedure.factors_seen, "hidden factor")
        columns = [
            *self._group_columns(),
            Shown("outcome", "Here", "coded", "A pair replicates if it passes with its earlier sign.", _OUTCOMES),
            Shown("earlier_r", "Earlier cohort", "correlation", "The figure that came with the list of pairs."),
            Shown("partial_r", measure(model), "interval", "What the question asks for, with its 95% interval."),
            Shown("direction", "Sign", "text"),
            Shown("plain_r", "Plain correlation", "correlation", "With no other variable held fixed."),
            _Q_VALUE,
            Shown(
                "p_value", "p-value", "probability", "Of this pair alone, with no allowance for the number of pairs."
            ),
            Shown("rows", "Rows", "count", "The rows that have both variables."),
            Shown("weight", "Weight", "number", "The size of the link in the graph."),
            Shown("frequency", "Resamples", "percent", "The share of random halves of the rows that bear it out."),
            Shown("beyond_factors", "Beyond factors", "coded", f"It passes with {factors} allowed for.", ("no", "yes")),
            Shown("hub", "Hub", "node", "The cause that it is counted for, among look-alikes."),
            Shown("look_alikes", "Look-alikes", "list", "Pairs so like this one that the link may be theirs instead."),
        ]
        repeated = {"plain_r"} if procedure.given == NONE and not procedure.factors else set()
        if self.level and not procedure.method.is_earlier:
            repeated.add("frequency")  # nearly always 1
            if np.isfinite(table["partial_r"]).all() and model.settings["features"] != "curved":
                repeated |= {"weight", "direction"}
        return [column for column in columns if column.key not in repeated]

    def _listing(self, name: str, table: Table) -> Listing:
        model, noun = self.model, link_noun(self.model)
        if name == "hubs":
            columns = [
                Shown("links", "Links", "count", "Each link is counted for one hub."),
                Shown("strength", "Strength", "number", "The sum of their weights."),
                Shown("look_alikes", "Look-alikes", "list", "The other causes that its links are listed under."),
            ]
            return Listing("Hubs", "Each cause's links, with those of its look-alikes.", columns, "--what nodes")
        if name == "changes" and model.contrast:
            sides = zip(("first", "second"), model.contrast.sides, strict=True)
            figures = [Shown(key, f"{measure(model)}, {clipped(side, 40)}", "correlation") for key, side in sides]
            columns = [*self._group_columns(), Shown("change", "Change", "text"), *figures, _Q_VALUE]
            return Listing("Changes", f"Pairs whose {noun} differs between the two sides.", columns, "--what changes")
        columns = self._link_columns(table)
        if name == "misses":
            columns = [column for column in columns if column.key not in ("weight", "direction")]
            return Listing(
                "Near misses", "Pairs that came close. More rows may confirm some.", columns, "--what misses"
            )
        if name == "listed":
            subsets = [Subset(_OUTCOMES[code], "outcome", code) for code in np.unique(table["outcome"]).tolist()]
            title = "Both cohorts" if model.replicates else "Listed pairs"
            return Listing(
                title, "Every pair that was listed, whether it passes or not.", columns, "--what links", subsets
            )
        subsets = [DOUBTFUL, Subset("Those beyond hidden factors", "beyond_factors", 1)] * ("beyond_factors" in table)
        subsets += [subset for subset, _ in self.between]
        flags = f"--fdr {self.level}" if self.level else "--what links"
        return Listing(f"{noun.capitalize()}s", f"{question(model)} Strongest first.", columns, flags, subsets)

    def _about(self, tables: dict[str, Table]) -> dict[str, Any]:
        model, listings = self.model, {}
        for name, table in tables.items():
            listing = self._listing(name, table)
            filled = [column for column in listing.columns if column.key in table and _has_values(table[column.key])]
            listings[name] = listing._replace(columns=filled).described(table, length(self.tables[name]))
        return {
            "kind": "bridges",
            "noun": "variable",
            "linkNoun": link_noun(model),
            "measure": measure(model).lower(),
            "tested": bool(self.level),
            "groups": self._groups,
            "environmentNouns": environment_nouns(model),
            "environments": shown_environments(model),
            "listings": listings,
        }
