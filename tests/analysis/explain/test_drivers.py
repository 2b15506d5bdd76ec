"""Drivers find what was planted, and reasons give the values that a query of the tables would."""

import json
import re
from datetime import date, timedelta
from functools import cache

import generated
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import sparse

import hopstack
from hopstack import Graph, GraphClassifier, NodeClassifier, NodeRegressor
from hopstack.features.block import Feature
from hopstack.features.measures import Measure
from hopstack.pipeline import explaining
from hopstack.validation.drivers import Drivers

COUNT, START, CUTOFFS = 400, date(2023, 1, 1), (200, 240, 280, 320)


def shop():
    random = np.random.default_rng(0)
    buyers = np.repeat(np.arange(COUNT), 1 + random.poisson(random.gamma(3, 2, COUNT)))
    habits = random.normal(size=COUNT)[buyers] + random.normal(size=len(buyers)) / 2
    customers = {
        "customer_id": [f"c{k}" for k in range(COUNT)],
        "region_id": [f"r{k}" for k in random.integers(30, size=COUNT)],
        "age": random.integers(18, 80, COUNT),
        "plan": random.choice(["basic", "basic", "plus", "pro"], COUNT),
    }
    orders = {
        "customer_id": [f"c{k}" for k in buyers],
        "amount": np.exp(3 + habits / 2).round(2),
        "weight": random.random(len(buyers)).round(2),
        "date": [START + timedelta(int(k)) for k in random.integers(330, size=len(buyers))],
    }
    regions = {"region_id": [f"r{k}" for k in range(30)], "rent": random.integers(300, 999, 30)}
    tables = {"customers": customers, "orders": orders, "regions": regions}
    return {name: pl.DataFrame(each) for name, each in tables.items()}


def noisy(values):
    ranks = values.cast(pl.Float64).rank().to_numpy()
    return (ranks - ranks.mean()) / ranks.std() + np.random.default_rng(1).normal(
        size=len(ranks)
    ) / 2


def all_reasons(model, graph):
    joined = pl.concat_str("^reason_.$", separator="|", ignore_nulls=True)
    return model.predict_frame(graph, reasons=3).select(joined).to_series()


def assert_values(texts, pattern, expected):
    found = texts.str.extract(pattern).str.replace_all(",", "").cast(pl.Float64)
    assert found.count() > len(found) / 2
    known = found.is_not_null()
    np.testing.assert_allclose(found.filter(known), expected.filter(known), rtol=1e-3)


@pytest.mark.parametrize(
    ("value", "sign", "name", "source"),
    [
        (pl.col("age").first(), 1, "age", ("customers", "age", None)),
        (pl.col("rent").first(), -1, "rent of its region", ("regions", "rent", None)),
        (pl.col("amount").mean(), -1, "mean amount of its orders", ("orders", "amount", "mean")),
        (pl.col("amount").sum(), 1, "total amount of its orders", ("orders", "amount", "total")),
        (pl.len(), -1, "number of orders", ("orders", None, "count")),
    ],
)
def test_a_cause_in_a_database_is_found_with_its_true_values(value, sign, name, source):
    tables = shop()
    tables["orders"] = tables["orders"].drop("date")
    joined = tables["customers"].join(tables["regions"], "region_id", maintain_order="left")
    joined = joined.join(tables["orders"], "customer_id", maintain_order="left")
    values = joined.group_by("customer_id", maintain_order=True).agg(value=value)["value"]
    tables["customers"] = tables["customers"].with_columns(spend=sign * noisy(values))
    graph = Graph.from_frames(database=tables, nodes="customers", label="spend", task="regression")
    model = NodeRegressor(effort="quick").fit(graph)
    first = model.drivers_[0]
    assert (first["name"], first["direction"]) == (name, "up" if sign > 0 else "down")
    assert (first["table"], first["column"], first["aggregate"]) == source
    assert (
        0.5 < first["importance"] < sum(each["importance"] for each in model.drivers_) + 1e-9 < 1.02
    )
    reasons = model.predict_frame(graph, reasons=1)["reason_1"]
    assert_values(reasons, rf"^{name} is ([\d.,]+) \(typical: {first['typical']}\), [+-]", values)


