"""A scorecard in a few sentences."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Row = Mapping[str, Any]


class Standing(NamedTuple):
    """The first method against one rival, on one measure. `low` and `high` bound the first one's lead."""

    rival: str
    own: float
    other: float
    low: float
    high: float

    @property
    def outcome(self) -> str:
        return "loses to" if self.high < 0 else "ties with" if self.low <= 0 else "beats"

    def worded(self, measure: str) -> str:
        return (
            f"mean {measure} {self.own:.3f} against {self.other:.3f} "
            f"(lead {self.own - self.other:+z.3f}, 95% interval {self.low:+z.3f} to {self.high:+z.3f})."
        )


def _standings(first: Row, rivals: Sequence[Row], measure: str, bounds: tuple[str, str]) -> list[Standing]:
    low, high = bounds
    return [Standing(row["method"], first[measure], row[measure], -row[high], -row[low]) for row in rivals]


def _decisive(standings: Sequence[Standing]) -> Standing:
    """The best of the rivals that are ahead, or else of those that are level, or else of all."""
    return min(standings, key=lambda one: (("loses to", "ties with", "beats").index(one.outcome), -one.other))


def _overall(standing: Standing) -> str:
    outcome = "beats every other method, the closest being" if standing.outcome == "beats" else standing.outcome
    return f"{outcome} {standing.rival}"


def _pages(row: Row) -> str:
    if not row["most_shown"]:
        return f"{row['method']} fills no page"
    share = row["above_chance"]
    pairs = f"{share:.0%} of its pairs beat chance" if share >= 0 else "its items sell too rarely to judge its pairs"
    return f"{row['method']} shows one item on {row['most_shown']:.0%} of its pages, and {pairs}"


def verdict(summary: Sequence[Row], feeds: Sequence[str], k: int) -> str:
    """On the first method, whose own parts are no rivals. Each outside feed gets its own sentence."""
    first = summary[0]
    rivals = [row for row in summary[1:] if row["part_of"] != first["method"]]
    hits = _standings(first, rivals, "hit", ("low", "high"))
    gains = _standings(first, rivals, "ndcg", ("ndcg_low", "ndcg_high"))
    on_hits, on_gains = _decisive(hits), _decisive(gains)
    sentences = [f"{first['method']} {_overall(on_hits)}: {on_hits.worded(f'hit@{k}')}"]
    told = on_gains if on_gains.outcome != on_hits.outcome else None
    if told:
        figures = on_gains.worded(f"NDCG@{k}")
        sentences.append(f"NDCG, which rewards a higher place, disagrees. There it {_overall(on_gains)}: {figures}")
    for hit, gain in zip(hits, gains, strict=True):
        if hit.rival in feeds and hit != on_hits:
            sentences.append(f"It {hit.outcome} {hit.rival}: {hit.worded(f'hit@{k}')}")
        if hit.rival in feeds and gain.outcome != hit.outcome and gain != told:
            sentences.append(f"On NDCG it {gain.outcome} {gain.rival}: {gain.worded(f'NDCG@{k}')}")
    if "most_shown" in first:
        shown = [first, *(row for row in rivals if row["method"] in (on_hits.rival, *feeds))]
        sentences.append(f"Hits reward best sellers, so judge the pages too: {'; '.join(map(_pages, shown))}.")
    return " ".join(sentences)
