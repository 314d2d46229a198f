"""What is known of a variable or a pair of them, in plain words. `_WORDING` has a function for each stored reason."""

from collections.abc import Callable, Iterator

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import counted, listing
from stablegraph.data.frame import Frame, cell_text
from stablegraph.explain.bridge_question import (
    NO_INTERVALS,
    ONLY_HELD_FIXED,
    factors_allowed_for,
    link_noun,
    pair_test,
    question,
)
from stablegraph.explain.changes import DIFFERS, difference
from stablegraph.explain.explanation import Finding, paragraph, q_text
from stablegraph.explain.names import capitalised, environment_noun
from stablegraph.model.bridge_evidence import ALL, NONE, Contrast, Method, Reason
from stablegraph.model.bridges import DEFAULT_FDR, BridgeModel, Standing
from stablegraph.model.change import Change

LOOK_ALIKE = Finding("a look-alike", ["The data can't tell it from the link of {link}, which is likelier."])
_SHOWN_LOOK_ALIKES = 8
# A few words for a column of notes, and what they mean.
STANDINGS = {
    Standing.HOLDS: Finding("holds", ["It passes even without the {singular} that favours it most."]),
    Standing.DIFFERS: Finding(
        "differs", ["It is stronger in some {plural} than in others, but rests on no single one."]
    ),
    Standing.RESTS_ON_ONE: Finding("one {singular}", ["It passes only thanks to one {singular}, unlike the others."]),
    Standing.UNCONFIRMED: Finding(
        "unconfirmed", ["It needs its best {singular} to pass. The others neither confirm nor contradict it."]
    ),
}


def standing_words(model: BridgeModel) -> dict[Standing, tuple[str, str]]:
    """In the model's own name for an environment."""
    noun = environment_noun(model)._asdict()
    return {key: (each.phrase.format_map(noun), each.reasons.format_map(noun)) for key, each in STANDINGS.items()}


def _standing(pair: "BridgePair") -> tuple[str, list[str]]:
    """A clause for a link's headline, and sentences."""
    model = pair.model
    standing = Standing(model.standings(np.array([pair.at]))[0])
    if model.across is None or standing is Standing.UNKNOWN:
        return "", []
    noun = environment_noun(model)
    favourite = model.across.favourite[pair.at]
    best = f"'{model.environments[favourite]}'" if favourite >= 0 else f"a few small {noun.plural}"
    clauses = {
        Standing.HOLDS: f"that holds across {noun.plural}",
        Standing.DIFFERS: f"that differs between {noun.plural}",
        Standing.RESTS_ON_ONE: f"that rests on {best}",
        Standing.UNCONFIRMED: f"that is not confirmed without {best}",
    }
    q_stable = model.across.q_stable[pair.at]
    without = f"Without {best}, which favours it most, its q-value is {q_text(q_stable, model.settings.get('fdr'))}."
    return f" {clauses[standing]}", [] if np.isnan(q_stable) else [without]


def directions(model: BridgeModel, source: Array, target: Array, signs: Array) -> Array:
    """Each is positive or negative, or none for a curve or for text whose levels have no order."""
    signed = np.where(signs > 0, "positive", "negative")
    return np.where(model.has_direction(source, target), signed, "none").astype(object)


def link_phrase(model: BridgeModel, shape: str) -> str:
    """`shape` is one of the `directions`, or "curved"."""
    return f"{_a_link(model)} with no direction" if shape == "none" else f"a {shape} {link_noun(model)}"


def _a_link(model: BridgeModel) -> str:
    noun = link_noun(model)
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"


