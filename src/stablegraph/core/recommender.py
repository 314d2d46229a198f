"""Completing baskets from a graph's weights."""

from collections.abc import Iterable
from threading import local

import numpy as np

from stablegraph.core.arrays import Array, SparseRows
from stablegraph.core.basket_evidence import BasketEvidence
from stablegraph.core.compiled import kernel
from stablegraph.core.errors import InputError, listing, warn
from stablegraph.core.frame import Frame
from stablegraph.core.threads import run_on_threads
from stablegraph.core.vocabulary import Vocabulary, id_texts, object_text

_BASKETS_PER_TASK = 2048
_UNSEEN, _SCORED, _BARRED = 0, 1, 2


@kernel
def _baseline(weights: SparseRows, popularity: Array) -> Array:
    """μ − μ·B: each item's score for an empty basket."""
    baseline = popularity.copy()
    for given in range(len(popularity)):
        for at in range(weights.starts[given], weights.starts[given + 1]):
            baseline[weights.columns[at]] -= popularity[given] * weights.values[at]
    return baseline


@kernel
def _offer(item: int, score: float, items: Array, scores: Array) -> bool:
    """Insert an item into a ranking if it belongs there."""
    at = len(items)
    while at > 0 and (score > scores[at - 1] or (score == scores[at - 1] and item < items[at - 1])):
        if at < len(items):
            items[at], scores[at] = items[at - 1], scores[at - 1]
        at -= 1
    if at < len(items):
        items[at], scores[at] = item, score
    return at < len(items)


@kernel
def _complete(
    weights: SparseRows,
    baseline: Array,
    by_baseline: Array,
    starts: Array,
    members: Array,
    excluded: Array,
    scratch: tuple[Array, Array, Array],
    items: Array,
    scores: Array,
) -> None:
    """Only linked items are scored. Any other item scores its baseline, so the best of those are known beforehand."""
    sums, state, touched = scratch
    for item in excluded:
        state[item] = _BARRED
    for basket in range(len(starts) - 1):
        count = 0
        for given in members[starts[basket] : starts[basket + 1]]:
            touched[count] = given
            count += state[given] == _UNSEEN
            state[given] = _BARRED
        first_linked = count
        for given in members[starts[basket] : starts[basket + 1]]:
            for at in range(np.uint64(weights.starts[given]), np.uint64(weights.starts[given + 1])):
                linked = np.uint32(weights.columns[at])
                touched[count] = linked
                count += state[linked] == _UNSEEN
                state[linked] |= _SCORED
                sums[linked] += weights.values[at]
        best_items, best_scores = items[basket], scores[basket]
        for item in by_baseline:
            if state[item] == _UNSEEN and not _offer(item, baseline[item], best_items, best_scores):
                break
        for at in range(count):
            item = touched[at]
            score = np.float32(sums[item] + baseline[item])
            if score >= best_scores[-1] and at >= first_linked:
                _offer(item, score, best_items, best_scores)  # type: ignore[arg-type]
            sums[item], state[item] = 0, _UNSEEN
    for item in excluded:
        sums[item], state[item] = 0, _UNSEEN


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


