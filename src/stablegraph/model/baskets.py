"""An item graph, with the bounded counts by which it explains itself without its input."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stablegraph.data.arrays import Array, SparseRows, row_indices, take_runs
from stablegraph.data.errors import InputError
from stablegraph.data.frame import Frame
from stablegraph.data.pairs import locate, pair_keys
from stablegraph.model.base import Model
from stablegraph.model.basket_changes import Changes
from stablegraph.model.pair_tests import LEVEL, PairTests, Verdict
from stablegraph.model.ranker import Ranker

# Environments count equally towards popularity, except that a few baskets must not count as much as a whole store.
_BASKETS_FOR_A_FULL_SAY = 500


def _taken(values: Array, at: Array, otherwise: float) -> Array:
    return np.where(at >= 0, values[at], otherwise) if len(values) else np.full(len(at), otherwise, np.float32)


def _counts(values: Array, at: Array) -> Array:
    return np.ma.masked_less(_taken(values, at, -1).astype(np.int64), 0)


def popularity(item_counts: SparseRows, item_shares: Array, environment_sizes: Array, environment: int | None) -> Array:
    """Each item's share of one environment's baskets, or its mean share over all environments."""
    shares = item_shares.astype(np.float64)
    if environment is None:
        say = np.minimum(environment_sizes, _BASKETS_FOR_A_FULL_SAY)
        shares *= (say / say.sum())[item_counts.indices]
    else:
        shares *= item_counts.indices == environment
    return item_counts.row_sums(shares)


@dataclass(frozen=True, eq=False, kw_only=True)
class BasketModel(Model):
    """Counts are of baskets. The recorded pairs are each item's strongest links and most frequent partners."""

    noun = "item"

    item_counts: SparseRows  # items by environments
    item_shares: Array  # for each entry of item_counts, its weighted share; empty unless scores use popularity
    pair_counts: SparseRows  # pairs by environments
    vetoed: Array  # for each entry of pair_counts, whether it is a campaign
    tests: PairTests | None = None  # a model of format 1 has none
    ranker: Ranker | None = None
    changes: Changes | None = None  # with a contrast

    @cached_property
    def item_baskets(self) -> Array:
        return self.item_counts.row_sums()

    def tested(self, first: Array, second: Array) -> Array:
        """Where each pair is in `tests`, or -1."""
        keys = pair_keys(first, second, len(self.vocabulary))
        return locate(np.zeros(0) if self.tests is None else self.tests.pairs, keys)

    def passing(self, source: Array, target: Array, fdr: float) -> Array:
        if self.tests is None:
            return super().passing(source, target, fdr)
        return _taken(self.tests.q_values, self.tested(source, target), 1) <= np.float32(fdr)

    def passing_count(self) -> int:
        return 0 if self.tests is None else int(np.count_nonzero(self.tests.verdicts == Verdict.HOLDS))

    def tables(self) -> dict[str, Callable[[float | None], Frame]]:
        return super().tables() | {"campaigns": self.campaigns, "changes": self._changes}

    def _changes(self, fdr: float | None) -> Frame:
        if self.changes is None:
            raise InputError("This model has no two sides to compare. Learn it with `contrast`.")
        return self.changes.table(self.vocabulary, LEVEL if fdr is None else fdr)

    def link_columns(self, source: Array, target: Array) -> dict[str, Array]:
        if self.tests is None:
            return self._untested_columns(source, target)
        tests, at = self.tests, self.tested(source, target)
        together, expected = _taken(tests.together, at, np.nan), _taken(tests.expected, at, np.nan)
        with np.errstate(divide="ignore", invalid="ignore"):
            lift = (together / expected).astype(np.float32)
        return {
            "environments": _counts(tests.environments, at),
            "together": _counts(tests.together, at),
            "q_value": _taken(tests.q_values, at, 1),
            "expected": expected,
            "lift": np.where(np.isfinite(lift), lift, np.nan),
            "confidence": (together / self.item_baskets[source]).astype(np.float32),
            "reverse_confidence": (together / self.item_baskets[target]).astype(np.float32),
            "customers": _counts(tests.customers, at),
        }

    def links(self, top: int | None = None, fdr: float | None = None) -> Frame:
        """The columns of release 1.0 keep their places, for those who read them by position."""
        links = super().links(top, fdr)
        labels = [name for name in links.columns if name.endswith("_label")]
        return Frame({name: links[name] for name in (*links.columns[:6], *labels, *links.columns[6:])})

    def campaigns(self, fdr: float | None = None) -> Frame:
        if self.tests is None:
            raise InputError("This model is from a release that kept no table of campaigns. Learn it again.")
        if fdr is not None:
            raise InputError("Campaigns have no q-values. Leave out `fdr`.")
        found, names = self.tests.campaigns, self.vocabulary
        source, target = np.divmod(found.pairs, len(names))
        columns = {
            "source": names.id_column(source),
            "target": names.id_column(target),
            "environment": np.array(self.environments, object)[found.environments],
            "together": found.together.astype(np.int64),
            "expected": found.expected,
        }
        return Frame(columns | names.label_columns(source_label=source, target_label=target))

    def _untested_columns(self, source: Array, target: Array) -> dict[str, Array]:
        """Each pair's baskets, and the environments in which it was above d_i·d_j / n with no veto."""
        at = self.locate(source, target)
        recorded = np.flatnonzero(at >= 0)
        indptr, cells = take_runs(self.pair_counts.indptr, at[recorded])
        link, environment = recorded[row_indices(indptr)], self.pair_counts.indices[cells]
        together = self.pair_counts.data[cells]
        first, second = (self._counts_at(end[link], environment) for end in (source, target))
        above = (together > first * second / self.environment_sizes[environment]) & ~self.vetoed[cells]
        return {
            name: np.ma.masked_array(np.bincount(link, values, len(at)).astype(np.int64), at < 0)
            for name, values in {"environments": above, "together": together}.items()
        }

    def _counts_at(self, items: Array, environments: Array) -> Array:
        counts: Array = self.item_counts.data[self.item_counts.positions(items, environments)]
        return counts.astype(np.float64)

    def popularity(self, environment: int | None) -> Array:
        return popularity(self.item_counts, self.item_shares, self.environment_sizes, environment)
