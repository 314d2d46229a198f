"""What is known of a pair of variables, in plain words."""

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import counted, listing
from stablegraph.data.frame import Frame, cell_text
from stablegraph.explain import bridge_earlier
from stablegraph.explain.bridge_question import ONLY_HELD_FIXED, factor_notice, link_noun, question
from stablegraph.model.bridge_evidence import ALL, NONE, Contrast, Method, Reason
from stablegraph.model.bridges import DEFAULT_FDR, BridgeModel
from stablegraph.model.change import Change

_LEFT_OUT = {
    Reason.UNPLACED: ("Not placed", "Chance can't explain it, but a link between similar variables could."),
    Reason.UNMEASURED: ("Not measured", "Too few rows hold both, or other variables fix one of them."),
    Reason.PENALISED: ("Not selected", "The network that `links` or `penalty` fits left it out."),
}
_HELD_FIXED = {
    Method.EXACT: "With all other variables held fixed",
    Method.RIDGE: "With the other variables held fixed by a shrunken fit",
    Method.LEADS: "With the outcome's other causes held fixed",
    Method.PLAIN: "With no other variable held fixed",
}
_CHANGES = {
    Change.APPEARED: "It shows only in '{second}'",
    Change.VANISHED: "It shows only in '{first}'",
    Change.STRONGER: "It is stronger in '{second}'",
    Change.WEAKER: "It is weaker in '{second}'",
    Change.REVERSED: "Its sign is reversed",
}
_SHOWN_LOOK_ALIKES = 8


def directions(model: BridgeModel, source: Array, target: Array, signs: Array) -> Array:
    """Each is positive or negative, or none for a curve or for text whose levels have no order."""
    signed = np.where(signs > 0, "positive", "negative")
    return np.where(model.has_direction(source, target), signed, "none").astype(object)


def scores_of(model: BridgeModel, first: int, second: int) -> Frame:
    """The pair's score in each environment, or no rows if it is not recorded."""
    at = int(model.locate(np.array(first), np.array(second)))
    table = {"environment": np.array(model.environments, object), "rows": model.environment_sizes}
    if at < 0:
        return Frame(table | {"score": np.zeros(0)}).head(0)
    return Frame(table | {"score": model.scores[at]})


def _selection(model: BridgeModel, at: int) -> list[str]:
    frequency, q_value = model.frequency[at], model.q_value[at]
    if model.evidence.procedure.method is not Method.UNRECORDED and "fdr" in model.settings:
        sentences = [f"It shows in {frequency:.0%} of random halves of the rows."]
    else:
        sentences = [] if np.isnan(frequency) else [f"It was selected in {frequency:.0%} of the resamples."]
    if q_value < 1:
        lowest = f"{q_value:.2g}" if q_value else "under 1e-300"
        sentences.append(f"The lowest `fdr` that selects it is {lowest}.")
    return sentences


def _figures(model: BridgeModel, at: int) -> list[str]:
    evidence, procedure = model.evidence, model.evidence.procedure
    if np.isnan(evidence.p_value[at]):
        return []
    p_value = f"p = {evidence.p_value[at]:.2g}" if evidence.p_value[at] > 0 else "p < 1e-300"
    partial = f"{evidence.partial_r[at]:.2f} (95% interval {evidence.low[at]:.2f} to {evidence.high[at]:.2f})"
    rows = f"In {counted(int(evidence.rows[at]), 'row')}"
    plain = f"{rows} they correlate at {evidence.correlation[at]:.2f}."
    if procedure.method.is_earlier:
        return [plain, *bridge_earlier.figures(model, at, p_value, partial)]
    held = _HELD_FIXED[procedure.method]
    if procedure.factors:
        held += f", and {counted(procedure.factors, 'hidden factor')} allowed for"
    if np.isnan(evidence.partial_r[at]):
        return [f"{held}, the association has a size of {abs(evidence.association[at]):.2f}, with {p_value}."]
    if procedure.method is Method.PLAIN and not procedure.factors:
        return [f"{rows} they correlate at {partial}, with {p_value}."]
    return [plain, f"{held}, the partial correlation is {partial}, with {p_value}."]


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
    if np.isnan(q_value := model.evidence.heterogeneity[at]):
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


def _a(noun: str) -> str:
    return f"An {noun}" if noun[0] in "aeiou" else f"A {noun}"


