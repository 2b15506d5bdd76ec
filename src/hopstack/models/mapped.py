"""The networks that can work past the memory budget: one-layer `krylov` and sampled `fb-sage`."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import nn

from hopstack.features.inputs import Inputs
from hopstack.graph.entities import Nodes
from hopstack.hops import products
from hopstack.hops.bases import next_block
from hopstack.hops.mapped import one_hop
from hopstack.hops.reach import walk_back
from hopstack.hops.scaled import Scaled
from hopstack.hops.sparse import SparseMatrix
from hopstack.models.training.device import choose_device
from hopstack.models.training.feeds import as_features, mapped_operator
from hopstack.models.training.refusals import TooLargeError
from hopstack.nn.fb_gcn import FBGraphSAGE
from hopstack.nn.krylov import TruncatedKrylov
from hopstack.nn.network import Network, Prepared
from hopstack.runtime.messages import InputError
from hopstack.runtime.progress import counted
from hopstack.runtime.store.rows import (
    Matrix,
    Rows,
    Tall,
    dense,
    entry_spans,
    joined,
    row_cells,
    spans,
)
from hopstack.runtime.store.work_folder import WorkFolder
from hopstack.targets.examples import Supervision

# For a network on the hop stack whose `batch_size` is 0, which would mean every label at once.
BATCH_SIZE = 4096


def hop_stack(work: WorkFolder, inputs: Inputs, network: TruncatedKrylov) -> Rows:
    """[X, LX, L²X, …], or the same in the network's basis."""
    count, size = network.num_blocks[0], 4 * inputs.num_rows * inputs.features.shape[1]
    try:
        work.require(count * size)
    except InputError as error:
        advice = "Or lower blocks, or use the model auto, which compacts features."
        raise TooLargeError(f"{error} {advice}") from error
    operator = Scaled.of_kind(inputs.hops.undirected, network.operator)
    features = inputs.features
    blocks: list[Tall] = [features if isinstance(features, np.ndarray) else Rows(dense, features)]
    for hop in range(1, count):
        block: Tall = one_hop(work, blocks[-1], operator, f"Stacking hop {hop} of {count - 1}")
        if hop > 1 and network.basis != "powers":
            block = Rows(partial(next_block, network.basis), block, blocks[-2])
        blocks.append(block)
    return Rows(joined, *blocks)


class StackHead(Network):
    """A one-layer Krylov network whose input is rows of its hop stack. It shares the weights."""

    def __init__(self, network: TruncatedKrylov) -> None:
        super().__init__(network.num_layers, 0, network.operator, network.dropout)
        self.network = network

    def layer_outputs(self, prepared: Prepared) -> list[products.Features]:
        blocks = products.as_dense(prepared.x).tensor_split(self.network.num_blocks[0], dim=1)
        unread = [SparseMatrix.from_torch(torch.zeros(0, 0))] * self.network.num_hops
        return self.network.layer_outputs(Prepared(blocks[0], unread, stored=blocks))


def on_labelled_rows(
    work: WorkFolder, network: TruncatedKrylov, inputs: Inputs, labels: Supervision
) -> tuple[Network, Inputs, Supervision]:
    """The same problem without the graph: all that training reads is these rows of the stack."""
    rows, trained = np.concatenate([labels.train.rows, labels.val.rows]), len(labels.train)
    stack = hop_stack(work, inputs, network)
    table = Inputs(
        adjacency=sparse.csr_array((len(rows), len(rows)), dtype=np.float32),
        features=work.stored(Rows(stack.__getitem__, rows)),
        groups=(),
        ids=inputs.ids.gather(rows),
        entities=Nodes(len(rows)),
        store=work,
    )
    train = replace(labels.train, rows=np.arange(trained))
    val = replace(labels.val, rows=np.arange(trained, len(rows)))
    return StackHead(network), table, replace(labels, train=train, val=val)


@torch.no_grad()
def outputs(work: WorkFolder, network: Network, inputs: Inputs, device: str, embed: bool) -> Matrix:
    """Every node's logits, or its embedding."""
    count, device = inputs.num_rows, choose_device(device)
    if isinstance(network, TruncatedKrylov):
        stack, head = hop_stack(work, inputs, network), StackHead(network).to(device)
        run, parts = head.embed if embed else head.run, [*spans(count, row_cells([stack]))]
        return work.stacked(
            run(Prepared(torch.tensor(stack[rows], device=device), [])).numpy(force=True)
            for rows in counted(work.progress, "Predicting", parts, len(parts))
        )

    # Layer by layer, since a batch's neighbours' neighbours are soon most of the graph.
    assert isinstance(network, FBGraphSAGE)
    operator, values = mapped_operator(inputs, network.operator), inputs.features
    layers: list[Any] = [*network.convs, network.output]
    layers = (layers[:-1] or layers) if embed else layers
    for number, layer in enumerate(layers, 1):
        stage = f"Predicting, layer {number} of {len(layers)}"
        width = max(row_cells([values]), layer.out_channels)
        parts = [*entry_spans(operator.pattern.offsets.numpy(), width // 2)]
        values = work.stacked(
            _through(layer.to(device), operator, values, rows, device)
            for rows in counted(work.progress, stage, parts, len(parts))
        )
    return values


def _through(
    layer: nn.Module, operator: SparseMatrix, values: Matrix, rows: slice, device: str
) -> np.ndarray:
    nodes, (hop,) = walk_back(operator, torch.arange(rows.start, rows.stop), 1)
    return layer(as_features(values[nodes.numpy()]).to(device), hop.to(device)).numpy(force=True)
