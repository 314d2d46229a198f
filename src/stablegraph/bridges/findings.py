"""What the tests find in a table: the links with their look-alikes, and the changes between two sides."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stablegraph.bridges.inference.changes import Differences
from stablegraph.bridges.inference.direct import DirectLinks
from stablegraph.bridges.inference.drivers import Drivers
from stablegraph.bridges.inference.hidden_factors import Background, find_background
from stablegraph.bridges.inference.look_alikes import pairs_in
from stablegraph.bridges.inference.pair_test import Result
from stablegraph.bridges.inference.question import Question
from stablegraph.bridges.inference.regression import Associations
from stablegraph.bridges.inference.scan import Scan, Tested, judged, results_of, scan_family, scan_listed
from stablegraph.bridges.preprocessing.scores import Scores
from stablegraph.data.arrays import Array
from stablegraph.data.false_discoveries import benjamini_hochberg
from stablegraph.data.pairs import locate, pair_keys
from stablegraph.model.bridge_evidence import ALL, NONE

NO_PAIRS = np.zeros((0, 2), np.int64)
_CHUNK = 2**20
_NEGLIGIBLE = 1e-3  # a partial correlation. An exact copy leaves only rounding error, of either sign


@dataclass(frozen=True)
class Inquiry:
    """The user's question."""

    given: str  # ALL, NONE or a group
    factors: int  # to take out of the table
    within: bool
    level: float
    listed: Array | None = None  # the only pairs to test, if there are such
    seeks_factors: bool = False  # whether a link must stand out from any hidden factors that the table shows
    related: bool = False  # whether the causes are genotypes, which show the rows' kinship


class Families(NamedTuple):
    """The tests across the groups and those inside them. Each family has its own error rate."""

    question: Question
    tested: dict[bool, Tested]  # by whether the pairs are inside a group

    def is_inside(self, pairs: Array) -> Array:
        first, second = self.question.terms.group_of[pairs.T]
        return np.asarray(first == second)

    def results(self, pairs: Array) -> tuple[Result, Array]:
        """The tests and the q-values of any pairs of terms. One that was not worth testing before has q = 1."""
        figures = np.zeros((len(Result._fields), len(pairs)))
        q_values = np.ones(len(pairs))
        for inside, tested in self.tested.items():
            own = np.flatnonzero(self.is_inside(pairs) == inside)
            at = places_in(tested.pairs, pairs[own])
            figures[:, own[at >= 0]] = tested.result.take(at[at >= 0])
            q_values[own[at >= 0]] = tested.q_value[at[at >= 0]]
            figures[:, own[at < 0]] = results_of(self.question, pairs[own[at < 0]], tested.usual_ratio)
        return Result(*figures), q_values

    def passing(self) -> Array:
        return np.concatenate([NO_PAIRS, *(tested.pairs[tested.passed] for tested in self.tested.values())])

    def nearest_misses(self, count: int) -> Array:
        """In each family, the pairs of single variables that have the lowest p-values and did not pass."""
        misses = [NO_PAIRS]
        for tested in self.tested.values():
            order = np.argsort(tested.result.p_value, kind="stable")
            single = self.question.terms.sizes[tested.pairs].max(axis=1) == 1
            misses.append(tested.pairs[order[(single & ~tested.passed)[order]][:count]])
        return np.concatenate(misses)

    @property
    def tests(self) -> int:
        return sum(tested.tests for tested in self.tested.values())

    def bar(self, level: float) -> float:
        """About the p-value that one more link would have needed."""
        return level * min((len(self.passing()) + 1) / max(self.tests, 1), 1)


class Findings(NamedTuple):
    families: Families
    links: Array  # the pairs of variables that pass
    tested_as: Array  # each link's pair of terms, which may be sets
    signs: Array  # -1 where a link's variables go the other way than its sets do
    look_alikes: Array  # rows of a link's place and the two variables of another pair in its set, likeliest first
    factors_seen: int = 0
    behind_factors: Array = NO_PAIRS  # pairs of variables that only those factors keep from passing

    def covered(self) -> Array:
        """The links and their look-alikes."""
        return np.concatenate([self.links, self.look_alikes[:, 1:]])


class Changes(NamedTuple):
    families: Families
    behind_factors: int = 0  # pairs that only hidden factors keep from passing


def places_in(known: Array, pairs: Array) -> Array:
    """Where each pair is among the `known` ones, either way round, or -1."""
    size = int(max(known.max(initial=0), pairs.max(initial=0))) + 1
    keys = pair_keys(known[:, 0], known[:, 1], size)
    order = np.append(np.argsort(keys, kind="stable"), -1)
    return np.asarray(order[locate(keys[order[:-1]], pair_keys(pairs[:, 0], pairs[:, 1], size))])


def find(scores: Scores, inquiry: Inquiry) -> Findings:
    if inquiry.given == NONE:
        question = Associations(scores, inquiry.factors)
        return _findings(_families(question, _scans(question, inquiry), inquiry.level))
    if inquiry.given == ALL:
        return _find_direct_links(DirectLinks(scores, inquiry.factors, sets=inquiry.listed is None), inquiry)
    causes = scores.design.groups.index(inquiry.given)
    return _find_drivers(Drivers(scores, causes, inquiry.factors, inquiry.related), inquiry)