class Recommender:
    """Holds what scoring reuses between calls. It is safe to share between threads."""

    def __init__(self, vocabulary: Vocabulary, weights: SparseRows, evidence: BasketEvidence) -> None:
        self._vocabulary, self._evidence = vocabulary, evidence
        # A loaded model's arrays are read-only, and Numba would compile a second time for writable ones.
        self._weights = SparseRows(*map(_read_only, weights))
        self._baselines: dict[int | None, tuple[Array, Array]] = {}
        self._per_thread = local()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Recommender, (self._vocabulary, self._weights, self._evidence)

    def _baseline(self, environment: int | None) -> tuple[Array, Array]:
        """Every item's score for an empty basket, and the items that may be recommended on it alone, best first."""
        if not len(self._evidence.item_shares):
            return np.zeros(len(self._vocabulary), np.float32), np.zeros(0, np.int32)
        baseline = _baseline(self._weights, self._evidence.popularity(environment)).astype(np.float32)
        return baseline, np.argsort(-baseline, kind="stable").astype(np.int32)

    def _scratch(self) -> tuple[Array, Array, Array]:
        if not hasattr(self._per_thread, "scratch"):
            size = len(self._vocabulary)
            self._per_thread.scratch = (
                np.zeros(size, np.float32),
                np.zeros(size, np.uint8),
                np.zeros(size + 1, np.int32),
            )
        scratch: tuple[Array, Array, Array] = self._per_thread.scratch
        return scratch

    def top(
        self, starts: Array, members: Array, k: int, environment: int | None = None, excluded: Array | None = None
    ) -> tuple[Array, Array]:
        """Each basket's k best items and their scores. Where there are fewer, the row ends in -1."""
        if not isinstance(k, int | np.integer) or k < 1:
            raise InputError(f"-k must be a whole number of at least 1, not {k!r}.")
        if environment not in self._baselines:
            self._baselines[environment] = self._baseline(environment)
        baseline, by_baseline = self._baselines[environment]
        starts, members = np.array(starts, np.int64), np.array(members, np.int32)
        barred = np.array([] if excluded is None else excluded, np.int32)
        shape = len(starts) - 1, min(k, len(self._vocabulary))
        items, scores = np.full(shape, -1, np.int32), np.full(shape, -np.inf, np.float32)

        def complete(_: None, first: int) -> None:
            stop = first + _BASKETS_PER_TASK
            asked = starts[first : stop + 1], members, barred
            _complete(
                self._weights, baseline, by_baseline, *asked, self._scratch(), items[first:stop], scores[first:stop]
            )

        if shape[0] <= _BASKETS_PER_TASK:
            complete(None, 0)
        else:
            run_on_threads("Scoring baskets", complete, None, range(0, shape[0], _BASKETS_PER_TASK))
        return items, scores

    def _known(self, names: Iterable[object], role: str, suggest: bool = False) -> Array:
        """The indices of ids or labels. Unknown ones are named in a warning."""
        found = {name: self._vocabulary.lookup(name) for name in id_texts(names)}
        unknown = [name for name, index in found.items() if index is None]
        if unknown:
            hint = self._vocabulary.suggestion(unknown[0]) if suggest else ""
            warn(f"Unknown {role}, ignored: {listing(unknown)}.{hint}")
        return np.array(sorted({index for index in found.values() if index is not None}), np.int32)

    def _environment(self, name: str | None) -> int | None:
        if name is None:
            return None
        if not len(self._evidence.item_shares):
            raise InputError("--in-env changes the popularity in a score, and only the stable method has one. Drop it.")
        if object_text(name).strip() not in self._evidence.environments:
            raise InputError(
                f"There is no environment '{name}'. The model has {listing(self._evidence.environments, 24)}."
            )
        return self._evidence.environments.index(object_text(name).strip())

    def ranked(
        self, starts: Array, members: Array, k: int, in_env: str | None, exclude: Iterable[object]
    ) -> tuple[Array, dict[str, Array]]:
        """The basket of each recommendation, and its columns."""
        items, scores = self.top(
            starts, members, k, self._environment(in_env), self._known(exclude, "items to exclude")
        )
        basket, place = np.nonzero(items >= 0)
        chosen = items[basket, place]
        columns = {"rank": place + 1, "item": self._vocabulary.id_column(chosen), "score": scores[basket, place]}
        return basket, columns | self._vocabulary.label_columns(label=chosen)

    def for_items(
        self, items: Iterable[object], k: int, in_env: str | None, exclude: Iterable[object], suggest: bool = False
    ) -> Frame:
        """`suggest` adds the nearest names to the warning, which takes a pass over the catalogue."""
        members = self._known(items, "items", suggest)
        return Frame(self.ranked(np.array([0, len(members)]), members, k, in_env, exclude)[1])
