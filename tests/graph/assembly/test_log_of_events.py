"""The labels that an outcome makes of a log, and how the log is read."""

from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import START, as_database, purchases
from polars.testing import assert_frame_equal

from hopstack import Graph, InputError, read_graph
from hopstack.graph.assembly.events import task
from hopstack.graph.leaks.check import Leaks
from hopstack.runtime.messages import collecting_notes

LOG, HOUR, DAY = purchases(), timedelta(hours=1), timedelta(1)
CHURN = {"id": "customer_id", "time": "date", "outcome": "count(*) = 0", "horizon": "30d"}
SPEND = {"nodes": "customers", "events": "order_items", "time": "date", "horizon": "30d"}
SPEND |= {"outcome": "sum(quantity * products.price)", "where": "orders.status <> 'cancelled'"}
BY_HAND = {
    "count(*) = 0": lambda amounts: not amounts,
    "count(*)": len,
    "SUM(amount) > 2": lambda amounts: sum(amounts) > 2,
    "sum(amount)": sum,
    "sum(amount) filter (where amount > 1) = 0": lambda xs: not sum(x for x in xs if x > 1),
    "avg(amount)": lambda amounts: sum(amounts) / len(amounts) if amounts else None,
    "max(amount) - min(amount)": lambda amounts: max(amounts) - min(amounts) if amounts else None,
}


def read(log=LOG, **options):
    return Graph.from_frames(events=log, **CHURN | options)


def said(log=LOG, **options):
    with collecting_notes() as notes:
        return read(log, **options), " ".join(each.text for each in notes)


def asked_on(graph):
    return graph.task.dated.written(graph.task.dated.at)


# Many events lie on a midnight, which is a window's edge, or a second before one.
MOMENTS = st.builds(
    lambda day, seconds: START.replace(tzinfo=UTC) + timedelta(day, seconds),
    st.integers(1, 20),
    st.sampled_from([0, 0, -1, 1, 40_000]),
)
EVENTS = st.tuples(
    st.sampled_from(["a", "b", "c", "d", None]), MOMENTS, st.integers(-2, 5), st.integers(-11, 12)
)


@given(
    events=st.lists(EVENTS, min_size=15, max_size=50),
    horizon=st.sampled_from([12, 24, 72]),
    every=st.sampled_from([None, "1d", "36h"]),
    active=st.sampled_from([None, 4]),
    least=st.sampled_from([None, 0]),
)
@pytest.mark.parametrize("outcome", BY_HAND)
def test_the_labels_are_those_of_a_plain_loop(outcome, events, horizon, every, active, least):
    at, span = START.replace(tzinfo=UTC) + 19 * DAY, horizon * HOUR
    # These make every outcome vary, and leave a node to ask about.
    events += [("e", at - k * 5 * HOUR, k * k % 7, 0) for k in range(1, 90)]
    events += [("f", at - 19 * DAY + HOUR, 1, 0), ("f", at - 3.5 * DAY, 4, 0)]
    rows = [(who, t.astimezone(timezone(z * HOUR)).isoformat(), x) for who, t, x, z in events]
    graph = Graph.from_frames(
        events=pl.DataFrame(rows, ["user", "when", "amount"], orient="row"),
        outcome=outcome,
        where=None if least is None else f"amount > {least}",
        horizon=f"{horizon}h",
        every=every,
        active=active and f"{active}d",
        at=str(at),
    )

    def asked(time):
        since = time - (active or 99) * DAY
        return {who for who, when, *_ in events if who and since <= when < time}

    def by_hand(node, start):
        own = [x for who, when, x, _ in events if who == node and start <= when < start + span]
        return BY_HAND[outcome]([x for x in own if least is None or x > least])

    made = graph.made_labels.with_columns(pl.col("time").cast(pl.Datetime("us", "UTC")))
    times = made["time"].unique()
    expected = {(node, t): by_hand(node, t) for t in times for node in asked(t)}
    found = {(node, time): value for node, time, value in made.rows()}
    assert found == pytest.approx({k: v for k, v in expected.items() if v is not None})
    assert len(found) == len(made) == graph.task.trainable.sum()
    assert times.max() + span <= at
    ids, last = graph.ids.filter(graph.task.asked), graph.task.dated.from_events.past["period 1"]
    assert set(ids) == asked(at)
    assert last.filter(graph.task.asked).to_list() == [by_hand(node, at - span) for node in ids]
    counts = graph.task.dated.from_events.so_far["count"].fill_null(0).filter(graph.task.asked)
    seen = {(who, when) for who, when, x, _ in events if when < at and (least is None or x > least)}
    assert counts.to_list() == [sum(who == node for who, _ in seen) for node in ids]


