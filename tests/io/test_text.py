import gzip

import pytest

from stablegraph.data.errors import InputError
from stablegraph.io.baskets.reader import read_baskets
from tests.io.reading import contents

PLAIN = "basket,item\n1,crème\n1,green tea\n2,jam\n"
CLEAN = [("all", ["crème", "green tea"]), ("all", ["jam"])]
FORMS = {
    "semicolons": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "byte-order mark": "\ufeff" + PLAIN.replace("basket", '"basket"'),
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "CR CR LF": PLAIN.replace("\n", "\r\r\n"),
    "mixed line endings": PLAIN.replace("\n", "\r\n", 2),
    "no last line ending": PLAIN.rstrip(),
    "spaces around cells": ' Basket , ITEM \n 1 , crème \n1, "green tea"\n2,jam\n',
    "titles": "Export of basket and item\n\nQ1, 2024\n" + PLAIN,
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
    "decimal commas": "basket;item;price\n1;crème;1,5\n1;green tea;2,5\n2;jam;3,5\n",
    "line breaks in a cell": 'basket,item,to\n1,crème,"1 Hill St, Flat 2\nLeeds, UK"\n1,green tea,\n2,jam,"a\nb"\n',
    "gzip": gzip.compress(PLAIN.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(saved, form):
    assert contents(read_baskets(saved(FORMS[form]))) == CLEAN


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_another_encoding_must_be_named(saved, encoding, pack):
    path = saved(pack(PLAIN.encode(encoding)))
    with pytest.raises(InputError, match="`encoding`"):
        read_baskets(path)
    assert contents(read_baskets(path, encoding=encoding)) == CLEAN


LONG = "Title\n\nbasket,item,note\n" + '1,a,"two\nlines"\n' + "1,a,\n" * 30_000  # the next line is 30,006


@pytest.mark.parametrize(
    "broken",
    ["2,b\n", "2,b,c,d\n", '2,"b,c\n', '2,b,"c\n', '2,b,"big tray\n3,c,x\n4,d,12"\n', '2,"b,\n3,c",\n', '2,"b"c,\n'],
)
def test_a_broken_line_is_named_by_its_number(saved, broken):
    with pytest.raises(InputError, match="line 30006:"):
        read_baskets(saved(LONG + broken + "5,e,\n"))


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
        (b"BZh91AY", {}, "bzip2"),
        (b"PK\x03\x04 and no more", {}, "workbook"),
        (b"PAR1 and no more", {}, "Parquet"),
        (PLAIN.encode(), {"encoding": "western"}, "not an encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files(saved, content, options, message):
    with pytest.raises(InputError, match=message):
        read_baskets(saved(content), **options)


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
