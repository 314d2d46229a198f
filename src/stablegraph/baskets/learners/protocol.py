"""What a learner must offer, and how one that a user wrote joins the pipeline."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass, replace
from typing import Any, Protocol

import numpy as np

from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.executor import Executor
from stablegraph.baskets.pipeline import PipelineLearner, Weighed
from stablegraph.data.arrays import SparseRows
from stablegraph.data.baskets import Baskets
from stablegraph.data.errors import InputError
from stablegraph.graph import Graph


class Learner(Protocol):
    """Anything with `fit`. It goes by its `name`, or else by its class, and a dataclass's fields are its settings."""

    def fit(self, baskets: Baskets) -> Any:
        """Return a `Graph`, or a matrix of items by items whose row j is what item j adds to each item's score.

        Parameters
        ----------
        baskets : Baskets
            Its `to_scipy()` has a column for each of its `item_ids`, in the order that the result must have.
        """


def check_learner(learner: object) -> None:
    if isinstance(learner, type) or not callable(getattr(learner, "fit", None)):
        raise InputError(
            f"A learner is an object with fit(baskets), such as Stable() with its brackets, not {learner!r}."
        )


def name_of(learner: Learner) -> str:
    return str(getattr(learner, "name", type(learner).__name__))


def settings_of(learner: Any) -> dict[str, Any]:
    """What a model file can't hold as it is, is kept as its repr."""
    settings = asdict(learner) if is_dataclass(learner) else {}  # type: ignore[arg-type]
    return {key: v if isinstance(v, str | int | float | np.number | None) else repr(v) for key, v in settings.items()}


def require_ranker(learner: Learner) -> None:
    if not isinstance(learner, PipelineLearner) or not learner.has_ranker:
        raise InputError(f"Only stable learns from the order of steps. Leave out `ordered`, or {name_of(learner)}.")


def fit(learner: Learner, executor: Executor, learn: Callable[[PipelineLearner, Executor], Graph]) -> Graph:
    """Any learner's graph. Bare weights get the same evidence as ours."""
    if executor.ordered:
        require_ranker(learner)
    fitted = as_pipeline_learner(learner, executor.baskets)
    if isinstance(fitted, Graph):
        return fitted
    graph = learn(fitted, executor)
    if fitted is learner:
        return graph
    return Graph(replace(graph.model, settings={**settings_of(learner), **graph.settings}))


def as_pipeline_learner(learner: Learner, baskets: Baskets) -> PipelineLearner | Graph:
    """One of ours as it is. Another's is fitted, and gives its graph, or else a learner that holds its weights."""
    check_learner(learner)
    if isinstance(learner, PipelineLearner) and type(learner).fit is PipelineLearner.fit:
        return learner
    result = learner.fit(baskets)
    size = len(baskets.items)
    if isinstance(result, Graph):
        return result
    if getattr(result, "shape", None) != (size, size):
        raise InputError(
            f"{name_of(learner)}.fit must return a Graph, or a NumPy or SciPy matrix of {size:,} by {size:,} items, "
            f"not {type(result).__name__} {getattr(result, 'shape', '')}".rstrip()
            + "."
        )
    from scipy.sparse import csr_array, tril, triu

    matrix = csr_array(result, dtype=np.float32)
    weights = SparseRows.from_scipy(tril(matrix, -1) + triu(matrix, 1))
    if not np.isfinite(weights.data).all():
        raise InputError(f"{name_of(learner)}.fit returned weights that are NaN or infinite.")

    @dataclass(frozen=True)
    class Given(PipelineLearner):
        name = name_of(learner)

        def weigh(self, executor: Executor, margins: Margins) -> Weighed:
            return Weighed(weights)

    return Given()
