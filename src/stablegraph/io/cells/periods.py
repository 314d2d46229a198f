"""Dates as the periods that they fall in, named so that text order is time order."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime
from typing import Any

import pyarrow.compute as pc

from stablegraph.data.errors import InputError, listing
from stablegraph.io.cells.dictionary import codes, encode

PERIODS: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: "{:04}-W{:02}".format(*day.isocalendar()),
    "month": lambda day: f"{day.year:04}-{day.month:02}",
    "quarter": lambda day: f"{day.year:04}-Q{(day.month + 2) // 3}",
    "year": lambda day: f"{day.year:04}",
}

_TIME = r"(?i)(T|,?\s+|_|:)\d{1,2}[:h]\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?\s*(Z|[A-Z]{3,4})?\s*([+-]\d\d(:?\d\d)?)?$"
_TIME_FORMAT = re.compile(r"(T|,?\s+|_|:)%[HIT].*$")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+", re.IGNORECASE)
# These are matched once the punctuation has become spaces.
_DAY_FORMATS = (
    "%Y %m %d",
    "%d %m %Y",
    "%m %d %Y",
    "%d %m %y",
    "%m %d %y",
    "%d %b %Y",
    "%d %b %y",
    "%b %d %Y",
    "%Y %b %d",
    "%d%b%Y",
)
_MONTH_FORMATS = ("%Y %m", "%m %Y", "%b %Y")


def name_periods(values: Any, period: str, date_format: str | None, column: str) -> list[str]:
    """The period of each of a column's distinct values, given as Arrow text. One format must fit them all."""
    days = encode(pc.replace_substring_regex(values, _TIME, ""))
    texts = days.dictionary.to_pylist()
    if date_format is None:
        names = _by_only_fitting_format(texts, period, column)
    else:
        parsed = _parse(texts, _TIME_FORMAT.sub("", date_format))
        if len(parsed) < len(texts):
            return _by_given_format(values.to_pylist(), period, date_format, column, len(parsed) and texts[len(parsed)])
        names = [PERIODS[period](day) for day in parsed]
    return [names[code] for code in codes(days).tolist()]


def _parse(texts: Sequence[str], date_format: str) -> list[date]:
    """The dates up to the first that does not fit."""
    days = []
    for text in texts:
        try:
            days.append(datetime.strptime(text, date_format).date())
        except (ValueError, re.error):
            break
    return days


def _by_given_format(texts: list[str], period: str, date_format: str, column: str, misfit: str | int) -> list[str]:
    parsed = _parse(texts, date_format)
    if len(parsed) < len(texts):
        raise InputError(
            f"'{misfit or texts[len(parsed)]}' in the column '{column}' does not fit `date_format='{date_format}'`. "
            "Mend the date or the format: %d is the day, %m the month, %Y the year and %y a two-digit year."
        )
    return [PERIODS[period](day) for day in parsed]


def _plain(text: str) -> str:
    """A date without weekday or punctuation, and with a month's name cut to three letters."""
    text = re.sub(r"^((?:19|20)\d\d)(\d\d)(\d\d)(T?\d{6}Z?)?$", r"\1 \2 \3", _WEEKDAY.sub("", text))
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)
    return re.sub(r"([A-Za-z]{3})[A-Za-z]+", r"\1", re.sub(r"[-/.,\s年月日]+", " ", text)).strip()


def _year_may_lead(texts: list[str]) -> bool:
    """For two-digit years: with dashes, as in ISO, or where the first number varies less than the last."""
    if not all(re.fullmatch(r"\d\d\W\d\d?\W\d\d?", text) for text in texts):
        return False
    return all("-" in text for text in texts) or len({text[:2] for text in texts}) < len({text[-2:] for text in texts})


def _by_only_fitting_format(texts: list[str], period: str, column: str) -> list[str]:
    formats = [*_DAY_FORMATS, *(() if period in ("day", "week") else _MONTH_FORMATS), *(["%Y"] * (period == "year"))]
    if _year_may_lead(texts):
        formats.append("%y %m %d")
    plain = [_plain(text) for text in texts]
    readings = [_parse(plain, date_format) for date_format in formats]
    fitting = [[PERIODS[period](day) for day in days] for days in readings if len(days) == len(texts)]
    if not fitting:
        fitted = max(map(len, readings))
        raise InputError(
            f"'{texts[fitted]}' in the column '{column}' is not a date"
            + (f" written like '{texts[fitted - 1]}'. Mend it, or give" if fitted else " in a known spelling. Give")
            + f" the spelling with `date_format`, such as %d/%m/%Y. To use the values as they are, leave out :{period}."
        )
    for text, *names in zip(texts, *fitting, strict=True):
        if len(set(names)) > 1:
            raise InputError(
                f"The dates in the column '{column}' can be read in several ways: '{text}' may lie in "
                f"{listing(dict.fromkeys(names))}. Settle it with `date_format`, such as {_examples(text)}."
            )
    return fitting[0]


def _examples(text: str) -> str:
    shape = re.fullmatch(r"\d+(\D+)\d+(\D+)(\d+)", text)
    first, second, year = shape.groups() if shape else ("/", "/", "2000")
    ending = second + ("%Y" if len(year) == 4 else "%y")
    year_first = "" if len(year) == 4 else f", or '%y{first}%m{second}%d' for year first"
    return f"'%d{first}%m{ending}' for day first or '%m{first}%d{ending}' for month first{year_first}"
