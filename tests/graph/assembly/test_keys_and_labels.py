"""Labels land on the rows that they are about, and keys link every row."""

import numpy as np
import polars as pl
import pytest
import shop
from reading import labels_of, read

from hopstack import Graph, read_graph
from hopstack.cli import main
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


def test_a_key_from_an_id_to_a_table_of_children_is_not_joined_to_their_ids():
    graph = Graph.from_frames(database=database("id"), nodes="customers", key="customers.id=orders")
    assert "orders.customer_id=customers.id" in graph.schema.foreign_keys
    assert len(graph.dataset.edge_types["orders"]) == 180


def test_a_key_whose_sides_both_repeat_is_refused():
    with pytest.raises(InputError, match=r"both customers.age and orders.quantity have repeated"):
        Graph.from_frames(
            database=database(), nodes="customers", key="customers.age=orders.quantity"
        )


def test_positives_with_a_counter_are_the_customers_that_they_name(tmp_path):
    folder = shop.write_folder(tmp_path / "db", database())
    counted_labels("id", "customer_id").drop("left").write_csv(tmp_path / "cases.csv")
    graph = read_graph(database=folder, nodes="customers", positives=tmp_path / "cases.csv")
    assert set(graph.ids.filter(graph.labels.known)) == set(TRUTH)


@pytest.mark.parametrize("ignore", [[], ["cases"]])
@pytest.mark.parametrize("option", ["labels", "positives"])
def test_the_file_of_labels_is_no_table_of_features(tmp_path, option, ignore):
    cases = counted_labels("id", "customer_id")
    folder = shop.write_folder(tmp_path / "db", database() | {"cases": cases})
    options = {option: folder / "cases.csv"} | ({"label": "left"} if option == "labels" else {})
    graph = read_graph(database=folder, nodes="customers", ignore=ignore, **options)
    assert set(graph.dataset.node_types) == {"customers", "products", "brands"}
    later = read_graph(database=folder, schema=graph.schema)
    assert set(later.dataset.node_types) == set(graph.dataset.node_types)


def test_nor_is_the_frame_of_labels():
    cases = counted_labels("id", "customer_id")
    graph = with_labels(database() | {"cases": cases}, cases.reverse())
    assert set(graph.dataset.node_types) == {"customers", "products", "brands"}


def test_the_predicted_table_may_be_the_file_of_labels(tmp_path):
    folder = shop.write_folder(tmp_path / "db", shop.frames(customers=60, labelled=20)[0])
    labels = folder / "customers.csv"
    graph = read_graph(database=folder, nodes="customers", labels=labels, label="status")
    assert graph.labels.known.sum() == 20
    assert graph.columns.columns == ["age"]


def test_a_blank_is_no_in_columns_that_are_only_ticked(tmp_path):
    graph, _ = read(tmp_path, nodes="id,a,b\n1,x,\n2,,x\n3,x,x\n4,,\n", label=["a", "b"])
    assert graph.labels.known.tolist() == [True, True, True, False]
    assert graph.labels.values[:3].tolist() == [[1, 0], [0, 1], [1, 1]]


def test_a_blank_stays_unknown_only_in_a_column_that_can_say_no(tmp_path):
    """A column with only yes and unknown would be predicted for every row."""
    graph, said = read(tmp_path, nodes="id,a,b\n1,1,0\n2,,1\n3,1,\n", label=["a", "b"])
    assert graph.labels.values.tolist() == [[1, 0], [0, 1], [1, -1]]
    assert "an empty cell of 'a' as 'no'" in said


def test_unlabelled_is_no_class(tmp_path):
    graph, _ = read(tmp_path, nodes="id,label\n1,a\n2,b\n3,Unlabeled\n4,a\n", label="label")
    assert labels_of(graph) == ["a", "b", None, "a"]


def test_the_command_does_not_take_ages_for_classes_unasked(tmp_path, capsys):
    pl.DataFrame({"id": range(200), "age": np.arange(200) % 40 + 18}).write_csv(tmp_path / "n.csv")
    with pytest.raises(SystemExit, match="2"):
        main(["fit", "--nodes", f"{tmp_path}/n.csv", "--label", "age", "--out", f"{tmp_path}/out"])
    assert "--task regression" in capsys.readouterr().err.rpartition("Error")[2]
