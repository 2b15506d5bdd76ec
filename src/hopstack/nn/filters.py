"""The low- and high-pass pair and its mixes: equations 5 and 10 of "Complete the Missing Half"."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from hopstack.hops.normalisation import check_gamma
from hopstack.hops.plain import needs_gradient, needs_plain
from hopstack.nn.linear import Linear
from hopstack.runtime.messages import InputError, unknown_name

MIXES = ("sum", "concat")


class FilterPair(nn.Module):
    """LP = (γI + P)/(1 + γ) and HP = I − LP. γ stays outside the matrix, so it can be learned.

    Both filters take a signal x and P·x, which may have fewer rows.
    """

    def __init__(self, gamma: float, learn: bool) -> None:
        super().__init__()
        check_gamma(gamma)
        self.initial_gamma, self.is_affinity = gamma, gamma == 0 and not learn
        # Learning log(1 + γ) keeps γ above −1.
        self.log_scale = nn.Parameter(torch.empty(())) if learn else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if self.log_scale is not None:
            nn.init.constant_(self.log_scale, math.log1p(self.initial_gamma))

    @property
    def gamma(self) -> Tensor | float:
        return self.initial_gamma if self.log_scale is None else self.log_scale.expm1()

    def low(self, x: Tensor, gathered: Tensor) -> Tensor:
        if self.is_affinity:
            return gathered
        share = 1 / (1 + self.gamma)
        if isinstance(share, Tensor):  # Under autocast, torch 2.6 refuses one of another type.
            share = share.to(gathered.dtype)
        return x[: len(gathered)].to(gathered.dtype).lerp(gathered, share)

    def high(self, x: Tensor, gathered: Tensor) -> Tensor:
        difference = x[: len(gathered)] - gathered
        return difference if self.is_affinity else difference / (1 + self.gamma)


class WeightedSum(nn.Module):
    """C·low + (2 − C)·high, with C learned between 0 and 2."""

    def __init__(self, balance: float) -> None:
        super().__init__()
        if not 0 < balance < 2:
            raise InputError(f"balance must lie strictly between 0 and 2, not {balance}.")
        self.initial_balance = balance
        self.logit = nn.Parameter(torch.empty(()))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.constant_(self.logit, math.log(self.initial_balance / (2 - self.initial_balance)))

    @property
    def balance(self) -> Tensor:
        return 2 * self.logit.sigmoid()

    def forward(self, low: Tensor, high: Tensor) -> Tensor:
        balance = self.balance
        return weighted_sum(low, balance, high, 2 - balance)


class Concatenation(nn.Module):
    """[low high]·W, which starts as the weighted sum, or at random without a `balance`.

    A random W gives the high-pass channel half the say, which learns a few labels by heart.
    """

    def __init__(self, channels: int, balance: float | None) -> None:
        super().__init__()
        self.initial_balance = balance
        self.linear = Linear(2 * channels, channels, bias=False)
        self._start_as_sum()

    def reset_parameters(self) -> None:
        self.linear.reset_parameters()
        self._start_as_sum()

    @torch.no_grad()
    def _start_as_sum(self) -> None:
        if self.initial_balance is None:
            return
        low, high = self.linear.weight.zero_().chunk(2)
        low.fill_diagonal_(self.initial_balance)
        high.fill_diagonal_(2 - self.initial_balance)

    def forward(self, low: Tensor, high: Tensor) -> Tensor:
        return self.linear(torch.cat([low, high], dim=1))


def make_mix(name: str, channels: int, balance: float) -> nn.Module:
    if name not in MIXES:
        raise unknown_name("mix", name, MIXES)
    return WeightedSum(balance) if name == "sum" else Concatenation(channels, balance)


def weighted_sum(
    x: Tensor, alpha: Tensor | float, y: Tensor, beta: Tensor | float, inplace: bool = False
) -> Tensor:
    """α·x + β·y for scalars that may be learned, with half of autograd's passes over memory.

    `inplace` allows it to overwrite x where no gradient is needed.
    """
    if needs_plain():
        return alpha * x + beta * y
    alpha, beta = (w if isinstance(w, Tensor) else x.new_full((), w) for w in (alpha, beta))
    if inplace and not needs_gradient(x, y, alpha, beta):
        return x.mul_(alpha).addcmul_(beta, y)
    return _WeightedSum.apply(x, y, alpha, beta)


def inner(first: Tensor, second: Tensor) -> Tensor:
    """The sum of two matrices' products, value by value."""
    return first.flatten().dot(second.flatten().to(first.dtype))


class _WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, y: Tensor, alpha: Tensor, beta: Tensor) -> Tensor:
        ctx.save_for_backward(x, y, alpha, beta)
        return (alpha * x).addcmul_(beta, y)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, y, alpha, beta = ctx.saved_tensors
        scalars = (
            inner(grad, matrix) if needed else None
            for matrix, needed in zip((x, y), ctx.needs_input_grad[2:], strict=True)
        )
        return alpha * grad, beta * grad, *scalars
