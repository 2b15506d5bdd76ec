"""Time one epoch, a training step and a validation pass, beside the same network in other hands.

    python -m benchmarks.runners.speed [ROW ...] [--against BASELINE ...] [--json] [--device cuda]

The baselines are "pyg", as it is usually written; "expert", which is `expert_networks.py` on
torch's usual kernels; and "tuned", the same on the fastest kernels that we found in torch.
Each side has a process of its own, so that its peak memory is its own, and they take turns.
The exit status is 1 if a floor is missed, we need more memory than PyG, or outputs differ.
"""

import argparse
import json
import multiprocessing
import statistics
import sys
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import degree, to_torch_csr_tensor

from benchmarks.baselines import expert_networks, pyg_networks
from benchmarks.tools import machine
from hopstack import load_dataset
from hopstack.features.setup import Setup
from hopstack.graph.labels import Split
from hopstack.models.architectures import build_network
from hopstack.models.table import MODELS
from hopstack.models.training.device import choose_device
from hopstack.models.training.loop import Trainer
from hopstack.models.training.randomness import Randomness
from hopstack.models.training.run import Run
from hopstack.models.training.schedule import Schedule
from hopstack.pipeline.domains import featurize
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.splits import make_splits
from hopstack.pipeline.supervision import supervise


@dataclass(frozen=True)
class Row:
    model: str
    dataset: str
    split: str
    floor_against_pyg: float
    settings: str


PAPERS = "operator=renormalised-rw scaling=row-sum input_dropout=0 node_dropout=0"
FIRST = f"{PAPERS} optimizer=rmsprop"
# fmt: off
ROWS = {
    "snowball-pubmed": Row("snowball", "pubmed", "public", 40,
        f"{FIRST} lr=4.8091e-3 weight_decay=1.3221e-3 width=2800 depth=1 dropout=0.98994"),
    "snowball-citeseer": Row("snowball", "citeseer", "public", 20,
        f"{FIRST} lr=4.1985e-3 weight_decay=8.9302e-3 width=3400 depth=1 dropout=0.96857"),
    "snowball-cora": Row("snowball", "cora", "rate:0.005", 3,
        f"{FIRST} lr=1.7430e-4 weight_decay=2.4378e-2 width=100 depth=23 dropout=0.6086"),
    "linear-snowball-cora": Row("linear-snowball", "cora", "rate:0.01", 3,
        f"{FIRST} lr=4.0685e-4 weight_decay=8.9625e-3 width=100 depth=12 dropout=0.67302"),
    "krylov-pubmed": Row("krylov", "pubmed", "public", 60,
        f"{FIRST} lr=1.4288e-3 weight_decay=1.6897e-2 width=4200 blocks=7 dropout=0.017084"),
    "krylov-cora": Row("krylov", "cora", "public", 10,
        f"{FIRST} lr=8.9107e-4 weight_decay=3.4034e-3 width=500 blocks=30 dropout=0.049966"),
    "fb-gcn-cora": Row("fb-gcn", "cora", "public", 8,
        f"{PAPERS} lr=2.4e-3 weight_decay=1.4e-3 width=1550 depth=1 dropout=0.988 gamma=0 "
        "threshold=rms"),
    "gcn-cora": Row("gcn", "cora", "public", 3,
        f"{PAPERS} lr=0.01 weight_decay=5e-4 width=16 depth=1 dropout=0.5"),
    "fb-gin-nci1": Row("fb-gin", "nci1", "folds:10", 1.5,
        "lr=7.96e-4 weight_decay=0.031205 width=128 depth=4 dropout=0.017387 learn_gamma=true "
        "batch_size=32 mix=sum activation=adarelu threshold=rms"),
}
# fmt: on
# The least speed-up of any row, where a row has no floor of its own, and of their geometric mean.
FLOORS = {"pyg": (None, 10), "expert": (1.4, 2.5), "tuned": (1, 1)}
WARM_UP, TURN_SECONDS, TOLERANCE = 1, 0.3, 1e-4


