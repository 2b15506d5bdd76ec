"""Files past the stated limits are refused before they can fill the memory."""

import gzip
import io
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from reading import read, write

from hopstack.io import files, parquet, read_graph
from hopstack.runtime.messages import InputError

MARKET = "%%MatrixMarket matrix coordinate pattern general"


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        (lambda: "id\n" + "x" * (17 << 20), "Line 2 .* limit of 16 MB"),
        (lambda: "id," + "x," * 100_000, "limit is 100,000"),
        (lambda: '"id",' + "x," * 100_000, "limit is 100,000"),
        (lambda: 'id,text\na,"' + "x" * (17 << 20) + '"\n', "Line 2 .* limit of 16 MB"),
        (
            lambda: "id,class\n" + "".join(f"{n},c{n // 2}\n" for n in range(20_002)),
            "10,001 classes",
        ),
        (lambda: "id," + "x," * 9999 + "\n" + "1\n" * 60_000, "limit is 500,000,000 cells"),
    ],
)
def test_a_table_past_a_limit(tmp_path, nodes, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, nodes=nodes())


def test_packed_files_that_unpack_too_far(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "UNPACKED_ALLOWANCE", 1 << 20)
    with pytest.raises(InputError, match="unpacks to more than 1 MB"):
        read(tmp_path, gzip.compress(b"1,2\n" * 500_000))
    np.savez_compressed(tmp_path / "x.npz", x=np.zeros(500_000))
    with pytest.raises(InputError, match="unpacks to more than 1 MB"):
        read_graph(features=tmp_path / "x.npz")


def test_a_sheet_with_one_far_cell(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="1,048,576 rows of 16,384 columns"):
        read_graph(nodes=tmp_path / "far.xlsx")


def test_parquet_is_measured_before_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "MAX_CELLS", 10)
    pl.DataFrame({"id": range(11)}).write_parquet(tmp_path / "nodes.parquet")
    with pytest.raises(InputError, match="limit is 10 cells"):
        read_graph(nodes=tmp_path / "nodes.parquet")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('<!DOCTYPE g [<!ENTITY a "b">]><graphml>&a;</graphml>', "XML entity"),
        ("<graphml>" + "<a>" * 100_000, "nested more than 50 deep"),
        ("graph [ " + "a [ " * 100_000, "nested too deeply"),
        ('<!DOCTYPE g SYSTEM "g.dtd"><graphml>&a;</graphml>', "XML entity"),
        ("*Vertices 2000000000\n", "declares 2,000,000,000 nodes"),
        (f"{MARKET}\n2000000000 2000000000 1\n1 2\n", "declares 2,000,000,000 nodes"),
        (f"{MARKET}\n9 9 2000000000\n1 2\n", "claims 2,000,000,000 entries"),
    ],
    ids=["entity", "XML", "GML", "outer entity", "Pajek", "matrix", "entries"],
)
def test_entities_deep_nesting_and_declared_sizes(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_graph(graph=write(tmp_path, "g", content))


def test_json_past_a_limit(tmp_path):
    with pytest.raises(InputError, match="nested too deeply"):
        read_graph(features=write(tmp_path, "x.json", '{"a":' + "[" * 100_000))
    with pytest.raises(InputError, match="from 0 to 9,999,999"):
        read_graph(features=write(tmp_path, "x.json", '{"a": [99999999999]}'))


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the file was unpickled",)


@pytest.mark.parametrize(("save", "name"), [(np.save, "x.npy"), (np.savez, "x.npz")])
def test_nothing_is_unpickled(tmp_path, save, name):
    save(tmp_path / name, np.array([Trap()]))
    with pytest.raises(InputError, match="pickled"):
        read_graph(features=tmp_path / name)


def test_an_array_that_claims_more_than_it_holds(tmp_path):
    stream = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(stream, header)
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive:
        archive.writestr("x.npy", stream.getvalue())
    for path in (write(tmp_path, "x.npy", stream.getvalue()), tmp_path / "x.npz"):
        with pytest.raises(InputError, match="claims the shape"):
            read_graph(features=path)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"format": "coo", "shape": [10**12, 2], "row": [0], "col": [0]}, "has the shape"),
        ({"format": "csr", "shape": [1, 2], "indices": [99], "indptr": [0, 1]}, "indices"),
    ],
)
def test_a_sparse_matrix_that_lies(tmp_path, arrays, cause):
    np.savez(tmp_path / "x.npz", data=[1.0], **arrays)
    with pytest.raises(InputError, match=cause):
        read_graph(features=tmp_path / "x.npz")
