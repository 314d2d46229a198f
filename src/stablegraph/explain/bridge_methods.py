"""What was done to get a bridge graph, as the methods section of a paper would put it."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from stablegraph.data.errors import counted
from stablegraph.model.bridges import DEFAULT_FDR, BridgeModel, Evidence

_TRANSFORMS = {
    "log": "logarithms (a zero taken as half of its variable's smallest positive value)",
    "clr": "centred log ratios (Aitchison 1986; a zero taken as half of its variable's smallest positive value)",
    "rank": "the normal scores of their ranks",
}
_NETWORK = "a partitioned Markov network (Liu et al. 2016)"
_SOURCES = {
    "Aitchison 1986": "The Statistical Analysis of Compositional Data. Chapman and Hall",
    "Barndorff-Nielsen 1986": "Biometrika 73, 307–322",
    "Benjamini and Hochberg 1995": "Journal of the Royal Statistical Society B 57, 289–300",
    "Benjamini and Yekutieli 2005": "Journal of the American Statistical Association 100, 71–81",
    "Devlin and Roeder 1999": "Biometrics 55, 997–1004",
    "Jarque and Bera 1987": "International Statistical Review 55, 163–172",
    "Liang and Zeger 1986": "Biometrika 73, 13–22",
    "Liu et al. 2016": "Structure Learning of Partitioned Markov Networks. ICML",
    "Wang et al. 2020": "Journal of the Royal Statistical Society B 82, 1273–1300",
    "White 1980": "Econometrica 48, 817–838",
    "Yu et al. 2006": "Nature Genetics 38, 203–208",
    "Zou 2007": "Psychological Methods 12, 399–413",
}


def methods(model: BridgeModel) -> str:
    """One paragraph, with citations by author and year."""
    sentences = [*_data(model), *_preparation(model), *_selection(model)]
    if model.evidence is not None:
        sentences += _estimates(model, model.evidence)
    return " ".join(sentences)


def references(paragraph: str) -> list[str]:
    """Where to find what a paragraph of methods cites."""
    return [f"{citation}. {source}." for citation, source in _SOURCES.items() if citation in paragraph]


def _joined(parts: Iterable[str]) -> str:
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last


def _data(model: BridgeModel) -> Iterator[str]:
    sizes = (
        f"{group} ({counted(int((model.group_of == at).sum()), 'variable')})" for at, group in enumerate(model.groups)
    )
    rows = counted(int(model.environment_sizes.sum()), "observation")
    yield f"Direct associations between {_joined(sizes)} were sought in {rows} with stablegraph."
    if model.evidence is not None and (subjects := model.evidence.procedure.subjects):
        column = model.settings.get("subject", "subject")
        yield (
            f"The observations were repeated measures of {subjects:,} subjects ({column}), "
            "so tests and intervals used variances clustered by subject (Liang and Zeger 1986)."
        )


def _preparation(model: BridgeModel) -> Iterator[str]:
    settings = model.settings
    if codes := settings.get("missing"):
        yield f"Cells that held {_joined(codes)} were taken as missing."
    for order in settings.get("levels", ()):
        yield f"The answers {_joined(order)} were scored in that order."
    present = settings.get("min_present", 0)
    shares = present if isinstance(present, Mapping) else {"*": present}
    for group, share in sorted(shares.items(), key=lambda entry: entry[0] == "*"):
        if share:
            which = f"Variables of {group}" if group != "*" else "Other variables" if len(shares) > 1 else "Variables"
            yield f"{which} that were non-zero in under {100 * share:g}% of the observations were left out."
    for group, transform in settings.get("transform", {}).items():
        yield f"The values of {group} were replaced by {_TRANSFORMS[transform]}."
    if len(model.environments) > 1:
        column = f"levels of {settings['env']}" if "env" in settings else "environments"
        yield f"Variables were centred within each of {len(model.environments):,} {column}."
    if covariates := settings.get("adjust"):
        yield f"All variables were adjusted for {_joined(covariates)} by linear regression."
    if settings.get("features") == "curved":
        yield "Numeric variables entered as linear and quadratic terms in their ranks."
    if model.evidence is None:
        return
    procedure = model.evidence.procedure
    if procedure.ranked:
        yield (
            f"For the tests, normal scores of the ranks replaced {counted(procedure.ranked, 'variable')} that departed "
            "from normality (Jarque and Bera 1987, at the 1% level)."
        )
    if procedure.limited:
        yield (
            f"In {counted(procedure.limited, 'variable')}, many observations shared the lowest value. These were "
            "taken as below a detection limit, and replaced by their expectation given the rest of the group."
        )
    if model.account.counts.get("empty cells"):
        yield (
            "Each pair was tested on the observations that held both variables. Missing values of the other "
            "variables were replaced by their expectations."
        )


def _selection(model: BridgeModel) -> Iterator[str]:
    settings, evidence = model.settings, model.evidence
    if "fdr" not in settings:
        objective = "published" if settings.get("objective") == "paper" else "profiled"
        chosen = (
            f"the {settings['links']:,} strongest"
            if "links" in settings
            else f"those at penalty {settings.get('penalty', 0):g}"
        )
        yield f"Links were {chosen} of {_NETWORK}, with the {objective} objective. No error rate was controlled."
        return
    rate = f"a false discovery rate of {settings['fdr']:g} (Benjamini and Hochberg 1995)"
    if evidence is None:
        yield f"Candidates from {_NETWORK} were tested given one variable of each other link, at {rate}."
        return
    procedure = evidence.procedure
    if procedure.mixed:
        yield (
            "Each pair was tested in a linear mixed model with all other variables as a random effect (after "
            "Yu et al. 2006), with a form of genomic control (Devlin and Roeder 1999)."
        )
    elif procedure.saturated:
        yield "Each pair was tested for partial correlation given all other variables."
    else:
        yield (
            "Each pair was tested for correlation given one variable of each other link that could connect it, the "
            "links being found by a stepwise search."
        )
    if evidence.unordered.any() or settings.get("features") == "curved":
        yield "A variable of several terms or unordered levels was tested as a block, by Wilks' lambda."
    if procedure.factors:
        components = counted(procedure.factors, "combination")
        yield f"To allow for shared hidden factors, {components} of principal components were regressed out."
    yield (
        "P-values allowed for unequal variances (White 1980) and for rare values (a saddlepoint approximation; "
        "Barndorff-Nielsen 1986)."
    )
    if "pairs" in settings:
        yield f"Tests were two-sided, and limited to {counted(procedure.tests, 'listed pair')}, at {rate}."
    else:
        yield (
            f"Links were selected from {counted(procedure.tests, 'pair')} at {rate}, in which the risk that a link "
            "belongs to correlated variables counted as an error. Pairs that could not be told from a link were "
            "reported with it as a set (after the credible sets of Wang et al. 2020)."
        )


def _estimates(model: BridgeModel, evidence: Evidence) -> Iterator[str]:
    measured = evidence.given_all[~np.isnan(evidence.low)]
    blocked = "given the same variables as the tests"
    if evidence.procedure.mixed:
        blocked = "given a shrunken fit of the other variables (and so estimate no population value)"
    if measured.any():
        blocked = "given all other variables" + f" or, where those all but fix one of the pair, {blocked}" * (
            not measured.all()
        )
    yield f"Partial correlations are {blocked}, with 95% intervals by Fisher's transformation."
    if "fdr" in model.settings and "pairs" not in model.settings:
        yield "A link's interval was widened towards zero for its selection (after Benjamini and Yekutieli 2005)."
    if (contrast := model.contrast) is not None:
        sides = _joined(f"{side} ({size:,})" for side, size in zip(contrast.sides, contrast.sizes, strict=True))
        column = model.settings.get("contrast", "the contrast")
        yield (
            f"The sides of {column}, {sides}, were standardised apart, and each "
            "pair's correlation was compared between them given the same variables on both, at a false discovery rate "
            f"of {model.settings.get('fdr', DEFAULT_FDR):g}. Intervals of the differences were built from those of "
            "the sides (Zou 2007)."
        )
