from dataclasses import replace

import lightgbm
import numpy as np
import pytest

from hopstack import InputError
from hopstack.models import histogram_trees
from hopstack.models.histogram_trees import Grower, Shape, histogram_forest
from hopstack.models.learners.boosted import Boosted, BoostedAmounts
from hopstack.models.training.run import Run
from hopstack.models.trees import Trees
from hopstack.targets.classes import Classes
from hopstack.targets.examples import Examples
from hopstack.targets.numbers import Numbers

SHAPE = Shape(leaves=8, least_leaf=5, columns=1.0)


class OneBlock(dict):
    def __init__(self, table, target, values):
        super().__init__(table=table.astype(np.float32))
        self.target, self.known = target, Examples(target, np.arange(len(values)), values)


def boosted(kind, blocks, table):
    model = kind.fit(blocks, replace(Run(), metric=blocks.target.default_metric), ["table"]).model
    return blocks.target.link(model.scores_of([table], blocks.target))


def test_the_arrays_say_what_lightgbm_says():
    random = np.random.default_rng(0)
    table = (random.normal(size=(600, 5)) * [1, 1e-3, 1e4, 0, 1] + 7).astype(np.float32)
    truth, grower = np.sin(table[:, 0]) + (table[:, 2] > 0), Grower(table, SHAPE, 0.3, seed=1)
    for _ in range(20):
        assert grower.add(lambda sums: (sums - truth, np.ones(600)))
    assert isinstance(grower._booster, lightgbm.Booster)
    ours = 20 * Trees([np.arange(5)], **grower.arrays()).mean_vote([table])[:, 0]
    np.testing.assert_allclose(ours, grower._booster.predict(grower._codes), atol=1e-5)


def test_noise_in_the_last_digits_changes_no_answer():
    random = np.random.default_rng(0)
    table = (random.integers(-1, 2, size=(300, 2))).astype(np.float32)
    trees = Trees(
        [np.arange(2)], **histogram_forest(table, table[:, :1], np.ones(300), 0, 4, SHAPE)
    )
    noisy = table + random.normal(scale=1e-7, size=table.shape)
    np.testing.assert_allclose(trees.mean_vote([noisy]), table[:, :1], atol=1e-5)


@pytest.mark.parametrize(("rows", "columns"), [(1, 2), (4, 2), (200, 2)])
def test_with_nothing_to_cut_a_forest_gives_the_weighted_mean(rows, columns):
    table, truth = np.ones((rows, columns), np.float32), np.eye(2)[np.arange(rows) % 2]
    table[:, :1] += np.arange(rows)[:, None] * (rows < 10)
    weights = 1.0 + np.arange(rows) % 2
    trees = Trees([np.arange(columns)], **histogram_forest(table, truth, weights, 0, 3, SHAPE))
    np.testing.assert_allclose(trees.mean_vote([table])[0], np.average(truth, 0, weights), 1e-6)


@pytest.mark.parametrize("rows", [1, 2])
def test_a_forest_that_draws_a_share_of_the_rows_grows_on_one_or_two(rows):
    table = np.eye(2, dtype=np.float32)[:rows]
    arrays = histogram_forest(table, table, np.ones(rows), 0, 3, SHAPE._replace(rows=0.35))
    np.testing.assert_allclose(Trees([np.arange(2)], **arrays).mean_vote([table])[0], table.mean(0))


@pytest.mark.parametrize("classes", [2, 5])
def test_boosting_finds_each_class_with_one_tree_a_round(classes):
    table = np.random.default_rng(0).random((1200, 3))
    values, target = (table[:, 1] * classes).astype(int), Classes(classes=np.arange(classes))
    chances = boosted(Boosted, OneBlock(table[:800], target, values[:800]), table[800:])
    assert np.mean(chances.argmax(axis=1) == values[800:]) > 0.9


def test_amounts_are_learned_as_their_means():
    random = np.random.default_rng(0)
    table = random.integers(3, size=(3000, 1))
    values = (random.random(3000) < 0.3) * random.exponential(10.0 ** table[:, 0])
    target, _ = Numbers().learned(values, values)
    outputs = boosted(BoostedAmounts, OneBlock(table, target, values), np.arange(3.0)[:, None])
    means = [values[table[:, 0] == each].mean() for each in range(3)]
    np.testing.assert_allclose(target.decide(outputs), means, rtol=0.1)


def test_a_forest_on_mixtures_tells_many_classes_apart():
    table = np.random.default_rng(0).integers(6, size=(300, 2)).astype(np.float32)
    truth = np.eye(6)[table[:, 0].astype(int)]
    arrays = histogram_forest(table, truth, np.ones(300), 0, 4, SHAPE, mixed=True)
    np.testing.assert_allclose(Trees([np.arange(2)], **arrays).mean_vote([table]), truth, atol=1e-5)


def test_without_openmp_the_message_says_what_to_install(monkeypatch):
    def failing(name):
        raise OSError("Library not loaded: @rpath/libomp.dylib")

    monkeypatch.setattr(histogram_trees, "imported", failing)
    with pytest.raises(InputError, match="brew install libomp"):
        Grower(np.eye(3), SHAPE, 1.0, 0)
