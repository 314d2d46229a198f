"""What is known of a pair of variables, in plain words."""

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import counted, listing
from stablegraph.data.frame import Frame, cell_text
from stablegraph.explain import bridge_changes
from stablegraph.model.bridges import DEFAULT_FDR, BridgeModel, Evidence, Reason

_LEFT_OUT = {
    Reason.CHANCE: ("No link shown", "Among so many pairs, chance could give as much."),
    Reason.INDIRECT: ("No direct link", "Other variables account for their correlation."),
    Reason.UNPLACED: ("Not placed", "Chance can't explain it, but a link between similar variables could."),
    Reason.UNMEASURED: ("Not measured", "Too few rows hold both, or other variables fix one of them."),
    Reason.PENALISED: ("Not selected", "The pair is among the nearest misses, and is not in the graph."),
}


def scores_of(model: BridgeModel, first: int, second: int) -> Frame:
    """The pair's score in each environment, or no rows if it is not recorded."""
    at = int(model.locate(np.array(first), np.array(second)))
    table = {"environment": np.array(model.environments, object), "rows": model.environment_sizes}
    if at < 0:
        return Frame(table | {"score": np.zeros(0)}).head(0)
    return Frame(table | {"score": model.scores[at]})


def _selection(model: BridgeModel, at: int) -> list[str]:
    frequency, q_value = model.frequency[at], model.q_value[at]
    if model.evidence is not None and "fdr" in model.settings:
        sentences = [f"It shows in {frequency:.0%} of random halves of the rows."]
    else:
        sentences = [] if np.isnan(frequency) else [f"It was selected in {frequency:.0%} of the resamples."]
    if q_value < 1:
        lowest = f"{q_value:.2g}" if q_value else "under 1e-300"
        sentences.append(f"The lowest `fdr` that selects it is {lowest}.")
    return sentences


def _figures(evidence: Evidence, at: int) -> list[str]:
    if np.isnan(evidence.p_value[at]):
        return []
    p_value = f"p = {evidence.p_value[at]:.2g}" if evidence.p_value[at] > 0 else "p < 1e-300"
    partial = f"{evidence.partial_r[at]:.2f} (95% interval {evidence.low[at]:.2f} to {evidence.high[at]:.2f})"
    plain = f"In {counted(int(evidence.rows[at]), 'row')} they correlate at {evidence.correlation[at]:.2f}."
    tested = (
        "Given a shrunken fit of the other variables"
        if evidence.procedure.mixed
        else "With the other links allowed for"
    )
    if np.isnan(evidence.partial_r[at]):
        return [plain, f"{tested}, {abs(evidence.association[at]):.2f} is left ({p_value})."]
    given_all = f"Given all other variables, the partial correlation is {partial}"
    if not evidence.given_all[at]:
        return [plain, f"{tested}, the partial correlation is {partial}, with {p_value}."]
    if evidence.procedure.saturated:
        return [plain, f"{given_all}, with {p_value}."]
    return [plain, f"{tested}, {evidence.association[at]:.2f} is left ({p_value}).", f"{given_all}."]


def _stability(model: BridgeModel, at: int, weight: float, directed: bool) -> str:
    environments, scores = model.environments, model.scores[at]
    if len(environments) == 1:
        return "With one environment, stability can't be judged."
    measured, against = int((~np.isnan(scores)).sum()), np.flatnonzero(scores * weight <= 0)
    among = counted(measured, "environment") + " in which it could be measured" * (measured < len(scores))
    if not measured:
        return "No environment has enough rows to score it on its own."
    has = "has the link's sign" if directed else "follows the link's pattern"
    names = listing((environments[place] for place in against), 3)
    signs = (
        f"Its score {has} in {measured - len(against):,} of the {among}, but not in {names}."
        if len(against)
        else f"Its score {has} in each of the {among}."
    )
    if model.evidence is None or np.isnan(q_value := model.evidence.heterogeneity[at]):
        return signs
    if q_value > model.settings.get("fdr", DEFAULT_FDR):
        return f"{signs} The differences in its strength are within noise."
    low, high = (
        f"{scores[place]:.2f} in '{environments[place]}'" for place in (np.nanargmin(scores), np.nanargmax(scores))
    )
    return (
        f"Its strength differs between environments by more than noise (q-value {q_value:.2g}), from {low} to {high}."
        + f" {signs}" * bool(len(against))
    )


def _link(model: BridgeModel, first: int, second: int, at: int, weight: float) -> tuple[str, list[str]]:
    groups, evidence = [model.groups[model.group_of[end]] for end in (first, second)], model.evidence
    headline, directed = f"A {'positive' if weight > 0 else 'negative'} link", model.has_direction(first, second)
    sentences = [f"It joins '{groups[0]}' and '{groups[1]}' with weight {cell_text(abs(weight))}."]
    curved = model.settings.get("features") == "curved"
    if not directed:
        headline = "A link with no direction"
        sentences.append("Text has no high and low. If its answers have an order, give that as `levels`.")
    elif evidence is not None and curved and abs(evidence.partial_r[at]) < abs(evidence.association[at]) / 3:
        headline, directed = "A curved link", False
    sentences += [] if evidence is None else _figures(evidence, at)
    if others := [" with ".join(f"'{name}'" for name in names) for names in model.look_alikes(at)]:
        sentences.append(
            f"It is the likeliest of a set that the data can't tell apart. The others: {'; '.join(others)}."
        )
    return headline, [*sentences, *_selection(model, at), _stability(model, at, weight, directed)]


