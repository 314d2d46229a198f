"""The tables of an item graph's page, cut to fit if they must be."""

from functools import cache
from typing import Any

import numpy as np

from stablegraph.data.arrays import Array, take_runs
from stablegraph.explain.baskets import BasketPair, headlines
from stablegraph.explain.names import clipped, distinct_names
from stablegraph.explain.nouns import environment_nouns
from stablegraph.model.baskets import BasketModel, Level
from stablegraph.recommendation.pages import Pages
from stablegraph.recommendation.rules import Assortment, Catalogue, ranks_within
from stablegraph.report.basket_listings import BASES, basket_listings
from stablegraph.report.listings import (
    among,
    by_index,
    length,
    node_columns,
    renumbered,
    rows_of,
    shown_environments,
    unlabelled,
    worded,
)
from stablegraph.report.packing import Table, rounded
from stablegraph.report.wording import in_nouns, without_keywords

# What is tried first. All of it shrinks in step until the page fits.
_ITEMS, _LINKS, _OTHER_ROWS, _CELLS, _PAGES, _WORDED = 400_000, 220_000, 50_000, 1_500_000, 100_000, 1_500
_STRONGEST = 2000  # links that go in before any other, as the overview draws them
LEADING = 8  # rows of a table that the overview shows
_PER_PAGE = 5
_COUNTS = ("together", "environments", "known_customers", "anonymous_baskets")


