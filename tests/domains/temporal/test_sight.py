"""What a dated row sees, what a fit keeps of it, and that the order of rows decides nothing."""

from dataclasses import replace

import market
import numpy as np
import polars as pl
import pytest
from market import days, said_by

import hopstack
from hopstack.domains.temporal.evidence import Evidence
from hopstack.graph.labels import Groups

DATED = {"time": "date", "horizon": "3d", "label": "late"}


def ids(prefix, numbers):
    return [f"{prefix}{k}" for k in numbers]


def shop(orders=400):
    """An order is late if its lines are heavy. Ten are placed each day, and the last are open."""
    random, day = np.random.default_rng(0), np.arange(orders) // 10
    weight, owner = random.normal(size=orders), np.repeat(np.arange(orders), 6)
    late = pl.Series(np.where(weight > 0, "yes", "no")).set(pl.Series(day == day.max()), None)
    tables = {
        "buyers": {"buyer_id": ids("b", range(8)), "age": random.integers(20, 70, 8)},
        "products": {"product_id": ids("p", range(30)), "size": random.normal(size=30)},
        "makers": {"maker_id": ids("m", range(9)), "stars": random.normal(size=9)},
        "orders": {
            "order_id": ids("o", range(orders)),
            "buyer_id": ids("b", random.integers(8, size=orders)),
            "date": days(day),
            "fee": random.normal(size=orders),
            "late": late,
        },
        "lines": {
            "order_id": ids("o", owner),
            "product_id": ids("p", random.integers(30, size=len(owner))),
            "maker_id": ids("m", random.integers(9, size=len(owner))),
            "weight": random.normal(weight[owner], 0.2),
        },
    }
    return {name: pl.DataFrame(columns) for name, columns in tables.items()}


def read(tables, nodes="orders", **more):
    return hopstack.Graph.from_frames(tables, nodes, **DATED | more)


def columns_of(graph, fitted=None):
    block = (fitted or market.Fitted(graph)).transform(graph)
    return {each.name: block.features[:, k] for k, each in enumerate(block.columns)}


def likeness(columns, word, truth):
    """The best correlation of a column that is named so."""
    found = [each for name, each in columns.items() if word in name and np.ptp(each)]
    return max((abs(np.corrcoef(each, truth)[0, 1]) for each in found), default=0)


@pytest.mark.parametrize("layout", ["rows", "junction", "labels apart"])
def test_an_order_sees_its_lines_and_their_products(layout):
    tables, more = shop(), {}
    lines = tables["lines"].join(tables["products"], on="product_id", maintain_order="left")
    means = lines.group_by("order_id", maintain_order=True).agg(pl.mean("weight", "size"))
    if layout == "junction":
        tables["lines"] = tables["lines"].drop("maker_id")
        del tables["makers"]
    if layout == "labels apart":
        more = {"labels": tables["orders"].select("order_id", "date", "late")}
        tables["orders"] = tables["orders"].drop("late")
    columns = columns_of(read(tables, **more))
    assert likeness(columns, "weight", means["weight"]) > 0.98
    assert likeness(columns, "size", means["size"]) > 0.7
    assert likeness(columns, "fee", tables["orders"]["fee"]) > 0.98


@pytest.mark.parametrize("junction", [False, True])
def test_a_deadline_is_a_feature_by_how_far_off_it_is(junction):
    tables, wait = shop(), np.random.default_rng(1).integers(9, size=(2, 400))
    due, limit = (pl.col("date") + pl.duration(days=pl.Series(each)) for each in wait)
    limits = tables["orders"].select("order_id", ship_limit=limit)
    lines = tables["lines"].drop(["maker_id"] * junction).join(limits, on="order_id")
    columns = columns_of(
        read(tables | {"orders": tables["orders"].with_columns(due=due), "lines": lines})
    )
    assert likeness(columns, "due (days ahead)", wait[0]) > 0.999
    assert likeness(columns, "ship_limit (days ahead)", wait[1]) > 0.999
    assert "due (time)" not in columns


def test_a_nodes_date_is_measured_from_each_question():
    frames = market.tables()
    ends = market.days(np.random.default_rng(0).integers(300, size=market.ACCOUNTS))
    frames["accounts"] = frames["accounts"].with_columns(expires=ends)
    asked = frames["questions"].join(
        frames["accounts"].drop("date"), on="account_id", maintain_order="left"
    )
    left = (asked["expires"] - asked["date"]).dt.total_days()
    assert likeness(columns_of(market.read(frames)), "expires (days ahead)", left) > 0.999


