"""The three ways to choose links from a path."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from stablegraph.bridges.inference.error_rate import error_rates
from stablegraph.bridges.network.path import Pair, Path, Weights
from stablegraph.data.errors import counted

# A longer path shrinks the strong links less, so it ranks them better than one that stops at the count.
_OVERSHOOT = 3
_WAITING = 10
_NAMED = 3


@dataclass(frozen=True)
class Selection:
    links: Weights
    misses: list[Pair]  # nearest first
    blocked: list[Pair]  # the links to hold fixed when a pair is scored
    why_empty: str
    q_values: Mapping[Pair, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def by_count(path: Path, count: int) -> Selection:
    path.reach(_OVERSHOOT * count, path.noise)
    path.reach(min(count, path.network.design.pair_count))
    links = dict(list(path.weights[-1].items())[:count])
    misses = _misses(path, links)
    return Selection(links, misses, list(links), _why_empty(path, links, misses, "No link entered the path."))


def by_penalty(path: Path, penalty: float) -> Selection:
    while path.advance(penalty):
        pass
    links = path.weights[-1]
    misses = _misses(path, links)
    reason = f"No link survives `penalty={penalty:g}`: the first one enters below {path.penalties[0]:.3g}."
    return Selection(links, misses, list(links), _why_empty(path, links, misses, reason))


def by_error_rate(path: Path, level: float) -> Selection:
    tested = error_rates(path)
    rates = tested.q_values
    links = {pair: weight for pair, weight in path.weights[-1].items() if rates[pair] <= level}
    misses = sorted(_misses(path, links), key=lambda pair: rates.get(pair, 2))
    reason = f"No link can be told from chance or from a similar pair at `fdr={level:g}`."
    why_empty = _why_empty(path, links, misses, reason, rates)
    if why_empty:
        why_empty += " More rows or a higher `fdr` may show some; `links` lists the strongest, with no error rate."
    unplaced = [
        f"{_named(path, pair)}, or else {_named(path, other)}"
        for pair, (chance, other) in tested.look_alikes.items()
        if chance <= level < rates[pair]
    ]
    note = f"Left out {counted(len(unplaced), 'link')} that chance can't explain but a similar pair could: "
    notes = (f"{note}{'; '.join(unplaced[:_NAMED])}{'; …' if unplaced[_NAMED:] else '.'}",) if unplaced else ()
    return Selection(links, misses, tested.blocked, why_empty, rates, notes)


def _misses(path: Path, links: Weights) -> list[Pair]:
    """All else that was active somewhere on the path, then the pairs next in line."""
    stops = [*reversed(path.weights), path.network.strongest_pulls(_WAITING)]
    return list(dict.fromkeys(pair for weights in stops for pair in weights if pair not in links))


def _named(path: Path, pair: Pair) -> str:
    return " with ".join(f"'{path.network.design.names[end]}'" for end in pair)


def _why_empty(
    path: Path, links: Weights, misses: list[Pair], reason: str, rates: Mapping[Pair, float] | None = None
) -> str:
    if links:
        return ""
    if path.obstacle and len(path.penalties) == 1:
        reason = "The path stopped before its first link."
    if not misses:
        return "The groups are uncorrelated in every pair of their variables."
    nearest = (
        _named(path, pair) + (f" (q-value {rates[pair]:.2g})" if rates and pair in rates else "")
        for pair in misses[:_NAMED]
    )
    return f"{reason} The nearest misses: {'; '.join(nearest)}."
