"""The pairs that the user asked to have tested."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stablegraph.bridges.preprocessing.design import Design, Pair
from stablegraph.data.account import Account
from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, counted, listing, warn
from stablegraph.data.pairs import NamedPair
from stablegraph.data.table import Table


class Listed(NamedTuple):
    pairs: Array  # of the design's variables
    earlier_r: Array
    account: Account  # of the pairs that can't be tested


def listed_pairs(
    pairs: Sequence[NamedPair], table: Table, design: Design, account: Account, within: bool, causes: int | None
) -> Listed:
    """An end is found by its id, or else by a label on either side. `causes` is the group that `given` names."""
    known = {column.name for columns in table.groups.values() for column in columns}
    labelled = defaultdict(list)
    for name, label in table.labels.items():
        labelled[label].append(name)
    variable_of = {name: at for at, name in enumerate(design.names)}

    def matches(name: str, label: str) -> list[str]:
        if name in known:
            return [name]
        return labelled.get(name) or ([label] if label in known else labelled.get(label, []))

    listed: dict[Pair, float] = {}
    lost: dict[str, list[list[str]]] = defaultdict(list)  # by reason: for each pair, the names to blame
    by_label = 0
    for pair in pairs:
        found = dict(zip(pair.ids, map(matches, pair.ids, pair.labels), strict=True))
        if blamed := [name for name, own in found.items() if not own]:
            lost["with a variable that the tables lack"].append(blamed)
        elif blamed := [name for name, own in found.items() if len(own) > 1]:
            lost["with a label that several variables share"].append(blamed)
        elif blamed := [name for name, own in found.items() if own[0] not in variable_of]:
            lost["with a variable that was set aside"].append(blamed)
        else:
            first, second = sorted(variable_of[found[name][0]] for name in pair.ids)
            groups = design.group_of[[first, second]]
            if first == second or (groups[0] == groups[1] and not within):
                lost["inside one group"].append([" with ".join(pair.ids)])
            elif causes is not None and causes not in groups:
                lost["with no variable of the `given` group"].append([" with ".join(pair.ids)])
            else:
                listed.setdefault((first, second), pair.earlier_r)
                by_label += not known.issuperset(pair.ids)
    notes = []
    for reason, blames in lost.items():
        names = dict.fromkeys(name for blamed in blames for name in blamed)
        notes.append(f"Not tested: {counted(len(blames), 'pair')} {reason}: {listing(names, 20)}.")
    if not listed:
        raise InputError(" ".join(["None of the `pairs` can be tested.", *notes, "Check the variables' names."]))
    for note in notes:
        warn(note)
    counts = {"pairs tested": len(listed)} | ({"pairs matched by label": by_label} if by_label else {})
    counts |= {f"pairs {reason}": len(blames) for reason, blames in lost.items()}
    return Listed(
        np.array(list(listed), np.int64), np.array(list(listed.values())), account.extended(*notes, counts=counts)
    )
