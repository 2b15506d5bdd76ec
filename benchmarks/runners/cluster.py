"""A command without Ray, on three Ray nodes, and on those again while one of them is killed.

    unshare --net python tests/namespace.py python -m benchmarks.runners.cluster PART [FLAGS]

    graph  `fit` on a generated graph of a million nodes
    runs   `evaluate` with three folds, on one of 400,000
    links  `fit --task links`, on one of 50,000

Other flags go to the command. The nodes are processes of this machine with one CPU each, in a
network namespace that has no way out. Exits with 1 if a target is missed.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import psutil

from benchmarks.runners.scale import graph
from benchmarks.tools.stages import seconds_by_stage

NODES, MOST_TIME, MOST_PEAK = 3, 1.5, 0.5
FLOAT32_ROUNDING = 1e-5
SIZES = {"graph": 10**6, "runs": 400_000, "links": 50_000}
_SECONDS_BETWEEN_LOOKS, _LOOKS_BETWEEN_LISTS = 0.05, 10


@dataclass(frozen=True)
class Measured:
    """Peaks are in GB. They count shared memory, but not mapped files."""

    seconds: float
    peak: float
    worker_peak: float
    disk: float
    answers: pl.DataFrame


@contextmanager
def three_nodes() -> Iterator[Any]:
    if any(state.isup for name, state in psutil.net_if_stats().items() if name != "lo"):
        sys.exit("Ray looks around the network when it starts. Run this as --help says.")
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    try:
        for _ in range(NODES):
            cluster.add_node(num_cpus=1, include_dashboard=False, object_store_memory=10**9)
        yield cluster
    finally:
        cluster.shutdown()


def measure(
    name: str,
    flags: Sequence[Any],
    on_busy: Callable[[psutil.Process], None] | None = None,
    fits: bool = True,
) -> Measured:
    """CPU time is that of all processes. `on_busy` gets the first worker that is seen in a task."""
    cpu, peaks, workers, looks, disk = {}, {}, set(), 0, 0
    before = {each.pid: sum(each.cpu_times()[:2]) for each in psutil.Process().children(True)}
    with (
        tempfile.TemporaryDirectory() as out,
        tempfile.TemporaryFile() as printed,
        tempfile.TemporaryFile("w+") as notes,
    ):
        start, sent = time.perf_counter(), psutil.net_io_counters().bytes_sent
        command = ["fit", "--out", out] if fits else ["evaluate"]
        command += [*map(str, flags), "--work-folder", work := Path(out, "work"), "--json"]
        timed = [sys.executable, "-m", "benchmarks.tools.stages", stages := Path(out, "stages")]
        driver = subprocess.Popen([*timed, *command], stdout=printed, stderr=notes)
        while driver.poll() is None:
            if looks % _LOOKS_BETWEEN_LISTS == 0:
                processes = psutil.Process().children(True)
                with suppress(OSError):  # A file may go while it is looked at.
                    disk = max(disk, sum(each.stat().st_size for each in work.rglob("*")) / 1e9)
            for each in processes:
                with suppress(OSError, psutil.Error):
                    title = " ".join(each.cmdline())
                    cpu[each.pid] = sum(each.cpu_times()[:2]) - before.get(each.pid, 0)
                    peaks[each.pid] = max(peaks.get(each.pid, 0), _memory(each.pid))
                    if title.startswith("ray::call"):
                        workers.add(each.pid)
                        on_busy = on_busy and on_busy(each)
            looks += 1
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        seconds, sent = time.perf_counter() - start, psutil.net_io_counters().bytes_sent - sent
        if driver.returncode or on_busy:
            notes.seek(0)
            sys.exit(f"{name}: {notes.read() if driver.returncode else 'no task was seen.'}")
        by_stage = seconds_by_stage(stages)
        if fits:
            answers = pl.read_csv(Path(out, "predictions.csv"), infer_schema_length=None)
        else:
            printed.seek(0)
            answers = pl.json_normalize(json.load(printed)["runs"]).drop("seconds")
    worker_peak = max(map(peaks.get, workers), default=0)
    found = Measured(seconds, peaks[driver.pid], worker_peak, disk, answers)
    print(
        f"{name}: {seconds:.0f} s. Of {sum(cpu.values()):.0f} CPU seconds, the driver took "
        f"{cpu[driver.pid]:.0f} and {len(workers)} workers {sum(map(cpu.get, workers)):.0f}. It "
        f"peaked at {found.peak:.2f} GB, and they at {found.worker_peak:.2f} GB. "
        f"{sent / 1e6:,.0f} MB crossed the network, and the work folder took {disk:.2f} GB.",
        *(f"{wall:8.1f} s {own:7.1f} CPU s  {stage}" for stage, (wall, own) in by_stage.items()),
        sep="\n",
        flush=True,
    )
    return found


def _memory(process: int) -> float:
    sizes = re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return 1024 * sum(map(int, sizes)) / 1e9


def compared(flags: Sequence[Any], kill: bool = True, fits: bool = True) -> dict[str, bool]:
    """Which targets `fit`, or else `evaluate`, meets with these flags, which name no `--out`."""
    here, met = measure("Without Ray", flags, fits=fits), {}
    with three_nodes() as cluster:

        def killed(worker: psutil.Process) -> None:
            worker.kill()
            cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)

        flags = [*flags, "--ray", cluster.address]
        there = measure("On three nodes", flags, fits=fits)
        if not there.worker_peak:
            print("None of this work was shared out, so there is no worker to measure or to kill.")
        elif kill:
            broken = measure("With a worker and a node killed", flags, killed, fits)
            met["kill"] = broken.answers.equals(there.answers)
    differs = _difference(here.answers, there.answers)
    print(f"Ray takes {there.seconds / here.seconds:.2f} times the time.", end=" ")
    print(f"A worker's peak is {there.worker_peak / here.peak:.2f} of the local one.", end=" ")
    print(f"The answers differ by {differs:.1e}.", end=" ")
    print(f"The kill changes {'none' if met['kill'] else 'them'}." if met else "")
    return met | {
        "time": there.seconds <= MOST_TIME * here.seconds,
        "worker's peak": there.worker_peak <= MOST_PEAK * here.peak,
        "answers": differs <= FLOAT32_ROUNDING,
    }


def _difference(ours: pl.DataFrame, theirs: pl.DataFrame) -> float:
    """The largest between two fractions, or infinity if anything else differs."""
    fractions = pl.selectors.float()
    if not ours.drop(fractions).equals(theirs.drop(fractions)):
        return float("inf")
    gaps = ours.select(fractions).fill_null(-1) - theirs.select(fractions).fill_null(-1)
    return float(abs(gaps.to_numpy()).max(initial=0))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("part", choices=list(SIZES))
    parser.add_argument("--nodes", type=int, help="another size, with ten edges for each node")
    parser.add_argument("--seed", type=int, default=0, help="of the graph")
    parser.add_argument("--folder", type=Path, help="where to keep the graph for later runs")
    parser.add_argument("--no-kill", action="store_true", help="leave out the third run")
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary:
        root = (options.folder or Path(temporary)).resolve()
        folder = graph(root, options.nodes or SIZES[options.part], seed=options.seed)
        nodes = ["--nodes", folder / "nodes.parquet"]
        task = {"graph": nodes, "runs": [*nodes, "--split=folds:3"], "links": ["--task=links"]}
        flags = ["--edges", folder / "edges.parquet", *task[options.part], *flags]
        met = compared(flags, not options.no_kill, fits=options.part != "runs")
    if options.part != "graph":  # There a task needs all the data, so its peak is no target.
        del met["worker's peak"]
    if missed := [name for name in met if not met[name]]:
        sys.exit(f"Missed: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
