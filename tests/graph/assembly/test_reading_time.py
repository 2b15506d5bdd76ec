"""Which date each row gets, and when a fit may do without `time`."""

from datetime import date, datetime, timedelta

import market
import numpy as np
import polars as pl
import pytest
from market import said_by

from hopstack import Graph, NodeClassifier, read_graph
from hopstack.pipeline.supervision import supervise
from hopstack.runtime.messages import InputError
from hopstack.schema.times import ALWAYS, DAY, INSTANT

FRAMES = market.tables()
ACCOUNTS, PAYMENTS, QUESTIONS = FRAMES.values()
ROW = pl.int_range(pl.len())


def seconds(dates):
    return dates.cast(pl.Datetime("us")).dt.epoch("us").to_numpy() / 1e6


PAID = seconds(PAYMENTS["date"])


def bank(payments=PAYMENTS, questions=QUESTIONS, **options):
    """Receipts take their payments' dates."""
    frames = FRAMES | {"payments": payments, "questions": questions}
    return market.read(frames, market.as_database, **options)


def orders(is_open, count=200):
    """One a day."""
    late = pl.when(~is_open).then(pl.when(ROW % 3 == 0).then(pl.lit("yes")).otherwise(pl.lit("no")))
    columns = {"order_id": [f"o{k}" for k in range(count)], "placed": market.days(range(count))}
    return pl.DataFrame(columns).with_columns(size=ROW % 7, late=late)


def refunds(of, days=3):
    later = pl.col("placed") + timedelta(days)
    return of.select("order_id", refunded=later, refund_id=pl.format("r{}", ROW), amount=ROW % 5)


def shop(rows, others=None, **options):
    database = {"orders": rows} | (others or {})
    return Graph.from_frames(database=database, nodes="orders", label="late", **options)


LATER, MIXED, NONE = orders(ROW >= 150), orders(ROW % 4 == 1), orders(ROW < 0)


@pytest.mark.parametrize(
    ("rows", "others", "words"),
    [
        (LATER, {}, "later than the labelled"),
        (orders(ROW == 199), {}, "later than the labelled"),
        (LATER.with_columns(pl.col("placed").dt.strftime("%d/%m/%Y")), {}, "later than"),
        (MIXED, {"refunds": refunds(MIXED.filter(late="yes"))}, "'refunds' has fewer events after"),
        (NONE, {"refunds": refunds(NONE)}, "'refunds' has later events"),
    ],
)
def test_a_fit_that_would_ignore_time_stops(rows, others, words):
    graph = shop(rows, others)
    with pytest.raises(InputError, match=rf"{words}.*`time='placed'`.*`time='none'`"):
        NodeClassifier().fit(graph)
    assert len(supervise(shop(rows, others, time="none")).train) == rows["late"].count()


@pytest.mark.parametrize(
    ("rows", "others"),
    [
        (MIXED, {"refunds": refunds(MIXED)}),
        (NONE, {}),
        (NONE, {"refunds": refunds(NONE, days=-3)}),
        (NONE.drop("placed"), {"refunds": refunds(NONE)}),
        (LATER.rename({"placed": "date_of_birth"}), {}),
    ],
)
def test_any_other_fit_runs(rows, others):
    assert len(supervise(shop(rows, others)).train) == rows["late"].count()


def test_the_stop_follows_edges_labels_apart_and_parents():
    edges = NONE.select(source="order_id", target=pl.lit("o0"), at=pl.col("placed") + timedelta(9))
    lines = LATER.select("order_id", "late", line_id=pl.format("l{}", ROW))
    database = {"orders": LATER.drop("late"), "lines": lines}
    for name, given in (
        ("placed", {"edges": edges, "nodes": NONE}),
        ("placed", {"nodes": LATER.select("order_id", "size"), "labels": LATER.drop("size")}),
        ("orders.placed", {"database": database, "nodes": "lines"}),
    ):
        graph = Graph.from_frames(**given, label="late")
        with pytest.raises(InputError, match=f"`time='{name}'`"):
            supervise(graph)


def test_a_schema_remembers_that_dates_are_features():
    schema = shop(LATER, time="none").schema
    assert schema.options.time == ("none",)
    assert shop(LATER, schema=schema).task.dated is None


