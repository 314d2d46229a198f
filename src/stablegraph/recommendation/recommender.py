"""Completing baskets from a graph's weights."""

from collections.abc import Iterable
from threading import local

import numpy as np

from stablegraph.data.arrays import Array, SparseRows, row_indices
from stablegraph.data.baskets import Baskets
from stablegraph.data.errors import InputError, counted, listing, warn
from stablegraph.data.frame import Frame
from stablegraph.data.pairs import distinct
from stablegraph.data.vocabulary import id_texts, object_text
from stablegraph.model.base import Model
from stablegraph.model.baskets import BasketModel
from stablegraph.runtime.compiled import kernel
from stablegraph.runtime.threads import run_on_threads

_BASKETS_PER_TASK = 2048
_UNSEEN, _SCORED, _BARRED = 0, 1, 2


@kernel
def _baseline(weights: SparseRows, popularity: Array) -> Array:
    """μ − μ·B: each item's score for an empty basket."""
    baseline = popularity.copy()
    for given in range(len(popularity)):
        for at in range(weights.indptr[given], weights.indptr[given + 1]):
            baseline[weights.indices[at]] -= popularity[given] * weights.data[at]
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
    indptr: Array,
    indices: Array,
    excluded: Array,
    scratch: tuple[Array, Array, Array],
    items: Array,
    scores: Array,
) -> None:
    """Only linked items are scored. Any other item scores its baseline, so the best of those are known beforehand."""
    sums, state, touched = scratch
    for item in excluded:
        state[item] = _BARRED
    for basket in range(len(indptr) - 1):
        count = 0
        for given in indices[indptr[basket] : indptr[basket + 1]]:
            touched[count] = given
            count += state[given] == _UNSEEN
            state[given] = _BARRED
        first_linked = count
        for given in indices[indptr[basket] : indptr[basket + 1]]:
            for at in range(np.uint64(weights.indptr[given]), np.uint64(weights.indptr[given + 1])):
                linked = np.uint32(weights.indices[at])
                touched[count] = linked
                count += state[linked] == _UNSEEN
                state[linked] |= _SCORED
                sums[linked] += weights.data[at]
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

    def __init__(self, model: BasketModel) -> None:
        self._vocabulary, self._model = model.vocabulary, model
        # A loaded model's arrays are read-only, and Numba would compile a second time for writable ones.
        self._weights = SparseRows(*map(_read_only, model.weights))
        self._baselines: dict[int | None, tuple[Array, Array]] = {}
        self._per_thread = local()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Recommender, (self._model,)

    def _baseline(self, environment: int | None) -> tuple[Array, Array]:
        """Every item's score for an empty basket, and the items that may be recommended on it alone, best first."""
        if not len(self._model.item_shares):
            return np.zeros(len(self._vocabulary), np.float32), np.zeros(0, np.int32)
        baseline = _baseline(self._weights, self._model.popularity(environment)).astype(np.float32)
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
        self, indptr: Array, indices: Array, k: int, environment: int | None = None, excluded: Array | None = None
    ) -> tuple[Array, Array]:
        """Each basket's k best items and their scores. Where there are fewer, the row ends in -1."""
        if not isinstance(k, int | np.integer) or k < 1:
            raise InputError(f"`k` must be a whole number of at least 1, not {k!r}.")
        if environment not in self._baselines:
            self._baselines[environment] = self._baseline(environment)
        baseline, by_baseline = self._baselines[environment]
        indptr, indices = np.array(indptr, np.int64), np.array(indices, np.int32)
        barred = np.array([] if excluded is None else excluded, np.int32)
        shape = len(indptr) - 1, min(k, len(self._vocabulary))
        items, scores = np.full(shape, -1, np.int32), np.full(shape, -np.inf, np.float32)

        def complete(_: None, first: int) -> None:
            stop = first + _BASKETS_PER_TASK
            asked = indptr[first : stop + 1], indices, barred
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
        if not len(self._model.item_shares):
            raise InputError("`in_env` changes the popularity in a score, and only the stable method has one. Drop it.")
        if object_text(name).strip() not in self._model.environments:
            raise InputError(
                f"There is no environment '{name}'. The model has {listing(self._model.environments, 24)}."
            )
        return self._model.environments.index(object_text(name).strip())

    def ranked(
        self, indptr: Array, indices: Array, k: int, in_env: str | None, exclude: Iterable[object]
    ) -> tuple[Array, dict[str, Array]]:
        """The basket of each recommendation, and its columns."""
        items, scores = self.top(
            indptr, indices, k, self._environment(in_env), self._known(exclude, "items to exclude")
        )
        basket, place = np.nonzero(items >= 0)
        chosen = items[basket, place]
        columns = {"rank": place + 1, "item": self._vocabulary.id_column(chosen), "score": scores[basket, place]}
        return basket, columns | self._vocabulary.label_columns(label=chosen)

    def for_items(
        self, items: Iterable[object], k: int, in_env: str | None, exclude: Iterable[object], suggest: bool = False
    ) -> Frame:
        """`suggest` adds the nearest names to the warning, which takes a pass over the catalogue."""
        indices = self._known(items, "items", suggest)
        return Frame(self.ranked(np.array([0, len(indices)]), indices, k, in_env, exclude)[1])

    def for_baskets(self, queries: Baskets, k: int, in_env: str | None, exclude: Iterable[object]) -> Frame:
        in_model = np.array([-1 if at is None else at for at in map(self._vocabulary.lookup, queries.item_ids)])
        if (in_model < 0).any():
            warn(f"Unknown items, ignored: {listing(queries.items.id_column(in_model < 0), 20)}.")
        indices, size = in_model[queries.indices], len(self._vocabulary)
        # An item may be there twice, by its id and by its label.
        keys = distinct((row_indices(queries.indptr).astype(np.int64) * size + indices)[indices >= 0])
        indptr = np.searchsorted(keys, np.arange(len(queries) + 1) * size)
        basket, ranking = self.ranked(indptr, keys % size, k, in_env, exclude)
        if unanswered := len(queries) - int(np.count_nonzero(ranking["rank"] == 1)):
            warn(f"There is nothing to recommend for {counted(unanswered, 'basket')}: no further item is linked.")
        return Frame({"basket": np.array(queries.ids.to_pylist(), dtype=object)[basket], **ranking})


def recommender_of(model: Model) -> Recommender:
    if not isinstance(model, BasketModel):
        raise InputError("This graph links variables, not items, so it can't recommend. Try explain or export.")
    return Recommender(model)
