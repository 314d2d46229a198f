import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path, PureWindowsPath

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from stablegraph.data.errors import InputError, InputWarning
from stablegraph.io.baskets.reader import read_baskets
from stablegraph.io.formats import inputs
from stablegraph.io.tables.reader import read_table
from tests.io.reading import contents, values
from tests.support import need_module

pytestmark = pytest.mark.filterwarnings("ignore:.*environments:stablegraph.data.errors.InputWarning")

ORDERS = {"basket": [1, 1, 2], "item": ["a", "b", "a"], "day": [date(2024, 1, 2), date(2024, 1, 2), date(2024, 3, 1)]}
MONTHLY = [("2024-01", ["a", "b"]), ("2024-03", ["a"])]


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number + 1, 1, row)
    return path


def test_files_folders_and_globs(saved, tmp_path):
    north, south = saved("basket,item\n1,a\n", "in/north.csv"), saved("item;basket\nb;1\n", "in/south.csv")
    saved("", "in/_SUCCESS")
    for source in ([north, south], [south, north, north], tmp_path / "in", str(tmp_path / "in" / "*.csv")):
        assert contents(read_baskets(source, env="@file")) == [("north", ["a"]), ("south", ["b"])]
    saved("Notes", "in/README.md")
    with pytest.warns(InputWarning, match="README"):
        assert contents(read_baskets(tmp_path / "in")) == [("all", ["a", "b"])]
    with pytest.raises(InputError, match="There is no file"):
        read_baskets(tmp_path / "*.tsv")


def test_files_of_the_same_name_are_different_environments(saved):
    paths = [saved("basket,item\n1,a\n", f"{year}/sales.csv") for year in (2023, 2024)]
    assert read_baskets(paths, env="@file").environments.ids == ("2023/sales.csv", "2024/sales.csv")


def test_parquet_files_and_partitioned_folders(tmp_path):
    pq.write_table(pa.table(ORDERS), tmp_path / "orders [1].parquet")
    assert contents(read_baskets(tmp_path / "orders [1].parquet", env="day:month")) == MONTHLY
    pq.write_to_dataset(pa.table({**ORDERS, "store": ["a/b c", "a/b c", None]}), tmp_path / "parts", ["day", "store"])
    assert contents(read_baskets(tmp_path / "parts", env="day:month")) == MONTHLY
    assert contents(read_baskets(tmp_path / "parts", env="store")) == [("a/b c", ["a", "b"])]


def test_workbooks(tmp_path):
    rows = [["Sales"], [], ["Basket", "Item", "Day"], [1, 4006381333931, datetime(2024, 1, 2, 9)], []]
    rows += [[1, "007", date(2024, 1, 2)], [1, 1.23456789012345e18, date(2024, 1, 2)]]
    expected = [("2024-01", ["007", "1234567890123450000", "4006381333931"])]
    assert contents(read_baskets(workbook(tmp_path / "one.xlsx", Sales=rows, Empty=[]), env="day:month")) == expected
    several = workbook(tmp_path / "two.xlsx", Notes=[["Hello"]], Sales=rows)
    assert contents(read_baskets(several, env="day:month", sheet="sales")) == expected
    for sheet in (None, "Orders"):
        with pytest.raises(InputError, match=r"`sheet`"):
            read_baskets(several, sheet=sheet)


def test_pandas_frames():
    need_module("pandas")
    import pandas as pd

    frame = pd.DataFrame(ORDERS).assign(day=lambda orders: pd.to_datetime(orders.day), junk=[1, "x", {}])
    forms = [
        frame,
        frame.set_index(["basket", "day"]),
        frame.astype({"item": "category", "basket": "Int64"}),
        frame.assign(day=frame.day.dt.to_period("M")),
        frame.assign(day=frame.day.dt.tz_localize("Asia/Tokyo")),
    ]
    for form in forms:
        assert contents(read_baskets(form, env="day:month")) == MONTHLY
    mixed = pd.DataFrame({"basket": 1, "item": [85123, "85123A", 7.0, None, 2**70]})
    assert read_baskets(mixed).items.ids == (str(2**70), "7", "85123", "85123A")


def test_polars_frames():
    need_module("polars")
    import polars as pl

    for frame in (pl.DataFrame(ORDERS), pl.DataFrame(ORDERS).cast({"item": pl.Categorical})):
        frame = frame.with_columns(pl.col("basket").cast(pl.Int128), big=pl.lit(2**100, pl.Int128))
        assert contents(read_baskets(frame, env="day:month")) == MONTHLY


@pytest.mark.parametrize("source", [{"basket": [1]}, 7, "", [], [pa.table(ORDERS)]])
def test_what_is_no_input_is_refused(source):
    with pytest.raises(InputError, match="path"):
        read_baskets(source)


def test_merged_cells_hold_for_their_range_but_a_note_stays_one_cell(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "orders.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B3:D3", "Orders")
        sheet.write_row("B4", ["basket", "item", "store"])
        sheet.write_column("C5", ["a", "b", "c"])
        sheet.merge_range("B5:B6", 1)
        sheet.merge_range("D5:D7", "north")
        sheet.write("B7", 2)
        sheet.merge_range("B9:D9", "Source: the tills")
    assert contents(read_baskets(tmp_path / "orders.xlsx", env="store")) == [("north", ["a", "b"]), ("north", ["c"])]


