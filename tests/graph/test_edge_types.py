import numpy as np
import polars as pl
import pytest
import shop

from hopstack import Graph, InputError, NodeClassifier
from hopstack.analysis import describe
from hopstack.runtime.messages import collecting_notes

USERS = pl.DataFrame({"user": [1, 2, 3], "label": ["a", "b", None]})


def edges_of(graph):
    return {
        each.name: sorted(zip(each.starts.tolist(), each.ends.tolist(), strict=True))
        for each in graph.relations
    }


def test_two_kinds_that_both_count_from_one_stay_apart():
    bought = pl.DataFrame({"user": [1, 2, 3], "item": [2, 2, 1], "paid": [5, 6, 7]})
    items = pl.DataFrame({"item": [1, 2, 3], "price": [9, 8, 7]})
    graph = Graph.from_frames(
        {"bought": bought}, [USERS, items], other_kind=["item"], edge_features=True
    )
    assert graph.sizes == {"user": 3, "item": 3}
    assert graph.other_kinds["item"].columns["price"].to_list() == [9, 8, 7]
    assert edges_of(graph) == {"bought": [(0, 1), (1, 1), (2, 0)]}
    assert graph.relations[0].columns["paid"].to_list() == [5, 6, 7]
    assert (describe(graph)["nodes"], describe(graph)["edges"]) == (6, 3)
    assert edges_of(graph.subgraph(np.array([2, 0]))) == {"bought": [(0, 0), (1, 1)]}


def test_types_and_negative_weights_are_relations_and_a_plain_graph_has_none():
    edges = pl.DataFrame({"source": [1, 2, 1], "target": [2, 3, 3], "weight": [2, -1, 1]})
    signed = Graph.from_frames(edges, USERS)
    assert edges_of(signed)["against"] == [(1, 2)]
    assert signed.num_edges == 3
    typed = edges.drop("weight").with_columns(how=pl.Series(["calls", "pays", "calls"]))
    found = edges_of(Graph.from_frames(typed, USERS, edge_type="how"))
    assert found == {"calls": [(0, 1), (0, 2)], "pays": [(1, 2)]}
    assert not Graph.from_frames(edges.drop("weight"), USERS).relations


def test_shared_values_link_through_a_node_and_placeholders_link_nothing():
    rows = pl.DataFrame(
        {
            "id": [*"abcdefg"],
            "home": ["Elm  St", "elm st ", "unknown", "unknown", None, "Oak Rd|Ash Way", "-"],
            "work": [None, None, "Ash Way", None, None, None, "-"],
        }
    )
    graph = Graph.from_frames(None, rows, label=False, link_by=["home,work"])
    assert graph.other_kinds["home,work"].ids.to_list() == ["elm st", "ash way"]
    assert edges_of(graph) == {"home,work": [(0, 0), (1, 0), (2, 1), (5, 1)]}


def test_a_value_that_every_row_shares_costs_an_edge_a_row():
    rows = pl.DataFrame({"id": np.arange(100_000), "town": "Ashby"})
    assert (
        describe(Graph.from_frames(None, rows, label=False, link_by=["town"]))["edges"] == 100_000
    )


def test_to_hetero_data_and_back():
    from torch_geometric.transforms import ToUndirected

    graph = Graph.from_frames(database=shop.frames()[0], nodes="customers", label="status")
    data = graph.to_pyg()
    assert data.validate()
    assert data["customers", "orders", "products"].edge_attr.shape == (720, 1)
    back = Graph.from_pyg(ToUndirected()(data), unlabelled=-1)
    assert (back.kind, back.sizes, edges_of(back)) == (graph.kind, graph.sizes, edges_of(graph))
    assert back.labels.known.tolist() == graph.labels.known.tolist()


@pytest.mark.parametrize(
    ("store", "field"), [("brands", "x"), (("customers", "orders", "products"), "edge_attr")]
)
def test_hetero_data_with_too_few_rows_of_features_is_refused(store, field):
    data = Graph.from_frames(database=shop.frames()[0], nodes="customers", label="status").to_pyg()
    data[store][field] = data[store][field][:3]
    with pytest.raises(InputError, match=f"The {field} of .* has 3 rows"):
        Graph.from_pyg(data)


def test_a_table_of_another_kind_is_not_silently_taken_for_the_predicted_one():
    bought = pl.DataFrame({"user": [1, 2, 3], "item": [2, 2, 1]})
    items = pl.DataFrame({"item": [1, 2, 3], "price": [9, 8, 7]})
    with pytest.raises(InputError, match="describes the other node type 'item'"):
        Graph.from_frames(bought, [items, USERS], other_kind=["item"])
    with collecting_notes() as notes:
        Graph.from_frames(bought, [USERS, items.rename({"item": "id"})], other_kind=["item"])
    assert any("If it describes 'item'" in each.text for each in notes)


def test_shared_values_stay_apart_from_a_table_of_their_name():
    users = pl.DataFrame({"id": [1, 2, 3], "city": ["Ely", "Ely", "Rye"], "born": [7, 8, 9]})
    tables = {"users": users, "city": pl.DataFrame({"id": [7, 8, 9]})}
    options = {"key": ["users.born=city", "users.city="], "link_by": ["city"]}
    graph = Graph.from_frames(database=tables, nodes="users", label=False, **options)
    assert graph.sizes == {"users": 3, "city value": 1, "city": 3}


def test_a_category_links_by_its_whole_cell_and_a_guessed_label_not_at_all():
    rows = USERS.with_columns(agent=pl.Series(["X11; Linux", "X11; Linux", "X11; BSD"]))
    graph = Graph.from_frames(None, rows, link_by=["agent"], type={"agent": "category"})
    assert graph.other_kinds["agent"].ids.to_list() == ["x11; linux"]
    with pytest.raises(InputError, match="by their label"):
        Graph.from_frames(None, rows, link_by=["label"])


@pytest.mark.parametrize(
    ("first", "later", "options", "warning"),
    [
        (
            {"how": ["calls", "pays"]},
            {"how": ["calls", "sues"]},
            {"edge_type": "how"},
            "without the edges 'sues'",
        ),
        ({"weight": [1, 2]}, {"weight": [1, -2]}, {}, "and negative edges"),
    ],
)
def test_a_model_warns_of_relations_that_it_never_saw(first, later, options, warning):
    def graph(columns):
        edges = pl.DataFrame({"source": [1, 2], "target": [3, 3]} | columns)
        return Graph.from_frames(edges, USERS, **options)

    model = NodeClassifier("label-propagation").fit(graph(first))
    with collecting_notes() as notes:
        model.predict(graph(later))
    assert any(warning in each.text for each in notes)