@cache
def history(cause):
    tables = shop()
    cutoffs = pl.DataFrame({"at": [START + timedelta(k) for k in CUTOFFS]})
    rows = tables["orders"].join(cutoffs, how="cross").filter(pl.col("date") < pl.col("at"))
    recent = pl.col("date") >= pl.col("at") - timedelta(90)
    value = {
        "recency": (pl.col("at").first() - pl.col("date").max()).dt.total_days(),
        "total": pl.col("amount").filter(recent).sum(),
    }[cause]
    rows = rows.with_columns(date_asked="at").group_by("customer_id", "date_asked").agg(value=value)
    rows = rows.sort("date_asked", "customer_id")
    leaves = np.where(noisy(rows["value"]) > 0.6, "leaves", "stays")
    labels = rows.select(id="customer_id", date="date_asked", status=leaves)
    options = {"nodes": "customers", "labels": labels, "label": "status", "time": "date"}
    graph = Graph.from_frames(database=tables, horizon="30d", **options)
    return NodeClassifier(effort="quick").fit(graph), graph, rows["value"], tables, options


@pytest.mark.parametrize(
    ("cause", "pattern", "source"),
    [
        (
            "recency",
            r"^last order (\d+) days? ago \(typical: \d+( days)?\), [+-][\d.]+ points?$",
            ("orders", None, "days since the latest", None),
        ),
        (
            "total",
            r"^total amount of its orders in the last 90 days is ([\d.,]+) ",
            ("orders", "amount", "total", "90 days"),
        ),
    ],
)
def test_a_cause_in_a_history_is_one_driver_with_its_true_values(cause, pattern, source):
    model, graph, values, *_ = history(cause)
    first, *others = model.drivers_
    assert (first["table"], first["column"], first["aggregate"], first["span"]) == source
    assert (first["class"], first["direction"]) == ("leaves", "up")
    assert "amount" not in [each["column"] for each in others] or cause != "total"
    assert_values(model.predict_frame(graph, reasons=1)["reason_1"][: len(values)], pattern, values)


def test_reasons_depend_on_neither_the_future_nor_the_batch_nor_the_file(monkeypatch, tmp_path):
    model, graph, _, tables, options = history("total")
    whole = model.predict_frame(graph, reasons=3)
    last = START + timedelta(CUTOFFS[1])
    early = tables | {"orders": tables["orders"].filter(pl.col("date") < last)}
    options = options | {"labels": options["labels"].filter(pl.col("date") <= last)}
    model.save(tmp_path / "model")
    monkeypatch.setattr(explaining, "_BATCH", 200)
    loaded = hopstack.load(tmp_path / "model")
    found = loaded.predict_frame(
        Graph.from_frames(database=early, horizon="30d", **options), reasons=3
    )
    found = found.filter(pl.col("given").is_not_null())
    assert_frame_equal(found, whole.head(len(options["labels"])))
    assert (
        loaded.drivers_ == model.drivers_ == json.loads(json.dumps(model.drivers_, allow_nan=False))
    )


def test_an_effect_is_about_what_the_model_does_with_a_typical_value():
    customers = shop()["customers"]
    signal = noisy(customers["age"]) + 1.5 * (customers["plan"] == "pro").to_numpy()
    leaves = pl.Series(signal > 0.9).scatter(range(150), None)
    nodes = customers.select("age", "plan", id="customer_id", leaves=leaves)
    edges = pl.DataFrame({"source": ["c0"], "target": ["c1"]})
    graph = Graph.from_frames(edges, nodes, label="leaves")
    model = NodeClassifier(effort="quick").fit(graph)
    age, plan = model.drivers_[:2]
    assert (age["name"], age["class"], plan["curve"][0][0]) == ("age", "True", "pro")
    ages = nodes["age"].clone().scatter(range(70), int(age["typical"]))
    typical = Graph.from_frames(edges, nodes.with_columns(ages), label="leaves")
    falls = 100 * (model.predict_proba(graph) - model.predict_proba(typical))[:70, 1]
    both = all_reasons(model, graph)[:70]
    said = both.str.extract(r"age is [^|]*, ([+-][\d.]+) point").cast(float).fill_null(0)
    assert np.abs(said.to_numpy() - falls).mean() < 0.25 * np.abs(falls).mean()

    row = int(falls.argmax())
    for_it, against = (
        model.explain(graph, f"c{row}", each)["reasons"][0] for each in (True, False)
    )
    assert for_it["effect"] == pytest.approx(-against["effect"])
    assert for_it["text"] in both[row]


