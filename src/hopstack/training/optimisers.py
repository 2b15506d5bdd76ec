"""Adam and RMSprop, both on torch's fused Adam kernel."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam

OPTIMISERS = ("adam", "rmsprop")

# So many steps that Adam's bias correction is exactly 1.
_LONG_AGO = 1e6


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

    def step(self, loss: Tensor, lr: float) -> None:
        self.apply(self.gradients(loss), lr)

    def gradients(self, loss: Tensor) -> list[Tensor]:
        found = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        # The kernel walks raw memory, so each gradient must be laid out like its parameter.
        return [gradient.contiguous() for gradient in found]

    def apply(self, gradients: list[Tensor], lr: float) -> None:
        with torch.no_grad():
            adam(
                self.parameters,
                gradients,
                # Without momentum the running mean is the gradient, so it can share its memory.
                self.means or _unshared(gradients),
                self.squares,
                [],
                self._steps_of_each,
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


def _unshared(gradients: list[Tensor]) -> list[Tensor]:
    """Autograd hands one tensor to parameters that were added together. Writing needs one each."""
    seen: set[int] = set()
    for index, gradient in enumerate(gradients):
        if gradient.data_ptr() in seen:
            gradients[index] = gradient.clone()
        seen.add(gradient.data_ptr())
    return gradients