def test_an_error_cell_is_read_as_in_csv(tmp_path):
    def read(error):
        with xlsxwriter.Workbook(tmp_path / "study.xlsx") as book:
            book.add_worksheet("Empty")
            sheet = book.add_worksheet("R&D")
            for row, cells in enumerate([["a", "b"], [1, 2], [3], [5, 6]], 2):
                sheet.write_row(row, 0, cells)
            sheet.write_formula(4, 1, "=1/0", None, error)
        return read_table(tmp_path / "study.xlsx", {"a": "x", "b": "y"})

    with pytest.raises(InputError, match="column 'b', row 2 below the header: '#DIV/0!'"):
        read("#DIV/0!")
    assert str(values(read("#N/A"))["y"]["b"]) == "[2.0, nan, 6.0]"


def test_a_stray_cell_far_out_is_named_as_the_cause(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["basket", "item"])
        sheet.write("XFD1048576", "x")
    with pytest.raises(InputError, match="stray cell"):
        read_baskets(tmp_path / "far.xlsx")


@pytest.mark.parametrize("kind", [pa.decimal32(9, 2), pa.decimal64(18, 10), pa.decimal128(38, 10)])
def test_decimals_lose_their_scale(kind):
    numbers = pa.array([Decimal(17850), Decimal("1.5"), Decimal(0), None], kind)
    assert read_baskets(pa.table({"basket": [1] * 4, "item": numbers})).items.ids == ("0", "1.5", "17850")
    assert values(read_table(pa.table({"a": numbers[:3], "b": [1] * 3}), {"a": "x", "b": "y"}))["x"]["a"] == [
        17850,
        1.5,
        0,
    ]


def test_a_zone_written_as_an_offset():
    late = pa.array([datetime(2024, 1, 31, 23)], pa.timestamp("s")).cast(pa.timestamp("s", "+09:00"))
    assert read_baskets(pa.table({"basket": [1], "item": ["a"], "at": late}), env="at:day").environments.ids == (
        "2024-02-01",
    )


def test_ranges_and_periods_that_pandas_saved(tmp_path):
    need_module("pandas")
    import pandas as pd

    periods = {
        f: pd.period_range("2023-12-31", periods=2, freq=f) for f in ("Y", "Q", "M", "W", "W-WED", "D", "h", "s")
    }
    pd.DataFrame(periods, pd.RangeIndex(5, 9, 2, name="basket")).to_parquet(tmp_path / "saved.parquet")
    code = (  # in a process without pandas, where Arrow gives a period as a bare count
        "import sys; from stablegraph import read_baskets\n"
        "for item in sys.argv[2:]: read = read_baskets(sys.argv[1], item=item); print(*read.items.ids)\n"
        "print(*read.ids, 'pandas' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "saved.parquet", *periods], text=True)
    assert printed.splitlines() == [*(" ".join(map(str, column)) for column in periods.values()), "5 7 False"]


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "orders.xlsx") as book:
        book.add_worksheet("Orders")
        old = book.add_worksheet("Old")
        old.write_row(0, 0, ["basket", "item"])
        old.write_row(1, 0, [1, "tea"])
        old.very_hidden()
    with pytest.raises(InputError, match="'Old', is hidden"):
        read_baskets(tmp_path / "orders.xlsx")
    assert len(read_baskets(tmp_path / "orders.xlsx", sheet="Old")) == 1


@pytest.mark.parametrize(("number", "shown"), [(-1e15, "dd/mm/yy"), (1e15, "[h]:mm")])
def test_a_date_that_is_out_of_range_is_named_by_its_row(tmp_path, number, shown):
    with xlsxwriter.Workbook(tmp_path / "orders.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A2", ["basket", "item", "day"])
        sheet.write("C4", number, book.add_format({"num_format": shown}))
    with pytest.raises(InputError, match="row 4: a cell has the format of a date"):
        read_baskets(tmp_path / "orders.xlsx")


def test_files_on_different_drives_have_names(monkeypatch):
    monkeypatch.setattr(inputs, "_from_root", PureWindowsPath)
    monkeypatch.setattr(inputs, "PurePath", PureWindowsPath)
    assert inputs.file_names(["C:/in/sales.csv", "D:/in/sales.csv"]) == ["C:/in/sales.csv", "D:/in/sales.csv"]
    assert inputs.file_names(["C:/in/a/sales.csv", "C:/in/b/sales.csv"]) == ["a/sales.csv", "b/sales.csv"]


@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_other_workbooks_give_their_errors_and_merged_ranges(suffix):
    """LibreOffice saved these. Below a title, the first order's number and store are merged over its two lines."""
    path = Path(__file__).parent / f"workbooks/orders.{suffix}"
    baskets = read_baskets(path, env="store", time="day")
    assert contents(baskets) == [("north", ["007", "crème"]), ("south", ["jam"]), ("south", ["jam"])]
    assert set(baskets.times) == {datetime(2024, 1, 31, tzinfo=UTC).timestamp()}
    assert read_baskets(path, quantity="units").account.counts["set aside: no quantity"] == 1
    with pytest.raises(InputError, match="'#DIV/0!' in the column 'ratio'"):
        read_baskets(path, quantity="ratio")
