import sys

import polars as pl
import pytest
from reading import write

from hopstack.io.output import write_table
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
        write_table(pl.DataFrame({"id": [1]}), tmp_path / "out.xlsx")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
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
