"""What `explain` and the commands say of an item graph."""

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import counted
from stablegraph.data.frame import Frame
from stablegraph.explain.basket_pairs import BasketPair, headlines
from stablegraph.explain.explanation import ROWS_PRINTED
from stablegraph.explain.nouns import environment_nouns
from stablegraph.model.baskets import BasketModel
from stablegraph.model.pair_tests import LEVEL, Verdict


def pair(model: BasketModel, first: int, second: int) -> tuple[tuple[str, str], Frame]:
    found = BasketPair(model, model.undirected(), first, second)
    return found.words(), found.table(ROWS_PRINTED)


def node(model: BasketModel, item: int, partners: Array, links: str) -> tuple[str, dict[str, Array]]:
    ends = np.full(len(partners), item), partners
    figures = model.link_columns(*ends)
    columns = {name: figures[name] for name in ("environments", "together")} | {"verdict": headlines(model, *ends)}
    columns |= {name: figures[name] for name in ("lift", "q_value") if name in figures}
    counts, total = model.item_counts.row(item)[1], len(model.environments)
    where = f", in {len(counts):,} of {total:,} {environment_nouns(model)[1]}," if total > 1 else ""
    opening = f"It is in {counted(int(counts.sum()), 'basket')}{where} and has {links}."
    if model.tests is None:
        return f"{opening} This model is from before links had an error rate. Learn it again for verdicts.", columns
    campaigns = model.tests.campaigns
    lower, higher = np.divmod(campaigns.pairs, len(model.vocabulary))
    own = np.flatnonzero((lower == item) | (higher == item))
    named = "; ".join(
        f"{model.vocabulary.title(lower[at] + higher[at] - item)} in '{model.environments[campaigns.environments[at]]}'"
        for at in own[:3]
    )
    remark = f" It was in {counted(len(own), 'campaign')}{', such as' * (len(own) > 3)} with {named}." * bool(len(own))
    holding = int(model.passing(*ends, LEVEL).sum())
    return (
        f"{opening} Of these, {holding:,} hold{'s' * (holding == 1)} at a false discovery rate of {LEVEL}.{remark}",
        columns,
    )


def summary(model: BasketModel) -> str:
    """How many links pass, and how many campaigns there are."""
    if model.tests is None:
        return "This model is from before links had an error rate. Learn it again for one."
    tests, holds = model.tests, model.tests.verdicts == Verdict.HOLDS
    count, negative = int(holds.sum()), int((tests.together[holds] < tests.expected[holds]).sum())
    passing = f"{counted(count, 'link')} pass{'es' * (count == 1)} at a false discovery rate of {LEVEL}"
    passing += f", {negative:,} of them negative." if negative else "."
    noun, campaigns = environment_nouns(model)[0], len(tests.campaigns.pairs)
    meaning = f", where a pair met far more often in one {noun} than elsewhere" * bool(campaigns)
    found = f"Found {counted(campaigns, 'campaign')}{meaning}."
    if len(model.environments) == 1:
        found = "With one environment, stability wasn't judged and no campaign can be found."
    if model.changes is not None:
        first, second = model.changes.sides
        changed = counted(int(np.count_nonzero(model.changes.q_values <= LEVEL)), "pair")
        found += f" From the first side, '{first}', to the second, '{second}', {changed} changed."
    return f"{passing} {found}"
