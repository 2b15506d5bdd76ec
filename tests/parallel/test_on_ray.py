import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import namespace
import pytest


def test_on_a_cluster_of_two_nodes():
    """Runs the tests in on_cluster.py, with a pytest of their own."""
    if find_spec("ray") is None:
        pytest.skip("needs the extra hopstack[ray]")
    try:
        launcher = namespace.launcher()
    except OSError as error:
        pytest.skip(f"needs a network namespace of its own: {error}")
    tests = Path(__file__).with_name("on_cluster.py")
    command = [*launcher, sys.executable, "-m", "pytest", "-p", "no:cacheprovider", tests]
    # As on a worker, since the number of threads changes the rounding.
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    status = subprocess.call(command, env=os.environ | threads)
    assert status == 0
