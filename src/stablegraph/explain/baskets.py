"""What `explain` and the commands say of an item graph: its stored verdicts, in plain words."""

from functools import cached_property
from typing import Any

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import counted, listing
from stablegraph.data.frame import Frame, cell_text
from stablegraph.data.pairs import locate, pair_keys
from stablegraph.explain.campaigns import buyer_remark, campaigns_found, met, occasion_figures, occasion_headline
from stablegraph.explain.explanation import ROWS_PRINTED
from stablegraph.explain.nouns import environment_nouns
from stablegraph.model.baskets import BasketModel
from stablegraph.model.change import Change
from stablegraph.model.pair_tests import LEVEL, SMALLEST_Q, Cause, Verdict

_HEADLINES = {
    Verdict.HOLDS: "Holds",
    Verdict.CAMPAIGN: "A campaign",
    Verdict.CHANCE: "Chance",
    Verdict.TOO_LITTLE: "Too little to judge",
    Verdict.ONE_ENVIRONMENT: "Too little to judge",
    Verdict.ONE_CUSTOMER: "Too little to judge",
    Verdict.INDIRECT: "No direct link",
    Verdict.UNTESTED: "No verdict",
}
_UNRECORDED = "Not confirmed"


def headlines(model: BasketModel, first: Array, second: Array) -> Array:
    """Each pair's verdict in a few words."""
    at = model.tested(first, second)
    words = np.full(len(at), _HEADLINES[Verdict.UNTESTED] if model.caveat else _UNRECORDED, object)
    words[at >= 0] = np.array([_HEADLINES[verdict] for verdict in Verdict])[model.evidence.verdicts[at[at >= 0]]]
    return words


def _rounded(ratio: float) -> str:
    return cell_text(float(f"{ratio:.3g}"))