class BasketTables:
    """`links` are those that pass, or the strongest of a model that has no test. Unsold items follow the others."""

    def __init__(self, model: BasketModel, catalogue: Catalogue | None) -> None:
        assortment = Assortment.of(model) if catalogue is None else catalogue.assortment
        self.model, self.items, self._category_of = model, assortment.items, assortment.category_of
        self.names = distinct_names(self.items)
        self.links = model.strongest(_LINKS) if model.caveat else model.strongest(None, model.level)
        self.others, self.across = self._other_tables(), self._best_across()
        self._weights, self._words = model.undirected(), cache(self._explained)
        self._baskets = np.pad(model.item_baskets.astype(np.int64), (0, len(self.items) - len(model.vocabulary)))

        # Every item's first partner goes in before any item's second.
        source, target, _ = self.links
        self._ends, self._link = np.concatenate([source, target]), np.tile(np.arange(len(source)), 2)
        order = np.argsort(self._ends.astype(np.int64) * len(source) + self._link)
        self._ends, self._link = self._ends[order], self._link[order]
        self._ranks, best = ranks_within(self._ends), np.full(len(source), len(source))
        np.minimum.at(best, self._link, self._ranks)
        best[:_STRONGEST] = best[self.across] = 0
        self._links_by_priority = np.argsort(best, kind="stable")

        priority = self._baskets.astype(float)
        priority[source[best == 0]] = priority[target[best == 0]] = np.inf
        for table in self.others.values():
            for items in node_columns(rows_of(table, slice(LEADING))).values():
                priority[items[items >= 0]] = np.inf
        self._items_by_priority = np.argsort(-priority, kind="stable")
        self._pages = self._filled_pages(Pages(model, catalogue))

    def _other_tables(self) -> dict[str, Table]:
        model, tables = self.model, dict[str, Table]()
        if model.bundles is not None:
            tables["bundles"] = by_index(model.table("bundles"), model.vocabulary)
        campaigns = model.evidence.campaigns
        if not model.caveat and (len(model.environments) > 1 or model.evidence.occasions is not None):
            found = by_index(model.campaigns(), model.vocabulary)
            found |= {"environment": campaigns.environments, "cause": campaigns.causes}
            tables["campaigns"] = found | {"verdict": headlines(model, found["source"], found["target"])}
        if model.changes:
            found = by_index(model.table("changes"), model.vocabulary)
            tables["changes"] = found | {"_verdict": headlines(model, found["source"], found["target"])}
        if model.categories:
            links = unlabelled(model.categories.links(model.level))
            links["weight"] = links["weight"] * links.pop("sign").astype(np.float32)
            tables["categories"] = {
                key: column for key, column in links.items() if not np.ma.getmaskarray(column).any()
            }
        return tables

    @property
    def levels(self) -> tuple[Level, ...]:
        return self.model.categories.levels if self.model.categories else ()

    def _best_across(self) -> Array:
        """Among `links`, the strongest positive one of each pair of the coarsest categories."""
        if not self.levels:
            return np.zeros(0, np.int64)
        level, (source, target, signed) = self.levels[0], self.links
        ends = level.category_of[[source, target]]
        across = np.flatnonzero(level.differ(*ends) & (signed > 0))
        first = np.unique(np.sort(ends[:, across], axis=0), axis=1, return_index=True)[1]
        return across[np.sort(first)][:LEADING]

    def _filled_pages(self, pages: Pages) -> Table:
        table = pages.table(np.sort(self._items_by_priority[:_PAGES]), _PER_PAGE)
        basis = np.select([table["basis"] == name for name in BASES], range(len(BASES)))
        source, target = self.items.indices(table["item"]), self.items.indices(table["recommended"])
        return {"source": source, "target": target, "rank": table["rank"], "basis": basis}

    def _explained(self, first: int, second: int) -> tuple[str, str]:
        headline, reasons = BasketPair(self.model, self._weights, first, second).words()
        return headline, in_nouns(without_keywords(reasons), *environment_nouns(self.model))

    def _leading_items(self, count: float) -> Array:
        chosen = np.zeros(len(self.items), bool)
        chosen[self._items_by_priority[: int(count) + 2]] = True
        return chosen

    def cut(self, share: float) -> tuple[dict[str, Any], dict[str, Table]]:
        held, (source, target, _) = self._leading_items(share * _ITEMS), self.links
        ranked = self._links_by_priority[(held[source] & held[target])[self._links_by_priority]]
        ranked = ranked[: int(share * _LINKS) + 1]
        tables = {"links": self._link_table(np.sort(ranked))}
        for name, table in self.others.items():
            tables[name] = rows_of(table, np.flatnonzero(among(table, held))[: int(share * _OTHER_ROWS) + 1])
        about = self._about(tables)

        # A page is held whole, or not at all.
        paged, pages = self._leading_items(min(share * _ITEMS, _PAGES)), self._pages
        paged[pages["source"][~among(pages, held)]] = False
        tables["pages"] = rows_of(pages, paged[pages["source"]])
        remarkable = [tables[name] for name in ("campaigns", "changes") if name in tables]
        campaigns = [tables["campaigns"]] if "campaigns" in tables else []
        tables["words"] = worded(campaigns, int(share * _WORDED) + 1, self._words)
        first, second = (
            np.concatenate([*(table[end] for table in remarkable), own[ranked]])
            for end, own in (("source", source), ("target", target))
        )
        tables["details"], tables["cells"] = self._details(first, second, int(share * _CELLS))
        return about, renumbered(tables, held) | {"nodes": rows_of({**self._nodes(ranked), "paged": paged}, held)}

    def _link_table(self, kept: Array) -> Table:
        source, target, signed = (part[kept] for part in self.links)
        figures = self.model.link_columns(source, target)
        links = {"source": source, "target": target, "weight": rounded(signed)}
        links |= {name: figures[name] for name in _COUNTS if name in figures}
        links |= {name: rounded(figures[name]) for name in ("expected", "q_value") if name in figures}
        if len(self.model.evidence.customers) and "known_customers" not in figures:
            links["customers"] = figures["customers"]
        for number, level in enumerate(self.levels):
            links[f"_across{number}"] = level.differ(level.category_of[source], level.category_of[target])
        return links

    def _nodes(self, kept: Array) -> Table:
        """`listed` counts an item's partners down to the first that was cut, so that its list has no hidden gap."""
        ids, missing = np.array(self.items.ids, object), ~np.isin(self._link, kept)
        links = np.bincount(self._ends, minlength=len(ids))
        listed = links.copy()
        np.minimum.at(listed, self._ends[missing], self._ranks[missing] - 1)
        group = self._category_of[-1] if self.levels else np.full(len(ids), -1)
        names = np.where(self.names == ids, "", self.names)
        return {"id": ids, "name": names, "group": group, "size": self._baskets, "links": links, "listed": listed}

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
        model, listings = self.model, basket_listings(self.model, tables)
        totals = {name: length(table) for name, table in self.others.items()} | {"links": len(self.links[0])}
        return {
            "kind": "baskets",
            "noun": "item",
            "linkNoun": "link",
            "measure": "lift",
            "tested": not model.caveat,
            "groups": [clipped(path) for path in self.levels[-1].graph.vocabulary.ids] if self.levels else [],
            "bases": list(BASES.values()),
            "environmentNouns": environment_nouns(model),
            "environments": shown_environments(model),
            "listings": {name: listings[name].described(table, totals[name]) for name, table in tables.items()},
        }
