import datetime as dt

import numpy as np
import polars as pl
import pytest
from generated import inputs_of
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from hopstack.features.columns import nearest
from hopstack.features.columns.encoder import Encoder
from hopstack.features.setup import Setup
from hopstack.graph.collection import GraphCollection
from hopstack.graph.graph import Graph
from hopstack.graph.labels import Labels, Split
from hopstack.pipeline.domains import featurize
from hopstack.pipeline.model_file import read_model, write_model
from hopstack.runtime.messages import InputError, collecting_notes
from hopstack.runtime.store.codec import built

RANDOM = np.random.default_rng(0)
WORDS = (RANDOM.random((40, 80)) < 0.1) * RANDOM.integers(1, 4, (40, 80))
DAYS = [dt.date(2020, 1, 1) + dt.timedelta(days=11 * step) for step in range(40)]
MIXED = {
    "age": RANDOM.integers(20, 70, 40),
    "city": ["Oslo", "oslo ", "Lima", None] * 10,
    "member": [True, False] * 20,
    "joined": DAYS,
    "bio": [f"likes {['tea', 'jazz'][row % 2]} and word{row} too" for row in range(40)],
}


def graph_of(columns=None, features=None, **fields):
    table = pl.DataFrame(columns)
    size = len(table) if features is None else features.shape[0]
    return Graph(
        adjacency=sparse.csr_array((size, size), dtype=np.float32),
        ids=pl.Series([f"n{node}" for node in range(size)]),
        columns=table,
        features=features,
        **fields,
    )


def dense(inputs):
    return inputs.features.toarray() if sparse.issparse(inputs.features) else inputs.features


def encoded(graph, bags="tfidf"):
    return inputs_of(graph, bags=bags)


def fitted(graph, bags="tfidf"):
    return Encoder.fit(graph.dataset.nodes, Setup(bags=bags))


def applied(encoder, graph):
    return encoder.transform(graph.dataset.nodes, "node", Setup())


def names_in(block):
    return [column.name for column in block.columns]


def notes_of(action, *arguments):
    with collecting_notes() as notes:
        action(*arguments)
    return notes


def test_mixed_columns_are_each_encoded_suitably():
    graph = graph_of(MIXED)
    encoder = fitted(graph)
    inputs = applied(encoder, graph)
    assert [(row["column"], row["type"], row["width"]) for row in encoder.describe()] == [
        ("age", "number", 1),
        ("city", "category", 2),
        ("member", "boolean", 2),
        ("joined", "date", 4),
        ("bio", "text", 2),
    ]
    named = dict(zip(names_in(inputs), dense(inputs).T, strict=True))
    assert named["city = Oslo"][:4].tolist() == [1, 1, 0, 0]
    assert named["bio: jazz"][:2].tolist() == [0, 1]
    assert np.all(np.diff(named["joined (time)"]) > 0)
    np.testing.assert_allclose(
        named["age"], (MIXED["age"] - MIXED["age"].mean()) / MIXED["age"].std(), atol=1e-6
    )
    assert [(group.kind, group.stop) for group in inputs.groups][3:5] == [
        ("number", 9),
        ("bag", 11),
    ]
    assert (inputs.features.dtype, inputs.features.indices.dtype) == (np.float32, np.int32)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([1_600_000_000 + 977 * row for row in range(40)], "number"),
        (["Yes", "no"] * 20, "boolean"),
        (["02134", "10001"] * 20, "category"),
        (["1.2.3", "2.1.4"] * 20, "category"),
        (["New York City", "Rio de Janeiro"] * 20, "category"),
        (pl.Series(DAYS).cast(pl.Datetime("ns", "UTC")), "date"),
    ],
    ids=lambda value: value if isinstance(value, str) else str(value[0]),
)
def test_types_are_recognised(cells, expected):
    graph = graph_of({"x": cells})
    encoder = fitted(graph)
    assert encoder.describe()[0]["type"] == expected
    assert dense(applied(encoder, graph)).std(axis=0).max() > 0.1


