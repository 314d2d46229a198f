"""From carts as people name them to a table of recommendations."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from stablegraph.data.arrays import Array, row_indices, take_runs
from stablegraph.data.baskets import Baskets
from stablegraph.data.errors import InputError, counted, listing, warn
from stablegraph.data.frame import Frame
from stablegraph.data.pairs import distinct
from stablegraph.data.vocabulary import Vocabulary, object_text
from stablegraph.model.base import Model
from stablegraph.model.baskets import BasketModel
from stablegraph.model.pair_tests import Verdict
from stablegraph.recommendation.rules import Catalogue, barred_items, first_of_each_family, known_items, ranks_within
from stablegraph.recommendation.scoring import Scorer, check_places

_PLACES_AT_ONCE = 2_000_000  # in the longer lists that families call for, at about 70 bytes each


class Request(NamedTuple):
    """What is asked for every cart."""

    k: int
    in_env: str | None = None
    exclude: Iterable[object] = ()
    catalogue: Catalogue | None = None


class Recommender:
    """It is safe to share between threads."""

    def __init__(self, model: BasketModel) -> None:
        self._model, self._reranker = model, None
        self._scorer = Scorer(model.weights, model.popularity if len(model.item_shares) else None)
        if model.ranker is not None:
            from stablegraph.recommendation.ranker.reranker import Reranker

            self._reranker = Reranker(self._scorer, model.ranker)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Recommender, (self._model,)

    def top(
        self,
        indptr: Array,
        indices: Array,
        k: int,
        environment: int | None = None,
        excluded: Array | None = None,
        customers: Array | None = None,
    ) -> tuple[Array, Array]:
        """Each basket's k best items and their scores. Where there are fewer, the row ends in -1."""
        if self._reranker is None:
            return self._scorer.top(indptr, indices, k, environment, excluded)
        return self._reranker.top(indptr, indices, k, environment, excluded, customers)

    def customer_indices(self, ids: Sequence[str]) -> Array:
        """As `top` takes them: -1 for a customer of whom the model holds no basket."""
        return np.full(len(ids), -1) if self._reranker is None else self._reranker.customer_indices(ids)

    def for_items(
        self, items: Iterable[object], request: Request, customer: object = None, suggest: bool = False
    ) -> Frame:
        """`suggest` adds the nearest names to the warning, which takes a pass over the items."""
        indices = known_items(self._names(request), items, "items", suggest)
        customers = None
        if customer is not None:
            name = object_text(customer).strip()
            customers = self.customer_indices([name])
            if customers[0] < 0:
                warn(self._anonymous_because(f"The model has no history for the customer '{name}'"))
        return Frame(self._table(np.array([0, len(indices)]), indices, request, customers)[1])

    def for_baskets(self, queries: Baskets, request: Request) -> Frame:
        indices = _matched(self._names(request), queries.items)[queries.indices]
        size = len(self._model.vocabulary)
        # An item may be there twice, by its id and by its label.
        keys = distinct((row_indices(queries.indptr).astype(np.int64) * size + indices)[indices >= 0])
        indptr, customers = np.searchsorted(keys, np.arange(len(queries) + 1) * size), None
        if queries.customers is not None:
            customers = np.append(self.customer_indices(queries.customers.ids), -1)[queries.customer_of]
            if unknown := int(np.count_nonzero(customers < 0)):
                cause = f"The customer is unknown in {unknown:,} of {counted(len(queries), 'basket')}"
                warn(self._anonymous_because(cause))
        basket, columns = self._table(indptr, keys % size, request, customers)
        if unserved := len(queries) - int(np.count_nonzero(columns["rank"] == 1)):
            allowed = "" if request.catalogue is None else " that the catalogue allows"
            warn(
                f"There is nothing to recommend for {counted(unserved, 'basket')}: no further item{allowed} is linked."
            )
        return Frame({"basket": np.array(queries.ids.to_pylist(), dtype=object)[basket], **columns})

    def _anonymous_because(self, cause: str) -> str:
        if self._reranker is None or not len(self._reranker.customers):
            return (
                "This model holds no customers, so everyone gets the anonymous ranking. Learn it with `customer`. "
                "If you did, the account of that run says why it kept no ranker."
            )
        return f"{cause}, so the anonymous ranking is used there."

    def ranked(
        self, indptr: Array, indices: Array, request: Request, customers: Array | None = None
    ) -> tuple[Array, Array]:
        """Like `top`, under the rules of the request."""
        k, catalogue = request.k, request.catalogue
        if not isinstance(k, int | np.integer) or k < 1:
            raise InputError(f"`k` must be a whole number of at least 1, not {k!r}.")
        environment = self._environment(request.in_env)
        barred = barred_items(self._names(request), catalogue, request.exclude)
        if catalogue is None or catalogue.family_of is None:
            return self.top(indptr, indices, k, environment, barred, customers)

        # Only the first of each family may stay, so longer lists are drawn until every cart has enough.
        size, family_of = len(catalogue.items), catalogue.family_of
        wanted = np.minimum(catalogue.families_left(indptr, indices), min(k, size))
        shape = len(wanted), int(wanted.max(initial=0))
        check_places(*shape)
        items, scores = np.full(shape, -1, np.int32), np.full(shape, -np.inf, np.float32)

        def fill(rows: Array, depth: int) -> Array:
            """Fill these carts' lists from their `depth` best items. Return the carts that need more."""
            starts, positions = take_runs(indptr, rows)
            given, whose = indices[positions], None if customers is None else customers[rows]
            longer, longer_scores = self.top(starts, given, depth, environment, barred, whose)
            row, place = np.nonzero(longer >= 0)
            kept = np.flatnonzero(first_of_each_family(family_of, row, longer[row, place], row_indices(starts), given))
            rank = ranks_within(row[kept]) - 1
            kept, rank = kept[rank < k], rank[rank < k]
            row, place = row[kept], place[kept]
            items[rows] = -1
            items[rows[row], rank], scores[rows[row], rank] = longer[row, place], longer_scores[row, place]
            too_few = np.bincount(row, minlength=len(rows)) < wanted[rows]
            return np.asarray(rows[too_few & (longer[:, -1] >= 0)])

        short, depth = np.flatnonzero(wanted), min(k, size)
        while len(short):
            depth = min(4 * depth, size)
            step = max(_PLACES_AT_ONCE // depth, 1)
            short = np.concatenate([fill(short[first : first + step], depth) for first in range(0, len(short), step)])
            if depth == size:
                break
        return items, scores

    def _table(
        self, indptr: Array, indices: Array, request: Request, customers: Array | None
    ) -> tuple[Array, dict[str, Array]]:
        """The basket of each recommendation, and its columns."""
        items, scores = self.ranked(indptr, indices, request, customers)
        basket, place = np.nonzero(items >= 0)
        names, chosen = self._names(request), items[basket, place]
        columns = {"rank": place + 1, "item": names.id_column(chosen), "score": scores[basket, place]}
        columns |= names.label_columns(label=chosen)
        if self._model.tests is not None:
            contributors = self._scorer.largest_contributors(indptr, indices, items)
            columns |= self._reasons(contributors[basket, place], chosen, names)
        if customers is not None:
            who, reranker = customers[basket], self._reranker
            bought = reranker.bought_before(who, chosen) if reranker else np.zeros(len(who), bool)
            columns["bought_before"] = np.ma.masked_array(bought, who < 0)
        return basket, columns

    def _reasons(self, given: Array, chosen: Array, names: Vocabulary) -> dict[str, Array]:
        """The given item that adds most to each chosen one, where their link passes."""
        tests = self._model.tests
        assert tests is not None
        at = self._model.tested(given, chosen)
        holds = (given >= 0) & (at >= 0)
        at = at[holds]
        holds[holds] = (tests.verdicts[at] == Verdict.HOLDS) & (tests.together[at] > tests.expected[at])
        reasons = {"because": names.id_column(given), **names.label_columns(because_label=given)}
        return {name: np.where(holds, column, "") for name, column in reasons.items()}

    def _names(self, request: Request) -> Vocabulary:
        return self._model.vocabulary if request.catalogue is None else request.catalogue.items

    def _environment(self, name: str | None) -> int | None:
        environments = self._model.environments
        if name is None:
            return None
        if not len(self._model.item_shares):
            raise InputError("`in_env` changes the popularity in a score, and only the stable method has one. Drop it.")
        if object_text(name).strip() not in environments:
            raise InputError(f"There is no environment '{name}'. The model has {listing(environments, 24)}.")
        return environments.index(object_text(name).strip())


def _matched(names: Vocabulary, asked: Vocabulary) -> Array:
    """The index of each asked id or label, or -1. One bad name must not stop a whole batch."""
    indices, unknown, ambiguous = names.indices(asked.ids), [], []
    for at in np.flatnonzero(indices < 0):
        try:
            index = names.lookup(asked.ids[at])
        except InputError:
            ambiguous.append(asked.ids[at])
        else:
            if index is None:
                unknown.append(asked.ids[at])
            else:
                indices[at] = index
    if unknown:
        warn(f"Unknown items, ignored: {listing(unknown, 20)}.")
    if ambiguous:
        warn(f"Labels that several items share, ignored: {listing(ambiguous, 20)}. Give their ids instead.")
    return indices


def recommender_of(model: Model) -> Recommender:
    if not isinstance(model, BasketModel):
        raise InputError("This graph links variables, not items, so it can't recommend. Try explain or export.")
    return Recommender(model)
