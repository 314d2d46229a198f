"""How often two items would meet by chance, given their counts in each environment and the sizes of their baskets.

In a stratum, chance predicts a_i·a_j co-occurrences, where the strengths a give every item its real number of
companions. A thin stratum, of a few baskets, would predict just what happened in them. So each environment's thin
strata are pooled. An item keeps its count in that pool, and is spread over the pool's classes by its liking for them
in all the pools. A store's own assortment therefore makes no link, however small the store.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from stablegraph.baskets.counting.rows import empty_rows, trimmed
from stablegraph.baskets.evidence.strata import CLASSES, Strata
from stablegraph.data.arrays import Array, SparseRows, offsets
from stablegraph.runtime.compiled import bare_kernel, inner

THIN = 30  # baskets
POOL = 0  # the class under which an environment's pool is kept, as baskets of one item need none
_THICK_ROUNDS, _POOL_ROUNDS = 3, 6
_MOST_SPELLED_OUT = 2_000_000  # strengths


class Pools(NamedTuple):
    """An item is in a basket of a thin stratum with odds = its odds in the pool × its liking × the stratum's odds."""

    indptr: Array  # with `strata`, each environment's thin strata
    strata: Array
    baskets: Array  # this and the next three have an entry for each of `strata`
    sizes: Array  # of the basket that a line is in, on average
    odds: Array
    scale: Array  # makes the strengths give the stratum its real number of pairs
    liking: Array  # items by classes


@inner
def _share(pools: Pools, thin: int, item: int, odds: float) -> float:
    odds *= pools.odds[thin] * pools.liking[item, np.uint64(pools.strata[thin]) % np.uint64(CLASSES)]
    return float(odds / (1 + odds))


@inner
def pooled_strength(pools: Pools, thin: int, item: int, odds: float) -> float:
    """A common item takes up a place in the basket that no other can have, which the root makes up for."""
    share = _share(pools, thin, item, odds)
    return float(pools.scale[thin] * share / math.sqrt(max(pools.sizes[thin] - 2 * share, 0.1)))


@inner
def _odds_ratio(wanted: float, fitted: float, most: float) -> float:
    return (wanted + 1e-9) / (fitted + 1e-9) * (max(most - fitted, 0.0) + 1e-3) / (max(most - wanted, 0.0) + 1e-3)


@bare_kernel
def _pool(companions: SparseRows, lines_per_companion: Array, rows: SparseRows, class_lines: Array) -> None:
    """Copy the thick strata's entries. Those of an environment's thin ones become one, which counts their lines."""
    filled = 0
    for item in range(len(rows.indptr) - 1):
        pool_at = -1
        for at in range(companions.indptr[item], companions.indptr[item + 1]):
            stratum = companions.indices[at]
            lines = companions.data[at] * lines_per_companion[stratum]
            if lines == 0:
                rows.indices[filled], rows.data[filled] = stratum, companions.data[at]
                filled += 1
                continue
            pool = stratum - stratum % CLASSES + POOL
            if pool_at < 0 or rows.indices[pool_at] != pool:
                pool_at = filled
                while pool_at > rows.indptr[item] and rows.indices[pool_at - 1] > pool:  # entries keep rising
                    rows.indices[pool_at], rows.data[pool_at] = rows.indices[pool_at - 1], rows.data[pool_at - 1]
                    pool_at -= 1
                rows.indices[pool_at], rows.data[pool_at] = pool, 0
                filled += 1
            rows.data[pool_at] += lines
            class_lines[item, stratum % CLASSES] += lines
        rows.indptr[item + 1] = filled


