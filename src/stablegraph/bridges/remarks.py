"""What the account says about a fit, and why a graph is empty."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stablegraph.bridges.findings import Families, Findings
from stablegraph.bridges.inference.drivers import MOST_LEADS
from stablegraph.bridges.preprocessing.scores import RARE_ROWS
from stablegraph.data.errors import counted, listing
from stablegraph.explain.bridge_question import NO_INTERVALS, factor_notice, reach
from stablegraph.explain.explanation import q_text
from stablegraph.model.bridge_evidence import Method, Reason
from stablegraph.model.bridges import BridgeModel

_NAMED = 3
_WORTH_SAYING = 0.15  # a smallest detectable correlation
_FEWEST_UNLINKED = 3


def other_questions(findings: Findings, plain: Families) -> str:
    """Advice, if in some group most of the variables that have an association have no direct link."""
    design = plain.question.terms.design
    associated = plain.passing()
    partners = np.bincount(associated.ravel(), minlength=len(design.names))
    unlinked = (partners > 0) & np.isin(np.arange(len(partners)), findings.covered(), invert=True)
    lacking, having = (np.bincount(design.group_of, each) for each in (unlinked, partners > 0))
    if not np.any((lacking >= _FEWEST_UNLINKED) & (2 * lacking > having)):
        return ""
    advice = (
        f"{counted(int(unlinked.sum()), 'variable')} with a clear association got no direct link. With no other "
        f"variable held fixed, at least {counted(len(associated), 'pair')} would pass: `given='none'` lists them."
    )
    if len(design.groups) > 1:
        group = design.groups[design.group_of[partners.argmax()]]
        advice += (
            " A variable that drives many others hides its own links, so if one group holds the causes, name it, as in "
            f"`given='{group}'`."
        )
    return advice


def changed_factors(pairs: int) -> str:
    return (
        "Many pairs change together, as they do if a hidden factor is stronger on one side. That accounts for "
        f"{counted(pairs, 'change')} which would otherwise pass, and `factors=0` restores them."
    )


def remarked(model: BridgeModel, if_empty: str, advice: str) -> BridgeModel:
    """The model with notes on its tests, and the reason if it has no link."""
    notes = list(_notes(model)) if "fdr" in model.settings else []
    if len(model.weights.data):
        return replace(model, account=model.account.extended(*notes, *filter(None, [advice])))
    return replace(model, account=model.account.extended(*notes), why_empty=_why_empty(model, if_empty, advice))


def _notes(model: BridgeModel) -> Iterator[str]:
    evidence = model.evidence
    procedure = evidence.procedure
    if notice := factor_notice(model):
        yield notice
    if procedure.related:
        yield (
            f"'{procedure.given}' holds genotypes, so each test allowed for the rows' kinship, by a mixed model. "
            "`independent` turns that off."
        )
    if procedure.ranked:
        yield f"Far from normal, and so tested by ranks: {counted(procedure.ranked, 'variable')}."
    if procedure.method is Method.RIDGE:
        yield "With under ten rows for each variable, the others were held fixed by a shrunken fit."
    if not procedure.has_intervals:
        yield NO_INTERVALS
    if evidence.rare.any():
        names = listing(map(model.vocabulary.display, np.flatnonzero(evidence.rare).tolist()), _NAMED)
        yield f"Too rare to judge, as under {RARE_ROWS} rows differ from the rest: {names}."
    if (fixed := _never_measured(model)) and "pairs" not in model.settings:
        yield f"Not measured, as other variables determine them or too few rows hold them: {listing(fixed, _NAMED)}."
    if sets := len(np.unique(evidence.look_alikes[:, 0])):
        yield f"Links that could as well join near copies of their variables: {sets:,}. Each names its look-alikes."
    outcomes = model.ends()[1][evidence.reason == Reason.LINK]
    if procedure.method is Method.LEADS and (full := np.flatnonzero(np.bincount(outcomes) >= MOST_LEADS)).size:
        names = listing(map(model.vocabulary.display, full.tolist()), _NAMED)
        yield f"The search stops at {MOST_LEADS} causes of an outcome, so these may have more: {names}."
    if procedure.detectable >= _WORTH_SAYING:
        yield reach(model)


def _never_measured(model: BridgeModel) -> list[str]:
    """The variables that have two recorded pairs or more, and no figures for any."""
    ends = np.concatenate(model.ends())
    size = len(model.vocabulary)
    known = np.bincount(ends, np.tile(model.evidence.reason != Reason.UNMEASURED, 2), size)
    unmeasured = np.flatnonzero((np.bincount(ends, minlength=size) > 1) & (known == 0))
    return list(map(model.vocabulary.display, unmeasured.tolist()))


def _why_empty(model: BridgeModel, reason: str, advice: str) -> str:
    evidence = model.evidence
    nearest = np.argsort(evidence.p_value, kind="stable")[:_NAMED]
    nearest = nearest[evidence.p_value[nearest] < 1 - 1e-6]
    if not len(nearest):
        return "The variables are uncorrelated in every pair that could be measured."
    misses = []
    for at in nearest:
        names = " with ".join(f"'{name}'" for name in model.names_of(at))
        q_value = model.q_value[at]
        misses.append(f"{names} (q-value {q_text(q_value, model.settings.get('fdr'))})" if q_value < 1 else names)
    sentences = [reason, f"The nearest misses: {'; '.join(misses)}."]
    if "fdr" in model.settings:
        sentences.append(reach(model))
        sentences.append(advice or "More rows or a higher `fdr` may show some.")
    if "fdr" in model.settings and evidence.procedure.method in (Method.EXACT, Method.RIDGE):
        sentences.append("For the strongest pairs with no error rate, give `links`.")
    return " ".join(sentences)
