"""Totals, extremes and distinct counts, and the candidates that start from them."""

from datetime import timedelta

import market
import numpy as np
import polars as pl
import pytest

import hopstack
from hopstack.domains.temporal.point_in_time import Shared
from hopstack.features.setup import Setup

HORIZON, DATES = 20, 7


def shop(customers=30, seed=0, orders=12):
    """Each customer orders at a rate and of a size of their own, and the sizes have a long tail."""
    random, end = np.random.default_rng(seed), HORIZON * (DATES + 1)
    sizes = random.lognormal(0, 1.2, customers)
    buyers = np.repeat(np.arange(customers), random.poisson(orders * random.random(customers)) + 1)
    order = np.repeat(np.arange(len(buyers)), random.integers(1, 4, len(buyers)))
    lines = {
        "customer": [f"c{k}" for k in buyers[order]],
        "item": [f"i{k}" for k in random.integers(15, size=len(order))],
        "date": market.days(random.integers(end, size=len(buyers))[order]),
        "quantity": random.poisson(3 * sizes[buyers[order]]) + 1,
        "unit_price": random.uniform(1, 3, len(order)).round(2),
    }
    lines = pl.DataFrame(lines)
    asked = pl.DataFrame({"asked": market.days(HORIZON * np.arange(1, DATES + 1))})
    rows = asked.join(lines.select("customer").unique(maintain_order=True), how="cross")
    soon = pl.col("date").is_between("asked", pl.col("asked") + timedelta(HORIZON), closed="left")
    labels = rows.join(lines, on="customer", maintain_order="left")
    labels = labels.group_by("customer", "asked", maintain_order=True).agg(
        spend=(pl.col("quantity") * pl.col("unit_price")).filter(soon).sum()
    )
    return lines, labels.rename({"asked": "date"})


def read(lines, labels, horizon=f"{HORIZON}d"):
    known = labels.with_columns(pl.when(pl.col("date") < pl.max("date")).then("spend"))
    ends = {"source": "customer", "target": "item", "other_kind": "item"}
    dated = {"label": "spend", "time": "date", "horizon": horizon}
    return hopstack.Graph.from_frames(lines, labels=known, edge_features=True, **ends, **dated)


def figures(graph):
    """Each column of its own edges before it is scaled, by its `Feature`."""
    history = market.Fitted(graph).history
    block = history._unscaled(graph.dataset, graph.task, len(history.names), Setup(), Shared())
    pairs = zip(block.columns, block.features.T, strict=True)
    return {column: values for column, values in pairs if column.name.startswith("its edges")}


def found(columns, aggregate, days, *, named):
    (values,) = (
        values
        for column, values in columns.items()
        if (column.aggregate, column.span) == (aggregate, days and days * 86_400)
        if named in column.name and ("×" in named) == ("×" in column.name)
    )
    return values


def by_hand(lines, labels, days, figure):
    ages = (pl.col("date") - pl.col("date_right")).dt.total_days()
    pairs = labels.join(lines, on="customer", maintain_order="left").filter(ages > 0, ages <= days)
    made = pairs.group_by("customer", "date").agg(figure=figure)
    joined = labels.join(made, on=["customer", "date"], how="left", maintain_order="left")
    return joined["figure"].fill_null(0).to_numpy()


AMOUNT, QUANTITY = pl.col("quantity") * pl.col("unit_price"), pl.col("quantity")
LATEST = pl.col("date_right") == pl.max("date_right")


@pytest.fixture(scope="module")
def small():
    lines, labels = shop()
    lines = lines.with_columns(pl.when(pl.int_range(pl.len()) % 9 > 0).then("quantity"))
    return lines, labels, figures(read(lines, labels))