@bare_kernel
def _fit_pools(
    pools: Pools, entries: SparseRows, odds: Array, class_lines: Array, thin_lines: Array, by_class: Array, sums: Array
) -> None:
    """Scale in turn to each margin. `entries` has each item's lines by pool. `sums` get strata's Σa and Σa²."""
    for turn in range(3 * _POOL_ROUNDS + 2):
        margin, last = turn % 3, turn == 3 * _POOL_ROUNDS + 1
        for item in range(len(entries.indptr) - 1):
            for at in range(entries.indptr[item], entries.indptr[item + 1]):
                environment, fitted, most = entries.indices[at], 0.0, 0.0
                for thin in range(pools.indptr[environment], pools.indptr[environment + 1]):
                    if last:
                        strength = pooled_strength(pools, thin, item, odds[at])
                        sums[0, thin] += strength
                        sums[1, thin] += strength**2
                        continue
                    lines = pools.baskets[thin] * _share(pools, thin, item, odds[at])
                    fitted += lines
                    most += pools.baskets[thin] * (lines > 0)
                    by_class[pools.strata[thin] % CLASSES] += lines * (margin == 1)
                    sums[0, thin] += lines * (margin == 2)
                if margin == 0:
                    odds[at] *= _odds_ratio(entries.data[at], fitted, most)
            if margin == 1 and not last and entries.indptr[item] < entries.indptr[item + 1]:
                for size_class in range(CLASSES):
                    pools.liking[item, size_class] *= class_lines[item, size_class] / (by_class[size_class] + 1e-12)
                    by_class[size_class] = 0
        if margin == 2:
            for thin in range(len(thin_lines)):
                pools.odds[thin] *= thin_lines[thin] / (sums[0, thin] + 1e-12)
                sums[0, thin] = 0


@bare_kernel
def _fit_thick(rows: SparseRows, commonest: Array, most: Array, rest: Array, sums: Array) -> None:
    """Turn companions D into strengths, with a·(A − a) = D and A = Σa.

    Only a stratum's commonest item can be the larger root. So the unknown is the others' sum R, and A = R + D_max / R.
    """
    for at in range(rows.indptr[-1]):
        stratum = rows.indices[at]
        rest[stratum] += rows.data[at]
        if rows.data[at] > most[stratum]:
            commonest[stratum], most[stratum] = at, rows.data[at]
    for stratum in range(len(most)):
        rest[stratum] = math.sqrt(max(rest[stratum] - 2 * most[stratum], 1e-6 * most[stratum]))
    for turn in range(_THICK_ROUNDS + 1):
        for at in range(rows.indptr[-1]):
            stratum = rows.indices[at]
            if stratum % CLASSES == POOL:
                continue
            strength = most[stratum] / rest[stratum]
            if at != commonest[stratum]:
                total = rest[stratum] + strength
                strength = 2 * rows.data[at] / (total + math.sqrt(max(total * total - 4 * rows.data[at], 0.0)))
                sums[stratum] += strength
            if turn == _THICK_ROUNDS:
                rows.data[at] = strength
        for stratum in range(len(most)):
            rest[stratum], sums[stratum] = math.sqrt(rest[stratum] * sums[stratum]), 0


