"""What was done to get a bridge graph, as the methods section of a paper would put it."""

from collections.abc import Iterable, Iterator, Mapping

from stablegraph.data.errors import counted
from stablegraph.explain import bridge_earlier
from stablegraph.explain.bridge_question import question
from stablegraph.model.bridge_evidence import Method
from stablegraph.model.bridges import DEFAULT_FDR, BridgeModel

_TRANSFORMS = {
    "log": "logarithms (a zero taken as half of its variable's smallest positive value)",
    "clr": "centred log ratios (Aitchison 1986; a zero taken as half of its variable's smallest positive value)",
    "rank": "the normal scores of their ranks",
}
_HELD_FIXED = {
    Method.EXACT: "Each pair was tested for partial correlation given all other variables.",
    Method.RIDGE: (
        "With under ten observations for each variable, each variable of a pair was regressed on the other with all "
        "remaining variables as a random effect, and the two likelihood ratios were combined into one t statistic. "
        "The partial correlations are therefore shrunken, and estimate no population value."
    ),
    Method.LEADS: (
        "Up to ten causes of each outcome were selected forwards, and each was tested for partial correlation given "
        "the others."
    ),
    Method.PLAIN: "Each pair was tested for correlation.",
}
_SOURCES = {
    "Aitchison 1986": "The Statistical Analysis of Compositional Data. Chapman and Hall",
    "Barndorff-Nielsen 1986": (
        "Inference on full or partial parameters based on the standardized signed log likelihood ratio. "
        "Biometrika 73, 307–322"
    ),
    "Benjamini and Hochberg 1995": (
        "Controlling the false discovery rate: a practical and powerful approach to multiple testing. "
        "Journal of the Royal Statistical Society B 57, 289–300"
    ),
    "Benjamini and Yekutieli 2005": (
        "False discovery rate-adjusted multiple confidence intervals for selected parameters. "
        "Journal of the American Statistical Association 100, 71–81"
    ),
    "Ćevid et al. 2020": (
        "Spectral deconfounding via perturbed sparse linear models. Journal of Machine Learning Research 21(232), 1–41"
    ),
    "Daniels 1954": "Saddlepoint approximations in statistics. Annals of Mathematical Statistics 25, 631–650",
    "Devlin and Roeder 1999": "Genomic control for association studies. Biometrics 55, 997–1004",
    "Jarque and Bera 1987": (
        "A test for normality of observations and regression residuals. International Statistical Review 55, 163–172"
    ),
    "Katsevich et al. 2023": (
        "Filtering the rejection set while preserving false discovery rate control. "
        "Journal of the American Statistical Association 118, 165–176"
    ),
    "Liang and Zeger 1986": "Longitudinal data analysis using generalized linear models. Biometrika 73, 13–22",
    "Liu et al. 2016": "Structure learning of partitioned Markov networks. ICML",
    "Storey 2002": "A direct approach to false discovery rates. Journal of the Royal Statistical Society B 64, 479–498",
    "Wang et al. 2020": (
        "A simple new approach to variable selection in regression, with application to genetic fine mapping. "
        "Journal of the Royal Statistical Society B 82, 1273–1300"
    ),
    "White 1980": (
        "A heteroskedasticity-consistent covariance matrix estimator and a direct test for heteroskedasticity. "
        "Econometrica 48, 817–838"
    ),
    "Yu et al. 2006": (
        "A unified mixed-model method for association mapping that accounts for multiple levels of relatedness. "
        "Nature Genetics 38, 203–208"
    ),
    "Zou 2007": "Toward using confidence intervals to compare correlations. Psychological Methods 12, 399–413",
}


def methods(model: BridgeModel) -> str:
    """One paragraph, with citations by author and year."""
    return " ".join([*_data(model), *_preparation(model), *_selection(model), *_estimates(model)])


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
    release, asked = model.evidence.procedure.release, question(model).removesuffix("?").replace("Which", "which", 1)
    yield f"We analysed {_joined(sizes)} in {rows} with stablegraph {release}, and asked {asked}."
    if subjects := model.evidence.procedure.subjects:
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
    if model.account.counts.get("empty cells") and procedure.method is not Method.UNRECORDED:
        yield "Each pair was tested on the observations that held both variables."
        if procedure.method is not Method.PLAIN:
            yield "Missing values of the variables held fixed were replaced by their expectations."


def _selection(model: BridgeModel) -> Iterator[str]:
    settings, procedure = model.settings, model.evidence.procedure
    if "fdr" not in settings:
        objective = (
            "its published objective"
            if settings.get("objective") == "paper"
            else "stablegraph's own profiled objective"
        )
        chosen = (
            f"the {settings['links']:,} strongest"
            if "links" in settings
            else f"those at penalty {settings.get('penalty', 0):g}"
        )
        yield (
            f"Links were {chosen} of a partitioned Markov network (Liu et al. 2016), fitted with {objective}. No error "
            "rate was controlled."
        )
    rate = f"a false discovery rate of {settings.get('fdr', 0):g} (Benjamini and Hochberg 1995)"
    if procedure.method.is_earlier:
        yield from bridge_earlier.tests(model, rate) if "fdr" in settings else ()
        return
    if procedure.factors:
        yield (
            f"To allow for hidden factors, the {counted(procedure.factors, 'largest singular value')} of the table "
            "became as small as the others (after Ćevid et al. 2020)."
        )
    yield _HELD_FIXED[procedure.method]
    if model.evidence.unordered.any() or settings.get("features") == "curved":
        yield "A variable of several terms or unordered levels was tested as a block, by Wilks' lambda."
    yield (
        "P-values were two-sided, and allowed for unequal variances (White 1980) and for rare values (a saddlepoint "
        "approximation; Daniels 1954)."
    )
    if "fdr" not in settings:
        return
    tests = counted(procedure.tests, "listed pair" if "pairs" in settings else "test")
    yield f"Results were selected at {rate}, allowing for {tests}."
    if procedure.within and len(model.groups) > 1:
        yield "The pairs inside the groups and those across them were two families, each held to that rate."
    if "pairs" in settings or procedure.method is Method.PLAIN:
        return
    if procedure.method is Method.LEADS:
        yield (
            "Each cause was reported with the fewest variables like it (|r| ≥ 0.6) that held 95% of their likelihood "
            "(after the credible sets of Wang et al. 2020)."
        )
    elif len(model.groups) > 1:
        yield (
            "Across the groups, clusters of similar variables (|r| ≥ 0.6) were tested too, and the smallest that "
            "passed were reported (Focused BH; Katsevich et al. 2023). The number of tests was the estimated number "
            "without a link (Storey 2002), but no fewer than the pairs of single variables."
        )


def _estimates(model: BridgeModel) -> Iterator[str]:
    if (contrast := model.contrast) is not None:
        sides = _joined(f"{side} ({size:,})" for side, size in zip(contrast.sides, contrast.sizes, strict=True))
        yield (
            f"The sides of {model.settings.get('contrast', 'the contrast')}, {sides}, were standardised apart, and "
            "each pair's correlation was compared between them given the same variables on both, at a false discovery "
            f"rate of {model.settings.get('fdr', DEFAULT_FDR):g}."
        )
    if model.evidence.procedure.method.is_earlier:
        yield from bridge_earlier.estimates(model)
    else:
        yield "The 95% intervals use the standard error that agrees with the p-value, and do not allow for selection."
