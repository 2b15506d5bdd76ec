from dataclasses import replace

import generated
import numpy as np
import pytest

from hopstack import Graph, InputError, NodeClassifier, NodeRanker
from hopstack.graph.labels import Labels
from hopstack.runtime.messages import collecting_notes


def fitted(graph, model="gcn"):
    settings = {"epochs": 5} if model == "gcn" else None
    return NodeClassifier(model, settings=settings, effort="quick").fit(graph)


def warnings(model, graph):
    with collecting_notes() as notes:
        model.predict(graph)
    return " ".join(note.text for note in notes if note.kind == "warning")


@pytest.mark.parametrize("size", [9, 60, 600])
def test_an_unrelated_graph_that_is_also_numbered_inherits_nothing(size):
    graph, _ = generated.labelled_graph(size=600, labelled=300)
    adjacency, features, _ = generated.communities(size, seed=1)
    order = np.random.default_rng(0).permutation(size)
    other = Graph.from_scipy(adjacency[order][:, order], features[order])
    model, renamed = (
        fitted(graph, "auto"),
        generated.with_nodes(other, ids="other" + other.ids + "x"),
    )
    assert np.array_equal(model.predict_proba(other), model.predict_proba(renamed))
    with pytest.raises(InputError, match="shares no nodes"):
        fitted(graph, "label-propagation").predict(other)


def test_a_part_of_a_numbered_graph_is_recognised():
    graph, truth = generated.labelled_graph(size=600, labelled=300)
    part = fitted(graph, "label-propagation").predict(graph.subgraph(np.arange(100)))
    assert np.mean(part == truth[:100]) > 0.9


def test_names_are_trusted_even_if_every_edge_is_new():
    names = [f"{number} street" for number in range(90)]
    graph, truth = generated.labelled_graph(ids=names)
    rewired = Graph.from_scipy(generated.communities(seed=1)[0], graph.features, ids=names)
    assert np.mean(fitted(graph, "label-propagation").predict(rewired) == truth) > 0.9


def test_forgotten_edges_are_refused_and_other_weights_are_a_warning():
    graph, _ = generated.labelled_graph()
    model = fitted(graph)
    with collecting_notes() as notes, pytest.raises(InputError, match="Pass `edges`"):
        model.predict(Graph.from_scipy(None, graph.features))
    assert not notes
    assert "without edge weights" in warnings(
        model, graph.with_dataset(matrix=(graph.adjacency * np.arange(1, 91)).tocsr())
    )
    assert not warnings(model, graph)


def test_a_few_rows_without_edges_are_a_warning_only_for_an_older_model():
    _, features, truth = generated.communities()
    graph, few = Graph.from_scipy(None, features, truth), Graph.from_scipy(None, features[:10])
    assert "predict them together" not in warnings(fitted(graph), few)
    ranker = NodeRanker(effort="quick").fit(
        graph.with_task(labels=Labels.of_positives(truth == "ash"))
    )
    with collecting_notes() as notes:
        ranker.predict_frame(few)
    assert not any("predict them together" in note.text for note in notes)
    with collecting_notes() as notes:
        replace(ranker._fitted().graph, links_batch=True).check_edges(few.dataset)
    assert any("predict them together" in note.text for note in notes)
