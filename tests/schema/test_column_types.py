from datetime import date, datetime

import polars as pl
import pytest
from reading import edges_of, read

from hopstack.runtime.messages import collecting_notes
from hopstack.schema.column_types import typed

INF = float("inf")


@pytest.mark.parametrize(
    ("cells", "dtype", "values"),
    [
        (["1", " -2", None, "NA"], pl.Int64, [1, -2, None, None]),
        (["1.5", "inf", "?", "1e3"], pl.Float64, [1.5, INF, None, 1000]),
        (["1,5", "2"], pl.Float64, [1.5, 2]),
        (["1,234.5", "1,000"], pl.Float64, [1234.5, 1000]),
        (["1.234,5", "1.000", "2\u00a0000"], pl.Float64, [1234.5, 1000, 2000]),
        (["$5", "(2)", "−3", "50%", "4-"], pl.Float64, [5, -2, -3, 0.5, -4]),
        (["TRUE", "false", ""], pl.Boolean, [True, False, None]),
        (["007", "12"], pl.String, ["007", "12"]),
        (["9" * 20, "1"], pl.String, ["9" * 20, "1"]),
        (["NA", " EU"], pl.String, ["NA", "EU"]),
        (["yes", "no"], pl.String, ["yes", "no"]),
        (["2024-01-31", None], pl.Date, [date(2024, 1, 31), None]),
        (["01.02.2024"], pl.Date, [date(2024, 2, 1)]),
        (["01/02/2024", "13/02/2024"], pl.Date, [date(2024, 2, 1), date(2024, 2, 13)]),
        (["01/02/2024", "02/13/2024"], pl.Date, [date(2024, 1, 2), date(2024, 2, 13)]),
        (["Mar 5, 2024"], pl.Date, [date(2024, 3, 5)]),
        (["2024-01-31T10:00:00+02:00"], pl.Datetime, [datetime(2024, 1, 31, 8)]),
    ],
)
def test_a_column_gets_its_type(cells, dtype, values):
    column = typed(pl.Series("c", cells), "column c")
    assert (column.name, column.dtype, column.to_list()) == ("c", dtype, values)


def test_doubtful_dates_stay_text_with_a_warning():
    cells = ["01/02/2024", "03/04/2024"]
    with collecting_notes() as notes:
        assert typed(pl.Series(cells), "column c").to_list() == cells
    assert "day or the month first" in notes[0].text


@pytest.mark.parametrize(
    ("nodes", "value"),
    [
        ('id,size\na,"1,234"\n', 1234),
        ("id;size\na;1,234\n", 1.234),
        ("id;size;other\na;1.234;0,5\n", 1234),
        ("id\tsize\tother\na\t1,234\t0,5\n", 1.234),
    ],
)
def test_an_ambiguous_number_follows_its_table_and_says_so(tmp_path, nodes, value):
    graph, said = read(tmp_path, nodes=nodes, label=False)
    assert graph.columns["size"].to_list() == [value]
    assert f"was read as {value}" in said


def test_weights_with_decimal_commas(tmp_path):
    graph, _ = read(tmp_path, "1 2 0,5\n2 3 1,25\n")
    assert edges_of(graph) == {("1", "2"): 0.5, ("2", "3"): 1.25}
