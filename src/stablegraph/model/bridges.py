"""Links between groups of variables, with what is known of them and of the nearest misses."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, warn
from stablegraph.data.frame import Frame
from stablegraph.model.base import Model
from stablegraph.model.change import change_column

DEFAULT_FDR = 0.1
_CLOSE = 0.05  # the p-value up to which a pair that is no link came close


class Reason(IntEnum):
    """Why a pair is a link or is not. The numbers are in the model file."""

    LINK = 0
    CHANCE = 1  # it is too weak for the number of pairs tested
    INDIRECT = 2  # the two correlate, but not once the other links are blocked
    LOOK_ALIKE = 3  # it is in the set of a reported link
    UNPLACED = 4  # it is beyond chance, but could as well belong to other variables
    RARE = 5  # one of the two differs in too few rows for any link to pass
    UNMEASURED = 6  # too few rows hold both, or other variables fix one of them
    PENALISED = 7  # `links` or `penalty` left it out


@dataclass(frozen=True)
class Procedure:
    """What the fit chose for itself. What the user chose is in the model's settings."""

    mixed: bool  # whether all other variables were a random effect
    saturated: bool  # whether they were all held fixed, since links were many
    factors: int  # hidden factors that were regressed out
    ranked: int  # variables that became normal scores
    limited: int  # variables with a detection limit
    subjects: int  # 0 without repeated measures
    tests: int  # the pairs that the error rate allows for
    detectable: float  # about the weakest correlation that could pass

    def is_indirect(self, correlation: float, left: float) -> bool:
        """Whether other variables account for a clear correlation, of which this much is `left` once they are fixed."""
        return abs(correlation) >= self.detectable and abs(left) < 0.7 * abs(correlation)


@dataclass(frozen=True, eq=False)
class Evidence:
    """One entry per recorded pair, unless it says otherwise. NaN means not measured."""

    procedure: Procedure
    reason: Array  # a Reason
    correlation: Array  # with only the environments and covariates held fixed
    association: Array  # the correlation that the test saw, with the other links blocked
    p_value: Array  # of that test
    partial_r: Array  # NaN for a link with no direction
    low: Array  # its 95% interval
    high: Array
    given_all: Array  # bool: whether `partial_r` holds all other variables fixed. If not, it is `association`
    rows: Array  # that hold both variables
    heterogeneity: Array  # the q-value, among the links, of the scores' differing between environments
    look_alikes: Array  # rows of two places in `pairs`: a link, and a pair in its set. The likeliest come first
    unordered: Array  # bool, per node: text of three or more levels, whose links have no direction
    rare: Array  # bool, per node: too rare to judge
    # int8 hundredths, for every pair of a table that is not too wide: see `BridgeModel.overview`.
    overview: Array


@dataclass(frozen=True, eq=False)
class Contrast:
    """One entry per recorded pair. Every pair that differs between the sides is recorded."""

    sides: tuple[str, ...]
    sizes: Array  # the rows of each side
    partial_r: Array  # pairs by sides, with the same links blocked on both
    low: Array  # the 95% interval of the second side's figure less the first's
    high: Array
    q_value: Array  # of the difference
    change: Array  # a Change, which means something only where the q-value is low
    margin: float  # half the interval of a pair that has no link and no empty cell


