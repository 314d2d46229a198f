"""`given=GROUP`: which variables of this group, the causes, drive each variable of the others, the outcomes?

Only an outcome's other causes are held fixed. They are selected forwards: the cause that adds most is the outcome's
next candidate, and it becomes a *lead* once it passes. The error rate allows for every pair of a cause and an outcome.
"""

import numpy as np

from stablegraph.bridges.inference.look_alikes import ALIKE
from stablegraph.bridges.inference.question import with_progress
from stablegraph.bridges.inference.regression import Associations, orthonormal
from stablegraph.bridges.inference.scan import Tested, results_of, screened, usual_ratio_among
from stablegraph.bridges.preprocessing.filling import amounts_below_limits, rough_cells
from stablegraph.bridges.preprocessing.scores import Scores, for_testing, unit
from stablegraph.data.arrays import Array
from stablegraph.data.false_discoveries import benjamini_hochberg

MOST_LEADS = 10
_COVERAGE = 0.95  # of the likelihood, in a lead's set of look-alikes
_NEGLIGIBLE = 12  # in the log likelihood: a cause this far behind the lead can't be in its set
_LEAST_LEFT = 1e-3  # of a cause's variance. With less, the leads as good as determine it
_SLAB = 2**22


class Drivers(Associations):
    def __init__(self, scores: Scores, group: int, factors: int = 0) -> None:
        super().__init__(scores, factors)
        design = scores.design
        self.is_cause = design.group_of == group
        self._causes, self.outcomes = np.flatnonzero(self.is_cause), np.flatnonzero(~self.is_cause)
        filled = rough_cells(amounts_below_limits(scores.columns, design, scores.limits), design)
        self._filled = self.columns if filled is scores.columns else for_testing(filled, design, factors)
        self._cause_columns = self._filled[design.features_of(self._causes)]
        self._bends = {
            cause: for_testing(bends[:1].astype(np.float32), design)
            for cause, bends in scores.bends.items()
            if self.is_cause[cause]
        }
        # By outcome. Each lead or candidate is an array of causes: itself, and then its look-alikes.
        self.leads: dict[int, list[Array]] = {outcome: [] for outcome in self.outcomes.tolist()}
        self._candidates: dict[int, Array] = {}

    def select(self, level: float) -> tuple[Tested, list[Array]]:
        """Find the leads. Returns their tests and those of the candidates left over, and each one's look-alikes."""
        tests, growing = len(self._causes) * len(self.outcomes), self.outcomes.tolist()
        p_values: dict[int, float] = {}  # of the candidates
        earlier: list[float] = []  # of the leads, at their step
        usual_ratio = None
        while growing:
            best, sizes = self._best_causes(growing, [self._lead_causes(outcome) for outcome in growing])
            self._candidates |= dict(zip(growing, best, strict=True))
            pairs = np.column_stack([[causes[0] for causes in best], growing])
            usual_ratio = usual_ratio or usual_ratio_among(self, pairs[np.argsort(-sizes)])
            p_values |= dict(zip(growing, results_of(self, pairs, usual_ratio).p_value.tolist(), strict=True))
            q_values = benjamini_hochberg(np.nan_to_num([*p_values.values(), *earlier], nan=1), tests)
            passing = [outcome for outcome, q_value in zip(p_values, q_values, strict=False) if q_value <= level]
            for outcome in passing:
                self.leads[outcome].append(self._candidates.pop(outcome))
                earlier.append(p_values.pop(outcome))
            growing = [outcome for outcome in passing if len(self.leads[outcome]) < MOST_LEADS]
        self._choose_again()

        found = [(causes, outcome) for outcome, leads in self.leads.items() for causes in leads]
        found += [
            (new, outcome) for outcome, new in self._candidates.items() if new[0] not in self._lead_causes(outcome)
        ]
        pairs = np.array([(causes[0], outcome) for causes, outcome in found], np.int64)
        result = results_of(self, pairs, usual_ratio or 1)
        q_values = benjamini_hochberg(np.nan_to_num(result.p_value, nan=1), tests)
        tested = Tested(pairs, result, q_values, q_values <= level, tests, usual_ratio or 1)
        return tested, [causes[1:] for causes, _ in found]

    def _choose_again(self) -> None:
        """Choose each lead given the later ones too. The first may have been a mere neighbour of two real causes."""
        for place in range(MOST_LEADS):
            outcomes = [outcome for outcome, leads in self.leads.items() if len(leads) > max(place, 1)]
            if not outcomes:
                break
            others = [np.delete(self._lead_causes(outcome), place).tolist() for outcome in outcomes]
            for outcome, causes in zip(outcomes, self._best_causes(outcomes, others)[0], strict=True):
                self.leads[outcome][place] = causes

    def _lead_causes(self, outcome: int) -> list[int]:
        return [int(causes[0]) for causes in self.leads[outcome]]

    def held_fixed(self, pairs: Array) -> Array:
        """The outcome's leads. A cause that was not selected stands in for the lead that is most like it, if any is."""
        held = []
        for pair in pairs.tolist():
            cause, outcome = pair if self.is_cause[pair[0]] else pair[::-1]
            leads = self._lead_causes(outcome)
            is_candidate = outcome in self._candidates and self._candidates[outcome][0] == cause
            if cause in leads:
                leads.remove(cause)
            elif leads and not is_candidate and (likeness := self._likeness(cause, np.array(leads))).max() >= ALIKE:
                del leads[int(likeness.argmax())]
            held.append(leads)
        return self._stacked(held)

    def _likeness(self, cause: int, others: Array) -> Array:
        firsts = self.terms.indptr
        return np.asarray(np.abs(self._filled[firsts[others]] @ self._filled[firsts[cause]]))

    def _stacked(self, held: list[list[int]]) -> Array:
        """For each list of causes, all the columns that hold them fixed, filled up with zeros."""
        firsts, blocks = self.terms.indptr, []
        for causes in held:
            own = [self._filled[firsts[cause] : firsts[cause + 1]] for cause in causes]
            blocks.append(
                np.concatenate([self._filled[:0], *own, *(self._bends[c] for c in causes if c in self._bends)])
            )
        stacked = np.zeros((len(blocks), max(map(len, blocks)), self._filled.shape[1]), np.float32)
        for row, block in zip(stacked, blocks, strict=True):
            row[: len(block)] = block
        return stacked

    def _best_causes(self, outcomes: list[int], held: list[list[int]]) -> tuple[list[Array], Array]:
        """For each outcome, the cause that adds most to its `held` ones, with its look-alikes, and its r²."""
        step = 1 + _SLAB // max(self._cause_columns.shape) // (1 + max(map(len, held)))

        def best_of(start: int) -> list[tuple[Array, float]]:
            squares = self._partial_squares(np.array(outcomes[start : start + step]), held[start : start + step])
            return [(self._with_look_alikes(row), float(row.max())) for row in squares]

        slabs = with_progress("Looking for each outcome's causes", best_of, range(0, len(outcomes), step))
        found = [each for slab in slabs for each in slab]
        return [causes for causes, _ in found], np.array([size for _, size in found])

    def _partial_squares(self, outcomes: Array, held: list[list[int]]) -> Array:
        """Outcomes by causes: the squared correlation given each outcome's `held` causes."""
        design, causes = self.terms.design, self._cause_columns
        columns, basis = self.columns[design.features_of(outcomes)], orthonormal(self._stacked(held))
        if not basis.size:
            return screened(self.terms, np.square(columns @ causes.T), outcomes, self._causes)
        basis = np.repeat(basis, design.widths[outcomes], axis=0)
        rest = unit(columns - (np.vecdot(basis, columns[:, None])[:, None] @ basis)[:, 0])
        explained = np.square(basis.reshape(-1, basis.shape[2]) @ causes.T).reshape(*basis.shape[:2], -1).sum(axis=1)
        squares = np.square(rest @ causes.T) / np.where(explained < 1 - _LEAST_LEFT, 1 - explained, np.inf)
        return screened(self.terms, squares, outcomes, self._causes)

    def _with_look_alikes(self, squares: Array) -> Array:
        """The best cause, then the fewest like it that hold 95% of their likelihood, (1 − r²)^(−n/2), with it."""
        lead = int(squares.argmax())
        left = max(1 - float(squares[lead]), 1e-6)
        near = np.flatnonzero(squares >= min(1 - left * np.exp(2 * _NEGLIGIBLE / self.freedom), squares[lead]))
        near = near[(self._likeness(self._causes[lead], self._causes[near]) >= ALIKE) | (near == lead)]
        near = near[np.argsort(-squares[near], kind="stable")]
        likelihoods = (np.maximum(1 - squares[near].astype(float), left) / left) ** (-self.freedom / 2)
        last = np.searchsorted(likelihoods.cumsum(), _COVERAGE * likelihoods.sum())
        # Equal causes differ only by rounding, and are in or out together.
        return np.asarray(self._causes[near[likelihoods >= 0.99 * likelihoods[last]]])
