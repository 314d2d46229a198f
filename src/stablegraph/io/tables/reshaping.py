"""Tables that have a column for each sample, or a line for each value, as tables with a row for each sample."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, listing, warn
from stablegraph.io.cells.dictionary import codes, encode, unify
from stablegraph.io.cells.text import as_text, text_array, to_arrow, to_numpy
from stablegraph.io.formats.source import Source, read_text, spelled_alike

_COLUMNS_AT_ONCE = 500
_IDS_SEARCHED = 200
_LEADING_COLUMNS = 8  # BED has six before its samples, and so has PLINK
_POSITION = re.compile(
    r"(?i)#? ?(chr(om(osome)?)?|seqnames?|contig)?[ _.]?(start|end|stop|pos(ition)?|bp|strand|\(?c\)?m)?"
)
_NAME = re.compile(r"(?i).*(gene|probe|(\b|_)(id|name))")


def cell_text(column: Any) -> Any:
    """Like `as_text`, but quick for measurements, whose spelling does not matter."""
    return as_text(column.cast(pa.string()) if pa.types.is_floating(column.type) else column)


class Transposed(Source):
    """A table with a column per sample, turned so that it has a row per sample. Its ids come first, with no name."""

    def __init__(self, source: Source, variables: list[str], samples: Mapping[int, str], note: str) -> None:
        """`samples` has the id of each position in the source's header, and `note` is for the account."""
        self._source = source
        self._samples = samples
        self.note = note
        self.repeats: dict[str, str] = {}  # a new name, and the one that it was made from
        super().__init__(source.name, ["", *self._made_distinct(variables)])

    def _made_distinct(self, variables: list[str]) -> Iterator[str]:
        """Several probes or transcripts often share a gene's symbol. The second is called `symbol (2)`."""
        taken = set(variables)
        numbers: dict[str, Iterator[int]] = {}
        for name in variables:
            if name and name in numbers:
                new = next(new for number in numbers[name] if (new := f"{name} ({number})") not in taken)
                self.repeats[new] = name
                yield new
            else:
                numbers[name] = count(2)
                yield name

    def warn_about_repeats(self, used: Collection[str]) -> None:
        if repeats := {new: name for new, name in self.repeats.items() if new in used}:
            warn(
                f"{self.name} has several rows named {listing(dict.fromkeys(repeats.values()), 4)}. Each is a variable "
                f"of its own, and the later ones are numbered, as in '{next(iter(repeats))}'."
            )

    @cached_property
    def _cells(self) -> Any:
        """The samples' cells, column after column."""
        batches = self._source.scan(list(self._samples), lambda columns, _: [cell_text(column) for column in columns])
        return pa.concat_arrays([batch[at] for at in range(len(self._samples)) for batch in batches])

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        ids = list(self._samples.values())
        starts = np.arange(len(ids)) * (len(self.header) - 1)
        columns = []
        for some in np.array_split(positions, 1 + len(positions) // _COLUMNS_AT_ONCE):
            places = to_arrow(np.add.outer(np.maximum(some - 1, 0), starts).ravel())
            cells: Any = self._cells.take(places) if some.any() else None
            columns += [cells.slice(n * len(ids), len(ids)) if at else text_array(ids) for n, at in enumerate(some)]
        yield columns


def sample_pattern(pattern: str) -> re.Pattern[str]:
    """Every {} stands for the same id, as in `aligned/{}/{}.bam`."""
    first, *others = map(re.escape, pattern.strip().split("{}"))
    if not others:
        raise InputError(f"`samples` needs {{}} where the id stands, as in 'LFQ intensity {{}}', not '{pattern}'.")
    return re.compile(f"{first}(.+)" + r"(?:\1)".join(others), re.IGNORECASE | re.DOTALL)


def by_sample_pattern(source: Source, patterns: Sequence[str], has_ids: bool) -> Transposed | None:
    """The table turned by the first pattern that fits several of its columns, if any does."""
    for pattern in patterns:
        matches = map(sample_pattern(pattern).fullmatch, source.header)
        samples = {at: match[1].strip() for at, match in enumerate(matches) if match and at}
        # A table with an id column has its samples in rows, unless that is only the title of its corner.
        is_turned = not has_ids or (pattern.strip() != "{}" and 2 * len(samples) > len(source.header))
        if len(samples) > 1 and is_turned:
            at, variables = variable_names(source, [at for at in range(len(source.header)) if at not in samples])
            title = f"'{source.header[at]}'" if source.header[at] else "its first column"
            note = f"{source.name} has its samples in the columns '{pattern}', and its variables' names in {title}."
            return Transposed(source, variables, samples, note)
    return None


def variable_names(source: Source, positions: Sequence[int]) -> tuple[int, list[str]]:
    """The first of the columns in which most cells differ and are names, or else the first. Also its cells.

    A place on a chromosome is no name. Nor are numbers, unless they come first or their title calls them ids.
    """
    for at in positions:
        title = source.header[at]
        if is_position(title):
            continue
        names = read_text(source, [at])[0].to_pylist()
        counts_rows = not title and names in ([str(row + start) for row in range(len(names))] for start in (0, 1))
        are_words = 2 * sum(not re.fullmatch(r"[-+\d.,eE]*|NA|NaN", name) for name in names) > len(names)
        are_ids = at == 0 or (_NAME.fullmatch(title) and all(map(str.isdigit, names)))
        if 2 * len(set(names)) > len(names) and not counts_rows and (are_words or are_ids):
            return at, names
    if is_position(source.header[positions[0]]):
        raise InputError(
            f"{source.name} starts with positions, and no column gives each variable a name of its own: it has "
            f"{listing(source.header)}. Put their names in the first column."
        )
    return positions[0], read_text(source, positions[:1])[0].to_pylist()


def is_position(title: str) -> bool:
    return len(title) > 1 and bool(_POSITION.fullmatch(title))


def leading_columns(source: Source) -> range:
    """Those among which the variables' names may be, if the samples are in the header."""
    return range(min(_LEADING_COLUMNS, max(len(source.header) - 1, 1)))


def fitting_patterns(header: Sequence[str], ids: Collection[str]) -> list[str]:
    """The patterns that find the most ids in a header. MaxQuant has one for each measure, so there may be several."""
    found = Counter[str]()
    searched = sorted(ids)[:: 1 + len(ids) // _IDS_SEARCHED]
    for name in searched:
        for title in (title for title in header if name in title):
            starts = (match.start() for match in re.finditer(re.escape(name), title))
            patterns = [title.replace(name, "{}"), *(f"{title[:at]}{{}}{title[at + len(name) :]}" for at in starts)]
            found.update(dict.fromkeys(patterns, 1))
    most = max(found.values(), default=0)
    # The ids 1, 2 and 3 also occur in variables such as q1, q2 and q3, so most of such ids must be found.
    if most < 2 or (all(map(str.isdigit, searched)) and 2 * most <= len(searched)):
        return []
    return [pattern for pattern, count in found.items() if count == most and pattern != "{}"]


class Pivoted(Source):
    """A table with a line for each sample and variable, spread out to a row per sample. Its ids come first."""

    def __init__(self, source: Source, id: str, variable: str, value: str, described: Sequence[str] = ()) -> None:
        """Those columns of `described` that it has, such as a site, hold for the whole sample, and come last."""
        positions = [source.position(id, "`id`"), source.position(variable, "`long`"), source.position(value, "`long`")]
        if len(set(positions)) < 3:
            raise InputError(f"`id` and `long` need three different columns, not {listing((id, variable, value))}.")
        batches = source.scan(positions, lambda cells, _: (encode(cells[0]), encode(cells[1]), cell_text(cells[2])))
        if not batches:
            raise InputError(f"{source.name} has no row below its header.")
        samples, variables, values = zip(*batches, strict=True)
        sample_of = unify(samples)
        variable_of = unify(variables)
        if 2 * len(variable_of.dictionary) > len(variable_of):
            raise InputError(
                f"Hardly a value recurs in the column '{variable}' of {source.name}. "
                "`long` takes the column of the variables' names first, and then that of their values."
            )
        names = variable_of.dictionary.to_pylist()
        self.note = f"{source.name} has a line for each sample and '{variable}', with the value in '{value}'."
        if alike := spelled_alike(names):
            warn(f"These are different variables in {source.name}, though spelled almost alike: {listing(alike)}.")
        # A column that describes the sample is stacked under the values, as if it were one more variable.
        further = sorted({source.position(name, "an option") for name in described if source.has(name)} - {*positions})
        super().__init__(source.name, [id, *names, *(source.header[at] for at in further)])
        self.long = source
        self.used = {*positions, *further}  # of the long table's columns
        self.first_lines = np.unique(codes(sample_of), return_index=True)[1]  # of each sample
        self._measured = len(names)
        self._ids = sample_of.dictionary
        further_cells = [column.dictionary_decode() for column in read_text(source, further)]
        self._values = pa.concat_arrays([*values, *further_cells, text_array([""])])
        sample = np.tile(codes(sample_of), 1 + len(further))
        stacked = np.repeat(len(names) + np.arange(len(further), dtype=np.int32), len(sample_of))
        column = np.concatenate([codes(variable_of), stacked])
        # The lines that have a value, in order of variable and then sample.
        lines = np.flatnonzero(to_numpy(pc.binary_length(self._values)))
        self._lines = lines[np.lexsort((sample[lines], column[lines]))]
        self._sample_of = sample[self._lines]
        self._variable_of = column[self._lines]

    def refuse_second_values(self, rows: Array, positions: Collection[int]) -> None:
        """Only among the rows and variables in use, since a lab runs its controls on every plate."""
        again = np.flatnonzero((np.diff(self._sample_of) == 0) & (np.diff(self._variable_of) == 0))
        again = again[np.isin(self._sample_of[again], rows) & np.isin(self._variable_of[again] + 1, list(positions))]
        first, second = (self._values.take(to_arrow(self._lines[again + step])) for step in (0, 1))
        for at in np.flatnonzero(to_numpy(pc.not_equal(first, second)))[:1].tolist():
            sample = self._ids[int(self._sample_of[again[at]])]
            variable = self.header[self._variable_of[again[at]] + 1]
            remedy = "Keep one, or give `long` a column that tells the two variables apart."
            if self._variable_of[again[at]] >= self._measured:
                remedy = "That column must describe a whole sample. Name another, or give it in `covariates`."
            raise InputError(
                f"{self.name} has two values of '{variable}' for the sample '{sample}': {first[at]} and {second[at]}. "
                + remedy
            )

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        starts = np.searchsorted(self._variable_of, np.arange(len(self.header)))
        yield [self._column(slice(starts[at - 1], starts[at])) if at else self._ids for at in positions]

    def _column(self, run: slice) -> Any:
        lines = np.full(len(self._ids), len(self._values) - 1)
        lines[self._sample_of[run]] = self._lines[run]
        return self._values.take(to_arrow(lines))
