import generated
import numpy as np

from hopstack import Graph, NodeClassifier
from hopstack.insight.doubts import suspects
from hopstack.training.problem import Examples, HeldOut


def ranked(targets, probabilities):
    examples = Examples(np.arange(len(targets)), np.array(targets))
    return suspects(HeldOut(examples, np.array(probabilities), "a test"), 30).tolist()


def test_only_contradicted_labels_are_suspects_and_never_a_class_of_one():
    chances = [[0.4, 0.6, 0], [0.1, 0.9, 0], [0.36, 0.32, 0.32], [0.9, 0.1, 0]]
    assert ranked([0, 0, 0, 2], chances) == [1, 0]


def test_a_missing_label_is_as_suspect_as_a_wrong_one():
    targets = [[True, False], [True, False], [True, False]]
    assert ranked(targets, [[0.9, 0.1], [0.2, 0.1], [0.9, 0.95]]) == [2, 1]


def test_flipped_labels_come_first():
    adjacency, features, labels = generated.communities()
    labels[[3, 40, 71]] = labels[[4, 41, 72]]
    model = NodeClassifier(effort="quick").fit(Graph.from_scipy(adjacency, features, labels))
    assert set(model._held_out.examples.rows[suspects(model._held_out, 3)]) == {3, 40, 71}
