import pytest
import torch
from torch.testing import assert_close

from hopstack import InputError
from hopstack.nn import AdaReLU

X = torch.tensor([[3.0, -1.0], [0.0, 2.0], [-4.0, 2.0], [12.0, 0.0]])


@pytest.mark.parametrize(
    ("threshold", "ceiling"),
    [("rms", [6.5, 1.5]), ("mean-abs", [4.75, 1.25]), ("l2-over-l0", [13 / 3, 1]), (2.5, [2.5])],
)
def test_each_threshold_caps_each_column(threshold, ceiling):
    expected = torch.minimum(torch.where(X > 0, X, 0.01 * X), torch.tensor(ceiling))
    assert_close(AdaReLU(2, threshold)(X), expected)


def test_the_threshold_runs_in_training_and_is_frozen_after():
    act = AdaReLU(2, momentum=0.5)
    act(X)
    act(3 * X)
    assert_close(act.eval()(100 * X).max(0).values, torch.tensor([13.0, 3.0]))
    act.reset_parameters()
    assert_close(act(100 * X).max(0).values, torch.tensor([1200.0, 200.0]))


def test_no_gradient_passes_the_ceiling_even_over_two_passes():
    act, x = AdaReLU(1), torch.tensor([[-1.0], [1.0], [9.0]], requires_grad=True)
    (act(x) + act(x)).sum().backward()
    assert_close(x.grad, torch.tensor([[0.02], [2.0], [0.0]]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((), "pass `channels`"), ((2, "rmse"), "'rms'"), ((2, 0), "positive")],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        AdaReLU(*arguments)
