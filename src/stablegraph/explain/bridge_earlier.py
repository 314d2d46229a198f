"""The wording for bridge models of releases 1.0 and 1.1, whose links came from other tests than today's."""

from collections.abc import Iterator

import numpy as np

from stablegraph.data.errors import counted
from stablegraph.model.bridge_evidence import Method
from stablegraph.model.bridges import BridgeModel

INDIRECT = "No direct link", "Other variables account for their correlation."
_HELD_FIXED = {
    Method.MIXED: (
        "Each pair was tested in a linear mixed model with all other variables as a random effect (after Yu et al. "
        "2006), with a form of genomic control (Devlin and Roeder 1999)."
    ),
    Method.SATURATED: "Each pair was tested for partial correlation given all other variables.",
    Method.BLOCKING: (
        "Each pair was tested for correlation given one variable of each other link that could connect it, the links "
        "being found by a stepwise search."
    ),
}


def figures(model: BridgeModel, at: int, p_value: str, partial: str) -> list[str]:
    """What release 1.1 measured of a recorded pair. Its estimate and its test could hold different things fixed."""
    evidence, method = model.evidence, model.evidence.procedure.method
    tested = (
        "Given a shrunken fit of the other variables" if method is Method.MIXED else "With the other links allowed for"
    )
    if np.isnan(evidence.partial_r[at]):
        return [f"{tested}, {abs(evidence.association[at]):.2f} is left ({p_value})."]
    given_all = f"Given all other variables, the partial correlation is {partial}"
    if not evidence.given_all[at]:
        return [f"{tested}, the partial correlation is {partial}, with {p_value}."]
    if method is Method.SATURATED:
        return [f"{given_all}, with {p_value}."]
    return [f"{tested}, {evidence.association[at]:.2f} is left ({p_value}).", f"{given_all}."]


def unrecorded(model: BridgeModel, first: int, second: int) -> tuple[str, list[str]]:
    procedure, known = model.evidence.procedure, model.overview(first, second)
    if procedure.method is Method.UNRECORDED:
        return "Not recorded", [
            "The graph does not link them, and keeps evidence only for links and the nearest misses."
        ]
    seen = []
    if known:
        seen = [f"They correlate at {known[0]:.2f}. With the other links allowed for, about {known[1]:.2f} is left."]
    if "fdr" not in model.settings:
        return "Not selected", ["The pair did not enter the path, nor was it next in line.", *seen]
    if known and known[1] < procedure.detectable and procedure.is_indirect(*known[:2]):
        return INDIRECT[0], [INDIRECT[1], *seen]
    return "No link shown", ["With the other links allowed for, it was not among the pairs that came close.", *seen]


def tests(model: BridgeModel, rate: str) -> Iterator[str]:
    """How the links were chosen, for a paragraph of methods."""
    evidence, procedure = model.evidence, model.evidence.procedure
    if procedure.method is Method.UNRECORDED:
        yield (
            "Candidates from a partitioned Markov network (Liu et al. 2016) were tested given one variable of each "
            f"other link, at {rate}."
        )
        return
    yield _HELD_FIXED[procedure.method]
    if evidence.unordered.any() or model.settings.get("features") == "curved":
        yield "A variable of several terms or unordered levels was tested as a block, by Wilks' lambda."
    if procedure.factors:
        components = counted(procedure.factors, "combination")
        yield f"To allow for shared hidden factors, {components} of principal components were regressed out."
    yield (
        "P-values allowed for unequal variances (White 1980) and for rare values (a saddlepoint approximation; "
        "Barndorff-Nielsen 1986)."
    )
    if "pairs" in model.settings:
        yield f"Tests were two-sided, and limited to {counted(procedure.tests, 'listed pair')}, at {rate}."
    else:
        yield (
            f"Links were selected from {counted(procedure.tests, 'pair')} at {rate}, in which the risk that a link "
            "belongs to correlated variables counted as an error. Pairs that could not be told from a link were "
            "reported with it as a set (after the credible sets of Wang et al. 2020)."
        )


def estimates(model: BridgeModel) -> Iterator[str]:
    evidence = model.evidence
    if evidence.procedure.method is Method.UNRECORDED:
        return
    exact, held = evidence.given_all[~np.isnan(evidence.low)], "given the same variables as the tests"
    if evidence.procedure.method is Method.MIXED:
        held = "given a shrunken fit of the other variables (and so estimate no population value)"
    if exact.any():
        held = "given all other variables" + (
            "" if exact.all() else f" or, where those all but fix one of the pair, {held}"
        )
    yield f"Partial correlations are {held}, with 95% intervals by Fisher's transformation."
    if "fdr" in model.settings and "pairs" not in model.settings:
        yield "A link's interval was widened towards zero for its selection (after Benjamini and Yekutieli 2005)."
    if model.contrast is not None:
        yield "Intervals of the differences between the sides were built from those of the sides (Zou 2007)."