def test_a_line_sees_its_order_and_that_orders_buyer():
    tables = shop(100)
    lines = tables["lines"].join(tables["orders"], on="order_id", maintain_order="left")
    lines = lines.join(tables["buyers"], on="buyer_id", maintain_order="left")
    tables["lines"] = tables["lines"].with_columns(lines["late"])
    tables["orders"] = tables["orders"].drop("late")
    columns = columns_of(read(tables, "lines"))
    assert likeness(columns, "fee", lines["fee"]) > 0.98
    assert likeness(columns, "age", lines["age"]) > 0.98


@pytest.mark.parametrize("keys", [["order_id"], ["order_id", "product_id"]])
def test_an_order_sees_no_refund_of_its_day_nor_that_refunds_lines(keys):
    tables = shop()
    refunded = tables["orders"].filter(late="yes").with_columns(product_id=pl.lit("p1"))
    refunded = refunded.with_columns(refund_id="r" + pl.col("order_id"), paid="fee", kept="fee")
    tables["refunds"] = refunded.select("refund_id", "order_id", "date", "paid")
    tables["refund_lines"] = refunded.select("refund_id", *keys, "kept")
    graph = read(tables)
    assert "refund_lines" in dict(graph.dataset.tables)
    columns = columns_of(graph)
    own = {name: each for name, each in columns.items() if name.startswith("its refund")}
    assert own
    assert not np.ptp([*own.values()], axis=1).any()


def test_an_order_does_not_see_a_later_row_that_it_points_to():
    tables = shop()
    orders = tables["orders"].with_columns(trip_id="t" + pl.col("order_id"))
    wait = pl.duration(days=pl.int_range(pl.len()) % 2)
    trips = orders.select("trip_id", pl.col("date") + wait, miles=pl.col("fee").reverse())
    miles = columns_of(read(tables | {"orders": orders, "trips": trips}))[
        "its trip: mean trips.miles"
    ]
    assert np.corrcoef(miles[::2], trips["miles"][::2])[0, 1] > 0.98
    assert not np.ptp(miles[1::2])


@pytest.mark.parametrize("layout", [market.with_labels_apart, market.as_database])
def test_the_order_of_tied_events_changes_no_bit(layout):
    frames = market.tables()
    frames["payments"] = frames["payments"].with_columns(pl.col("date").dt.truncate("10d"))
    shuffled = frames | {"payments": frames["payments"].sample(fraction=1, shuffle=True, seed=0)}
    graphs = [market.read(each, layout) for each in (frames, shuffled)]
    first, second = map(market.Fitted, graphs)
    np.testing.assert_array_equal(*(first.transform(each).features for each in graphs))
    assert first.history.names == second.history.names


def test_nor_does_that_of_lines_without_ids():
    tables = shop()
    shuffled = tables | {"lines": tables["lines"].sample(fraction=1, shuffle=True, seed=0)}
    fitted = market.Fitted(read(tables))
    np.testing.assert_array_equal(*(fitted.transform(read(t)).features for t in (tables, shuffled)))


def with_noise(table, count, seed=0):
    """The table's own columns come last."""
    random = np.random.default_rng(seed)
    noise = {f"a{k}": random.normal(size=len(table)) for k in range(count)}
    return pl.DataFrame(noise).hstack(table)


def test_the_column_that_tells_is_kept_wherever_it_stands():
    frames = market.tables()
    frames["payments"] = with_noise(frames["payments"], 40)
    history = market.Fitted(market.read(frames, market.as_database)).history
    assert history.node_types["payments"].owners[0] == "amount"
    assert len(history.node_types["payments"].kept) == 16


def test_so_is_one_of_a_rows_many_own_columns():
    tables = shop()
    hint = pl.col("fee") + 2 * (pl.col("late") == "yes").fill_null(False)
    tables["orders"] = with_noise(tables["orders"].with_columns(hint=hint), 230)
    assert "hint" in market.Fitted(read(tables, id="order_id")).history.node.owners


def test_so_is_a_rare_category():
    frames, random = market.tables(), np.random.default_rng(0)
    bad = frames["questions"].filter(state="bad")
    disputes = bad.select(
        "account_id", pl.col("date") - pl.duration(days=1), page=pl.lit("dispute")
    )
    usual = (
        frames["payments"].select("account_id", "date").sample(9000, with_replacement=True, seed=0)
    )
    usual = usual.with_columns(page=pl.Series(ids("page", random.integers(20, size=len(usual)))))
    database = {"accounts": frames["accounts"], "visits": pl.concat([usual, disputes])}
    names = market.Fitted(market.read(frames, market.as_database, edges=database)).history.names
    assert "its visits: mean visits.page = dispute" in names


def test_so_is_the_table_that_tells_whatever_its_name_and_size():
    frames, random = market.tables(), np.random.default_rng(0)
    payments = frames["payments"].select("account_id", "date", "amount")
    more = pl.concat([payments, payments.head(50)])
    others = {f"a{k}": more.with_columns(amount=random.normal(size=len(more))) for k in range(26)}
    database = {"accounts": frames["accounts"], **others, "payments": payments}
    fitted, said = said_by(market.Fitted, market.read(frames, market.as_database, edges=database))
    assert "its payments" in fitted.history.aggregations
    assert "Left out 'its a" in said


