"""Choosing what of a model to write."""

from stablegraph.data.errors import InputError, warn
from stablegraph.io.export.frames import TABLE_SUFFIXES, checked_suffix, write_frame
from stablegraph.io.export.networks import NETWORK_SUFFIXES, write_network
from stablegraph.model.base import Model
from stablegraph.recommendation.feeds import feed
from stablegraph.runtime.files import PathLike


def export_model(model: Model, path: PathLike | None, top: int | None, per_item: int | None, verbatim: bool) -> None:
    suffix = checked_suffix(path, TABLE_SUFFIXES + NETWORK_SUFFIXES)
    if path is None or suffix in TABLE_SUFFIXES:
        write_frame(model.links(top) if per_item is None else feed(model, per_item), path, verbatim)
    elif per_item is None:
        write_network(model.links(top), model.nodes(), top is not None, path, suffix)
    else:
        raise InputError(f"`per_item` writes a table. End the output's name with one of {', '.join(TABLE_SUFFIXES)}.")
    if model.why_empty:
        warn(f"The graph has no links. {model.why_empty}")
