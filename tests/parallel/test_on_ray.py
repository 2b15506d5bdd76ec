import faulthandler
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import namespace
import pytest


@pytest.mark.timeout(1200)
def test_on_a_cluster_of_two_nodes():
    """Runs the tests in on_cluster.py, with a pytest of their own and a time limit each."""
    faulthandler.cancel_dump_traceback_later()  # Its limit is that of a single test.
    if find_spec("ray") is None:
        pytest.skip("needs the extra hopstack[ray]")
    try:
        launcher = namespace.launcher()
    except OSError as error:
        pytest.skip(f"needs a network namespace of its own: {error}")
    tests = Path(__file__).with_name("on_cluster.py")
    # The tests share a cluster, so a stall would repeat. This method ends the run at the first.
    options = ["--timeout-method=thread", "--verbose", "-p", "no:cacheprovider"]
    command = [*launcher, sys.executable, "-m", "pytest", *options, tests]
    # As on a worker, since the number of threads changes the rounding.
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    with subprocess.Popen(command, env=os.environ | threads) as run:
        try:
            assert run.wait() == 0
        finally:
            run.terminate()  # If killed, the launcher could not end Ray's processes.
