"""The members that every model has."""

from typing import Any

import numpy as np

from stablegraph.data.account import Account
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.model.schema.members import Contents, Dense, Member, Names, Plain, Record, Sizes, Sparse

FORMAT_VERSION = 3
UNNAMED: Contents = {"source_name": "", "environment_noun": ""}  # format 1 kept neither name


class _Nodes:
    def write(self, name: str, value: Vocabulary) -> Contents:
        return {"ids": value.ids, "labels": value.labels}

    def read(self, name: str, contents: Contents, sizes: Sizes) -> Vocabulary:
        ids = Names("nodes").read("ids", contents, sizes)
        sizes["pair_keys"] = len(ids) ** 2
        labels = None if contents["labels"] is None else Names("nodes").read("labels", contents, sizes)
        return Vocabulary(ids, labels)


class _Account:
    def write(self, name: str, value: Account) -> Contents:
        return {name: {"counts": dict(value.counts), "notes": value.notes}}

    def read(self, name: str, contents: Contents, sizes: Sizes) -> Any:
        members: dict[str, tuple[str, Member]] = {"counts": ("counts", Plain(dict)), "notes": ("notes", Names("notes"))}
        return Record(Account, members).read("", contents[name], sizes)


COMMON: dict[str, tuple[str, Member]] = {
    "method": ("method", Plain(str)),
    "settings": ("settings", Plain(dict)),
    "account": ("account", _Account()),
    "why_empty": ("why_empty", Plain(str)),
    "source_name": ("source_name", Plain(str)),
    "environment_noun": ("environment_noun", Plain(str)),
    "ids": ("vocabulary", _Nodes()),
    "environments": ("environments", Names("environments")),
    "environment_sizes": ("environment_sizes", Dense(np.int64, "environments")),
    "weights": ("weights", Sparse("nodes", "nodes")),
    "pairs": ("pairs", Dense(np.int64, "pairs", into="pair_keys")),
}
