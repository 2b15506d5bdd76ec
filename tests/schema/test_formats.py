"""The same cells give the same features from Parquet, from frames and from text."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from hopstack import Graph, NodeClassifier, read_graph
from hopstack.features.columns.encoder import Encoder
from hopstack.features.setup import Setup

STEPS = range(40)
INSTANTS = pl.Series([datetime(2024, 1, 1) + timedelta(hours=101 * k, seconds=k) for k in STEPS])
WAITS = pl.Series([timedelta(hours=k * k - 9, milliseconds=125 * k) for k in STEPS])
COLUMNS = {
    "duration": WAITS,
    "nanoseconds": WAITS.dt.cast_time_unit("ns"),
    "time of day": pl.Series([time(k % 24, k, 7) for k in STEPS]),
    "date": pl.Series([date(2024, 1, 1) + timedelta(9 * k) for k in STEPS]),
    "datetime": INSTANTS,
    "zone": INSTANTS.dt.replace_time_zone("UTC").dt.convert_time_zone("America/New_York"),
    "boolean": pl.Series([None if k == 3 else k % 3 == 0 for k in STEPS]),
    "decimal": pl.Series([Decimal(k * k) / 4 for k in STEPS]),
    "code with NaN": pl.Series("zip", [float(k % 4) if k % 5 else np.nan for k in STEPS]),
    "categorical": pl.Series([["007", "8", "x"][k % 3] for k in STEPS], dtype=pl.Categorical),
    "tags": pl.Series([[["a"], ["a", "b"], []][k % 3] for k in STEPS]),
    "vector": pl.Series([[k / 8, k % 3 / 2] for k in STEPS]),
}


def saved(folder, cells, form):
    frame = pl.DataFrame({"id": [f"n{k}" for k in STEPS], cells.name or "x": cells})
    path = folder / ("nodes.parquet" if form == "parquet" else "nodes.csv")
    if form == "parquet":
        frame.write_parquet(path)
    else:
        pd.DataFrame(frame.to_dict(as_series=False)).to_csv(path, index=False)
    return path


def features(fitted, graph):
    encoder = Encoder.fit(fitted.dataset.nodes, Setup())
    assert encoder.encodings
    matrix = encoder.transform(graph.dataset.nodes, "node", Setup()).features
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


@pytest.mark.parametrize("forms", [("parquet", "csv"), ("csv", "parquet")])
@pytest.mark.parametrize("kind", COLUMNS)
def test_the_format_changes_no_feature(tmp_path, kind, forms):
    cells = COLUMNS[kind]
    first, second = (saved(tmp_path, cells, form) for form in forms)
    fitted = read_graph(nodes=first, label=False)
    expected = features(fitted, fitted)
    later = read_graph(nodes=second, schema=fitted.schema)
    np.testing.assert_allclose(features(fitted, later), expected, atol=1e-6)
    alone = read_graph(nodes=second, label=False)
    np.testing.assert_allclose(features(alone, alone), expected, atol=1e-6)


@pytest.mark.parametrize("forms", [("parquet", "csv"), ("csv", "parquet")])
def test_dated_rows_have_the_same_vectors_in_either_format(tmp_path, forms):
    rows = {"id": STEPS, "day": COLUMNS["date"], "v": COLUMNS["vector"], "y": ["a", "b"] * 20}
    frame = pl.DataFrame(rows)
    frame.write_parquet(tmp_path / "n.parquet")
    pd.DataFrame(frame.to_dict(as_series=False)).to_csv(tmp_path / "n.csv", index=False)
    fitted = read_graph(nodes=tmp_path / f"n.{forms[0]}", label="y", time="day", horizon="1d")
    later = read_graph(nodes=tmp_path / f"n.{forms[1]}", schema=fitted.schema)
    assert fitted.dataset.nodes.columns.columns == ["v[0]", "v[1]"]
    assert later.dataset.nodes.columns.equals(fitted.dataset.nodes.columns)


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_a_duration_is_its_seconds_as_a_feature_and_as_a_label(unit):
    waits = WAITS.dt.cast_time_unit(unit)
    graph = Graph.from_frames(nodes=pl.DataFrame({"id": STEPS, "x": waits, "y": waits}), label="y")
    seconds = [each.total_seconds() for each in WAITS]
    np.testing.assert_allclose(graph.columns["x"], seconds)
    np.testing.assert_allclose(graph.labels.values, seconds)


def test_an_older_model_reads_counts_and_local_clocks():
    nodes = pl.DataFrame({"id": STEPS, "wait": WAITS, "at": COLUMNS["zone"]})
    older = replace(Graph.from_frames(nodes=nodes, label=False).schema, rules=[])
    columns = Graph.from_frames(nodes=nodes, schema=older).columns
    assert columns["wait"].to_list() == WAITS.to_physical().to_list()
    assert columns["at"].dt.hour().to_list() == COLUMNS["zone"].dt.hour().to_list()


@pytest.mark.parametrize("kind", ["date", "datetime", "zone"])
def test_dates_as_ids_come_back_as_dates(kind):
    columns = {"id": COLUMNS[kind], "x": [k % 7 for k in STEPS], "y": ["a", "b"] * 20}
    graph = Graph.from_frames(nodes=pl.DataFrame(columns), label="y")
    ids = graph.origin.typed(graph.ids)
    assert ids.dtype == COLUMNS[kind].dtype
    assert ids.equals(COLUMNS[kind])


def test_pandas_gets_its_instants_back_with_their_zone():
    ids = pd.date_range("2024-03-01", periods=40, freq="25h", tz="Asia/Tokyo")
    nodes = pd.DataFrame({"id": ids, "x": [k % 7 for k in STEPS], "y": ["a", "b"] * 20})
    graph = Graph.from_frames(nodes=nodes, label="y")
    table = NodeClassifier("label-propagation").fit(graph).predict_frame(graph)
    assert table["id"].tolist() == ids.tolist()


def test_instants_as_ids_match_however_they_are_written(tmp_path):
    pl.DataFrame({"id": INSTANTS, "x": STEPS}).write_parquet(tmp_path / "nodes.parquet")
    pl.DataFrame({"id": INSTANTS, "y": ["a", "b"] * 20}).write_csv(tmp_path / "labels.csv")
    graph = read_graph(nodes=tmp_path / "nodes.parquet", labels=tmp_path / "labels.csv", label="y")
    assert graph.labels.known.tolist() == [True] * 40
