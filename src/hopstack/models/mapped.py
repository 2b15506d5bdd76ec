"""The networks that can work past the memory budget: one-layer `krylov` and sampled `fb-sage`."""

from collections.abc import Callable, Iterator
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
from hopstack.models.training.device import asks_for_gpu, choose_device
from hopstack.models.training.feeds import as_features, mapped_operator
from hopstack.models.training.refusals import TooLargeError
from hopstack.nn.fb_gcn import FBGraphSAGE
from hopstack.nn.krylov import TruncatedKrylov
from hopstack.nn.network import Network, Prepared
from hopstack.runtime.messages import InputError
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


def outputs(work: WorkFolder, network: Network, inputs: Inputs, device: str, embed: bool) -> Matrix:
    """Every node's logits, or its embedding. A task is one batch of rows, here or on Ray."""
    count = inputs.num_rows
    if isinstance(network, TruncatedKrylov):
        stack, head = hop_stack(work, inputs, network), StackHead(network)
        tasks = ((rows, stack[rows]) for rows in spans(count, row_cells([stack])))
        run = partial(_run_head, embed=embed)
        return _gathered(work, "Predicting", count, run, tasks, head, device)

    # Layer by layer, since a batch's neighbours' neighbours are soon most of the graph.
    assert isinstance(network, FBGraphSAGE)
    operator, values = mapped_operator(inputs, network.operator), inputs.features
    layers: list[Any] = [*network.convs, network.output]
    layers = (layers[:-1] or layers) if embed else layers
    for number, layer in enumerate(layers, 1):
        stage = f"Predicting, layer {number} of {len(layers)}"
        width = max(row_cells([values]), layer.out_channels)
        around = _neighbourhoods(operator, values, width)
        values = _gathered(work, stage, count, _run_layer, around, layer, device)
    return values


def _neighbourhoods(
    operator: SparseMatrix, values: Matrix, width: int
) -> Iterator[tuple[slice, Matrix, sparse.csr_array]]:
    for rows in entry_spans(operator.pattern.offsets.numpy(), width // 2):
        nodes, (hop,) = walk_back(operator, torch.arange(rows.start, rows.stop), 1)
        yield rows, values[nodes.numpy()], hop.to_scipy()


@torch.no_grad()
def _run_head(task: tuple, head: StackHead, device: str, embed: bool) -> np.ndarray:
    head.to(device := choose_device(device))
    prepared = Prepared(torch.tensor(task[1], device=device), [])
    return (head.embed if embed else head.run)(prepared).numpy(force=True)


@torch.no_grad()
def _run_layer(task: tuple, layer: nn.Module, device: str) -> np.ndarray:
    _, values, hop = task
    layer.to(device := choose_device(device))
    x = as_features(values).to(device)
    return layer(x, SparseMatrix.from_scipy(hop).to(device)).numpy(force=True)


def _gathered(
    work: WorkFolder,
    stage: str,
    count: int,
    function: Callable[..., np.ndarray],
    tasks: Iterator[tuple],
    module: nn.Module,
    device: str,
) -> Matrix:
    """The results of tasks that each start with their rows, in the order of the rows."""

    def in_order() -> Iterator[np.ndarray]:
        early, done = {}, 0
        gpu = asks_for_gpu(device, work.workers)
        finished = work.workers.run(function, tasks, module, device, gpu=gpu)
        for (rows, *_), result in finished:
            early[rows.start] = result
            while done in early:
                yield (part := early.pop(done))
                done += len(part)
            work.progress(stage, done, count)

    return work.stacked(in_order())
