import gzip
import pickle
import random
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stablegraph.data import limits
from stablegraph.data.errors import InputError, InputWarning
from stablegraph.io.baskets.reader import read_baskets, read_queries
from stablegraph.io.formats import delimited
from tests.io.reading import contents

PLAIN = "basket,item\n1,crème\n1,green tea\n2,jam\n"
CLEAN = [("all", ["crème", "green tea"]), ("all", ["jam"])]
FORMS = {
    "semicolons": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "double colons": PLAIN.replace(",", "::"),
    "bars": PLAIN.replace(",", "|"),
    "byte-order mark": "\ufeff" + PLAIN.replace("basket", '"basket"'),
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "CR CR LF": PLAIN.replace("\n", "\r\r\n"),
    "mixed line endings": PLAIN.replace("\n", "\r\n", 2),
    "no last line ending": PLAIN.rstrip(),
    "spaces around cells": ' Basket , ITEM \n 1 , crème \n1, "green tea"\n2,jam\n',
    "titles": "Export of basket and item\n\nQ1, 2024\n" + PLAIN,
    "a title that names the columns": "Group by,basket,item\n" + PLAIN.replace("\n", ",1\n"),
    "such a title among others": "Sort by,item,basket\nNorth store\n\n" + PLAIN,
    "title over two lines": '"Sales\nreport",\n\n' + PLAIN,
    "title with a quote": 'Sales of 12" trays\n' + PLAIN,
    "Excel's hint": "sep=;\n" + PLAIN.replace(",", ";"),
    "empty rows": PLAIN.replace("\n", "\n\n,\n  \n,,,\n"),
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "trailing separators in the rows": "basket,item\n1,crème,\n1,green tea,\n2,jam,\n",
    "trailing separators in the header": PLAIN.replace("item", "item,,"),
    "write.csv": '"","basket","item"\n"1",1,"crème"\n"2",1,"green tea"\n"3",2,"jam"\n',
    "row names without a title": "basket,item\n0,1,crème\n1,1,green tea\n2,2,jam\n",
    "write.table": '"basket" "item"\n"1" 1 "crème"\n"2" 1 "green tea"\n"3" 2 "jam"\n',
    "aligned with spaces": 'basket  item\n     1  crème\n     1  "green tea" \n     2  jam\n',
    "padded with spaces": 'basket item \n1  crème\n1 "green tea" \n2  jam\n',
    "empty cells after a line break": 'basket,to,item\n1,"a\nb",crème,,\n1,,green tea\n2,,jam\n',
    "a spare comma after an id": PLAIN.replace("tea", "tea,"),
    "a spare tab": "basket\titem\tnote\n1\tcrème\t\n1\tgreen tea\ta\t\n2\tjam\t\n",
    "spare commas at the top": "basket,item,n,\n1,crème,1,\n1,green tea,1,\n" + "2,jam,1\n" * 4,
    "a wrapped header cell": 'basket,item,"Unit\nprice"\r\n1,crème,2\r\n1,green tea,3\r\n2,jam,4\r\n',
    "title with a quoted word": 'Sales, "North" store\n' + PLAIN,
    "decimal commas": "basket;item;price\n1;crème;1,5\n1;green tea;2,5\n2;jam;3,5\n",
    "line breaks in a cell": 'basket,item,to\n1,crème,"1 Hill St, Flat 2\nLeeds, UK"\n1,green tea,\n2,jam,"a\nb"\n',
    "gzip": gzip.compress(PLAIN.encode()),
}


@pytest.mark.filterwarnings("ignore:.*read as one row")
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(saved, form):
    assert contents(read_baskets(saved(FORMS[form]))) == CLEAN


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_another_encoding_must_be_named(saved, encoding, pack):
    path = saved(pack(PLAIN.encode(encoding)))
    with pytest.raises(InputError, match=rf"`encoding`.* {encoding}\."):
        read_baskets(path)
    assert contents(read_baskets(path, encoding=encoding)) == CLEAN


LONG = "Title\n\nbasket,item,note\n" + '1,a,"two\nlines"\n' + "1,a,\n" * 30_000  # the next line is 30,006


