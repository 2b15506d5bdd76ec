"""Fitting and predicting from a log of events, in the command and in Python."""

import json
import shlex
import sqlite3
from dataclasses import replace
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from logs import as_database, purchases
from polars.testing import assert_frame_equal

import hopstack
from hopstack.pipeline.pipeline import Pipeline

LOG, AT = purchases(), datetime(2024, 8, 1)
EARLY = LOG.filter(pl.col("date") < AT)
CHURN = ("--outcome", "count(*) = 0", "--horizon", "30d", "--metric", "roc-auc")
SPEND = {"outcome": "sum(quantity * price)", "horizon": "30d"}
QUICK = ("--effort", "quick", "--no-report")


@pytest.fixture
def events(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    EARLY.write_csv("orders.csv")
    LOG.write_csv("longer.csv")
    return "--events", "orders.csv"


def test_churn_is_one_command_and_a_longer_log_needs_no_flag(run, events, tmp_path):
    fitted = run(
        "fit",
        *events,
        *CHURN,
        "--positive",
        "true",
        "--flag-top",
        10,
        "--save-labels",
        "made.csv",
        "--out",
        "a",
    )
    answers, made = pl.read_csv("a/predictions.csv"), pl.read_csv("made.csv")
    assert answers["id"].to_list() == EARLY["customer_id"].unique().sort().to_list()
    assert (set(answers["time"]), answers["flagged"].sum()) == ({"2024-08-01"}, 10)
    gone = ~answers["id"].is_in(LOG.filter(pl.col("date") >= AT)["customer_id"].implode())
    assert answers["p_true"].filter(gone).mean() > answers["p_true"].filter(~gone).mean() + 0.3
    assert made.columns == ["id", "time", "outcome"]
    assert f"Made: {len(made)} labels for {made['id'].n_unique()} customers" in fitted.err
    assert "Warning" not in fitted.err
    assert "recency alone" in fitted.out
    assert "Recency alone" in (tmp_path / "a/report.html").read_text(encoding="utf-8")

    later = run("predict", "a/model.safetensors", "--events", "longer.csv", "--out", "later.csv")
    assert set(pl.read_csv("later.csv")["time"]) == {"2024-10-27"}
    assert "Warning" not in later.err
    again = ("--events", "longer.csv", "--at", "2024-08-01", "--out", "again.csv")
    run("predict", "a/model.safetensors", *again)
    assert_frame_equal(pl.read_csv("again.csv"), answers, abs_tol=1e-5)
    other = ("--outcome", "count(*)", *again)
    assert "another --outcome" in run("predict", "a/model.safetensors", *other, status=2).err
    assert "as of" in run("explain", "a/model.safetensors", *events, "--node", 3).out.lower()


def test_the_config_file_repeats_the_fit_and_the_model_forgets_at(run, events, tmp_path):
    flags = ("--events", "longer.csv", "--at", "2024-08-01", "--where", "quantity > 1")
    run("fit", *flags, *CHURN, *QUICK, "--active", "90d", "--every", "2w", "--out", "a")
    assert "Made: " in run("fit", "--config", "a/config.toml", "--out", "b").err
    assert_frame_equal(pl.read_csv("b/predictions.csv"), pl.read_csv("a/predictions.csv"))
    other = ("--outcome", "sum(quantity)", "--out", "c", "--json")
    assert run("fit", "--config", "a/config.toml", *other).json["metric"] == "r2"
    run("predict", "a/model.safetensors", "--events", "longer.csv", "--out", "later.csv")
    answers = pl.read_csv("later.csv")
    active = LOG.filter(pl.col("date") >= date(2024, 7, 29))["customer_id"]
    assert (set(answers["time"]), set(answers["id"])) == ({"2024-10-27"}, set(active))


def test_a_database_is_predicted_and_written_to(run, events):
    with sqlite3.connect("shop.db") as database:
        for name, table in as_database(LOG).items():
            rows = table.cast({pl.Datetime: pl.String}).rows()
            database.execute(f"create table {name} ({', '.join(table.columns)})")
            database.executemany(
                f"insert into {name} values ({', '.join('?' * table.width)})", rows
            )
    flags = (
        "--nodes",
        "customers",
        "--events",
        "order_items",
        "--time",
        "date",
        "--ignore",
        "status",
    )
    spend = ("--outcome", "sum(quantity * products.price)", "--where", "status <> 'cancelled'")
    options = (*flags, *spend, "--horizon", "30d", *QUICK, "--out", "a", "--json")
    estimate = run("fit", "--database", "shop.db", *options).json["estimate"]
    assert estimate["held_out"] > estimate["plain_rule"]["value"]
    run(
        "predict",
        "a/model.safetensors",
        "--database",
        "shop.db",
        "--out",
        "shop.db",
        "--table",
        "p",
    )
    written = [each for (each,) in database.execute("select prediction from p")]
    database.close()
    np.testing.assert_allclose(written, pl.read_csv("a/predictions.csv")["prediction"], rtol=1e-4)


def test_inspect_shows_the_outcome_at_each_date(run, events, tmp_path):
    options = (*events, *CHURN[:4], "--save-labels", "made.parquet")
    dates = run("inspect", *options, "--figures", ".", "--json").json["data"]["time"]["outcome"][
        "dates"
    ]
    made = pl.read_parquet("made.parquet").group_by("time").agg(pl.len(), pl.mean("outcome"))
    assert [(*each.values(),) for each in dates] == made.sort("time").cast(
        {"time": pl.String}
    ).rows()
    assert (tmp_path / "outcome.png").stat().st_size
    assert (
        f"{dates[-1]['nodes']} customers  {dates[-1]['mean']:.1%}  ###"
        in run("inspect", *options).out
    )


def test_evaluate_tests_the_periods_that_there_are(run, events):
    options = (*events, *CHURN, "--every", "60d", "--effort", "quick", "--json")
    found = run("evaluate", *options).json
    assert (found["split"], found["mean"] > 0.7) == ("time:2", True)


@pytest.mark.parametrize("data", [("--nodes", "orders.csv"), ("--database", "shop")])
def test_a_label_that_is_no_column_leads_to_a_command_that_works(run, events, data, tmp_path):
    (tmp_path / "shop").mkdir()
    for name, table in as_database(EARLY).items():
        table.write_csv(f"shop/{name}.csv")
    refusal = run("fit", *data, "--label", "churn", "--out", "a", status=2).err
    flags = shlex.split(refusal.rpartition(" pass ")[2].strip().rstrip("."))
    run("fit", *data[: 2 * ("shop" in data)], *flags, *QUICK, "--out", "a")


def test_what_cannot_be_done_is_refused(run, events):
    assert "--outcome 'sum(quantity)'" in run("fit", *events, "--out", "a", status=2).err
    assert (
        "is an input"
        in run("inspect", *events, *CHURN[:4], "--save-labels", "orders.csv", status=2).err
    )
    assert (
        "Give one with --events"
        in run("inspect", "--nodes", "orders.csv", *CHURN[:4], status=2).err
    )
    assert "does not support dated rows" in run("tune", *events, *CHURN, "--out", "a", status=2).err


def test_a_subquery_in_a_model_file_is_refused(run, events):
    run("fit", *events, *CHURN, *QUICK, "--out", "a")
    pipeline = Pipeline.load("a/model.safetensors")
    schema = pipeline.schema.with_options(
        where="price in (select price from read_csv('longer.csv'))"
    )
    replace(pipeline, schema=schema).save("changed.safetensors")
    refused = run("predict", "changed.safetensors", *events, "--out", "p.csv", status=2)
    assert "cannot hold a subquery" in refused.err


def test_a_log_too_short_for_a_later_period_still_has_intervals(run, events, tmp_path):
    run("fit", *events, "--outcome", "sum(quantity)", "--horizon", "110d", "--out", "a")
    estimate = json.loads((tmp_path / "a/summary.json").read_text(encoding="utf-8"))["estimate"]
    assert estimate["sample"]["held_out_together"] == "nodes"
    assert "changes over time" in estimate["caveats"][-1]
    assert (pl.read_csv("a/predictions.csv")["high"] > 0).all()


def answers_of(estimator=hopstack.NodeRegressor, **data):
    graph = hopstack.Graph.from_frames(at=AT, **data)
    model = estimator(effort="quick").fit(graph)
    return model, model.predict_frame(graph)


@pytest.fixture(scope="module")
def spend():
    return answers_of(events=EARLY, **SPEND)


@pytest.fixture(scope="module")
def keyed():
    return answers_of(
        database=as_database(LOG), nodes="customers", events="order_items", time="date", **SPEND
    )


@settings(max_examples=3)
@given(seed=st.integers(1, 1000), customers=st.integers(20, 150))
def test_events_from_at_on_change_no_prediction(spend, keyed, seed, customers):
    others = purchases(customers, seed=seed).filter(pl.col("date") >= AT)
    others = pl.concat([others.head(1).with_columns(date=AT), others])
    log = pl.concat([EARLY, others.with_columns(pl.col("quantity") * -seed)])
    assert_frame_equal(answers_of(events=log, **SPEND)[1], spend[1])
    tables = {"nodes": "customers", "events": "order_items", "time": "date"}
    database = as_database(log) | {k: as_database(LOG)[k] for k in ("customers", "products")}
    assert_frame_equal(answers_of(database=database, **tables, **SPEND)[1], keyed[1])


def test_the_plain_rule_is_the_last_period_of_the_held_out_labels(spend):
    estimate = spend[0].estimate_
    made = hopstack.Graph.from_frames(events=EARLY, at=AT, **SPEND).made_labels
    held = made.filter(pl.col("time") >= date.fromisoformat(estimate["periods"][0]["from"]))
    recent = pl.col("date").is_between(pl.col("time").dt.offset_by("-30d"), "time", closed="left")
    both = held.join(EARLY, left_on="id", right_on="customer_id").group_by("id", "time", "outcome")
    rows = both.agg(last=(pl.col("quantity") * pl.col("price")).filter(recent).sum())
    r2 = 1 - ((rows["outcome"] - rows["last"]) ** 2).mean() / rows["outcome"].var(ddof=0)
    assert estimate["plain_rule"] == {"name": "as in the last period", "value": pytest.approx(r2)}


def test_python_reads_a_bare_log_as_the_model_did_and_warns_of_drift(spend, caplog):
    model, answers = spend
    assert_frame_equal(model.predict_frame(hopstack.Graph.from_frames(events=EARLY)), answers)
    assert "Warning" not in caplog.text
    cents = pl.when(pl.col("date") >= AT).then(100 * pl.col("price")).otherwise("price")
    model.predict_frame(hopstack.Graph.from_frames(events=LOG.with_columns(price=cents)))
    assert "'events.price' has different values" in caplog.text


def test_an_outcome_may_be_a_text():
    kind = pl.format("kind {}", pl.col("customer_id") % 3)
    options = {"events": EARLY.with_columns(kind=kind), "outcome": "last(kind)", "horizon": "30d"}
    answers = answers_of(hopstack.NodeClassifier, active="60d", **options)[1]
    assert (answers["prediction"] == "kind " + (answers["id"] % 3).cast(pl.String)).mean() > 0.95


def test_a_log_of_only_the_new_events_is_refused():
    """Every customer would seem to be new, and those who have left would have no row."""
    model = hopstack.NodeClassifier(effort="quick").fit(
        hopstack.Graph.from_frames(events=EARLY, outcome="count(*) = 0", horizon="30d")
    )
    new = LOG.filter(pl.col("date").is_between(AT, datetime(2024, 8, 15)))
    with pytest.raises(hopstack.InputError, match="Give `events` the earlier rows too"):
        model.predict(hopstack.Graph.from_frames(events=new, schema=model.schema_))
    assert len(model.predict(hopstack.Graph.from_frames(events=LOG, schema=model.schema_)))


def test_those_without_events_and_those_long_gone_are_pointed_out(caplog):
    log = LOG.filter((pl.col("customer_id") % 2 == 0) | (pl.col("date") < datetime(2024, 4, 1)))
    tables = as_database(log)
    tables["customers"] = pl.DataFrame({"customer_id": range(1, 158)})
    asked = {"nodes": "customers", "events": "orders", "outcome": "count(*) = 0", "horizon": "30d"}
    graph = hopstack.Graph.from_frames(database=tables, **asked)
    never = 157 - log["customer_id"].n_unique()
    assert f"no prediction for {never} customers with no event before" in caplog.text
    assert "had been inactive for over 60 days" in caplog.text
    assert "active='60d'" in caplog.text
    with pytest.raises(hopstack.InputError, match="'157' has no prediction, as it has no event"):
        hopstack.NodeClassifier(effort="quick").fit(graph).explain(graph, 157)
    caplog.clear()
    hopstack.Graph.from_frames(database=tables, **asked, active="60d")
    assert "inactive" not in caplog.text
    assert "no prediction" not in caplog.text
