"""Small inputs for the readers' tests, and their results in plain Python."""

import csv
import io

import pyarrow as pa


def csv_text(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def table(header, rows):
    return pa.table(dict(zip(header.split(), map(list, zip(*rows, strict=True)), strict=True)))


def contents(baskets):
    """Each basket's environment and items."""
    return [
        (baskets.environments.ids[env], [baskets.items.ids[at] for at in baskets.indices[start:stop]])
        for env, start, stop in zip(baskets.environment_of, baskets.indptr, baskets.indptr[1:], strict=False)
    ]


def values(read):
    """A table's cells, by group and variable."""
    return {group: {c.name: c.values.tolist() for c in columns} for group, columns in read.groups.items()}
