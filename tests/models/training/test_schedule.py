import pytest

from hopstack.models.training.schedule import Decision, Schedule, early_stopping

TRAIN = {"train_loss": [4.0, 1.0, 2.0, 3.0], "train_score": [0.2, 0.5, 1.0, 0.9]}
BOTH = TRAIN | {"val_loss": [1.0, 2.0, 3.0, 4.0], "val_score": [0.7, 0.6, 0.7, 0.1]}


@pytest.mark.parametrize(
    ("curves", "settings", "verdict"),
    [
        (TRAIN, {}, Decision(1, False)),
        (TRAIN, {"patience": 2}, Decision(1, True)),
        (TRAIN, {"patience": 0}, Decision(1, False)),
        (TRAIN, {"stop_on": "score"}, Decision(2, False)),
        (TRAIN, {"epochs": 4}, Decision(1, True)),
        (TRAIN, {"epochs_after_fit": 1}, Decision(1, True)),
        (TRAIN, {"epochs_after_fit": 2}, Decision(1, False)),
        (BOTH, {"patience": 2}, Decision(2, False)),
        (BOTH, {"patience": 2, "stop_on": "loss"}, Decision(0, True)),
    ],
)
def test_stopping_rules(curves, settings, verdict):
    assert early_stopping(curves, Schedule(**settings)) == verdict


def test_the_learning_rate_halves():
    assert [Schedule(lr=8, halve_lr_every=2).lr_at(epoch) for epoch in range(5)] == [8, 8, 4, 4, 2]