def test_a_database_gives_the_labels_of_its_joined_lines():
    paid = LOG.with_row_index().with_columns(paid=pl.col("index") % 5 > 0)
    flat = read(paid, outcome="sum(quantity * price)", where="paid")
    ignoring = ["status", "products.price"]
    for options in ({}, {"outcome": 'sum(QUANTITY * "price")', "ignore": ignoring}):
        keyed = Graph.from_frames(database=as_database(LOG), **SPEND | options)
        assert_frame_equal(keyed.made_labels, flat.made_labels)
    assert "status" not in keyed.dataset.node_types["orders"].columns


def test_lines_without_a_date_take_the_only_one_of_their_parents():
    tables, unnamed = as_database(LOG), SPEND | {"time": None}
    tables["customers"] = tables["customers"].with_columns(joined=START - DAY)
    made = Graph.from_frames(database=tables, **unnamed).made_labels
    named = Graph.from_frames(database=tables, **SPEND).made_labels
    assert_frame_equal(made, named)
    tables["orders"] = tables["orders"].with_columns(shipped=pl.col("date") + DAY)
    with pytest.raises(InputError, match=r"'orders\.date' or 'orders\.shipped'"):
        Graph.from_frames(database=tables, **unnamed)


def test_a_price_and_its_refunds_come_to_nothing():
    parts = (LOG.filter(pl.col("customer_id") < 50).with_columns(price=x) for x in (0.1, 0.2, -0.3))
    log = pl.concat([*parts, LOG.filter(pl.col("customer_id") >= 50)])
    made = read(log, outcome="sum(price) > 0").made_labels
    assert made.filter("outcome")["id"].min() >= 50


def test_a_slip_among_the_numbers_is_named():
    prices = LOG["price"].cast(pl.String).scatter(5, "about 9")
    with pytest.raises(InputError, match=r"1 cell .* 'about 9'.*`type='price=number'`"):
        read(LOG.with_columns(prices), outcome="sum(price)")
    read(LOG.with_columns(prices), outcome="sum(price)", type="price=number")


def test_a_row_of_an_undated_table_is_not_asked_about_before_its_first_event():
    """Or its being there would tell that it will buy."""
    last, june = LOG["customer_id"][-1], date(2024, 6, 1)
    tables = as_database(LOG.filter((pl.col("customer_id") != last) | (pl.col("date") > june)))
    made = Graph.from_frames(database=tables, **SPEND).made_labels
    assert made["time"].min() < june < made.filter(id=last)["time"].min()


def test_of_two_keys_to_the_nodes_one_must_be_named():
    transfers = LOG.select("date", sender="customer_id", recipient=pl.col("product_id") - 99)
    tables = {"accounts": pl.DataFrame({"id": range(1, 151)}), "transfers": transfers}
    keys = ["transfers.sender=accounts", "transfers.recipient=accounts"]
    options = {"database": tables, "nodes": "accounts", "key": keys, "horizon": "30d"}
    with pytest.raises(InputError, match=r"`events='transfers\.sender'`"):
        Graph.from_frames(events="transfers", outcome="count(*)", **options)
    made = Graph.from_frames(
        events="transfers.recipient", outcome="count(*)", **options
    ).made_labels
    assert made.filter(pl.col("outcome") > 0)["id"].max() == 30


