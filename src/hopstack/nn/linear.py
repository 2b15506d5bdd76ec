"""Linear maps whose input may be sparse, or several blocks side by side."""

from collections.abc import Sequence
from itertools import islice

import torch
from torch import Tensor, nn

from hopstack.hops.products import Operand, block_product, product, sampled_product
from hopstack.hops.sparse import Pattern
from hopstack.runtime.messages import InputError


class BlockLinear(nn.Module):
    """[B₀ B₁ …]·W + b, with a block of W for each input block.

    Weights and biases start uniform in ±1/√`out_channels`, which the learning rates published for
    Snowball and truncated Krylov networks assume.
    """

    def __init__(self, in_channels: Sequence[int], out_channels: int, bias: bool = True) -> None:
        super().__init__()
        check_channels(*in_channels, out_channels)
        self.out_channels = out_channels
        # Each block is its own parameter, so no gradient is as large as the whole matrix.
        self.weights = nn.ParameterList(torch.empty(width, out_channels) for width in in_channels)
        self.bias = nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = self.out_channels**-0.5
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound)

    def forward(self, blocks: Sequence[Operand]) -> Tensor:
        """The result has as many rows as the last block. Earlier blocks may have more."""
        return block_product(blocks, self._weights_of(blocks), blocks[-1].shape[0], self.bias)

    def at(self, blocks: Sequence[Operand], entries: Pattern) -> Tensor:
        """Some entries of the result."""
        return sampled_product(blocks, self._weights_of(blocks), self.bias, entries)

    def _weights_of(self, blocks: Sequence[Operand]) -> list[Tensor]:
        """A block that is several side by side gets their weights stacked."""
        weights = list(self.weights)
        if len(blocks) >= len(weights):
            return weights
        remaining, stacked = iter(weights), []
        for block in blocks:
            parts = [next(remaining)]
            parts += islice(remaining, block.shape[1] // parts[0].shape[0] - 1)
            stacked.append(torch.cat(parts) if len(parts) > 1 else parts[0])
        return [*stacked, *remaining]  # Any that are left over make the product refuse.


class Linear(nn.Module):
    """X·W + b, with Glorot's initial weights and a zero bias, as in PyG's convolutions."""

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True) -> None:
        super().__init__()
        check_channels(in_channels, out_channels)
        self.weight = nn.Parameter(torch.empty(in_channels, out_channels))
        self.bias = nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, x: Operand) -> Tensor:
        return product(x, self.weight, self.bias)


def check_channels(*channels: int) -> None:
    if min(channels) < 1:
        raise InputError(
            f"Channel counts must be at least 1, not {min(channels)}. Sizes are not inferred "
            "from the first input, so pass the number of features."
        )
