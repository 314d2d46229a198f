"""How a pair of variables differs between the two sides of a contrast, in plain words."""

import numpy as np

from stablegraph.model.bridges import DEFAULT_FDR, BridgeModel, Contrast
from stablegraph.model.change import Change

_HOW = {
    Change.APPEARED: "It shows only in '{second}'",
    Change.VANISHED: "It shows only in '{first}'",
    Change.STRONGER: "It is stronger in '{second}'",
    Change.WEAKER: "It is weaker in '{second}'",
    Change.REVERSED: "Its sign is reversed",
}


def differs(model: BridgeModel, contrast: Contrast, at: int) -> bool:
    return at >= 0 and bool(contrast.q_value[at] <= model.settings.get("fdr", DEFAULT_FDR))


def sentences(model: BridgeModel, contrast: Contrast, first: int, second: int, at: int) -> list[str]:
    """`at` is the pair's place among the recorded ones, or -1."""
    one, other = contrast.sides
    if at < 0:
        if "pairs" in model.settings:
            return []
        if not (figures := model.overview(first, second)[2:]):
            return [f"No change between '{one}' and '{other}' is shown."]
        low, high = figures[0] - contrast.margin, figures[0] + contrast.margin
        return [
            f"No change is shown. From '{one}' to '{other}', their correlation moves by {figures[0]:+.2f} "
            f"(95% interval about {low:+.2f} to {high:+.2f})."
        ]
    before, after = contrast.partial_r[at]
    if np.isnan(before):
        return ["The sides can't be compared: on one, too few rows hold both variables, or one does not vary."]
    figure = (
        f"With the other links allowed for, they correlate at {before:.2f} in '{one}' and {after:.2f} in '{other}': "
        f"a difference of {after - before:+.2f} (95% interval {contrast.low[at]:+.2f} to {contrast.high[at]:+.2f})."
    )
    if differs(model, contrast, at):
        how = _HOW[Change(contrast.change[at])].format(first=one, second=other)
        return [f"{how} (q-value {contrast.q_value[at]:.2g}).", figure]
    clear = contrast.low[at] > 0 or contrast.high[at] < 0
    return [figure, "Among so many pairs, that could be chance." if clear else "That is within noise."]