class Side:
    """One contestant. It loads the data and draws the weights, neither of which is timed."""

    clock = staticmethod(time.perf_counter)

    def __init__(self, row: Row, device: str) -> None:
        data = load_dataset(row.dataset)
        split = make_splits(data.task, row.split, 1, 0, validation=True)[0]
        if not split.val.any():
            split = Split(split.train, split.test, split.val)
        given = dict(pair.split("=") for pair in row.settings.split())
        self.row, self.device = row, device
        self.settings = Plan.of(data, row.model, settings=given).settings
        self.inputs = featurize(data, Setup(data.schema, self.settings["scaling"]))[1]
        self.labels = supervise(data.with_task(splits=(split,)))
        torch.manual_seed(0)
        sizes = self.inputs.features.shape[1], self.labels.target.width
        self.network = build_network(row.model, self.settings, sizes, False).to(device)

    def timed(self, method: str) -> float:
        return machine.timed(getattr(self, method), self.device, self.clock)

    def turn(self) -> list[float]:
        """Short epochs come several at once, as in training, or each would find the cache cold."""
        epochs = [self.timed("epoch")]
        while sum(epochs) < TURN_SECONDS:
            epochs.append(self.timed("epoch"))
        return epochs

    def outputs(self) -> np.ndarray:
        return self.validate().cpu().numpy()

    def peak_memory(self) -> int:
        return machine.peak_memory(self.device)


class Ours(Side):
    def set_up(self) -> None:
        schedule, run = Schedule.of(self.settings), Run(device=self.device)
        random = Randomness(run.seed, self.device)
        self.trainer = Trainer(self.network, self.inputs, self.labels, schedule, run, random)

    def epoch(self) -> None:
        self.trainer.epoch()

    def validate(self) -> torch.Tensor:
        return self.trainer.validation_logits()

    def work(self) -> dict[str, int]:
        with machine.WorkCounter() as counter:
            self.epoch()
        return counter.work


class PyG(Side):
    def __init__(self, row: Row, device: str) -> None:
        super().__init__(row, device)
        self.network = pyg_networks.NETWORKS[row.model](self.network).to(device)
        optimisers = {"adam": torch.optim.Adam, "rmsprop": torch.optim.RMSprop}
        options = {key: self.settings[key] for key in ("lr", "weight_decay")}
        self.optimiser = optimisers[self.settings["optimizer"]](
            self.network.parameters(), **options
        )
        features = self.inputs.features
        self.x = torch.tensor(features if isinstance(features, np.ndarray) else features.toarray())
        self.edge_index = torch.tensor(np.stack(self.inputs.adjacency.nonzero())).long()

    def set_up(self) -> None:
        self.train, self.val = (
            (torch.tensor(part.rows).to(self.device), torch.tensor(part.values).to(self.device))
            for part in (self.labels.train, self.labels.val)
        )
        looped = torch.cat([self.edge_index, torch.arange(len(self.x)).expand(2, -1)], dim=1)
        weights = 1 / degree(looped[0])[looped[0]]
        with warnings.catch_warnings(action="ignore"):
            adjacency = to_torch_csr_tensor(looped, weights, len(self.x)).to(self.device)
        self.x, self.adjacency = self.x.to(self.device), adjacency
        if self.row.model == "krylov":
            self.x = pyg_networks.krylov_matrix(self.x, adjacency, self.settings["blocks"])

    def step(self, loss: torch.Tensor) -> None:
        loss.backward()
        self.optimiser.step()
        self.optimiser.zero_grad()

    def epoch(self) -> None:
        rows, targets = self.train
        self.step(cross_entropy(self.network.train()(self.x, self.adjacency)[rows], targets))
        (self.validate().argmax(1) == self.val[1]).sum().item()

    @torch.no_grad()
    def validate(self) -> torch.Tensor:
        return self.network.eval()(self.x, self.adjacency)[self.val[0]]


class PyGOnGraphs(PyG):
    def set_up(self) -> None:
        offsets, size = self.inputs.entities.offsets, self.settings["batch_size"]
        edge_offsets = self.inputs.adjacency.indptr[offsets]

        def graph(index: int, target: int) -> Data:
            edges = self.edge_index[:, edge_offsets[index] : edge_offsets[index + 1]]
            x = self.x[offsets[index] : offsets[index + 1]]
            return Data(x=x, edge_index=edges - offsets[index], y=torch.tensor([target]))

        train, val = (
            list(map(graph, p.rows, p.values)) for p in (self.labels.train, self.labels.val)
        )
        self.loader = DataLoader(train, size, shuffle=True)
        self.val = next(iter(DataLoader(val, len(val)))).to(self.device)

    def epoch(self) -> None:
        self.network.train()
        for graphs in self.loader:
            self.step(cross_entropy(self.network(graphs.to(self.device)), graphs.y.to(self.device)))
        (self.validate().argmax(1) == self.val.y).sum().item()

    @torch.no_grad()
    def validate(self) -> torch.Tensor:
        return self.network.eval()(self.val)


