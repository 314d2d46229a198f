"""Sentences for a reader who never saw the command."""

import re


def without_keywords(text: str) -> str:
    """A sentence that names a keyword is advice for the analyst. Older models name flags.

    The page has its own words for a single environment.
    """
    sentences = re.split(r"(?<=\.)\s+(?=[A-Z`-])", text)
    return " ".join(
        each for each in sentences if not re.search(r"`[a-z_]+[`=]|(?<!\S)--[a-z]|^With one environment", each)
    )


def in_nouns(text: str, singular: str, plural: str) -> str:
    """The text with "environment" replaced by what they are, except inside the quotes of users' own names."""
    nouns = {"environment": singular, "environments": plural}
    return re.sub(r"(?<!\w)'[^']*'|\benvironments?\b", lambda word: nouns.get(word[0], word[0]), text)
