"""What Snowball and Krylov networks share: the end of equations 9 and 10 of "Break the Ceiling"."""

from collections.abc import Sequence

from torch import Tensor, nn

from hopstack.hops.products import Features, Operand, Propagated
from hopstack.hops.sparse import SparseMatrix
from hopstack.nn.activations import Activation, make_activation
from hopstack.nn.dropout import dropout
from hopstack.nn.linear import BlockLinear


class Classifier(nn.Module):
    """Lᵖ·C·W + b, where C is the input blocks side by side, or a dense layer on them."""

    def __init__(
        self,
        in_channels: Sequence[int],
        hidden_channels: int | None,
        out_channels: int,
        act: Activation,
        dropout: float,
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.dense = BlockLinear(in_channels, hidden_channels) if hidden_channels else None
        self.act = make_activation(act, hidden_channels) if hidden_channels else nn.Identity()
        self.output = BlockLinear(
            [hidden_channels] if hidden_channels else in_channels, out_channels
        )

    def forward(
        self, blocks: Sequence[Features], hop: SparseMatrix | None, messages: Sequence[Operand] = ()
    ) -> Tensor:
        """`hop` is `None` for p = 0. `messages` holds L times all blocks but the last, if known."""
        if self.dense is not None:
            hidden = dropout(self.act(self.dense(blocks)), self.dropout, self.training)
            blocks, messages = [hidden], ()
        if hop is None:
            return self.output(blocks)
        rest = [Propagated(hop, block) for block in (blocks[-1:] if messages else blocks)]
        return self.output([*messages, *rest])
