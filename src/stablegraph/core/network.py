"""A graph as NetworkX holds it."""

from typing import Any

import networkx

from stablegraph.core.graph import Graph


def _known(row: dict[str, Any]) -> dict[str, Any]:
    """Graph formats have no missing value, so an attribute that is None, empty or NaN is left out."""
    return {name: value for name, value in row.items() if value not in (None, "") and value == value}


def to_networkx(graph: Graph, top: int | None) -> Any:
    """Every node and link, or only the `top` links and their ends. Labels and groups are on the nodes."""
    links, network = graph.links(top), networkx.Graph()
    ends = {*links["source"], *links["target"]}
    network.add_nodes_from(
        (row.pop("node"), _known(row)) for row in graph.nodes() if top is None or row["node"] in ends
    )
    own = [name for name in links.columns if not name.startswith(("source", "target"))]
    network.add_edges_from((row["source"], row["target"], _known({name: row[name] for name in own})) for row in links)
    return network