@pytest.mark.parametrize(
    "broken",
    ["2,b\n", "2,b,c,d\n", '2,"b,c\n', '2,b,"c\n', '2,"big tray,\n3,c,x\n4,12",\n', '2,"b,\n3,c",\n', '2,"b"c,\n'],
)
def test_a_broken_line_is_named_by_its_number(saved, broken):
    with pytest.raises(InputError, match="line 30006:"):
        read_baskets(saved(LONG + broken + "5,e,\n"))


def test_a_cell_after_the_spare_separator_is_refused(saved):
    with pytest.raises(InputError, match="line 302: 3 cells"):
        read_baskets(saved("basket,item\n" + "1,a,\n" * 300 + "2,b,c\n"))


@pytest.mark.parametrize("mark", ",;")
@pytest.mark.parametrize(
    "text",
    [
        "basket,item,note\n1,jam,x\n1,tea, green,\n2,jam,y\n",
        "basket,item,note,\n1,jam,x\n1,tea, green,\n2,jam,y\n",
        "basket,item,note,\n1,jam,x,\n1,tea, green,,\n2,jam,y,\n",
        "basket,item,\n1,jam\n1,tea, green\n2,jam\n",
    ],
)
def test_a_stray_separator_does_not_pass_for_a_spare_one(saved, text, mark):
    with pytest.raises(InputError, match=r"line 3: . cells .* needs quotes"):
        read_baskets(saved(text.replace(",", mark)))


def test_unquoted_decimal_commas_are_not_taken_for_row_names(saved):
    with pytest.raises(InputError, match=r"row names.*decimal commas"):
        read_baskets(saved("basket,item,price\n1,tea,5,50\n2,jam,6,20\n"))


