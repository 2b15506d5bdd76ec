"""Backpropagation without autograd, whose bookkeeping takes much of a small step on a CPU."""

from collections.abc import Callable

import torch
from torch import Tensor

from hopstack.hops.dense import kernel_for, padded
from hopstack.hops.products import Operand
from hopstack.hops.sparse import SparseMatrix, multiply
from hopstack.nn.norms import BatchNorm

Step = Callable[[Tensor], Tensor]


class Tape:
    """A chain of operations, each of which leaves a step that takes a gradient back through it.

    It runs with autograd off, and gives only the weights' first derivatives. So the trainer uses
    it, and a network's `forward` does not. A step may write over the gradient that it is given.

    Attributes:
        gradients: Each parameter's, once `backward` has run. A parameter may be used only once.
        learned: Whether the latest result depends on a parameter, and so needs its gradient.
    """

    def __init__(self, recording: bool = True) -> None:
        self.recording, self.learned = recording, False
        self.gradients: dict[Tensor, Tensor] = {}
        self._steps: list[Step] = []

    def record(self, step: Step) -> None:
        if self.recording:
            self._steps.append(step)

    def backward(self, grad: Tensor) -> Tensor:
        """From the gradient of the last result to that of the first input, if that is `learned`."""
        self._of_result = grad
        while self._steps:
            grad = self._steps.pop()(grad)
        return grad

    def term(self) -> "Tape":
        """A side chain from the latest result to one term of the last, which is a sum of such."""
        side, onward = Tape(self.recording), self.learned
        side.gradients, side.learned = self.gradients, onward

        def back(grad: Tensor) -> Tensor:
            own = side.backward(self._of_result.clone())
            # The chain ends at the last term, so nothing has yet come back along it.
            return own.add_(grad) if onward and grad is not self._of_result else own

        self.record(back)
        return side

    def spread(self, hop: SparseMatrix, x: Tensor) -> Tensor:
        if self.learned:
            self.record(lambda grad: multiply(hop.T, grad))
        return multiply(hop, x)

    def linear(self, x: Operand, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        """X·W + b. A sparse X is a constant."""
        if isinstance(x, Tensor):
            return self.dense(x, weight, bias)
        if isinstance(x, SparseMatrix):
            self._learn(weight, lambda grad: multiply(x.T, grad))
            out = multiply(x, weight)
        elif isinstance(x.x, Tensor) and x.hops_first(weight.shape[1]):
            return self.dense(self.spread(x.hop, x.x), weight, bias)
        else:
            out = self.spread(x.hop, self.linear(x.x, weight))
        if bias is None:
            return out
        self._learn(bias, lambda grad: grad.sum(0))
        return out.add_(bias)

    def dense(
        self, x: Tensor, weight: Tensor, bias: Tensor | None = None, turned: bool = False
    ) -> Tensor:
        """X·W + b, or X·Wᵀ + b for weights that are `turned`, as `nn.Linear`'s are."""
        right = weight.t() if turned else weight
        times = kernel_for(x, right)
        if self.learned:
            self.record(lambda grad: times(grad, right.t(), None))
        self._learn(weight, lambda g: times(g.t(), x, None) if turned else times(x.t(), g, None))
        if bias is not None:
            self._learn(bias, lambda grad: grad.sum(0))
        return times(x, right, bias)

    def relu(self, x: Tensor) -> Tensor:
        """Written over x."""
        where_positive = torch.ops.aten.threshold_backward.grad_input
        self.record(lambda grad: where_positive(grad, x, 0, grad_input=grad))
        return x.relu_()

    def times(self, x: Tensor, factor: Tensor) -> Tensor:
        self.record(lambda grad: grad.mul_(factor))
        return x * factor

    def batch_norm(self, x: Tensor, norm: BatchNorm, rows: int) -> Tensor:
        """Of the first rows. The others are padding, and come out as zeros."""
        given, running = x[:rows], (norm.running_mean, norm.running_var)
        from_batch = norm.training and rows > 1
        out, *statistics = torch.native_batch_norm(
            given, norm.weight, norm.bias, *running, from_batch, norm.momentum or 0, norm.eps
        )

        def back(grad: Tensor) -> Tensor:
            wanted = [True] * 3
            found = torch.ops.aten.native_batch_norm_backward.default(
                grad[:rows], given, norm.weight, *running, *statistics, from_batch, norm.eps, wanted
            )
            self.gradients[norm.weight], self.gradients[norm.bias] = found[1:]
            return padded(found[0], x.shape[0])

        self.record(back)
        return padded(out, x.shape[0])

    def _learn(self, parameter: Tensor, gradient: Step) -> None:
        def back(grad: Tensor) -> Tensor:
            self.gradients[parameter] = gradient(grad)
            return grad

        self.record(back)
        self.learned = True