def _link(model: BridgeModel, first: int, second: int, at: int, weight: float) -> tuple[str, list[str]]:
    evidence, noun = model.evidence, link_noun(model)
    one, other = (model.groups[model.group_of[end]] for end in (first, second))
    where = f"It lies inside '{one}'" if one == other else f"It joins '{one}' and '{other}'"
    headline = f"A {'positive' if weight > 0 else 'negative'} {noun}"
    sentences, directed = [f"{where} with weight {cell_text(abs(weight))}."], False
    is_curved = model.settings.get("features") == "curved"
    if evidence.unordered[[first, second]].any():
        headline = f"{_a(noun)} with no direction"
        sentences.append("Text has no high and low. If its answers have an order, give that as `levels`.")
    elif (
        is_curved
        and abs(np.nan_to_num(evidence.partial_r[at])) < abs(evidence.association[at]) / 3
        and evidence.rows[at]
    ):
        headline = f"A curved {noun}"
    else:
        directed = True
    sentences += _figures(model, at)
    if evidence.only_held_fixed[at]:
        sentences.append(ONLY_HELD_FIXED)
    if evidence.beyond_factors[at] == 0 and factor_notice(model):
        factors = evidence.procedure.factors_seen
        sentences.append(f"It would not pass with {counted(factors, 'hidden factor')} allowed for.")
    if others := [" with ".join(f"'{name}'" for name in names) for names in model.look_alikes(at)]:
        more = len(others) - _SHOWN_LOOK_ALIKES
        named = "; ".join(others[:_SHOWN_LOOK_ALIKES]) + (f"; and {more:,} more" if more > 0 else "")
        sentences.append(f"It is the likeliest of a set that the data can't tell apart. The others: {named}.")
        if evidence.procedure.method in (Method.EXACT, Method.RIDGE):
            sentences.append("The partial correlation and the p-value are those of the whole set.")
    return headline, [*sentences, *_selection(model, at), _stability(model, at, weight, directed)]


def _too_rare(model: BridgeModel, first: int, second: int) -> tuple[str, list[str]]:
    name = model.vocabulary.display(first if model.evidence.rare[first] else second)
    why = f"'{name}' has the same value in nearly every row, so even a strong link could be chance."
    return "Too rare to judge", [why]


def _hidden(model: BridgeModel, first: int, second: int, figures: list[str]) -> tuple[str, list[str]]:
    """An association that is no link: what hides it, and the question under which it would show."""
    evidence, causes = model.evidence, model.cause_group
    if evidence.procedure.given == NONE:
        return "No association beyond the hidden factors", figures
    sentences = list(figures)
    if np.isfinite(evidence.plain_r(first, second)):
        held = np.ones(len(model.group_of), bool) if causes is None else model.group_of == causes
        hiders, left = evidence.hiders(first, second, held)
        if hiders:
            names = listing(map(model.vocabulary.display, hiders))
            sentences.append(f"Most of all, {names} can stand in: with only that held fixed, {left:.2f} is left.")
        else:
            sentences.append("No single variable accounts for much of it.")
    if causes is not None:
        return "Associated, but not shown to be a cause of its own", sentences
    sentences.append("`given='none'` lists such pairs.")
    if model.group_of[first] != model.group_of[second]:
        sentences.append(
            "A variable that drives many others hides its own links, so if one of the two is a cause, name its group "
            "with `given`."
        )
    return "Associated, but no direct link shown", sentences


def _chance(model: BridgeModel, sentences: list[str]) -> tuple[str, list[str]]:
    needed = f"A pair needed about {model.evidence.procedure.detectable:.2f}, so a weaker one is not ruled out."
    return f"No {link_noun(model)} shown", [*sentences, needed]


def _miss(model: BridgeModel, first: int, second: int, at: int) -> tuple[str, list[str]]:
    evidence, reason = model.evidence, Reason(model.evidence.reason[at])
    figures = _figures(model, at)
    if reason is Reason.PENALISED or model.q_value[at] < 1:
        figures += _selection(model, at)
    if reason is Reason.CHANCE:
        return _chance(model, ["Among so many pairs, chance could give as much.", *figures])
    if reason is Reason.RARE:
        headline, why = _too_rare(model, first, second)
        return headline, why + figures
    if reason is Reason.LOOK_ALIKE:
        one, other = model.names_of(evidence.look_alikes[evidence.look_alikes[:, 1] == at][0, 0])
        why = [f"The data can't tell it from the link of '{one}' with '{other}', which is likelier."]
        return "A look-alike", why + figures
    if reason is Reason.INDIRECT and not evidence.procedure.method.is_earlier:
        return _hidden(model, first, second, figures)
    headline, sentence = _LEFT_OUT.get(reason, bridge_earlier.INDIRECT)
    return headline, [sentence, *figures]


def _unrecorded(model: BridgeModel, first: int, second: int) -> tuple[str, list[str]]:
    evidence, procedure = model.evidence, model.evidence.procedure
    if "pairs" in model.settings:
        return "Not tested", ["The pair is not among the `pairs`."]
    if "fdr" in model.settings and evidence.rare[[first, second]].any():
        return _too_rare(model, first, second)
    if procedure.method.is_earlier:
        headline, sentences = bridge_earlier.unrecorded(model, first, second)
        return _chance(model, sentences) if headline == "No link shown" else (headline, sentences)
    plain_r = evidence.plain_r(first, second)
    seen = [] if np.isnan(plain_r) else [f"They correlate at about {plain_r:.2f}."]
    if "fdr" not in model.settings:
        return "Not selected", ["The pair did not enter the path, nor was it next in line.", *seen]
    if abs(plain_r) >= procedure.associated and (procedure.given != NONE or procedure.factors):
        return _hidden(model, first, second, seen)
    return _chance(model, ["It was not among the pairs that came closest to passing.", *seen])