@pytest.mark.parametrize(
    ("phrase", "word"),
    [
        ("中国好声音", "中国"),
        ("Привет МИР", "мир"),
        ("नमस्ते दुनिया", "दुनिया"),
        ("ＣＡＦÉ bar", "café"),
    ],
)
def test_text_in_any_script(phrase, word):
    cells = [f"{phrase if row % 2 else 'other thing'} x{row}" for row in range(10)]
    assert f"x: {word}" in names_in(encoded(graph_of({"x": cells})))


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("row", RANDOM.permutation(40), "looks like an id"),
        ("accountID", RANDOM.integers(0, 10**17, 40), "looks like an id"),
        ("x", [f"ab-{row % 7}-{row}" for row in range(40)], "looks like an id"),
        ("x", ["a" * length for length in range(1, 41)], "looks like an id"),
        ("x", [3.5] * 40, "constant"),
        ("x", ["the same text"] * 40, "constant"),
        ("x", [DAYS[0]] * 40, "constant"),
        ("x", [None] * 40, "empty"),
        ("x", [np.inf, np.nan] * 20, "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_useless_columns_are_dropped_and_not_needed_later(name, cells, reason):
    with collecting_notes() as notes:
        encoder = fitted(graph_of({name: cells}))
    (said,) = notes
    assert f"({reason}): {name!r}" in said.text
    assert encoder.describe()[0]["encoding"] == reason
    assert applied(encoder, graph_of({"other": [1, 2]})).features.shape == (2, 0)


def test_a_name_is_not_taken_for_a_pattern():
    assert encoded(graph_of({"^a.*$": ["p", "q"] * 2, "*": [1, 2] * 2})).features.shape == (4, 3)


def test_a_repeating_code_is_a_category():
    inputs = encoded(graph_of({"country_id": [47, 51] * 5, "paid": [47, 51] * 5}))
    assert names_in(inputs) == ["country_id = 47", "country_id = 51", "paid"]


def test_gaps_are_filled_counted_and_flagged():
    graph = graph_of({"x": [1.0, 2.0, 9.0, None, np.inf, np.nan]})
    (said,) = notes_of(encoded, graph)
    values, flags = encoded(graph).features.T
    assert (said.kind, said.count) == ("repaired", 3)
    assert np.all(values[3:] == values[1])
    assert np.sign(flags).tolist() == [-1, -1, -1, 1, 1, 1]


def test_a_node_without_any_data_adds_no_flags():
    graph = graph_of({"x": [1, 5, None], "y": [2, 0, None]})
    assert names_in(encoded(graph)) == ["x", "y"]


def test_an_outlier_does_not_flatten_the_other_values():
    values = np.append(np.random.default_rng(0).normal(size=999), 1e12)
    features = encoded(graph_of({"x": values})).features[:, 0]
    assert features[:-1].std() > 0.5
    assert features.max() == features[-1] <= 5


@given(st.data())
def test_any_cells_give_finite_features(data):
    kinds = [st.floats(), st.text(), st.integers(-(2**63), 2**63 - 1), st.booleans(), st.dates()]
    cells = st.lists(st.none() | data.draw(st.sampled_from(kinds)), min_size=1, max_size=12)
    graph = graph_of({"x": data.draw(cells)})
    features = dense(inputs := encoded(graph))
    assert np.isfinite(features).all()
    assert features.shape == (graph.num_nodes, len(inputs.columns))


@pytest.mark.parametrize("as_classes", [str, int, lambda value: value * 0.5])
def test_a_copy_of_the_label_is_left_out_and_the_rest_encoded_as_ever(as_classes):
    classes = np.arange(40) % 3
    graph = graph_of(MIXED | {"copy": [as_classes(value) for value in classes]})
    labelled = graph.with_task(labels=Labels.from_values(classes))
    (said,) = notes_of(encoded, labelled)
    assert "Left out 'copy', which repeats the label" in said.text
    assert np.array_equal(dense(encoded(labelled)), dense(encoded(graph_of(MIXED))))


def test_a_copy_is_noticed_with_few_labels_but_not_by_chance():
    labels = Labels.from_values([0, 1, 2] * 3 + [None] * 31)
    noise = {f"x{k}": np.random.default_rng(k).integers(1, 4, 40) for k in range(300)}
    assert not notes_of(encoded, graph_of(noise, labels=labels))
    copy = {"copy": np.arange(40) % 3} | dict(list(noise.items())[:4])
    assert len(notes_of(encoded, graph_of(copy, labels=labels))) == 1


def test_a_rare_class_or_test_labels_raise_no_alarm():
    rare = Labels.from_values(np.arange(1000) < 10)
    assert not notes_of(encoded, graph_of({"x": np.arange(1000) % 2}, labels=rare))
    hidden = Split(*np.eye(3, dtype=bool)[:, [2] * 1000])
    graph = graph_of({"x": rare.values}, labels=rare)
    assert notes_of(encoded, graph)
    assert not notes_of(encoded, graph.with_task(splits=(hidden,)))


def test_a_collection_is_encoded_node_by_node():
    graphs = GraphCollection.from_graphs(
        [graph_of({"kind": [kind] * 2}) for kind in "ab" * 10], [0, 1] * 10
    )
    inputs = encoded(graphs.with_task(labels=None))
    assert (inputs.num_rows, inputs.features.shape) == (20, (40, 2))
    assert "repeats the label" in notes_of(encoded, graphs)[0].text


def test_rows_and_columns_may_be_shuffled_renamed_in_case_or_added():
    graph = graph_of(MIXED)
    table = graph.columns.reverse()[graph.columns.columns[::-1]].rename({"age": " AGE"})
    later = applied(fitted(graph), graph_of(table.with_columns(extra=1)))
    assert np.array_equal(dense(later)[::-1], dense(encoded(graph)))


def test_unseen_categories_count_as_empty():
    encoder = fitted(graph_of({"city": MIXED["city"]}))
    later = graph_of({"city": ["Paris", "LIMA", None]})
    assert applied(encoder, later).features.tolist() == [[0, 0], [1, 0], [0, 0]]
    assert [said.count for said in notes_of(applied, encoder, later)] == [1]


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ([1, 2, 7], ["1", " 2.0", "7"]),
        (["1", "2", "x"], [1, 2]),
        (["01", "02", "x"], [1.0, 2.0]),
        ([True, False], ["TRUE", "no"]),
        ([True, False], [1, 0]),
        (DAYS[:3], ["2020-01-01", "2020-01-12T00:00:00Z"]),
        ([1.5, 1200.0, None], ["1,5", "1.200,0", "unknown"]),
    ],
)
def test_a_column_may_come_back_as_another_type(first, later):
    graph = graph_of({"x": first * 4})
    features = applied(fitted(graph), graph_of({"x": later})).features
    assert np.array_equal(features, encoded(graph).features[: len(later)])