class BridgePair:
    """Two variables. `at` is their place among the recorded pairs, or -1, and `weight` is their link's, or 0."""

    def __init__(self, model: BridgeModel, first: int, second: int, weight: float) -> None:
        self.model = model
        self.evidence = model.evidence
        self.procedure = model.evidence.procedure
        self.ends = [first, second]
        self.weight = weight
        self.at = int(model.locate(np.array(first), np.array(second)))

    def scores(self) -> Frame:
        """The score in each environment, or no rows if the pair is not recorded."""
        model = self.model
        table = {"environment": np.array(model.environments, object), "rows": model.environment_sizes}
        if self.at < 0:
            return Frame(table | {"score": np.zeros(0)}).head(0)
        table["score"] = model.scores[self.at]
        if model.across is not None:
            figures = model.in_environments(np.array([self.at]))
            table |= {name: figures[name][0] for name in ("rows", "low", "high")}
        return Frame(table)

    def finding(self) -> Finding:
        if untested := _outside_the_question(self):
            return untested
        if self.at < 0:
            finding = _unrecorded(self)
        else:
            finding = _WORDING[Reason(self.evidence.reason[self.at])](self)
            if np.isfinite(earlier := self.evidence.earlier_r[self.at]):
                finding = finding.followed_by(f"The earlier cohort had {earlier:.2f}.")
        if self.model.contrast is None:
            return finding
        return _with_both_sides(self, self.model.contrast, finding)


def _figures(pair: BridgePair) -> list[str]:
    evidence = pair.evidence
    at = pair.at
    if at < 0 or np.isnan(evidence.p_value[at]):
        return []
    p_value = _p_value(evidence.p_value[at])
    if np.isnan(evidence.partial_r[at]):
        size = abs(evidence.association[at])
        return [_held_fixed(pair, f"the association has a size of {size:.2f}, with {p_value}.")]
    estimate = f"{evidence.partial_r[at]:.2f}"
    if pair.procedure.has_intervals:
        estimate += f" (95% interval {evidence.low[at]:.2f} to {evidence.high[at]:.2f})"
    rows = counted(int(evidence.rows[at]), "row")
    if pair.procedure.method is Method.PLAIN and not pair.procedure.factors:
        return [f"In {rows} they correlate at {estimate}, with {p_value}."]
    return [
        f"In {rows} they correlate at {evidence.correlation[at]:.2f}.",
        _held_fixed(pair, f"the partial correlation is {estimate}, with {p_value}."),
        "" if pair.procedure.has_intervals else NO_INTERVALS,
    ]


def _p_value(p_value: float) -> str:
    return f"p = {p_value:.2g}" if p_value > 0 else "p < 1e-300"


def _held_fixed(pair: BridgePair, clause: str) -> str:
    """A sentence that opens with what the test held fixed, where that is known."""
    test = pair_test(pair.model)
    return f"{test.held_fixed}{factors_allowed_for(pair.model)}, {clause}" if test else capitalised(clause)


def _selection(pair: BridgePair) -> list[str]:
    frequency = pair.model.frequency[pair.at]
    q_value = pair.model.q_value[pair.at]
    sentences = []
    if "fdr" in pair.model.settings and np.isfinite(pair.evidence.p_value[pair.at]):
        sentences.append(f"It shows in {frequency:.0%} of random halves of the rows.")
    elif not np.isnan(frequency):
        sentences.append(f"It was selected in {frequency:.0%} of the resamples.")
    if q_value < 1:
        lowest = q_text(q_value, pair.model.settings.get("fdr")) if q_value else "under 1e-300"
        sentences.append(f"The lowest `fdr` that selects it is {lowest}.")
    return sentences


def _figures_of_miss(pair: BridgePair) -> list[str]:
    could_pass = pair.at >= 0 and pair.model.q_value[pair.at] < 1
    return _figures(pair) + _selection(pair) if could_pass else _figures(pair)


def _shape(pair: BridgePair) -> str:
    evidence = pair.evidence
    at = pair.at
    if evidence.unordered[pair.ends].any():
        return "none"
    if pair.model.settings.get("features") == "curved" and evidence.rows[at]:
        straight = abs(np.nan_to_num(evidence.partial_r[at]))
        if straight < abs(evidence.association[at]) / 3:
            return "curved"
    return "positive" if pair.weight > 0 else "negative"


def _link(pair: BridgePair) -> Finding:
    model = pair.model
    shape = _shape(pair)
    one, other = (model.groups[group] for group in model.group_of[pair.ends])
    where = f"It lies inside '{one}'" if one == other else f"It joins '{one}' and '{other}'"
    sentences = [f"{where} with weight {cell_text(abs(pair.weight))}."]
    if shape == "none":
        sentences.append("Text has no high and low. If its answers have an order, give that as `levels`.")
    sentences += _figures(pair)
    if pair.evidence.only_held_fixed[pair.at]:
        sentences.append(ONLY_HELD_FIXED)
    if pair.evidence.beyond_factors[pair.at] == 1 and pair.procedure.factors_seen:
        sentences.append(f"It stands out from the table's {counted(pair.procedure.factors_seen, 'hidden factor')}.")
    sentences += _set_of_look_alikes(pair)
    sentences += _selection(pair)
    sentences += _stability(pair, has_sign=shape in ("positive", "negative"))
    clause, reasons = _standing(pair)
    return Finding(link_phrase(model, shape) + clause, [*sentences, *reasons])


