"""The pairs that the user asked to have tested."""

from collections.abc import Sequence

from stablegraph.bridges.preprocessing.design import Design, Pair
from stablegraph.data.account import Account
from stablegraph.data.errors import InputError, counted, listing, warn
from stablegraph.data.table import Table


def listed_pairs(
    pairs: Sequence[tuple[str, str]], table: Table, design: Design, account: Account
) -> tuple[list[Pair], Account]:
    """Those that can be tested, and an account of the rest."""
    known = {column.name for columns in table.groups.values() for column in columns}
    variable_of = {name: at for at, name in enumerate(design.names)}
    listed: set[Pair] = set()
    lost: dict[str, list[str]] = {}
    for names in pairs:
        ends = sorted(variable_of.get(name, -1) for name in names)
        if not known.issuperset(names):
            reason = "with a variable that the tables lack"
        elif ends[0] < 0:
            reason = "with a variable that was set aside"
        elif design.group_of[ends[0]] == design.group_of[ends[1]]:
            reason = "inside one group"
        else:
            listed.add((ends[0], ends[1]))
            continue
        lost.setdefault(reason, []).append(" with ".join(names))
    notes = [f"Not tested: {counted(len(names), 'pair')} {why}: {listing(names, 2)}." for why, names in lost.items()]
    if not listed:
        raise InputError(" ".join(["None of the `pairs` can be tested.", *notes, "Check the variables' names."]))
    for note in notes:
        warn(note)
    counts = {"pairs tested": len(listed)} | {f"pairs {why}": len(names) for why, names in lost.items()}
    return sorted(listed), account.extended(*notes, counts=counts)
