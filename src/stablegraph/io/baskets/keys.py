"""Where each row's basket and environment come from."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from stablegraph.data.arrays import Array
from stablegraph.io.baskets.lines import BasketOptions, CountedLines, clean, composite_key
from stablegraph.io.cells.dictionary import DictionaryArray, constant, encode, from_codes, select
from stablegraph.io.cells.text import as_text, text_scalar, to_arrow
from stablegraph.io.environments import ONLY_ENVIRONMENT
from stablegraph.io.formats.source import Header, folded


class Keys:
    """Each is a column, or the same throughout a file (its name, a `key=value` folder). A basket may have neither."""

    def __init__(self, options: BasketOptions, constants: dict[str, str], name: str) -> None:
        self.options, self.name = options, name
        self._constants = {folded(column): text for column, text in constants.items()}
        self._basket: list[int | str] = []
        self._environment: int | str = ONLY_ENVIRONMENT
        self.positions: list[int] = []

    def _is_constant(self, column: str) -> bool:
        return folded(column) in self._constants

    @property
    def columns(self) -> list[str]:
        """The names to look for in the header."""
        names = [*self.options.basket, self.options.environments.column]
        return [name for name in names if name is not None and not self._is_constant(name)]

    def locate(self, source: Header) -> None:
        options = self.options
        if options.layout == "lines" or options.basket != BasketOptions.basket or source.has(options.basket[0]):
            self._basket = [self._origin(source, column, "`basket`") for column in options.basket]
        if options.environments.column is not None:
            self._environment = self._origin(source, options.environments.column, "`env`")
        self.positions = [at for at in (*self._basket, self._environment) if isinstance(at, int)]

    def _origin(self, source: Header, column: str, option: str) -> int | str:
        if self._is_constant(column) and not source.has(column):
            return self._constants[folded(column)]
        return source.position(column, option)

    def of(self, columns: Sequence[Any], length: int) -> tuple[DictionaryArray | None, DictionaryArray]:
        """The basket and environment of each row, from the columns at `positions`. The basket may have no column."""
        given = iter(columns)
        *basket, environment = (
            encode(next(given)) if isinstance(origin, int) else constant(origin, length)
            for origin in (*self._basket, self._environment)
        )
        return (composite_key(basket) if basket else None), environment

    def spread(self, columns: Sequence[Any], numbers: Array, rows: Array, item: DictionaryArray) -> CountedLines:
        """Lines for items that lie in the given rows. Rows without a basket column go by their numbers."""
        basket, environment = self.of(columns, len(numbers))
        if basket is None:
            prefix = text_scalar(f"{self.name}:" if self.name else "")
            keys = pc.binary_join_element_wise(prefix, as_text(to_arrow(numbers)), text_scalar(""))
            basket = from_codes(np.arange(len(numbers), dtype=np.int32), keys)
        lines = {"basket": select(basket, rows), "item": select(item), "environment": select(environment, rows)}
        return clean(lines, self.options)
