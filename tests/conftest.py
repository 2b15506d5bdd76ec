import os
import socket
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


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


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")
