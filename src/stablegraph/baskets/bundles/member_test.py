"""Is one member of a set bought with the rest more than chance predicts?

The rest are taken as one item, so that the member and the rest are a pair, whose table `pair_test.run_test` can test.
Each question is answered from the baskets of one item of the rest, its anchor.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from stablegraph.baskets.counting.incidence import Incidence, Span
from stablegraph.baskets.counting.rows import Record, record_type
from stablegraph.baskets.counting.veto import veto
from stablegraph.baskets.evidence.pair_test import (
    CLASS_WEIGHTS,
    CLASSES,
    LEAST_BASKETS,
    PairTable,
    run_test,
    sum_by_environment,
)
from stablegraph.baskets.evidence.plan import Background
from stablegraph.baskets.evidence.tables import (
    SharedBaskets,
    TableWorkspace,
    allow_for_customers,
    find_shared,
    set_shares,
    set_strengths,
)
from stablegraph.baskets.executor import Executor
from stablegraph.data.arrays import Array, SparseRows, offsets
from stablegraph.data.baskets import DAY
from stablegraph.data.pairs import distinct
from stablegraph.runtime.compiled import inner, large_kernel, search_sorted

QUESTION = record_type(
    set=np.int32,  # a row of the sets
    member=np.int64,  # as in the scan, so that the parts which both call are compiled once
    anchor=np.int32,
    # Chance is then the member's rate among the anchor's baskets, and not among all baskets.
    given_anchor=np.bool_,
)
ANSWER = record_type(p_value=np.float64, together=np.int32, expected=np.float32)

# Of a set's baskets, this many should have named their customer, and under this share of those did. With ten to
# expect, chance gives under a quarter of them three times in a thousand.
_ENOUGH_NAMED, _TOO_FEW_NAMED = 10, 0.25


class Asked(NamedTuple):
    sets: Array  # rows of items, filled up with -1
    questions: Array  # in order of anchor and member
    indptr: Array  # where each anchor's questions start
    partners: SparseRows  # for each anchor, the other items of its sets, unsigned as in the scan


class _AnchorCounts(NamedTuple):
    baskets: int
    named: int  # those with a customer
    with_member: int


# The anchor's baskets in one class of size.
_CLASS = record_type(
    baskets=np.float64,
    with_member=np.float64,
    exposure=np.float64,  # Σ of the member's share of the basket's environment
    with_rest=np.float64,
)


class _Workspace(NamedTuple):
    sizes: Array  # by place
    holds_member: Array  # by place
    holds_earlier: Array  # by place, while the rest are found one by one; all False between uses
    rest: Array  # the places that hold all of the rest
    whole: Array  # those that hold the member too
    shares: Array  # by environment: of the baskets that hold the member
    classes: Array  # of _CLASS
    class_means: Array
    by_row: Array  # rows of the veto's counts, chance, scarcer and z-scores
    outlying: Array

    @classmethod
    def allocate(cls, places: int, environments: int) -> Self:
        return cls(
            sizes=np.empty(places),
            holds_member=np.zeros(places, bool),
            holds_earlier=np.zeros(places, bool),
            rest=np.empty(places, np.uint32),
            whole=np.empty(places, np.uint32),
            shares=np.zeros(environments),
            classes=np.zeros(CLASSES, _CLASS),
            class_means=np.zeros(CLASSES),
            by_row=np.zeros((4, environments + 1)),
            outlying=np.zeros(environments + 1, np.int64),
        )


@inner
def _run_of(item: int, partners: Array, shared: SharedBaskets) -> slice:
    """Where the places that the item shares with the anchor are."""
    slot = search_sorted(partners, item)
    return slice(shared.indptr[slot], shared.indptr[slot + 1])


@inner
def _find_rest(
    items: Array, question: Record, partners: Array, shared: SharedBaskets, workspace: _Workspace
) -> tuple[int, int]:
    """List the anchor's baskets that hold all of the set but the member. Returns their number, and the rest's."""
    rest, kept, so_far = workspace.rest, workspace.whole, workspace.holds_earlier
    count, taken = 0, 1
    for item in items:
        if item < 0 or item == question.anchor or item == question.member:
            continue
        for place in rest[:count]:
            so_far[place] = True
        previous, count = count, 0
        for place in shared.places[_run_of(item, partners, shared)]:
            kept[count] = place  # overwritten if it lacks an earlier item, which spares a branch
            count += so_far[place] | (taken == 1)
        for place in rest[:previous]:
            so_far[place] = False
        for at in range(count):
            rest[at] = kept[at]
        taken += 1
    return count, taken


@inner
def chance_in_any_basket(strength: float, total_strength: float, free_places: float) -> float:
    """Allows for the size of a basket: each place that the rest leave free goes to an item by its strength."""
    return min(strength * free_places / total_strength, 1.0)


@inner
def chance_given_anchor(share: float, size_class: Record) -> float:
    """Allows for a chain, in which two items meet only because each goes with the anchor.

    This is the member's rate among the anchor's baskets of that size, spread over the environments by its `share` of
    each. Its strengths won't do: they give it next to nothing in a small basket, where the anchor still brings it.
    """
    return float(share * size_class.with_member / size_class.exposure) if size_class.with_member else 0.0


@inner
def dispersion_given_anchor(classes: Array) -> float:
    """Allows for two items that are each in a large share of the anchor's baskets, p and q of them.

    Their count then has (1 − p)·(1 − q) times the variance of a Poisson count, as in Mantel and Haenszel's test. This
    averages that over the classes of size, as they weigh in the variance of the score.
    """
    poisson, hypergeometric = 0.0, 0.0
    for at, own in enumerate(classes):
        if own.baskets > 1:
            variance = CLASS_WEIGHTS[at] ** 2 * own.with_rest * own.with_member / own.baskets
            poisson += variance
            lacking = (own.baskets - own.with_member) * (own.baskets - own.with_rest)
            hypergeometric += variance * lacking / (own.baskets * (own.baskets - 1))
    return hypergeometric / poisson if hypergeometric > 0 else 1.0


@inner
def _count_classes(strata: Array, workspace: _Workspace) -> None:
    for own in workspace.classes:
        own.baskets, own.with_member, own.exposure = 0, 0, 0
    for place, stratum in enumerate(strata):
        own = workspace.classes[stratum % np.uint32(CLASSES)]
        own.baskets += 1
        own.with_member += workspace.holds_member[place]
        own.exposure += workspace.shares[stratum // np.uint32(CLASSES)]


@inner
def _fill_cells(
    rest: Array, taken: int, given_anchor: bool, strata: Array, totals: Array, table: TableWorkspace, work: _Workspace
) -> int:
    """Fill a cell for each stratum that has the rest, and count their baskets by row and class. Returns the cells."""
    cells, cell_of, scarcer = table.cells, table.cell_of, work.by_row[2]
    count, rows = 0, 0
    for own in work.classes:
        own.with_rest = 0
    for place in rest:
        stratum = strata[place]
        environment, size_class = stratum // np.uint32(CLASSES), stratum % np.uint32(CLASSES)
        if not count or cells[count - 1].environment != environment:
            scarcer[rows] = 0
            rows += 1
        scarcer[rows - 1] += 1
        work.classes[size_class].with_rest += 1
        cell = cells[cell_of[stratum]]
        if cell_of[stratum] >= count or cell.environment != environment or cell.size_class != size_class:
            cell, cell_of[stratum] = cells[count], count
            cell.environment, cell.size_class = environment, size_class
            cell.together, cell.repeats, cell.expected = 0, 0, 0
            count += 1
        cell.together += work.holds_member[place]
        if given_anchor:
            cell.expected += chance_given_anchor(work.shares[environment], work.classes[size_class])
        else:
            free_places = work.sizes[place] - taken
            cell.expected += chance_in_any_basket(table.own_strengths[stratum], totals[stratum], free_places)
    return count


@inner
def mark_campaigns(rows: Array, workspace: _Workspace) -> None:
    """Allows for a set that was sold as one in a few environments only, though each of its pairs lasts."""
    counts, chance, scarcer, z_scores = (
        workspace.by_row[0],
        workspace.by_row[1],
        workspace.by_row[2],
        workspace.by_row[3],
    )
    for at, row in enumerate(rows):
        counts[at], chance[at] = row.together, row.expected
    for at in workspace.outlying[: veto(counts, chance, scarcer, len(rows), workspace.outlying, z_scores)[0]]:
        rows[at].campaign = True


@inner
def sells_mostly_in_the_set(together: int, baskets: int) -> bool:
    """Such an anchor has too few other baskets to show that the set is no chain, and is exempt from showing it."""
    return 2 * together > baskets


@inner
def sells_to_the_unnamed(whole: Array, customer: Array, named_share: float) -> bool:
    """Allows for a buyer with no id, such as a marketplace, whose repeats would each count as another person's.

    Their standing order shows as a set that named customers hardly buy, though they have `named_share` of the anchor's
    baskets. `whole` are the places of the set's.
    """
    named, expected = 0, named_share * len(whole)
    for place in whole:
        named += customer[place] >= 0
    return expected >= _ENOUGH_NAMED and named < _TOO_FEW_NAMED * expected


@inner
def _set_member(
    background: Background, member: int, places: Array, table: TableWorkspace, workspace: _Workspace, factor: float
) -> None:
    """Write what is known of the member, with a `factor` of 1, or clear it away with 0."""
    set_strengths(background.chance, member, table.own_strengths, factor)
    set_shares(background.item_counts, background.environment_sizes, member, workspace.shares, factor)
    for place in places:
        workspace.holds_member[place] = factor > 0


@inner
def _answer_question(
    question: Record,
    items: Array,
    partners: Array,
    anchor: _AnchorCounts,
    background: Background,
    workspaces: tuple[SharedBaskets, TableWorkspace, _Workspace],
    answer: Record,
) -> None:
    (shared, table, workspace), given_anchor = workspaces, question.given_anchor
    count, taken = _find_rest(items, question, partners, shared, workspace)
    rest, together = workspace.rest[:count], 0
    for place in rest:
        workspace.whole[together] = place
        together += workspace.holds_member[place]
    answer.together, answer.p_value = together, 1.0
    whole = workspace.whole[:together]
    if together < LEAST_BASKETS or sells_to_the_unnamed(whole, shared.customer, anchor.named / anchor.baskets):
        return
    if given_anchor and sells_mostly_in_the_set(together, anchor.baskets):
        answer.p_value = 0.0
        return

    cells = table.cells[
        : _fill_cells(rest, taken, given_anchor, shared.stratum, background.total_strengths, table, workspace)
    ]
    buyers = allow_for_customers(shared, whole, background.customers.concentration, table)
    rows = table.rows[: sum_by_environment(cells, table.rows)]
    mark_campaigns(rows, workspace)
    expected = 0.0
    for row in rows:
        expected += row.expected
    plain, dispersion = expected, 1.0
    if given_anchor:
        plain, dispersion = count * anchor.with_member / anchor.baskets, dispersion_given_anchor(workspace.classes)
    several = len(background.environment_sizes) > 1
    tested = run_test(PairTable(cells, rows, plain, several, buyers, dispersion), workspace.class_means)
    answer.p_value, answer.expected = tested.p_value if tested.direction > 0 else 1.0, expected


@large_kernel
def answer_kernel(
    incidence: Incidence,
    span: Span,
    background: Background,
    asked: Asked,
    workspaces: tuple[SharedBaskets, TableWorkspace, _Workspace],
    answers: Array,
) -> None:
    shared, table, workspace = workspaces
    for anchor in range(span[0], span[1]):
        partners = asked.partners.indices[asked.partners.indptr[anchor] : asked.partners.indptr[anchor + 1]]
        if not len(partners):
            continue
        find_shared(incidence, anchor, partners, shared)
        baskets = incidence.item_baskets[incidence.item_indptr[anchor] : incidence.item_indptr[anchor + 1]]
        named = 0
        for place, basket in enumerate(baskets):
            workspace.sizes[place] = incidence.sizes[basket]
            named += shared.customer[place] >= 0
        number, stop = asked.indptr[anchor], asked.indptr[anchor + 1]
        while number < stop:
            member, counted = asked.questions[number].member, False
            with_member = shared.places[_run_of(member, partners, shared)]
            counts = _AnchorCounts(len(baskets), named, len(with_member))
            _set_member(background, member, with_member, table, workspace, 1.0)
            while number < stop and asked.questions[number].member == member:
                question, answer = asked.questions[number], answers[number - asked.indptr[span[0]]]
                if question.given_anchor and not counted:
                    _count_classes(shared.stratum[: len(baskets)], workspace)
                    counted = True
                _answer_question(question, asked.sets[question.set], partners, counts, background, workspaces, answer)
                number += 1
            _set_member(background, member, with_member, table, workspace, 0.0)


def _allocate(
    incidence: Incidence, span: Span, background: Background
) -> tuple[SharedBaskets, TableWorkspace, _Workspace]:
    environments, shared = background.chance.environment_total, SharedBaskets.allocate(incidence, span)
    table = TableWorkspace.allocate(environments, background.customers.total)
    return shared, table, _Workspace.allocate(len(shared.stratum), environments)


def answer_block(incidence: Incidence, span: Span, background: Background, asked: Asked) -> Array:
    answers = np.zeros(asked.indptr[span[1]] - asked.indptr[span[0]], ANSWER)
    if len(answers):
        answer_kernel(incidence, span, background, asked, _allocate(incidence, span, background), answers)
    return answers


def _answer_on_ordinary_days(
    incidence: Incidence, span: Span, background: Background, asked: Asked, left_out: Sequence[Array]
) -> Array:
    """Each question has days of its own, so the kernel is shown one at a time, and only those baskets of its anchor."""
    numbers = range(asked.indptr[span[0]], asked.indptr[span[1]])
    answers = np.zeros(len(numbers), ANSWER)
    if not len(answers):
        return answers
    workspaces, one = _allocate(incidence, span, background), asked._replace(indptr=np.zeros_like(asked.indptr))
    item_indptr = np.zeros_like(incidence.item_indptr)
    for at, number in enumerate(numbers):
        anchor, days = int(asked.questions["anchor"][number]), left_out[asked.questions["set"][number]]
        baskets = incidence.item_baskets[slice(*incidence.item_indptr[anchor : anchor + 2])]
        baskets = baskets[~np.isin(incidence.times[baskets] // DAY, days)]
        item_indptr[anchor : anchor + 2], one.indptr[anchor : anchor + 2] = (0, len(baskets)), (number, number + 1)
        ordinary = incidence._replace(item_indptr=item_indptr, item_baskets=baskets)
        answer_kernel(ordinary, (anchor, anchor + 1), background, one, workspaces, answers[at:])
    return answers


def answer_questions(
    executor: Executor, background: Background, sets: Array, questions: Array, left_out: Sequence[Array] = ()
) -> Array:
    """An `ANSWER` for each `QUESTION`. `left_out` may have, for each set, the days since 1970 that don't count."""
    total, answers = len(executor.items), np.zeros(len(questions), ANSWER)
    if len(questions):
        order = np.argsort(questions["anchor"] * np.int64(total) + questions["member"])
        ordered = questions[order]
        anchors, items = ordered["anchor"][:, None].astype(np.int64), sets[ordered["set"]]
        anchor, partner = np.divmod(distinct((anchors * total + items)[(items >= 0) & (items != anchors)]), total)
        indptr, starts = (offsets(np.bincount(each, minlength=total)) for each in (anchor, ordered["anchor"]))
        asked = Asked(sets, ordered, starts, SparseRows(indptr, partner.astype(np.uint32), np.zeros(0, np.float32)))
        if left_out:
            blocks = executor.scan(
                "Testing bundles on ordinary days", _answer_on_ordinary_days, background, asked, left_out
            )
        else:
            blocks = executor.scan("Looking for bundles", answer_block, background, asked)
        answers[order] = np.concatenate(blocks)
    return answers