def _scans(question: Question, inquiry: Inquiry) -> dict[bool, Scan]:
    """By whether the pairs are inside a group."""
    terms = question.terms
    scans = {}
    for inside in (False, True) if inquiry.within else (False,):
        if inquiry.listed is None:
            if terms.pair_count(inside):
                scans[inside] = scan_family(question, inside, inquiry.level)
        elif (own := np.equal(*terms.group_of[inquiry.listed.T]) == inside).any():
            scans[inside] = scan_listed(question, inquiry.listed[own], inside)
    return scans


def _families(question: Question, scans: dict[bool, Scan], level: float) -> Families:
    tested = {inside: judged(question.terms, scan, scan.p_values, level) for inside, scan in scans.items()}
    return Families(question, tested)


def _find_direct_links(question: DirectLinks, inquiry: Inquiry) -> Findings:
    """A pair must pass twice, as it stands and beyond any background, so hidden factors can't make a link."""
    scans = _scans(question, inquiry)
    as_they_stand = _findings(_families(question, scans, inquiry.level))
    if not inquiry.seeks_factors or not len(as_they_stand.links):
        return as_they_stand
    background = find_background(question, _usual_rows(scans[False]))
    if background is None:
        return as_they_stand
    findings = _findings(_beyond(background, question, scans[False], inquiry.level))
    is_lost = places_in(findings.covered(), as_they_stand.links) < 0
    return findings._replace(factors_seen=background.factors, behind_factors=as_they_stand.links[is_lost])


def _usual_rows(scan: Scan) -> float:
    return float(np.median(scan.result.effective_rows[~np.isnan(scan.result.p_value)]))


def _beyond(background: Background, question: Question, scan: Scan, level: float) -> Families:
    p_values = background.p_values(scan.pairs, scan.p_values)
    return Families(question, {False: judged(question.terms, scan, p_values, level)})


def _findings(families: Families) -> Findings:
    """A link between sets is reported as one of their pairs, and the others are its look-alikes.

    That pair goes the way of the sets by its own figures, and among such pairs it has the highest plain correlation.
    """
    question = families.question
    passing = families.passing()
    place, pairs, signs = pairs_in(question.terms, passing)
    directions = signs * np.nan_to_num(np.sign(families.results(passing)[0].partial_r), nan=1)[place]
    screen = question.screening_columns()[0]
    correlations = np.zeros(len(pairs))
    own_figures = np.zeros(len(pairs))
    in_set = np.flatnonzero(np.bincount(place)[place] > 1)
    for part in np.array_split(in_set, 1 + len(in_set) * question.columns.shape[1] // _CHUNK):
        columns = question.terms.indptr[pairs[part].T]
        correlations[part] = np.vecdot(*question.columns[columns])
        own_figures[part] = np.vecdot(*screen[columns])
    order = np.lexsort((-correlations * directions, own_figures * directions < -_NEGLIGIBLE, place))
    first = np.diff(place[order], prepend=-1) > 0
    look_alikes = np.column_stack([place, pairs])[order[~first]]
    return Findings(families, pairs[order[first]], passing, signs[order[first]], look_alikes)


def _find_drivers(drivers: Drivers, inquiry: Inquiry) -> Findings:
    tested, sets = drivers.select(inquiry.level)
    others = [
        (link, cause, tested.pairs[at, 1])
        for link, at in enumerate(np.flatnonzero(tested.passed))
        for cause in sets[at]
    ]
    if inquiry.listed is not None:
        scan = scan_listed(drivers, inquiry.listed, False, tested.usual_ratio)
        tested = judged(drivers.terms, scan, scan.p_values, inquiry.level)
        others = []
    links = tested.pairs[tested.passed]
    look_alikes = np.array(others, np.int64).reshape(-1, 3)
    return Findings(Families(drivers, {False: tested}), links, links, np.ones(len(links)), look_alikes)


def find_changes(links: Question, inquiry: Inquiry) -> Changes:
    """A scan of its own, since links of opposite signs cancel when the sides are pooled."""
    differences = Differences(links)
    scans = _scans(differences, inquiry)
    families = _families(differences, scans, inquiry.level)
    if isinstance(links, Drivers) and inquiry.listed is None:
        return Changes(_clearest_of_each_outcome(families, links, inquiry.level))
    if not (isinstance(links, DirectLinks) and inquiry.seeks_factors and len(families.passing())):
        return Changes(families)
    # A factor that is stronger on one side changes every pair that it moves.
    background = find_background(links, _usual_rows(scans[False]), differences)
    if background is None:
        return Changes(families)
    beyond = _beyond(background, differences, scans[False], inquiry.level)
    is_lost = places_in(beyond.passing(), families.passing()) < 0
    return Changes(beyond, int(is_lost.sum()))


def _clearest_of_each_outcome(changes: Families, links: Drivers, level: float) -> Families:
    """Causes that are near copies would all show the same change."""
    tested = changes.tested[False]
    outcomes = np.where(links.is_cause[tested.pairs[:, 0]], tested.pairs[:, 1], tested.pairs[:, 0])
    order = np.argsort(tested.result.p_value, kind="stable")
    order = order[links.is_cause[tested.pairs[order]].any(axis=1)]
    kept = order[np.unique(outcomes[order], return_index=True)[1]]
    result = tested.result.take(kept)
    tests = len(links.causes) * len(links.outcomes)
    q_values = benjamini_hochberg(np.nan_to_num(result.p_value, nan=1), tests)
    tested = Tested(tested.pairs[kept], result, q_values, q_values <= level, tests, tested.usual_ratio)
    return Families(changes.question, {False: tested})
