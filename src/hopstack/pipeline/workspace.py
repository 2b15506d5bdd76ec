"""Where work is done: what the user allows, and what is opened of that for one job."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from hopstack.features.setup import Setup
from hopstack.graph.assembly.linking import without_guessed_edge_features
from hopstack.graph.data import Data
from hopstack.hops.multiply import has_own_threads
from hopstack.models.training.device import checked_device
from hopstack.options.declare import values_of
from hopstack.options.model import RayOptions, ResourceOptions
from hopstack.pipeline.budget import Budget, Job
from hopstack.runtime.parallel.threads import one_blas_thread
from hopstack.runtime.parallel.workers import HERE, Workers, workers_at
from hopstack.runtime.progress import Callback, no_progress, progress_bar, show_stage
from hopstack.runtime.store.batched import InChunks
from hopstack.runtime.store.budget import MemoryBudget
from hopstack.runtime.store.spilling import spilled
from hopstack.runtime.store.store import IN_MEMORY, Store
from hopstack.runtime.store.work_folder import clear_leftovers


@dataclass(frozen=True)
class Workspace:
    """It holds for all the steps of a command. The default is quiet, in memory and here."""

    device: str = "auto"
    store: Store = IN_MEMORY
    workers: Workers = HERE
    progress: Callback = no_progress

    def setup(self, data: Data) -> Setup:
        return Setup(data.schema, store=self.store, progress=self.progress, device=self.device)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"progress": no_progress}


@dataclass(frozen=True, kw_only=True)
class Resources(MemoryBudget):
    device: str = "auto"

    @classmethod
    @contextmanager
    def joined(cls, options: RayOptions, verbose: bool | Callback) -> Iterator[Self]:
        """Join Ray, if it is asked for. That comes first, since it may be refused."""
        others = values_of(options, ResourceOptions)
        with workers_at(others.pop("ray")) as workers:
            clear_leftovers(others.get("work_folder"), blocks=False)
            yield cls(workers=workers, verbose=verbose, **others)

    @contextmanager
    def open(self, job: Job, data: Data) -> Iterator[tuple[Workspace, Data]]:
        """The data comes back where the work needs it, so the original can be let go."""
        if job.model != "auto":  # It reads no edge features, and without them can go through files.
            data = without_guessed_edge_features(data)
        device, budget = checked_device(self.device, self.workers), Budget.of(self)
        with progress_bar(self.verbose) as progress, ExitStack() as stack:
            store: Store = IN_MEMORY
            if job.in_chunks(data, budget):
                store = InChunks(progress)
            if job.maps(data, budget):
                job.check_through_files(data.dataset, budget)
                disk, whole = job.on_disk(data.dataset), job.need(data, store is not IN_MEMORY)
                if work := self.folder(disk, progress, stack, whole=whole):
                    job.announce(data, budget, work)
                    store = work
            if store.mapped:
                data = placed(data, store)
            if has_own_threads(data.dataset.matrix.nnz):
                stack.enter_context(one_blas_thread())
            show_stage("Checking the data")
            yield Workspace(device, store, self.workers, progress), data
        clear_leftovers(self.work_folder)


def placed(data: Data, store: Store) -> Data:
    """With its edges and its features in a mapped store."""
    links, nodes = data.dataset.matrix, data.dataset.nodes
    if not data.origin.in_files:
        links = store.stored(links)
        columns = pl.DataFrame({each.name: each for each in spilled(nodes.columns, store)})
        nodes = replace(nodes, columns=columns)
    if nodes.features is not None:
        nodes = replace(nodes, features=store.stored(nodes.features))
    return data.changed(dataset=replace(data.dataset.with_nodes(nodes), matrix=links))
