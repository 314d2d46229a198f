import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal, assert_equal

from stablegraph.data import limits
from stablegraph.data.errors import InputError, InputWarning
from stablegraph.io.tables.reader import read_table
from tests.io.reading import csv_text, table, values
from tests.support import need_module, shared

pytestmark = pytest.mark.filterwarnings("ignore:.*environments:stablegraph.data.errors.InputWarning")

NAN = float("nan")
GROUPS = {"a": "left", "b": "right"}
GENES = "sample,g1,g2\ns1,1,2\ns2,3,4\ns3,5,6\n"
LIPIDS = "sample,m1,m2\ns3,50,60\ns1,10,20\ns2,30,40\n"
JOINED = {"genes": {"g1": [1, 3, 5], "g2": [2, 4, 6]}, "lipids": {"m1": [10, 30, 50], "m2": [20, 40, 60]}}


@pytest.fixture
def column(saved):
    """Read the given cells as the column `a` of a file, beside `b`."""

    def column(cells, beside="1"):
        path = saved(csv_text([("a", "b"), *((cell, beside) for cell in cells)], delimiter=";"))
        return read_table(path, GROUPS).groups["left"][0]

    return column


@pytest.mark.parametrize(
    ("cells", "beside", "expected"),
    [
        (["1.5", "-2e3", " 7 ", "+.5", "0"], "1", [1.5, -2000, 7, 0.5, 0]),
        (["1", "", "NA", "n/a", "#N/A", "NaN", "null", "None", ".", "-", "?", " "], "1", [1] + [NAN] * 11),
        (["0,5", "1,234", "1.234,5", "−2", "1,5E-3", "1 234"], "1", [0.5, 1.234, 1234.5, -2, 0.0015, 1234]),
        (["0.5", "1,234", "1,234,567", "1'234.5"], "1", [0.5, 1234, 1234567, 1234.5]),
        (["1,234", "2"], "0,5", [1.234, 2]),
        (["1,234", "2"], "0.5", [1234, 2]),
        (["1.234", "1.000", "2"], "0,5", [1234, 1000, 2]),
        (["1.234", "2"], "1", [1.234, 2]),
        (["1.234", "0.5"], "0,5", [1.234, 0.5]),
        (["12.5%", "$3", "4 €"], "1", [12.5, 3, 4]),
    ],
)
def test_numbers(column, cells, beside, expected):
    read = column(cells, beside)
    assert read.levels is None
    assert_array_equal(read.values, expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "<LOD"], "row 3 below the header: '<LOD'"),
        (["<0.5", "<LOD", "2"], "row 1 below the header: '<0.5'"),
        (["1", "inf", "2"], "'inf'"),
        (["1", "1e999"], "'1e999'"),
        (["1", "#DIV/0!", "2"], "#DIV/0!"),
        (["1-", "2.5-", "(3)", "4"], "'1-'"),
        ([f"{n} kg" for n in range(30)], "units"),
        (["1,234", "2"], "'1,234' may have three decimals"),
        (["0,5", "0.25", "0,75"], "'0.25' has another decimal mark"),
        ([f"{n}.5 kg" for n in range(20)], "units"),
    ],
)
def test_a_doubtful_cell_is_named(column, cells, message):
    with pytest.raises(InputError, match=f"column 'a', .*{message}"):
        column(cells)


def test_text_columns(column):
    read = column(["yes", "None", "NA", "", " yes", "1"])
    assert read.levels == ("1", "None", "yes")
    assert_array_equal(read.values, [2, 1, NAN, NAN, 2, 0])


@given(st.lists(st.floats(allow_infinity=False), min_size=1), st.sampled_from(".,"))
def test_any_number_is_read_back_exactly(numbers, mark):
    rows = [(repr(number).replace(".", mark), f"0{mark}5") for number in numbers]
    assert_array_equal(read_table(table("a b", rows), GROUPS).groups["left"][0].values, numbers)


def test_the_notation_is_settled_across_batches(column, monkeypatch):
    monkeypatch.setattr("stablegraph.io.formats.delimited._BLOCK_BYTES", 4 * 2048)
    assert column(["1.000"] * 5000 + ["0,5"]).values.tolist() == [1000] * 5000 + [0.5]