def _too_rare(model: BridgeModel, evidence: Evidence, first: int, second: int) -> tuple[str, str]:
    name = model.vocabulary.display(first if evidence.rare[first] else second)
    return (
        "Too rare to judge",
        f"'{name}' has the same value in nearly every row, so even a strong link could be chance.",
    )


def _miss(model: BridgeModel, first: int, second: int, at: int) -> tuple[str, list[str]]:
    if (evidence := model.evidence) is None:
        headline, why = _LEFT_OUT[Reason.PENALISED]
        return headline, [why, *_selection(model, at)]
    reason = Reason(evidence.reason[at])
    if reason is Reason.RARE:
        headline, why = _too_rare(model, evidence, first, second)
    elif reason is Reason.LOOK_ALIKE:
        one, other = model.names_of(evidence.look_alikes[evidence.look_alikes[:, 1] == at][0, 0])
        headline, why = (
            "A look-alike",
            f"The data can't tell it from the link of '{one}' with '{other}', which is likelier.",
        )
    else:
        headline, why = _LEFT_OUT[reason]
    close = reason is Reason.PENALISED or bool(model.q_value[at] < 1)
    return headline, [
        why,
        *_figures(evidence, at),
        *_selection(model, at) * close,
        *_needed(evidence) * (reason is Reason.CHANCE),
    ]


def _needed(evidence: Evidence) -> list[str]:
    return [f"A link needed about {evidence.procedure.detectable:.2f}, so a weaker one is not ruled out."]


def _unrecorded(model: BridgeModel, first: int, second: int) -> tuple[str, list[str]]:
    if (evidence := model.evidence) is None:
        return "Not recorded", [
            "The graph does not link them, and keeps evidence only for links and the nearest misses."
        ]
    if "pairs" in model.settings:
        return "Not tested", ["The pair is not among the `pairs`."]
    figures = model.overview(first, second)
    seen = (
        [f"They correlate at {figures[0]:.2f}. With the other links allowed for, about {figures[1]:.2f} is left."]
        if figures
        else []
    )
    if "fdr" not in model.settings:
        return "Not selected", ["The pair did not enter the path, nor was it next in line.", *seen]
    if evidence.rare[[first, second]].any():
        headline, why = _too_rare(model, evidence, first, second)
        return headline, [why]
    if figures and figures[1] < evidence.procedure.detectable and evidence.procedure.is_indirect(*figures[:2]):
        headline, why = _LEFT_OUT[Reason.INDIRECT]
        return headline, [why, *seen]
    return "No link shown", [
        "With the other links allowed for, it was not among the pairs that came close.",
        *seen,
        *_needed(evidence),
    ]


def words(model: BridgeModel, first: int, second: int, weight: float) -> tuple[str, str]:
    """A headline, and the sentences that back it."""
    at = int(model.locate(np.array(first), np.array(second)))
    if (group := model.group_of[first]) == model.group_of[second]:
        return "Same group", f"Both are in '{model.groups[group]}', and only links between groups are looked for."
    if at < 0:
        headline, sentences = _unrecorded(model, first, second)
    elif weight and (model.evidence is None or model.evidence.reason[at] == Reason.LINK):
        headline, sentences = _link(model, first, second, at, weight)
    else:
        headline, sentences = _miss(model, first, second, at)
    if (contrast := model.contrast) is not None:
        comparison = bridge_changes.sentences(model, contrast, first, second, at)
        if bridge_changes.differs(model, contrast, at):
            return "A link that differs between the sides", " ".join(
                [*comparison, f"Over both sides: {headline.lower()}.", *sentences]
            )
        sentences += comparison
    return headline, " ".join(sentences)


def pair(model: BridgeModel, first: int, second: int) -> tuple[tuple[str, str], Frame]:
    return words(model, first, second, float(model.undirected()[first, second])), scores_of(model, first, second)


def node(model: BridgeModel, variable: int, partners: Array, links: str) -> tuple[str, dict[str, Array]]:
    columns = model.link_columns(np.full(len(partners), variable), partners)
    columns = {name.replace("target_", ""): column for name, column in columns.items() if name != "source_group"}
    if "pairs" in model.settings:
        passing = int((columns["q_value"] <= model.settings["fdr"]).sum())
        links = f"{counted(len(partners), 'listed pair')}, of which {passing:,} passed"
    text = f"It is in the group '{model.groups[model.group_of[variable]]}', and has {links}."
    if model.evidence is not None and model.evidence.rare[variable] and not len(partners):
        text += " It is too rare to judge, with the same value in nearly every row."
    return text, columns