def test_dated_labels_need_a_horizon_which_may_be_zero():
    with pytest.raises(InputError, match="needs `horizon`"):
        NodeClassifier(effort="quick").fit(bank(horizon=None))
    assert bank(horizon=0).task.trainable.sum() == QUESTIONS["state"].count()


@pytest.mark.parametrize(("extra", "dates"), [(0, market.DATES - 1), (1, market.DATES - 2)])
def test_a_label_is_known_as_its_horizon_ends(extra, dates):
    graph = bank(horizon=timedelta(market.STEP, extra))
    assert graph.task.trainable.sum() == dates * market.ACCOUNTS


def test_a_table_is_dated_by_its_only_dates_then_and_later():
    payments = PAYMENTS.rename({"date": "paid"}).with_columns(due_date=pl.lit(market.LAST))
    graph = bank(payments)
    np.testing.assert_array_equal(graph.dataset.dates("receipts"), PAID)
    later = bank(payments.with_columns(seen=pl.lit(market.LAST)), schema=graph.schema)
    np.testing.assert_array_equal(later.dataset.dates("payments"), PAID)


@pytest.mark.parametrize(
    ("name", "options"),
    [("shipping_limit_date", {}), ("sent", {"type": "sent=date"}), ("sent", {"ignore": "sent"})],
)
def test_a_deadline_dates_nothing(name, options):
    lines = refunds(LATER).rename({"refunded": name})
    graph = shop(LATER, {"lines": lines}, time="placed", horizon=0, **options)
    np.testing.assert_array_equal(graph.dataset.dates("lines"), seconds(LATER["placed"]))


def test_a_birth_date_is_known_under_any_name():
    born = pl.lit(date(1960, 1, 1)) + pl.duration(days=40 * ROW)
    lines = refunds(LATER).drop("refunded").with_columns(naissance=born)
    graph = shop(LATER, {"lines": lines}, time="placed", horizon=0)
    assert "naissance" in graph.other_kinds["lines"].columns
    people = NONE.drop("placed").with_columns(naissance=born)
    assert len(supervise(shop(people, {"refunds": refunds(NONE)})).train) == len(NONE)


def test_of_two_dates_the_latest_named_counts_and_else_it_stops():
    payments = PAYMENTS.rename({"date": "sent"}).with_columns(
        cleared=pl.col("sent") + pl.duration(days=ROW % 3 - 1)
    )
    with pytest.raises(InputError, match=r"'sent' and 'cleared'.*`time='payments.sent'`"):
        bank(payments)
    latest = np.maximum(PAID, seconds(payments["cleared"]))
    for names in (["sent", "cleared"], ["payments.cleared", "sent"]):
        graph = bank(payments, time=["date", *names])
        np.testing.assert_array_equal(graph.dataset.dates("payments"), latest)


def test_two_dates_of_an_unlinked_table_stop_nothing():
    apart = pl.DataFrame({"first": market.days([1, 2]), "last": market.days([3, 4])})
    assert shop(LATER, {"terms": apart}, time="placed", horizon=0).task.dated.own_rows


def test_rows_to_predict_are_not_dated_by_a_guess_about_their_parents():
    rows = LATER.with_columns(account_id=pl.format("a{}", ROW % 40))
    others = {"accounts": ACCOUNTS, "refunds": refunds(rows)}
    with pytest.raises(InputError, match=r"`time='orders\.placed'`"):
        shop(rows, others, time="refunded", horizon=0)


def test_a_column_named_with_its_table_dates_only_that(tmp_path):
    graph = bank(time=["payments.date", "labels.date"])
    assert (graph.dataset.dates("accounts") == ALWAYS).all()
    with pytest.raises(InputError, match=r"payments\.date"):
        bank(time=["payments.dat", "date"])
    for name in ("may", "june"):
        LATER.write_csv(tmp_path / f"{name}.csv")
    first = read_graph(nodes=tmp_path / "may.csv", label="late", time="may.placed", horizon=0)
    later = read_graph(nodes=tmp_path / "june.csv", schema=first.schema)
    np.testing.assert_array_equal(later.task.dated.times, seconds(LATER["placed"]))


