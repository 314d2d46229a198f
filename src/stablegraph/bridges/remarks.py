"""What the account says about a fit, and why a graph is empty."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stablegraph.bridges.findings import Findings
from stablegraph.bridges.network.pairing import RESAMPLES
from stablegraph.bridges.network.path import Path
from stablegraph.bridges.network.solver import COEFFICIENTS, Outcome
from stablegraph.data.arrays import Array
from stablegraph.data.errors import counted, listing
from stablegraph.model.bridges import BridgeModel, Evidence, Reason

_NAMED = 3
_WORTH_SAYING = 0.15  # a smallest detectable correlation


def path_troubles(path: Path, links: int, wanted: int | None, unsettled: int) -> Iterator[str]:
    where = f"The path stopped at penalty {path.penalties[-1]:.3g}"
    if path.obstacle is Outcome.UNBOUNDED:
        yield f"{where}: below it, `objective='paper'` has no minimum. The default objective always has one."
    if path.obstacle is Outcome.TOO_LARGE:
        yield f"{where}: below it, the fit needs over {COEFFICIENTS:,} coefficients. Weaker links are not covered."
    if path.obstacle is Outcome.UNCONVERGED:
        yield f"{where}, as the solver kept failing. Weaker links are not covered."
    if path.unconverged:
        yield (
            f"The solver did not converge at {len(path.unconverged)} of {len(path.penalties)} penalties, from "
            f"{path.unconverged[0]:.3g} down, so weights there are rough. The usual causes are a tiny "
            "`penalty` and extreme values, which a `transform` to ranks removes."
        )
    if unsettled:
        yield f"The solver did not converge in {unsettled} of {RESAMPLES} refits, so the frequencies are rough."
    if wanted and 0 < links < wanted:
        yield f"The path holds only {counted(links, 'link')}, fewer than `links={wanted}`."


def remarked(model: BridgeModel, findings: Findings, if_empty: str) -> BridgeModel:
    """The model with notes on its tests, and the reason if it has no link."""
    if findings.tested and model.evidence is not None:
        model = replace(model, account=model.account.extended(*_notes(model, model.evidence)))
    if findings.links or model.evidence is None:
        return model
    names = findings.partials.design.names
    ends = model.vocabulary.indices(names[end] for pair in findings.misses[:_NAMED] for end in pair)
    return replace(model, why_empty=_why_empty(model, model.evidence, if_empty, model.locate(ends[::2], ends[1::2])))


def _notes(model: BridgeModel, evidence: Evidence) -> Iterator[str]:
    procedure = evidence.procedure
    if procedure.ranked:
        yield f"Far from normal, and so tested by ranks: {counted(procedure.ranked, 'variable')}."
    if procedure.mixed:
        yield "There are too few rows to hold every link fixed, so the test is a mixed model of all the variables."
    if procedure.factors:
        yield "Hidden factors move more than one group. They were regressed out, as their links are not direct."
    if evidence.rare.any():
        names = listing(map(model.vocabulary.display, np.flatnonzero(evidence.rare).tolist()), _NAMED)
        yield f"Too rare to judge, with nearly the same value in every row: {names}."
    if sets := len(np.unique(evidence.look_alikes[:, 0])):
        yield f"Links that could as well join near copies of their variables: {sets:,}. See the column look_alikes."
    if len(unplaced := np.flatnonzero(evidence.reason == Reason.UNPLACED)):
        nearest = unplaced[np.argsort(evidence.p_value[unplaced], kind="stable")[:_NAMED]]
        named = "; ".join(_named(model, at) for at in nearest) + ("; …" if len(unplaced) > _NAMED else ".")
        yield f"Left out {counted(len(unplaced), 'pair')} that chance can't explain but similar pairs could: {named}"
    if procedure.detectable >= _WORTH_SAYING:
        yield (
            f"With these rows, a link needed a correlation of about {procedure.detectable:.2f}, with the others "
            "allowed for. Weaker ones may well exist."
        )


def _why_empty(model: BridgeModel, evidence: Evidence, reason: str, nearest: Array) -> str:
    """`nearest` are the places of the misses."""
    if not len(nearest):
        return "The groups are uncorrelated in every pair of their variables."
    rated = (_named(model, at) + f" (q-value {model.q_value[at]:.2g})" * bool(model.q_value[at] < 1) for at in nearest)
    text = f"{reason} The nearest misses: {'; '.join(rated)}."
    if "fdr" in model.settings:
        text += (
            f" A link needed a correlation of about {evidence.procedure.detectable:.2f}. More rows or a higher `fdr` "
            "may show some; `links` lists the strongest, with no error rate."
        )
    return text


def _named(model: BridgeModel, at: int) -> str:
    return " with ".join(f"'{name}'" for name in model.names_of(at))