def test_a_log_is_read_as_people_export_it(tmp_path):
    """With ids as floats, guests, returns, an order's number, a code with few values and spaces."""
    log = LOG.with_row_index().select(
        pl.format("C{}", "index").alias("Invoice No"),
        pl.when(pl.col("index") % 9 > 0)
        .then(pl.format("{}.0", "customer_id"))
        .alias("Customer ID"),
        pl.col("date").dt.strftime("%d/%m/%Y").alias("Order Date"),
        pl.when(pl.col("index") % 10 > 0)
        .then("price")
        .otherwise(-pl.col("price"))
        .alias("Net Value"),
        StockCode="product_id",
        store_id=pl.col("index") % 3,
    )
    log.write_csv(tmp_path / "Sales.csv", null_value="NULL")
    options = {"outcome": 'sum("net value")', "where": "\"Invoice No\" like 'C%'", "horizon": "30d"}
    with collecting_notes() as notes:
        graph = read_graph(events=tmp_path / "Sales.csv", **options)
    assert f"no 'Customer ID' in {log['Customer ID'].null_count()} rows" in str(notes)
    assert (
        graph.dataset.sizes["Sales"] == len(graph.dataset.edge_types["Sales.StockCode"]) == len(log)
    )
    assert [*graph.dataset.node_types] == ["customer", "StockCode", "Sales"]
    assert graph.dataset.node_types["Sales"].columns.columns == ["Net Value", "store_id"]
    last = graph.made_labels.filter(pl.col("time") == pl.max("time"))
    later = log.filter(
        LOG["date"].dt.date() >= last["time"][0], pl.col("Customer ID").is_in(last["id"].implode())
    )
    assert last["outcome"].sum() == pytest.approx(later["Net Value"].sum())


def test_the_id_is_never_guessed_to_be_the_product():
    with pytest.raises(InputError, match="Use `id` to name the column: 'email', 'product_id'"):
        read(LOG.rename({"customer_id": "email"}), id=None)


def test_a_sender_and_a_recipient_are_nodes_of_one_type():
    log = LOG.select("date", sender="customer_id", recipient=pl.col("product_id") + 40)
    graph = read(log, id="sender")
    assert graph.dataset.sizes["sender"] == pl.concat([log["sender"], log["recipient"]]).n_unique()
    assert {each.target for each in graph.dataset.edge_types.values()} == {"sender"}


def test_tables_of_nodes_add_their_columns():
    customers = pl.DataFrame({"customer_id": range(100, 0, -1), "age": range(100)})
    products = pl.DataFrame({"product_id": range(140, 110, -1), "kind": range(30)})
    graph = read(nodes=[products, customers], group="age")
    keys, kinds = (
        graph.dataset.edge_types["events.product_id"],
        graph.dataset.node_types["product_id"],
    )
    expected = LOG.join(products, "product_id", "left", maintain_order="left")["kind"]
    assert kinds.columns["kind"].gather(keys.ends).equals(expected)
    assert_frame_equal(graph.made_labels, read().made_labels, check_row_order=False)
    assert len(np.unique(graph.groups.codes)) == LOG["customer_id"].n_unique()


def test_the_order_of_the_rows_changes_no_label():
    assert_frame_equal(
        read(LOG.sample(fraction=1, shuffle=True, seed=0)).made_labels, read().made_labels
    )


def test_of_many_labels_all_are_kept_and_a_sample_is_learned_from(monkeypatch):
    whole = read()
    monkeypatch.setattr(task, "_MOST_LEARNED", 400)
    some = read()
    assert_frame_equal(some.made_labels, whole.made_labels)
    assert some.task.known.sum() == 400
    assert np.array_equal(np.unique(some.task.dated.times), np.unique(whole.task.dated.times))