@pytest.mark.parametrize("layout", [market.as_database, market.with_labels_apart])
@pytest.mark.parametrize(
    "cell", [None, "1900-01-01", "1970-01-01", "9999-12-31", "0000-00-00", date(9999, 12, 31)]
)
def test_an_event_without_a_real_date_is_as_good_as_absent(layout, cell):
    dates = pl.col("date").cast(pl.String) if isinstance(cell, str) else pl.col("date")
    payments = PAYMENTS.with_columns(date=pl.when(ROW % 8 > 0).then(dates).otherwise(pl.lit(cell)))
    graph, said = said_by(market.read, FRAMES | {"payments": payments}, layout)
    without = market.read(FRAMES | {"payments": PAYMENTS.filter(ROW % 8 > 0)}, layout)
    assert "no date in 200 rows" in said
    assert graph.dataset.sizes == without.dataset.sizes
    for name, edges in without.dataset.edge_types.items():
        times = graph.dataset.times_of(graph.dataset.edge_types[name])
        np.testing.assert_array_equal(times, without.dataset.times_of(edges))


def test_the_first_of_1970_is_a_date_among_its_like():
    payments = PAYMENTS.with_columns(pl.col("date") - (market.START - date(1970, 1, 1)))
    frames = {"payments": payments, "accounts": ACCOUNTS.drop("date"), "questions": QUESTIONS}
    assert market.read(frames, market.as_database).dataset.dates("payments").min() == 0


def test_an_undated_account_loses_its_cells_and_keeps_its_payments():
    accounts = ACCOUNTS.with_columns(date=pl.when(ROW > 0).then("date"))
    dataset = market.read(FRAMES | {"accounts": accounts}, market.as_database).dataset
    assert dataset.nodes.columns["region"].is_null().arg_true().to_list() == [0]
    assert len(dataset.edge_types["payments.account_id"]) == len(PAYMENTS)


def test_an_undated_row_to_predict_is_seen_by_no_other():
    rows = LATER.with_columns(placed=pl.when(ROW > 0).then("placed"))
    graph = shop(rows, time="placed", horizon=0)
    assert graph.dataset.dates("orders")[0] == graph.task.dated.times.max()
    assert graph.dataset.nodes.columns["size"][0] == 0


def test_a_day_ends_before_a_question_by_the_second_sees_it():
    noon = QUESTIONS.with_columns(pl.col("date").cast(pl.Datetime) + timedelta(hours=12))
    fitted = bank(questions=noon)
    for graph in (fitted, bank(at="2023-07-01 12:00"), bank(schema=fitted.schema)):
        np.testing.assert_array_equal(graph.dataset.dates("payments"), PAID + DAY - INSTANT)
    np.testing.assert_array_equal(fitted.task.dated.times, seconds(noon["date"]))


def test_a_month_ends_before_a_question_by_the_day_sees_it():
    graph = bank(PAYMENTS.with_columns(pl.col("date").dt.strftime("%Y-%m")))
    ends = seconds(PAYMENTS["date"].dt.month_end()) + DAY - INSTANT
    np.testing.assert_array_equal(graph.dataset.dates("payments"), ends)


def test_rows_that_inherit_times_of_day_see_no_event_of_their_day():
    rows = LATER.with_columns(pl.col("placed").cast(pl.Datetime) + timedelta(hours=9))
    lines = rows.select("order_id", "late", line_id=pl.format("l{}", ROW))
    checks = lines.select("line_id", checked=LATER["placed"], check_id=pl.format("c{}", ROW))
    database = {"orders": rows.drop("late"), "lines": lines, "checks": checks}
    graph = Graph.from_frames(database, "lines", label="late", time="placed", horizon=0)
    assert (graph.dataset.dates("checks") > graph.task.dated.times).all()


def test_a_row_is_never_earlier_than_one_that_it_points_to():
    early = refunds(LATER).with_columns(pl.col("refunded") - pl.duration(days=9 * (ROW < 20)))
    graph = shop(LATER, {"refunds": early}, time="placed", horizon=0)
    expected = np.maximum(seconds(early["refunded"]), seconds(LATER["placed"]))
    np.testing.assert_array_equal(graph.dataset.dates("refunds"), expected)


