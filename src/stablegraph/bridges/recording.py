"""From the findings to the evidence that a model keeps on each recorded pair."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from stablegraph.bridges.findings import Changed, Findings
from stablegraph.bridges.inference.changes import Comparison, heterogeneity
from stablegraph.bridges.inference.estimates import Estimate, Estimates, widened
from stablegraph.bridges.inference.partial import NOTHING, Partials
from stablegraph.bridges.preprocessing.design import Pair
from stablegraph.bridges.preprocessing.scores import Scores
from stablegraph.data.arrays import Array
from stablegraph.data.false_discoveries import benjamini_hochberg
from stablegraph.model.bridges import Contrast, Evidence, Procedure, Reason

_OVERVIEW_VARIABLES = 2_000
_REACHABLE = 0.62  # the share of a rare variable's information that it shows by meeting a normal one's extremes


class Measured(NamedTuple):
    scores: Array
    correlation: float = np.nan
    association: float = np.nan
    p_value: float = np.nan
    estimate: Estimate = Estimate()
    rows: int = 0
    frequency: float = 0
    heterogeneity: float = np.nan
    free: float = np.nan


class Recorder:
    """Measures the pairs, which are in the model's order. `variable_of` has each node's variable in the design."""

    def __init__(
        self,
        scores: Scores,
        findings: Findings,
        pairs: Sequence[Pair],
        variable_of: Array,
        closed: Collection[int],
        seed: int,
    ) -> None:
        self._scores, self._findings, self._pairs, self._variable_of = scores, findings, pairs, variable_of
        partials = findings.partials
        self._plain = partials if partials.scores is scores and not partials.mixed else Partials(scores)
        self._estimates = Estimates(scores, partials, closed, seed)
        self._sets = [
            (link, other)
            for link in findings.links
            if link in findings.rates
            for other in findings.rates[link].look_alikes
        ]
        self._link_of = {other: link for link, other in reversed(self._sets)}
        self.measured = [self._measure(pair) for pair in pairs]

    def _measure(self, pair: Pair) -> Measured:
        from scipy.special import chdtri

        findings, design, estimates = self._findings, self._scores.design, self._estimates
        given = findings.given(pair, self._link_of.get(pair))
        if (found := findings.partials.association(pair, given)) is None:
            return Measured(np.full(design.varies.shape[1], np.nan), rows=int(findings.partials.rows_of(pair).sum()))
        if not design.signed[list(pair)].all() and found.correlation < 0:
            found = found._replace(correlation=-found.correlation, second=-found.second)
        environment_of = design.named_environment_of
        scores = estimates.by_environment(pair, found, environment_of)
        plain = self._plain.correlations(np.array(pair[:1]), np.array(pair[1:]), NOTHING)
        estimate = estimates.of(pair, given, found)
        if findings.tested and not findings.listed and pair in findings.links:
            z, needed = np.sqrt(chdtri(1, [max(found.p_value, 1e-300), findings.bar]))
            estimate = widened(estimate, z, needed, findings.bar / findings.level)
        return Measured(
            scores,
            float(plain[0, 0] if plain.size == 1 else np.linalg.norm(plain, 2)),
            found.correlation,
            found.p_value,
            estimate,
            int(found.rows.sum()),
            estimates.frequency(found),
            heterogeneity(found, scores, environment_of, design.subject_of) if pair in findings.links else np.nan,
            found.free,
        )

    def column(self, name: str) -> Array:
        return np.array([getattr(each, name) for each in self.measured], float)

    def evidence(self, changed: Changed | None) -> Evidence:
        from scipy.special import chdtri

        findings, scores, design = self._findings, self._scores, self._scores.design
        needed, worth = chdtri(1, findings.bar), self.column("free")
        free = np.nanmedian(worth) if np.isfinite(worth).any() else design.free
        detectable = float(np.sqrt(-np.expm1(-needed / max(free - 1.5, 1e-3))))
        rare = scores.information < min(needed / _REACHABLE, design.free / 2)
        uneven = self.column("heterogeneity")
        tested = ~np.isnan(uneven)
        uneven[tested] = benjamini_hochberg(uneven[tested], int(tested.sum()))
        partial_r, low, high, given_all = np.reshape([each.estimate for each in self.measured], (-1, 4)).T
        place = {pair: at for at, pair in enumerate(self._pairs)}
        subjects = 0 if design.subject_of is None else int(design.subject_of.max()) + 1
        procedure = Procedure(
            mixed=findings.partials.mixed,
            saturated=findings.partials.saturated,
            factors=findings.partials.scores.factors,
            ranked=scores.ranked,
            limited=scores.limited,
            subjects=subjects,
            tests=findings.tests,
            detectable=detectable,
        )
        reasons = [self._reason(*each, rare, procedure) for each in zip(self._pairs, self.measured, strict=True)]
        return Evidence(
            procedure,
            reason=np.array(reasons, np.uint8),
            correlation=self.column("correlation").astype(np.float32),
            association=self.column("association").astype(np.float32),
            p_value=self.column("p_value"),
            partial_r=partial_r.astype(np.float32),
            low=low.astype(np.float32),
            high=high.astype(np.float32),
            given_all=given_all.astype(bool),
            rows=self.column("rows").astype(np.int64),
            heterogeneity=uneven,
            look_alikes=np.array([(place[link], place[other]) for link, other in self._sets], np.int64).reshape(-1, 2),
            unordered=~design.signed[self._variable_of],
            rare=rare[self._variable_of],
            overview=self._overview(changed),
        )

    def _reason(self, pair: Pair, measured: Measured, rare: Array, procedure: Procedure) -> Reason:
        findings = self._findings
        if pair in findings.links and (not findings.tested or findings.rates[pair].q_value <= findings.level):
            return Reason.LINK
        if np.isnan(measured.p_value):
            return Reason.UNMEASURED
        if not findings.tested:
            return Reason.PENALISED
        if pair in self._link_of:
            return Reason.LOOK_ALIKE
        if measured.p_value <= findings.bar and pair in findings.rates:
            return Reason.UNPLACED
        if rare[list(pair)].any():
            return Reason.RARE
        return Reason.INDIRECT if procedure.is_indirect(measured.correlation, measured.association) else Reason.CHANCE

    def _overview(self, changed: Changed | None) -> Array:
        design, every = self._scores.design, np.arange(len(self._variable_of))
        if design.indptr[-1] > _OVERVIEW_VARIABLES:
            return np.zeros((0, 0), np.int8)
        linear = np.ix_(design.indptr[:-1], design.indptr[:-1])
        statistics = np.zeros((len(every), len(every)))
        for first, second, screened in self._findings.partials.screen(self._findings.blocked):
            statistics[np.ix_(first, second)] = np.maximum(statistics[np.ix_(first, second)], screened)
        layers = [
            self._plain.correlations(every, every, NOTHING)[linear],
            np.sqrt(-np.expm1(-np.maximum(statistics, statistics.T) / design.free)),
            *([] if changed is None else [changed.differences.overview(every, every)[linear]]),
        ]
        higher, lower = (self._variable_of[end] for end in np.tril_indices(len(every), -1))
        across = design.group_of[higher] != design.group_of[lower]
        return np.array([np.clip(100 * layer[higher, lower] * across, -127, 127).round() for layer in layers], np.int8)

    def contrast(self, changed: Changed, sides: tuple[str, ...]) -> Contrast:
        differences, search, rates = changed
        compared: list[Comparison] = [differences.compare(pair, search.given(pair)) for pair in self._pairs]
        figures = np.reshape(compared, (-1, 5)).astype(np.float32)
        q_values = np.array([rates[pair].q_value if pair in rates else 1 for pair in self._pairs], float)
        q_values[np.isnan(figures[:, 0])] = np.nan
        low, high, change = figures[:, 2:].T.copy()
        sizes, margin = differences.sizes, differences.usual_margin()
        return Contrast(sides, sizes, figures[:, :2].copy(), low, high, q_values, change.astype(np.uint8), margin)