@pytest.mark.parametrize(
    "lipids",
    [
        LIPIDS,
        "Lipids by sample\n\n" + LIPIDS.replace("sample", " Sample") + ",,\n",
        LIPIDS.replace("sample", ""),
        LIPIDS.replace("sample,", "").replace(",", "\t"),
        "m1,sample,m2,\n50,s3,60,\n10,s1,20,\n30,s2,40,\n",
        ",sample,m1,m2\n0,s3,50,60\n1,s1,10,20\n2,s2,30,40\n",
        *(f"{corner}s2,s3,s1\nm1,30,50,10\nm2,40,60,20\n" for corner in ("lipid,", "sample,", ",")),
        "s2\ts3\ts1\nm1\t30\t50\t10\nm2\t40\t60\t20\n",
        "Lipids;;;\nlipid;s2;s3;s1\nm1;30,0;50;10\n;;;\nm2;40;60;20\n",
    ],
)
def test_tables_join_in_any_form_and_order(saved, lipids):
    paths = [saved(GENES, "genes.csv"), saved(lipids, "lipids.csv")]
    for order in (paths, paths[::-1]):
        read = read_table(order, id="sample")
        assert values(read) == JOINED
        assert any("transposed" in note for note in read.account.notes) == ("s2" in lipids.split("m1")[0])


def test_every_table_may_be_transposed(saved):
    genes, lipids = "gene,s1,s2,s3\ng1,1,3,5\ng2,2,4,6\n", ",s2,s3,s1\nm1,30,50,10\nm2,40,60,20\n"
    assert values(read_table([saved(genes, "genes.csv"), saved(lipids, "lipids.csv")], id="sample")) == JOINED
    alone = read_table(saved(genes), {"g1": "left", "g2": "right"})
    assert values(alone) == {"left": {"g1": [1, 3, 5]}, "right": {"g2": [2, 4, 6]}}


def test_a_row_of_totals_is_no_sample(saved):
    paths = [saved(GENES + "Total,9,12\n", "genes.csv"), saved(LIPIDS + ",,\nTotal,90,120\n,,\n", "lipids.csv")]
    with pytest.warns(InputWarning, match="'Total'"):
        assert values(read_table(paths, id="sample")) == JOINED
    with pytest.warns(InputWarning, match="'Total'"):
        assert len(read_table(paths[0], {"g1": "x", "g2": "y"})) == 3


def test_joining_on_row_numbers_is_pointed_out(saved):
    paths = [saved("sample,a\n2,5\n1,6\n", "x.csv"), saved(",Sample ID,b\n1,2,7\n2,1,8\n", "y.csv")]
    with pytest.warns(InputWarning, match="joined on its row names"):
        read_table(paths, id="sample")


def test_unmatched_ids_are_named(saved):
    paths = [saved(GENES + "s4,oops,0\n,1,1\n", "genes.csv"), saved(LIPIDS + "S4,0,0\n", "lipids.csv")]
    with pytest.warns(InputWarning) as caught:
        read = read_table(paths, id="sample")
    assert values(read) == JOINED
    assert all(any(word in str(warning.message) for warning in caught) for word in ("'s4'", "'S4'", "no id"))
    assert list(read.account.counts.values())[:4] == [6, 1, 2, 3]


@pytest.mark.parametrize(
    ("lipids", "id", "message"),
    [
        (LIPIDS + "s1,0,0\n", "sample", "same id more than once: 's1'"),
        (LIPIDS.replace("\ns", "\nS"), "sample", "No id occurs in every table"),
        (LIPIDS.replace("m2", "m1"), "sample", "several variables named 'm1'"),
        (LIPIDS.replace("m2", ""), "sample", "has no name"),
        (LIPIDS.replace("sample", "mouse"), "sample", "no column 'sample'"),
        (LIPIDS.replace("30", "high"), "sample", "column 'm1', id 's2': 'high'"),
        ("sample,m1\n", "sample", "no row with an id"),
        (LIPIDS, None, "need `id`"),
    ],
)
def test_joins_that_are_refused(saved, lipids, id, message):
    with pytest.raises(InputError, match=message):
        read_table([saved(GENES, "genes.csv"), saved(lipids, "lipids.csv")], id=id)


def test_a_name_in_two_groups_takes_the_group_as_prefix(saved):
    paths = [saved(GENES, "liver.csv"), saved(GENES, "blood.csv")]
    assert list(values(read_table(paths, id="sample"))["blood"]) == ["blood:g1", "blood:g2"]
    chosen = values(read_table(paths, {"x": ["liver:g1"], "blood": ["g1", "g2"]}, id="sample"))
    assert {group: list(names) for group, names in chosen.items()} == {"x": ["x:g1"], "blood": ["blood:g1", "g2"]}
    with pytest.raises(InputError, match="liver:g1"):
        read_table(paths, {"g1": "x", "g2": "y"}, id="sample")


def test_covariates_supply_environments_and_adjustments(saved):
    paths = [saved(GENES, "genes.csv"), saved(LIPIDS, "lipids.csv")]
    covariates = saved("sample,day,age,other\ns2,,40,x\ns3,13/01/2024,NA,x\ns1,01/02/2024,30,x\n")
    with pytest.warns(InputWarning, match="1 row with no value in 'day'"):
        read = read_table(paths, id="sample", covariates=covariates, env="day:month", adjust=["age"])
    assert values(read)["genes"] == {"g1": [1, 5], "g2": [2, 6]}
    assert (read.environments, read.environment_of.tolist()) == (("2024-01", "2024-02"), [1, 0])
    assert_array_equal(read.covariates[0].values, [30, NAN])


