"""Tables in the shapes that labs and statistics programs give them."""

import gzip

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_equal

from stablegraph.data.errors import InputError, InputWarning
from stablegraph.io.baskets.reader import read_baskets
from stablegraph.io.tables.reader import read_table
from tests.io.reading import contents, values

pytestmark = pytest.mark.filterwarnings("ignore:.*nvironments:stablegraph.data.errors.InputWarning")

NAN = float("nan")
LIPIDS = "sample,m\ns3,30\ns1,10\ns2,20\n"
GENES = {"g1": [1, 3, 5], "g2": [2, 4, 6]}
LONG = "level,sample,plate,assay\n5,s3,A,g1\n1,s1,A,g1\n3,s2,B,g1\n2,s1,A,g2\n4,s2,B,g2\n6,s3,A,g2\n"
MAXQUANT = (
    "Protein IDs,Peptides,Intensity,Intensity s1,Intensity s2,Intensity s3,LFQ intensity s1,LFQ intensity s2,"
    "LFQ intensity s3,Reverse\ng1,4,27,9,9,9,1,3,5,\ng2,7,24,8,8,8,2,4,6,+\n"
)
SERIES = (
    b'!Series_title\t"37 \xb0C"\n'
    + b'!Sample_title\t"a"\t"b"\t"c"\n' * 300
    + b'!series_matrix_table_begin\n"ID_REF"\t"s1"\t"s2"\t"s3"\n'
    + b'"g1"\t1\t3\t5\n"g2"\t2\t4\t6\n!series_matrix_table_end\n'
)


@pytest.fixture
def read(saved):
    """The given table, as the group `genes`, joined to one of lipids."""
    return lambda content, *groups, **options: read_table(
        [saved(content, "genes.csv"), saved(LIPIDS, "lipids.csv")], *groups, **{"id": "sample", **options}
    )


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("Title\nGroup,g1,g2\ns1,1,2\ns2,3,4\ns3,5,6\n", {"id": ["Group", "sample"]}),
        ("Sorted by,sample\nsample,g1,g2\ns1,1,2\ns2,3,4\ns3,5,6\n", {}),
        (LONG, {"long": "assay,level"}),
        ("Olink export\n" + LONG + "1,s1,B,g1\n,s2,B,g2\n", {"long": ("Assay", "Level")}),
        (MAXQUANT, {"samples": "LFQ intensity {}"}),
        ("sample,s1.bam,s2.bam,s3.bam\ng1,1,3,5\ng2,2,4,6\n", {"samples": ["LFQ {}", "{}.bam"]}),
        (
            "# featureCounts\nGeneid,Chr,a/s1/s1.bam,a/s2/s2.bam,a/s3/s3.bam\ng1,X,1,3,5\ng2,X,2,4,6\n",
            {"samples": "a/{}/{}.bam"},
        ),
        (",gene,n s1,n s2,n s3\n0,g1,1,3,5\n1,g2,2,4,6\n", {"samples": "n {}"}),
        (SERIES, {}),
        (gzip.compress(SERIES.replace(b"\n", b"\r\n")), {}),
    ],
    ids=lambda value: "",
)
@pytest.mark.filterwarnings("error")
def test_each_shape_gives_the_same_table(read, content, options):
    assert values(read(content, **options)) == {"genes": GENES, "lipids": {"m": [10, 20, 30]}}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (MAXQUANT, {}, r"Add `samples='Intensity {}'` or `samples='LFQ intensity {}'`\.$"),
        (",s1_db1.tsv,s2_db1.tsv,s3_db1.tsv\ng1,1,3,5\n", {}, r"Add `samples='{}_db1.tsv'`\.$"),
        (MAXQUANT, {"samples": "iBAQ {}"}, "No table has the columns of `samples`"),
        (MAXQUANT, {"samples": "LFQ"}, "needs {} where the id stands"),
        ("Group,g1\ns1,1\n", {}, "give `id` each of them"),
        (LONG, {}, "`long='VARIABLE,VALUE'`"),
        (LONG, {"long": "assay"}, "two columns"),
        (LONG, {"long": "assay,npx"}, "No table has the columns of `long`"),
        (LONG, {"long": "level,assay"}, "names first"),
        (LONG, {"long": "assay,level", "id": None}, "needs `id`"),
        (LONG + "7,s2,A,g2\n", {"long": "assay,level"}, "two values of 'g2' for the sample 's2': 4 and 7"),
        (LONG.replace("4,", "<LOD,"), {"long": "assay,level"}, "column 'g2', id 's2': '<LOD'"),
        (SERIES[:-30], {}, "cut short"),
        (SERIES.replace(b'"g1"\t1\t3\t5\n"g2"\t2\t4\t6\n', b""), {}, "supplementary files"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_shape_that_needs_an_option_says_which(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_a_long_table_may_lack_a_value_and_repeat_its_controls(read):
    content = LONG.replace("4,s2,B,g2\n", "1,control,A,g1\n2,control,B,g1\n")
    with pytest.warns(InputWarning, match="lacks: 'control'"):
        assert_equal(values(read(content, long="assay,level"))["genes"], {"g1": [1, 3, 5], "g2": [2, NAN, 6]})


def test_variables_spelled_alike_in_a_long_table_are_pointed_out(read):
    with pytest.warns(InputWarning, match="almost alike: 'G1', 'g1'"):
        read(LONG.replace("s2,B,g1", "s2,B,G1"), long="assay,level")


@pytest.mark.parametrize("groups", [(), ({"g": "genes", "g (2)": "genes", "m": "lipids"},)])
def test_rows_with_one_symbol_are_numbered(read, groups):
    with pytest.warns(InputWarning, match=r"several rows named 'g'.*'g \(3\)'"):
        table = read("symbol,s1,s2,s3\ng,1,3,5\ng,2,4,6\ng (2),0,0,1\n", *groups)
    assert values(table)["genes"] == {"g": [1, 3, 5], "g (3)": [2, 4, 6], "g (2)": [0, 0, 1]}


@pytest.mark.parametrize("header", [",bmi\n", '"bmi"\n', "Weights\n\n,bmi\n", ",Weights\nsample,bmi\n"])
def test_a_table_of_one_variable(read, header):
    assert values(read(f"{header}s1,21.5\ns2,22\ns3,23\n"))["genes"] == {"bmi": [21.5, 22, 23]}
    assert read(f"{header}s1,low\ns2,high\ns3,low\n").groups["genes"][0].name == "bmi"


def test_a_table_of_one_variable_that_starts_with_no_value(read):
    for nothing in ("", "n/a"):
        assert_equal(values(read(f",bmi\ns1,{nothing}\ns2,22\ns3,23\n"))["genes"], {"bmi": [NAN, 22, 23]})


@pytest.mark.parametrize(
    "write",
    [
        lambda frame: frame.corr().round(2).to_csv(),
        lambda frame: frame.cov().to_csv(index=False),
        lambda frame: frame.corr().where(np.tri(6, dtype=bool)).to_csv(),
        lambda frame: pd.concat([frame.describe(), frame.corr()]).to_csv(index_label="variable"),
    ],
)
def test_a_correlation_matrix_is_refused_and_a_square_table_is_not(saved, write):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 6)), columns=list("abcdef"))
    groups = {"left": list("abc"), "right": list("def")}
    with pytest.raises(InputError, match="is a correlation matrix"):
        read_table(saved(write(frame)), groups)
    assert len(read_table(saved(frame.to_csv()), groups)) == 6