def test_test_labels_choose_nothing():
    frames = market.tables()
    questions = frames["questions"].drop_nulls()
    is_test = pl.col("date") > market.START + market.HORIZON * 6
    questions = questions.with_columns(
        split=pl.when(is_test).then(pl.lit("test")).otherwise(pl.lit("train"))
    )
    questions = with_noise(questions, 230)
    kept = []
    for column in ("a1", "a2"):
        planted = pl.when(pl.col(column) > 0).then(pl.lit("bad")).otherwise(pl.lit("good"))
        labels = questions.with_columns(state=pl.when(is_test).then(planted).otherwise("state"))
        graph = market.read(frames | {"questions": labels}, id="account_id", split_column="split")
        kept.append(market.Fitted(graph).history.names)
    assert kept[0] == kept[1]


def test_chance_is_no_evidence():
    """Else the labels that are held out for the estimate would have chosen what predicts them."""
    task, random = read(shop()).task.take(np.arange(390)), np.random.default_rng(1)
    truth = task.labels.values[:, None]
    noise = np.hstack([random.normal(size=(390, 500)), random.random((390, 500)) < 0.02])
    evidence = Evidence.of(task, task.known)
    evidence.weigh(np.hstack([noise, truth + noise[:, :1], truth * noise[:, :1]]), table="t")
    assert np.flatnonzero(evidence.for_columns("t")[0]).tolist() == [1000, 1001]


def test_a_group_is_one_witness():
    task = read(shop()).task.take(np.arange(390))
    groups = Groups("g", task.labels.values * 3 + np.arange(390) % 3)
    evidence = Evidence.of(replace(task, groups=groups), task.known)
    evidence.weigh(np.random.default_rng(0).normal(size=(6, 50))[groups.codes], table="t")
    assert not evidence.for_columns("t")[0].any()


@pytest.fixture(scope="module")
def model():
    tables = shop()
    tables["lines"] = tables["lines"].with_columns(line=pl.int_range(pl.len()) % 6)
    return hopstack.NodeClassifier(effort="quick").fit(read(tables))


def new_orders(count, **change):
    """With the lines of the last orders changed."""
    tables = shop(400 + count)
    changed = {
        k: pl.when(pl.int_range(pl.len()) >= 2400).then(v).otherwise(k) for k, v in change.items()
    }
    lines = tables["lines"].with_columns(line=pl.int_range(pl.len()) % 6, **changed)
    return tables | {"lines": lines}


@pytest.mark.parametrize("empty", [[], ["fee", "buyer_id"]])
def test_one_new_order_is_scored_though_its_lines_number_looks_like_an_id(model, empty):
    tables = new_orders(0)
    order = tables["orders"].tail(1).with_columns(pl.lit(None).alias(name) for name in empty)
    for weight, answer in ((2.0, "yes"), (-2.0, "no")):
        lines = tables["lines"].tail(6).with_columns(weight=weight)
        assert [*model.predict(read(tables | {"orders": order, "lines": lines}))] == [answer]


def test_new_rows_in_another_unit_are_noticed_among_the_old(model):
    assert "Column" not in said_by(model.predict, read(new_orders(20)))[1]
    graph = read(new_orders(20, weight=pl.col("weight") * 100))
    assert "Column 'lines.weight' has different values" in said_by(model.predict, graph)[1]


def test_a_column_that_always_grew_has_not_drifted():
    def counted(tables):
        return read(
            tables
            | {"lines": tables["lines"].with_columns(stock=pl.int_range(pl.len()) // 50 + 0.5)}
        )

    model = hopstack.NodeClassifier(effort="quick").fit(counted(shop()))
    assert "lines.stock" in [
        row["column"] for row in market.Fitted(counted(shop())).history.describe() if row["width"]
    ]
    assert "Column" not in said_by(model.predict, counted(shop(500)))[1]


@pytest.mark.parametrize("junction", [False, True])
def test_drift_in_a_linked_table_is_noticed_without_dates_too(junction):
    tables = shop(150)
    tables["orders"] = tables["orders"].drop("date")
    if junction:
        tables["lines"] = tables["lines"].drop("maker_id")
    graph = hopstack.Graph.from_frames(tables, "orders", label="late")
    model = hopstack.NodeClassifier(effort="quick").fit(graph)
    tables["lines"] = tables["lines"].with_columns(pl.col("weight") * 100)
    graph = hopstack.Graph.from_frames(tables, "orders", label="late")
    assert "Column 'lines.weight' has different values" in said_by(model.predict, graph)[1]
