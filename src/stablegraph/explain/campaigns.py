"""Why a pair had a campaign, and how it fared on offer, in a burst and on its other days."""

import numpy as np

from stablegraph.data.errors import counted
from stablegraph.data.pairs import locate
from stablegraph.model.pair_tests import Cause, Occasion, PairTests

_KINDS = {
    Cause.OFFER: "only when both items were on offer",
    Cause.BURST: "only in a burst of some weeks",
    Cause.CUSTOMER: "mostly in one customer's baskets",
}


def met(together: float, expected: float, people: str = "") -> str:
    about = f"{expected:,.0f}" if expected >= 10 else f"{expected:.1f}" if expected >= 0.05 else "under 0.1"
    return f"met in {counted(round(together), 'basket')}{people}, against {about} by chance"


def causes_of(tests: PairTests, pair: int) -> set[Cause]:
    campaigns = tests.campaigns
    return set(map(Cause, campaigns.causes[campaigns.pairs == pair].tolist()))


def occasion_headline(tests: PairTests, pair: int) -> str:
    """For a campaign that no environment is to blame for. Otherwise it is empty."""
    causes = causes_of(tests, pair)
    return "A campaign: an offer" if Cause.OFFER in causes else "A campaign: a burst" if Cause.BURST in causes else ""


def buyer_remark(tests: PairTests, pair: int) -> str:
    if not len(tests.customers):
        return "No customers were named, so this could be one buyer's doing."
    return "Most of a campaign's baskets are one customer's." if Cause.CUSTOMER in causes_of(tests, pair) else ""


def occasion_figures(tests: PairTests, pair: int) -> str:
    """It is empty unless the pair was tested again on its ordinary days."""
    occasions = tests.occasions
    if occasions is None or (at := int(locate(occasions.pairs, np.array(pair)))) < 0:
        return ""
    together, expected, sentences = occasions.together[at], occasions.expected[at], []
    figures = {occasion: met(together[occasion], expected[occasion]) for occasion in Occasion}
    if together[Occasion.OFFER]:
        days = counted(int(occasions.offer_days[at]), "day")
        sentences.append(f"On the {days} when both were on offer, they {figures[Occasion.OFFER]}.")
    elif occasions.priced:
        sentences.append("They never met on a day when both were on offer.")
    if together[Occasion.BURST]:
        first, last = occasions.burst_spans[at].astype("datetime64[D]")
        when = f"on {first}" if first == last else f"between {first} and {last}"
        sentences.append(f"In a burst {when}, they {figures[Occasion.BURST]}.")
    if together[Occasion.OFFER] or together[Occasion.BURST]:
        sentences.append(f"On the other days they {figures[Occasion.ORDINARY]}.")
    return " ".join(sentences)


def campaigns_found(tests: PairTests, noun: str) -> str:
    """How many there are, by cause. `noun` is what an environment is."""
    causes, total = tests.campaigns.causes, len(tests.campaigns.pairs)
    kinds = {Cause.ENVIRONMENT: f"far more often in one {noun} than elsewhere", **_KINDS}
    counts = np.bincount(causes, minlength=len(Cause))
    found = {kinds[cause]: int(counts[cause]) for cause in Cause if counts[cause]}
    if len(found) > 1:
        meaning = ": " + "; ".join(f"{count:,} where a pair met {kind}" for kind, count in found.items())
    else:
        meaning = "".join(f", where a pair met {kind}" for kind in found)
    unnamed = total > 0 and not len(tests.customers)
    doubt = " No customers were named, so a campaign could be one buyer's doing." if unnamed else ""
    return f"Found {counted(total, 'campaign')}{meaning}.{doubt}"
