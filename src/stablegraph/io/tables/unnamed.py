"""Columns that say whose a row is, or in which batch it was measured, though no option names them.

They are known by their names alone. Other columns that the variables differ by, such as a diagnosis, may be effects.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from stablegraph.data.arrays import Array
from stablegraph.data.table import Column, Unnamed
from stablegraph.io.formats.source import folded
from stablegraph.io.tables.columns import Rows
from stablegraph.io.tables.context import read_categories
from stablegraph.io.tables.groups import Place
from stablegraph.io.tables.reshaping import Pivoted

_WORDS = {
    "subject": (
        *("subject", "subj", "usubj", "patient", "participant", "person", "individual", "respondent", "volunteer"),
        *("donor", "animal", "mouse", "id", "pid", "familyid", "householdid"),
    ),
    "env": ("batch", "plate", "site", "centre", "center", "cohort", "study", "hospital", "clinic"),
}
_ENDINGS = "", "id", "key", "code", "no", "nr", "num", "number", "name"
_KEYWORD_OF = {word + ending: keyword for keyword, words in _WORDS.items() for word in words for ending in _ENDINGS}
_LONGEST_SCALE = 11  # answers from 0 to 10, to a question that may well be called "patient"


def unnamed_columns(rows: Sequence[Rows], named: Collection[Place], variables: Collection[Place]) -> list[Unnamed]:
    """Those in which some rows share a value. `named` are the columns that an option or the groups name."""
    found: list[Unnamed] = []
    for at, part in enumerate(rows):
        found += _unnamed_in(part, _positions_in(at, named), _positions_in(at, variables))
        if isinstance(part.source, Pivoted):
            first_lines = np.where(part.chosen < 0, -1, part.source.first_lines[part.chosen])
            found += _unnamed_in(replace(part, source=part.source.long, chosen=first_lines), part.source.used, ())
    return found


def _positions_in(table: int, places: Collection[Place]) -> set[int]:
    return {position for at, position in places if at == table}


def _unnamed_in(rows: Rows, named: Collection[int], variables: Collection[int]) -> Iterator[Unnamed]:
    for position, title in enumerate(rows.source.header):
        keyword = _KEYWORD_OF.get(re.sub(r"[\W_]", "", folded(title)))
        if keyword is None or position in named:
            continue
        column = read_categories(rows, position)
        if not 1 < len(column.levels or ()) < np.count_nonzero(~np.isnan(column.values)):
            continue
        if position not in variables or not _is_measured(column, rows.numbers([position])[0], keyword):
            yield Unnamed(keyword, column)


def _is_measured(column: Column, numbers: Array, keyword: str) -> bool:
    """Whether a variable holds amounts or answers, and only has such a name by chance."""
    numbers = numbers[~np.isnan(numbers)]
    is_short = keyword == "subject" and len(column.levels or ()) <= _LONGEST_SCALE
    return bool(len(numbers) and (is_short or (numbers % 1).any()))
