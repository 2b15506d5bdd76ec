import numpy as np
import pytest
from generated import blocks_of, planted
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import hopstack
from hopstack import Graph, NodeClassifier
from hopstack.models.extra_trees import extra_trees
from hopstack.models.learners import linear
from hopstack.models.learners.discriminant import fit_discriminant
from hopstack.models.training.run import Run
from hopstack.models.trees import Trees

CLASSES = 70


@pytest.mark.parametrize("kind", ["both", "no features", "no edges"])
def test_nothing_iterates_over_the_classes(monkeypatch, tmp_path, kind):
    monkeypatch.setattr(linear, "_solve", lambda *_: pytest.fail("a regression was iterated"))
    graph, truth = planted(700, CLASSES, signal=5, columns=64, labels=350)
    links = graph.adjacency * (kind != "no edges")
    features = None if kind == "no features" else graph.features
    graph = Graph.from_scipy(links, features, [*truth[:350], *[None] * 350])
    NodeClassifier(effort="quick").fit(graph).save(tmp_path / "model.safetensors")
    answers = hopstack.load(tmp_path / "model.safetensors").predict(graph)
    assert np.mean(answers[350:] == truth[350:]) > 0.8


def test_with_many_labels_the_discriminant_is_scikit_learns():
    graph, truth = planted(2000, columns=4, labels=1900)
    blocks = blocks_of(graph)
    model = fit_discriminant(blocks, Run(), ["compact"]).model
    expected = LinearDiscriminantAnalysis().fit(blocks["compact"][:1900], truth[:1900])
    found = model.outputs(blocks)
    np.testing.assert_allclose(found, expected.predict_proba(blocks["compact"]), atol=0.005)


@pytest.mark.parametrize("weighted", [False, True])
def test_trees_grown_on_mixtures_give_the_classes_shares(weighted):
    classes = np.arange(4 * CLASSES) % CLASSES
    table = np.float32(classes[:, None] // 2)
    weights = 1.0 + 2 * (classes % 2) if weighted else None
    arrays = extra_trees(table, np.eye(CLASSES)[classes], weights, seed=0, count=3)
    votes = Trees([np.arange(1)], **arrays).mean_vote([table[:2]])
    expected = [0.25, 0.75] if weighted else [0.5, 0.5]
    np.testing.assert_allclose(votes, np.pad([expected] * 2, [(0, 0), (0, CLASSES - 2)]), atol=1e-6)
