"""What the tests find in a table: the links, the pairs that came close, and the changes between two sides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from stablegraph.bridges.inference.changes import Differences
from stablegraph.bridges.inference.choice import best_search
from stablegraph.bridges.inference.error_rate import Rated, error_rates
from stablegraph.bridges.inference.partial import Partials
from stablegraph.bridges.inference.search import Search
from stablegraph.bridges.network.path import Weights
from stablegraph.bridges.network.selection import Selection
from stablegraph.bridges.preprocessing.design import Pair
from stablegraph.bridges.preprocessing.scores import Scores
from stablegraph.data.arrays import Array

_LEAST_WEIGHT = 1e-9  # a listed pair stays in the graph even if it can't be measured
_MISSES = 40  # beyond those that the search accepted


@dataclass(frozen=True)
class Findings:
    partials: Partials
    links: Weights
    misses: Sequence[Pair]  # nearest first
    blocked: Mapping[Pair, float]  # the links that the tests block, with their p-values
    tests: int  # the pairs that the error rate allows for
    level: float
    rates: Mapping[Pair, Rated] = field(default_factory=dict)
    tested: bool = False  # whether the tests chose the links
    listed: bool = False  # whether the user chose the pairs

    def given(self, pair: Pair, instead_of: Pair | None = None) -> Array:
        blocked = self.blocked if instead_of is None else {k: p for k, p in self.blocked.items() if k != instead_of}
        return self.partials.conditioning_set(pair, blocked)

    @property
    def bar(self) -> float:
        """The p-value that one more link would have needed."""
        return self.level * min((sum(rate.q_value <= self.level for rate in self.rates.values()) + 1) / self.tests, 1)


def by_error_rate(scores: Scores, level: float, listed: Sequence[Pair] | None = None) -> Findings:
    """With `listed` pairs, the whole table is still searched for links to block, and each of the pairs is kept."""
    search = best_search(scores, listed or ())
    tests = scores.design.pair_count if listed is None else len(listed)
    rates, links = error_rates(search, tests, listed), {}
    for pair, rate in rates.items():
        if listed is not None or rate.q_value <= level:
            found = search.partials.test(pair, search.given(pair))
            correlation = 0 if found is None else found.correlation
            negative = correlation < 0 and scores.design.signed[list(pair)].all()
            links[pair] = max(abs(correlation), _LEAST_WEIGHT) * (-1 if negative else 1)
    nearest = sorted(rates, key=lambda pair: (rates[pair].q_value, rates[pair].p_value))
    others = [pair for pair in search.screened if pair not in rates and listed is None][:_MISSES]
    misses = [pair for pair in (*nearest, *others) if pair not in links]
    return Findings(search.partials, links, misses, search.blocked(), tests, level, rates, True, listed is not None)


def from_network(scores: Scores, selection: Selection, level: float) -> Findings:
    blocked = dict.fromkeys(selection.links, 0.0)
    return Findings(Partials(scores), selection.links, selection.misses, blocked, scores.design.pair_count, level)


class Changed(NamedTuple):
    differences: Differences
    search: Search
    rates: dict[Pair, Rated]


def changes(findings: Findings, listed: Sequence[Pair] | None) -> Changed:
    """A search of its own, since links of opposite signs cancel when the sides are pooled."""
    differences = Differences(findings.partials)
    search = Search(differences, listed or (), findings.blocked)
    return Changed(differences, search, error_rates(search, findings.tests, listed, sets=False))