class BasketPair:
    """The arrays have an entry for each of the `environments` that have both items."""

    def __init__(self, model: BasketModel, links: Any, first: int, second: int, things: str = "items") -> None:
        """`links` is `model.undirected()`, and `things` says what the model's nodes are."""
        self.model, self.links, self.ends, self.things = model, links, (first, second), things
        self.noun, self.nouns = environment_nouns(model)
        (own, own_counts), (other, other_counts) = map(model.item_counts.row, self.ends)
        self.environments, in_own, in_other = np.intersect1d(own, other, assume_unique=True, return_indices=True)
        self.first, self.second = own_counts[in_own].astype(np.int64), other_counts[in_other].astype(np.int64)
        self.baskets = model.environment_sizes[self.environments]
        keys = np.array(first), np.array(second)
        self.row, self.test = int(model.locate(*keys)), int(model.tested(*keys))
        self.together, self.campaign = (
            self._by_environment(model.pair_counts.data),
            self._by_environment(model.vetoed) > 0,
        )
        if model.caveat:
            # Release 1.0 gave plain chance, and called a veto "set aside", as no test confirmed it as a campaign.
            self.expected, self._veto_note = self.first * self.second / self.baskets, "set aside"
        else:
            self.expected, self._veto_note = self._by_environment(model.evidence.expected_by_environment), "campaign"
            if self.row < 0:
                self.expected[:] = np.nan

    def _by_environment(self, entries: Array) -> Array:
        values, counts = np.zeros(len(self.environments)), self.model.pair_counts
        if self.row >= 0:
            span = slice(*counts.indptr[self.row : self.row + 2])
            values[np.searchsorted(self.environments, counts.indices[span])] = entries[span]
        return values

    @cached_property
    def weight(self) -> float:
        return float(self.links[self.ends])

    def shown_order(self, most: int) -> Array:
        """The places of the environments: in their own order, or past `most` the campaigns and largest counts first."""
        if len(self.environments) <= most:
            return np.arange(len(self.environments))
        return np.lexsort((-self.expected, -self.together, ~self.campaign))

    def table(self, most: int) -> Frame:
        at, unknown = self.shown_order(most), self.row < 0
        together, expected = self.together[at], self.expected[at]
        notes = np.select([self.campaign[at], together > expected], [self._veto_note, "above chance"], "")
        return Frame(
            {
                "environment": np.array(self.model.environments, object)[self.environments[at]],
                "baskets": self.baskets[at],
                "first": self.first[at],
                "second": self.second[at],
                "together": np.ma.masked_array(together.astype(np.int64), unknown),
                "chance": expected,
                "lift": np.divide(
                    together, expected, out=np.full(len(at), np.nan), where=(expected > 0) & (not unknown)
                ),
                "note": notes.astype(object),
            }
        )

    def words(self) -> tuple[str, str]:
        """A headline, and the sentences that back it."""
        headline, reasons = self._reasoned()
        return headline, " ".join(filter(None, [*reasons, self._change(), self._outcome()]))

    def _reasoned(self) -> tuple[str, list[str]]:
        tests = self.model.evidence
        if not len(self.environments):
            return _HEADLINES[Verdict.TOO_LITTLE], [
                f"No {self.noun} has both {self.things}, so they had no chance to meet."
            ]
        if self.model.caveat:
            counts = f"They {met(self.together.sum(), self.expected.sum())}." if self.row >= 0 else ""
            return _HEADLINES[Verdict.UNTESTED], [counts, self.model.caveat]
        if self.test < 0:
            return _UNRECORDED, [
                "The model keeps counts only for links that come near to passing, for campaigns, for the best sellers, "
                f"and for the strongest links and most frequent partners of all {self.things}."
            ]
        verdict, q_value = Verdict(tests.verdicts[self.test]), float(tests.q_values[self.test])
        together, expected = int(tests.together[self.test]), float(tests.expected[self.test])
        people = self._buyers() if len(tests.customers) and together else ""
        lift = f": a lift of {_rounded(together / expected)}" if expected >= 0.05 else ""
        overall = f"They {met(together, expected, people)}{lift}."
        q_text = f"The q-value is under {SMALLEST_Q}" if q_value <= 2 * SMALLEST_Q else f"The q-value is {q_value:.2g}"
        key = int(tests.pairs[self.test])
        own, occasions = tests.campaigns.pairs == key, occasion_figures(tests, key)
        places = listing((self.model.environments[at] for at in np.sort(tests.campaigns.environments[own])), 3)
        in_campaigns = float(tests.campaigns.together[own].sum()), float(tests.campaigns.expected[own].sum())
        surge = met(*in_campaigns)
        match verdict:
            case Verdict.HOLDS:
                left_out = f"That leaves out a campaign in {places}, where they {surge}." if places else ""
                headline = "Holds" if self.weight > 0 else "Holds, as a negative link"
                return headline, [
                    overall,
                    self._environments_above(int(tests.environments[self.test])),
                    f"{q_text}.",
                    left_out,
                    occasions,
                ]
            case Verdict.CAMPAIGN if headline := occasion_headline(tests, key):
                return headline, [occasions, buyer_remark(tests, key)]
            case Verdict.CAMPAIGN:
                rest = together - in_campaigns[0], expected - in_campaigns[1]
                return f"A campaign in {places}", [
                    f"There they {surge}. Elsewhere they {met(*rest)}.",
                    buyer_remark(tests, key),
                ]
            case Verdict.CHANCE:
                reason = f"{self.things.capitalize()} this popular, in baskets of these sizes, "
                reason += "meet about that often by accident."
            case Verdict.INDIRECT:
                why = self._carriers() if together > expected else "their other links account for it"
                reason = f"That is no accident, but {why}."
            case Verdict.ONE_CUSTOMER:
                reason = "Most of those baskets are one customer's, and one person's habit makes no link."
            case Verdict.ONE_ENVIRONMENT:
                reason = f"Only one {self.noun} sells both, so this could be a lasting link or a campaign."
            case _:
                best = f" without their best {self.noun}" if len(self.model.environments) > 1 else ""
                reason = f"Among so many pairs, that could be luck{best}."
                reason += f" {q_text}, and a link holds at {LEVEL}." if q_value < 1 else ""
        return _HEADLINES[verdict], [overall, reason, occasions]

    def _buyers(self) -> str:
        tests = self.model.evidence
        customers = int(tests.customers[self.test])
        if anonymous := int(tests.anonymous[self.test]) if len(tests.anonymous) else 0:
            return f" ({anonymous:,} anonymous, and the rest of {counted(customers - anonymous, 'known customer')})"
        return f" of {counted(customers, 'customer')}"

    def _environments_above(self, above: int) -> str:
        shared, total = len(self.environments), len(self.model.environments)
        if total == 1:
            return "With one environment, stability wasn't judged."
        among = f"the {total:,} {self.nouns}" if shared == total else f"the {shared:,} {self.nouns} that sell both"
        if self.weight < 0:
            return f"They were at or below chance in {shared - above:,} of {among}."
        return f"They were above chance in {'each' if above == shared else f'{above:,}'} of {among}."

    def _change(self) -> str:
        changes = self.model.changes
        if changes is None:
            return ""
        at = int(
            locate(changes.pairs, pair_keys(np.array(self.ends[0]), np.array(self.ends[1]), len(self.model.vocabulary)))
        )
        if at < 0:
            return f"No change between {' and '.join(map(repr, changes.sides))} was found."
        together, expected, low, high = changes.together[at], changes.expected[at], changes.low[at], changes.high[at]
        if not expected.all():
            return f"They had no chance to meet on the side '{changes.sides[expected.argmin()]}', which is no change."
        lifts = " and ".join(
            f"{_rounded(count / chance)} for '{side}' ({counted(int(count), 'basket')})"
            for side, count, chance in zip(changes.sides, together, expected, strict=True)
        )
        bounds = f"at least {_rounded(low)}" if high > 1e6 else f"from {_rounded(low)} to {_rounded(high)}"
        ratio = f" With 95% confidence, the second is {bounds} times the first." if together.any() else ""
        word, q_value = Change(changes.change[at]), changes.q_values[at]
        if q_value > LEVEL:
            return f"The lift is {lifts}.{ratio} That does not pass as a change."
        verb = f"got {word.name.lower()}" if word in (Change.STRONGER, Change.WEAKER) else word.name.lower()
        return f"The lift is {lifts}.{ratio} The link {verb}, with a q-value of {q_value:.2g}."

    def _carriers(self) -> str:
        both = self.links[[self.ends[0]]].minimum(self.links[[self.ends[1]]])
        others = both.indices[np.argsort(-both.data, kind="stable")[: np.count_nonzero(both.data > 0)]]
        for end in self.ends:
            others = others[self.model.passing(np.full(len(others), end), others, LEVEL)]
        if not len(others):
            return f"both {self.things} have stronger partners"
        return f"both go with {listing(map(self.model.vocabulary.display, others[:3]))}"

    def _outcome(self) -> str:
        weight, tests = cell_text(abs(self.weight)), self.model.evidence
        if self.weight == 0:
            return "The graph does not link them."
        link = f"a {'positive' if self.weight > 0 else 'negative'} weight of {weight}"
        if self.model.caveat or (self.test >= 0 and tests.verdicts[self.test] == Verdict.HOLDS):
            return f"Their link has {link}."
        return f"The graph gives them {link}, which serves only to score carts." if self.things == "items" else ""


