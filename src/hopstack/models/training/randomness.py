"""The random generators of one fit, which nothing else draws from."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import torch

# torch's own generators belong to the process, so fits in several threads take turns with them.
_TURNS = RLock()


class Randomness:
    """A generator for the CPU, and one for the device if that is another.

    Attributes:
        cpu: For batches and neighbours, which are always drawn there.
    """

    def __init__(self, seed: int, device: str = "cpu") -> None:
        self.device = device
        self.generators = [
            torch.Generator(each).manual_seed(seed) for each in dict.fromkeys(["cpu", device])
        ]
        self.cpu = self.generators[0]

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Stand in for torch's own generators, which are left as they were.

        Modules take no generator, in torch and PyG alike, for their weights or their dropout.
        """
        with _TURNS:
            self._swap()
            try:
                yield
            finally:
                self._swap()

    def _swap(self) -> None:
        defaults = [torch.default_generator]
        if self.device != "cpu":
            torch.cuda.init()
            defaults.append(torch.cuda.default_generators[torch.device(self.device).index or 0])
        for own, default in zip(self.generators, defaults, strict=True):
            state = default.get_state()
            default.set_state(own.get_state())
            own.set_state(state)