def test_a_node_is_explained_by_its_neighbours_labels_and_never_by_its_own():
    adjacency, _, truth = generated.communities(300)
    known, links = np.arange(300) % 2 == 0, (adjacency > 0).toarray()
    labels = np.where(known, np.where(truth == "ash", "ash", "other"), None)
    graph = Graph.from_scipy(adjacency, labels=labels.tolist())
    model = NodeClassifier("label-propagation").fit(graph)
    assert {each["direction"] for each in model.drivers_ if each["column"] == "label"} == {"up"}
    texts = all_reasons(model, graph)
    two_steps = 1.0 * links @ links * (1 - np.eye(300))
    checked = 0
    for who, reach in {"its neighbours": links, "its neighbours' neighbours": two_steps}.items():
        shares = 100 * (reach @ (1.0 * (labels == "ash"))) / (reach @ (1.0 * known)).clip(1e-9)
        said = (
            texts.str.extract(rf"(?:^|\|)(\d+)% of {who} have label = ash").cast(float).to_numpy()
        )
        assert np.all(np.isnan(said) | (np.abs(said - shares) <= 0.51))
        checked += np.sum(known & ~np.isnan(said))
    assert checked > 100


def test_whole_graphs_are_explained_by_their_nodes():
    random = np.random.default_rng(0)
    sizes = random.integers(4, 30, 120)
    graphs = [Graph.from_scipy(sparse.eye_array(size, k=1)) for size in sizes]
    model = GraphClassifier(effort="quick").fit(graphs, np.where(sizes > 20, "long", "short"))
    first = model.drivers_[0]
    assert (first["name"], first["class"], first["direction"]) == ("number of nodes", "long", "up")
    assert model.explain(graphs, 7)["reasons"][0]["value"] == str(sizes[7])


def measured(**columns):
    return Measure.of_columns(
        [Feature(name, "t", name) for name in columns], np.c_[*columns.values()]
    )


def test_near_copies_are_one_driver_and_noise_is_none():
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 1000))
    words = sparse.random_array((1000, 900), density=0.02, format="csr", rng=0)
    measures = measured(a=a, again=np.exp(a) + noise / 50, b=b, c=c, noise=noise)
    measures += [Measure(Feature("words", "t"), words, "words", unit="words", levels=["w"] * 900)]
    found = Drivers.fit(measures, (2 * a - b + c**2 / 2)[:, None], []).summary()
    assert [each["name"] for each in found] in (["a", "b", "c"], ["again", "b", "c"])
    assert [each["direction"] for each in found] == ["up", "down", "mixed"]
    np.testing.assert_allclose(
        [each["importance"] for each in found], np.array([4, 1, 0.5]) / 5.5, atol=0.05
    )


def test_a_gap_is_a_value_and_a_constant_answer_has_no_driver():
    values = np.where(np.arange(200) % 5, np.arange(200.0) % 7, np.nan)
    answers = np.where(np.isnan(values), 0.9, 0.2)[:, None]
    drivers = Drivers.fit(measured(income=values), answers, ["yes"])
    assert drivers.summary()[0]["if_missing"] == pytest.approx(0.9, abs=0.03)
    [text] = drivers.reasons(measured(income=values[:1]), answers[:1], 1)["reason_1"]
    assert re.fullmatch(r"income: none \(typical: 3\), \+(6[89]|70) points", text)
    flat = Drivers.fit(measured(income=values), 0 * answers + 0.3, ["yes"])
    assert flat.summary() == []
    assert flat.reasons([], answers, 2).null_count().row(0) == (200, 200)


def test_drivers_are_measured_on_rows_that_the_model_did_not_learn_from(monkeypatch):
    seen, fit = [], Drivers.fit
    monkeypatch.setattr(Drivers, "fit", lambda *given: seen.append(given[1]) or fit(*given))
    graph = generated.labelled_graph(90, labelled=90)[0]
    pipeline = NodeClassifier(effort="quick").fit(graph)._pipeline
    assert sorted(seen[0].tolist()) == sorted(pipeline.held_out.outputs.tolist())
    assert pipeline.drivers.held_out


@pytest.mark.parametrize(("name", "unread"), [("mlp", "neighbours"), ("label-propagation", "feat")])
def test_what_a_model_never_reads_is_no_driver(name, unread):
    graph = generated.labelled_graph(150, labelled=60)[0]
    model = NodeClassifier(name, settings={"epochs": 20} if name == "mlp" else None).fit(graph)
    assert model.drivers_
    assert not [each["name"] for each in model.drivers_ if unread in each["name"]]


def test_an_explanation_adds_its_reasons_up_by_column_and_by_path():
    model, graph, *_ = history("total")
    found = model.explain(graph, "c7")
    amounts = [each["effect"] for each in found["reasons"] if each["column"] == "amount"]
    assert {"column": "amount", "effect": sum(amounts), "value": None} in found["columns"]
    assert "its orders" in [each["path"] for each in found["paths"]]
    assert found["labelled"] == found["neighbours"] == []
