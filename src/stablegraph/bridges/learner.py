"""The learner that ties the features, the tests and the network together."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from stablegraph.bridges import remarks
from stablegraph.bridges.findings import FactorCheck, Families, Request, check_factors, find, find_changes
from stablegraph.bridges.inference.regression import Associations
from stablegraph.bridges.inference.scan import scan_family
from stablegraph.bridges.network import selection
from stablegraph.bridges.network.objectives import OBJECTIVES, Mapper
from stablegraph.bridges.network.pairing import BLOCK_ROWS
from stablegraph.bridges.network.path import Network, Path
from stablegraph.bridges.network.resampling import frequencies
from stablegraph.bridges.preprocessing.design import Design
from stablegraph.bridges.preprocessing.listed import Listed, listed_pairs
from stablegraph.bridges.preprocessing.preparation import Prepared, prepare, skewed_groups
from stablegraph.bridges.preprocessing.scores import Scores, factor_count, scores_of
from stablegraph.bridges.preprocessing.transforms import TRANSFORMS
from stablegraph.bridges.recording import Run, as_array, record
from stablegraph.data.errors import InputError, counted, listing, warn
from stablegraph.data.pairs import NamedPair
from stablegraph.data.table import Table
from stablegraph.explain.bridge_question import factor_notice
from stablegraph.graph import Graph
from stablegraph.model.bridge_evidence import ALL, NONE
from stablegraph.model.bridges import DEFAULT_FDR
from stablegraph.runtime import progress
from stablegraph.runtime.blas import one_blas_thread
from stablegraph.runtime.threads import Runner, run_on_threads, thread_count

FEATURE_PAIRS = 25_000_000  # that the network can fit
TESTED_PAIRS = 1_000_000_000
TESTED_SIDE = 10_000  # the tests decompose a square of the rows or of the features, whichever are fewer
LINKS = 1_000
# Under `fdr` the path is only for show, so it is followed only as far as is quick, with rows in small blocks.
_SHOWN_PAIRS, _SHOWN_ROWS, _SHOWN_BLOCK_ROWS, _SHOWN_LINKS = 1_000_000, 2_000, 50, (20, 100)
_SHOWN_GROUPS = 20  # each has a fit of its own
_PLAIN_QUESTION = {"given": ALL, "factors": 0, "within": False}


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
    given: str = ALL
    factors: int = 0
    within: bool = False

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
            ("`factors`", self.factors, isinstance(self.factors, Integral) and self.factors >= 0, "a whole number"),
            ("`given`", self.given, isinstance(self.given, str), "'all', 'none' or the name of a group"),
            ("`features`", self.features, self.features in ("linear", "curved"), "'linear' or 'curved'"),
            ("`objective`", self.objective, self.objective in OBJECTIVES, f"one of {listing(OBJECTIVES)}"),
            *(("`transform`", k, k in TRANSFORMS, f"one of {listing(TRANSFORMS)}") for k in self.transform.values()),
        ):
            if not fits:
                raise InputError(f"{flag} must be {allowed}, not {value!r}.")
        if self.fdr is None and (asked := self._asked()):
            raise InputError(
                f"{rules[0]} fits a network of direct links across the groups, so it doesn't go with `{asked[0]}`. "
                "Choose the links by `fdr`."
            )
        if self.within and self.given not in (ALL, NONE):
            raise InputError(
                f"`given='{self.given}'` asks which variables of one group drive those of the others, and a pair "
                "inside a group has no such direction. Leave out `within`, or leave out `given`."
            )

    def _asked(self) -> list[str]:
        """The settings by which the question differs from the network's."""
        return [name for name, plain in _PLAIN_QUESTION.items() if getattr(self, name) != plain]

    def fit(
        self,
        table: Table,
        runner: Runner = run_on_threads,
        pairs: Sequence[NamedPair] | None = None,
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
        with one_blas_thread():
            with progress.step("Preparing the variables"):
                curved = self.features == "curved"
                prepared = prepare(table, self.transform, self.min_present, curved, self.seed, self.within)
                design, account, listed = prepared.design, prepared.account, None
                self._check_question(design)
                self._check_size(design)
                if pairs is not None:
                    causes = None if self.given in (ALL, NONE) else design.groups.index(self.given)
                    listed = listed_pairs(pairs, table, design, account, self.within, causes)
                    account = listed.account
                scores = scores_of(prepared, curved, [group for group, kind in self.transform.items() if kind == "clr"])
            if self.fdr is None:
                run, if_empty, troubles = self._fit_network(scores, runner)
                account, advice = account.extended(*self._skew_notes(prepared), *troubles), ""
            else:
                run, advice = self._test(scores, self.fdr, listed)
                if_empty = f"No pair can be told from chance at `fdr={self.fdr:g}`."
            if design.side_of is not None:
                with progress.step("Comparing the sides"):
                    request = replace(run.request, listed=None if listed is None else listed.pairs)
                    run = replace(run, changes=find_changes(run.findings.families.question, request))
            with progress.step("Weighing the evidence"):
                settings = self._settings(table, listed, reading or {})
                model = record(run, table, self.seed, method=self.name, settings=settings, account=account)
        if notice := factor_notice(model):
            warn(notice)
        return Graph(remarks.remarked(model, if_empty, advice))

    def _test(self, scores: Scores, level: float, listed: Listed | None) -> tuple[Run, str]:
        """The links that pass, and any advice to ask another question."""
        design, advice = scores.design, ""
        request = Request(self.given, self.factors, self.within, level, None if listed is None else listed.pairs)
        with progress.step("Testing the pairs"):
            run = _run(scores, request)
        if listed is not None:
            run = replace(run, earlier_r=listed.earlier_r)
        if self.factors:
            run = replace(run, factor_check=FactorCheck(0, np.ones(len(run.findings.links), bool), 0))
        elif self.given == ALL:
            with progress.step("Checking for hidden factors"):
                seen = min(factor_count(run.plain.columns, design.free), _most_factors(design))
                run = replace(run, factor_check=check_factors(scores, request, run.findings, seen))
        if self.given == ALL and listed is None:
            with progress.step("Counting the plain associations"):
                inside = len(design.groups) == 1
                plain = Families(run.plain, {inside: scan_family(run.plain, inside, level, enough=0)})
                run, advice = replace(run, plain_bar=plain.bar(level)), remarks.other_questions(run.findings, plain)
        if listed is None and not self._asked():
            run = replace(run, path=self._shown_path(design, len(run.findings.links)))
        return run, advice

    def _fit_network(self, scores: Scores, runner: Runner) -> tuple[Run, str, list[str]]:
        """The network's links with their tests, the reason if there are none, and what went wrong in the fit."""
        path, chosen = self._follow_path(scores.design)
        shares, unsettled = frequencies(path, self.objective, chosen.links or chosen.misses[:1], self.seed, runner)
        troubles = list(remarks.path_troubles(path, len(chosen.links), self.links, unsettled))
        for trouble in troubles:
            warn(trouble)
        measured = as_array([*chosen.links, *chosen.misses] or [(0, len(scores.design.names) - 1)])
        with progress.step("Testing the pairs"):
            run = _run(scores, Request(ALL, 0, False, DEFAULT_FDR, measured))
        return replace(run, path=path, chosen=chosen.links, frequencies=shares), chosen.if_empty, troubles

    def _settings(self, table: Table, listed: Listed | None, reading: Mapping[str, Any]) -> dict[str, Any]:
        own = {name: value for name, value in asdict(self).items() if value is not None}
        given = {
            **reading,
            "adjust": [column.name for column in table.covariates],
            "pairs": listed and len(listed.pairs),
        }
        return own | {name: value for name, value in given.items() if value}

    def _follow_path(self, design: Design) -> tuple[Path, selection.Selection]:
        with progress.step("Following the path of penalties"), _block_mapper(design) as mapper:
            path = Path(Network(design, self.objective, np.arange(len(design.values)), mapper))
            if self.penalty is not None:
                return path, selection.by_penalty(path, self.penalty)
            return path, selection.by_count(path, self.links or 1)

    def _shown_path(self, design: Design, links: int) -> Path | None:
        if self._feature_pairs(design) > _SHOWN_PAIRS or len(design.groups) > _SHOWN_GROUPS:
            return None
        with progress.step("Following the path of penalties"):
            rows = np.arange(min(len(design.values), _SHOWN_ROWS))
            path = Path(Network(design, self.objective, rows, block_rows=_SHOWN_BLOCK_ROWS))
            path.reach(int(np.clip(3 * links // 2, *_SHOWN_LINKS)), path.noise)
        return path

    def _feature_pairs(self, design: Design) -> int:
        widths = np.bincount(design.group_of, design.widths).astype(int)
        total, fits = int(widths.sum()), 1 if len(widths) == 2 else len(widths)
        return total**2 * fits if self.objective == "paper" else int(widths.prod()) if fits == 1 else total**2

    def _check_question(self, design: Design) -> None:
        if self.given not in (ALL, NONE, *design.groups):
            raise InputError(f"`given` must be 'all', 'none' or one of {listing(design.groups)}, not '{self.given}'.")
        if self.given == NONE and NONE in design.groups:
            raise InputError("`given='none'` holds nothing fixed, but a group is named 'none' too. Rename the group.")
        if self.factors > (most := _most_factors(design)):
            raise InputError(
                f"`factors={self.factors}` would leave too little of {counted(len(design.names), 'variable')} in "
                f"{len(design.values):,} rows. The most is {most:,}: half of the fewer of the two."
            )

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
        tested = design.pair_count + self.within * int(design.group_sizes @ (design.group_sizes - 1)) // 2
        if tested > TESTED_PAIRS or min(design.values.shape) > TESTED_SIDE:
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


def _run(scores: Scores, request: Request) -> Run:
    every = max(scores.design.pair_count, len(scores.design.names) ** 2 // 2 * request.within)
    return Run(scores, request, find(scores, request), Associations(scores), request.level / every)


def _most_factors(design: Design) -> int:
    return min(len(design.names), design.free) // 2


@contextmanager
def _block_mapper(design: Design) -> Iterator[Mapper]:
    if len(design.values) < 4 * BLOCK_ROWS:
        yield map
    else:
        with ThreadPoolExecutor(thread_count()) as pool:
            yield pool.map
