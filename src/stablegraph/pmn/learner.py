"""`PMN`, the learner behind `bridge` with `links` or `penalty`."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

import numpy as np

from stablegraph.bridges.findings import Inquiry
from stablegraph.bridges.learner import graph_of, run_tests
from stablegraph.bridges.options import BridgeOptions
from stablegraph.bridges.preprocessing.design import Design
from stablegraph.bridges.preprocessing.preparation import skewed_groups
from stablegraph.bridges.preprocessing.rows import RESAMPLES
from stablegraph.bridges.recording import NetworkLinks, as_array
from stablegraph.bridges.study import KEEP_FEWER, Study, read_study, split_keywords
from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, counted, listing, warn
from stablegraph.graph import Graph
from stablegraph.io.tables.cohorts import PER_FOLDER
from stablegraph.io.tables.reader import TableOptions
from stablegraph.model.bridge_evidence import ALL
from stablegraph.model.bridges import DEFAULT_FDR
from stablegraph.pmn.new_rows import read_new_rows
from stablegraph.pmn.objectives import BLOCK_ROWS, Mapper
from stablegraph.pmn.path import Network, Path, Selection, by_count, by_penalty
from stablegraph.pmn.resampling import frequencies
from stablegraph.pmn.solver import COEFFICIENTS, Outcome
from stablegraph.runtime import progress
from stablegraph.runtime.blas import one_blas_thread
from stablegraph.runtime.threads import Runner, run_on_threads, thread_count, thread_limit

FEATURE_PAIRS = 25_000_000  # the solver keeps several dense gradients, of 100 MB each at this size
_PAPERS_LINKS = 16  # the authors lower the penalty until the Senate has more than 15


class TrainedPMN:
    """The `graph`, with the fitted ratio p(x₁, x₂) / (p(x₁)·p(x₂)) of its two groups."""

    def __init__(self, graph: Graph, study: Study, path: Path, reading: Mapping[str, Any]) -> None:
        self.graph = graph
        self._study = study
        self._network = Network(study.scores.design, study.options.objective, start=path.coefficients[-1])
        self._reading = reading

    def __repr__(self) -> str:
        return f"<TrainedPMN: {counted(len(self.graph.links()), 'link')}, {self.mutual_information:.3g} nats>"

    @property
    def mutual_information(self) -> float:
        """Between the two groups, in nats: the mean log ratio of the fitted rows, which the fit maximises."""
        return self._network.log_likelihood()

    def log_ratio(self, tables: Any, *, covariates: Any = None) -> Array:
        """For each row, the logarithm of how much likelier its two groups are together than apart.

        Parameters
        ----------
        tables : path, data frame, array, list of paths, or mapping of group name to any of these
            Laid out like those that were fitted. The result is in the order of the first table's rows.
        covariates : path or data frame, optional
            The new rows' `env` and `adjust` columns, if their tables lack them.
        """
        # A few new rows can't show whether a covariate's numbers are codes, so each is read as it was fitted.
        fitted = self._study.table.covariates
        adjust = [f"{column.name}:{'number' if column.levels is None else 'category'}" for column in fitted]
        rows = read_new_rows(self._study, tables, {**self._reading, "covariates": covariates, "adjust": adjust})
        return self._network.log_ratio(rows.features, rows.environment_of)


@dataclass(frozen=True, kw_only=True)
class PMN:
    """A partitioned Markov network (Liu et al., 2016). `PMN.paper()` is the estimator as published.

    Parameters
    ----------
    links : int, optional
        Keep this many of the strongest links. It is 16 unless `penalty` is given.
    penalty : float, optional
        Instead of `links`: keep all links at this penalty.
    objective : {"profile", "paper"}
        "profile" has a free potential for each row, where "paper" has terms inside the groups.
    features : {"linear", "curved"}
        "curved" also finds U-shaped links.
    """

    links: int | None = None
    penalty: float | None = None
    objective: str = "profile"
    features: str = "linear"

    def __post_init__(self) -> None:
        BridgeOptions(**self._settings)

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The published objective. The authors stop at the first penalty with enough links, and `links` goes further.

        Parameters
        ----------
        **changes
            Any settings that should differ.
        """
        return cls(**{"objective": "paper", **changes})

    def fit(self, tables: Any, groups: Any = None, *, threads: int | None = None, **keywords: Any) -> Graph:
        """Find the links between groups of variables.

        Parameters
        ----------
        tables, groups
            As for `bridge`.
        threads : int, optional
            By default, one for each core.
        **keywords
            Those of `bridge` that read and prepare the tables, such as `id`, `env` and `transform`, and `seed`.
        """
        options, reading = self._split(keywords)
        with thread_limit(threads):
            return learn_network(read_study(tables, groups, None, options, reading))[0]

    def train(self, tables: Any, groups: Any = None, *, threads: int | None = None, **keywords: Any) -> TrainedPMN:
        """Like `fit`, but the ratio and the mutual information come back with the graph. It takes two groups.

        Parameters
        ----------
        tables, groups
            As for `bridge`.
        threads : int, optional
            By default, one for each core.
        **keywords
            As for `fit`, but for `contrast` and `time`.
        """
        options, reading = self._split(keywords)
        if "contrast" in reading:
            raise InputError("One ratio can't serve both sides of `contrast`. Train on each side's rows, or use fit.")
        if "time" in reading or reading.get("env") == PER_FOLDER:
            raise InputError(f"New rows can't be scored under `time` or `env='{PER_FOLDER}'`. Use fit.")
        with thread_limit(threads):
            study = read_study(tables, groups, None, options, reading)
            if len(names := study.scores.design.groups) != 2:
                raise InputError(f"The ratio is of two groups, not of {listing(names)}. Merge some, or use fit.")
            graph, path = learn_network(study)
        return TrainedPMN(graph, study, path, {**reading, "groups": groups})

    @property
    def _settings(self) -> dict[str, Any]:
        is_open = self.links is None and self.penalty is None
        return asdict(self) | ({"links": _PAPERS_LINKS} if is_open else {})

    def _split(self, keywords: Mapping[str, Any]) -> tuple[BridgeOptions, dict[str, Any]]:
        known = {field.name for options in (BridgeOptions, TableOptions) for field in fields(options)}
        if unknown := keywords.keys() - known:
            raise InputError(f"PMN has no keyword {listing(sorted(unknown))}. It takes those of bridge.")
        if own := keywords.keys() & self._settings.keys():
            raise InputError(f"Give {listing(sorted(own))} to PMN itself, as in PMN(links=10).")
        return split_keywords({**keywords, **self._settings})


