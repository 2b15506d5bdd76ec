import numpy as np
import polars as pl
import pytest

import hopstack
from hopstack.runtime.messages import collecting_notes


def shop(seed, size=300, degree=4):
    random = np.random.default_rng(seed)
    paid = np.exp(random.normal(3, 1, size)).round(2)
    nodes = {
        "id": [f"{seed}-{k}" for k in range(size)],
        "label": np.where(paid + random.normal(0, 10, size) > 20, "big", "small"),
        "paid": paid,
        "refund": paid * (random.random(size) < 0.2),
        "city": random.choice(["Oslo", "Rome", "Lima", "Pune"], size),
        "joined": np.datetime64("2020-01-01") + 400 * seed + random.integers(365, size=size),
        "note": [" ".join(f"w{k}" for k in random.zipf(1.5, 6)) for _ in range(size)],
    }
    ends = np.array(nodes["id"])[random.integers(size, size=(size * degree // 2, 2))]
    return pl.DataFrame(ends, ["source", "target"]), pl.DataFrame(nodes)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("drift") / "model"
    graph = hopstack.Graph.from_frames(*shop(0))
    hopstack.NodeClassifier("mlp", settings={"epochs": 2}).fit(graph).save(path)
    return hopstack.load(path)


def warnings(model, edges, nodes):
    with collecting_notes() as notes:
        model.predict(hopstack.Graph.from_frames(edges, nodes, label=False))
    return [note.text for note in notes if note.kind == "warning"]


@pytest.mark.parametrize("size", [3, 10, 40, 300, 6000])
def test_data_like_the_old_draws_no_warning(model, size):
    assert not [text for seed in range(1, 6) for text in warnings(model, *shop(seed, size))]


ROW = pl.int_range(pl.len())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"paid": pl.col("paid") * 100}, "'paid' has different values"),
        ({"paid": pl.col("paid") / 100}, "'paid' has different values"),
        ({"refund": pl.col("refund") * 100}, "'refund' has different values"),
        ({"paid": pl.col("paid") * pl.when(ROW < 60).then(100).otherwise(1)}, "far outside"),
        (
            {"paid": pl.when(ROW < 165).then("paid")},
            "'paid' has many more empty cells: 45%, against 0%",
        ),
        ({"city": pl.when(ROW < 100).then("city")}, "'city' has many more empty cells"),
        ({"joined": pl.when(ROW < 100).then("joined")}, "'joined' has many more empty cells"),
        ({"city": pl.col("city").str.replace("Oslo|Rome", "Graz")}, "'city' has many categories"),
        ({"note": pl.col("note").str.replace_all("w", "v")}, "'note' has many words"),
    ],
)
def test_a_column_that_has_changed_is_named(model, change, words):
    edges, nodes = shop(1)
    (text,) = warnings(model, edges, nodes.with_columns(**change))
    assert words in text


def test_a_few_rows_in_another_unit_are_noticed(model):
    edges, nodes = shop(1, 5)
    assert "'paid'" in "".join(warnings(model, edges, nodes.with_columns(pl.col("paid") * 100)))


@pytest.mark.parametrize(("degree", "word"), [(16, "denser"), (1, "sparser")])
def test_a_graph_of_another_density_is_noticed(model, degree, word):
    (text,) = warnings(model, *shop(1, degree=degree))
    assert f"much {word}" in text


def test_a_column_of_a_feature_matrix_is_named_by_its_number():
    x, y = np.random.default_rng(0).normal(5, 1, (200, 3)), np.arange(200) % 2
    model = hopstack.NodeClassifier("mlp", settings={"epochs": 2})
    model.fit(hopstack.Graph.from_scipy(None, x, y))
    with collecting_notes() as notes:
        model.predict(hopstack.Graph.from_scipy(None, x * [1, 100, 1]))
    (text,) = (note.text for note in notes if note.kind == "warning")
    assert "'feature 1'" in text


def test_gaps_that_were_filled_with_zeros_are_noticed(model):
    edges, nodes = shop(1)
    [warning] = warnings(model, edges, nodes.with_columns(paid=pl.col("paid") * (ROW % 3 == 0)))
    assert "'paid' has many more zeros" in warning
