"""Where each row's basket and its details come from."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from stablegraph.data.arrays import Array
from stablegraph.io.baskets.lines import CountedLines, Lines, clean, composite_key
from stablegraph.io.baskets.options import BasketOptions
from stablegraph.io.cells.dictionary import DictionaryArray, constant, encode, from_codes, select
from stablegraph.io.cells.text import as_text, text_scalar, to_arrow
from stablegraph.io.environments import ONLY_ENVIRONMENT
from stablegraph.io.formats.source import Header, folded

_Origin = int | str  # a column's position, or the one value of a whole file: its name, or a `key=value` folder


class Keys:
    def __init__(self, options: BasketOptions, constants: dict[str, str], name: str) -> None:
        self.options, self.name = options, name
        self._constants = {folded(column): text for column, text in constants.items()}
        self._basket: list[_Origin] = []  # none where the rows' numbers serve
        self._details: dict[str, _Origin] = {"env": ONLY_ENVIRONMENT}
        self.positions: list[int] = []

    @property
    def columns(self) -> list[str]:
        """The names to look for in the header."""
        return [name for name in (*self.options.basket, *self.options.details.values()) if not self._is_constant(name)]

    def _is_constant(self, column: str) -> bool:
        return folded(column) in self._constants

    def locate(self, source: Header) -> None:
        options = self.options
        if options.layout == "lines" or options.basket != BasketOptions.basket or source.has(options.basket[0]):
            self._basket = [self._origin(source, column, "basket") for column in options.basket]
        self._details |= {keyword: self._origin(source, name, keyword) for keyword, name in options.details.items()}
        origins = dict.fromkeys((*self._basket, *self._details.values()))
        self.positions = [at for at in origins if isinstance(at, int)]

    def _origin(self, source: Header, column: str, keyword: str) -> _Origin:
        if self._is_constant(column) and not source.has(column):
            return self._constants[folded(column)]
        return source.position(column, f"`{keyword}`")

    def of(self, columns: Sequence[Any], length: int) -> Lines:
        """The details of each row and its basket, if that has a column, from the columns at `positions`."""
        encoded = dict(zip(self.positions, map(encode, columns), strict=True))

        def column(origin: _Origin) -> DictionaryArray:
            return encoded[origin] if isinstance(origin, int) else constant(origin, length)

        lines = {keyword: column(origin) for keyword, origin in self._details.items()}
        return lines | {"basket": composite_key(list(map(column, self._basket)))} if self._basket else lines

    def spread(self, columns: Sequence[Any], numbers: Array, rows: Array, item: DictionaryArray) -> CountedLines:
        """Lines for items that lie in the given rows. Rows without a basket column go by their numbers."""
        lines = self.of(columns, len(numbers))
        if "basket" not in lines:
            prefix = text_scalar(f"{self.name}:" if self.name else "")
            keys = pc.binary_join_element_wise(prefix, as_text(to_arrow(numbers)), text_scalar(""))
            lines["basket"] = from_codes(np.arange(len(numbers), dtype=np.int32), keys)
        return clean(
            {name: select(cells, rows) for name, cells in lines.items()} | {"item": select(item)}, self.options
        )