class TestTheEnd:
    BUSY = purchases(customers=900, days=182)  # To the end of June.

    def test_a_whole_log_is_asked_about_just_after_its_last_event(self):
        graph, text = said(self.BUSY, horizon="7d")
        assert asked_on(graph) == "2024-07-01"
        assert graph.made_labels["time"].max() == date(2024, 6, 24)
        assert "partly" not in text

    @pytest.mark.parametrize(("horizon", "asked"), [(1, "2024-06-30"), (30, "2024-07-01")])
    def test_no_label_covers_a_last_day_that_is_cut_short(self, horizon, asked):
        log = self.BUSY.filter(pl.col("date") < datetime(2024, 6, 30, 14))
        graph, text = said(log, horizon=f"{horizon}d")
        assert graph.made_labels["time"].max() + horizon * DAY == date(2024, 6, 30)
        assert asked_on(graph) == asked
        assert "incomplete from 2024-06-30" in text

    def test_a_stray_date_is_not_the_end(self):
        stray = self.BUSY.head(1).with_columns(date=datetime(2025, 3, 1))
        assert asked_on(read(pl.concat([self.BUSY, stray]))) == "2024-07-01"

    @pytest.mark.parametrize("form", ["%F", "%Y-%m"])
    def test_no_label_covers_a_month_that_is_missing(self, form):
        log = LOG.filter(pl.col("date").dt.month() != 6).with_columns(
            pl.col("date").dt.strftime(form)
        )
        graph, text = said(log, horizon="30d" if form == "%F" else "1mo")
        shares = graph.made_labels.group_by("time").agg(pl.mean("outcome"))["outcome"]
        assert len(shares) >= 5
        assert shares.max() < 0.7
        assert "no events between 2024-05" in text

    def test_links_have_no_outcomes_to_keep_out_of_a_missing_month(self):
        log = LOG.filter(pl.col("date").dt.month() != 6)
        assert "no outcome" not in said(log, outcome=None, task="links", target="product_id")[1]

    def test_a_stray_early_date_adds_no_dates_to_learn_from(self):
        stray = LOG.head(1).with_columns(date=datetime(2014, 3, 1))
        assert read(pl.concat([stray, LOG])).made_labels["time"].min() >= date(2023, 12, 20)

    def test_a_pause_of_every_winter_is_no_hole(self):
        log = purchases(days=900).filter(pl.col("date").dt.month().is_between(3, 10))
        assert "no events between" not in said(log)[1]

    def test_no_label_passes_the_end_for_a_later_at(self):
        graph, text = said(self.BUSY, at="2024-08-01")
        assert "every node will look inactive because of that" in text
        assert asked_on(graph) == "2024-08-01"
        assert graph.made_labels["time"].max() == date(2024, 6, 1)

    def test_a_pause_like_earlier_ones_is_no_thin_end(self):
        weekdays = self.BUSY.filter(pl.col("date").dt.weekday() < 6)
        graph, text = said(weekdays, at="2024-07-01", horizon="7d")
        assert graph.made_labels["time"].max() == date(2024, 6, 24)
        assert "partly" not in text

    def test_months_move_by_the_calendar_and_a_thin_one_is_left_out(self):
        log = self.BUSY.filter(pl.col("date") < datetime(2024, 6, 4))
        months = log.with_columns(pl.col("date").dt.strftime("%Y-%m"))
        graph = read(months, outcome="count(*)", horizon="1mo")
        assert asked_on(graph) == "2024-06-01"
        made = graph.made_labels.filter(time=date(2024, 3, 1))
        march = months.filter(pl.col("customer_id").is_in(made["id"].implode()), date="2024-03")
        assert made["outcome"].sum() == len(march)
        assert graph.task.trainable.sum() == len(graph.made_labels)

    @pytest.mark.parametrize("at", [None, "2024-06-20"])
    @pytest.mark.parametrize("day", ["14d", "last"])
    def test_one_day_in_each_month_gives_each_window_one_month(self, day, at):
        first = pl.col("date").dt.date().dt.month_start()
        dates = first.dt.offset_by(day) if day == "14d" else first.dt.month_end()
        log = self.BUSY.select("customer_id", date=dates)
        made = read(log, outcome="count(distinct date)", at=at).made_labels
        assert set(made.group_by("time").agg(pl.max("outcome"))["outcome"]) == {1}
        assert set(made["time"].dt.day()) == {20 if at else 1}

    @pytest.mark.parametrize(
        ("form", "horizon", "whole"),
        [("%Y-%m", "7d", "1mo"), ("%F", "12h", "1d"), ("%F", "40h", "2d")],
    )
    def test_a_horizon_cannot_cut_through_the_unit_of_the_dates(self, form, horizon, whole):
        with pytest.raises(InputError, match=f"`horizon='{whole}'`"):
            read(self.BUSY.with_columns(pl.col("date").dt.strftime(form)), horizon=horizon)

    def test_a_calendar_of_later_dates_does_not_move_it(self):
        tables = as_database(LOG)
        planned = tables["orders"].head(1).with_columns(order_id=10**6, date=datetime(2025, 5, 1))
        tables["orders"] = pl.concat([tables["orders"], planned], how="vertical_relaxed")
        assert asked_on(Graph.from_frames(database=tables, **SPEND)) == asked_on(read())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": "1y"}, r"run for 300 days.*`horizon='7\dd'`"),
        ({"horizon": None}, "needs a `horizon` above 0"),
        ({"every": "soon"}, "`every` takes a number and a unit"),
        ({"active": 0}, "`active` must be above 0"),
        ({"outcome": "quantity > 0"}, "into one value.*`outcome='sum\\(quantity\\)'`"),
        ({"outcome": "sum(quantty)"}, r"Did you mean 'quantity'.*`outcome='sum\(quantity\)'`"),
        ({"outcome": "sum(quantity"}, "cannot be evaluated.*`outcome='count\\(\\*\\) = 0'`"),
        ({"outcome": "sum(*)"}, "must name its columns"),
        ({"outcome": "max(date)"}, "gives a Date"),
        ({"outcome": "count(*) >= 0"}, r"is true for every node.*`outcome='sum\(quantity\)'`"),
        ({"where": "quantity"}, "a condition on one event.*`where='quantity > 0'`"),
        ({"where": "sum(quantity) > 0"}, "a condition on one event"),
        ({"where": "quantity > avg(quantity)"}, "a condition on one event"),
        ({"where": "row_number() over (order by date desc) < 99"}, "a condition on one event"),
        ({"outcome": "log(1 + sum(price), 2, 3)"}, r"log\(1 \+ sum\(price\), 2, 3\)"),
        ({"where": "quantity < 0"}, "None of .* events matches"),
        ({"label": "churn", "outcome": None}, r"`outcome='count\(\*\) = 0'`"),
        ({"id": "client"}, "no column in the event frame called 'client'"),
        ({"ignore": "prize"}, "Did you mean 'price'"),
        ({"at": "2020-01-01"}, "Give `at` a later date"),
        ({"time": "none"}, "cannot be 'none'"),
        ({"group": "price"}, "one value for each node"),
    ],
)
def test_a_question_that_cannot_be_asked_says_what_would_work(options, message):
    with pytest.raises(InputError, match=message):
        read(**options)


