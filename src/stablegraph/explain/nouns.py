"""Calling environments what their user calls them."""

import re

from stablegraph.model.base import Model


def environment_nouns(model: Model) -> tuple[str, str]:
    """Singular and plural, such as store and stores. A column name that is no plain word gives way to "environment"."""
    word = re.fullmatch(r"([a-z]{3,})(?:[ _]?(?:name|code|number)|[ _](?:id|no))?", model.environment_noun.lower())
    noun = word[1] if word and word[1] != "env" else "environment"
    if noun.endswith("s") and not noun.endswith(("ss", "us")):
        return noun[:-1], noun
    return noun, re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(s|x|ch|sh)$", r"\1e", noun)) + "s"
