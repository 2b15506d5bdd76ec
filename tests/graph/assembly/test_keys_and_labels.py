"""Labels land on the rows that they are about, and keys link every row."""

import numpy as np
import polars as pl
import pytest
import shop
from reading import labels_of

from hopstack import Graph
from hopstack.runtime.messages import InputError

CHOSEN = np.random.default_rng(0).permutation(np.arange(1, 61))[:30]
ANSWERS = ["yes", "no", "no"] * 10
TRUTH = dict(zip(map(str, CHOSEN), ANSWERS, strict=True))


def database(id_name="customer_id"):
    tables = shop.frames(customers=60)[0]
    customers = tables["customers"].drop("status").rename({"customer_id": id_name})
    return tables | {"customers": customers}


def counted_labels(counter, column):
    return pl.DataFrame({counter: np.arange(1, 31), column: CHOSEN, "left": ANSWERS})


def given(graph):
    return {id_: label for id_, label in zip(graph.ids, labels_of(graph), strict=True) if label}


def with_labels(tables, labels, **options):
    return Graph.from_frames(
        database=tables, nodes="customers", labels=labels, label="left", **options
    )


@pytest.mark.parametrize(
    ("id_name", "counter", "column"),
    [
        ("customer_id", "id", "customer_id"),
        ("customer_id", "review_id", "CustomerID"),
        ("customer_id", "row", "customer"),
        ("customer_id", "id", "cust_id"),
        ("id", "id", "customer_id"),
    ],
)
def test_labels_with_a_counter_join_on_the_customers_column(id_name, counter, column):
    assert given(with_labels(database(id_name), counted_labels(counter, column))) == TRUTH


def test_labels_beside_a_node_table_join_on_its_id():
    nodes, labels = database()["customers"], counted_labels("id", "customer_id")
    assert given(Graph.from_frames(nodes=nodes, labels=labels, label="left")) == TRUTH


def test_values_alone_settle_it_where_the_counter_names_no_node():
    nodes = pl.DataFrame({"id": [f"c{k}" for k in range(1, 61)], "age": range(60)})
    labels = counted_labels("id", "buyer").with_columns(pl.format("c{}", "buyer").alias("buyer"))
    graph = Graph.from_frames(nodes=nodes, labels=labels, label="left")
    assert given(graph) == {f"c{id_}": label for id_, label in TRUTH.items()}


def test_two_columns_that_fit_alike_stop_and_id_settles_it():
    labels = counted_labels("id", "buyer")
    with pytest.raises(InputError, match=r"'id' or 'buyer'.*`id`"):
        with_labels(database("id"), labels)
    assert given(with_labels(database("id"), labels, id="buyer")) == TRUTH
    assert [*given(with_labels(database("id"), labels, id="id"))] == [*map(str, range(1, 31))]


def test_a_count_beside_the_first_customers_is_no_id():
    labels = pl.DataFrame({"id": range(1, 31), "visits": np.arange(30) % 12 + 1, "left": ANSWERS})
    assert [*given(with_labels(database("id"), labels))] == [*map(str, range(1, 31))]


def with_buyers(tables):
    return tables | {"orders": tables["orders"].rename({"customer_id": "buyer"})}


@pytest.mark.parametrize("key", ["customers.id=orders.buyer", "orders.buyer=customers.id"])
def test_a_key_links_every_row_whichever_way_it_is_named(key):
    graph = Graph.from_frames(database=with_buyers(database("id")), nodes="customers", key=key)
    assert "orders.buyer=customers.id" in graph.schema.foreign_keys
    assert len(graph.dataset.edge_types["orders"]) == 180


def test_a_key_whose_sides_both_repeat_is_refused():
    with pytest.raises(InputError, match=r"both customers.age and orders.quantity repeat"):
        Graph.from_frames(
            database=database(), nodes="customers", key="customers.age=orders.quantity"
        )