def test_but_a_row_that_is_asked_about_after_its_history_keeps_it():
    history = refunds(LATER, days=-9)
    graph = shop(LATER, {"visits": history}, time="placed", horizon=0)
    np.testing.assert_array_equal(graph.dataset.dates("visits"), seconds(history["refunded"]))


@pytest.mark.parametrize("layout", [market.as_database, market.with_labels_apart])
@pytest.mark.parametrize("counter", ["id", "snapshot_id"])
def test_dated_labels_may_have_an_id_of_their_own(layout, counter):
    frames = FRAMES | {"questions": QUESTIONS.with_row_index(counter)}
    graph = market.read(frames, layout)
    for each in (graph, market.read(frames, layout, schema=graph.schema)):
        assert each.ids.to_list() == QUESTIONS["account_id"].to_list()
        assert each.task.table.columns.columns == ["calls"]


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%d/%m/%Y %H:%M"])
def test_a_feature_may_hold_dates_with_the_day_first(form, tmp_path):
    opened = [(datetime(2020, 1, 13) + timedelta(k)).strftime(form) for k in range(len(ACCOUNTS))]
    market.write(tmp_path, FRAMES | {"accounts": ACCOUNTS.with_columns(opened=pl.Series(opened))})
    files = {name: tmp_path / f"{name}.csv" for name in ("edges", "nodes", "labels")}
    graph = read_graph(**files, label="state", time="date", horizon=0)
    fitted = market.Fitted(graph)
    rows = {row["column"]: row["type"] for row in fitted.history.describe()}
    assert rows["opened"] == "date"
    later = read_graph(**files, schema=graph.schema)
    np.testing.assert_array_equal(
        fitted.transform(later).features, fitted.transform(graph).features
    )


def test_the_note_on_undated_nodes_names_their_table():
    said = said_by(market.read, FRAMES | {"accounts": ACCOUNTS.drop("date")})[1]
    assert "the rows of the node frame as known at every date" in said


def test_a_row_whose_dated_parent_is_missing_is_hidden():
    lines = LATER.select("order_id", line_id=pl.format("l{}", ROW), price=ROW % 9)
    graph, said = said_by(shop, LATER.head(180), {"lines": lines}, time="placed", horizon=0)
    np.testing.assert_array_equal(graph.dataset.dates("lines"), seconds(LATER["placed"])[:180])
    assert "Left out 20 rows of 'lines'" in said


def test_an_edge_is_never_earlier_than_its_ends():
    edges = LATER.select(source="order_id", target=pl.lit("o9"), placed="placed")
    graph = Graph.from_frames(edges, LATER, label="late", time="placed", horizon=0)
    times = graph.dataset.times_of(graph.relations[0])
    assert times.min() == seconds(LATER["placed"])[9]


def test_a_further_node_table_is_dated_by_its_only_dates():
    closed = ACCOUNTS.select("account_id", closed=pl.lit(market.LAST), debt=1.5)
    dataset = market.read(FRAMES, nodes=[ACCOUNTS.drop("date"), closed]).dataset
    assert dataset.nodes.columns.columns == ["region"]
    assert (dataset.dates("earlier rows") == seconds(closed["closed"])).all()


def test_later_test_rows_stop_a_fit_as_open_ones_do():
    def split(test):
        part = pl.when(test).then(pl.lit("test")).otherwise(pl.lit("train"))
        return shop(NONE.with_columns(split=part), {"refunds": refunds(NONE)})

    assert len(supervise(split(ROW % 4 == 1)).train) == 150
    with pytest.raises(InputError, match="later than the labelled"):
        supervise(split(ROW >= 150))


@pytest.mark.parametrize("name", ["placed", "refunded"])
def test_a_later_row_of_a_further_node_table_is_not_joined(name):
    more = refunds(LATER).drop("refund_id")
    more = more.with_columns(pl.col("refunded") - pl.duration(days=3 * (ROW % 2)))
    nodes = [LATER, more.rename({"refunded": name}).reverse()]
    graph = Graph.from_frames(nodes=nodes, label="late", time="placed", horizon=0)
    assert graph.dataset.nodes.columns["amount"].is_null().to_list() == [True, False] * 100
    np.testing.assert_array_equal(graph.task.dated.times, seconds(LATER["placed"]))
