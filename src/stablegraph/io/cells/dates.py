"""Dates as times, and as the periods that they fall in. A date counts as written, whatever its time zone."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stablegraph.data.arrays import Array
from stablegraph.data.errors import InputError, listing
from stablegraph.io.cells.dictionary import DictionaryArray, codes, encode, from_codes, unify
from stablegraph.io.cells.numbers import parse_columns
from stablegraph.io.cells.text import text_array

# The names' text order is their order in time.
PERIODS: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: "{:04}-W{:02}".format(*day.isocalendar()),
    "month": lambda day: f"{day.year:04}-{day.month:02}",
    "quarter": lambda day: f"{day.year:04}-Q{(day.month + 2) // 3}",
    "year": lambda day: f"{day.year:04}",
}

_EPOCH = datetime(1970, 1, 1)
DAY = 86_400
_EXCEL_EPOCH = 25_569  # the serial number of 1 January 1970
_LARGEST_UNIX_SECONDS = 1e11  # the year 5138, or 1973 in milliseconds
_FEW_YEARS = 12
_CLOCK = (
    r"(?i)(?:T|,?\s+|_|:)(?P<hour>\d{1,2})[:h](?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<zone>(?:Z|[A-Z]{3,4})?\s*(?:[+-]\d\d(?::?\d\d)?)?)$"
)
_OFFSET = re.compile(r"(?i)(?:Z|UTC|GMT)|[A-Z]*\s*(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?")
_LEAST_OFFSET = -12 * 3600  # below it lies the end of a slot, as in 14:00-16:00
_COMPACT_CLOCK = r"^((?:19|20)\d{6})T?(\d\d)(\d\d)(\d\d)Z?$"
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


def parse_times(
    values: Any, date_format: str | None, column: str, period: str | None = None, one_clock: bool = False
) -> Array:
    """Seconds since 1970 for a column's distinct values, given as Arrow text. One format must fit them all.

    With a `period`, the time of day is left out, and formats may differ as long as they give the same periods.
    With `one_clock`, times that have different offsets from UTC come in their true order.
    """
    if not len(values):
        return np.zeros(0)
    if date_format in ("unix", "excel") and not _is_iso(values):
        return _from_numbers(values, date_format, column)
    whole = values if date_format else pc.replace_substring_regex(values, _COMPACT_CLOCK, r"\1 \2:\3:\4")
    days = encode(pc.replace_substring_regex(whole, _CLOCK, ""))
    texts = days.dictionary.to_pylist()
    parsed = _parse(texts, _TIME_FORMAT.sub("", date_format or ""))
    if date_format and len(parsed) < len(texts):
        every = _parse(values.to_pylist(), date_format)
        if len(every) == len(values):
            return _seconds(every)
        if parsed or not _is_iso(values):  # the format may be meant for another column, and this one stored as dates
            raise _misfit(texts[len(parsed)] if parsed else values[len(every)].as_py(), date_format, column)
    if len(parsed) < len(texts):
        parsed = _by_only_fitting_format(texts, period, column)
    seconds: Array = _seconds(parsed)[codes(days)]
    return seconds if period else seconds + _time_of_day(whole, one_clock)


def name_periods(values: Any, period: str, date_format: str | None, column: str) -> DictionaryArray:
    """The period of each value."""
    days, day_of = np.unique(parse_times(values, date_format, column, period) // DAY, return_inverse=True)
    names = [PERIODS[period](_EPOCH.date() + timedelta(day)) for day in days.tolist()]
    return unify([from_codes(day_of, text_array(names))])


def time_order(names: Sequence[str]) -> list[int] | None:
    """The order of names that are all dates or periods, if they are and it is beyond doubt."""
    if all(re.fullmatch(r"(199|20[0-3])\d|(19|20)\d\d[-_ ]?[QWHM]\d\d?|Q[1-4][-_ /]?\d{4}", name) for name in names):
        years_first = [sorted(map(int, re.findall(r"\d+", name)), reverse=True) for name in names]
        return sorted(range(len(names)), key=years_first.__getitem__)
    if _is_iso(text_array(names)):
        return sorted(range(len(names)), key=names.__getitem__)
    texts = pc.replace_substring_regex(text_array(names), _CLOCK, "").to_pylist()
    fitting = [days for days in _readings(texts, "month") if len(days) == len(names)]
    orders = {tuple(sorted(range(len(names)), key=days.__getitem__)) for days in fitting}
    return list(orders.pop()) if len(orders) == 1 else None


def _is_iso(values: Any) -> bool:
    return bool(pc.all(pc.match_substring_regex(values, r"^\d{4}-\d\d-\d\d")).as_py())


def _seconds(moments: Sequence[datetime]) -> Array:
    return np.array([(moment.replace(tzinfo=None) - _EPOCH).total_seconds() for moment in moments])


def _from_numbers(values: Any, date_format: str, column: str) -> Array:
    # No serial number has a thousands separator, so a comma is the decimal mark.
    [numbers], _ = parse_columns([pc.replace_substring(values, ",", ".")], examine=False)
    if date_format == "excel":
        seconds = np.round((numbers - _EXCEL_EPOCH) * DAY, 3)
    else:
        seconds = numbers.copy()
        for _ in ("milliseconds", "microseconds", "nanoseconds"):
            seconds[np.abs(seconds) > _LARGEST_UNIX_SECONDS] /= 1000
    if (misfits := ~((seconds >= -_EXCEL_EPOCH * DAY) & (seconds <= _LARGEST_UNIX_SECONDS))).any():
        raise _misfit(values[int(misfits.argmax())].as_py(), date_format, column)
    return np.asarray(seconds)


def _time_of_day(values: Any, one_clock: bool) -> Array:
    hour, minute, second, half, zone = pc.extract_regex(values, _CLOCK).flatten()
    numbers, _ = parse_columns([hour, minute, pc.replace_substring(second, ",", ".")], examine=False)
    hours, minutes, seconds = np.nan_to_num(numbers)
    halves = encode(pc.utf8_lower(half.cast(pa.large_string())))
    start = np.array([{"a": 0, "p": 12}.get(text, -1) for text in halves.dictionary.to_pylist()])[codes(halves)]
    written: Array = np.where(start < 0, hours, hours % 12 + start) * 3600 + minutes * 60 + seconds
    return written - _ahead_of_westernmost(encode(zone)) if one_clock else written


def _ahead_of_westernmost(zones: DictionaryArray) -> Array:
    """In seconds, and 0 with no offset. On that clock, unlike in UTC, an evening's sales stay in their day."""
    offsets = np.array([_offset(zone) for zone in zones.dictionary.to_pylist()])
    least = np.fmin.reduce(offsets)
    ahead = np.nan_to_num(offsets - least) if least >= _LEAST_OFFSET else np.zeros(len(offsets))
    return np.asarray(ahead[codes(zones)])