def _differs(model: BridgeModel, contrast: Contrast, at: int) -> bool:
    return at >= 0 and bool(contrast.q_value[at] <= model.settings.get("fdr", DEFAULT_FDR))


def _comparison(model: BridgeModel, contrast: Contrast, first: int, second: int, at: int) -> list[str]:
    """How the pair differs between the sides. `at` is its place among the recorded ones, or -1."""
    one, other = contrast.sides
    if at < 0:
        if "pairs" in model.settings:
            return []
        if not (figures := model.overview(first, second)[2:]):
            return [f"No change between '{one}' and '{other}' is shown."]
        low, high = figures[0] - contrast.margin, figures[0] + contrast.margin
        return [
            f"No change is shown. From '{one}' to '{other}', their correlation moves by {figures[0]:+.2f} "
            f"(95% interval about {low:+.2f} to {high:+.2f})."
        ]
    before, after = contrast.partial_r[at]
    if np.isnan(before):
        return ["The sides can't be compared: on one, too few rows hold both variables, or one does not vary."]
    held = _HELD_FIXED.get(model.evidence.procedure.method, "With the other links allowed for")
    figure = (
        f"{held}, they correlate at {before:.2f} in '{one}' and {after:.2f} in '{other}': "
        f"a difference of {after - before:+.2f} (95% interval {contrast.low[at]:+.2f} to {contrast.high[at]:+.2f})."
    )
    if _differs(model, contrast, at):
        how = _CHANGES[Change(contrast.change[at])].format(first=one, second=other)
        return [f"{how} (q-value {contrast.q_value[at]:.2g}).", figure]
    clear = contrast.low[at] > 0 or contrast.high[at] < 0
    return [figure, "Among so many pairs, that could be chance." if clear else "That is within noise."]


def words(model: BridgeModel, first: int, second: int, weight: float) -> tuple[str, str]:
    """A headline, and the sentences that back it."""
    at, groups = int(model.locate(np.array(first), np.array(second))), model.group_of[[first, second]]
    procedure = model.evidence.procedure
    if groups[0] == groups[1] and not procedure.within:
        advice = " `within` tests such pairs." if procedure.given in (ALL, NONE) else ""
        name = model.groups[groups[0]]
        return "Same group", f"Both are in '{name}', and only pairs across the groups were tested.{advice}"
    if model.cause_group is not None and model.cause_group not in groups:
        return "Not tested", f"Neither is in '{procedure.given}'."
    if at < 0:
        headline, sentences = _unrecorded(model, first, second)
    elif weight and model.evidence.reason[at] == Reason.LINK:
        headline, sentences = _link(model, first, second, at, weight)
    else:
        headline, sentences = _miss(model, first, second, at)
    if at >= 0 and np.isfinite(model.evidence.earlier_r[at]):
        sentences.append(f"The earlier cohort had {model.evidence.earlier_r[at]:.2f}.")
    if (contrast := model.contrast) is not None:
        comparison = _comparison(model, contrast, first, second, at)
        if _differs(model, contrast, at):
            sentences = [*comparison, f"Over both sides: {headline.lower()}.", *sentences]
            headline = f"{_a(link_noun(model))} that differs between the sides"
        else:
            sentences += comparison
    return headline, " ".join(sentences)


def pair(model: BridgeModel, first: int, second: int) -> tuple[tuple[str, str], Frame]:
    headline, sentences = words(model, first, second, float(model.undirected()[first, second]))
    return (headline, f"{sentences} The question was: {question(model)}"), scores_of(model, first, second)


def node(model: BridgeModel, variable: int, partners: Array, links: str) -> tuple[str, dict[str, Array]]:
    columns = model.link_columns(np.full(len(partners), variable), partners)
    columns = {name.replace("target_", ""): column for name, column in columns.items() if name != "source_group"}
    links = links.replace("link", link_noun(model))
    if "pairs" in model.settings:
        passing = int((columns["q_value"] <= model.settings["fdr"]).sum())
        links = f"{counted(len(partners), 'listed pair')}, of which {passing:,} passed"
    sentences = [f"It is in the group '{model.groups[model.group_of[variable]]}', and has {links}."]
    ends = np.column_stack(model.ends())[model.evidence.look_alikes]
    if stands_in := int(np.sum((ends[:, 1] == variable).any(axis=1) & (ends[:, 0] != variable).all(axis=1))):
        sentences.append(
            f"It is also a look-alike in {counted(stands_in, 'pair')} of links that others are listed for."
        )
    for hub in () if model.cause_group is None else model.hubs():
        if hub.node == variable and hub.look_alikes:
            sentences.append(
                f"With its look-alikes it is a hub of {counted(len(hub.outcomes), 'link')}, "
                "which name it in the column 'hub' of export."
            )
    if model.evidence.rare[variable] and not len(partners):
        sentences.append("It is too rare to judge, with the same value in nearly every row.")
    return " ".join([*sentences, f"The question was: {question(model)}"]), columns
