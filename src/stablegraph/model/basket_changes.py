"""How pairs of items differ between the two sides of a contrast."""

from dataclasses import dataclass

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.frame import Frame
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.model.change import change_column


@dataclass(frozen=True, eq=False, kw_only=True)
class Changes:
    """The pairs whose change has a q-value under 1, and those that the test of links kept."""

    sides: tuple[str, ...]
    pairs: Array  # rising `pair_keys`
    together: Array  # pairs by sides
    expected: Array
    low: Array  # the 95% interval of the second lift over the first
    high: Array
    q_values: Array
    change: Array  # a Change, which means something only where the change passes

    def table(self, names: Vocabulary, fdr: float) -> Frame:
        """The surest first."""
        at = np.flatnonzero(self.q_values <= np.float32(fdr))
        together, expected = self.together[at].astype(np.int64), self.expected[at]
        order = np.lexsort((-np.abs(together[:, 1] - together[:, 0]), self.q_values[at]))
        at, together, lifts = at[order], together[order], (together / expected)[order].astype(np.float32)
        source, target = np.divmod(self.pairs[at], len(names))
        columns = {
            "source": names.id_column(source),
            "target": names.id_column(target),
            "first": lifts[:, 0],
            "second": lifts[:, 1],
            "q_value": self.q_values[at],
            "change": change_column(self.change[at]),
            "first_together": together[:, 0],
            "second_together": together[:, 1],
        }
        return Frame(columns | names.label_columns(source_label=source, target_label=target))
