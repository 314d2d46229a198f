"""Find the links in data that you can trust. The names in `__all__` are the public API."""

from importlib import import_module
from typing import Any

__version__ = "1.0.0"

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
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stablegraph' has no attribute {name!r}")
    return getattr(import_module(f"stablegraph.{_HOMES[name]}"), name)
