"""`auto` on four Ray machines: what each holds of the edges, and whether losing one matters.

unshare --net python tests/namespace.py python -m benchmarks.runners.cluster [--nodes N]

The machines are processes of this one, in a network namespace that has no way out. The driver's
machine runs no tasks. Exits with 1 if a target is missed.
"""

import argparse
import logging
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil

from benchmarks.runners.scale import FLOAT32_ROUNDING, graph
from hopstack.hops.mapped import one_hop
from hopstack.io.read import read
from hopstack.options.data import DataOptions
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.workspace import Resources
from hopstack.runtime.parallel.workers import HERE, Workers, workers_at
from hopstack.runtime.store.partitioned import Partitioned
from hopstack.runtime.store.rows import dense

MACHINES, MOST_HELD, BUDGET = 4, 0.4, "500M"


def shares_held(links: Partitioned) -> list[float]:
    """By where Ray says that the parts and their copies are."""
    from ray.experimental import get_object_locations

    places, held = get_object_locations(links.shards.references), Counter[str]()
    for reference, rows in zip(links.shards.references, links.parts, strict=True):
        for machine in places[reference]["node_ids"]:
            held[machine] += int(links.indptr[rows.stop] - links.indptr[rows.start])
    return sorted(count / links.nnz for count in held.values())


def run(
    name: str, folder: Path, workers: Workers, midway: Callable[[], None] = lambda: None
) -> tuple[np.ndarray, np.ndarray, list[float]]:
    """From the files: two hops of the features, the outputs, and the machines' shares."""
    start, waiting = time.perf_counter(), [midway]

    def progress(stage: str, done: int, _: int) -> None:
        if stage == "Comparing models" and done and waiting:
            waiting.pop()()

    allowed = Resources(memory=BUDGET, work_folder=folder, workers=workers, verbose=progress)
    files = {name: folder / f"{name}.parquet" for name in ("edges", "nodes")}
    data = read(DataOptions(**files, label="label"), budget=allowed)
    plan = Plan.of(data)
    with allowed.open(plan.job(data), data) as (space, data):
        pipeline, blocks = Pipeline.fit(plan, data, space)
        outputs, inputs = np.array(pipeline.model.outputs(blocks)), blocks.inputs
        print(f"{name}: {time.perf_counter() - start:.0f} s", flush=True)
        near = one_hop(space.store, inputs.features, inputs.hops.diffusion)
        stack = dense(one_hop(space.store, near, inputs.hops.diffusion))
        return stack, outputs, shares_held(inputs.adjacency) if workers.count() else []


def targets(folder: Path) -> dict[str, bool]:
    from ray.cluster_utils import Cluster

    stack, outputs, _ = run("Here", folder, HERE)
    cluster = Cluster()
    try:
        cluster.add_node(num_cpus=0, include_dashboard=False, object_store_memory=10**9)
        machines = [
            cluster.add_node(num_cpus=1, object_store_memory=10**9) for _ in range(MACHINES)
        ]
        with workers_at(cluster.address) as workers:
            theirs, unbroken, shares = run("On Ray", folder, workers)
            _, broken, left = run(
                "With one killed",
                folder,
                workers,
                lambda: cluster.remove_node(machines[0], allow_graceful=False),
            )
    finally:
        cluster.shutdown()
    difference = np.abs(theirs - stack).max() / np.abs(stack).max()
    print(f"The machines hold {', '.join(f'{each:.1%}' for each in shares)} of the edges,")
    print(f"and after the kill {', '.join(f'{each:.1%}' for each in left)}.")
    print(f"The stacks differ by {difference:.1e} of their largest value.")
    print(f"The outputs differ by {np.abs(unbroken - outputs).max():.1e} from those made here,")
    print(f"and by {np.abs(broken - unbroken).max():.1e} after the kill.")
    return {
        "share": len(shares) == MACHINES and max(shares) <= MOST_HELD,
        "stack": difference < FLOAT32_ROUNDING,
        "kill": len(left) == MACHINES - 1 and np.array_equal(broken, unbroken),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--nodes", type=int, default=10**5, help="with ten edges for each")
    parser.add_argument("--folder", type=Path, help="where to keep the graph for later runs")
    options = parser.parse_args()
    if any(state.isup for name, state in psutil.net_if_stats().items() if name != "lo"):
        sys.exit("Ray looks around the network when it starts. Run this as --help says.")
    logging.getLogger("hopstack").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as temporary:
        met = targets(graph((options.folder or Path(temporary)).resolve(), options.nodes))
    if missed := [name for name in met if not met[name]]:
        sys.exit(f"Missed: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