def test_a_late_quote_or_a_late_oddity_loses_no_line(saved):
    baskets = read_baskets(saved(LONG + '2,"b, c",\n2,12" tray,\r\n'))
    assert contents(baskets) == [("all", ["a"]), ("all", ['12" tray', "b, c"])]
    assert baskets.account.counts["lines read"] == 30_003


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "is empty"),
        (b'"Sales\n' + PLAIN.encode(), {}, "line 1: a quote"),
        (b'Sales\nbasket,item,"note\n1,a,\n2,b,12"\n3,c,\n', {}, "line 2: a quote"),
        (LONG.encode() + b"2,cr\xe8me,\n", {}, "`encoding`"),
        (gzip.compress(LONG.encode())[:-20], {}, "cut short"),
        (gzip.compress(LONG.encode())[:-8] + bytes(8), {}, "damaged"),
        (b"BZh91AY&SY", {}, "cut short"),
        (b"PK\x03\x04 and no more", {}, "cut short"),
        (b"7z\xbc\xaf", {}, "7-Zip"),
        (b"PAR1 and no more", {}, "Parquet"),
        (b"Group by,basket,item\nStore,North,2024\nbasket,item,n\n1,a,1\n", {}, "two rows that could be its header"),
        (LONG.encode() + b"item,basket,note\nb,2,\n", {}, "another order"),
        (PLAIN.encode(), {"encoding": "western"}, "not an encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files(saved, content, options, message):
    with pytest.raises(InputError, match=message):
        read_baskets(saved(content), **options)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"\x89HDF\r\n\x1a\n\0\0", "BIOM"),
        (gzip.compress(b"X\n\0\0\0\3\0\4"), "R data"),
        (b"SQLite format 3\0", "SQLite"),
        (b"%PDF-1.7\n%\xe2\xe3", "PDF"),
        (b'{"id": null, "format": "Biological Observation Matrix"}', "JSON"),
        (pickle.dumps([1]), "pickle"),
        (random.Random(0).randbytes(2000), "binary file"),
        (bytes(2000), "binary file"),
        ((Path(__file__).parents[1] / "models/v2/bridge.sg").read_bytes(), "a model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_another_format_gets_no_advice_on_encodings(saved, content, kind):
    with pytest.raises(InputError, match=kind) as refusal:
        read_baskets(saved(content))
    assert "`encoding" not in str(refusal.value)


@pytest.mark.parametrize(
    "name",
    ["a[1].csv", "a*.csv", "a?.csv", 'it\'s "a"); --.csv', "item=x/a.csv", "a.csv.gz", "a\\b[1].csv", "caf\udce9.csv"],
)
def test_odd_file_names_mean_only_themselves(saved, name):
    saved("basket,item\n1,other\n", "a1.csv")
    assert contents(read_baskets(saved(PLAIN, name))) == CLEAN


def test_odd_column_names(saved):
    path = saved(PLAIN.replace("basket,item", '"a""); DROP \'x\'",time:stamp'))
    assert contents(read_baskets(path, basket="a\"); DROP 'x'", item="time:stamp")) == CLEAN


def test_a_file_with_no_row_is_named(saved):
    with pytest.warns(InputWarning, match=r"feb\.csv holds no purchase"):
        assert contents(read_baskets([saved(PLAIN, "jan.csv"), saved("basket,item\n", "feb.csv")])) == CLEAN


def test_a_long_cell_is_read_up_to_the_limit(saved, monkeypatch):
    path = saved(LONG + "2,b," + "x" * 9_000_000)
    assert contents(read_baskets(path)) == [("all", ["a"]), ("all", ["b"])]
    monkeypatch.setattr(limits, "LINE_BYTES", 2**20)
    with pytest.raises(InputError, match=r"line 30006: too long.*1 MiB"):
        read_baskets(path)


endings = st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\n,,,,\r\n"])
texts = st.text('ab ,;"\r\né', max_size=6)


@st.composite
def cells(draw, stray):
    """A cell as it is written, and what it holds."""
    text = draw(texts)
    if draw(st.booleans()):
        return draw(st.sampled_from(["", " "])) + '"x' + text.replace('"', '""') + '"', ("x" + text).strip()
    text = draw(st.sampled_from(["x", '"x'] if stray else ["x"])) + "".join(c for c in text if c not in ",\r\n")
    return text, None if text.startswith('"') else text.strip()


@pytest.mark.filterwarnings("ignore:.*read as one row")
@settings(max_examples=150)
@given(st.data(), texts, st.booleans(), st.integers(1, 200))
def test_every_line_is_read_or_the_file_is_refused(tmp_path_factory, data, title, stray, block):
    rows = data.draw(st.lists(st.tuples(cells(stray), cells(stray), endings), min_size=1, max_size=8))
    header = data.draw(st.sampled_from(["basket,item,note", '"basket","item","a\nnote"']))
    spare = data.draw(st.sampled_from(["", ","]))
    body = "".join(f"{at},{item},{note}{spare}{end}" for at, ((item, _), (note, _), end) in enumerate(rows))
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(f"{title}\n{header}{data.draw(endings)}{body}".encode())
    try:
        with patch.object(delimited, "_BLOCK_BYTES", block):
            baskets = read_queries(path)
    except InputError:
        # Only a stray quote, or a quoted cell that looks like whole lines between two of them, is a reason.
        assert (
            stray
            or '"' in title
            or any({"\r", "\n"} & set(cell) and "," in cell for row in rows for cell, _ in row[:2])
        )
        return
    assert baskets.ids.to_pylist() == list(map(str, range(len(rows))))
    for (_, [item]), ((_, expected), (_, note), _) in zip(contents(baskets), rows, strict=True):
        assert item == expected or None in (expected, note)


@pytest.mark.parametrize("separator", [",", "\t", "::", " "])
def test_a_file_without_a_header(saved, separator):
    path = saved('1_"a::b, c"_5\n1_d:e_5\n2_f_3\n'.replace("_", separator))
    assert contents(read_baskets(path, names="basket,item,stars")) == [("all", ["a::b, c", "d:e"]), ("all", ["f"])]
    with pytest.raises(InputError, match="`names`"):
        read_baskets(path)
    with pytest.raises(InputError, match="no separator splits"):
        read_baskets(path, names="basket,item,stars,day,more")
