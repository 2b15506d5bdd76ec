"""Time one epoch, a training step and a validation pass, beside the same network in PyG.

    python benchmarks/speed.py [ROW ...] [--json] [--device cuda]

Each side has a process of its own, so that its peak memory is its own, and the two take turns.
The exit status is 1 if a row misses its floor, needs more memory than PyG, or gives other outputs.
"""

import argparse
import json
import multiprocessing
import statistics
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import machine
import numpy as np
import pyg_networks
import torch
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import degree, to_torch_csr_tensor

from hopstack import load_dataset
from hopstack.features.columns import Encoder
from hopstack.graph.labels import Split
from hopstack.models.architectures import build_network
from hopstack.models.table import MODELS
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.supervision import supervise
from hopstack.training.device import choose_device
from hopstack.training.loop import Trainer
from hopstack.training.randomness import Randomness
from hopstack.training.run import Run
from hopstack.training.schedule import Schedule
from hopstack.validation.splits import make_splits


@dataclass(frozen=True)
class Row:
    model: str
    dataset: str
    split: str
    floor: float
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
GEOMETRIC_MEAN_FLOOR = 10
WARM_UP, TOLERANCE = 1, 1e-4


class Side:
    """One contestant. It loads the data and draws the weights, neither of which is timed."""

    def __init__(self, row: Row, device: str) -> None:
        data = load_dataset(row.dataset)
        split = make_splits(data.labels, data.splits, row.split, 1, 0, validation=True)[0]
        if not split.val.any():
            split = Split(split.train, split.test, split.val)
        given = dict(pair.split("=") for pair in row.settings.split())
        self.row, self.device = row, device
        self.settings = Plan.of(data, row.model, settings=given).settings
        self.inputs = Encoder.fit(data, self.settings["scaling"]).transform(data)
        self.labels = supervise(replace(data, splits=(split,)))
        torch.manual_seed(0)
        sizes = self.inputs.features.shape[1], self.labels.target.width
        self.network = build_network(row.model, self.settings, sizes, False).to(device)

    def timed(self, method: str) -> float:
        return machine.timed(getattr(self, method), self.device)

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
        offsets, size = self.inputs.units.offsets, self.settings["batch_size"]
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


_side: Side


def _start(side: type[Side], row: Row, device: str) -> None:
    global _side
    _side = side(row, device)


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_side, method)(*arguments)


def measure(row: Row, device: str, seconds: float, limits: dict[str, float]) -> dict[str, Any]:
    theirs = PyGOnGraphs if MODELS[row.model].task == "graphs" else PyG
    spawn = multiprocessing.get_context("spawn")
    with (
        ProcessPoolExecutor(1, spawn, _start, (Ours, row, device)) as ours,
        ProcessPoolExecutor(1, spawn, _start, (theirs, row, device)) as pyg,
    ):

        def each(*call: Any) -> list[Any]:
            return [side.submit(_call, *call).result() for side in (ours, pyg)]

        for started in [side.submit(_call, "peak_memory") for side in (ours, pyg)]:
            started.result()
        set_up, outputs = each("timed", "set_up"), each("outputs")
        epochs: list[list[float]] = []
        start = time.monotonic()
        while len(epochs) < WARM_UP + 3 or time.monotonic() < start + seconds:
            epochs.append(each("timed", "epoch"))
        memory, work = each("peak_memory"), ours.submit(_call, "work").result()

    epoch = [statistics.median(times[WARM_UP:]) for times in zip(*epochs, strict=True)]
    difference = float(np.abs(outputs[0] - outputs[1]).max() / np.abs(outputs[1]).max())
    speedup = epoch[1] / epoch[0]
    return {
        **{
            side: {"epoch_s": epoch[k], "set_up_s": set_up[k], "peak_bytes": memory[k]}
            for k, side in enumerate(["hopstack", "pyg"])
        },
        "epochs_timed": len(epochs) - WARM_UP,
        "speedup": speedup,
        "floor": row.floor,
        "output_difference": difference,
        "share_of_limit": {kind: work[kind] / epoch[0] / limits[kind] for kind in limits},
        "holds": speedup >= row.floor and memory[0] <= memory[1] and difference < TOLERANCE,
    }


def markdown(name: str, result: dict[str, Any]) -> str:
    def both(key: str, unit: float, digits: int) -> str:
        return " / ".join(f"{result[s][key] / unit:,.{digits}f}" for s in ("hopstack", "pyg"))

    cells = [
        name,
        both("epoch_s", 1e-3, 1),
        f"{result['speedup']:.1f}×" + ("" if result["holds"] else " (fails)"),
        f"{result['floor']}×",
        both("set_up_s", 1, 2),
        both("peak_bytes", 1e9, 2),
        " / ".join(f"{share:.0%}" for share in result["share_of_limit"].values()),
        f"{result['output_difference']:.0e}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(ROWS)}")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=10, help="least time to spend on a row")
    parser.add_argument("--set", default="", metavar="KEY=VALUE", help="change the rows' settings")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"there is no row {unknown.pop()!r}")

    device = choose_device(options.device)
    limits, results = machine.limits(device), {}
    table = sys.stderr if options.json else sys.stdout
    print(f"{limits['flops'] / 1e9:.0f} GFLOP/s, {limits['bytes'] / 1e9:.0f} GB/s\n", file=table)
    print(
        "| Row | Epoch, ms (ours / PyG) | Speed-up | Floor | Set-up, s | Peak memory, GB "
        f"| Share of the limit (products / memory) | Output difference |\n{'|---' * 8}|",
        file=table,
    )
    for name in options.rows or ROWS:
        row = replace(ROWS[name], settings=f"{ROWS[name].settings} {options.set}")
        results[name] = measure(row, device, options.seconds, limits)
        print(markdown(name, results[name]), file=table, flush=True)
    mean = statistics.geometric_mean(result["speedup"] for result in results.values())
    print(f"\nGeometric mean: {mean:.1f}×", file=table)
    if options.json:
        print(json.dumps({"device": device, "limits": limits, "rows": results, "mean": mean}))
    mean_holds = bool(options.rows) or mean >= GEOMETRIC_MEAN_FLOOR
    sys.exit(0 if mean_holds and all(result["holds"] for result in results.values()) else 1)


if __name__ == "__main__":
    main()
