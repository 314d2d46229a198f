from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from stablegraph.data.errors import InputError, InputWarning
from stablegraph.io.baskets.reader import read_baskets
from tests.io.reading import contents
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
        assert contents(read_baskets(frame, env="day:month")) == MONTHLY


@pytest.mark.parametrize("source", [{"basket": [1]}, 7, "", [], [pa.table(ORDERS)]])
def test_what_is_no_input_is_refused(source):
    with pytest.raises(InputError, match="path"):
        read_baskets(source)
