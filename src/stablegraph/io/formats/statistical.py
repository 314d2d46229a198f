"""SPSS and Stata files, read by pyreadstat, with their labels. The codes that they declare missing come as empty."""

from collections.abc import Collection, Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np

from stablegraph.data.errors import InputError, listing, require_extra
from stablegraph.data.vocabulary import object_text
from stablegraph.io.cells.text import text_array, to_arrow
from stablegraph.io.formats.source import Source, folded
from stablegraph.io.formats.streams import Opener

SPSS = rb"\$FL[23]@\(#\)"
STATA = rb"<stata_dta>|[h-s][\x01\x02]\x01"  # before Stata 13, a file starts with its version and byte order


class StatisticalSource(Source):
    """A column in which every code has a label of its own gives those labels, as SPSS and Stata show it."""

    def __init__(self, name: str, opener: Opener, program: str) -> None:
        require_extra("pyreadstat", "spss", f"{name}, being a file of {program},")
        import pyreadstat

        read: Any = pyreadstat.read_sav if program == "SPSS" else pyreadstat.read_dta
        try:
            with opener() as file:
                columns, about = read(file, output_format="dict")
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as fault:
            raise InputError(f"{name} can't be read as a file of {program} ({fault}). Save it again.") from fault
        super().__init__(name, (title or "" for title in columns))
        self._columns: list[list[Any]] = list(columns.values())
        self._value_labels = [about.variable_value_labels.get(title, {}) for title in columns]
        self.variable_labels: list[str | None] = about.column_labels
        self._is_nominal = [about.variable_measure.get(title) == "nominal" for title in columns]
        self._shows_labels = [self._is_labelled(at) for at in range(len(columns))]

    def _is_labelled(self, position: int) -> bool:
        labels = self._value_labels[position]
        used = set(self._columns[position]) - {None, ""} if labels else set()
        return bool(used) and used <= labels.keys() and len({labels[code] for code in used}) == len(used)

    def as_variables(self, ids: Collection[str], categories: Collection[str], missing: Collection[str]) -> Source:
        """The same, but with codes in place of labels, since answers such as "often" and "never" have an order.

        Labels stay in the columns `categories`, and in nominal ones of three or more answers, but never in `ids`.
        A code is emptied if it or its label is among `missing`.
        """
        coded = copy(self)
        coded._columns = []
        for cells, labels in zip(self._columns, self._value_labels, strict=True):
            absent = {code for code, label in labels.items() if label in missing or object_text(code) in missing}
            coded._columns.append([None if cell in absent else cell for cell in cells] if absent else cells)
        coded._shows_labels = [
            folded(self.header[at]) not in map(folded, ids)
            and coded._is_labelled(at)
            and (
                folded(self.header[at]) in map(folded, categories)
                or (self._is_nominal[at] and len(set(cells) - {None}) > 2)
            )
            for at, cells in enumerate(coded._columns)
        ]
        return coded

    def notes(self, positions: Collection[int]) -> list[str]:
        """For the account: how the variables with three or more labelled answers were read."""
        labelled = [at for at in positions if self._is_labelled(at) and len(set(self._columns[at]) - {None}) > 2]
        notes = []
        if nominal := [self.header[at] for at in labelled if self._shows_labels[at]]:
            notes.append(
                f"Read as categories, since {self.name} calls them nominal: {listing(nominal, 4)}. "
                "If their answers have an order, give it with `levels`."
            )
        if ordered := [self.header[at] for at in labelled if not self._shows_labels[at]]:
            notes.append(f"Read as numbers, by the codes behind their labels in {self.name}: {listing(ordered, 4)}.")
        return notes

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        yield list(map(self._column, positions))

    def _column(self, position: int) -> Any:
        cells = self._columns[position]
        if self._shows_labels[position]:
            return text_array([self._value_labels[position].get(code, "") for code in cells])
        if all(isinstance(cell, float | int | None) for cell in cells):
            return to_arrow(np.array(cells, float))
        return text_array(list(map(object_text, cells)))
