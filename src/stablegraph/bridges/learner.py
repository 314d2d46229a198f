"""The learner that ties features, path, selection and resampling together."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from numbers import Integral
from typing import ClassVar

import numpy as np

from stablegraph.bridges.assemble import assemble
from stablegraph.bridges.inference import selection
from stablegraph.bridges.network.objectives import OBJECTIVES, Mapper
from stablegraph.bridges.network.pairing import BLOCK_ROWS
from stablegraph.bridges.network.path import Network, Path
from stablegraph.bridges.network.resampling import RESAMPLES, frequencies
from stablegraph.bridges.network.solver import COEFFICIENTS, Outcome
from stablegraph.bridges.preprocessing.design import Design
from stablegraph.bridges.preprocessing.preparation import prepare
from stablegraph.bridges.preprocessing.transforms import TRANSFORMS
from stablegraph.data.errors import InputError, counted, listing, warn
from stablegraph.data.table import Table
from stablegraph.graph import Graph
from stablegraph.runtime import progress
from stablegraph.runtime.blas import one_blas_thread
from stablegraph.runtime.threads import Runner, run_on_threads, thread_count

DEFAULT_FDR = 0.1
FEATURE_PAIRS = 25_000_000
LINKS = 1_000


@dataclass(frozen=True)
class Bridges:
    """A partitioned Markov network. One of `fdr`, `links` and `penalty` chooses the links."""

    name: ClassVar[str] = "bridge"

    transform: Mapping[str, str] = field(default_factory=dict)
    min_present: float = 0
    features: str = "linear"
    objective: str = "profile"
    fdr: float | None = None
    links: int | None = None
    penalty: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        rules = [f"`{rule}`" for rule in ("fdr", "links", "penalty") if getattr(self, rule) is not None]
        if len(rules) > 1:
            raise InputError(f"{' and '.join(rules)} each choose the links. Give only one of them.")
        if not rules:
            object.__setattr__(self, "fdr", DEFAULT_FDR)
        whole = isinstance(self.links, Integral) and 1 <= self.links <= LINKS
        for flag, value, fits, allowed in (
            ("`fdr`", self.fdr, self.fdr is None or 0 < self.fdr < 1, "a share above 0 and below 1, such as 0.1"),
            ("`links`", self.links, self.links is None or whole, f"a whole number from 1 to {LINKS:,}"),
            ("`penalty`", self.penalty, self.penalty is None or 0 < self.penalty < np.inf, "a number above 0"),
            ("`min_present`", self.min_present, 0 <= self.min_present <= 1, "a share from 0 to 1, such as 0.2"),
            ("`seed`", self.seed, isinstance(self.seed, Integral) and self.seed >= 0, "a whole number from 0 up"),
            ("`features`", self.features, self.features in ("linear", "curved"), "'linear' or 'curved'"),
            ("`objective`", self.objective, self.objective in OBJECTIVES, f"one of {listing(OBJECTIVES)}"),
            *(("`transform`", k, k in TRANSFORMS, f"one of {listing(TRANSFORMS)}") for k in self.transform.values()),
        ):
            if not fits:
                raise InputError(f"{flag} must be {allowed}, not {value!r}.")

    def fit(self, table: Table, runner: Runner = run_on_threads) -> Graph:
        """The runner takes the refits on halves of the rows. Neither it nor the thread count changes the result."""
        with one_blas_thread():
            with progress.step("Preparing the variables"):
                design, account = prepare(table, self.transform, self.min_present, self.features == "curved", self.seed)
            self._check_size(design)
            with progress.step("Following the path of penalties"), _block_mapper(design) as mapper:
                path = Path(Network(design, self.objective, np.arange(len(design.values)), mapper))
                chosen = self._select(path)
            shares, unsettled = frequencies(path, self.objective, chosen.links or chosen.misses[:1], self.seed, runner)
        troubles = list(self._troubles(path, len(chosen.links), unsettled))
        for trouble in troubles:
            warn(trouble)
        settings = {name: value for name, value in asdict(self).items() if value is not None}
        account = account.extended(*chosen.notes, *troubles)
        with one_blas_thread():
            return Graph(assemble(table, path, chosen, shares, method=self.name, settings=settings, account=account))

    def _select(self, path: Path) -> selection.Selection:
        if self.links is not None:
            return selection.by_count(path, self.links)
        if self.penalty is not None:
            return selection.by_penalty(path, self.penalty)
        return selection.by_error_rate(path, self.fdr or DEFAULT_FDR)

    def _check_size(self, design: Design) -> None:
        widths = np.bincount(design.group_of, np.diff(design.starts)).astype(int)
        total, fits = int(widths.sum()), 1 if len(widths) == 2 else len(widths)
        pairs = total**2 * fits if self.objective == "paper" else int(widths.prod()) if fits == 1 else total**2
        if pairs > FEATURE_PAIRS:
            raise InputError(
                f"{counted(len(design.names), 'variable')} make {pairs:,} pairs of features to fit, past the limit of "
                f"{FEATURE_PAIRS:,}. Keep fewer variables, for instance with `min_present`."
            )

    def _troubles(self, path: Path, links: int, unsettled: int) -> Iterator[str]:
        where = f"The path stopped at penalty {path.penalties[-1]:.3g}"
        if path.obstacle is Outcome.UNBOUNDED:
            yield f"{where}: below it, `objective='paper'` has no minimum. The default objective always has one."
        if path.obstacle is Outcome.TOO_LARGE:
            yield f"{where}: below it, the fit needs over {COEFFICIENTS:,} coefficients. Weaker links are not covered."
        if path.obstacle is Outcome.UNCONVERGED:
            yield f"{where}, as the solver kept failing. Weaker links are not covered."
        if path.unconverged:
            yield (
                f"The solver did not converge at {len(path.unconverged)} of {len(path.penalties)} penalties, from "
                f"{path.unconverged[0]:.3g} down, so weights there are rough. The usual causes are a tiny "
                "`penalty` and extreme values, which a `transform` to ranks removes."
            )
        if unsettled:
            yield f"The solver did not converge in {unsettled} of {RESAMPLES} refits, so the frequencies are rough."
        if self.links and 0 < links < self.links:
            yield f"The path holds only {counted(links, 'link')}, fewer than `links={self.links}`."


@contextmanager
def _block_mapper(design: Design) -> Iterator[Mapper]:
    if len(design.values) < 4 * BLOCK_ROWS:
        yield map
    else:
        with ThreadPoolExecutor(thread_count()) as pool:
            yield pool.map
