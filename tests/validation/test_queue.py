import generated
import numpy as np
import pytest

from hopstack import Graph, InputError, NodeClassifier
from hopstack.runtime.messages import collecting_notes
from hopstack.validation.held_out import HeldOut
from hopstack.validation.queue import Queue, fill


def boastful(size, seed):
    """Probabilities that are twice the true chances, the likeliest first, and the truth."""
    random = np.random.default_rng(seed)
    said = np.sort(random.random(size) ** 2)[::-1]
    return said, (random.random(size) < said / 2).astype(int)


def filled(top=None, precision=None):
    (said, truth), (new, actual) = boastful(4000, 0), boastful(4000, 1)
    held_out = HeldOut(generated.examples(truth), np.column_stack([1 - said, said]), "a test")
    with collecting_notes() as notes:
        found = fill(Queue("1", top, precision), held_out, 1, new)
    return found, actual, notes


@pytest.mark.parametrize("asked", [{"top": 300}, {"precision": 0.35}])
def test_it_promises_what_the_held_out_labels_bear_out(asked):
    found, actual, _ = filled(**asked)
    hits, count = actual[: found["flagged"]].sum(), found["flagged"]
    assert count == asked.get("top") or hits / count == pytest.approx(0.35, abs=0.03)
    for name, value in {"precision": hits / count, "recall": hits / actual.sum()}.items():
        assert found[name]["low"] < value < found[name]["high"] < found[name]["low"] + 0.15


def test_a_precision_that_cannot_be_had_flags_nothing_and_says_so():
    found, _, [warning] = filled(precision=0.9)
    assert (found["flagged"], found["precision"]) == (0, None)
    assert "90% cannot be reached" in warning.text


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"positive": "ash"}, "Pass either `flag_top`"),
        ({"flag_top": 3}, "which class"),
        ({"positive": "oak", "flag_top": 3}, "oak"),
        ({"positive": "ash", "flag_top": 0}, "whole number"),
        ({"positive": "ash", "flag_precision": 80}, "a share"),
    ],
)
def test_a_queue_that_is_asked_for_wrongly_is_refused(asked, cause):
    with pytest.raises(InputError, match=cause):
        NodeClassifier(**asked).fit(generated.labelled_graph()[0])


@pytest.mark.parametrize("model", ["auto", "gcn"])
def test_a_gap_among_several_labels_is_not_a_no(model):
    adjacency, features, truth = generated.communities(180)
    wanted = np.column_stack([truth == "ash", truth != "birch"])
    given = np.column_stack([wanted[:, 0], generated.some_of(wanted[:, 1], 0.3)[0]])
    graph = Graph.from_scipy(adjacency, features, given)
    fitted = NodeClassifier(model, effort="quick", positive=1, flag_top=50, metric="accuracy")
    assert fitted.fit(graph).predict_proba(graph)[:, 1].mean() == pytest.approx(2 / 3, abs=0.12)
    assert fitted.score(graph) > 0.9
    assert fitted.queue_outlook(graph)["precision"]["value"] > 0.85


def test_a_rare_class_that_stands_out_can_be_had_at_a_high_precision():
    truth = (np.arange(200) < 9).astype(int)
    said = 0.05 + 0.8 * truth - np.arange(200) / 1e4
    held_out = HeldOut(generated.examples(truth), np.column_stack([1 - said, said]), "a test")
    assert 9 <= fill(Queue("1", None, 0.8), held_out, 1, said)["flagged"] <= 11


def test_a_later_queue_keeps_what_it_does_not_name():
    target = generated.examples([0, 1]).target
    assert Queue.asked(target, 1, None, None, Queue("0", 20, None)) == Queue("1", 20, None)
