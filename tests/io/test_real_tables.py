"""Published files work as they lie."""

import pytest

from hopstack.io import read_graph

BOOKS = {"nodes": "*nodes.csv", "label": "political_ideology"}
FACEBOOK = {"edges": "*edges.csv", "nodes": "*target.csv", "features": "*.json"}


@pytest.mark.parametrize(
    ("folder", "options", "counts"),
    [
        ("facebook_pages", {**FACEBOOK, "label": "page_type"}, (22470, 170823, 4, 2)),
        ("email_eu_core", {"edges": "*core.txt", "nodes": "*labels.txt"}, (1005, 16064, 42, 0)),
        ("airports_usa", {"edges": "*.edgelist", "nodes": "labels*"}, (1190, 13599, 4, 0)),
        ("political_books", {"edges": "*edges.csv", **BOOKS}, (105, 441, 3, 1)),
        ("political_books", {"graph": "*.graphml", **BOOKS}, (105, 441, 3, 1)),
        ("football", {"graph": "*.gml", "label": "value"}, (115, 613, 12, 1)),
        ("polblogs", {"graph": "*.gml", "label": "value"}, (1490, 19022, 2, 2)),
        (
            "pcg_multilabel",
            {"edges": "edges.csv", "nodes": "nodes.csv", "label": "phenotypes"},
            (3233, 37351, 15, 32),
        ),
    ],
)
def test_nodes_edges_classes_and_columns(real_data, folder, options, counts):
    files = real_data / "tables" / folder
    graph = read_graph(
        **{k: v if k == "label" else next(files.glob(v)) for k, v in options.items()}
    )
    classes = len(graph.labels.classes)
    assert (graph.num_nodes, graph.num_edges, classes, graph.columns.width) == counts
    assert graph.labels.known.all()
