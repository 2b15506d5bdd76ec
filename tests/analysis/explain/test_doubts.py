import generated
import numpy as np

from hopstack import Graph
from hopstack.analysis.explain.doubts import suspects
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.workspace import Workspace
from hopstack.validation.held_out import HeldOut


def ranked(targets, probabilities):
    examples = generated.examples(targets)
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
    graph = Graph.from_scipy(adjacency, features, labels)
    held_out = Pipeline.fit(Plan.of(graph, effort="quick"), graph, Workspace())[0].held_out
    assert set(held_out.examples.rows[suspects(held_out, 3)]) == {3, 40, 71}