def _set_of_look_alikes(pair: BridgePair) -> list[str]:
    others = [f"'{first}' with '{second}'" for first, second in pair.model.look_alikes(pair.at)]
    if not others:
        return []
    named = others[:_SHOWN_LOOK_ALIKES]
    if more := len(others) - len(named):
        named.append(f"and {more:,} more")
    sentences = [f"It is the likeliest of a set that the data can't tell apart. The others: {'; '.join(named)}."]
    if np.isfinite(set_r := pair.evidence.set_r[pair.at]):
        figures = f"a partial correlation of {set_r:.2f}, with {_p_value(pair.evidence.set_p_value[pair.at])}"
        sentences.append(f"What passed is the whole set, at {figures}.")
    elif (test := pair_test(pair.model)) and test.tests_whole_sets:
        sentences.append("The partial correlation and the p-value are those of the whole set.")
    return sentences


def _stability(pair: BridgePair, has_sign: bool) -> list[str]:
    environments = pair.model.environments
    if len(environments) == 1:
        return ["With one environment, stability can't be judged."]
    noun = environment_noun(pair.model)
    scores = pair.model.scores[pair.at]
    measured = int(np.count_nonzero(~np.isnan(scores)))
    if not measured:
        return [f"No {noun.singular} has enough rows to score it on its own."]

    among = noun.counted(measured)
    if measured < len(scores):
        among += " in which it could be measured"
    agrees = "has the link's sign" if has_sign else "follows the link's pattern"
    against = [environments[place] for place in np.flatnonzero(scores * pair.weight <= 0)]
    if against:
        signs = (
            f"Its estimate {agrees} in {measured - len(against):,} of the {among}, but not in {listing(against, 3)}."
        )
    else:
        signs = f"Its estimate {agrees} in each of the {among}."

    q_value = pair.evidence.heterogeneity[pair.at]
    if np.isnan(q_value):
        return [signs]
    if q_value > pair.model.settings.get("fdr", DEFAULT_FDR):
        return [signs, "The differences in its strength are within noise."]
    extremes = np.nanargmin(scores), np.nanargmax(scores)
    low, high = (f"{scores[place]:.2f} in '{environments[place]}'" for place in extremes)
    differs = (
        f"Its strength differs between {noun.plural} by more than noise (q-value {q_value:.2g}), from {low} to {high}."
    )
    return [differs, signs] if against else [differs]


def _chance(pair: BridgePair) -> Finding:
    reason = "Among so many pairs, chance could give as much. That rules no link out."
    return Finding(f"no {link_noun(pair.model)} shown", [reason, *_figures_of_miss(pair)])


def _indirect(pair: BridgePair) -> Finding:
    return _only_associated(pair, _figures_of_miss(pair))


def _only_associated(pair: BridgePair, figures: list[str]) -> Finding:
    """An association that is no link: what stands in for it, and the question under which it would show."""
    if pair.procedure.given == NONE:
        return Finding("no association beyond the hidden factors", figures)
    sentences = [*figures, _stand_ins(pair)]
    if pair.model.cause_group is not None:
        return Finding("associated, but not shown to be a cause of its own", sentences)
    sentences.append("`given='none'` lists such pairs.")
    one, other = pair.model.group_of[pair.ends]
    if one != other:
        sentences.append(
            "A variable that drives many others hides its own links, so if one of the two is a cause, name its group "
            "with `given`."
        )
    return Finding("associated, but no direct link shown", sentences)


def _stand_ins(pair: BridgePair) -> str:
    model = pair.model
    first, second = pair.ends
    if np.isnan(pair.evidence.plain_r(first, second)):
        return ""
    held = np.ones(len(model.group_of), bool) if model.cause_group is None else model.group_of == model.cause_group
    variables, left = pair.evidence.hiders(first, second, held)
    if not variables:
        return "No single variable accounts for much of it."
    names = listing(map(model.vocabulary.display, variables))
    return f"Most of all, {names} can stand in: with only that held fixed, {left:.2f} is left."


