import numpy as np
import polars as pl
import pytest
from generated import inputs_of

from hopstack import Graph
from hopstack.graph.labels import Labels
from hopstack.runtime.messages import collecting_notes

SORTED = np.arange(300) // 100
RANDOM = np.random.default_rng(0)
SHUFFLED, NOISE = RANDOM.permutation(SORTED), RANDOM.normal(size=300)


def left_out(graph):
    with collecting_notes() as notes:
        inputs_of(graph)
    return [note.text for note in notes if note.text.startswith("Left out")]


def table(labels, column):
    return Graph.from_frames(nodes=pl.DataFrame({"label": labels, "n": column, "x": NOISE}))


@pytest.mark.parametrize(
    "counter",
    [
        10 * np.arange(300),
        np.cumsum(RANDOM.integers(1, 4, 300)),
        -0.5 * np.arange(300),
        np.datetime64("2024-01-01") + np.arange(300),
    ],
)
def test_a_counter_is_a_leak_only_in_a_table_sorted_by_class(counter):
    assert "'n', which is a row counter" in left_out(table(SORTED, counter))[0]
    assert [each.name for each in inputs_of(table(SORTED, counter)).columns] == ["x"]
    assert not left_out(table(SHUFFLED, counter))


def test_a_counter_in_a_feature_matrix_is_found_too():
    matrix = np.c_[NOISE, np.arange(300)]
    assert "'feature 1', which is a row" in left_out(Graph.from_scipy(None, matrix, SORTED))[0]
    assert not inputs_of(Graph.from_scipy(None, matrix, SORTED)).features[:, 1].any()
    assert not left_out(Graph.from_scipy(None, matrix, SHUFFLED))


@pytest.mark.parametrize("column", [NOISE, NOISE > 0, np.sign(NOISE), SORTED + NOISE / 2])
def test_an_ordinary_column_of_a_sorted_table_is_no_leak(column):
    assert not left_out(table(SORTED, column))


def test_the_number_that_the_classes_were_cut_from_is_a_leak():
    bands = np.digitize(NOISE**3, [-0.2, 0.3])
    assert "'x', which repeats the label" in left_out(table(bands, SORTED))[0]


def test_a_number_in_another_unit_is_a_leak_and_a_mere_correlate_is_not():
    random = np.random.default_rng(0)
    price = random.lognormal(size=200)
    columns = {"cents": price * 100, "area": price * random.lognormal(0, 0.3, 200)}
    nodes = pl.DataFrame({"price": price, "noise": random.random(200)} | columns)
    [said] = left_out(Graph.from_frames(nodes=nodes, label="price"))
    assert "'cents', which repeats" in said


def test_a_copy_of_the_known_cases_or_of_one_label_among_several_is_a_leak():
    nodes = pl.DataFrame(
        {"a": SHUFFLED == 0, "b": NOISE > 0, "copy": SHUFFLED == 0, "x": NOISE[::-1]}
    )
    [said] = left_out(Graph.from_frames(nodes=nodes, label=["a", "b"]))
    assert "'copy'" in said
    graph = Graph.from_frames(nodes=nodes["copy", "x"], label=False)
    [said] = left_out(graph.with_task(labels=Labels.of_positives(SHUFFLED == 0)))
    assert "'copy'" in said


def test_rows_that_are_copies_make_no_leak_of_their_columns():
    nodes = pl.DataFrame({"label": SHUFFLED, "x": NOISE, "y": NOISE[::-1]})[np.arange(400) // 5]
    assert left_out(Graph.from_frames(nodes=nodes, label="label")) == []
