"""One file or data frame as cleaned lines, from any of the three layouts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stablegraph.core.arrays import Array
from stablegraph.core.errors import InputError
from stablegraph.io.coded import Coded, as_text, text_array, text_scalar, to_arrow, to_numpy
from stablegraph.io.environments import ONLY_ENVIRONMENT, PER_FILE
from stablegraph.io.inputs import is_path, load, partition_values, with_header
from stablegraph.io.lines import BasketOptions, Lines, Tally, clean, composite_key
from stablegraph.io.numbers import MISSING_NUMBER
from stablegraph.io.source import Row, Source, folded
from stablegraph.io.text import TextFile

Batch = tuple[Lines, Tally]

_BOUGHT = frozenset({"true", "t", "yes", "y", "x", "✓", "wahr", "vrai"})
_NOT_BOUGHT = {text.lower() for text in MISSING_NUMBER} | {"false", "f", "no", "n", "falsch", "faux"}
_LISTS_PER_BATCH = 1 << 15


def read_lines(part: Any, options: BasketOptions, name: str = "") -> list[Batch]:
    """The cleaned lines of one file or frame, batch by batch. `name` tells it from the other parts of the input."""
    loaded = load(part, options.encoding, options.sheet)
    constants = partition_values(Path(part)) if is_path(part) else {}
    if options.environments.column == PER_FILE:
        if not is_path(part):
            raise InputError("--env @file needs files. For a data frame, name a column.")
        constants[PER_FILE] = name
    keys = _Keys(options, constants, name)
    if options.layout == "list" and not isinstance(loaded, Source):
        return _read_ragged_lists(loaded, str(part), keys)
    wanted = [*options.basket, options.environments.column]
    if options.layout == "lines":
        wanted += [options.item, options.quantity, options.label]
    source = with_header(loaded, str(part), [column for column in wanted if column and not keys.is_constant(column)])
    if options.layout == "lines":
        return _read_item_lines(source, keys)
    keys.locate(source)
    others = [at for at in range(len(source.header)) if at not in keys.positions]
    return _read_lists(source, keys, others) if options.layout == "list" else _read_wide(source, keys, others)


class _Keys:
    """Where each row's basket and environment come from: its columns, its folder or file, or its number."""

    def __init__(self, options: BasketOptions, constants: dict[str, str], name: str) -> None:
        self.options, self.name = options, name
        self._constants = {folded(column): text for column, text in constants.items()}
        self._basket: list[int | str] = []
        self._environment: int | str = ONLY_ENVIRONMENT
        self.positions: list[int] = []

    def is_constant(self, column: str) -> bool:
        return folded(column) in self._constants

    def locate(self, source: Source) -> None:
        options = self.options
        if options.layout == "lines" or options.basket != BasketOptions.basket or source.has(options.basket[0]):
            self._basket = [self._origin(source, column, "--basket") for column in options.basket]
        if options.environments.column is not None:
            self._environment = self._origin(source, options.environments.column, "--env")
        self.positions = [at for at in (*self._basket, self._environment) if isinstance(at, int)]

    def _origin(self, source: Source, column: str, option: str) -> int | str:
        if self.is_constant(column) and not source.has(column):
            return self._constants[folded(column)]
        return source.position(column, option)

    def of(self, columns: Sequence[Any], length: int) -> tuple[Coded | None, Coded]:
        """The basket and environment of each row, from the columns at `positions`. The basket may have no column."""
        given = iter(columns)
        *basket, environment = (
            Coded.of(next(given)) if isinstance(origin, int) else Coded.constant(origin, length)
            for origin in (*self._basket, self._environment)
        )
        return (composite_key(basket) if basket else None), environment

    def spread(self, columns: Sequence[Any], numbers: Array, rows: Array, item: Coded) -> Batch:
        """Lines for items that lie in the given rows. Rows without a basket column go by their numbers."""
        basket, environment = self.of(columns, len(numbers))
        if basket is None:
            prefix = text_scalar(f"{self.name}:" if self.name else "")
            keys = pc.binary_join_element_wise(prefix, as_text(to_arrow(numbers)), text_scalar(""))
            basket = Coded(np.arange(len(numbers), dtype=np.int32), keys)
        return clean(Lines(basket.take(rows), item, environment.take(rows)), self.options)


def _read_item_lines(source: Source, keys: _Keys) -> list[Batch]:
    options = keys.options
    try:
        keys.locate(source)
        item_at = source.position(options.item, "--item")
    except InputError as fault:
        if any(map(source.has, (*options.basket, options.item))):
            raise
        raise InputError(f"{fault} For a list per line or a 0/1 table, use --layout list or wide.") from None
    if len(options.basket) == 1 and folded(options.basket[0]) == folded(options.item):
        raise InputError(f"--basket and --item both name the column '{options.item}'. Name two columns.")
    extras = {
        option: source.position(column, f"--{option}")
        for option, column in (("quantity", options.quantity), ("label", options.label))
        if column is not None
    }

    def convert(columns: list[Any]) -> Batch:
        item = Coded.of(columns[0])
        basket, environment = keys.of(columns[1 + len(extras) :], len(item))
        assert basket is not None
        headers = item.among([source.header[item_at]])
        if headers.any() and keys.positions:
            headers &= Coded.of(columns[1 + len(extras)]).among([source.header[keys.positions[0]]])
        coded = dict(zip(extras, map(Coded.of, columns[1:]), strict=False))
        return clean(Lines(basket, item, environment), options, coded.get("quantity"), coded.get("label"), headers)

    return source.scan([item_at, *extras.values(), *keys.positions], convert)


class _Header(Source):
    def __init__(self, name: str, header: Row) -> None:
        self.name, self.header = name, [cell.strip() for cell in header]

    def scan(self, positions: Any, convert: Any) -> Any:
        return []


def _read_ragged_lists(loaded: TextFile | list[Row], name: str, keys: _Keys) -> list[Batch]:
    return []


def _read_lists(source: Source, keys: _Keys, others: list[int]) -> list[Batch]:
    return []


def _read_wide(source: Source, keys: _Keys, others: list[int]) -> list[Batch]:
    return []
