"""The stored verdict on a pair of items, in plain words."""

from functools import cached_property
from typing import Any

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import counted, listing
from stablegraph.data.frame import Frame, cell_text
from stablegraph.data.pairs import locate, pair_keys
from stablegraph.explain.nouns import environment_nouns
from stablegraph.model.baskets import BasketModel
from stablegraph.model.change import Change
from stablegraph.model.pair_tests import LEVEL, SMALLEST_Q, Verdict

_HEADLINES = {
    Verdict.HOLDS: "Holds",
    Verdict.CAMPAIGN: "A campaign",
    Verdict.CHANCE: "Chance",
    Verdict.TOO_LITTLE: "Too little to judge",
    Verdict.ONE_ENVIRONMENT: "Too little to judge",
    Verdict.ONE_CUSTOMER: "Too little to judge",
    Verdict.INDIRECT: "No direct link",
}
_UNRECORDED, _NO_VERDICT = "Not confirmed", "No verdict"


def headlines(model: BasketModel, first: Array, second: Array) -> Array:
    """Each pair's verdict in a few words."""
    if model.tests is None:
        return np.full(len(first), _NO_VERDICT, object)
    words = np.array([*(_HEADLINES[verdict] for verdict in Verdict), _UNRECORDED], object)
    at = model.tested(first, second)
    return words[np.where(at >= 0, model.tests.verdicts[at].astype(int), -1) if (at >= 0).any() else at]


def _about(count: float) -> str:
    return f"{count:,.0f}" if count >= 10 else f"{count:.1f}" if count >= 0.05 else "under 0.1"


def _rounded(ratio: float) -> str:
    return cell_text(float(f"{ratio:.3g}"))


