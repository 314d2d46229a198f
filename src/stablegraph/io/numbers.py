"""Cells as numbers, in the spellings that people use."""

_USUAL = (
    "NA",
    "N/A",
    "#N/A",
    "#NA",
    "<NA>",
    "N.A.",
    "NaN",
    "-NaN",
    "NaT",
    "NULL",
    "None",
    "\\N",
    ".",
    "-",
    "--",
    "–",
    "—",
    "?",
    "",
)
MISSING = frozenset(text.lower() for text in _USUAL)
MISSING_SPELLINGS = sorted(
    {spelling for text in _USUAL for spelling in (text, text.lower(), text.upper(), text.title())}
)
