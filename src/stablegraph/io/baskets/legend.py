"""What each distinct cell stands for. It is settled over the whole input, so that its parts are numbered alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stablegraph.data.arrays import Array
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.io.baskets.lines import Lines
from stablegraph.io.baskets.options import BasketOptions
from stablegraph.io.cells.dates import parse_times
from stablegraph.io.cells.dictionary import among, codes, from_codes, select
from stablegraph.io.cells.numbers import MISSING_NUMBER, MISSING_TEXT
from stablegraph.io.cells.text import text_array, to_arrow, to_numpy


class Distinct(NamedTuple):
    """The sorted values of each column but the basket's, as Arrow text: on purchases, and on any line."""

    bought: dict[str, Any]
    every: dict[str, Any]

    @classmethod
    def of(cls, lines: Lines) -> "Distinct":
        every = {name: column.dictionary for name, column in lines.items() if name != "basket"}
        bought = ~among(lines["item"], [""])
        return cls(every if bought.all() else {name: select(lines[name], bought).dictionary for name in every}, every)

    @classmethod
    def union(cls, parts: Sequence["Distinct"]) -> "Distinct":
        def joined(columns: Sequence[dict[str, Any]]) -> dict[str, Any]:
            return {name: pa.concat_arrays([part[name] for part in columns]).unique().sort() for name in columns[0]}

        return cls(*map(joined, zip(*parts, strict=True)))

    def known(self, name: str, missing: Sequence[str]) -> Any:
        """A column's values. Those of lines that were set aside matter only if some purchase has none."""
        absent = text_array(missing)
        values = self.every[name] if pc.any(pc.is_in(self.bought[name], absent)).as_py() else self.bought[name]
        return values.filter(pc.invert(pc.is_in(values, absent)))


@dataclass(frozen=True)
class Legend:
    numbers: dict[str, tuple[Any, Array]]  # for each column, its values as Arrow text and the number of each
    items: Vocabulary
    environments: Vocabulary
    dated: bool
    customers: Vocabulary | None
    sides: tuple[str, ...]

    @classmethod
    def of(cls, distinct: Distinct, options: BasketOptions) -> "Legend":
        items, places = distinct.known("item", [""]), distinct.known("env", options.environments.missing)
        named = options.environments.named(from_codes(_counting(places), places))
        environments = Vocabulary(named.dictionary.to_pylist())
        order, dated = options.environments.order(environments.ids)
        numbers = {"item": (items, _counting(items)), "env": (places, np.argsort(order).astype(np.int32)[codes(named)])}
        customers, sides = None, tuple[str, ...]()
        if options.customer is not None:
            values = distinct.known("customer", MISSING_TEXT)
            customers, numbers["customer"] = Vocabulary(values.to_pylist()), (values, _counting(values))
        if options.time is not None:
            values = distinct.known("time", MISSING_NUMBER)
            numbers["time"] = values, parse_times(values, options.date_format, options.time)
        if options.contrast is not None:
            values = distinct.known("contrast", options.sides.missing)
            sides, side_of = options.sides.sides(values)
            numbers["contrast"] = values, side_of
        return cls(numbers, Vocabulary(items.to_pylist()), environments.take(order), dated, customers, sides)

    def numbered(self, lines: Lines) -> dict[str, Array]:
        """Each column but the basket's as numbers. A cell with no value is -1, or NaN among times."""
        columns = {}
        for name, (values, numbers) in self.numbers.items():
            positions = pc.index_in(lines[name].dictionary, values).fill_null(to_arrow(np.array([-1], np.int32))[0])
            table = np.append(numbers, np.array(np.nan if name == "time" else -1, numbers.dtype))[to_numpy(positions)]
            same = table.dtype == np.int32 and np.array_equal(table, _counting(table))
            columns[name] = codes(lines[name]) if same else table[codes(lines[name])]
        return columns


def _counting(values: Any) -> Array:
    return np.arange(len(values), dtype=np.int32)
