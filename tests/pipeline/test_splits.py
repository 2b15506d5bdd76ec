import numpy as np
import pytest
from generated import task_of
from hypothesis import given
from hypothesis import strategies as st

from hopstack.graph.labels import Labels, Split
from hopstack.pipeline.splits import make_splits
from hopstack.runtime.messages import InputError
from hopstack.targets.classes import Classes
from hopstack.targets.examples import Examples
from hopstack.validation.splitter import BY_ROW

LABELS = Labels.from_values(np.repeat([0, 1, 2, -1], [2000, 350, 100, 50]), unlabelled=-1)
MULTILABEL = Labels.from_values(np.random.default_rng(0).random((300, 4)) < [0.5, 0.3, 0.2, 0.03])


def draw(spec, labels=LABELS, own=(), runs=1, seed=0, validation=True):
    return make_splits(task_of(labels, own), spec, runs, seed, validation)


def sizes(split):
    return [mask.sum() for mask in vars(split).values()]


@pytest.mark.parametrize("labels", [LABELS, MULTILABEL])
@pytest.mark.parametrize("spec", ["rate:0.05", "per-class:3", "random:30", "folds:3"])
def test_parts_are_disjoint_labelled_and_seeded(spec, labels):
    splits = draw(spec, labels, runs=2)
    for split in splits:
        assert np.all(sum(vars(split).values()) <= labels.known)
    assert np.array_equal(splits[0].train, draw(spec, labels)[0].train)
    assert not np.array_equal(splits[0].train, splits[len(splits) // 2].train)
    assert not np.array_equal(splits[0].train, draw(spec, labels, seed=1)[0].train)


@pytest.mark.parametrize(
    ("spec", "counts"),
    [("rate:0.005", [10, 2, 1]), ("rate:0.07", [140, 25, 7]), ("per-class:3", [3, 3, 3])],
)
def test_training_labels_per_class(spec, counts):
    (split,) = draw(spec)
    assert np.bincount(LABELS.values[split.train]).tolist() == counts
    assert sizes(split)[1:] == [500, 1000]


def test_a_small_graph_tests_two_thirds_of_the_rest():
    assert sizes(draw("random:30", MULTILABEL)[0]) == [30, 90, 180]


def test_dropping_validation_changes_no_other_part():
    (with_val,), (without,) = draw("random:30"), draw("random:30", validation=False)
    assert sizes(without) == [30, 0, 1000]
    assert np.array_equal(with_val.test, without.test)


def test_public_cycles_and_leaves_out_unlabelled_rows():
    own = tuple(Split(*((np.arange(2500) + shift) % 3 == np.c_[:3])) for shift in range(2))
    splits = draw("public", own=own, runs=3)
    for split, expected in zip(splits, [*own, own[0]], strict=True):
        assert np.array_equal(split.test, expected.test & LABELS.known)


def test_each_run_of_folds_tests_every_label_once():
    splits = draw("folds:10", runs=2)
    assert np.array_equal(sum(split.test for split in splits), 2 * LABELS.known)
    assert all(sizes(split) == [2205, 0, 245] for split in splits)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("fold:3", "Did you mean 'folds:10'"),
        ("rate:5", "between 0 and 1"),
        ("rate:nan", "between 0 and 1"),
        ("random", "whole number"),
        ("per-class:1.5", "whole number"),
        ("folds:1", "from 2 up"),
        ("folds:9999", "more folds than"),
        ("random:9999", "for testing"),
        ("public", "no split of its own"),
    ],
)
def test_refusals(spec, message):
    with pytest.raises(InputError, match=message):
        draw(spec)


@given(st.lists(st.integers(0, 5), min_size=2, max_size=40), st.integers(2, 10))
def test_folds_share_out_each_class_evenly(values, count):
    values = np.array(values)
    folds = BY_ROW.split(
        Examples(Classes(np.arange(6)), np.arange(len(values)) * 3, values), count, seed=0
    )
    held = np.array([np.bincount(values[positions], minlength=6) for _, positions in folds])
    assert np.ptp(held, axis=0).max() <= 1
    assert held.sum(axis=1).min() >= 1
    for train, positions in folds:
        assert sorted([*train, *positions]) == list(range(len(values)))


def test_multilabel_folds_share_out_the_rarest_label():
    folds = BY_ROW.split(MULTILABEL.examples(MULTILABEL.known), 5, seed=0)
    assert np.ptp([MULTILABEL.values[held, 3].sum() for _, held in folds]) <= 1