@bare_kernel
def _spell_out(rows: SparseRows, pools: Pools, plain: SparseRows) -> None:
    """Replace each pool's entry by the strengths in its strata, which spares working them out for every pair."""
    filled = 0
    for item in range(len(rows.indptr) - 1):
        for at in range(rows.indptr[item], rows.indptr[item + 1]):
            stratum = rows.indices[at]
            if stratum % CLASSES != POOL:
                plain.indices[filled], plain.data[filled] = stratum, rows.data[at]
                filled += 1
                continue
            for thin in range(pools.indptr[stratum // CLASSES], pools.indptr[stratum // CLASSES + 1]):
                strength = pooled_strength(pools, thin, item, np.float64(rows.data[at]))
                plain.indices[filled], plain.data[filled] = pools.strata[thin], strength
                filled += strength > 0
        plain.indptr[item + 1] = filled


class Chance(NamedTuple):
    strengths: SparseRows  # items by strata. The entry of a pool holds the item's odds there
    pools: Pools

    @classmethod
    def of(cls, strata: Strata) -> Self:
        thin = (strata.baskets < THIN) & (strata.pairs > 0)
        listed, companions = np.flatnonzero(thin), strata.companions
        baskets, lines, pairs = strata.baskets[thin], strata.lines[thin], strata.pairs[thin]
        rows = SparseRows(*map(np.zeros_like, companions))
        class_lines = np.zeros((len(rows.indptr) - 1, CLASSES), np.float32)
        _pool(companions, thin * strata.lines / np.maximum(strata.pairs, 1), rows, class_lines)
        rows = SparseRows(rows.indptr, rows.indices[: rows.indptr[-1]], rows.data[: rows.indptr[-1]])
        _fit_thick(rows, np.full(len(thin), -1), np.zeros(len(thin)), np.zeros(len(thin)), np.zeros(len(thin)))

        environment = listed // CLASSES
        indptr = offsets(np.bincount(environment, minlength=len(thin) // CLASSES))
        pool_share = lines / baskets / np.bincount(environment, lines)[environment]
        liking = np.sign(class_lines)
        pools = Pools(indptr, listed, baskets, pairs / lines + 1, pool_share, np.ones(len(listed)), liking)
        pooled = np.flatnonzero((np.arange(len(thin)) % CLASSES == POOL)[rows.indices])
        entries = SparseRows(np.searchsorted(pooled, rows.indptr), rows.indices[pooled] // CLASSES, rows.data[pooled])
        odds = entries.data.astype(np.float64)
        sums = np.zeros((2, len(listed)))
        _fit_pools(pools, entries, odds, class_lines, lines, np.zeros(CLASSES), sums)
        pools.scale[:] = np.sqrt(pairs / np.maximum(sums[0] ** 2 - sums[1], 1e-12))
        rows.data[pooled] = np.minimum(odds, 1e30)
        if len(rows.data) + (added := np.diff(indptr)[entries.indices].sum()) > _MOST_SPELLED_OUT:
            return cls(rows, pools)
        plain = empty_rows(np.diff(rows.indptr), spare=added)
        _spell_out(rows, pools, plain)
        return cls(trimmed(plain), pools)


class Terms(NamedTuple):
    """Room for what chance predicts of one pair: a term for each stratum that both items have, by environment."""

    strata: Array
    expected: Array
    own: Array  # by stratum: the strengths of the item whose pairs are being tested

    @classmethod
    def room_for(cls, chance: Chance) -> Self:
        strata = (len(chance.pools.indptr) - 1) * CLASSES
        return cls(np.empty(strata + 1, np.int32), np.empty(strata + 1), np.zeros(strata, np.float32))


@inner
def set_own(chance: Chance, item: int, terms: Terms, present: bool) -> None:
    """Make `item` the one whose pairs `expect` is asked about, or clear it away."""
    strengths, pools = chance
    for at in range(strengths.indptr[item], strengths.indptr[item + 1]):
        stratum = strengths.indices[at]
        terms.own[stratum] = strengths.data[at] * present
        if stratum % CLASSES == POOL:
            odds = np.float64(strengths.data[at])
            for thin in range(pools.indptr[stratum // CLASSES], pools.indptr[stratum // CLASSES + 1]):
                terms.own[pools.strata[thin]] = pooled_strength(pools, thin, item, odds) * present


@inner
def expect(chance: Chance, partner: int, terms: Terms) -> int:
    """Fill the terms for the own item and `partner`, and return their number."""
    strengths, pools = chance
    count = 0
    for at in range(np.uint64(strengths.indptr[partner]), np.uint64(strengths.indptr[partner + 1])):
        stratum = np.uint32(strengths.indices[at])
        own = terms.own[stratum]
        if stratum % CLASSES != POOL:
            terms.strata[count], terms.expected[count] = stratum, own * strengths.data[at]
            count += own > 0
        elif own > 0:
            odds = np.float64(strengths.data[at])
            for thin in range(pools.indptr[stratum // CLASSES], pools.indptr[stratum // CLASSES + 1]):
                expected = terms.own[pools.strata[thin]] * pooled_strength(pools, thin, partner, odds)
                terms.strata[count], terms.expected[count] = pools.strata[thin], expected
                count += expected > 0
    return count
