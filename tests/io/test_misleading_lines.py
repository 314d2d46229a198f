"""Lines whose ids don't mean what they seem to: used again, left out, or rounded."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from stablegraph.data.errors import InputError, InputWarning
from stablegraph.io.baskets.reader import read_baskets, read_queries
from tests.io.reading import contents, table

pytestmark = pytest.mark.filterwarnings("error")


def till(restart="D", days=70, voided=0.0):
    """Receipts of three lines, whose numbers restart after each period. Trade varies from day to day."""
    random = np.random.default_rng(0)
    dates = pd.Series(pd.date_range("2024-01-01", periods=days).repeat(random.integers(8, 25, days)))
    numbers = dates.groupby(dates.dt.to_period(restart)).cumcount() + 1
    receipts = pd.DataFrame({"basket": numbers.map("R{:04}".format), "day": dates.astype(str)})
    lines = receipts.sample(frac=1 - voided, random_state=0).sort_index()
    lines = lines.loc[lines.index.repeat(3)].reset_index(drop=True)
    return lines.assign(item=random.integers(0, 500, len(lines)))


@pytest.mark.parametrize("dates", [{"time": "day"}, {"env": "day:month"}, {"contrast": "day:2024-02-01"}])
@pytest.mark.parametrize("voided", [0, 0.1])
def test_numbers_that_restart_each_day_are_refused_and_the_remedy_works(dates, voided):
    lines = till(voided=voided).sample(frac=1, random_state=0)
    with pytest.raises(InputError, match=r"restart each day of 'day'.*`basket='basket'` `basket='day'`"):
        read_baskets(lines, **dates)
    assert len(read_baskets(lines, basket=["basket", "day"], **dates)) == len(lines) / 3


def test_an_environment_for_each_day_keeps_receipts_apart():
    assert len(read_baskets(till(), env="day:day", time="day")) == len(till()) / 3


@pytest.mark.parametrize(("restart", "span"), [("W", "week"), ("M", "month")])
def test_numbers_that_restart_less_often_are_refused_too(restart, span):
    with pytest.raises(InputError, match=f"restart each {span} of 'day'"):
        read_baskets(till(restart), time="day")
    assert len(read_baskets(till(restart), basket=["basket", "day"], time="day")) == len(till()) / 3


def test_numbers_that_come_round_are_refused_while_a_column_of_dates_could_tell():
    with pytest.raises(InputError, match=r"come round again.*`time='day'`"):
        read_baskets(till())
    for lines, options in ((till(), {"only_named": True}), (till().drop(columns="day"), {})):
        with pytest.warns(InputWarning, match="come round again"):
            read_baskets(lines, **options)


@pytest.mark.parametrize(("column", "options"), [("store", {}), ("member", {}), ("who", {"customer": "who"})])
def test_numbers_that_come_round_with_other_places_or_people_are_refused(column, options):
    lines = till().rename(columns={"day": column})
    with pytest.raises(InputError, match=f"other values of '{column}'"):
        read_baskets(lines, **options)
    assert len(read_baskets(lines, basket=["basket", column], **options)) == len(lines) / 3


def test_numbers_that_restart_in_each_file_are_refused_and_the_remedies_work(tmp_path):
    lines = till("M")
    for month, part in lines.groupby(lines.day.str[:7]):
        part.to_csv(tmp_path / f"{month}.csv", index=False)
    with pytest.raises(InputError, match=r"restart in each file.*@file"):
        read_baskets(tmp_path)
    with pytest.warns(InputWarning, match=r"restart in each file.*@file"):
        assert len(read_baskets(tmp_path, only_named=True)) == lines.basket.nunique()
    for remedy in ({"basket": ["basket", "@file"]}, {"env": "@file"}, {"env": "day:month"}):
        assert len(read_baskets(tmp_path, **remedy)) == len(lines) / 3


def test_a_table_in_parts_and_in_any_order_is_read_without_a_word(tmp_path):
    lines = till("Y")
    for start in range(0, len(lines), 1000):  # which cuts receipts in two
        lines[start : start + 1000].to_csv(tmp_path / f"{start}.csv", index=False)
    for source in (tmp_path, lines.sort_values(["item", "basket"]), lines.sample(frac=1, random_state=0)):
        assert len(read_baskets(source, time="day")) == len(lines) / 3


def test_a_reviewers_history_is_one_basket():
    random = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 120, 3000), "D")
    reviews = pd.DataFrame({"basket": random.integers(0, 150, 3000), "item": random.integers(0, 99, 3000), "day": days})
    assert len(read_baskets(reviews.sort_values("day"), time="day")) == 150
    assert len(read_baskets(till(), time="day", customer="basket")) == till().basket.nunique()


def test_an_id_on_only_the_first_line_is_refused(tmp_path):
    lines = till("Y")
    sparse = lines.assign(basket=lines.basket.mask(lines.basket.duplicated()))
    sparse[:30].to_csv(tmp_path / "sparse.csv", index=False)
    lines[30:].to_csv(tmp_path / "full.csv", index=False)
    for source in (sparse, pd.concat([sparse, sparse[:1]]), tmp_path):
        with pytest.raises(InputError, match="only on the first line"):
            read_baskets(source)
    with pytest.raises(InputError, match="only on the first line"):
        read_queries(sparse)
    some_lost = lines.assign(basket=lines.basket.mask(lines.index % 7 == 0))
    assert read_baskets(some_lost).account.counts["set aside: no basket"] == some_lost.basket.isna().sum()


def test_a_product_with_no_id_goes_by_its_name():
    rows = table("basket item name", [(1, "T1", "tea"), (1, "", "jam"), (2, "", "tea"), (2, "", "NA"), (2, "H", "")])
    baskets = read_baskets(rows, label="name")
    assert contents(baskets) == [("all", ["T1", "jam"]), ("all", ["H", "T1"])]
    assert "2 lines with a label but no item id" in str(baskets.account)
    with pytest.warns(InputWarning, match=r"60% of the lines have nothing in 'item'.*`label`"):
        read_baskets(rows)


@pytest.mark.parametrize("column", ["basket", "item", "customer"])
@pytest.mark.parametrize(
    "ids",
    [["4.00638E+12", "17"], ["4,00638E+12", "17"], ["4E+12", "17"], ["1.01e+07", "1.02e+07"], np.float32([2e7, 17])],
)
def test_rounded_ids_are_refused(column, ids):
    lines = pa.table({"basket": ["1", "2"], "item": ["a", "b"], "customer": ["x", "y"]} | {column: ids})
    with pytest.raises(InputError, match=f"'{column}' .*(rounded|lost their last digits)"):
        read_baskets(lines, customer="customer")


def test_ids_that_only_look_rounded_are_kept():
    ids = ["1.2e+07", "1.3e+07", "12000001", "12000002", "12E3", "1e+05", "C++"]  # R writes 12000000 as 1.2e+07
    assert read_baskets(pa.table({"basket": [1] * len(ids), "item": ids})).item_ids == tuple(ids)


def test_a_stray_separator_that_would_cost_a_line_its_item_is_refused(saved):
    with pytest.raises(InputError, match="line 3: 4 cells"):
        read_baskets(saved("basket,item,note\n1,tea,\n1,,jam,\n2,tea,\n"))
