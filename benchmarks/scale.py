"""Time, memory and accuracy of `hopstack fit` on generated graphs, with two rivals beside it.

python benchmarks/scale.py million    two graphs of 1 million nodes, beside plain_script.py
python benchmarks/scale.py gcn        PyG's full-batch GCN on the same million
python benchmarks/scale.py budget     10 million nodes and a tenth of that, with --memory 8G
python benchmarks/scale.py classes    300 classes on 3,000 nodes
python benchmarks/scale.py small      Cora and facebook_pages, beside the source tree --against
python benchmarks/scale.py agreement  100,000 nodes, in memory and mapped
python benchmarks/scale.py fit [--nodes N] [--graph NAME] [--seed N] [FLAGS FOR hopstack fit]

Each run is a process of its own, from Parquet to predictions. Needs Linux. Exits with 1 if a target
is missed. cluster.py has the runs on Ray.
"""

import argparse
import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from block_model import BlockModel

from hopstack.runtime.store.work_folder import NAME, work_folder

PARTS = ["million", "gcn", "budget", "classes", "small", "agreement", "fit"]
SOURCE = Path(__file__).resolve().parents[1] / "src"
GIGABYTES, BUDGET, SECONDS_FOR_CLASSES, TURNS = 3, 8, 15, 3
GRAPHS = {
    "homophilous": {},
    "heterophilous": {"homophily": 0.03},
    "classes": {"classes": 300, "labelled": 0.5, "homophily": 0.6, "signal": 3.0},
}
FLOAT32_ROUNDING, NOISE = 1e-5, 0.01
GCN_WIDTH, GCN_EPOCHS, GCN_EPOCHS_BETWEEN_CHECKS, GCN_PATIENCE = 64, 200, 5, 15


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


def small_jobs(root: Path) -> dict[str, list[str | Path]]:
    """The flags for each. facebook_pages, from $HOPSTACK_DATA/tables, keeps 2% of its labels."""
    folder = Path(os.environ.get("HOPSTACK_DATA", "."), "tables", "facebook_pages").resolve()
    pages = pl.read_csv(folder / "facebook_target.csv")
    kept = pl.int_range(pl.len()).shuffle(seed=0) < len(pages) // 50
    pages.with_columns(pl.when(kept).then("page_type")).write_csv(root / "pages.csv")
    files = {"--edges": "facebook_edges.csv", "--features": "facebook_features.json"}
    flags = [each for flag, name in files.items() for each in (flag, folder / name)]
    return {
        "Cora": ["--dataset", "cora"],
        "facebook_pages": [*flags, "--nodes", root / "pages.csv", "--label", "page_type"],
    }


def share_of_time(name: str, flags: list[str | Path], against: Path) -> float:
    """Of the whole command, beside another source tree's. The two take turns."""
    seconds: dict[Path, list[float]] = {SOURCE: [], against: []}
    for _, source in product(range(TURNS), seconds):
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", "hopstack", "fit", *flags, "--out", out, "--quiet"]
            start, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(source)}
            subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
            seconds[source].append(time.perf_counter() - start)
    ours, theirs = map(np.median, seconds.values())
    print(f"{name}: {ours:.1f} s against {theirs:.1f} s, which is {ours / theirs:.0%}", flush=True)
    return ours / theirs


def plain_script(folder: Path) -> Measured:
    with tempfile.TemporaryDirectory(dir=folder) as out:
        script = Path(__file__).with_name("plain_script.py")
        return measure("The plain script", [script, folder, out], folder, Path(out))


def gcn(folder: Path) -> Measured:
    with tempfile.TemporaryDirectory(dir=folder) as out:
        code = f"import scale; scale.train_gcn({str(folder)!r}, {out!r})"
        os.environ["PYTHONPATH"] = str(Path(__file__).parent)
        return measure("PyG GCN", ["-W", "ignore", "-c", code], folder, Path(out))


def train_gcn(folder: str, out: str) -> None:
    """Two `GCNConv` layers on a CSR matrix that is normalised once, and not in each layer.

    A tenth of the labels choose the epoch. The features have unit noise, and so need no scaling.
    """
    import torch
    from scipy import sparse
    from torch_geometric.nn import GCN
    from torch_geometric.nn.conv.gcn_conv import gcn_norm

    torch.manual_seed(0)
    nodes = pl.read_parquet(Path(folder, "nodes.parquet"))
    x, y = (
        nodes.drop("id", "label").to_torch().contiguous(),
        nodes["label"].fill_null(-1).to_torch(),
    )
    sources, targets = pl.read_parquet(Path(folder, "edges.parquet")).to_numpy().T
    links = sparse.csr_array((np.ones(len(sources), "f"), (sources, targets)), (len(x),) * 2)
    links = links + links.T
    parts = links.indptr.astype(np.int64), links.indices.astype(np.int64), links.data
    adjacency, _ = gcn_norm(torch.sparse_csr_tensor(*parts, links.shape))
    # With 32-bit indices the backward pass is a fifth faster.
    parts = adjacency.crow_indices().int(), adjacency.col_indices().int(), adjacency.values()
    adjacency = torch.sparse_csr_tensor(*parts, links.shape)
    del nodes, sources, targets, links, parts

    labelled, y = (y >= 0).nonzero()[:, 0], y.long()
    val, train = labelled[torch.randperm(len(labelled))].tensor_split([len(labelled) // 10])
    model = GCN(x.shape[1], GCN_WIDTH, 2, int(y.max()) + 1, dropout=0.5, normalize=False)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    best, best_epoch, start = -1.0, 0, time.perf_counter()
    for epoch in range(1, GCN_EPOCHS + 1):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model.train()(x, adjacency)[train], y[train]).backward()
        optimiser.step()
        if epoch % GCN_EPOCHS_BETWEEN_CHECKS:
            continue
        with torch.no_grad():
            answers = model.eval()(x, adjacency).argmax(1)
        score = float((answers[val] == y[val]).float().mean())
        print(
            f"  epoch {epoch}: {score:.1%} held out, {time.perf_counter() - start:.0f} s",
            flush=True,
        )
        if score > best:
            best, best_epoch = score, epoch
            pl.DataFrame({"prediction": answers.numpy()}).write_csv(Path(out, "predictions.csv"))
        elif epoch >= best_epoch + GCN_PATIENCE:
            break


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
        case "small":
            for name, job in small_jobs(root).items():
                met[name] = share_of_time(name, job, options.against.resolve()) <= 0.5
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
    parser.add_argument("--against", type=Path, help="the src folder of another version")
    options, flags = parser.parse_known_args()
    if options.part == "small" and options.against is None:
        parser.error("small needs --against")
    with tempfile.TemporaryDirectory() as temporary:
        root = (options.folder or Path(temporary)).resolve()
        met = targets(options, root, flags)
    if missed := [name for name in met if not met[name]]:
        sys.exit(f"Missed: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