def test_numbered_plates_are_categories_unless_called_numbers(recwarn):
    row = np.arange(200)
    frame = pd.DataFrame(
        {"a": row, "b": -row, "plate": row % 8 + 1.0, "run": row % 40, "age": 20 + row % 50, "sex": row % 2}
    )
    frame.loc[0, "plate"] = NAN
    read = read_table(frame, {"a": "left", "b": "right"}, adjust=["plate", "run", "age", "sex"])
    assert [len(column.levels or ()) for column in read.covariates] == [8, 40, 0, 0]
    assert "`adjust='plate:number'`" in str(read.account)
    slope, ages = read_table(frame, {"a": "left", "b": "right"}, adjust=["plate:number", "age:category"]).covariates
    assert slope.levels is None
    assert len(ages.levels) == 50
    [plate] = read_table(frame, {"a": "left", "b": "right"}, adjust="Plate:category", missing=8).covariates
    assert plate.levels == tuple("1234567")
    assert_equal(plate.values[:9], [NAN, 1, 2, 3, 4, 5, 6, NAN, 0])
    assert not recwarn


SURVEY = pd.DataFrame({"sample": ["s1", "s2", "s3"], "mood": [3, 1, 9], "region": [1, 2, 3], "site": [2, 1, 2]})
ANSWERS = {
    "mood": {1: "never", 2: "sometimes", 3: "often", 9: "refused"},
    "region": {1: "south", 2: "north", 3: "east"},
    "site": {1: "York", 2: "Bath"},
}


def test_an_spss_file_with_its_labels_and_missing_codes(read, tmp_path):
    pyreadstat.write_sav(
        SURVEY,
        tmp_path / "wave.sav",
        column_labels={"mood": "Feeling low"},
        variable_value_labels=ANSWERS,
        missing_ranges={"mood": [9]},
        variable_measure={"region": "nominal", "site": "nominal", "mood": "ordinal"},
    )
    table = read((tmp_path / "wave.sav").read_bytes(), env="site")
    assert_equal(values(table)["genes"], {"mood": [3, 1, NAN], "region": [2, 1, 0]})
    assert table.groups["genes"][1].levels == ("east", "north", "south")
    assert (table.environments, table.labels) == (("Bath", "York"), {"mood": "Feeling low"})
    assert "calls them nominal: 'region'" in str(table.account)
    assert read((tmp_path / "wave.sav").read_bytes(), labels={"mood": "Low"}).labels == {"mood": "Low"}


@pytest.mark.parametrize("version", [114, 118])
def test_a_stata_file_with_a_missing_code_named_by_its_label(read, tmp_path, version):
    SURVEY.to_stata(tmp_path / "wave.dta", write_index=False, version=version, value_labels=ANSWERS)
    table = read((tmp_path / "wave.dta").read_bytes(), missing="refused", adjust="site")
    assert_equal(values(table)["genes"], {"mood": [3, 1, NAN], "region": [1, 2, 3]})
    assert table.covariates[0].levels == ("Bath", "York")
    baskets = read_baskets(tmp_path / "wave.dta", basket="site", item="region")
    assert contents(baskets) == [("all", ["east", "south"]), ("all", ["north"])]
    with pytest.raises(InputError, match="can't be read as a file of Stata"):
        read((tmp_path / "wave.dta").read_bytes()[:200])


def test_one_table_is_a_group_where_links_inside_it_are_sought(saved):
    assert values(read_table(saved(LIPIDS, "lipids.csv"), id="sample", within=True)) == {"lipids": {"m": [10, 20, 30]}}
    assert values(read_table(pd.DataFrame(GENES), within=True)) == {"all": GENES}
