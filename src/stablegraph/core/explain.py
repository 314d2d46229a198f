"""Why a link is in a graph, or is not."""

import numpy as np

from stablegraph.core import explain_bridges
from stablegraph.core.arrays import Array
from stablegraph.core.basket_evidence import BasketEvidence
from stablegraph.core.errors import InputError, counted
from stablegraph.core.explain_baskets import Judge
from stablegraph.core.explain_findings import Finding
from stablegraph.core.explanation import Explanation
from stablegraph.core.frame import Frame
from stablegraph.core.graph import Graph

ROWS_PRINTED = 30


def _title(graph: Graph, node: int) -> str:
    name, label = graph.ids[node], graph.vocabulary.display(node)
    return name if name == label else f"{label} ({name})"


def _pair(graph: Graph, first: int, second: int) -> Explanation:
    if isinstance(graph.evidence, BasketEvidence):
        [case] = Judge(graph, graph.evidence).cases(np.array([first]), np.array([second]))
        words, table = case.words(), case.table(ROWS_PRINTED)
    else:
        words = explain_bridges.words(graph.evidence, first, second, float(graph.to_scipy()[first, second]))
        table = explain_bridges.scores_of(graph.evidence, first, second)
    return Explanation(f"{_title(graph, first)} and {_title(graph, second)}", ". ".join(words), table)


def _item_evidence(judge: Judge, item: int, partners: Array) -> tuple[dict[str, Array], str]:
    """Columns for an item's links, and a sentence on its frequent partners that were set aside."""
    graph, evidence = judge.graph, judge.evidence
    lower, higher = evidence.ends()
    recorded = np.concatenate([lower[higher == item], higher[lower == item]])
    headlines, set_aside = {}, []
    for other, case in zip(recorded, judge.cases(np.full(len(recorded), item), recorded), strict=True):
        headlines[other] = case.words()[0]
        if case.finding == Finding.SET_ASIDE:
            set_aside.append((case.together.sum(), f"{_title(graph, other)} in {case.names(case.causes)}"))
    columns = evidence.link_columns(np.full(len(partners), item), partners)
    columns["verdict"] = np.array([headlines.get(other, "Not recorded") for other in partners], object)
    named = "; ".join(name for _, name in sorted(set_aside, reverse=True)[:3])
    lead = f" Its surges with {counted(len(set_aside), 'item')} were set aside{', such as' * (len(set_aside) > 3)}"
    return columns, f"{lead}: {named}." if set_aside else ""


def _node(graph: Graph, node: int) -> Explanation:
    links, evidence = graph.to_scipy(), graph.evidence
    row = links[[node]]
    order = np.argsort(-np.abs(row.data), kind="stable")
    partners, weights = row.indices[order], row.data[order]
    negative = np.count_nonzero(weights < 0)
    count = counted(len(partners), "link") + (f", {negative:,} of them negative" if negative else "")
    if isinstance(evidence, BasketEvidence):
        columns, remark = _item_evidence(Judge(graph, evidence, links), node, partners)
        counts = evidence.counts_of(node)
        where = f", in {np.count_nonzero(counts):,} of {len(counts):,} environments," if len(counts) > 1 else ""
        verdict = f"It is in {counted(int(counts.sum()), 'basket')}{where} and has {count}.{remark}"
    else:
        columns = evidence.link_columns(np.full(len(partners), node), partners)
        del columns["source_group"]
        columns["group"] = columns.pop("target_group")
        verdict = f"It is in the group '{evidence.groups[evidence.group_of[node]]}', and has {count}."
    table = {
        "node": graph.vocabulary.id_column(partners),
        **graph.vocabulary.label_columns(label=partners),
        "weight": np.abs(weights),
        "sign": np.sign(weights).astype(np.int64),
    }
    return Explanation(_title(graph, node), f"{verdict} {graph.why_empty}".strip(), Frame(table | columns))


def explain(graph: Graph, node: object, other: object = None) -> Explanation:
    kind = "item" if isinstance(graph.evidence, BasketEvidence) else "variable"
    first = graph.vocabulary.find(node, kind)
    if other is None:
        return _node(graph, first)
    second = graph.vocabulary.find(other, kind)
    if first == second:
        raise InputError(f"'{node}' and '{other}' are the same {kind}. Name it once for its links, or name another.")
    return _pair(graph, first, second)
