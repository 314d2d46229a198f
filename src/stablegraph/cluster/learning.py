"""The stages of the basket learners, spread over a cluster."""

from operator import attrgetter
from typing import Any

import numpy as np

from stablegraph.baskets.assemble import Learner, graph_of
from stablegraph.baskets.counts import CountLearner
from stablegraph.baskets.evidence import Wanted, choose_pairs, count_pairs, evidence_from
from stablegraph.baskets.excess import Excess, excess_rows
from stablegraph.baskets.incidence import Incidence, Span
from stablegraph.baskets.moments import Moments
from stablegraph.baskets.regression import regress
from stablegraph.baskets.rows import symmetric
from stablegraph.baskets.similarity import similar_rows
from stablegraph.baskets.stable import Stable, given_or_stable, ridge_diagonal, weights_from
from stablegraph.baskets.tally import Tally, basket_weights
from stablegraph.cluster.blocks import Blocks
from stablegraph.cluster.connect import tasks_on
from stablegraph.cluster.reading import Shard, read_shards
from stablegraph.cluster.tasks import Future, Tasks
from stablegraph.core.arrays import Array, SparseRows, offsets
from stablegraph.core.errors import InputError
from stablegraph.core.graph import Graph
from stablegraph.io.lines import BasketOptions

# The weights, each item's most frequent partners, and any vetoes.
Learned = tuple[SparseRows, SparseRows, Array | None]


def learn_on_cluster(cluster: Any, source: Any, learner: Learner | None = None, **columns: Any) -> Graph:
    """`read_baskets` and `learn` in one, on a Dask cluster, for `Stable`, `Cooccurrence` and `Cosine`.

    `cluster` is a Dask client, a scheduler's address or "local". `source` is a Dask data frame, or files that every
    worker can open by the same path. `columns` are the keywords of `read_baskets`.
    """
    learner = given_or_stable(learner)
    if not isinstance(learner, Stable | CountLearner):
        raise InputError(
            f"{learner.name} can't run on a cluster. Use stable, cooccurrence or cosine, or drop --cluster."
        )
    options = BasketOptions.of(**columns)
    with tasks_on(cluster) as tasks:
        shards = read_shards(tasks, source, options)
        shape = len(shards.items), len(shards.environments)
        total = tasks.total(Tally.total, [tasks.submit(_tally, shard, *shape) for shard in shards.futures])
        tally, blocks = total.result(), Blocks(tasks, shards)
        if isinstance(learner, Stable):
            weights, frequent, vetoes = _stable(tasks, blocks, total, learner)
        else:
            weights, frequent, vetoes = _counts(tasks, blocks, tally, learner)
        wanted = choose_pairs(tally, weights, frequent, vetoes)
        counted = tasks.gather(blocks.scan("Recording evidence", _count_pairs, total, tasks.share(wanted)))
    evidence = evidence_from(shards.environments, tally, wanted, counted, vetoes)
    return graph_of(learner, shards.items, shards.account, weights, evidence)


def _tally(shard: Shard, item_total: int, environment_total: int) -> Tally:
    return Tally.of(Incidence.over(*shard, item_total, (0, item_total)), environment_total)


def _count_pairs(incidence: Incidence, tally: Tally, wanted: Wanted, span: Span) -> SparseRows:
    return count_pairs((incidence, incidence.unit_weights(), tally.item_counts, wanted), span)


def _similar_rows(incidence: Incidence, norms: Array, width: int, span: Span) -> tuple[SparseRows, SparseRows]:
    return similar_rows((incidence, incidence.unit_weights(), norms, width), span)


def _counts(tasks: Tasks, blocks: Blocks, tally: Tally, learner: CountLearner) -> Learned:
    norms = tasks.share(learner.norms(tally.item_baskets()))
    rows = tasks.gather(blocks.scan("Counting pairs", _similar_rows, norms, learner.neighbours))
    similar, frequent = map(SparseRows.stack, zip(*rows, strict=True))
    return symmetric(similar), frequent, None


def _excess_rows(incidence: Incidence, moments: Moments, neighbours: int, span: Span) -> Excess:
    return excess_rows((incidence, basket_weights(incidence), moments, neighbours), span)


def _neighbours_of(excess: Excess, item_total: int) -> Array:
    return np.bincount(excess.neighbours.columns, minlength=item_total) > 0


def _covariances_among(excess: Excess, span: Span, needed: Array) -> SparseRows:
    starts, columns, values = excess.covariances
    kept = np.repeat(needed[slice(*span)], np.diff(starts)) & needed[columns]
    return SparseRows(offsets(kept)[starts], columns[kept], values[kept])


def _regress(excess: Excess, covariances: list[SparseRows], moments: Moments, learner: Stable) -> SparseRows:
    return regress(
        excess.neighbours, SparseRows.stack(covariances), ridge_diagonal(learner, moments), learner.neighbours
    )


def _stable(tasks: Tasks, blocks: Blocks, tally: Future, learner: Stable) -> Learned:
    moments = tasks.submit(Moments.of, tally)
    excesses = blocks.scan("Counting pairs", _excess_rows, moments, learner.neighbours)

    def start_regression(excess: Future) -> Future:
        needed = tasks.submit(_neighbours_of, excess, blocks.item_total)
        pieces = [
            tasks.submit(_covariances_among, *block, needed) for block in zip(excesses, blocks.spans, strict=True)
        ]
        return tasks.submit(_regress, excess, pieces, moments, learner)

    weights = weights_from(tasks.gather(tasks.each("Keeping direct links", start_regression, excesses)))
    watched = tasks.gather([tasks.submit(attrgetter("frequent", "vetoes"), excess) for excess in excesses])
    frequent, vetoes = zip(*watched, strict=True)
    return weights, SparseRows.stack(frequent), np.concatenate(vetoes)
