"""Time, memory and accuracy of `hopstack fit` on generated graphs, with two rivals beside it.

    python -m benchmarks.runners.scale PART [--nodes N] [--graph NAME] [FLAGS FOR hopstack fit]

    million    two graphs of 1 million nodes, beside plain_script.py
    gcn        PyG's full-batch GCN on the same million
    budget     10 million nodes and a tenth of that, with --memory 8G
    classes    300 classes on 3,000 nodes
    agreement  100,000 nodes, in memory and mapped
    fit        one graph

Each run is a process of its own, from Parquet to predictions. Needs Linux. Exits with 1 if a target
is missed. cluster.py has the runs on Ray.
"""

import argparse
import json
import multiprocessing
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.data.block_model import BlockModel
from hopstack.runtime.store.work_folder import NAME, work_folder

PARTS = ["million", "gcn", "budget", "classes", "agreement", "fit"]
GIGABYTES, BUDGET, SECONDS_FOR_CLASSES = 3, 8, 15
GRAPHS = {
    "homophilous": {},
    "heterophilous": {"homophily": 0.03},
    "classes": {"classes": 300, "labelled": 0.5, "homophily": 0.6, "signal": 3.0},
}
FLOAT32_ROUNDING, NOISE = 1e-5, 0.01


@dataclass(frozen=True)
class Measured:
    """Sizes are peaks, in GB. `resident` counts mapped pages, and `anonymous` does not."""

    seconds: float
    resident: float
    anonymous: float
    disk: float
    accuracy: float


def graph(root: Path, nodes: int, kind: str = "homophilous", seed: int = 0) -> Path:
    """Made in another process, since a child's peak memory would start from this one's."""
    folder = root / f"{kind}-{nodes}-{seed}"
    if not (folder / "truth.npy").exists():
        write = BlockModel(nodes, 10 * nodes, seed=seed, **GRAPHS[kind]).write
        process = multiprocessing.get_context("spawn").Process(target=write, args=[folder])
        process.start()
        process.join()
    return folder


def measure(name: str, command: list[str | Path], folder: Path, out: Path) -> Measured:
    """Anonymous memory and open files are sampled every 20 ms. Accuracy is on unlabelled nodes."""
    start, peaks = time.perf_counter(), {"VmHWM": 0.0, "RssAnon": 0.0, "disk": 0.0}
    process = subprocess.Popen([sys.executable, *command], stdout=sys.stderr)
    samples = 0
    while process.poll() is None:
        with suppress(OSError):
            status = Path(f"/proc/{process.pid}/status").read_text()
            for key, size in re.findall(r"(VmHWM|RssAnon):\s*(\d+)", status):
                peaks[key] = max(peaks[key], 1024 * int(size) / 1e9)
            if samples % 25 == 0:
                peaks["disk"] = max(peaks["disk"], work_files(process.pid, out) / 1e9)
        samples += 1
        time.sleep(0.02)
    seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(f"{name} failed.")
    answers = pl.read_csv(out / "predictions.csv", columns=["prediction"])["prediction"].to_numpy()
    unlabelled = pl.read_parquet(folder / "nodes.parquet", columns=["label"])["label"].is_null()
    accuracy = (answers == np.load(folder / "truth.npy"))[unlabelled.to_numpy()].mean()
    found = Measured(seconds, *peaks.values(), accuracy)
    print(
        f"{name}, {folder.name}: {seconds:.0f} s, {found.resident:.2f} GB resident, "
        f"{found.anonymous:.2f} GB anonymous, {found.disk:.1f} GB of disk, accuracy {accuracy:.2%}",
        flush=True,
    )
    return found


def work_files(process: int, out: Path) -> int:
    """The bytes in the work folder, counting the scratch files, which have no name there."""
    work, sizes = out / NAME, {}
    for path in [*work.glob("*"), *Path(f"/proc/{process}/fd").iterdir()]:
        with suppress(OSError):
            if path.parent == work or path.readlink().parent == work:
                sizes[path.stat().st_ino] = path.stat().st_size
    return sum(sizes.values())