def test_columns_may_come_back_empty():
    inputs = applied(fitted(graph_of(MIXED)), graph_of({name: [None] for name in MIXED}))
    assert inputs.features.shape == (1, 11)
    assert np.isfinite(dense(inputs)).all()


@pytest.mark.parametrize("name", ["age", "joined"])
def test_a_column_that_holds_something_else_is_refused(name):
    with pytest.raises(InputError, match=f"Column '{name}' held"):
        applied(fitted(graph_of(MIXED)), graph_of(MIXED | {name: ["word"] * 40}))


def test_a_missing_column_is_refused_by_name():
    graph = graph_of(MIXED)
    with pytest.raises(InputError, match=r"column\(s\) 'city', which this data lacks"):
        applied(fitted(graph), graph_of(graph.columns.drop("city")))


def test_bags_match_their_definitions():
    from sklearn.feature_extraction.text import TfidfTransformer

    given = sparse.csr_array(WORDS)
    for bags, expected in {
        "tfidf": TfidfTransformer().fit_transform(np.log1p(WORDS)).toarray(),
        "unit": TfidfTransformer(use_idf=False).fit_transform(np.log1p(WORDS)).toarray(),
        "row-sum": WORDS / WORDS.sum(axis=1, keepdims=True),
        "raw": WORDS,
    }.items():
        np.testing.assert_allclose(dense(encoded(graph_of(features=given), bags)), expected, 1e-6)
    assert np.array_equal(given.toarray(), WORDS)


@pytest.mark.parametrize(
    ("matrix", "kind", "stays_sparse"),
    [
        (WORDS, "bag", True),
        (WORDS * RANDOM.normal(size=WORDS.shape), "number", True),
        (WORDS[:, :5], "number", False),
        (RANDOM.normal(size=(40, 80)), "number", False),
        (np.eye(5, dtype=bool)[np.arange(40) % 5], "category", False),
        (np.eye(80), "category", True),
    ],
)
def test_a_matrix_is_judged_by_its_values_not_its_storage(matrix, kind, stays_sparse):
    first, second = (
        encoded(graph_of(features=held)) for held in (matrix, sparse.csr_array(matrix))
    )
    assert first.groups[0].kind == kind
    assert sparse.issparse(first.features) == sparse.issparse(second.features) == stays_sparse
    assert first.features.dtype == np.float32
    assert np.array_equal(dense(first), dense(second))