@pytest.mark.parametrize(
    "text",
    [
        "quantity in (select a from read_csv('{}'))",
        "quantity in(\n SeLeCt a from read_csv('{}'))",
        "quantity in (/* */ select a from read_csv('{}'))",
        "quantity in (-- \n select a from read_csv('{}'))",
        "quantity = any ((select a from read_csv('{}')))",
        "exists (with t as (select * from read_parquet('{}')) select 1 from t)",
        "quantity in (from read_csv('{}'))",
    ],
)
@pytest.mark.parametrize("option", ["outcome", "where"])
def test_a_subquery_never_reaches_polars(option, text, tmp_path, monkeypatch):
    parsed, parse = [], pl.sql_expr
    monkeypatch.setattr(pl, "sql_expr", lambda sql: parsed.append(sql) or parse(sql))
    with pytest.raises(InputError, match="cannot hold a subquery"):
        read(**{option: text.format(tmp_path / "private.csv")})
    assert not any("private" in each for each in parsed)


def test_an_expression_may_read_the_dates_of_the_events():
    made = read(
        outcome="count(distinct cast(date as date))", where="date >= date '2024-09-01'"
    ).made_labels
    days = LOG.filter(pl.col("date") >= made["time"].max()).select(
        "customer_id", pl.col("date").dt.date()
    )
    assert made.filter(pl.col("time") == pl.max("time"))["outcome"].sum() == days.n_unique()
    assert made.filter(pl.col("time") < date(2024, 8, 1))["outcome"].sum() == 0


