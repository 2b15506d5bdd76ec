import generated
import numpy as np
import pytest

from hopstack import Graph, GraphClassifier, InputError, NodeClassifier
from hopstack.analysis.explain.suggest import choose
from hopstack.graph.labels import Split
from hopstack.runtime.messages import collecting_notes

BLOBS = np.repeat(np.arange(3), [40, 20, 10])
POINTS = 5 * np.eye(3)[BLOBS] + np.random.default_rng(0).normal(scale=0.1, size=(70, 3))
NOWHERE = np.zeros(70, bool)


def test_each_part_gets_one_and_the_largest_comes_first():
    rows, sizes = choose(POINTS, NOWHERE, None, 3, seed=0)
    assert BLOBS[rows].tolist() == [0, 1, 2]
    assert sizes.tolist() == [40, 20, 10]


def test_parts_that_have_labels_or_no_doubt_are_passed_over():
    assert set(BLOBS[choose(POINTS, np.arange(70) == 0, None, 2, 0)[0]]) == {1, 2}
    assert set(BLOBS[choose(POINTS, NOWHERE, (BLOBS == 2) * 1.0, 1, 0)[0]]) == {2}


def test_rows_that_are_all_alike_still_give_distinct_suggestions():
    assert len(set(choose(np.zeros((70, 2)), NOWHERE, None, 10, 0)[0])) == 10


@pytest.mark.parametrize("with_features", [True, False])
def test_without_labels_every_community_is_reached_and_it_repeats(with_features):
    adjacency, features, truth = generated.communities()
    graph = Graph.from_scipy(adjacency, features if with_features else None)
    table = NodeClassifier().suggest(graph, 6)
    assert set(truth[table["id"].cast(int)]) == set(truth)
    assert table.equals(NodeClassifier().suggest(graph, 6))


def test_a_labelled_node_is_never_suggested():
    graph, _ = generated.labelled_graph(labelled=80)
    model = NodeClassifier("label-propagation").fit(graph)
    with collecting_notes() as notes:
        table = model.suggest(graph, 50)
    assert sorted(table["id"].cast(int)) == list(range(80, 90))
    assert "Only 10 nodes have no label" in notes[0].text


def test_data_that_is_all_labelled_is_refused_unless_it_has_a_split():
    graph, rows = generated.labelled_graph(labelled=90)[0], np.arange(90)
    with pytest.raises(InputError, match="nothing to suggest"):
        NodeClassifier().suggest(graph, 5)
    split = Split(rows < 40, (rows >= 40) & (rows < 80), rows >= 80)
    assert NodeClassifier().suggest(graph.with_task(splits=(split,)), 5)["id"].cast(int).min() >= 80


@pytest.mark.parametrize("count", [0, 2.5])
def test_a_bad_count_is_refused(count):
    with pytest.raises(InputError, match="whole number"):
        NodeClassifier().suggest(generated.labelled_graph()[0], count)


def test_whole_graphs_of_both_shapes_are_suggested():
    graphs, shapes = generated.shapes()
    assert set(shapes[GraphClassifier().suggest(graphs, 3)["id"].cast(int)]) == {"ring", "star"}
