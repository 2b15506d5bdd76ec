import numpy as np
import polars as pl
import pytest

from hopstack import Graph, InputError, read_graph
from hopstack.runtime.messages import collecting_notes
from hopstack.targets.classes import Classes
from hopstack.targets.numbers import Numbers

PRICES = [f"{k / 7:.2f}" for k in range(1, 31)]


@pytest.fixture
def read(tmp_path):
    def read(columns, **options):
        columns = columns if isinstance(columns, dict) else {"label": columns}
        texts = {name: [str(cell) for cell in cells] for name, cells in columns.items()}
        pl.DataFrame(texts).with_row_index("id").write_csv(tmp_path / "nodes.csv")
        with collecting_notes() as notes:
            graph = read_graph(nodes=tmp_path / "nodes.csv", **{"label": [*columns]} | options)
        return graph.labels, " ".join(each.text for each in notes)

    return read


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (np.linspace(0, 1, 30), np.linspace(0, 1, 30)),
        ([f"{k},5" for k in range(30)], np.arange(30) + 0.5),
        (np.arange(30) * 1234, np.arange(30) * 1234),
        ([f"{1000 * k + 0.5:,}" for k in range(30)], np.arange(30) * 1000 + 0.5),
        ([f"{k}.5%" for k in range(30)], (np.arange(30) + 0.5) / 100),
        ([f"${40 * k}" for k in range(30)], np.arange(30) * 40),
        ([f"({k}.5)" for k in range(30)], -np.arange(30) - 0.5),
    ],
)
def test_measurements_are_read_as_people_type_them(read, cells, expected):
    labels, said = read([*cells, "", "n/a", "#DIV/0!"])
    assert isinstance(labels.target, Numbers)
    np.testing.assert_allclose(labels.values[labels.known], expected)
    assert "`task='classification'`" in said


@pytest.mark.parametrize(
    ("cells", "hinted"),
    [([1, 2, 3, 4, 5], True), ([0.5, 1, 2], True), (range(18, 60), True), (range(10), False)],
)
def test_what_may_be_classes_stays_so_unless_told(read, cells, hinted):
    labels, said = read([*cells] * 3)
    assert isinstance(labels.target, Classes)
    assert ("`task='regression'`" in said) == hinted
    assert read([*cells] * 3, task="regression")[0].values.tolist() == [*cells] * 3


def test_measurements_can_be_made_classes(read):
    assert len(read(PRICES, task="classification")[0].classes) == 30


@pytest.mark.parametrize(
    ("cell", "cause"), [("inf", "infinite"), ("-1e999", "infinite"), ("about 3", "not a number")]
)
def test_a_label_that_is_no_finite_number_is_named_with_its_row(read, cell, cause):
    with pytest.raises(InputError, match=f"'{cell}' in row 32 .* {cause}"):
        read([*PRICES, cell])
    assert read([*PRICES, cell], unlabelled=cell)[0].known.sum() == 30


def test_minus_one_is_a_gap_only_where_it_stands_out(read):
    assert read([*PRICES, *[-1] * 9])[0].known.sum() == 30
    assert read([*PRICES, *[-1] * 9], unlabelled="")[0].known.all()
    assert read([*PRICES, -1])[0].known.all()
    assert read([*PRICES, -2, *[-1] * 9])[0].known.all()


def test_arrays_of_measurements_are_numbers_and_go_to_pyg():
    heights = np.append(np.linspace(-1, 1, 29), np.nan)
    graph = Graph.from_scipy(np.eye(30, k=1), labels=heights)
    np.testing.assert_allclose(graph.to_pyg().y, heights, atol=1e-6)


def test_a_gap_in_one_of_several_columns_is_unknown(read):
    columns = {"toxic": ["1", "0", "", ""], "sweet": ["No", "", "YES", ""], "hue": [*"ab", "", ""]}
    labels, _ = read(columns)
    assert labels.classes.tolist() == ["toxic", "sweet", "hue=a", "hue=b"]
    assert labels.known.tolist() == [True, True, True, False]
    assert labels.values[:3].tolist() == [[1, 0, 1, 0], [0, -1, 0, 1], [-1, 1, -1, -1]]


def test_several_columns_that_cannot_work_say_why(read):
    assert "an empty cell of 'a' as 'no'" in read({"a": ["x", ""], "b": ["1", "0"]})[1]
    with pytest.raises(InputError, match="one column of numbers"):
        read({"a": PRICES, "b": PRICES})
    with pytest.raises(InputError, match="regression"):
        read(PRICES, task="regresion")


def test_codes_among_which_some_are_no_numbers_stay_classes(read):
    labels, said = read([*[f"25{k}.1" for k in range(23)], "V45.1", "E849.0"] * 8)
    assert len(labels.classes) == 25
    assert "'E849.0' is not" in said


def test_a_regressor_gets_the_numbers_that_the_task_would_give(read):
    cells = [*range(-1, 9)] * 3
    assert read(cells)[0].as_numbers().values.tolist() == cells
    assert read(cells)[0].as_numbers().known.all()


def test_minus_one_beside_a_no_is_a_gap(read):
    labels, _ = read({"a": [1, 0, -1, 0], "b": [1, -1, -1, 1]})
    assert labels.values.tolist() == [[1, 1], [0, 0], [-1, 0], [0, 1]]
