"""Sentences for a reader who never saw the command."""

import re

_QUOTED = r"(?<!\w)'[^']*'"  # users' own names, which stay as they are
_UP_TO_LAST_SLASH = r"[^\s']*[/\\](?:(?:[^\s/\\.,:;']+ )+[^\s']*[/\\])*"  # a folder's name may have spaces
_FOLDERS = re.compile(
    rf"{_QUOTED}|(?<!\S)((?=[/\\~]|\w:\\|\w+://){_UP_TO_LAST_SLASH}|{_UP_TO_LAST_SLASH}(?=[^\s.]+\.[a-zA-Z]))(?=\S)"
)


def without_folders(text: str) -> str:
    """A file goes by its name alone, as its path may tell who ran the command, and where."""
    return _FOLDERS.sub(lambda found: "" if found[1] else found[0], text)


def without_keywords(text: str) -> str:
    """A sentence that names a keyword is advice for the analyst. Older models name flags.

    The page has its own words for a single environment.
    """
    sentences = re.split(r"(?<=\.)\s+(?=[A-Z`-])", text)
    return " ".join(
        each for each in sentences if not re.search(r"`[a-z_]+[`=]|(?<!\S)--[a-z]|^With one environment", each)
    )


def in_nouns(text: str, singular: str, plural: str) -> str:
    """The text with "environment" replaced by what they are."""
    nouns = {"environment": singular, "environments": plural}
    return re.sub(rf"{_QUOTED}|\benvironments?\b", lambda word: nouns.get(word[0], word[0]), text)
