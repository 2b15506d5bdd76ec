"""Adam and RMSprop, both on torch's fused Adam kernel."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor
from torch.optim.adam import adam

OPTIMISERS = ("adam", "rmsprop")

# So many steps that Adam's bias correction is exactly 1.
_LONG_AGO = 1e6
# A parameter of this many values is worth a call of its own to the kernel.
_LARGE = 2**18


class Optimiser:
    """Takes the same steps as `torch.optim.Adam` and `torch.optim.RMSprop` with their defaults.

    RMSprop is Adam with no momentum and no bias correction, and the fused kernel does it seven
    times faster than torch's own. Adam's functional form also spares the seconds that an
    optimiser's class spends importing the compiler.
    """

    def __init__(self, name: str, parameters: Iterable[Tensor], weight_decay: float) -> None:
        self.parameters, self.weight_decay = list(parameters), weight_decay
        self.momentum, self.smoothing = (0.9, 0.999) if name == "adam" else (0.0, 0.99)
        self.squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.means = [torch.zeros_like(square) for square in self.squares if self.momentum]
        taken, count = 0 if self.momentum else _LONG_AGO, len(self.parameters)
        self.steps = self.parameters[0].new_full([count], taken, dtype=torch.float32)
        self._steps_of_each = list(self.steps)
        self._large = [k for k, each in enumerate(self.parameters) if each.numel() >= _LARGE]

    def step(self, loss: Tensor, lr: float) -> None:
        """A large parameter steps as soon as it has its gradient, which is then still in the cache
        and need not wait in memory for the others.
        """
        if not self._large:
            self.apply(self.gradients(loss), lr)
            return
        waiting = dict(enumerate(self.parameters))

        def step_now(index: int, parameter: Tensor) -> None:
            self._apply([index], [_taken_gradient(waiting.pop(index))], lr)

        with ExitStack() as hooks:
            for index in self._large:
                hook = partial(step_now, index)
                hooks.enter_context(waiting[index].register_post_accumulate_grad_hook(hook))
            loss.backward(inputs=self.parameters)
        self._apply(list(waiting), list(map(_taken_gradient, waiting.values())), lr)

    def gradients(self, loss: Tensor) -> list[Tensor]:
        return list(torch.autograd.grad(loss, self.parameters, materialize_grads=True))

    def apply(self, gradients: list[Tensor], lr: float) -> None:
        self._apply(range(len(gradients)), gradients, lr)

    @torch.no_grad()
    def _apply(self, indices: Sequence[int], gradients: list[Tensor], lr: float) -> None:
        def of_these(tensors: list[Tensor]) -> list[Tensor]:
            return [tensors[index] for index in indices]

        # The kernel walks raw memory, so each gradient must be laid out like its parameter.
        gradients = [gradient.contiguous() for gradient in gradients]
        adam(
            of_these(self.parameters),
            gradients,
            # Without momentum the running mean is the gradient, so it can share its memory.
            of_these(self.means) if self.means else _unshared(gradients),
            of_these(self.squares),
            [],
            of_these(self._steps_of_each),
            fused=True,
            lr=lr,
            beta1=self.momentum,
            beta2=self.smoothing,
            weight_decay=self.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )

    def tensors(self) -> list[Tensor]:
        """All that a checkpoint must hold."""
        return [self.steps, *self.squares, *self.means]


def _taken_gradient(parameter: Tensor) -> Tensor:
    gradient, parameter.grad = parameter.grad, None
    return torch.zeros_like(parameter) if gradient is None else gradient


def _unshared(gradients: list[Tensor]) -> list[Tensor]:
    """Autograd hands one tensor to parameters that were added together. Writing needs one each."""
    seen: set[int] = set()
    for index, gradient in enumerate(gradients):
        if gradient.data_ptr() in seen:
            gradients[index] = gradient.clone()
        seen.add(gradient.data_ptr())
    return gradients
