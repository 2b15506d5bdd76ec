"""Where work is done: what the user allows, and what is opened of that for one job."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from hopstack.graph.graph import Graph
from hopstack.graph.units import Data, nodes_of
from hopstack.models.training.device import checked_device
from hopstack.pipeline.budget import Budget, Job
from hopstack.runtime.parallel.workers import HERE, Workers
from hopstack.runtime.progress import Callback, no_progress, progress_bar
from hopstack.runtime.store.adjacency import in_hand
from hopstack.runtime.store.batched import InChunks
from hopstack.runtime.store.budget import MemoryBudget
from hopstack.runtime.store.partitioned import Partitioned
from hopstack.runtime.store.spilling import spilled
from hopstack.runtime.store.store import IN_MEMORY, Store


@dataclass(frozen=True)
class Workspace:
    """It holds for all the steps of a command. The default is quiet, in memory and here."""

    device: str = "auto"
    store: Store = IN_MEMORY
    workers: Workers = HERE
    progress: Callback = no_progress

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"progress": no_progress}


@dataclass(frozen=True, kw_only=True)
class Resources(MemoryBudget):
    device: str = "auto"

    @contextmanager
    def open(self, job: Job, data: Data) -> Iterator[tuple[Workspace, Data]]:
        """The data comes back where the work needs it, so the original can be let go."""
        device, budget = checked_device(self.device, self.workers), Budget.of(self)
        with progress_bar(self.verbose) as progress, ExitStack() as stack:
            store: Store = IN_MEMORY
            if job.in_chunks(data, budget):
                store = InChunks(self.workers, progress)
            graph = nodes_of(data)
            if job.maps(data, budget) and (
                work := self.folder(job.on_disk(graph), progress, stack)
            ):
                job.announce(graph, budget, work)
                store = work
            if self.workers.count():
                job.say_if_copied(data)
            if graph is data:
                data = placed(graph, store, job.partitions)
            yield Workspace(device, store, self.workers, progress), data


def placed(graph: Graph, store: Store, partitions: bool) -> Graph:
    """With its edges on the cluster or in the store, and in a mapped store its features too."""
    links, workers = graph.adjacency, store.workers.count() * partitions
    to_files = store.mapped and not graph.origin.in_files
    if isinstance(links, Partitioned):
        links = links if workers else in_hand(links, store)
    elif workers:
        links, store.workers.used = Partitioned.of(links, workers), True
    elif to_files:
        links = store.stored(links)
    if links is not graph.adjacency:
        graph = replace(graph, adjacency=links)
    if to_files:
        graph = replace(
            graph, columns=pl.DataFrame({c.name: c for c in spilled(graph.columns, store)})
        )
    if store.mapped and graph.features is not None:
        graph = replace(graph, features=store.stored(graph.features))
    return graph
