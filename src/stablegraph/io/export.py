"""Writing links, feeds and other tables in the format that a file's suffix names."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from stablegraph.core import progress
from stablegraph.core.arrays import Array, SparseRows, owners
from stablegraph.core.basket_evidence import BasketEvidence
from stablegraph.core.errors import InputError, require_type, warn
from stablegraph.core.files import PathLike, replacing
from stablegraph.core.frame import Frame
from stablegraph.core.graph import Graph

TABLE_SUFFIXES = (".csv", ".parquet", ".xlsx")
_NETWORK_SUFFIXES = (".graphml", ".gexf")
_NETWORK_LINKS = 1_000_000
_SCORES_PER_BATCH = 4_000_000


def checked_suffix(path: PathLike | None, known: Sequence[str]) -> str:
    """The suffix of an output, in lower case. Standard output is CSV."""
    suffix = ".csv" if path is None else Path(path).suffix.lower()
    if suffix not in known:
        raise InputError(f"Can't tell which format to write to {path}. End its name with one of {', '.join(known)}.")
    return suffix


def check_frame_output(path: PathLike | None) -> None:
    checked_suffix(path, TABLE_SUFFIXES)


def write_frame(frame: Frame, path: PathLike | None, verbatim: bool = False) -> None:
    """Write CSV, Parquet or a workbook, whole or not at all. Without a path, CSV goes to standard output."""
    from stablegraph.io.export_tables import write_csv, write_workbook

    suffix, table = checked_suffix(path, TABLE_SUFFIXES), frame.to_arrow()
    if path is None:
        sys.stdout.flush()
        write_csv(table, sys.stdout.buffer, verbatim)
        sys.stdout.buffer.flush()
        return
    with replacing(path) as draft:
        if suffix == ".xlsx":
            write_workbook(table, draft)
            return
        with draft.open("wb") as file:
            if suffix == ".csv":
                write_csv(table, file, verbatim)
            else:
                from pyarrow.parquet import write_table

                write_table(table, file)


def _recommended(graph: Graph, k: int) -> tuple[Array, Array, Array]:
    size, parts = len(graph.ids), []
    batch = max(1, _SCORES_PER_BATCH // k)
    for first in range(0, size, batch):
        asked = np.arange(first, min(first + batch, size), dtype=np.int32)
        items, scores = graph.recommender.top(np.arange(len(asked) + 1), asked, k)
        found = items >= 0
        parts.append((np.repeat(asked, found.sum(axis=1)), items[found], scores[found]))
    item, partner, score = map(np.concatenate, zip(*parts, strict=True))
    return item, partner, score


def _most_linked(graph: Graph) -> tuple[Array, Array, Array]:
    links = SparseRows.from_scipy(graph.to_scipy())
    node = owners(links.starts)
    order = np.lexsort((-np.abs(links.values), node))
    return node, links.columns[order], links.values[order]


def _feed(graph: Graph, k: int) -> Frame:
    if k < 1:
        raise InputError(f"--per-item must be at least 1, not {k}.")
    k = min(k, len(graph.ids))
    item, partner, score = _recommended(graph, k) if isinstance(graph.evidence, BasketEvidence) else _most_linked(graph)
    rank = np.arange(1, len(item) + 1) - np.searchsorted(item, item)
    item, rank, partner, score = (column[rank <= k] for column in (item, rank, partner, score))
    names = graph.vocabulary
    return Frame(
        {
            "item": names.id_column(item),
            "rank": rank,
            "recommended": names.id_column(partner),
            "score": score,
            **names.label_columns(item_label=item, recommended_label=partner),
        }
    )


def _write_network(graph: Graph, path: PathLike, suffix: str, top: int | None) -> None:
    import networkx

    from stablegraph.io.export_tables import check_xml_text

    count = len(graph.strongest(top)[0])
    if count > _NETWORK_LINKS:
        raise InputError(
            f"This graph has {count:,} links, past the limit of {_NETWORK_LINKS:,} for {suffix}. "
            "Keep the strongest with --top, or write .parquet or .csv."
        )
    network = graph.to_networkx(top)
    attributes = [value for _, values in network.nodes(data=True) for value in values.values()]
    check_xml_text([*network, *(value for value in attributes if isinstance(value, str))])
    with progress.step("Writing the network"), replacing(path) as draft, draft.open("wb") as file:
        if suffix == ".gexf":
            networkx.write_gexf(network, file)
        else:
            networkx.write_graphml(network, file, named_key_ids=True)


def export(
    graph: Graph, path: PathLike | None, *, top: int | None = None, per_item: int | None = None, verbatim: bool = False
) -> None:
    """Write the links, or the `top` strongest, as .csv, .parquet, .xlsx, .graphml or .gexf.

    `per_item` writes instead what `recommend` gives for each item alone; for bridges, each variable's strongest links.
    In CSV, text that a spreadsheet would run gets a leading apostrophe, unless `verbatim` is set.
    """
    require_type(graph, Graph, "learn, bridge or load")
    suffix = checked_suffix(path, TABLE_SUFFIXES + _NETWORK_SUFFIXES)
    if top is not None and per_item is not None:
        raise InputError("--top picks links and --per-item writes a feed. Give only one of them.")
    if path is None or suffix in TABLE_SUFFIXES:
        write_frame(graph.links(top) if per_item is None else _feed(graph, per_item), path, verbatim)
    elif per_item is None:
        _write_network(graph, path, suffix, top)
    else:
        raise InputError(f"--per-item writes a table. End the output's name with one of {', '.join(TABLE_SUFFIXES)}.")
    if graph.why_empty:
        warn(f"The graph has no links. {graph.why_empty}")