class Expert(Side):
    kernels_type = expert_networks.Kernels

    def __init__(self, row: Row, device: str) -> None:
        super().__init__(row, device)
        self.network = expert_networks.with_plain_activations(self.network)
        self.kernels = self.kernels_type(device)
        options = {key: self.settings[key] for key in ("lr", "weight_decay")}
        self.optimiser = expert_networks.fused_optimiser(
            self.settings["optimizer"], list(self.network.parameters()), **options
        )

    def set_up(self) -> None:
        train, val = self.labels.train, self.labels.val
        self.val = self.batch(val.rows, val.values)
        whole = not self.settings["batch_size"]
        self.only = self.batch(train.rows, train.values) if whole else None

    def batch(self, rows: np.ndarray, values: np.ndarray) -> tuple[Any, torch.Tensor]:
        on_graphs = MODELS[self.row.model].level == "graphs"
        return (self.graphs if on_graphs else self.nodes)(rows), self.kernels.tensor(values)

    def nodes(self, rows: np.ndarray) -> expert_networks.Forward:
        adjacency = self.inputs.adjacency
        looped = adjacency + sparse.eye_array(adjacency.shape[0], dtype=np.float32)
        walk = (sparse.diags_array(1 / looped.sum(axis=1)) @ looped).tocsr()
        x = sparse.csr_array(self.inputs.features)
        cut = expert_networks.sliced(walk, x, rows, self.network.num_hops)
        return expert_networks.NETWORKS[self.row.model](self.network, self.kernels, *cut)

    def graphs(self, rows: np.ndarray) -> expert_networks.Forward:
        offsets = self.inputs.entities.offsets
        sizes = offsets[rows + 1] - offsets[rows]
        shifts = np.repeat(offsets[rows] - (sizes.cumsum() - sizes), sizes)
        nodes = np.arange(len(shifts)) + shifts
        block, x = self.inputs.adjacency[nodes], self.inputs.features[nodes]
        columns = block.indices - np.repeat(shifts, np.diff(block.indptr))
        adjacency = sparse.csr_array((block.data, columns, block.indptr), (len(nodes),) * 2)
        x = x.toarray() if sparse.issparse(x) else x
        return expert_networks.fb_gin(self.network, self.kernels, adjacency, x, sizes)

    def batches(self) -> Iterator[tuple[Any, torch.Tensor]]:
        train = self.labels.train
        if self.only:
            yield self.only
        else:
            for part in torch.randperm(len(train)).split(self.settings["batch_size"]):
                yield self.batch(train.rows[part.numpy()], train.values[part.numpy()])

    def epoch(self) -> None:
        self.network.train()
        for forward, targets in self.batches():
            cross_entropy(forward(), targets).backward()
            self.optimiser.step()
            self.optimiser.zero_grad()
        (self.validate().argmax(1) == self.val[1]).sum().item()

    @torch.no_grad()
    def validate(self) -> torch.Tensor:
        self.network.eval()
        return self.val[0]()


class TunedExpert(Expert):
    kernels_type = expert_networks.TunedKernels


def side_of(name: str, row: Row) -> type[Side]:
    pyg = PyGOnGraphs if MODELS[row.model].level == "graphs" else PyG
    return {"hopstack": Ours, "pyg": pyg, "expert": Expert, "tuned": TunedExpert}[name]


_side: Side


def _start(name: str, row: Row, options: argparse.Namespace) -> None:
    global _side
    _side = side_of(name, row)(row, options.device)
    if options.cpu_time:
        _side.clock = time.process_time


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_side, method)(*arguments)