def _offset(zone: str) -> float:
    """Seconds ahead of UTC. A name such as CST gives none, since it stands for several."""
    if not (found := _OFFSET.fullmatch(zone)):
        return np.nan
    seconds = int(found["hours"] or 0) * 3600 + int(found["minutes"] or 0) * 60
    return -seconds if found["sign"] == "-" else seconds


def _parse(texts: Sequence[str], date_format: str) -> list[datetime]:
    """The dates up to the first that does not fit."""
    days = []
    for text in texts:
        try:
            days.append(datetime.strptime(text, date_format))
        except (ValueError, re.error):
            break
    return days


def _misfit(text: str, date_format: str, column: str) -> InputError:
    return InputError(
        f"'{text}' in the column '{column}' does not fit `date_format='{date_format}'`. Mend the date or the format, "
        "which is unix, excel or a pattern: %d is the day, %m the month, %Y the year and %y a two-digit year."
    )


def _plain(text: str) -> str:
    """A date without weekday or punctuation, and with a month's name cut to three letters."""
    text = re.sub(r"^((?:19|20)\d\d)(\d\d)(\d\d)?$", r"\1 \2 \3", _WEEKDAY.sub("", text))
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)
    return re.sub(r"([A-Za-z]{3})[A-Za-z]+", r"\1", re.sub(r"[-/.,\s年月日]+", " ", text)).strip()


def _year_may_lead(texts: list[str]) -> bool:
    """For two-digit years: with dashes, as in ISO, or where the first number behaves more like a year than a day."""
    if not all(re.fullmatch(r"\d\d\W\d\d?\W\d\d?", text) for text in texts):
        return False
    first, middle, last = map(set, zip(*(map(int, re.split(r"\W", text)) for text in texts), strict=True))
    in_a_run = max(first) - min(first) < len(first) <= _FEW_YEARS and (len(middle) > 1 or last == {1})
    return all("-" in text for text in texts) or len(first) < len(last) or in_a_run


def _readings(texts: list[str], period: str | None) -> list[list[datetime]]:
    """By each format that the period allows, the dates up to the first that does not fit."""
    formats = list(_DAY_FORMATS)
    if period not in ("day", "week"):
        formats += _MONTH_FORMATS
    if period == "year":
        formats.append("%Y")
    if _year_may_lead(texts):
        formats.append("%y %m %d")
    plain = [_plain(text) for text in texts]
    return [_parse(plain, date_format) for date_format in formats]


def _by_only_fitting_format(texts: list[str], period: str | None, column: str) -> list[datetime]:
    readings = _readings(texts, period)
    fitting = [days for days in readings if len(days) == len(texts)]
    if not fitting:
        fitted = max(map(len, readings))
        if not fitted and re.fullmatch(r"\d+([.,]\d+)?", texts[0]):
            remedy = (
                ". For seconds since 1970 give `date_format='unix'`, and for a spreadsheet's days since 1900 "
                "`date_format='excel'`. Stata, SAS and R count from other years: give the column a date format there."
            )
        else:
            like = f" written like '{texts[fitted - 1]}'. Mend it, or give" if fitted else " in a known spelling. Give"
            remedy = f"{like} the spelling with `date_format`, such as %d/%m/%Y."
        as_they_are = f" To use the values as they are, leave out :{period}." if period else ""
        raise InputError(f"'{texts[fitted]}' in the column '{column}' is not a date{remedy}{as_they_are}")
    for text, *days in zip(texts, *fitting, strict=True):
        if len(names := dict.fromkeys(PERIODS[period or "day"](day.date()) for day in days)) > 1:
            raise InputError(
                f"The dates in the column '{column}' can be read in several ways: '{text}' may lie in "
                f"{listing(names)}. Settle it with `date_format`, such as {_examples(text)}."
            )
    return fitting[0]


def _examples(text: str) -> str:
    shape = re.fullmatch(r"\d+(\D+)\d+(\D+)(\d+)", text)
    first, second, year = shape.groups() if shape else ("/", "/", "2000")
    ending = second + ("%Y" if len(year) == 4 else "%y")
    year_first = "" if len(year) == 4 else f", or '%y{first}%m{second}%d' for year first"
    return f"'%d{first}%m{ending}' for day first or '%m{first}%d{ending}' for month first{year_first}"
