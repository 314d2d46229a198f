from datetime import UTC, date, datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stablegraph.data.errors import InputError
from stablegraph.io.baskets.reader import read_baskets
from stablegraph.io.cells.dates import PERIODS, name_periods, parse_times
from stablegraph.io.cells.text import text_array


def named(texts, period="day", date_format=None):
    return name_periods(text_array(texts), period, date_format, "when").to_pylist()


@pytest.mark.parametrize("time", ["", " %H:%M", "T%H:%M:%S.%fZ", " %I:%M:%S %p", ", %H:%M:%S +0100", " %H:%M:%S UTC"])
@pytest.mark.parametrize(
    "day",
    ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y"],
)
def test_spellings(day, time):
    moments = [datetime(2011, 3, 4, 23, 30), datetime(2010, 12, 25, 0, 5)]
    assert named([moment.strftime(day + time) for moment in moments]) == ["2011-03-04", "2010-12-25"]
    times = parse_times(text_array([moment.strftime(day + time) for moment in moments]), None, "when")
    expected = [moment if time else moment.replace(hour=0, minute=0) for moment in moments]
    assert times.tolist() == [moment.replace(tzinfo=UTC).timestamp() for moment in expected]


def test_names_of_periods():
    assert [named(["2011-03-04"], period)[0] for period in PERIODS] == [
        "2011-03-04",
        "2011-W09",
        "2011-03",
        "2011-Q1",
        "2011",
    ]
    assert named(["2010-01-01"], "week") == ["2009-W53"]
    assert named(["2011-03", "2011-04"], "quarter") == ["2011-Q1", "2011-Q2"]


@given(st.lists(st.dates(date(1990, 1, 1), date(2060, 1, 1))), st.sampled_from(list(PERIODS)))
def test_text_order_is_time_order(days, period):
    names = named([day.isoformat() for day in sorted(days)], period)
    assert names == sorted(names)


def test_an_order_that_the_column_cannot_settle():
    texts = ["01/02/2024 10:00", "03/04/2024 11:00"]
    with pytest.raises(InputError, match=r"`date_format`.*%d/%m/%Y"):
        named(texts, "month")
    assert named(texts, "month", "%d/%m/%Y") == named(texts, "month", "%d/%m/%Y %H:%M") == ["2024-02", "2024-04"]
    assert named(texts, "month", "%m/%d/%Y") == ["2024-01", "2024-03"]
    assert named(texts, "year") == ["2024", "2024"]


@pytest.mark.parametrize(
    ("texts", "date_format", "culprit"),
    [
        (["13/01/2024", "01/13/2024"], None, "01/13/2024"),
        (["2024-01-05", "soon"], None, "soon"),
        (["2024-02-30"], None, "2024-02-30"),
        (["45292"], None, "45292"),
        (["01/02/2024", "01/13/2024"], "%d/%m/%Y", "01/13/2024"),
        (["01/02/2024"], "dd/mm/yyyy", "01/02/2024"),
    ],
)
def test_one_format_must_fit_the_whole_column(texts, date_format, culprit):
    with pytest.raises(InputError, match=f"'{culprit}'.*`date_format"):
        named(texts, "month", date_format)


@pytest.mark.parametrize(
    ("text", "date_format"),
    [
        ("1709285400", "unix"),
        ("1709285400000", "unix"),
        ("1.7092854E+12", "unix"),
        ("45352.395833333336", "excel"),
        ("45352,395833333336", "excel"),
        ("20240301T093000Z", None),
        ("1/3/24 9.30", "%d/%m/%y %H.%M"),
        ("2024-03-01 09:30:00.000", "unix"),
    ],
)
def test_times(text, date_format):
    assert parse_times(text_array([text]), date_format, "when").tolist() == [1709285400]
    assert named([text], "day", date_format) == ["2024-03-01"]


@pytest.mark.parametrize("texts", ["23/01/01 23/02/01 24/01/01 24/02/01", "22.01.01 23.01.01", "24/01/15 24/02/15"])
def test_two_digit_years_that_may_lead(texts):
    with pytest.raises(InputError, match="year first"):
        named(texts.split(), "month")


@pytest.mark.parametrize("texts", ["05/01/24 17/02/24", "13/01/24 14/01/24 15/01/24", "01/13/24 02/14/24"])
def test_ordinary_two_digit_years(texts):
    assert set(named(texts.split(), "year")) == {"2024"}


@pytest.mark.parametrize(
    ("times", "hours"),
    [
        (["T02:30:00+02:00", "T02:00:00+01:00", " 23:00:00 +0100"], [1.5, 2, 23]),  # the clocks go back
        (["T12:00:00Z", " 08:00:00-05", " 19:00:00 GMT+0530", " 10:00", ""], [7, 8, 8.5, 10, 0]),
        ([" 08:00-10:00", " 14:00-16:00"], [8, 14]),
    ],
)
def test_times_with_different_offsets_are_put_on_one_clock(times, hours):
    texts = [f"2024-10-27{time}" for time in times]
    lines = pa.table({"basket": range(len(texts)), "item": ["a"] * len(texts), "at": texts})
    midnight = datetime(2024, 10, 27, tzinfo=UTC).timestamp()
    assert ((read_baskets(lines, time="at").times - midnight) / 3600).tolist() == hours