def pair(model: BasketModel, first: int, second: int, things: str = "items") -> tuple[tuple[str, str], Frame]:
    found = BasketPair(model, model.undirected(), first, second, things)
    return found.words(), found.table(ROWS_PRINTED)


def node(model: BasketModel, item: int, partners: Array, links: str) -> tuple[str, dict[str, Array]]:
    ends = np.full(len(partners), item), partners
    figures = model.link_columns(*ends)
    columns = {name: figures[name] for name in ("environments", "together")} | {"verdict": headlines(model, *ends)}
    columns |= {name: figures[name] for name in ("lift", "q_value") if name in figures}
    counts, total = model.item_counts.row(item)[1], len(model.environments)
    where = f", in {len(counts):,} of {total:,} {environment_nouns(model)[1]}," if total > 1 else ""
    opening = f"It is in {counted(int(counts.sum()), 'basket')}{where} and has {links}."
    if model.caveat:
        return f"{opening} {model.caveat}", columns
    counting = f"Only those that pass at a false discovery rate of {LEVEL} count."
    return " ".join(filter(None, [opening, counting, _campaigns_of(model, item), _bundles_of(model, item)])), columns


def _campaigns_of(model: BasketModel, item: int) -> str:
    campaigns = model.evidence.campaigns
    lower, higher = np.divmod(campaigns.pairs, len(model.vocabulary))
    own = np.flatnonzero((lower == item) | (higher == item))

    def where(at: int) -> str:
        occasions = {Cause.OFFER: "on offer", Cause.BURST: "in a burst"}
        return occasions.get(Cause(campaigns.causes[at]), f"in '{model.environments[campaigns.environments[at]]}'")

    named = "; ".join(f"{model.vocabulary.title(lower[at] + higher[at] - item)} {where(at)}" for at in own[:3])
    such_as = ", such as" if len(own) > 3 else ""
    return f"It was in {counted(len(own), 'campaign')}{such_as} with {named}." if len(own) else ""


def _bundles_of(model: BasketModel, item: int) -> str:
    if model.bundles is None:
        return ""
    listed = model.bundles.listed(LEVEL)
    own = listed[(model.bundles.items[listed] == item).any(axis=1)]
    if not len(own):
        return ""
    others = "; ".join(model.vocabulary.title(member) for member in model.bundles.members(own[0]) if member != item)
    return f"It is in {counted(len(own), 'bundle')}, {'such as one ' if len(own) > 1 else ''}with {others}."


def summary(model: BasketModel) -> str:
    """How many links pass, and how many bundles and campaigns there are."""
    if model.caveat:
        return model.caveat
    tests, holds = model.evidence, model.evidence.verdicts == Verdict.HOLDS
    count, negative = int(holds.sum()), int((tests.together[holds] < tests.expected[holds]).sum())
    passing = f"{counted(count, 'link')} {'passes' if count == 1 else 'pass'} at a false discovery rate of {LEVEL}"
    passing += f", {negative:,} of them negative." if negative else "."
    if bundles := 0 if model.bundles is None else len(model.bundles.listed(LEVEL)):
        passing += f" They form {counted(bundles, 'bundle')} of three or more items."
    found = campaigns_found(tests, environment_nouns(model)[0])
    if len(model.environments) == 1:
        rest = " and no campaign can be found." if tests.occasions is None else f". {found}"
        found = f"With one environment, stability wasn't judged{rest}"
    if model.changes is not None:
        first, second = model.changes.sides
        changed = counted(int(np.count_nonzero(model.changes.q_values <= LEVEL)), "pair")
        found += f" From the first side, '{first}', to the second, '{second}', {changed} changed."
    return f"{passing} {found}"
