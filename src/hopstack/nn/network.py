"""What all networks share: prepare once, then run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn

from hopstack.hops.layout import MOST_CACHED
from hopstack.hops.operators import Edges, MaskedOperator
from hopstack.hops.products import Features, Operand, Propagated, as_dense, compact, cost
from hopstack.hops.reach import walk_back
from hopstack.hops.sparse import SparseMatrix
from hopstack.nn.activations import is_elementwise
from hopstack.nn.dropout import dropout, dropout_mask, survivors
from hopstack.nn.graph_layer import GraphLayer
from hopstack.nn.linear import BlockLinear
from hopstack.nn.tape import Tape
from hopstack.runtime.messages import InputError

_MOST_TAPED = 2**13


@dataclass(frozen=True, eq=False)
class Prepared:
    """A network's input, with all the work that does not depend on the weights done.

    Attributes:
        x: The features of the nodes that the answers depend on.
        hops: The operator for each sparse product, in order. Each may have fewer rows than the one
            before, and its rows are then the first rows of its input.
        stored: The first layer's input blocks, where keeping them is cheaper than recomputing.
        rows: The rows to pick at the end, for a network that has to compute them all.
        reverse: The operator of the reversed edges, for a network that reads both directions.
        pooling: A row for each graph, which sums its nodes.
    """

    x: Features
    hops: Sequence[SparseMatrix]
    stored: Sequence[Features] | None = None
    rows: Tensor | None = None
    reverse: SparseMatrix | None = None
    pooling: SparseMatrix | None = None

    def propagated_x(self) -> Operand:
        """L·X, for a network whose first layer starts with it."""
        return self.stored[0] if self.stored else Propagated(self.hops[0], self.x)

    @property
    def fits_a_tape(self) -> bool:
        """On more than this, autograd's bookkeeping is slight, and its kernels need less memory."""
        return self.rows is None and self.x.shape[0] <= _MOST_TAPED and cost(self.x) <= MOST_CACHED

    def pick(self, out: Tensor) -> Tensor:
        return out if self.rows is None else out.index_select(0, self.rows)

    def to(self, device: torch.device | str) -> Self:
        moved = {hop: hop.to(device) for hop in set(self.hops)}
        return replace(
            self,
            x=self.x.to(device),
            hops=[moved[hop] for hop in self.hops],
            stored=self.stored and [block.to(device) for block in self.stored],
            rows=None if self.rows is None else self.rows.to(device),
            reverse=self.reverse and self.reverse.to(device),
            pooling=self.pooling and self.pooling.to(device),
        )


class Network(GraphLayer):
    """A network holds weights and never a graph, so it can be pointed at any graph.

    A subclass says how many sparse products it makes, and writes `layer_outputs`.
    """

    # Whether a layer's rows are independent, so that those which no answer needs can be skipped.
    rowwise = True
    # Whether it reads the two directions of an edge apart.
    directed = False
    # Whether it has `run_on_tape`, as it is set up.
    taped = False

    def __init__(self, num_layers: int, num_hops: int, operator: str, dropout: float) -> None:
        super().__init__()
        if num_layers < 1:
            raise InputError(f"num_layers counts the output layer, so it cannot be {num_layers}.")
        self.num_layers, self.num_hops = num_layers, num_hops
        self.operator, self.dropout = operator, dropout

    def forward(self, x: Features, edge_index: Edges, edge_weight: Tensor | None = None) -> Tensor:
        """The logits of every node.

        Args:
            x: Features of shape `(N, in_channels)`, dense or sparse.
            edge_index: PyG's `(2, E)` tensor, a sparse `adj_t`, or an operator from
                `make_operator`, which is used as it is.
            edge_weight: One weight for each edge.
        """
        return self.run(self.prepare(x, edge_index, edge_weight, store=False))

    def prepare(
        self,
        x: Features,
        edge_index: Edges,
        edge_weight: Tensor | None = None,
        *,
        rows: Tensor | None = None,
        fan_out: int | None = None,
        store: bool = True,
        generator: torch.Generator | None = None,
    ) -> Prepared:
        """Do the work that does not depend on the weights, for any number of calls to `run`.

        Args:
            x, edge_index, edge_weight: As for `forward`.
            rows: The nodes whose logits are wanted, as positions or a mask. Only what they depend
                on is computed, and their logits and gradients are unchanged.
            fan_out: Read at most this many random neighbours of a node in each layer.
            store: Spend time now to make each run faster.
            generator: Draws the neighbours of `fan_out`. By default, torch's own.
        """
        x, operator = self.read(x, edge_index, edge_weight)
        hops, picked = [operator] * self.num_hops, None
        rowwise = self.rowwise and not isinstance(operator, MaskedOperator)
        if fan_out is not None and not rowwise:
            raise InputError(f"This {type(self).__name__} needs every node, so it cannot sample.")
        if rows is None and fan_out is not None:
            rows = torch.arange(x.shape[0], device=operator.values.device)
        if rows is not None:
            rows = torch.as_tensor(rows, device=operator.values.device)
            rows = rows.nonzero().squeeze(1) if rows.dtype == torch.bool else rows
            distinct, repeats = rows.unique(return_inverse=True)
            if not rowwise:
                picked = rows
            else:
                if len(distinct) < len(rows):
                    rows, picked = distinct, repeats
                nodes, hops = walk_back(operator, rows, self.num_hops, fan_out, generator)
                x = x[nodes]
        prepared = Prepared(compact(x) if store else x, hops, rows=picked)
        return replace(prepared, stored=self.first_input(prepared)) if store else prepared

    def run(self, prepared: Prepared) -> Tensor:
        """The logits of the prepared rows."""
        return prepared.pick(as_dense(self.layer_outputs(prepared)[-1]))

    def run_on_tape(self, tape: Tape, prepared: Prepared) -> Tensor:
        """`run` without autograd, for input that `fits_a_tape`."""
        raise NotImplementedError

    def embed(self, prepared: Prepared) -> Tensor:
        """What the last hidden layer makes of the prepared rows."""
        *hidden, logits = self.layer_outputs(prepared)
        return prepared.pick(as_dense(hidden[-1] if hidden else logits)[: logits.shape[0]])

    def first_input(self, prepared: Prepared) -> Sequence[Features] | None:
        """The blocks that the first layer's weights multiply, if they are worth storing."""
        return None

    def layer_outputs(self, prepared: Prepared) -> Sequence[Features]:
        """Each hidden layer's output, which heavy dropout may leave sparse, and then the logits."""
        raise NotImplementedError

    def drop(self, x: Tensor) -> Tensor:
        return dropout(x, self.dropout, self.training)

    def mask(self, x: Tensor) -> Tensor:
        """What `drop` would multiply x by."""
        return dropout_mask(x, self.dropout * self.training)

    def hidden_layer(
        self, layer: BlockLinear, blocks: Sequence[Operand], act: nn.Module
    ) -> Features:
        """dropout(act(layer(blocks))), of which only the values that survive are computed."""
        if self.training and is_elementwise(act):
            shape = blocks[-1].shape[0], layer.out_channels
            if mask := survivors(*shape, self.dropout, layer.weights[0]):
                return mask.with_values(act(layer.at(blocks, mask.pattern)) * mask.values)
        return self.drop(act(layer(blocks)))


def layer_sizes(
    in_channels: int, hidden_channels: int, num_layers: int, out_channels: int
) -> list[tuple[int, int]]:
    """The input and output width of each layer in a plain stack."""
    hidden = [hidden_channels] * (num_layers - 1)
    return list(zip([in_channels, *hidden], [*hidden, out_channels], strict=True))