def test_an_environment_called_na_is_kept_and_pointed_out(saved):
    with pytest.warns(InputWarning, match="'NA' in 'region'"):
        assert read_table(saved("a,b,region\n1,2,NA\n3,4,EU\n"), GROUPS, env="region").environments == ("EU", "NA")


def test_an_environment_in_two_tables_must_agree():
    def read(site):
        left, right = table("id site a", [(1, "x", 1), (2, "y", 2)]), table("id site b", [(1, "x", 3), (2, site, 4)])
        return read_table({"left": left, "right": right}, id="id", env="site")

    assert values(read("y")) == {"left": {"a": [1, 2]}, "right": {"b": [3, 4]}}
    with pytest.raises(InputError, match="id '2': 'y' differs"):
        read("z")


@pytest.mark.parametrize(
    "groups",
    [
        "variable,group\na,left\nb,right\n",
        "Scales\r\n\r\nGroup; Variable ;note\r\nleft;A;x\r\n;;\r\nright;b;\r\nright;b;\r\n",
        GROUPS,
        {"left": ["a"], "right": ("b",)},
        table("variable group", GROUPS.items()),
    ],
)
def test_forms_of_groups(saved, groups):
    path = saved("Survey;;\nname;a;b\nx;1;2\n;;\ny;3;\n")
    read = read_table(path, saved(groups, "groups.csv") if isinstance(groups, str) else groups)
    assert_equal(values(read), {"left": {"a": [1, 3]}, "right": {"b": [2, NAN]}})


def test_troubles_with_groups(saved, monkeypatch):
    path = saved("a,b,c,c\n1,2,3,4\n")
    with pytest.warns(InputWarning, match="no table has: 'z'"):
        read_table(path, {**GROUPS, "z": "left"})
    with pytest.warns(InputWarning, match="'Left', 'left'"):
        read_table(path, {"a": "left", "b": "Left"})
    for groups, message in [
        (None, "needs `groups`"),
        ({"x": ["a", "b"]}, "two groups or more"),
        ({"x": ["a"], "y": ["a", "b"]}, "'a' is in two groups"),
        ({"x": ["a"], "y": ["c"]}, "2 columns named 'c'"),
        ({"p": "x", "q": "y"}, "has 'a', 'b'"),
        (saved("a,left\nb,right\n", "groups.csv"), "header variable,group"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(path, groups)
    monkeypatch.setattr(limits, "VARIABLES", 1)
    with pytest.raises(InputError, match="limit is 1"):
        read_table(path, GROUPS)


def test_typed_columns(tmp_path):
    frame = pa.table({"a": [1, None, 3], "b": [True, False, None], "c": [1.234, NAN, 2], "d": ["0,5", "1", None]})
    pq.write_table(frame, tmp_path / "t.parquet")
    for source in (frame, tmp_path / "t.parquet"):
        read = values(read_table(source, {"x": ["a", "b"], "y": ["c", "d"]}))
        assert_equal(read["x"], {"a": [1, NAN, 3], "b": [1, 0, NAN]})
        assert_equal(read["y"], {"c": [1.234, NAN, 2], "d": [0.5, 1, NAN]})


def test_pandas_frames_join_on_their_index(saved):
    need_module("pandas")
    import pandas as pd

    genes, lipids = (pd.read_csv(saved(text), index_col=0) for text in (GENES, LIPIDS))
    for left, right, id in [
        (genes, lipids, "sample"),
        (genes, lipids.T, "sample"),
        (genes, lipids, None),
        (genes.rename_axis(None), lipids.rename_axis(None), None),
        (genes.reset_index(drop=True), lipids.sort_index().reset_index(drop=True), None),
        (genes.set_axis([2, 4, 9]), lipids.set_axis([9, 2, 4]), None),
    ]:
        assert values(read_table({"genes": left, "lipids": right}, id=id)) == JOINED


def test_a_very_wide_table(saved):
    numbers = np.random.default_rng(0).normal(size=(3, 5000))
    names = [f"v{at}" for at in range(5000)]
    read = read_table(saved(csv_text([names, *numbers.tolist()])), {"x": names[:10], "y": names[10:]})
    assert_array_equal(np.column_stack([c.values for group in read.groups.values() for c in group]), numbers)


def test_real_tables():
    gut = shared("gut")
    need_module("pandas")
    import pandas as pd

    read = read_table([gut / "genera.csv", gut / "metabolites.tsv"], id="sample")
    expected = pd.read_csv(gut / "metabolites.tsv", sep="\t", index_col=0).T.sort_index()
    assert [column.name for column in read.groups["metabolites"]] == list(expected.columns.str.strip())
    np.testing.assert_allclose(np.column_stack([column.values for column in read.groups["metabolites"]]), expected)
