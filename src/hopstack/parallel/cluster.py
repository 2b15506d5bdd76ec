"""Connecting to Ray, and running tasks there."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import ray

from hopstack.messages import InputError


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A connection that the caller has already made is used, and left open."""
    if ray.is_initialized():
        yield
        return
    local = {"include_dashboard": False} if address == "local" else {}
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **local)
        yield
    finally:
        ray.shutdown()


def capacity(gpu: bool) -> int:
    count = int(ray.cluster_resources().get("GPU" if gpu else "CPU", 0))
    if gpu and not count:
        raise InputError("The Ray cluster has no GPU. Use the device 'cpu'.")
    return max(count, 1)


@contextmanager
def run_remotely(
    call: Callable[..., Any],
    function: Callable[..., Any],
    tasks: Iterable[Any],
    shared: tuple[Any, ...],
    gpu: bool,
) -> Iterator[Iterator[tuple[Any, Any]]]:
    """Yield an iterator of each task with `call(function, task, *shared)`."""
    remote = ray.remote(num_gpus=int(gpu))(call)
    stored = [ray.put(each) for each in shared]
    waiting, running = iter(tasks), {}

    def finished() -> Iterator[tuple[Any, Any]]:
        while True:
            for task in islice(waiting, max(capacity(gpu) - len(running), 0)):
                running[remote.remote(function, task, *stored)] = task
            if not running:
                return
            (done,), _ = ray.wait(list(running))
            yield running.pop(done), ray.get(done)

    try:
        yield finished()
    finally:
        for reference in running:
            ray.cancel(reference)