@dataclass(frozen=True, eq=False, kw_only=True)
class BridgeModel(Model):
    """The recorded pairs are the links and the strongest pairs that were left out. NaN means not measured."""

    noun = "variable"

    groups: tuple[str, ...]
    group_of: Array  # int32, one per node
    frequency: Array  # per pair: the share of the halves of the rows that bear it out
    q_value: Array  # per pair: the lowest fdr that would select it
    scores: Array  # pairs by environments: the signed association inside each
    penalties: Array  # the path, falling. Empty if the network was not fitted
    path: Array  # pairs by penalties: the signed weight at each
    evidence: Evidence | None = None  # None in a model of format 1
    contrast: Contrast | None = None

    def node_columns(self, nodes: Array) -> dict[str, Array]:
        return {"group": np.array(self.groups, dtype=object)[self.group_of[nodes]]}

    def link_columns(self, source: Array, target: Array) -> dict[str, Array]:
        at, evidence = self.locate(source, target), self.evidence
        columns = {
            "frequency": self.frequency[at],
            "q_value": self.q_value[at],
            "source_group": self.node_columns(source)["group"],
            "target_group": self.node_columns(target)["group"],
        }
        if evidence is None:
            return columns
        sets = dict.fromkeys(evidence.look_alikes[:, 0].tolist())
        words = {link: "; ".join(" with ".join(names) for names in self.look_alikes(link)) for link in sets}
        columns |= {name: getattr(evidence, name)[at] for name in ("partial_r", "low", "high", "p_value", "rows")}
        return columns | {"look_alikes": np.array([words.get(link) for link in at.tolist()], object)}

    def names_of(self, at: int) -> tuple[str, str]:
        """The two variables of a recorded pair, by their labels."""
        first, second = divmod(int(self.pairs[at]), len(self.vocabulary))
        return self.vocabulary.display(first), self.vocabulary.display(second)

    def look_alikes(self, at: int) -> list[tuple[str, str]]:
        """The other pairs in a recorded link's set."""
        sets = np.zeros((0, 2), int) if self.evidence is None else self.evidence.look_alikes
        return [self.names_of(other) for other in sets[sets[:, 0] == at, 1]]

    def has_direction(self, first: int, second: int) -> bool:
        """False if the link's sign of 1 means nothing, so that it must not be called positive."""
        return self.evidence is None or not self.evidence.unordered[[first, second]].any()

    def overview(self, first: int, second: int) -> list[float]:
        """Any pair's correlation, its size with the links blocked and, under a contrast, the sides' difference.

        It is empty for a table of very many variables.
        """
        nodes, (lower, higher) = len(self.vocabulary), sorted((first, second))
        if self.evidence is None or self.evidence.overview.shape[1:] != (nodes * (nodes - 1) // 2,):
            return []
        return list(self.evidence.overview[:, higher * (higher - 1) // 2 + lower] / 100)

    def passing(self, source: Array, target: Array, fdr: float) -> Array:
        self._check_level(fdr)
        return np.asarray(self.q_value[self.locate(source, target)] <= fdr)

    def _check_level(self, fdr: float) -> None:
        if (fitted := self.settings.get("fdr")) is None:
            raise InputError("Links chosen by `links` or `penalty` have no q-values. Run bridge again with `fdr`.")
        if fdr > fitted and "pairs" not in self.settings:
            raise InputError(
                f"The graph holds only the links that pass at {fitted:g}. Run bridge again with `fdr={fdr:g}`."
            )

    def tables(self) -> dict[str, Callable[[float | None], Frame]]:
        return super().tables() | {"misses": self.misses, "changes": self.changes}

    def misses(self, fdr: float | None = None) -> Frame:
        """The pairs that came close, nearest first. Under a stricter `fdr`, the links that fail it are among them."""
        source, target = self.ends()
        missed = self.undirected()[source, target] == 0 if len(source) else np.zeros(0, bool)
        if fdr is not None:
            missed |= ~self.passing(source, target, fdr)
        if self.evidence is None:
            signed = self.path[np.arange(len(source)), np.abs(self.path).argmax(axis=1)]
            missed &= signed != 0
            order = np.lexsort((-np.abs(signed), self.q_value))
        else:
            signed, order = self.evidence.association, np.lexsort((self.evidence.p_value, self.q_value))
            missed &= self.evidence.p_value <= _CLOSE
        at = order[missed[order]]
        columns = self.pair_columns(source[at], target[at], signed[at]) | self.link_columns(source[at], target[at])
        return Frame(columns | self.vocabulary.label_columns(source_label=source[at], target_label=target[at]))

    def changes(self, fdr: float | None = None) -> Frame:
        """The pairs that differ between the sides, surest first."""
        if (contrast := self.contrast) is None:
            raise InputError("Changes need two sides to compare. Run bridge again with `contrast`.")
        order = np.argsort(contrast.q_value, kind="stable")
        at = order[contrast.q_value[order] <= (fdr or self.settings.get("fdr", DEFAULT_FDR))]
        source, target = (end[at] for end in self.ends())
        columns = {
            "source": self.vocabulary.id_column(source),
            "target": self.vocabulary.id_column(target),
            "first": contrast.partial_r[at, 0],
            "second": contrast.partial_r[at, 1],
            "q_value": contrast.q_value[at],
            "change": change_column(contrast.change[at]),
        }
        return Frame(columns | self.vocabulary.label_columns(source_label=source, target_label=target))

    def penalty_path(self) -> Frame:
        if not len(self.penalties):
            warn("This graph has no path: it is left out with `pairs`, or past a million pairs. `links` follows it.")
        stop, pair = np.nonzero(self.path.T)
        source, target = self.ends()
        links = self.pair_columns(source[pair], target[pair], self.path[pair, stop])
        return Frame({"penalty": self.penalties[stop], **links})
