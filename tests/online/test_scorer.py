"""What a scorer does for each kind of model, and with rows that it must refuse."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tills
from polars.testing import assert_frame_equal

import hopstack
from hopstack import Graph, InputError

EXAMPLES = Path(__file__).parents[2] / "examples" / "data"


def assert_alike(found, wanted):
    assert_frame_equal(found, wanted, rel_tol=1e-5, abs_tol=1e-5)


@pytest.fixture(scope="module")
def shop():
    early, later = tills.parted(tills.tables("orders", 1), 100)
    return tills.fitted("orders", early), early, later


def test_a_refusal_in_the_last_table_leaves_nothing_behind(shop):
    model, early, later = shop
    scorer, first = model.online(database=early), later["orders"]["order_id"][0]
    bad = later["lines"].with_columns(quantity=pl.lit("12 or so"))
    with pytest.raises(InputError, match="'quantity'"):
        scorer.add(later | {"lines": bad})
    with pytest.raises(InputError, match=f"no order with the id '{first}'"):
        scorer.predict(first)
    assert scorer.add(later) == sum(map(len, later.values()))


def test_a_row_that_is_sent_again_counts_once_and_a_changed_one_is_refused(shop):
    model, early, _ = shop
    scorer, order = model.online(database=early), early["orders"].row(5, named=True)
    assert scorer.add("orders", order | {"date": order["date"].isoformat()}) == 0
    with pytest.raises(InputError, match="its 'weight' is different"):
        scorer.add("orders", order | {"weight": 99})


def test_threads_score_while_rows_are_added(shop):
    model, early, later = shop
    scorer = model.online(database=early)
    scorer.add({k: later[k] for k in ("customers", "products")})
    old, ids = scorer.predict("o7"), later["orders"]["order_id"]

    def work(order):
        scorer.add({k: later[k].filter(order_id=order) for k in ("orders", "lines")})
        return scorer.predict("o7")

    with ThreadPoolExecutor(4) as pool:
        assert all(each.equals(old) for each in pool.map(work, ids))
    whole = {name: pl.concat([early[name], later[name]]) for name in early}
    assert_alike(scorer.predict(ids), tills.batch(model, "orders", whole)[-len(ids) :])


def test_rows_from_json_join_files_whose_dates_and_numbers_are_spelt_otherwise(tmp_path):
    log = tills.tables("log", 1)["events"].sort("date").with_columns(pl.col("quantity") * 1.5)
    for name, rows in (("all", log), ("early", log[:-30])):
        spelling = {"datetime_format": "%d.%m.%Y", "separator": ";", "decimal_comma": True}
        rows.write_csv(tmp_path / f"{name}.csv", **spelling)
    graph = hopstack.read_graph(events=tmp_path / "all.csv", **tills.OPTIONS["log"])
    model = hopstack.NodeClassifier(effort="quick").fit(graph)
    scorer = model.online(events=tmp_path / "early.csv")
    scorer.add("early", log[-30:].with_columns(pl.col("date").dt.to_string("%F")).to_dicts())
    wanted = model.predict_frame(graph)
    assert_alike(scorer.predict(wanted["id"], at=wanted["time"][0]), wanted)
    scorer.refresh()
    assert_alike(scorer.predict(wanted["id"]), wanted)


def test_a_database_without_dates_is_answered_as_the_batch_does(shop):
    _, early, later = shop
    graph = Graph.from_frames(database=early, nodes="orders", label="late", time="none")
    model = hopstack.NodeClassifier(effort="quick").fit(graph)
    scorer, whole = (
        model.online(database=early),
        {k: pl.concat([early[k], later[k]]) for k in early},
    )
    assert_alike(scorer.predict(["o3", "o1"]), model.predict_frame(graph)[[3, 1]])
    wanted = tills.batch(model, "orders", whole, reasons=1)[-len(later["orders"]) :]
    assert_alike(scorer.predict(rows=later, reasons=1), wanted)
    with pytest.raises(InputError, match="without dates"):
        scorer.predict("o3", at="2023-01-01")


def test_a_plain_graphs_nodes_are_looked_up_and_new_ones_get_the_batchs_class():
    edges, nodes = (pl.read_csv(EXAMPLES / "club" / f"{k}.csv") for k in ("edges", "nodes"))
    name, label, (source, target) = nodes.columns[0], "interest", edges.columns[:2]
    new = nodes.filter(pl.col(label).is_null())[-10:]
    touched = pl.any_horizontal(pl.col(source, target).is_in(new[name].implode()))
    old = {"edges": edges.filter(~touched), "nodes": nodes.join(new, on=name, how="anti")}
    model = hopstack.NodeClassifier(effort="quick").fit(
        graph := Graph.from_frames(**old, label=label)
    )
    scorer, rows = model.online(**old), {"nodes": new, "edges": edges.filter(touched)}
    assert_alike(scorer.predict(graph.ids[:3]), model.predict_frame(graph)[:3])
    whole = Graph.from_frames(edges, pl.concat([old["nodes"], new]), schema=model.schema_)
    wanted, unkept = model.predict_frame(whole)[-10:], scorer.predict(rows=rows)
    assert unkept["prediction"].equals(wanted["prediction"])
    np.testing.assert_allclose(unkept["confidence"], wanted["confidence"], atol=0.15)
    scorer.add(rows)
    assert scorer.is_behind
    assert_alike(scorer.predict(new[name]), unkept)
    scorer.refresh()
    assert_alike(scorer.predict(new[name]), wanted)


def test_an_added_link_counts_at_once_for_its_source_and_for_all_after_a_refresh():
    log = (
        tills.tables("log", 0)["events"]
        .select("customer_id", "product_id")
        .unique(maintain_order=True)
    )
    options = {"task": "links", "other_kind": "product_id"}
    model = hopstack.LinkPredictor(effort="quick", top=3).fit(
        graph := Graph.from_frames(log, **options)
    )
    scorer, wanted = model.online(edges=log), model.predict_frame(graph, reasons=1).filter(id="c20")
    assert_alike(scorer.predict("c20", reasons=1), wanted)
    more = pl.DataFrame({"customer_id": ["c20", "newcomer"], "product_id": wanted["target"][0]})
    assert scorer.predict(rows={"edges": more[1:]}, top=2)["id"].to_list() == ["newcomer"] * 2
    scorer.add("edges", more)
    assert wanted["target"][0] not in scorer.predict(["c20", "newcomer"])["target"]
    scorer.refresh()
    whole = model.predict_frame(Graph.from_frames(pl.concat([log, more]), **options))
    assert_alike(scorer.predict(whole["id"].unique(maintain_order=True)), whole)


def test_molecules_need_no_data():
    pytest.importorskip("rdkit")
    table = pl.read_csv(EXAMPLES / "lab" / "compounds.csv")[:60]
    graphs = hopstack.read_graphs(molecules=table, label="active")
    model = hopstack.GraphClassifier(effort="quick").fit(graphs)
    wanted = model.predict_frame(graphs, reasons=1)[:2]
    assert_alike(
        model.online().predict(rows={"molecules": table[:2]}, reasons=1).drop("given"),
        wanted.drop("given"),
    )
    assert_alike(model.online(molecules=table).predict(wanted["id"], reasons=1), wanted)


def test_the_default_date_follows_a_first_row_after_a_long_gap_but_not_a_slip():
    log = tills.tables("log", 0)["events"]
    scorer = tills.fitted("log", {"events": log}).online(events=log)
    row = log.row(0, named=True)
    scorer.add("events", [row | {"date": "2023-07-01T08:00"}, row | {"date": "2199-01-01"}])
    for _ in range(2):
        assert str(scorer.predict(row["customer_id"])["time"][0]) == "2023-07-02"
        scorer.refresh()


def test_a_reading_that_is_replaced_is_let_go_at_once(shop):
    model, early, later = shop
    scorer = model.online(database=early)
    scorer.add(later)
    parts = [*map(weakref.ref, (scorer._engine, scorer._engine.index))]
    gc.disable()
    try:
        scorer.refresh()
        assert [each() for each in parts] == [None, None]
    finally:
        gc.enable()