def fit(folder: Path, *flags: str) -> Measured:
    data = ["--edges", folder / "edges.parquet", "--nodes", folder / "nodes.parquet"]
    with tempfile.TemporaryDirectory(dir=folder) as name:
        out = Path(name)
        command = ["-m", "hopstack", "fit", *data, "--out", out, "--work-folder", out, "--quiet"]
        found = measure(" ".join(["hopstack fit", *flags]), [*command, *flags], folder, out)
        summary = json.loads((out / "summary.json").read_text())
        size = (out / "model.safetensors").stat().st_size
        print(f"  stages: {summary['seconds']}; model file {size / 1e6:.0f} MB")
    return found


def plain_script(folder: Path) -> Measured:
    with tempfile.TemporaryDirectory(dir=folder) as out:
        script = ["-m", "benchmarks.baselines.plain_script"]
        return measure("The plain script", [*script, folder, out], folder, Path(out))


def gcn(folder: Path) -> Measured:
    with tempfile.TemporaryDirectory(dir=folder) as out:
        script = ["-W", "ignore", "-m", "benchmarks.baselines.full_batch_gcn"]
        return measure("PyG GCN", [*script, folder, out], folder, Path(out))


def stack_difference(folder: Path) -> float:
    """How far ten blocks in memory and mapped lie apart, relative to a block's largest value."""
    import torch

    from hopstack import read_graph
    from hopstack.features.setup import Setup
    from hopstack.hops.operators import make_operator
    from hopstack.models.mapped import hop_stack
    from hopstack.nn import TruncatedKrylov
    from hopstack.pipeline.domains import featurize

    data = read_graph(folder / "edges.parquet", folder / "nodes.parquet", label="label")
    featurizers, inputs = featurize(data, Setup(data.schema))
    network = TruncatedKrylov(1, 1, 2, 1, num_blocks=10)
    edges = torch.tensor(np.stack(data.adjacency.nonzero()))
    operator = make_operator(edges, num_nodes=data.num_nodes, kind=network.operator)
    hop, differences = torch.tensor(inputs.features), []
    with work_folder(folder) as work:
        mapped = featurizers.transform(data.dataset, data.task, Setup(data.schema, store=work))
        for block in hop_stack(work, mapped, network).parts:
            differences.append(np.abs(block[:] - hop.numpy()).max() / float(hop.abs().max()))
            hop = operator @ hop
    print(f"The hop stacks differ by at most {max(differences):.1e} of a hop's largest value.")
    return max(differences)


def targets(options: argparse.Namespace, root: Path, flags: list[str]) -> dict[str, bool]:
    def made(nodes: int, kind: str = options.graph, share: int = 1) -> Path:
        return graph(root, (options.nodes or nodes) // share, kind, options.seed)

    met = {}
    match options.part:
        case "million":
            for kind in ("homophilous", "heterophilous"):
                theirs, ours = plain_script(made(10**6, kind)), fit(made(10**6, kind), *flags)
                met[f"{kind} time"] = ours.seconds <= theirs.seconds
                met[f"{kind} memory"] = ours.resident < GIGABYTES
        case "budget":
            small, large = (fit(made(10**7, share=k), f"--memory={BUDGET}G") for k in (10, 1))
            print(f"Ten times the size takes {large.seconds / small.seconds:.1f} times the time.")
            met["budget"] = large.anonymous < BUDGET
        case "classes":
            met["time"] = fit(made(3000, "classes"), *flags).seconds < SECONDS_FOR_CLASSES
        case "agreement":
            whole, mapped = (fit(made(10**5), *flags, "--memory", m) for m in ("1T", "500M"))
            met["accuracy"] = abs(whole.accuracy - mapped.accuracy) < NOISE
            met["hop stack"] = stack_difference(made(10**5)) < FLOAT32_ROUNDING
        case "gcn":
            gcn(made(10**6))
        case _:
            fit(made(10**6), *flags)
    return met


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--nodes", type=int, help="another size, with ten edges for each node")
    parser.add_argument("--graph", choices=list(GRAPHS), default="homophilous")
    parser.add_argument("--seed", type=int, default=0, help="of the graph")
    parser.add_argument("--folder", type=Path, help="where to keep the graphs for later runs")
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary:
        root = (options.folder or Path(temporary)).resolve()
        met = targets(options, root, flags)
    if missed := [name for name in met if not met[name]]:
        sys.exit(f"Missed: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