def _look_alike(pair: BridgePair) -> Finding:
    links, others = pair.evidence.look_alikes.T
    first, second = pair.model.names_of(links[others == pair.at][0])
    reason = LOOK_ALIKE.reasons.format(link=f"'{first}' with '{second}'")
    return Finding(LOOK_ALIKE.phrase, [reason, *_figures_of_miss(pair)])


def _behind_factors(pair: BridgePair) -> Finding:
    factors = counted(pair.procedure.factors_seen, "hidden factor")
    reason = (
        f"It would pass as it stands, but the table shows {factors} moving many variables at once, and the pair "
        "doesn't stand out from that. `factors=0` lists such pairs."
    )
    return Finding("no link beyond hidden factors", [reason, *_figures_of_miss(pair)])


def _unplaced(pair: BridgePair) -> Finding:
    reason = "Chance can't explain it, but a link between similar variables could."
    return Finding("not placed", [reason, *_figures_of_miss(pair)])


def _too_rare(pair: BridgePair) -> Finding:
    first, second = pair.ends
    name = pair.model.vocabulary.display(first if pair.evidence.rare[first] else second)
    reason = f"'{name}' has the same value in nearly every row, so even a strong link could be chance."
    return Finding("too rare to judge", [reason, *_figures_of_miss(pair)])


def _unmeasured(pair: BridgePair) -> Finding:
    reason = "Too few rows hold both, or other variables fix one of them."
    return Finding("not measured", [reason, *_figures_of_miss(pair)])


def _penalised(pair: BridgePair) -> Finding:
    reason = "The network that `links` or `penalty` fits left it out."
    return Finding("not selected", [reason, *_figures(pair), *_selection(pair)])


_WORDING: dict[Reason, Callable[[BridgePair], Finding]] = {
    Reason.LINK: _link,
    Reason.CHANCE: _chance,
    Reason.INDIRECT: _indirect,
    Reason.LOOK_ALIKE: _look_alike,
    Reason.UNPLACED: _unplaced,
    Reason.RARE: _too_rare,
    Reason.UNMEASURED: _unmeasured,
    Reason.PENALISED: _penalised,
    Reason.FACTOR: _behind_factors,
}


def _outside_the_question(pair: BridgePair) -> Finding | None:
    model = pair.model
    one, other = model.group_of[pair.ends]
    if one == other and not pair.procedure.within:
        reason = f"Both are in '{model.groups[one]}', and only pairs across the groups were tested."
        advice = "`within` tests such pairs." if pair.procedure.given in (ALL, NONE) else ""
        return Finding("same group", [reason, advice])
    if model.cause_group is not None and model.cause_group not in (one, other):
        return Finding("not tested", [f"Neither is in '{pair.procedure.given}'."])
    return None


def _unrecorded(pair: BridgePair) -> Finding:
    model = pair.model
    procedure = pair.procedure
    if "pairs" in model.settings:
        return Finding("not tested", ["The pair is not among the `pairs`."])
    if "fdr" in model.settings and pair.evidence.rare[pair.ends].any():
        return _too_rare(pair)
    overview = model.overview(*pair.ends)
    correlation = overview[0] if overview else pair.evidence.plain_r(*pair.ends)
    figures = [] if np.isnan(correlation) else [f"They correlate at about {correlation:.2f}."]
    if pair_test(model) is None:
        reason = "The graph does not link them, and keeps evidence only for links and the nearest misses."
        return Finding("not recorded", [reason, *figures])
    if "fdr" not in model.settings:
        return Finding("not selected", ["The pair did not enter the path, nor was it next in line.", *figures])
    if abs(correlation) >= procedure.associated and (procedure.given != NONE or procedure.factors):
        return _only_associated(pair, figures)
    reason = "It was not among the pairs that came closest to passing."
    typical = f"A typical pair needed about {procedure.detectable:.2f} in its test, so a weaker link is not ruled out."
    return Finding(f"no {link_noun(model)} shown", [reason, *figures, typical])


