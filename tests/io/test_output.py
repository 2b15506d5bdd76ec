import sys
import zipfile
from datetime import date

import polars as pl
import pytest
from reading import write

from hopstack.io import xlsx
from hopstack.io.output import TableFile, write_table
from hopstack.runtime.messages import InputError


def test_formulas_are_neutralised_in_cells_and_headers(tmp_path):
    frame = pl.DataFrame({"id": ["=1+1", "-1", "@a", "-x", None], "=h": [-1, 2, 3, 4, 5]})
    write_table(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "id,'=h\n'=1+1,-1\n-1,2\n'@a,3\n'-x,4\n,5\n"
    write_table(frame.head(1), tmp_path / "out.TSV")
    assert (tmp_path / "out.TSV").read_text() == "id\t'=h\n'=1+1\t-1\n"
    write_table(frame, tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").equals(frame)


def test_a_format_that_is_not_written_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.csv, \.tsv or \.parquet"):
        write_table(pl.DataFrame({"id": [1]}), tmp_path / "out.json")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xlsx"])
def test_a_write_that_runs_out_of_room(tmp_path, name):
    import resource

    path, limits = write(tmp_path, name, "old"), resource.getrlimit(resource.RLIMIT_FSIZE)
    frame = pl.DataFrame({"id": pl.int_range(1_000_000, eager=True).hash()})
    resource.setrlimit(resource.RLIMIT_FSIZE, (4_000_000, limits[1]))
    try:
        with pytest.raises(InputError, match="Cannot write"):
            write_table(frame, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "old")]


def test_in_a_workbook_text_stays_text_and_long_ids_keep_their_digits(tmp_path):
    texts = ["=1+1", "{=A1}", "007", "http://a.example", "<r></r></is><f>1</f><is><r></r>"]
    frame = pl.DataFrame(
        {
            "=name": texts,
            "id": [2**60 + k for k in range(5)],
            "time": [date(2024, 1, 31)] * 5,
            "p": pl.Series([0.1, None, 1e-12, 1, 0], dtype=pl.Float32),
        }
    )
    write_table([frame[:2], frame[2:]], path := tmp_path / "out.xlsx")
    assert pl.read_excel(path).to_dict(as_series=False) == {
        "=name": texts,
        "id": [str(2**60 + k) for k in range(5)],
        "time": [date(2024, 1, 31)] * 5,
        "p": [0.1, None, 1e-12, 1, 0],
    }
    with zipfile.ZipFile(path) as book:
        sheet = book.read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet
    assert b"hyperlink" not in sheet
    assert [each.name for each in tmp_path.iterdir()] == ["out.xlsx"]


def test_what_a_sheet_cannot_hold_is_refused(tmp_path, monkeypatch):
    path = write(tmp_path, "out.xlsx", "old")
    with pytest.raises(InputError, match="holds 1,048,575 rows"):
        TableFile(path).check_size(1 << 20)
    with pytest.raises(InputError, match="32,767 characters in a cell"):
        write_table(pl.DataFrame({"id": ["x" * 40_000]}), path)
    monkeypatch.setattr(xlsx, "MAX_ROWS", 3)
    with pytest.raises(InputError, match="holds 3 rows, and this table has at least 4"):
        write_table([pl.DataFrame({"id": [1, 2]})] * 2, path)
    assert path.read_text() == "old"
