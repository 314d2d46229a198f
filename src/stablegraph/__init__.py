"""Find the links in data that you can trust.

The public API is the names in `__all__`, with the members that docs/reference.md lists.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "1.0.0"

__all__ = [
    "EASE",
    "SGL",
    "Baskets",
    "Cooccurrence",
    "Cosine",
    "Explanation",
    "Frame",
    "Graph",
    "InputError",
    "InputWarning",
    "Scorecard",
    "Stable",
    "Swing",
    "TrainedSGL",
    "bridge",
    "evaluate",
    "export",
    "learn",
    "learn_on_cluster",
    "load",
    "read_baskets",
    "recommend",
    "write_report",
]

if TYPE_CHECKING:
    from stablegraph.baskets.counts import Cooccurrence, Cosine
    from stablegraph.baskets.ease import EASE
    from stablegraph.baskets.stable import Stable
    from stablegraph.baskets.swing import Swing
    from stablegraph.bridging import bridge
    from stablegraph.cluster.learning import learn_on_cluster
    from stablegraph.core.baskets import Baskets
    from stablegraph.core.errors import InputError, InputWarning
    from stablegraph.core.explanation import Explanation
    from stablegraph.core.frame import Frame
    from stablegraph.core.graph import Graph
    from stablegraph.core.model_file import load
    from stablegraph.evaluation.run import evaluate
    from stablegraph.evaluation.scorecard import Scorecard
    from stablegraph.io.baskets import read_baskets
    from stablegraph.io.export import export
    from stablegraph.learning import learn
    from stablegraph.recommending import recommend
    from stablegraph.report.page import write_report
    from stablegraph.sgl.learner import SGL, TrainedSGL
else:
    # Names load on first use, so that `stablegraph --help` imports no numerical library.
    _HOMES = {
        "Baskets": "core.baskets",
        "Cooccurrence": "baskets.counts",
        "Cosine": "baskets.counts",
        "EASE": "baskets.ease",
        "Explanation": "core.explanation",
        "Frame": "core.frame",
        "Graph": "core.graph",
        "InputError": "core.errors",
        "InputWarning": "core.errors",
        "SGL": "sgl.learner",
        "Scorecard": "evaluation.scorecard",
        "Stable": "baskets.stable",
        "Swing": "baskets.swing",
        "TrainedSGL": "sgl.learner",
        "bridge": "bridging",
        "evaluate": "evaluation.run",
        "export": "io.export",
        "learn": "learning",
        "learn_on_cluster": "cluster.learning",
        "load": "core.model_file",
        "read_baskets": "io.baskets",
        "recommend": "recommending",
        "write_report": "report.page",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'stablegraph' has no attribute {name!r}")
        return getattr(import_module(f"stablegraph.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
