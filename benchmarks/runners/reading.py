"""Time and peak memory of reading edges with text ids from CSV, at a tenth and at full size.

python -m benchmarks.runners.reading [--edges 10000000] [--quoted]

Exits with 1 if 10 million edges take 30 s or 3 GB, or if growth is not close to linear.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from hopstack.io import read_graph
from hopstack.runtime.messages import muted_notes

SECONDS, GIGABYTES = 30, 3
# Ten times the edges may cost this many times more; the slack is for sorting and cache misses.
GROWTH = 15


def write_files(folder: Path, num_edges: int, quoted: bool) -> None:
    """A random graph of mean degree 20, with ids such as `user-3f9a0c17b2`."""
    random = np.random.default_rng(0)
    num_nodes = num_edges // 10
    ids = pl.Series([f"user-{number:010x}" for number in random.permutation(num_nodes) * 1_000_003])
    sources, targets = random.integers(num_nodes, size=(2, num_edges))
    topics = pl.Series(["sport", "music", "news", None]).gather(random.integers(4, size=num_nodes))
    tables = {
        "edges.csv": {"source": ids.gather(sources), "target": ids.gather(targets)},
        "nodes.csv": {"id": ids, "topic": topics, "age": random.integers(18, 90, size=num_nodes)},
    }
    for name, columns in tables.items():
        style = "non_numeric" if quoted else "necessary"
        pl.DataFrame(columns).write_csv(folder / name, quote_style=style)


def measure(folder: Path) -> tuple[float, float, int]:
    """Seconds, this process's peak memory in GB, and the edges that were read."""
    start = time.perf_counter()
    with muted_notes():
        graph = read_graph(folder / "edges.csv", folder / "nodes.csv", label="topic")
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9, graph.num_edges


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--quoted", action="store_true", help="put ids in quotes, as R does")
    options = parser.parse_args()

    figures = []
    for size in (options.edges // 10, options.edges):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            in_fresh_process(write_files, folder, size, options.quoted)
            seconds, gigabytes, edges = in_fresh_process(measure, folder)
            megabytes = (folder / "edges.csv").stat().st_size / 1e6
        print(f"{edges:>12,} edges  {megabytes:5.0f} MB  {seconds:5.1f} s  {gigabytes:5.2f} GB")
        figures.append((seconds, gigabytes))
    growth = np.divide(figures[1], figures[0])
    print(f"Ten times the edges: {growth[0]:.1f} times the time, {growth[1]:.1f} times the memory")
    return int(seconds >= SECONDS or gigabytes >= GIGABYTES or growth.max() > GROWTH)


if __name__ == "__main__":
    sys.exit(main())
