"""The paper's Figure 3, from our runs."""

import numpy as np
from matplotlib.figure import Figure
from sgl_published import TABLE_2

STYLES = {
    "G(1)": {"color": "#0072b2"},
    "G(2)": {"color": "#e69f00"},
    "G_A": {"color": "#009e73"},
    "G_C": {"color": "#d55e00", "linestyle": "--"},
    "G_S": {"color": "#7b3294", "linewidth": 2.5},
}


def draw(runs_by_group, path):
    """The paper prints no numbers for its curves, so its mean for each graph is marked at the right edge."""
    figure = Figure((11, 5.4), layout="constrained")
    panels = figure.subplots(2, 4, sharex=True, sharey=True)
    for panel, (group, runs) in zip(panels.flat, runs_by_group.items(), strict=True):
        for name, style in STYLES.items():
            panel.plot(100 * np.mean([run[name] for run in runs], axis=0), label=name, **style)
            panel.plot(10.7, TABLE_2[group][name][0], "<", color=style["color"], markersize=5)
        panel.set_title("q0 = {}, q1 = {}, q2 = {}".format(*group), fontsize=10)
        panel.set_xticks([0, 5, 10], ["0:10", "5:5", "10:0"])
        panel.grid(alpha=0.25)
    panels[0, 0].plot([], "<", color="grey", label="published means")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)
    figure.supxlabel("Test sets from environment 1 : environment 2", fontsize=10)
    figure.supylabel("Top-30 accuracy (%)", fontsize=10)
    figure.savefig(path, dpi=90)
