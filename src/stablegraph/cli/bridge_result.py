"""What `stablegraph bridge` prints of its result."""

import numpy as np

from stablegraph.cli import console
from stablegraph.data.errors import counted
from stablegraph.data.frame import Frame
from stablegraph.explain.bridge_question import ONLY_HELD_FIXED, factor_notice, link_noun, question, replication
from stablegraph.model.bridge_evidence import NONE, Contrast
from stablegraph.model.bridges import BridgeModel

_LINKS_SHOWN = 20
_NODES_SHOWN = 10


def show_result(model: BridgeModel) -> None:
    console.say(question(model))
    if model.why_empty:
        console.say(model.why_empty)
    else:
        _show_links(model)
    if model.replicates:
        console.paragraph(replication(model))
    if not model.why_empty and "pairs" not in model.settings:
        _show_nodes(model)
    if model.contrast is not None:
        _show_changes(model, model.contrast)


def _show_links(model: BridgeModel) -> None:
    links, level, evidence = model.links(), model.settings.get("fdr"), model.evidence
    rate = f" at a false discovery rate of {level:g}" if level else ""
    title = counted(len(links), link_noun(model)) + rate
    if "pairs" in model.settings:
        title = f"Of {counted(len(links), 'pair')} tested, {(links['q_value'] <= level).sum():,} passed{rate}"
    elif evidence.procedure.within and len(model.groups) > 1:
        title += f", {np.sum(links['source_group'] != links['target_group']):,} of them across the groups"
    figures = ["weight", "sign", "frequency"]
    if level:
        figures = ["earlier_r"] if model.replicates else []
        # A partial correlation says nothing of a curved link, or of one with no direction.
        figures += ["weight"] if model.settings["features"] == "curved" or np.isnan(links["partial_r"]).any() else []
        figures += ["partial_r", "low", "high", "q_value"]
        figures += [] if evidence.procedure.given == NONE else ["plain_r"]
    shown = _labelled(links, ["source", "target", *figures], _LINKS_SHOWN)

    at, factors = model.locate(*model.strongest(_LINKS_SHOWN)[:2]), evidence.procedure.factors_seen
    marks = {
        "set": (
            np.isin(at, evidence.look_alikes[:, 0]),
            "The link may be that of a look-alike pair, which export lists.",
        ),
        "sign": (evidence.only_held_fixed[at], ONLY_HELD_FIXED),
        "factors": (
            (evidence.beyond_factors[at] == 0) & bool(factor_notice(model)),
            f"It would not pass with `factors={factors}`. See the warning above.",
        ),
    }
    marks = {mark: (rows, meaning) for mark, (rows, meaning) in marks.items() if rows.any()}
    if marks:
        notes = [", ".join(mark for mark, (rows, _) in marks.items() if rows[row]) for row in range(len(at))]
        shown["note"] = np.array(notes, object)
    console.show(Frame(shown), title + (f"; the {_LINKS_SHOWN} strongest:" if len(links) > _LINKS_SHOWN else ":"))
    for mark, (_, meaning) in marks.items():
        console.say(f"{mark}: {meaning}")


def _show_nodes(model: BridgeModel) -> None:
    nodes, title = model.nodes(), "The most linked variables, by the sum of their weights"
    nodes = nodes[nodes["links"] > 0]
    if model.cause_group is not None:
        nodes = nodes[nodes["group"] == model.evidence.procedure.given]
        title = "The hubs. Each has its own links and those of its look-alikes"
    columns = [name for name in nodes.columns if name not in ("label", "look_alikes")]
    console.show(Frame(_labelled(nodes, columns, _NODES_SHOWN)), f"\n{title}:")


def _show_changes(model: BridgeModel, contrast: Contrast) -> None:
    changes, sides = model.changes(), "between '{}' (first) and '{}' (second)".format(*contrast.sides)
    if not len(changes):
        console.say(f"\nNo {link_noun(model)} differs {sides} by more than noise.")
        return
    shown = _labelled(changes, ["source", "target", "first", "second", "q_value", "change"], _LINKS_SHOWN)
    cut = f"; the {_LINKS_SHOWN} surest" if len(changes) > _LINKS_SHOWN else ""
    console.show(Frame(shown), f"\n{counted(len(changes), 'change')} {sides}{cut}:")


def _labelled(frame: Frame, columns: list[str], rows: int) -> dict[str, np.ndarray]:
    """The first rows of these columns, with a label in place of each id that has one."""
    frame, shown = frame[:rows], {}
    for name in columns:
        labels = "label" if name == "node" else f"{name}_label"
        shown[name] = np.where(frame[labels] == "", frame[name], frame[labels]) if labels in frame else frame[name]
    return shown