class BasketPair:
    """The arrays have an entry for each of the `environments` that have both items."""

    def __init__(self, model: BasketModel, links: Any, first: int, second: int) -> None:
        """`links` is `model.undirected()`."""
        self.model, self.links, self.ends = model, links, (first, second)
        self.noun, self.nouns = environment_nouns(model)
        (own, own_counts), (other, other_counts) = map(model.item_counts.row, self.ends)
        self.environments, in_own, in_other = np.intersect1d(own, other, assume_unique=True, return_indices=True)
        self.first, self.second = own_counts[in_own].astype(np.int64), other_counts[in_other].astype(np.int64)
        self.baskets = model.environment_sizes[self.environments]
        keys = np.array(first), np.array(second)
        self.row, self.test = int(model.locate(*keys)), int(model.tested(*keys))
        self.together, self.campaign = self._spread(model.pair_counts.data), self._spread(model.vetoed) > 0
        if model.tests is None:
            self.expected = self.first * self.second / self.baskets
        else:
            self.expected = self._spread(model.tests.expected_by_environment)

    def _spread(self, entries: Array) -> Array:
        values, counts = np.zeros(len(self.environments)), self.model.pair_counts
        if self.row >= 0:
            span = slice(*counts.indptr[self.row : self.row + 2])
            values[np.searchsorted(self.environments, counts.indices[span])] = entries[span]
        return values

    @cached_property
    def weight(self) -> float:
        return float(self.links[self.ends])

    def telling(self, most: int) -> Array:
        """The places of the environments: in their own order, or past `most` the most telling first."""
        if len(self.environments) <= most:
            return np.arange(len(self.environments))
        return np.lexsort((-self.expected, -self.together, ~self.campaign))

    def table(self, most: int) -> Frame:
        at, unknown = self.telling(most), self.row < 0
        together, expected = self.together[at], self.expected[at]
        if unknown and self.model.tests is not None:
            expected = np.full(len(at), np.nan)
        # Format 1 has only vetoes, which no test confirmed as campaigns.
        above, outlying = together > expected, "campaign" if self.model.tests else "set aside"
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
                "note": np.select([self.campaign[at], above], [outlying, "above chance"], "").astype(object),
            }
        )

    def words(self) -> tuple[str, str]:
        """A headline, and the sentences that back it."""
        headline, reasons = self._reasoned()
        return headline, " ".join(filter(None, [*reasons, self._change(), self._outcome()]))

    def _reasoned(self) -> tuple[str, list[str]]:
        tests = self.model.tests
        if not len(self.environments):
            return _HEADLINES[Verdict.TOO_LITTLE], [f"No {self.noun} has both items, so they had no chance to meet."]
        if tests is None:
            counts = f"They {self._met(self.together.sum(), self.expected.sum())}." if self.row >= 0 else ""
            return _NO_VERDICT, [counts, "This model is from before links had an error rate. Learn it again for one."]
        if self.test < 0:
            return _UNRECORDED, [
                "The model keeps counts only for links that come near to passing, for campaigns, and for each item's "
                "strongest links and most frequent partners."
            ]
        verdict, q_value = Verdict(tests.verdicts[self.test]), float(tests.q_values[self.test])
        together, expected = int(tests.together[self.test]), float(tests.expected[self.test])
        known = len(tests.customers) and together
        people = f" of {counted(int(tests.customers[self.test]), 'customer')}" if known else ""
        lift = f": a lift of {_rounded(together / expected)}" if expected >= 0.05 else ""
        met = f"They {self._met(together, expected, people)}{lift}."
        q_text = f"The q-value is {'under ' * (q_value <= 2 * SMALLEST_Q)}{q_value:.2g}"
        places, surge = self._campaigns()
        match verdict:
            case Verdict.HOLDS:
                left_out = f"That leaves out a campaign in {places}, where they {surge}." if places else ""
                headline = "Holds" if self.weight > 0 else "Holds, as a negative link"
                return headline, [met, self._spread_out(int(tests.environments[self.test])), f"{q_text}.", left_out]
            case Verdict.CAMPAIGN:
                rest = together - self._campaign_sum("together"), expected - self._campaign_sum("expected")
                return f"A campaign in {places}", [f"There they {surge}. Elsewhere they {self._met(*rest)}."]
            case Verdict.CHANCE:
                reason = "Items this popular, in baskets of these sizes, meet about that often by accident."
            case Verdict.INDIRECT:
                why = self._carriers() if together > expected else "their other links account for it"
                reason = f"That is no accident, but {why}."
            case Verdict.ONE_CUSTOMER:
                reason = "Most of those baskets are one customer's, and one person's habit makes no link."
            case Verdict.ONE_ENVIRONMENT:
                reason = f"Only one {self.noun} sells both, so this could be a lasting link or a campaign."
            case _:
                best = f" without their best {self.noun}" * (len(self.model.environments) > 1)
                reason = f"Among so many pairs, that could be luck{best}."
                reason += f" {q_text}, and a link holds at {LEVEL}." if q_value < 1 else ""
        return _HEADLINES[verdict], [met, reason]

    @staticmethod
    def _met(together: float, expected: float, people: str = "") -> str:
        return f"met in {counted(round(together), 'basket')}{people}, against {_about(expected)} by chance"

    @cached_property
    def _own_campaigns(self) -> Array:
        tests = self.model.tests
        return np.zeros(0, int) if tests is None else np.flatnonzero(tests.campaigns.pairs == tests.pairs[self.test])

    def _campaign_sum(self, figure: str) -> float:
        return float(getattr(self.model.tests and self.model.tests.campaigns, figure)[self._own_campaigns].sum())

    def _campaigns(self) -> tuple[str, str]:
        """Where the pair's campaigns were, and how it met there."""
        assert self.model.tests is not None
        where = np.sort(self.model.tests.campaigns.environments[self._own_campaigns])
        surge = self._met(self._campaign_sum("together"), self._campaign_sum("expected"))
        return listing((self.model.environments[at] for at in where), 3), surge

    def _spread_out(self, above: int) -> str:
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
        ratio = f" With 95% confidence, the second is {bounds} times the first." * bool(together.any())
        word, q_value = Change(changes.change[at]), changes.q_values[at]
        if q_value > LEVEL:
            return f"The lift is {lifts}.{ratio} That does not pass as a change."
        verb = "got " * (word in (Change.STRONGER, Change.WEAKER)) + word.name.lower()
        return f"The lift is {lifts}.{ratio} The link {verb}, with a q-value of {q_value:.2g}."

    def _carriers(self) -> str:
        both = self.links[[self.ends[0]]].minimum(self.links[[self.ends[1]]])
        others = both.indices[np.argsort(-both.data, kind="stable")[: np.count_nonzero(both.data > 0)]]
        for end in self.ends:
            others = others[self.model.passing(np.full(len(others), end), others, LEVEL)]
        if not len(others):
            return "both items have stronger partners"
        return f"both go with {listing(map(self.model.vocabulary.display, others[:3]))}"

    def _outcome(self) -> str:
        weight, tests = cell_text(abs(self.weight)), self.model.tests
        if self.weight == 0:
            return "The graph does not link them."
        link = f"a {'positive' if self.weight > 0 else 'negative'} weight of {weight}"
        if tests is None or (self.test >= 0 and tests.verdicts[self.test] == Verdict.HOLDS):
            return f"Their link has {link}."
        return f"The graph gives them {link}, which serves only to score carts."
