"""`given='all'`: is the pair linked when every other measured variable is held fixed?

Z has the columns of all variables, and Ω = (ZᵀZ + Λ)⁻¹ for a diagonal Λ of ridges. Let Ω₂ be a pair's block of Ω.
Then N = Ω₂⁻¹ − Λ₂ holds the products of the pair's residuals, with both of its variables left out of the fit.

With ten rows or more for each column, Λ is next to nothing, and N gives the exact partial correlation. With fewer, the
other variables are a random effect, and `ridges.py` weighs the evidence over a grid of Λ.
"""

from functools import cached_property

import numpy as np

from stablegraph.bridges.inference.look_alikes import look_alike_sets
from stablegraph.bridges.inference.pair_test import Residuals, Strength
from stablegraph.bridges.inference.question import Question, Terms, with_progress
from stablegraph.bridges.inference.ridges import Ridges, best_common_ridge, principal_axes
from stablegraph.bridges.preprocessing.held import held_columns
from stablegraph.bridges.preprocessing.scores import Scores, unit
from stablegraph.data.arrays import Array, row_indices, take_runs
from stablegraph.runtime.threads import map_ahead

EXACT_ROWS = 10  # for each column. From here on a ridge gains little, and what it leaves unheld makes false links
INTERVAL_ROWS = 2  # for each column. With fewer, the estimate is shrunken by more than its interval is wide
_LEAST_RIDGE = 1e-7  # so that equal columns can be inverted
_GO_BETWEENS = 3  # for each pair; `ridges.py` says what they are
_AS_STRONG = 0.75  # weaker links than this, against the pair's own, can't account for much of it
_SEARCHED = 256  # pairs at a time
_SLAB = 2**22