def _with_both_sides(pair: BridgePair, contrast: Contrast, overall: Finding) -> Finding:
    """A change that passes becomes the headline."""
    at = pair.at
    if at < 0:
        return overall.followed_by(_unrecorded_difference(pair, contrast))
    before, after = contrast.partial_r[at]
    if np.isnan(before):
        return overall.followed_by(
            "The sides can't be compared: on one, too few rows hold both variables, or one does not vary."
        )
    one, other = contrast.sides
    test = pair_test(pair.model)
    opening = f"{test.held_fixed}, they" if test else "In the test of the sides, they"
    figures = (
        f"{opening} correlate at {before:.2f} in '{one}' and {after:.2f} in '{other}': "
        f"a difference of {after - before:+.2f} (95% interval {contrast.low[at]:+.2f} to {contrast.high[at]:+.2f})."
    )
    if contrast.q_value[at] <= pair.model.settings.get("fdr", DEFAULT_FDR):
        how = difference(Change(contrast.change[at]), contrast.sides)
        sentences = [figures, f"Its q-value is {contrast.q_value[at]:.2g}.", f"Over both sides: {overall.phrase}."]
        return Finding(f"{_a_link(pair.model)} {DIFFERS}: {how}", [*sentences, *overall.sentences])
    if contrast.low[at] > 0 or contrast.high[at] < 0:
        return overall.followed_by(figures, "Among so many pairs, that could be chance, or a hidden factor's doing.")
    return overall.followed_by(figures, "That is within noise.")


def _unrecorded_difference(pair: BridgePair, contrast: Contrast) -> str:
    if "pairs" in pair.model.settings:
        return ""
    one, other = contrast.sides
    if not (differences := pair.model.overview(*pair.ends)[2:]):
        return f"No change between '{one}' and '{other}' is shown."
    move = differences[0]
    return (
        f"No change is shown. From '{one}' to '{other}', their correlation moves by {move:+.2f} "
        f"(95% interval about {move - contrast.margin:+.2f} to {move + contrast.margin:+.2f})."
    )


def explain_pair(model: BridgeModel, first: int, second: int) -> tuple[Finding, Frame]:
    pair = BridgePair(model, first, second, float(model.undirected()[first, second]))
    return pair.finding().followed_by(f"The question was: {question(model)}"), pair.scores()


def explain_node(model: BridgeModel, variable: int, partners: Array, negative: str) -> tuple[str, dict[str, Array]]:
    """A few sentences, and the evidence on each partner. `negative` is a clause to follow the number of links."""
    figures = model.link_columns(np.full(len(partners), variable), partners)
    del figures["source_group"]
    columns = {"group" if key == "target_group" else key: column for key, column in figures.items()}
    if "pairs" in model.settings:
        passing = np.count_nonzero(columns["q_value"] <= model.settings["fdr"])
        links = f"{counted(len(partners), 'listed pair')}, of which {passing:,} passed"
    else:
        links = counted(len(partners), link_noun(model)) + negative
    sentences = [f"It is in the group '{model.groups[model.group_of[variable]]}', and has {links}."]
    if count := _times_a_look_alike(model, variable):
        sentences.append(f"It is also a look-alike in {counted(count, 'pair')} of links that others are listed for.")
    sentences += _part_in_hubs(model, variable)
    if model.evidence.rare[variable] and not len(partners):
        sentences.append("It is too rare to judge, with the same value in nearly every row.")
    return paragraph(*sentences, f"The question was: {question(model)}"), columns


def _part_in_hubs(model: BridgeModel, variable: int) -> Iterator[str]:
    for hub in model.hubs():
        own = int(np.count_nonzero(hub.leads == variable))
        if hub.node == variable and hub.look_alikes:
            yield f"With its look-alikes it is a hub of {counted(len(hub.outcomes), 'link')}, {own:,} of them its own."
        elif hub.node != variable and own:
            yield f"The hub '{model.vocabulary.display(hub.node)}' counts {own:,} of them."


def _times_a_look_alike(model: BridgeModel, variable: int) -> int:
    """The pairs that hold the variable, in the sets of links that don't."""
    source, target = model.ends()
    holds_it = (source == variable) | (target == variable)
    links, others = model.evidence.look_alikes.T
    return int(np.count_nonzero(holds_it[others] & ~holds_it[links]))
