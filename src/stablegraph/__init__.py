"""Find the links in data that you can trust.

The public API is the names in `__all__`, with the members that docs/reference.md lists.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "1.3.0"

__all__ = [
    "EASE",
    "PMN",
    "SGL",
    "Baskets",
    "Cooccurrence",
    "Cosine",
    "Explanation",
    "Frame",
    "Graph",
    "InputError",
    "InputWarning",
    "Learner",
    "Matches",
    "Scorecard",
    "Stable",
    "Swing",
    "TrainedPMN",
    "TrainedSGL",
    "bridge",
    "evaluate",
    "export",
    "learn",
    "learn_on_cluster",
    "load",
    "match",
    "read_baskets",
    "recommend",
    "write_report",
]

if TYPE_CHECKING:
    from stablegraph.api import export, learn, learn_on_cluster, load, recommend
    from stablegraph.baskets.learners.counts import Cooccurrence, Cosine
    from stablegraph.baskets.learners.ease import EASE
    from stablegraph.baskets.learners.protocol import Learner
    from stablegraph.baskets.learners.stable import Stable
    from stablegraph.baskets.learners.swing import Swing
    from stablegraph.bridging import bridge
    from stablegraph.data.baskets import Baskets
    from stablegraph.data.errors import InputError, InputWarning
    from stablegraph.data.frame import Frame
    from stablegraph.evaluation.run import evaluate
    from stablegraph.evaluation.scorecard import Scorecard
    from stablegraph.explain.explanation import Explanation
    from stablegraph.graph import Graph
    from stablegraph.io.baskets.reader import read_baskets
    from stablegraph.matching import Matches, match
    from stablegraph.pmn.learner import PMN, TrainedPMN
    from stablegraph.report.page import write_report
    from stablegraph.sgl.learner import SGL, TrainedSGL
else:
    # Names load on first use, so that `stablegraph --help` imports no numerical library.
    _HOMES = {
        "Baskets": "data.baskets",
        "Cooccurrence": "baskets.learners.counts",
        "Cosine": "baskets.learners.counts",
        "EASE": "baskets.learners.ease",
        "Explanation": "explain.explanation",
        "Frame": "data.frame",
        "Graph": "graph",
        "InputError": "data.errors",
        "InputWarning": "data.errors",
        "Learner": "baskets.learners.protocol",
        "Matches": "matching",
        "PMN": "pmn.learner",
        "SGL": "sgl.learner",
        "Scorecard": "evaluation.scorecard",
        "Stable": "baskets.learners.stable",
        "Swing": "baskets.learners.swing",
        "TrainedPMN": "pmn.learner",
        "TrainedSGL": "sgl.learner",
        "bridge": "bridging",
        "evaluate": "evaluation.run",
        "export": "api",
        "learn": "api",
        "learn_on_cluster": "api",
        "load": "api",
        "match": "matching",
        "read_baskets": "io.baskets.reader",
        "recommend": "api",
        "write_report": "report.page",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'stablegraph' has no attribute {name!r}")
        return getattr(import_module(f"stablegraph.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
