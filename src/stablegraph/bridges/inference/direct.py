"""`given='all'`: is the pair linked when every other measured variable is held fixed?

Z has the columns of all variables, and Ω = (ZᵀZ + Λ)⁻¹ for a diagonal Λ of ridges. Let Ω₂ be a pair's block of Ω.
Then N = Ω₂⁻¹ − Λ₂ holds the products of the pair's residuals, with both of its variables left out of the fit.

With ten rows or more for each column, Λ is next to nothing, and N gives the exact partial correlation. With fewer, the
other variables are a random effect, and `ridges.py` weighs the evidence over a grid of Λ.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from stablegraph.bridges.inference.look_alikes import look_alike_sets
from stablegraph.bridges.inference.pair_test import Residuals, Strength
from stablegraph.bridges.inference.question import Question, Terms, with_progress
from stablegraph.bridges.inference.ridges import Ridges, best_common_ridge, principal_axes
from stablegraph.bridges.preprocessing.filling import amounts_below_limits, expected_cells, rough_cells
from stablegraph.bridges.preprocessing.scores import Scores, for_testing, unit
from stablegraph.data.arrays import Array, row_indices, take_runs

EXACT_ROWS = 10  # for each column. From here on a ridge gains little, and what it leaves unheld makes false links
_LEAST_RIDGE = 1e-7  # so that equal columns can be inverted
_MOST_MODELLED = 300  # columns whose empty cells get the EM algorithm, where a row costs the cube of its gaps
_GO_BETWEENS = 3
_AS_STRONG = 0.75  # weaker links than this, against the pair's own, can't account for much of it
_SEARCHED = 256  # pairs at a time
_SLAB = 2**22


class DirectLinks(Question):
    def __init__(self, scores: Scores, factors: int = 0, sets: bool = False) -> None:
        """With `sets`, look-alike variables are also tested together."""
        design, (width, rows) = scores.design, scores.columns.shape
        below_limits = sum(np.count_nonzero(~np.isnan(limit)) for limit in scores.limits.values())
        self.exact = design.free * (1 - below_limits / scores.columns.size) >= EXACT_ROWS * width
        self.freedom = design.free - factors
        self._modelled = self.exact and width <= _MOST_MODELLED
        # The grid of ridges can't leave a variable's bends out with it. It bears that only for the first.
        bends = {variable: own if self.exact else own[:1] for variable, own in scores.bends.items()}
        table, variable_of = _table(replace(scores, bends=bends), factors, self._modelled)
        group_of, self._variable_of = design.group_of[variable_of], variable_of
        self.terms = Terms(design, *look_alike_sets(table[design.indptr[:-1]], design)) if sets else Terms(design)
        self.columns = unit(self.terms.columns_from(table)[:, :rows])
        self._ridges = None if self.exact else Ridges(table, group_of, self.terms, self.freedom)

        # One Λ serves for the residuals and the screen. Each column is divided by the root of its ridge, so Λ = I.
        sizes = np.bincount(group_of)
        ridges = np.full(len(sizes), _LEAST_RIDGE) if self.exact else sizes * len(sizes) / 2 / self.freedom
        axes, variances = principal_axes(table / np.sqrt(ridges)[group_of, None])
        common = 1 if self.exact else best_common_ridge(axes[:width], variances, self.freedom)
        root = axes / np.sqrt(common + variances)  # Ω = I − root·rootᵀ
        duals = _duals(table, np.sqrt(common * ridges)[group_of, None], root)
        self._ridge_of = common * ridges[self.terms.group_of]

        # The terms' columns come first, then the bends, and last a column of zeros for a term that has no bend.
        self._root, self._duals = (
            np.concatenate([self.terms.columns_from(each), each[width:], np.zeros_like(each[:1])])
            for each in (root, duals)
        )
        self._bends_of = np.full((len(self.terms), max(map(len, bends.values()), default=0)), -1)
        for variable, own in bends.items():
            self._bends_of[variable, : len(own)] = len(self.columns) + np.flatnonzero(variable_of[width:] == variable)

        # What the made-up rows hold of a residual is information that empty cells took away.
        firsts = self._duals[self.terms.indptr[:-1]]
        real = np.vecdot(firsts[:, :rows], firsts[:, :rows]) / np.maximum(np.vecdot(firsts, firsts), 1e-30)
        self._present = self.terms.present(np.arange(len(self.terms))[:, None]).mean(axis=1)
        self._known = np.minimum(real, self._present) if design.empty is not None else self._present
        self._duals = np.ascontiguousarray(self._duals[:, :rows])

    @cached_property
    def _screen(self) -> Array:
        """Rows whose products are about the partial correlations of the columns, bends included."""
        explained = np.vecdot(self._root[:-1], self._root[:-1])
        screen = self._root[:-1] / np.sqrt(np.maximum(explained * (1 - explained), 1e-30))[:, None]
        return np.asarray(screen, float if self.exact else np.float32)

    def screening_columns(self) -> tuple[Array, Array]:
        return self._screen[: len(self.columns)], self._screen[: len(self.columns)]

    def residual_columns(self) -> Array:
        return self._duals[: len(self.columns)]

    def residuals(self, pairs: Array) -> Residuals:
        # A variable's bends are left out of the fit with it, or they would hold a part of it fixed.
        widths, present = self.terms.widths[pairs[0]], self.terms.present(pairs)
        left_out = np.hstack([self.terms.columns_of(pairs), *self._bends_of[pairs.T]])
        root, tested = self._root[left_out], int(widths.sum())
        inverse = np.linalg.inv(np.eye(left_out.shape[1]) - root @ root.mT)[:, :tested]
        scale = np.sqrt(np.repeat(self._ridge_of[pairs], widths, axis=1))[:, :, None]
        gram = (inverse[:, :, :tested] - np.eye(tested)) * scale * scale.mT
        values = (inverse * scale).astype(np.float32) @ self._duals[left_out]
        if not present.all():
            values *= present[:, None]

        # The pair counts only the rows that hold both. Without EM, the others also shrink its correlation.
        both, independent = present.mean(axis=1), self._present[pairs].prod(axis=1)
        freedom = self.freedom * self._known[pairs].prod(axis=1) * both / independent
        if self.exact:
            freedom -= len(self._variable_of) - (left_out >= 0).sum(axis=1)
        attenuation = 1.0 if self._modelled else np.maximum(both, 1e-9) / np.sqrt(independent)
        return Residuals(values, gram, int(widths[0]), present, freedom, attenuation)

    def strength(self, pairs: Array) -> Strength | None:
        """Go-betweens may only weaken a pair. They were picked for their links to both ends, which can fake a link."""
        if self._ridges is None:
            return None
        between = self._go_betweens(pairs)
        r, wilks = self._ridges.strength(pairs, np.full_like(between, -1))
        if len(routed := np.flatnonzero((between >= 0).any(axis=1))):
            held = self._ridges.strength(pairs[routed], between[routed])
            weaker = ~(held.wilks < wilks[routed])
            r[routed[weaker]], wilks[routed[weaker]] = held.r[weaker], held.wilks[weaker]
        return Strength(r, wilks)

    def _go_betweens(self, pairs: Array) -> Array:
        """For each pair, up to three columns whose links to both ends are clear, and about as strong as the pair's own.

        A link is clear if z² > 1.5·log(columns): chance seldom gives any column two such. Rows are filled up with -1.
        """
        terms, clear = self.terms, np.sqrt(1.5 * np.log(len(self._variable_of)) / self.freedom)
        others = np.delete(np.arange(len(self._screen)), np.arange(terms.design.indptr[-1], len(self.columns)))
        screen, found = self._screen[others], np.full((len(pairs), _GO_BETWEENS), -1)
        if len(np.unique(pairs[:, 0])) > len(np.unique(pairs[:, 1])):
            pairs = pairs[:, ::-1]

        def links_of(ends: Array, columns: Array | slice) -> Array:
            """Ends by columns: the size of their link if it is clear, and 0 for an end's own columns."""
            sizes = np.abs(self._screen[terms.indptr[ends]] @ screen[columns].T)
            rows, near = np.nonzero(sizes >= clear)
            starts, variables, _ = terms.members
            runs, places = take_runs(starts, ends)
            members = row_indices(runs).astype(np.int64) * len(terms) + variables[places]
            kept = np.isin(rows * len(terms) + self._variable_of[columns][near], members, invert=True)
            links = np.zeros_like(sizes)
            links[rows[kept], near[kept]] = sizes[rows[kept], near[kept]]
            return np.asarray(links)

        def search(at: Array) -> None:
            firsts, first_of = np.unique(pairs[at, 0], return_inverse=True)
            links = links_of(firsts, slice(None))
            if len(near := np.flatnonzero(links.any(axis=0))):
                weaker = np.minimum(links[:, near][first_of], links_of(pairs[at, 1], near))
                own = np.abs(np.vecdot(*self._screen[terms.indptr[pairs[at].T]]))
                routes = np.where(weaker > _AS_STRONG * own[:, None], weaker, 0)
                best = np.argsort(-routes, axis=1, kind="stable")[:, :_GO_BETWEENS]
                found[at, : best.shape[1]] = np.where(np.take_along_axis(routes, best, 1) > 0, others[near[best]], -1)

        batches = np.array_split(np.argsort(pairs[:, 0]), 1 + len(pairs) // _SEARCHED)
        list(with_progress("Looking for go-betweens", search, batches))
        return found


def _table(scores: Scores, factors: int, modelled: bool) -> tuple[Array, Array]:
    """Z as columns by rows, and each column's variable. The bends come last, and so do any made-up rows."""
    design = scores.design
    columns = amounts_below_limits(scores.columns, design, scores.limits)
    columns = np.hstack(expected_cells(columns, design)) if modelled else rough_cells(columns, design)
    table = unit(np.hstack([for_testing(columns, design, factors), scores.totals]))
    variable_of = np.repeat(np.arange(len(design.names)), design.widths)
    if scores.bends:
        bends = for_testing(np.concatenate(list(scores.bends.values()), dtype=np.float32), design)
        table = np.vstack([table, np.pad(bends, [(0, 0), (0, table.shape[1] - bends.shape[1])])])
        variable_of = np.concatenate(
            [variable_of, np.repeat(list(scores.bends), list(map(len, scores.bends.values())))]
        )
    return table, variable_of


def _duals(table: Array, scales: Array, root: Array) -> Array:
    """Z·Ω: each column's residual given all the others, up to its scale."""
    if len(table) > table.shape[1]:
        return np.asarray(table / scales - root @ ((root / scales).T @ table), np.float32)
    precision = (np.eye(len(root)) - root @ root.T) / scales.T
    slabs = np.array_split(table, 1 + table.size // _SLAB, axis=1)
    return np.hstack([(precision @ slab).astype(np.float32) for slab in slabs])