@pytest.mark.parametrize(
    ("aggregate", "days", "named", "figure"),
    [
        ("total", HORIZON, "quantity × unit_price", AMOUNT.sum()),
        ("total", 3 * HORIZON, "quantity", QUANTITY.sum()),
        ("total", 12 * HORIZON, "count", pl.len()),
        ("total", np.inf, "quantity", QUANTITY.sum()),
        ("distinct", 3 * HORIZON, "dates", pl.col("date_right").n_unique()),
        ("distinct", np.inf, "items", pl.col("item").n_unique()),
        ("greatest", np.inf, "quantity", QUANTITY.max()),
        ("least", np.inf, "quantity", QUANTITY.min()),
        ("last", None, "quantity", QUANTITY.filter(LATEST).sum()),
    ],
)
def test_each_figure_is_that_of_a_plain_join(small, aggregate, days, named, figure):
    lines, labels, columns = small
    expected = by_hand(lines, labels, days or np.inf, figure)
    if days and days < np.inf:  # A window that reaches back before the data is scaled up.
        covered = (labels["date"] - lines["date"].min()).dt.total_days().to_numpy()
        expected = expected * days / covered.clip(max=days)
    assert expected.any()
    np.testing.assert_allclose(found(columns, aggregate, days, named=named), expected, rtol=1e-5)


def test_a_total_says_where_it_came_from(small):
    sources = {(each.table, each.column) for each in small[2] if each.aggregate == "greatest"}
    table = next(iter(small[2])).table
    assert sources == {(table, "quantity"), (table, "unit_price"), (table, None)}


def test_no_horizon_leaves_only_the_totals_of_all_time():
    columns = figures(read(*shop(), horizon="0"))
    assert {each.span for each in columns if each.aggregate == "total"} == {np.inf}


def test_a_row_has_the_same_figures_in_any_batch():
    graph = read(*shop())
    history, rows = market.Fitted(graph).history, np.array([len(graph.task) - 2])
    whole, one = (
        history.transform(graph.dataset, task, Setup()).features
        for task in (graph.task, graph.task.take(rows))
    )
    np.testing.assert_array_equal(whole[rows], one)


def test_a_fit_gives_the_features_that_its_featurizer_would():
    graph = read(*shop())
    history, block = market.History.fit_transform(graph.dataset, graph.task, Setup())
    again = history.transform(graph.dataset, graph.task, Setup())
    assert block.columns == again.columns
    np.testing.assert_array_equal(block.features, again.features)


@pytest.fixture(scope="module")
def spend():
    lines, labels = shop(customers=300, orders=40)
    model = hopstack.NodeRegressor(effort="quick").fit(graph := read(lines, labels))
    return lines, labels, model, model.predict(graph)


def test_spend_is_predicted_better_than_by_repeating_the_last_period(spend):
    lines, labels, model, answers = spend
    asked = (labels["date"] == labels["date"].max()).to_numpy()
    truth, last = labels["spend"].to_numpy(), by_hand(lines, labels, HORIZON, AMOUNT.sum())
    assert np.mean((answers - truth)[asked] ** 2) < 0.8 * np.mean((last - truth)[asked] ** 2)
    assert {"as in the last periods", "Tweedie trees on history"} <= {*model.details_["candidates"]}


def test_a_customer_larger_than_any_that_was_learned_from_is_followed(spend):
    lines, labels, model, answers = spend
    asked = (labels["date"] == labels["date"].max()).to_numpy()
    row = int(np.argmax(answers * asked))
    theirs = pl.col("customer") == labels["customer"][row]
    lines = lines.with_columns(pl.when(theirs).then(QUANTITY * 10).otherwise(QUANTITY))
    assert model.predict(read(lines, labels))[row] > 2 * labels["spend"].max()


def test_spend_in_a_small_currency_is_learned_as_well(spend):
    lines, labels, model, _ = spend
    graph = read(lines, labels.with_columns(pl.col("spend") * 2**30))
    scaled, name = hopstack.NodeRegressor(effort="quick").fit(graph), "Tweedie trees on history"
    assert scaled.details_["candidates"][name] == pytest.approx(model.details_["candidates"][name])


def test_classes_have_recency_alone_for_a_candidate():
    model = hopstack.NodeClassifier(effort="quick").fit(market.read(market.tables()))
    assert "recency alone" in model.details_["candidates"]
