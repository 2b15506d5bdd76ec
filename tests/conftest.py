import gc
import os
import pickle
import socket
import sys
from contextlib import nullcontext
from contextvars import Context
from pathlib import Path
from types import SimpleNamespace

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

    def run_remotely(function, tasks, shared, needs_gpu, memory):
        ran.memory = memory
        for task in reversed(list(tasks)):
            ran.append(getattr(function, "args", [function])[0].__name__)
            ran.on_gpu += ran[-1:] * needs_gpu(task)
            outcome = Context().run(as_task, function, *map(sent, (task, *shared)))
            yield task, pickle.loads(pickle.dumps(outcome))

    cluster = SimpleNamespace(capacity=lambda gpu: 2, run_remotely=run_remotely)
    cluster.on_every_machine = lambda function, *arguments: [function(*arguments)] * 2
    cluster.has_gpu = lambda: ran.has_gpu
    monkeypatch.setitem(sys.modules, "hopstack.runtime.parallel.cluster", cluster)
    connection = SimpleNamespace(connected=nullcontext)
    monkeypatch.setitem(sys.modules, "hopstack.runtime.parallel.connection", connection)
    monkeypatch.setattr(workers, "find_spec", lambda name: True)
    return ran


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")