def test_a_text_may_hold_the_words_of_a_subquery():
    log = LOG.with_columns(plan=pl.lit("select"))
    assert_frame_equal(
        read(log, where="plan in ('select', 'from')").made_labels, read().made_labels
    )


def test_columns_that_are_overwritten_as_events_come_are_left_out():
    log, end = purchases(customers=600), START + 300 * DAY
    customers = log.group_by("customer_id", maintain_order=True).agg(
        total_bought=pl.sum("quantity"),
        last_order=pl.max("date"),
        status=pl.when(pl.max("date") < end - 60 * DAY)
        .then(pl.lit("lost"))
        .otherwise(pl.lit("on")),
        first_order=pl.min("date"),
        wholesale=pl.max("quantity") > 4,
        age=pl.first("customer_id") % 50,
    )
    left_out = Leaks.of(read(log, nodes=customers)).left_out
    assert [each.name for each in left_out] == ["total_bought", "last_order", "status"]
    assert len(Leaks.of(read(log, nodes=customers, type={"status": "category"})).left_out) == 2
    tables = as_database(log) | {
        "profiles": customers.select("customer_id", "last_order", "status")
    }
    options = SPEND | {"time": "orders.date", "type": {"last_order": "category"}}
    graph = Graph.from_frames(database=tables, key="profiles.customer_id=customers", **options)
    assert [each.name for each in Leaks.of(graph).left_out] == ["profiles.status"]


@pytest.mark.parametrize("form", ["nodes", "joined", "database"])
def test_the_total_spent_is_left_out_wherever_it_stands(form):
    """It is no total of one column, and prices differ so much that it follows none."""
    log = purchases(customers=600).with_columns(price=1.3 ** (pl.col("product_id") - 100))
    spent = (pl.col("quantity") * pl.col("price")).sum()
    customers = log.group_by("customer_id", maintain_order=True).agg(
        spent=spent, vip=spent > 20_000, orders=pl.len(), first_price=pl.first("price")
    )
    if form == "database":
        graph = Graph.from_frames(database=as_database(log) | {"customers": customers}, **SPEND)
    else:
        joined = log.join(customers, "customer_id")
        graph = read(log, nodes=customers) if form == "nodes" else read(joined)
    assert [each.column for each in Leaks.of(graph).left_out] == ["spent", "vip", "orders"]


def test_columns_of_an_event_that_look_ahead_are_left_out_and_those_that_look_back_stay():
    time, end = pl.col("date"), START + 300 * DAY
    own = {
        "next_order": time.shift(-1),
        "days_to_next": (time.shift(-1) - time).dt.total_days(),
        "is_last": time == time.max(),
        "last_order": time.shift(),
        "days_since": time.diff().dt.total_days(),
        "bought_so_far": pl.col("quantity").cum_sum(),
        "cancels": (time == time.max()) & (time < end - 60 * DAY),
        "due": time + 30 * DAY,
    }
    log = purchases(customers=600).with_columns(
        v.over("customer_id").alias(k) for k, v in own.items()
    )
    assert [each.column for each in Leaks.of(read(log)).left_out] == [*own][:3]
    told = read(log, type={"events.is_last": "number"}, ignore="events.next_order")
    assert [each.name for each in Leaks.of(told).left_out] == ["events.days_to_next"]
