"""Choosing what of a model to write."""

from stablegraph.data.errors import InputError, warn
from stablegraph.io.export.frames import TABLE_SUFFIXES, checked_suffix, write_frame
from stablegraph.io.export.networks import NETWORK_SUFFIXES, write_network
from stablegraph.model.base import Model
from stablegraph.recommendation.feeds import feed
from stablegraph.runtime.files import PathLike


def export_model(
    model: Model,
    path: PathLike | None,
    what: str,
    fdr: float | None,
    top: int | None,
    per_item: int | None,
    verbatim: bool,
) -> None:
    suffix = checked_suffix(path, TABLE_SUFFIXES + NETWORK_SUFFIXES)
    if per_item is not None and (top is not None or what != "links"):
        other = "`what` picks a table" if top is None else "`top` picks links"
        raise InputError(f"{other} and `per_item` writes a feed. Give only one of them.")
    if path is None or suffix in TABLE_SUFFIXES:
        write_frame(model.table(what, top, fdr) if per_item is None else feed(model, per_item), path, verbatim)
    elif per_item is None and what == "links":
        write_network(model.links(top, fdr), model.nodes(fdr), top is not None, path, suffix)
    else:
        asked = f"`what='{what}'`" if per_item is None else "`per_item`"
        raise InputError(f"{asked} writes a table. End the output's name with one of {', '.join(TABLE_SUFFIXES)}.")
    if model.why_empty:
        warn(f"The graph has no links. {model.why_empty}")
