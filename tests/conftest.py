import gc
import os
import pickle
import socket
import sys
from contextlib import nullcontext
from contextvars import Context
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from hypothesis import settings
from servers import mariadb, mariadb_server, postgres, postgres_server  # noqa: F401

from hopstack.runtime.parallel import workers
from hopstack.runtime.parallel.tasks import as_task

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_finish():
    """Or each full collection would go through all that the libraries have imported."""
    gc.freeze()
    gc.set_threshold(10_000)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real graphs. Tests that ask for it skip where there is none."""
    folder = os.environ.get("HOPSTACK_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real graphs: set HOPSTACK_DATA to the folder that holds them")
    return Path(folder)


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path_factory):
    """Keep every test off the network, and out of the user's cache."""
    look_up = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        if host not in ("127.0.0.1", "localhost"):
            raise socket.gaierror(f"tests do not reach {host}")
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setenv("HOPSTACK_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def any_budget():
    """Lets a budget too small for any process send a small graph through files."""
    with pytest.MonkeyPatch.context() as patch:  # Its own, which a test's `undo` leaves alone.
        patch.setattr("hopstack.pipeline.budget.Job.check_through_files", lambda *_: None)
        patch.setattr("hopstack.runtime.store.budget.MemoryBudget.check_whole", lambda *_: None)
        yield


class Ran(list):
    """The names of the functions run. `on_gpu` has those that asked for one, if `has_gpu`."""

    def __init__(self):
        self.has_gpu, self.on_gpu = False, []


@pytest.fixture
def pretend_ray(monkeypatch):
    """Stands in for any Ray address, in this process. Returns the names of the functions run.

    Like Ray, it hands each task a copy whose arrays are read-only. The last task finishes first.
    """
    ran = Ran()

    def sent(value):
        buffers = []
        pickled = pickle.dumps(value, 5, buffer_callback=buffers.append)
        return pickle.loads(pickled, buffers=[bytes(buffer.raw()) for buffer in buffers])

    def run_remotely(function, tasks, shared, needs_gpu):
        for task in reversed(list(tasks)):
            ran.append(getattr(function, "func", function).__name__)
            ran.on_gpu += ran[-1:] * needs_gpu(task)
            outcome = Context().run(as_task, function, *map(sent, (task, *shared)))
            yield task, pickle.loads(pickle.dumps(outcome))

    def remote(function, *arguments):
        ran.append("on a shard")
        return sent(Context().run(function, *arguments))

    # Here a reference to a value is the value.
    task = SimpleNamespace(options=lambda **_: SimpleNamespace(remote=remote))
    machines = [{"NodeID": name, "Alive": True, "Resources": {"CPU": 1}} for name in "ab"]
    ray = SimpleNamespace(put=sent, get=lambda value: value, nodes=lambda: machines)
    ray.remote = lambda **_: lambda _: task
    strategies = SimpleNamespace(NodeAffinitySchedulingStrategy=lambda *_, **__: None)
    cluster = SimpleNamespace(capacity=lambda gpu: 2, run_remotely=run_remotely, RETRIES=0)
    cluster.call = lambda *arguments: pickle.dumps(as_task(*arguments))
    cluster.explained_failures, cluster.stop = nullcontext, len
    cluster.has_gpu = lambda: ran.has_gpu
    monkeypatch.setitem(sys.modules, "hopstack.runtime.parallel.cluster", cluster)
    with patch.dict(sys.modules, {"ray": ray, "ray.util.scheduling_strategies": strategies}):
        spec = find_spec("hopstack.runtime.parallel.shards")
        spec.loader.exec_module(shards := module_from_spec(spec))
    monkeypatch.setitem(sys.modules, spec.name, shards)
    connection = SimpleNamespace(connected=nullcontext)
    monkeypatch.setitem(sys.modules, "hopstack.runtime.parallel.connection", connection)
    monkeypatch.setattr(workers, "find_spec", lambda name: True)
    return ran


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")
