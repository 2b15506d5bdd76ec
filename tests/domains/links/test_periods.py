"""The periods that dated links are learned from and tested on."""

from datetime import datetime

import logs
import polars as pl
import pytest

import hopstack
from hopstack.pipeline.links import LinkPlan
from hopstack.pipeline.workspace import Workspace
from hopstack.workflows.evaluate import evaluate

LOG = logs.purchases(customers=900, days=182).select("customer_id", "product_id", "date")


def options_of(form, log):
    ends = {"edges": {"source": "customer_id"}, "events": {"id": "customer_id"}}[form]
    asked = {"target": "product_id", "time": "date", "horizon": "28d", "task": "links"}
    return {form: log} | ends | asked


@pytest.mark.parametrize("form", ["events", "edges"])
@pytest.mark.parametrize(("hour", "start"), [(23, "2024-06-03"), (14, "2024-06-02")])
def test_no_period_covers_a_last_day_that_is_cut_short(form, hour, start, caplog):
    log = LOG.filter(pl.col("date") < datetime(2024, 6, 30, hour))
    graph = hopstack.Graph.from_frames(**options_of(form, log))
    model = hopstack.LinkPredictor(effort="quick").fit(graph)
    assert model.estimate_["by_date"][-1]["time"] == start
    assert caplog.text.count("incomplete from 2024-06-30") == (hour == 14)
    assert str(model.predict_frame(graph)["time"][0])[:10] == "2024-07-01"


@pytest.mark.parametrize("form", ["events", "edges"])
def test_nor_does_a_period_that_is_evaluated(form):
    log = LOG.filter(pl.col("date") < datetime(2024, 6, 30, 14))
    graph = hopstack.Graph.from_frames(**options_of(form, log))
    plan = LinkPlan(relation=None, top=10, repeats=None, effort="quick", seed=0)
    found = evaluate(plan, graph, Workspace(), split="time:1")
    assert {each["time"] for each in found["runs"]} == {"2024-06-02"}
