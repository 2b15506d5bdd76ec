import numpy as np
import pytest
from generated import examples

from hopstack.models.selection.stacking import Prior, Stacking
from hopstack.models.selection.trials import Trials
from hopstack.models.training.run import Run
from hopstack.targets.classes import Classes
from hopstack.targets.examples import Supervision
from hopstack.targets.label_sets import LabelSets


def evidence(rows):
    """Two true parts of the logits, on the wrong scales, and one candidate that is noise."""
    random = np.random.default_rng(0)
    first, second, noise = random.normal(size=(3, rows, 3))
    targets = (first + second + random.gumbel(size=(rows, 3))).argmax(axis=1)
    return {"first": 5 * first, "second": second / 2, "noise": noise}, examples(targets, 3)


def test_many_labels_recover_the_true_weights_against_the_prior():
    scores, held = evidence(5000)
    fitted = Stacking.fit(scores, held, {"first": Prior(1), "second": Prior(1), "noise": Prior(20)})
    assert fitted.weights == pytest.approx({"first": 0.2, "second": 2}, rel=0.1)


@pytest.mark.parametrize("rows", [0, 4])
def test_few_labels_leave_the_prior_in_charge(rows):
    scores, held = evidence(rows)
    fitted = Stacking.fit(scores, held, {"first": Prior(1), "second": Prior(1), "noise": Prior(20)})
    assert fitted.shares["noise"] > 0.5


@pytest.mark.parametrize("kind", [Classes, LabelSets])
def test_offsets_give_the_shares(kind):
    target = kind(np.arange(3))
    scores, shares = evidence(500)[0]["noise"], np.array([0.7, 0.2, 0.1])
    shifted = scores + target.offsets_towards(scores, shares)
    np.testing.assert_allclose(target.link(shifted).mean(0), shares, atol=0.01)


@pytest.mark.parametrize(
    ("train", "val", "trials", "held"),
    [(50, 0, 5, 50), (50, 20, 6, 70), (50, 500, 1, 500), (10_000, 0, 1, 2000)],
)
def test_trials_hold_out_enough_and_never_train_on_it(train, val, trials, held):
    labels = examples(np.arange(train + val) % 2)
    parts = labels.take(np.arange(train)), labels.take(np.arange(train, train + val))
    plan = Trials.plan(Supervision(*parts), Run())
    assert (len(plan.each), len(set(plan.held().rows)), len(plan.held())) == (trials, held, held)
    for trial in plan.each:
        assert not np.isin(trial.seen.train.rows, [*trial.held.rows, *parts[1].rows]).any()
