"""The question that a bridge graph answers, and what its reader must know before trusting the answer."""

import numpy as np

from stablegraph.data.errors import counted
from stablegraph.model.bridge_evidence import ALL, NONE, Reason
from stablegraph.model.bridges import BridgeModel

FEWEST_DOUBTFUL, _LEAST_VANISHING_SHARE = 3, 0.2  # about as many of any list are false, and vanish at any change

ONLY_HELD_FIXED = (
    "It has its sign only once other variables are held fixed, as the plain correlation is nil or opposite. Two causes "
    "of one effect look like that."
)


def question(model: BridgeModel) -> str:
    """One plain sentence."""
    procedure = model.evidence.procedure
    pairs = "variables" if procedure.within else "variables of different groups"
    if procedure.method.is_earlier:
        return f"Which {pairs} are linked in a way that the other variables don't account for?"
    factors = f", and {counted(procedure.factors, 'hidden factor')} allowed for" if procedure.factors else ""
    if procedure.given == ALL:
        return f"Which {pairs} are directly linked, with every other measured variable held fixed{factors}?"
    if procedure.given == NONE:
        return f"Which {pairs} are associated at all, with no other variable held fixed{factors}?"
    others = "the other group" if len(model.groups) == 2 else "the other groups"
    return (
        f"Which variables of '{procedure.given}' drive each variable of {others}, with only its other causes in "
        f"'{procedure.given}' held fixed{factors}?"
    )


def link_noun(model: BridgeModel) -> str:
    return "association" if model.evidence.procedure.given == NONE else "link"


def measure(model: BridgeModel) -> str:
    """What `partial_r` is called."""
    return "Correlation" if model.evidence.procedure.given == NONE else "Partial correlation"


def factor_notice(model: BridgeModel) -> str:
    """Empty unless hidden factors could account for many of the links."""
    evidence, factors = model.evidence, model.evidence.procedure.factors_seen
    doubtful, links = int(np.sum(evidence.beyond_factors == 0)), int(np.sum(evidence.reason == Reason.LINK))
    if evidence.procedure.vanishing < max(FEWEST_DOUBTFUL, _LEAST_VANISHING_SHARE * links):
        return ""
    return (
        f"{doubtful:,} of the {links:,} links could come from {counted(factors, 'hidden factor')}. If batches or a mix "
        f"of cell types may have moved many variables at once, use `factors={factors}`. Items that measure one trait, "
        "or any dense network, look the same: then keep this list."
    )


def replication(model: BridgeModel) -> str:
    """How many of an earlier cohort's pairs hold in this one. Empty if the listed pairs came with no figures."""
    if not model.replicates:
        return ""
    earlier, level = model.evidence.earlier_r, model.settings["fdr"]
    products, passed = earlier * model.evidence.partial_r, model.q_value <= level
    same, opposite = (int(np.sum(passed & mask)) for mask in (products > 0, products < 0))
    return (
        f"{same:,} of {counted(int(np.isfinite(earlier).sum()), 'earlier pair')} replicate: they pass here with the "
        f"same sign. {opposite:,} pass with the opposite sign. Passing or not, {int(np.sum(products > 0)):,} keep "
        "their sign, where chance would give half."
    )