def learn_network(study: Study, runner: Runner = run_on_threads) -> tuple[Graph, Path]:
    """The runner takes the refits. Neither it nor the thread count changes the result."""
    options = study.options
    design = study.scores.design
    _check_size(design, options.objective)
    with one_blas_thread():
        # 1. Lower the penalty until the links are in.
        path, chosen = _follow_path(design, options)

        # 2. See how often halves of the rows give the same links.
        shares, unsettled = frequencies(path, chosen.links or chosen.misses[:1], options.seed, runner)
        troubles = list(_troubles(path, len(chosen.links), options.links, unsettled))
        for trouble in troubles:
            warn(trouble)
        study = replace(study, account=study.account.extended(*_skew_notes(study), *troubles))

        # 3. Give the links and the nearest misses the estimates of the tests, which choose nothing here.
        measured = as_array([*chosen.links, *chosen.misses] or [(0, len(design.names) - 1)])
        run = run_tests(study.scores, Inquiry(ALL, 0, False, DEFAULT_FDR, measured))
        run = replace(run, network=NetworkLinks(chosen.links, shares, path.penalties, path.weights))
        return graph_of(study, run, chosen.if_empty), path


def _check_size(design: Design, objective: str) -> None:
    widths = np.bincount(design.group_of, design.widths).astype(int)
    every_pair = int(widths.sum()) ** 2
    if len(widths) == 2:
        pairs = every_pair if objective == "paper" else int(widths.prod())
    else:
        pairs = every_pair * len(widths) if objective == "paper" else every_pair
    if pairs > FEATURE_PAIRS:
        raise InputError(
            f"{counted(len(design.names), 'variable')} make {pairs:,} pairs of features to fit, past the limit of "
            f"{FEATURE_PAIRS:,} for `links` and `penalty`. {KEEP_FEWER}, or choose the links by `fdr`."
        )


def _follow_path(design: Design, options: BridgeOptions) -> tuple[Path, Selection]:
    with progress.step("Following the path of penalties"), _block_mapper(design) as mapper:
        path = Path(Network(design, options.objective, mapper=mapper))
        if options.penalty is not None:
            return path, by_penalty(path, options.penalty)
        return path, by_count(path, options.links or 1)


@contextmanager
def _block_mapper(design: Design) -> Iterator[Mapper]:
    if len(design.values) < 4 * BLOCK_ROWS:
        yield map
    else:
        with ThreadPoolExecutor(thread_count()) as pool:
            yield pool.map


def _skew_notes(study: Study) -> Iterator[str]:
    """Unlike the tests, the network takes the values as they are."""
    skewed = [group for group in skewed_groups(study.prepared) if group not in study.options.transform]
    if skewed and not study.options.curved:
        yield (
            f"A few extreme rows dominate most variables of {listing(skewed)}, which hides links. "
            "Consider `transform`, and `min_present` for variables that are mostly zero."
        )


def _troubles(path: Path, links: int, wanted: int | None, unsettled: int) -> Iterator[str]:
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
    if wanted and 0 < links < wanted:
        yield f"The path holds only {counted(links, 'link')}, fewer than `links={wanted}`."
