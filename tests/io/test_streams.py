import bz2
import gzip
import io
import lzma
import os
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stablegraph.data.errors import InputError
from stablegraph.io.baskets.reader import read_baskets
from tests.io.reading import contents

TEXT = b"basket,item\n" + b"1,tea\n1,jam\n" * 300
CLEAN = [("all", ["jam", "tea"])]


def zipped(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "zip": lambda content: zipped({"x/": "", "x/a.csv": content, "__MACOSX/x/._a.csv": "?", "README.txt": "Notes"}),
}


@pytest.mark.parametrize("suffix", PACKERS)
def test_packed_text_and_parquet(saved, suffix):
    pq.write_table(pa.table({"basket": [1, 1], "item": ["tea", "jam"]}), parquet := io.BytesIO())
    for content in (TEXT, parquet.getvalue()):
        path = saved(PACKERS[suffix](content), f"north.csv.{suffix}")
        assert contents(read_baskets(path.parent, env="@file")) == [("north", ["jam", "tea"])]


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_packed_parts_end_to_end(saved, suffix):
    assert contents(read_baskets(saved(PACKERS[suffix](TEXT[:18]) + PACKERS[suffix](TEXT[18:])))) == CLEAN


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_cut_file_is_refused(saved, suffix):
    packed = PACKERS[suffix](TEXT)
    for length in (len(packed) // 2, len(packed) - 3):
        with pytest.raises(InputError, match=r"input\.csv is cut short"):
            read_baskets(saved(packed[:length]))


def test_a_zip_of_several_tables_is_refused(saved):
    with pytest.raises(InputError, match=r"'a\.csv', 'b\.csv'"):
        read_baskets(saved(zipped({"a.csv": TEXT, "b.csv": TEXT})))


@pytest.mark.parametrize("pack", [bytes, PACKERS["gz"], PACKERS["zip"]])
def test_standard_input_and_pipes(monkeypatch, pack):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(pack(TEXT))))
    assert contents(read_baskets("-")) == CLEAN
    outlet, inlet = os.pipe()
    os.write(inlet, pack(TEXT))
    os.close(inlet)
    assert contents(read_baskets(f"/dev/fd/{outlet}")) == CLEAN
    os.close(outlet)