def measure(row: Row, options: argparse.Namespace, limits: dict[str, float]) -> dict[str, Any]:
    spawn, baselines = multiprocessing.get_context("spawn"), options.against
    with ExitStack() as stack:
        sides = {
            name: stack.enter_context(ProcessPoolExecutor(1, spawn, _start, (name, row, options)))
            for name in ["hopstack", *baselines]
        }

        def each(*call: Any) -> dict[str, Any]:
            return {name: side.submit(_call, *call).result() for name, side in sides.items()}

        for started in [side.submit(_call, "peak_memory") for side in sides.values()]:
            started.result()
        set_up, outputs = each("timed", "set_up"), each("outputs")
        turns: list[dict[str, list[float]]] = []
        start = time.monotonic()
        while len(turns) < WARM_UP + 3 or time.monotonic() < start + options.seconds:
            turns.append(each("turn"))
        memory, work = each("peak_memory"), sides["hopstack"].submit(_call, "work").result()

    found: dict[str, Any] = {}
    for name in sides:
        epochs = [epoch for turn in turns[WARM_UP:] for epoch in turn[name]]
        found[name] = {
            "epoch_s": statistics.median(epochs),
            "epochs_timed": len(epochs),
            "set_up_s": set_up[name],
            "peak_bytes": memory[name],
        }
    ours = found["hopstack"]
    ours["share_of_limit"] = {kind: work[kind] / ours["epoch_s"] / limits[kind] for kind in limits}
    for name in baselines:
        speedup, theirs = found[name]["epoch_s"] / ours["epoch_s"], outputs[name]
        difference = float(np.abs(outputs["hopstack"] - theirs).max() / np.abs(theirs).max())
        floor = FLOORS[name][0] or row.floor_against_pyg
        lean = name != "pyg" or memory["hopstack"] <= memory[name]
        agrees = difference < TOLERANCE
        found[name] |= {"speedup": speedup, "output_difference": difference, "agrees": agrees}
        found[name]["holds"] = speedup >= floor and lean and agrees
    return found


def markdown(name: str, found: dict[str, Any]) -> str:
    def of_each(key: str, unit: float, digits: int) -> str:
        return " / ".join(f"{side[key] / unit:,.{digits}f}" for side in found.values())

    ours, *baselines = found.values()
    cells = [
        name,
        of_each("epoch_s", 1e-3, 1),
        *(f"{side['speedup']:.1f}×" + ("" if side["holds"] else " (fails)") for side in baselines),
        of_each("set_up_s", 1, 2),
        of_each("peak_bytes", 1e9, 2),
        " / ".join(f"{share:.0%}" for share in ours["share_of_limit"].values()),
        f"{max(side['output_difference'] for side in baselines):.0e}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(ROWS)}")
    parser.add_argument("--against", nargs="+", choices=list(FLOORS), default=list(FLOORS))
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    parser.add_argument("--seconds", type=float, default=10, help="least time to spend on a row")
    parser.add_argument("--set", default="", metavar="KEY=VALUE", help="change the rows' settings")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"there is no row {unknown.pop()!r}")

    device = options.device = choose_device(options.device)
    baselines = options.against
    limits, results = machine.limits(device), {}
    table = sys.stderr if options.json else sys.stdout
    print(f"{limits['flops'] / 1e9:.0f} GFLOP/s, {limits['bytes'] / 1e9:.0f} GB/s\n", file=table)
    header = [
        "Row",
        f"Epoch, ms (ours / {' / '.join(baselines)})",
        *(f"Against {name}" for name in baselines),
        *("Set-up, s", "Peak memory, GB", "Share of the limit (products / memory)"),
        "Output difference",
    ]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|", file=table)
    for name in options.rows or ROWS:
        row = replace(ROWS[name], settings=f"{ROWS[name].settings} {options.set}")
        results[name] = measure(row, options, limits)
        print(markdown(name, results[name]), file=table, flush=True)
    means = {
        name: statistics.geometric_mean(found[name]["speedup"] for found in results.values())
        for name in baselines
    }
    said = ", ".join(f"{mean:.2f}× against {name}" for name, mean in means.items())
    print(f"\nGeometric mean: {said}", file=table)
    if options.json:
        print(json.dumps({"device": device, "limits": limits, "rows": results, "means": means}))
    means_hold = bool(options.rows) or all(means[name] >= FLOORS[name][1] for name in baselines)
    rows_hold = all(found[name]["holds"] for found in results.values() for name in baselines)
    sys.exit(0 if means_hold and rows_hold else 1)


if __name__ == "__main__":
    main()
