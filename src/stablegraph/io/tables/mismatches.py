"""Why the ids of two tables that hold the same samples don't match."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from itertools import permutations

_EXAMINED = 200
_RESPELLINGS: dict[str, Callable[[str], str]] = {
    "letter case": str.casefold,
    "leading zeros": lambda name: re.sub(r"(?<!\d)0+(?=\d)", "", name),
    "punctuation": lambda name: re.sub(r"[\W_]", "", name),
    "letter case and punctuation": lambda name: re.sub(r"[\W_]", "", name).casefold(),
}


def why_ids_differ(ids: Mapping[str, set[str]]) -> str:
    """A sentence on what sets most of one table's ids apart from another's, or nothing."""
    for (name, own), (other, theirs) in permutations(ids.items(), 2):
        unmatched = sorted(own - theirs)[:_EXAMINED]
        for difference, plain in _RESPELLINGS.items():
            known = {plain(text): text for text in theirs - own}
            alike = [text for text in unmatched if plain(text) in known]
            if 2 * len(alike) > len(unmatched):
                return (
                    f" The ids differ in {difference}: '{alike[0]}' in {name} is '{known[plain(alike[0])]}' "
                    f"in {other}. Write them alike."
                )
        if found := _addition(unmatched, theirs - own):
            return f" The ids of {name} are those of {other} with {found}. If they are the same samples, take it off."
    for name, own in ids.items():
        others = [theirs for other, theirs in ids.items() if other != name]
        if len(others) > 1 and set.intersection(*others) and own and own.isdisjoint(set.union(*others)):
            return f" It is {name} that shares none with the others."
    return ""


def _addition(longer: list[str], shorter: set[str]) -> str:
    """The suffix or prefix that most of the longer ids have. It may vary, as in _S1, _S2, if punctuation leads it."""
    for kind, step in (("suffix", 1), ("prefix", -1)):
        known, added = {text[::step] for text in shorter}, []
        for text in (text[::step] for text in longer):
            if end := next((end for end in range(min(len(text) - 1, 200), 0, -1) if text[:end] in known), 0):
                added.append(text[end:])
        for addition, count in Counter(added).most_common(1):
            if 2 * count > len(longer) and not (addition.isdigit() and count == 1):
                return f"the {kind} '{addition[::step]}'"
            if 2 * sum(not text[0].isalnum() for text in added) > len(longer):
                return f"a {kind} such as '{addition[::step]}'"
    return ""
