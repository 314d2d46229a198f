"""The search for a set of links that each hold up given the others."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from stablegraph.bridges.inference.partial import Partials
from stablegraph.bridges.preprocessing.design import Pair
from stablegraph.data.arrays import Array

MOST_LINKS = 20_000
_FIRST_CANDIDATES = 60
_ROUNDS = 15
_LENIENCE = 10  # how many times the bar a p-value of the screen may be
_SETTLED = 0.02  # the share of the clear links that may still change in the last round
_CLEAR, _FIRM = 0.1, 0.25  # of the bar
_FAINT = 0.9
_OVERWHELMING = 400  # a quick statistic that no correction would bring near the bar


def strongest(screened: Iterable[tuple[Array, Array, Array]], widths: Array, count: int) -> dict[Pair, float]:
    """The pairs with the largest statistics, as if each had one degree of freedom."""
    found: dict[Pair, float] = {}
    floor = 1e-9
    for first, second, statistics in screened:
        if widths.max() > 1:
            statistics = np.maximum(np.sqrt(statistics) - np.sqrt(np.outer(widths[first], widths[second])) + 1, 0) ** 2
        top = np.flatnonzero(statistics > floor)
        if len(top) > count:
            top = top[np.argpartition(statistics.flat[top], -count)[-count:]]
        ends = np.sort([first[top // len(second)], second[top % len(second)]], axis=0).tolist()
        for pair, size in zip(zip(*ends, strict=True), statistics.flat[top].tolist(), strict=True):
            found[pair] = max(found.get(pair, 0), size)
        found = dict(sorted(found.items(), key=lambda entry: (-entry[1], entry[0]))[:count])
        floor = min(found.values()) if len(found) == count else floor
    return found


class Search:
    """Screens every pair, then accepts, drops and swaps candidates until the links settle.

    The bar is well below what is reported, since a link left open would make its neighbours look linked.
    """

    def __init__(
        self,
        partials: Partials,
        listed: Collection[Pair] = (),
        known: Mapping[Pair, float] | None = None,
        most: int = MOST_LINKS,
    ) -> None:
        """`listed` pairs come first, and never give way to a look-alike. `known` links are always blocked."""
        self.partials, self._listed, self._known = partials, set(listed), dict(known or {})
        self.links: dict[Pair, float] = {}  # with their p-values, lowest first
        self.screened: dict[Pair, float] = {}
        self._tests: dict[tuple[Pair, bytes], tuple[float, float]] = {}
        self._discounts: dict[Pair, float] = {}
        self._sweep(listed)
        self._settle(most)

    def _settle(self, most: int) -> None:
        from scipy.special import chdtri

        partials, count = self.partials, _FIRST_CANDIDATES
        tried: set[Pair] = set()
        for _ in range(_ROUNDS):
            before, bar = dict(self.links), self._bar()
            if partials.screens_again or not tried:
                wanted = len(tried) + 2 * count if partials.screens_again else 2 * MOST_LINKS
                self.screened = strongest(partials.screen([*self.links, *self._known]), partials.design.widths, wanted)
            least = chdtri(1, min(_LENIENCE * bar, 0.03))
            hopeful = [pair for pair, size in self.screened.items() if size > least and pair not in self.links]
            fresh = [pair for pair in hopeful if pair not in tried][:count]
            again = [pair for pair in hopeful if pair in tried][:count] if partials.screens_again else []
            tried.update(fresh)
            self._sweep([*fresh, *again])
            self._sweep(list(self.links)[::-1], swap=True)
            changed = [p for pair, p in (before | self.links).items() if (pair in before) != (pair in self.links)]
            clear = sum(p_value < _CLEAR * bar for p_value in changed)
            if clear <= _SETTLED * len(before) or self.clear_links() > most:
                break
            count = max(count, 3 * len(self.links) // 2)

    def clear_links(self) -> int:
        return sum(p_value < _CLEAR * self._bar() for p_value in self.links.values())

    def blocked(self) -> dict[Pair, float]:
        """The links with their p-values. A doubtful one counts as faint, so that only pairs very like it block it.

        Chance links are picked for fitting their variables well. To block them would flatter those variables' others.
        """
        firm = _FIRM * self._bar()
        return self._known | {link: p_value if p_value < firm else _FAINT for link, p_value in self.links.items()}

    def given(self, pair: Pair, *more: Pair) -> Array:
        return self.partials.conditioning_set(pair, self.blocked() | dict.fromkeys(more, 0.0))

    def test(self, pair: Pair, given: Array) -> tuple[float, float]:
        """The statistic and the p-value."""
        if (key := (pair, given.tobytes())) not in self._tests:
            found = self.partials.test(pair, given)
            self._tests[key] = (0, 1) if found is None else (found.statistic, found.p_value)
        return self._tests[key]

    def look_alikes(self, pair: Pair, given: Array) -> tuple[Array, Array, Array]:
        """The variables like each end, itself first, and the quick log likelihood of a link between each two."""
        held, widths = set(given.tolist()), self.partials.design.widths
        first, second = (np.array([v for v in self.partials.alike(end) if v not in held]) for end in pair)
        # Each coefficient is charged for, as Akaike's criterion does.
        charges = np.outer(widths[first], widths[second])
        return first, second, self.partials.statistics(first, second, given, pair) / 2 - charges

    def _bar(self) -> float:
        return min(0.05, (len(self.links) + 1) / self.partials.design.pair_count / 2)

    def _p_value(self, pair: Pair, given: Array, bar: float) -> float:
        """The quick one, corrected as the pair's first full test was."""
        from scipy.special import chdtrc

        widths, statistic = self.partials.design.widths, self.partials.quick(pair, given)
        freedom = widths[pair[0]] * widths[pair[1]]
        if pair not in self._discounts and statistic < _OVERWHELMING and chdtrc(freedom, statistic) < 3 * bar:
            self._discounts[pair] = self.test(pair, given)[0] / statistic
        return float(chdtrc(freedom, statistic * self._discounts.get(pair, 1)))

    def _sweep(self, pairs: Iterable[Pair], swap: bool = False) -> None:
        for pair in pairs:
            self.links.pop(pair, None)
            given, bar = self.given(pair), 0.05 if pair in self._listed else self._bar()
            if (p_value := self._p_value(pair, given, bar)) >= bar:
                continue
            if swap and pair not in self._listed and max(len(self.partials.alike(end)) for end in pair) > 1:
                first, second, likelihoods = self.look_alikes(pair, given)
                down, across = divmod(int(likelihoods.argmax()), len(second))
                best = int(first[down]), int(second[across])
                better = likelihoods[down, across] > likelihoods[0, 0] + 1e-3 and best not in self.links
                if better and (p_best := self._p_value(best, given, bar)) <= p_value:
                    pair, p_value = best, p_best
            self.links[pair] = p_value
        self.links = dict(sorted(self.links.items(), key=lambda entry: entry[1]))
