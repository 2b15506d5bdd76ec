"""What must hold for every kind of input, on seeded random data."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import market
import numpy as np
import polars as pl
import pytest
import shop
from compounds import compounds
from polars.testing import assert_frame_equal

from hopstack import (
    GraphClassifier,
    NodeClassifier,
    NodeRanker,
    NodeRegressor,
    read_graph,
    read_graphs,
)

ROWS = 240


def noise(random, count, open_rows=0.25):
    labels = pl.Series(random.choice(["yes", "no"], count))
    return labels.set(pl.Series(random.random(count) < open_rows), None)


def table(random):
    columns = {
        "id": [f"n{k}" for k in range(ROWS)],
        "size": random.normal(size=ROWS).round(3),
        "visits": random.poisson(4, ROWS),
        "town": random.choice([*"abcde"], ROWS),
        "paid": random.random(ROWS) < 0.5,
        "joined": market.days(random.integers(900, size=ROWS)),
    }
    return {"nodes": pl.DataFrame(columns).with_columns(y=noise(random, ROWS))}


def graph(random):
    ends = {end: [f"n{k}" for k in random.integers(ROWS, size=900)] for end in ("source", "target")}
    return table(random) | {"edges": pl.DataFrame(ends)}


def numbers(random):
    frames = graph(random)
    values = pl.when(pl.col("y").is_not_null()).then(pl.Series(random.lognormal(size=ROWS)))
    return frames | {"nodes": frames["nodes"].with_columns(y=values)}


def positives(random):
    frames = graph(random)
    nodes = frames["nodes"].drop("y")
    return frames | {"nodes": nodes, "positives": nodes.select("id").sample(70, seed=1)}


def database(random):
    frames = shop.frames(ROWS, seed=random)[0]
    return frames | {
        "customers": frames["customers"].drop("status").with_columns(y=noise(random, ROWS))
    }


def dated(random):
    frames = market.with_labels_apart(market.tables(random))
    labels = frames["labels"]
    y = pl.when(pl.col("state").is_not_null()).then(noise(random, len(labels), 0))
    return {name: frames[name] for name in ("edges", "nodes")} | {
        "labels": labels.with_columns(y=y).drop("state")
    }


def whole_graphs(random):
    count = ROWS // 2
    of = np.repeat(np.arange(count), 8)
    ends = {end: 6 * of + random.integers(6, size=len(of)) for end in ("source", "target")}
    nodes = np.arange(6 * count)
    return {
        "edges": pl.DataFrame({"graph": of} | ends),
        "nodes": pl.DataFrame(
            {"graph": nodes // 6, "id": nodes, "x": random.normal(size=len(nodes)).round(3)}
        ),
        "graph_labels": pl.DataFrame({"graph": np.arange(count), "y": noise(random, count)}),
    }


def molecules(random):
    pytest.importorskip("rdkit")
    rows = compounds().select("id", "smiles")
    longer = rows.select(pl.col("id") + "b", "CC(C)" + pl.col("smiles"))
    rows = pl.concat([rows, longer.rename({longer.columns[1]: "smiles"})])
    return {"molecules": rows.with_columns(y=noise(random, len(rows)))}


class Kind(NamedTuple):
    """`alone` is the table whose rows are predicted without regard to each other, if any."""

    make: Callable
    estimator: type = NodeClassifier
    options: tuple = (("label", "y"),)
    metric: str = "roc-auc"
    alone: str | None = None


KINDS = {
    "table": Kind(table, alone="nodes"),
    "graph": Kind(graph),
    "numbers": Kind(numbers, NodeRegressor, metric="r2"),
    "positives": Kind(positives, NodeRanker, ()),
    "database": Kind(database),
    "dated": Kind(
        dated, options=(("label", "y"), ("time", "date"), ("horizon", "10d")), alone="labels"
    ),
    "whole graphs": Kind(whole_graphs, GraphClassifier, (("label", "y"), ("graph_id", "graph"))),
    "molecules": Kind(molecules, GraphClassifier, alone="molecules"),
}
every_kind = pytest.mark.parametrize("name", KINDS)


def read(name, frames, folder, suffix="csv"):
    folder.mkdir(exist_ok=True)
    files = {key: folder / f"{key}.{suffix}" for key in frames}
    for key, frame in frames.items():
        getattr(frame, f"write_{suffix}")(files[key])
    files = {"database": folder, "nodes": "customers"} if name == "database" else files
    reader = read_graphs if KINDS[name].estimator is GraphClassifier else read_graph
    return reader(**files, **dict(KINDS[name].options))


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    """A kind's tables, the model of their labels, which are noise, and its answers."""

    @cache
    def fitted(name, seed=0):
        kind = KINDS[name]
        frames = kind.make(np.random.default_rng(seed))
        data = read(name, frames, tmp_path_factory.mktemp("fit"))
        model = kind.estimator(effort="quick", metric=kind.metric, random_state=0).fit(data)
        return frames, model, model.predict_frame(data)

    return fitted


def assert_same_answers(found, expected):
    """Of the rows that were found, by id, and with dates by date too."""
    keys = [name for name in found.columns if name in (found.columns[0], "date", "time")]
    columns = [*keys, *(k for k in found.columns if k.startswith(("p_", "score", "confidence")))]
    columns += ["prediction"] * ("low" in found.columns)
    assert len(columns) > len(keys)
    found, expected = (each.cast(dict.fromkeys(keys, pl.String)) for each in (found, expected))
    expected = expected.join(found, on=keys, how="semi")
    found, expected = (each.select(columns).sort(keys) for each in (found, expected))
    assert_frame_equal(found, expected, abs_tol=2e-3)


@every_kind
def test_labels_of_noise_are_estimated_at_chance(fit, name):
    chance = 0 if KINDS[name].metric == "r2" else 0.5
    found = [fit(name, seed)[1].estimate_["value"] for seed in range(4)]
    assert np.mean(found) < chance + 0.11  # Three standard errors, with so few labels.


@every_kind
def test_the_file_format_changes_no_answer(fit, name, tmp_path):
    frames, model, expected = fit(name)
    assert_same_answers(model.predict_frame(read(name, frames, tmp_path, "parquet")), expected)


@every_kind
def test_the_order_of_rows_changes_no_answer(fit, name, tmp_path):
    frames, model, expected = fit(name)
    shuffled = {key: each.sample(fraction=1, shuffle=True, seed=0) for key, each in frames.items()}
    assert_same_answers(model.predict_frame(read(name, shuffled, tmp_path)), expected)


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if kind.alone])
def test_the_batch_changes_no_answer(fit, name, tmp_path):
    (frames, model, expected), key = fit(name), KINDS[name].alone
    few = frames | {key: frames[key].filter(pl.col("y").is_null())[:3]}
    found = model.predict_frame(read(name, few, tmp_path))
    assert len(found) == 3
    assert_same_answers(found, expected)


def test_rows_after_a_cutoff_change_no_answer(fit, tmp_path):
    frames, model, expected = fit("dated")
    earlier = frames | {"edges": frames["edges"].filter(pl.col("date") < market.LAST)}
    assert len(earlier["edges"]) < len(frames["edges"])
    assert_same_answers(model.predict_frame(read("dated", earlier, tmp_path)), expected)