def test_a_table_with_a_column_for_each_word_is_a_bag():
    inputs = encoded(graph_of(WORDS))
    assert [group.kind for group in inputs.groups] == ["bag"]
    assert np.array_equal(dense(inputs), dense(encoded(graph_of(features=WORDS))))


def test_a_sparse_matrix_may_come_back_narrower_or_wider():
    encoder = fitted(graph_of(features=sparse.csr_array(WORDS)), "raw")
    narrower = applied(encoder, graph_of(features=sparse.csr_array(WORDS[:, :50])))
    wider = graph_of(features=sparse.csr_array(np.hstack([WORDS, np.ones((40, 1))])))
    assert np.array_equal(dense(narrower), WORDS * (np.arange(80) < 50))
    assert np.array_equal(dense(applied(encoder, wider)), WORDS)
    assert notes_of(applied, encoder, wider)[0].count == 40


@pytest.mark.parametrize("features", [None, WORDS[:, :50]])
def test_a_missing_or_other_dense_matrix_is_refused(features):
    with pytest.raises(InputError, match="80 features"):
        applied(fitted(graph_of(features=WORDS)), graph_of(MIXED, features))


def test_an_encoder_survives_a_model_file(tmp_path):
    table = pl.DataFrame(MIXED).hstack(pl.DataFrame(WORDS)).with_columns(same=-1)
    graph = graph_of(table, WORDS * -1.0)
    encoder = fitted(graph, "row-sum")
    write_model(tmp_path / "model", encoder)
    restored = built(read_model(tmp_path / "model")[1])
    assert np.array_equal(dense(applied(restored, graph)), dense(applied(encoder, graph)))
    assert restored.describe() == encoder.describe()
    assert applied(restored, graph).columns == applied(encoder, graph).columns


@pytest.mark.parametrize("exact_rows", [1000, 10])
def test_without_edges_the_nearest_rows_are_linked(monkeypatch, exact_rows):
    monkeypatch.setattr(nearest, "_EXACT_ROWS", exact_rows)
    cluster = np.arange(400) % 2
    points = np.random.default_rng(0).normal(size=(400, 4)) + 20 * cluster[:, None]
    points[2:40:2] = points[0]
    graph = graph_of(features=points, link_nearest=True)
    adjacency = encoded(graph).adjacency
    sources, targets = adjacency.nonzero()
    assert np.array_equal(cluster[sources], cluster[targets])
    assert np.all(sources != targets)
    assert np.diff(adjacency.indptr).min() >= 10
    assert (adjacency != adjacency.T).nnz == 0
    assert notes_of(encoded, graph)[0].count == adjacency.nnz // 2
    assert encoded(graph.with_dataset(link_nearest=False)).adjacency.nnz == 0


def test_wide_sparse_rows_are_reduced_and_empty_ones_left_alone(monkeypatch):
    monkeypatch.setattr(nearest, "_FEW_ROWS", 10)
    topic = np.arange(200) % 2
    words = (np.random.default_rng(0).random((200, 400)) < 0.2) & (
        np.arange(400) % 2 == topic[:, None]
    )
    words[0] = False
    sources, targets = encoded(graph_of(features=words, link_nearest=True)).adjacency.nonzero()
    assert np.array_equal(topic[sources], topic[targets])
    assert set(sources) == set(range(1, 200))


def test_a_single_row_has_no_nearest():
    featurizers, _ = featurize(graph_of(MIXED, link_nearest=True), Setup())
    row = graph_of(pl.DataFrame(MIXED)[:1], link_nearest=True)
    assert featurizers.transform(row.dataset, row.task, Setup()).adjacency.nnz == 0


@pytest.mark.parametrize("width", [2**20, 2**31 - 1])
def test_a_hashed_matrix_costs_by_its_entries(width):
    def hashed(columns):
        entries = np.ones(columns.size), columns.ravel(), np.arange(0, columns.size + 1, 3)
        return Graph.from_scipy(np.eye(120, k=1), sparse.csr_array(entries, (120, width)))

    columns = np.sort(np.random.default_rng(0).choice(width // 2, (120, 3)), axis=1) * 2
    encoder = fitted(hashed(columns))
    features, names = applied(encoder, hashed(columns)).features, names_in(encoded(hashed(columns)))
    assert features.shape[1] <= features.nnz + 1 == 361
    assert [names[k] for k in features[[7]].indices] == [f"feature {k}" for k in columns[7]]
    unseen = applied(encoder, hashed(columns + np.array([0, 0, 1]))).features
    assert np.array_equal(unseen[[7]].indices, features[[7]].indices[:2])