class DirectLinks(Question):
    def __init__(self, scores: Scores, factors: int = 0, sets: bool | Terms = False) -> None:
        """With `sets`, look-alike variables are also tested together. Given other terms, it takes their sets."""
        self._scores = scores
        self._factors = factors
        design = scores.design
        width, rows = scores.columns.shape
        below_limits = sum(np.count_nonzero(~np.isnan(limit)) for limit in scores.limits.values())
        rows_per_column = design.free * (1 - below_limits / scores.columns.size) / width
        self.exact = rows_per_column >= EXACT_ROWS
        self.has_intervals = design.free >= INTERVAL_ROWS * width
        self.freedom = design.free - factors

        # 1. Z, and the terms that can be tested.
        self._held = held_columns(scores, factors, self.exact)
        table = self._held.table
        group_of = design.group_of[self._held.variable_of]
        if isinstance(sets, Terms):
            self.terms = Terms(design, sets.sets, sets.weights)
        else:
            self.terms = Terms(design, *look_alike_sets(table[design.indptr[:-1]], design)) if sets else Terms(design)
        self.columns = unit(self.terms.columns_from(table)[:, :rows])
        self._ridges = None if self.exact else Ridges(table, group_of, self.terms, self.freedom)

        # 2. One Λ, for the residuals and the screen. Each group gets an equal share of the variance to explain.
        sizes = np.bincount(group_of)
        ridges = np.full(len(sizes), _LEAST_RIDGE) if self.exact else sizes * len(sizes) / 2 / self.freedom
        axes, variances = principal_axes(table / np.sqrt(ridges)[group_of, None])
        common = 1 if self.exact else best_common_ridge(axes[:width], variances, self.freedom)
        self._ridge_of = common * ridges[self.terms.group_of]

        # 3. With each column divided by the root of its ridge, Λ = I and Ω = I − root·rootᵀ.
        root = axes / np.sqrt(common + variances)
        self.mixing = _mixing(common / (common + variances), self.freedom)
        self._root = self._by_term(root)
        given_all = self._by_term(_given_all_others(table, np.sqrt(common * ridges)[group_of, None], root))
        self._given_all = np.ascontiguousarray(given_all[:, :rows])
        self._further_of = self._further_columns()

        # 4. What the made-up rows hold of a residual is information that empty cells and limits took away.
        firsts = given_all[self.terms.indptr[:-1]]
        real = np.vecdot(firsts[:, :rows], firsts[:, :rows]) / np.maximum(np.vecdot(firsts, firsts), 1e-30)
        self._present = self.terms.present(np.arange(len(self.terms))[:, None]).mean(axis=1)
        self._known = np.minimum(real, self._present)

    def on_rows(self, rows: Array) -> "DirectLinks":
        return DirectLinks(self._scores.on_rows(rows), self._factors, self.terms)

    def _by_term(self, by_column: Array) -> Array:
        """The terms' columns come first, then the further ones, and last one of zeros, which -1 stands for."""
        further = by_column[self.terms.design.indptr[-1] :]
        return np.concatenate([self.terms.columns_from(by_column), further, np.zeros_like(by_column[:1])])

    def _further_columns(self) -> Array:
        """For each term, the further columns that help to hold it fixed, filled up with -1."""
        variable_of = self._held.variable_of[self.terms.design.indptr[-1] :]
        further = np.full((len(self.terms), np.bincount(variable_of).max(initial=0)), -1)
        for column, variable in enumerate(variable_of.tolist(), len(self.columns)):
            further[variable, np.argmin(further[variable])] = column
        return further

    @cached_property
    def explained(self) -> Array:
        """1 − Ω_uu for each column."""
        return np.asarray(np.vecdot(self._root[:-1], self._root[:-1]))

    @cached_property
    def _screen(self) -> Array:
        """Rows whose products are about the partial correlations of the columns, further ones included."""
        scales = np.sqrt(np.maximum(self.explained * (1 - self.explained), 1e-30))
        return np.asarray(self._root[:-1] / scales[:, None], float if self.exact else np.float32)

    def screening_columns(self) -> tuple[Array, Array]:
        return self._screen[: len(self.columns)], self._screen[: len(self.columns)]

    def precision_correlations(self, columns: Array) -> Array:
        """The columns' block of Ω, scaled to a diagonal of 1."""
        precision = np.eye(len(columns)) - self._root[columns] @ self._root[columns].T
        scales = np.sqrt(np.maximum(precision.diagonal(), 1e-30))
        return np.asarray(precision / np.outer(scales, scales))

    def residual_columns(self) -> Array:
        return self._given_all[: len(self.columns)]

    def residuals(self, pairs: Array) -> Residuals:
        widths = self.terms.widths[pairs[0]]
        tested = int(widths.sum())
        present = self.terms.present(pairs)

        # A variable's further columns are left out of the fit with it, or they would hold a part of it fixed.
        left_out = np.hstack([self.terms.columns_of(pairs), *self._further_of[pairs.T]])
        root = self._root[left_out]
        inverse = np.linalg.inv(np.eye(left_out.shape[1]) - root @ root.mT)[:, :tested]  # Ω₂⁻¹
        scale = np.sqrt(np.repeat(self._ridge_of[pairs], widths, axis=1))[:, :, None]
        gram = (inverse[:, :, :tested] - np.eye(tested)) * scale * scale.mT  # N
        values = (inverse * scale).astype(np.float32) @ self._given_all[left_out]
        if not present.all():
            values *= present[:, None]

        # The pair counts only the rows that hold both. Without EM, the others also shrink its correlation.
        both = present.mean(axis=1)
        both_by_chance = np.maximum(self._present[pairs].prod(axis=1), 1e-9)
        freedom = self.freedom * self._known[pairs].prod(axis=1) * both / both_by_chance
        if self.exact:
            freedom -= len(self._held.variable_of) - (left_out >= 0).sum(axis=1)
        attenuation = 1.0 if self._held.by_em else np.maximum(both, 1e-9) / np.sqrt(both_by_chance)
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
            r[routed[weaker]] = held.r[weaker]
            wilks[routed[weaker]] = held.wilks[weaker]
        return Strength(r, wilks)

    def _go_betweens(self, pairs: Array) -> Array:
        """For each pair, up to three columns whose links to both ends are clear, and about as strong as its own.

        Rows are filled up with -1.
        """
        candidates = np.delete(np.arange(len(self._screen)), np.s_[self.terms.design.indptr[-1] : len(self.columns)])
        screen = self._screen[candidates]
        found = np.full((len(pairs), _GO_BETWEENS), -1)
        # The first ends are set against every column, so they should be the side that has fewer.
        if len(np.unique(pairs[:, 0])) > len(np.unique(pairs[:, 1])):
            pairs = pairs[:, ::-1]

        def search(at: Array) -> None:
            firsts, first_of = np.unique(pairs[at, 0], return_inverse=True)
            of_firsts = self._clear_links(firsts, screen, self._held.variable_of)
            near = np.flatnonzero(of_firsts.any(axis=0))
            of_seconds = self._clear_links(pairs[at, 1], screen[near], self._held.variable_of[near])
            weaker = np.minimum(of_firsts[:, near][first_of], of_seconds)
            own = np.abs(np.vecdot(*self._screen[self.terms.indptr[pairs[at].T]]))
            routes = np.where(weaker > _AS_STRONG * own[:, None], weaker, 0)
            best = np.argsort(-routes, axis=1, kind="stable")[:, :_GO_BETWEENS]
            is_route = np.take_along_axis(routes, best, 1) > 0
            found[at, : best.shape[1]] = np.where(is_route, candidates[near[best]], -1)

        batches = np.array_split(np.argsort(pairs[:, 0]), 1 + len(pairs) // _SEARCHED)
        list(with_progress("Looking for go-betweens", search, batches))
        return found

    def _clear_links(self, ends: Array, screen: Array, variable_of: Array) -> Array:
        """Ends by columns of a `screen`: the size of their link if it is clear, and 0 for an end's own columns.

        A link is clear if z² > 1.5·log(columns). Chance seldom gives any column two such.
        """
        sizes = np.abs(self._screen[self.terms.indptr[ends]] @ screen.T)
        clear = np.sqrt(1.5 * np.log(len(self._held.table)) / self.freedom)
        rows, columns = np.nonzero(sizes >= clear)
        starts, variables, _ = self.terms.members
        runs, places = take_runs(starts, ends)
        members = row_indices(runs).astype(np.int64) * len(self.terms) + variables[places]
        other = np.isin(rows * len(self.terms) + variable_of[columns], members, invert=True)
        links = np.zeros_like(sizes)
        links[rows[other], columns[other]] = sizes[rows[other], columns[other]]
        return np.asarray(links)


def _mixing(kept: Array, freedom: int) -> float:
    """The residuals are M·z, where M keeps these shares of the principal axes. λ = 1 − (tr M)² / (ν·tr M²)."""
    kept = np.append(np.sort(kept), np.ones(max(freedom - len(kept), 0)))[:freedom]
    return float(1 - kept.mean() ** 2 / np.mean(kept**2))


def _given_all_others(table: Array, scales: Array, root: Array) -> Array:
    """Z·Ω: each column's residual given all the others, up to its scale."""
    if len(table) > table.shape[1]:
        return np.asarray(table / scales - root @ ((root / scales).T @ table), np.float32)
    precision = (np.eye(len(root)) - root @ root.T) / scales.T
    slabs = np.array_split(table, 1 + table.size // _SLAB, axis=1)
    return np.hstack(list(map_ahead(lambda slab: (precision @ slab).astype(np.float32), slabs)))
