"""The learner that ties the features, the tests and the network together."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from stablegraph.bridges import findings, remarks
from stablegraph.bridges.assemble import assemble
from stablegraph.bridges.network import selection
from stablegraph.bridges.network.objectives import OBJECTIVES, Mapper
from stablegraph.bridges.network.pairing import BLOCK_ROWS
from stablegraph.bridges.network.path import Network, Path
from stablegraph.bridges.network.resampling import frequencies
from stablegraph.bridges.preprocessing.design import Design, Pair
from stablegraph.bridges.preprocessing.listed import listed_pairs
from stablegraph.bridges.preprocessing.preparation import Prepared, prepare, skewed_groups
from stablegraph.bridges.preprocessing.scores import scores_of
from stablegraph.bridges.preprocessing.transforms import TRANSFORMS
from stablegraph.data.errors import InputError, counted, listing, warn
from stablegraph.data.table import Table
from stablegraph.graph import Graph
from stablegraph.model.bridges import DEFAULT_FDR
from stablegraph.runtime import progress
from stablegraph.runtime.blas import one_blas_thread
from stablegraph.runtime.threads import Runner, run_on_threads, thread_count

FEATURE_PAIRS = 25_000_000  # that the network can fit
TESTED_PAIRS = 1_000_000_000
TESTED_SIDE = 10_000  # the tests decompose a square of the rows or of the features, whichever are fewer
LINKS = 1_000
# Under `fdr` the path is only for show, so it is followed only as far as is quick.
_SHOWN_PAIRS, _SHOWN_ROWS, _SHOWN_LINKS = 1_000_000, 10_000, (40, 100)


@dataclass(frozen=True)
class Bridges:
    """Tests choose the links at an error rate, `fdr`. A partitioned Markov network does for `links` or `penalty`."""

    name: ClassVar[str] = "bridge"

    transform: Mapping[str, str] = field(default_factory=dict)
    min_present: float | Mapping[str, float] = 0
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
        shares = self.min_present.values() if isinstance(self.min_present, Mapping) else [self.min_present]
        whole = isinstance(self.links, Integral) and 1 <= self.links <= LINKS
        for flag, value, fits, allowed in (
            ("`fdr`", self.fdr, self.fdr is None or 0 < self.fdr < 1, "a share above 0 and below 1, such as 0.1"),
            ("`links`", self.links, self.links is None or whole, f"a whole number from 1 to {LINKS:,}"),
            ("`penalty`", self.penalty, self.penalty is None or 0 < self.penalty < np.inf, "a number above 0"),
            *(
                ("`min_present`", s, isinstance(s, Real) and 0 <= float(s) <= 1, "a share from 0 to 1, such as 0.2")
                for s in shares
            ),
            ("`seed`", self.seed, isinstance(self.seed, Integral) and self.seed >= 0, "a whole number from 0 up"),
            ("`features`", self.features, self.features in ("linear", "curved"), "'linear' or 'curved'"),
            ("`objective`", self.objective, self.objective in OBJECTIVES, f"one of {listing(OBJECTIVES)}"),
            *(("`transform`", k, k in TRANSFORMS, f"one of {listing(TRANSFORMS)}") for k in self.transform.values()),
        ):
            if not fits:
                raise InputError(f"{flag} must be {allowed}, not {value!r}.")

    def fit(
        self,
        table: Table,
        runner: Runner = run_on_threads,
        pairs: Sequence[tuple[str, str]] | None = None,
        reading: Mapping[str, Any] | None = None,
    ) -> Graph:
        """The runner takes the network's refits. Neither it nor the thread count changes the result.

        Only the `pairs` are tested, if there are any. `reading` has the reader's settings, for the record.
        """
        if pairs is not None and self.fdr is None:
            raise InputError("`pairs` are tested at an error rate, so they don't go with `links` or `penalty`.")
        if self.objective == "paper" and self.fdr is not None:
            warn(
                "Tests choose the links at an error rate, so `objective='paper'` changes only the path of penalties. "
                "For the published estimator's links, give `links` or `penalty`."
            )
        path: Path | None
        shares: dict[Pair, float] | None
        with one_blas_thread():
            with progress.step("Preparing the variables"):
                prepared = prepare(table, self.transform, self.min_present, self.features == "curved", self.seed)
                design, account = prepared.design, prepared.account
                self._check_size(design)
                listed, account = (None, account) if pairs is None else listed_pairs(pairs, table, design, account)
                scores = scores_of(prepared, self.features == "curved")
            if self.fdr is None:
                path, chosen = self._follow_path(design)
                found, if_empty = findings.from_network(scores, chosen, DEFAULT_FDR), chosen.if_empty
                shares, unsettled = frequencies(
                    path, self.objective, chosen.links or chosen.misses[:1], self.seed, runner
                )
                troubles = list(remarks.path_troubles(path, len(chosen.links), self.links, unsettled))
                for trouble in troubles:
                    warn(trouble)
                account = account.extended(*self._skew_notes(prepared), *troubles)
            else:
                with progress.step("Testing the pairs"):
                    found = findings.by_error_rate(scores, self.fdr, listed)
                if_empty = f"No link can be told from chance or from a similar pair at `fdr={self.fdr:g}`."
                path, shares = None if listed else self._shown_path(design, len(found.links)), None
            with progress.step("Weighing the evidence"):
                model = assemble(
                    table,
                    scores,
                    found,
                    None if table.side_of is None else findings.changes(found, listed),
                    path,
                    shares,
                    [at for at, group in enumerate(design.groups) if self.transform.get(group) == "clr"],
                    self.seed,
                    method=self.name,
                    settings=self._settings(table, listed, reading or {}),
                    account=account,
                )
        return Graph(remarks.remarked(model, found, if_empty))

    def _settings(self, table: Table, listed: Sequence[Pair] | None, reading: Mapping[str, Any]) -> dict[str, Any]:
        own = {name: value for name, value in asdict(self).items() if value is not None}
        given = {**reading, "adjust": [column.name for column in table.covariates], "pairs": len(listed or ())}
        return own | {name: value for name, value in given.items() if value}

    def _follow_path(self, design: Design) -> tuple[Path, selection.Selection]:
        with progress.step("Following the path of penalties"), _block_mapper(design) as mapper:
            path = Path(Network(design, self.objective, np.arange(len(design.values)), mapper))
            if self.penalty is not None:
                return path, selection.by_penalty(path, self.penalty)
            return path, selection.by_count(path, self.links or 1)

    def _shown_path(self, design: Design, links: int) -> Path | None:
        if self._feature_pairs(design) > _SHOWN_PAIRS:
            return None
        with progress.step("Following the path of penalties"), _block_mapper(design) as mapper:
            path = Path(Network(design, self.objective, np.arange(min(len(design.values), _SHOWN_ROWS)), mapper))
            path.reach(int(np.clip(5 * links // 2, *_SHOWN_LINKS)), path.noise)
        return path

    def _feature_pairs(self, design: Design) -> int:
        widths = np.bincount(design.group_of, design.widths).astype(int)
        total, fits = int(widths.sum()), 1 if len(widths) == 2 else len(widths)
        return total**2 * fits if self.objective == "paper" else int(widths.prod()) if fits == 1 else total**2

    def _check_size(self, design: Design) -> None:
        variables, fewer = (
            counted(len(design.names), "variable"),
            "Keep fewer variables, for instance with `min_present`",
        )
        if self.fdr is None and (pairs := self._feature_pairs(design)) > FEATURE_PAIRS:
            raise InputError(
                f"{variables} make {pairs:,} pairs of features to fit, past the limit of {FEATURE_PAIRS:,} for `links` "
                f"and `penalty`. {fewer}, or choose the links by `fdr`."
            )
        if design.pair_count > TESTED_PAIRS or min(design.values.shape) > TESTED_SIDE:
            raise InputError(
                f"{variables} in {len(design.values):,} rows are past the limits: {TESTED_PAIRS:,} pairs, and "
                f"{TESTED_SIDE:,} for the fewer of rows and variables. {fewer}."
            )

    def _skew_notes(self, prepared: Prepared) -> Iterator[str]:
        """Unlike the tests, the network takes the values as they are."""
        skewed = [group for group in skewed_groups(prepared) if group not in self.transform]
        if skewed and self.features == "linear":
            yield (
                f"A few extreme rows dominate most variables of {listing(skewed)}, which hides links. "
                "Consider `transform`, and `min_present` for variables that are mostly zero."
            )


@contextmanager
def _block_mapper(design: Design) -> Iterator[Mapper]:
    if len(design.values) < 4 * BLOCK_ROWS:
        yield map
    else:
        with ThreadPoolExecutor(thread_count()) as pool:
            yield pool.map
