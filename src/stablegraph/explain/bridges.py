"""What is known of a pair of variables, in plain words."""

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import counted, listing
from stablegraph.data.frame import Frame, cell_text
from stablegraph.model.bridges import BridgeModel


def scores_of(model: BridgeModel, first: int, second: int) -> Frame:
    """The pair's score in each environment, or no rows if it is not recorded."""
    at = int(model.locate(np.array(first), np.array(second)))
    table = {"environment": np.array(model.environments, object), "rows": model.environment_sizes}
    if at < 0:
        return Frame(table | {"score": np.zeros(0)}).head(0)
    return Frame(table | {"score": model.scores[at]})


def _selection(frequency: float, q_value: float) -> list[str]:
    sentences = [] if np.isnan(frequency) else [f"It was selected in {frequency:.0%} of the resamples."]
    if q_value < 1:
        sentences.append(f"The lowest `fdr` that selects it is {q_value:.2g}.")
    return sentences


def _agreement(environments: tuple[str, ...], scores: Array, weight: float) -> str:
    if len(environments) == 1:
        return "With one environment, stability can't be judged."
    measured, against = int((~np.isnan(scores)).sum()), np.flatnonzero(scores * weight <= 0)
    among = counted(measured, "environment") + " in which it could be measured" * (measured < len(scores))
    if not measured:
        return "No environment has enough rows to score it on its own."
    if not len(against):
        return f"Its score has the link's sign in each of the {among}."
    names = listing((environments[at] for at in against), 3)
    return f"Its score has the link's sign in {measured - len(against):,} of the {among}, but not in {names}."


def words(model: BridgeModel, first: int, second: int, weight: float) -> tuple[str, str]:
    """A headline, and the sentences that back it."""
    groups = [model.groups[model.group_of[end]] for end in (first, second)]
    at = int(model.locate(np.array(first), np.array(second)))
    if groups[0] == groups[1]:
        return "Same group", f"Both are in '{groups[0]}', and only links between groups are looked for."
    if at < 0:
        return "Not recorded", "The graph does not link them, and keeps evidence only for links and the nearest misses."
    selection = _selection(model.frequency[at], model.q_value[at])
    if weight == 0:
        return "Not selected", " ".join(["The pair is among the nearest misses, and is not in the graph.", *selection])
    link = f"It joins '{groups[0]}' and '{groups[1]}' with weight {cell_text(abs(weight))}."
    agreement = _agreement(model.environments, model.scores[at], weight)
    return f"A {'positive' if weight > 0 else 'negative'} link", " ".join([link, *selection, agreement])


def pair(model: BridgeModel, first: int, second: int) -> tuple[tuple[str, str], Frame]:
    return words(model, first, second, float(model.undirected()[first, second])), scores_of(model, first, second)


def node(model: BridgeModel, variable: int, partners: Array, links: str) -> tuple[str, dict[str, Array]]:
    columns = model.link_columns(np.full(len(partners), variable), partners)
    del columns["source_group"]
    columns["group"] = columns.pop("target_group")
    return f"It is in the group '{model.groups[model.group_of[variable]]}', and has {links}.", columns
