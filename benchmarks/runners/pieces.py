"""Long work in pieces. Each call goes on from where the last one stopped.

    python -m benchmarks.runners.pieces [tests] [speed] [cells] [--device cuda] [--minutes 8]

"tests" are those that need a GPU, "speed" is each row of `speed.py`, and "cells" are the papers'
missing runs, cheapest first: five of each cell, and then the rest. The first two gather in
benchmarks/results/ until the code changes, and the runs in results/.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from benchmarks.data.places import ROOT
from benchmarks.tools.results_file import Record, ResultsFile

# A test run or a row of the benchmark is not started with less time than this left.
SECONDS_FOR_A_STEP = 120
SPEED = "-m", "benchmarks.runners.speed"
REPRODUCE = "-m", "hopstack", "reproduce", "--out", "results", "--page", "docs"


def python(*arguments: Any) -> subprocess.CompletedProcess:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)


def step(name: str, device: str) -> Record:
    if name == "tests":
        ran = python("-m", "pytest", "-q", "-m", "gpu")
        print(ran.stdout)
        if ran.returncode:
            sys.exit("The tests that need a GPU failed, so nothing was timed or run.")
        return {"step": name}
    ran = python(*SPEED, name, "--json", "--device", device)
    if not ran.stdout:
        sys.exit(f"The row {name} could not be timed.")
    found = json.loads(ran.stdout)
    if not all(side.get("agrees", True) for side in found["rows"][name].values()):
        sys.exit(f"The outputs of {name} differ from a baseline's, so nothing more was run.")
    return {"step": name, **found}


def steps_left(names: list[str], device: str, seconds: float) -> int:
    results = ResultsFile(__file__, device)
    done = {record["step"] for record in results.records()}
    missing = [(name, device) for name in names if name not in done]
    return results.extend(step, missing, max(seconds - SECONDS_FOR_A_STEP, 1))


def runs_left(device: str, seconds: Callable[[], float]) -> int:
    for runs in (["--runs", 5], []):
        minutes = max(seconds(), 0) / 60
        ran = python(*REPRODUCE, *runs, "--device", device, "--minutes", minutes)
        if ran.returncode:
            sys.exit(ran.returncode)
    listed = json.loads(python(*REPRODUCE, "--device", device, "--list", "--json").stdout)
    return sum(cell["runs_left"] for cell in listed["cells"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="+", choices=["tests", "speed", "cells"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--minutes", type=float, default=8)
    options = parser.parse_args()
    deadline = time.monotonic() + 60 * options.minutes

    from benchmarks.runners.speed import ROWS
    from hopstack import InputError
    from hopstack.models.training.device import choose_device

    try:
        choose_device(options.device)
    except InputError as error:
        sys.exit(str(error))
    names = [*["tests"] * ("tests" in options.work), *(ROWS if "speed" in options.work else [])]
    if left := steps_left(names, options.device, deadline - time.monotonic()):
        print(f"{left} steps are left before the cells. Run this again.")
    elif "cells" in options.work and (
        left := runs_left(options.device, lambda: deadline - time.monotonic())
    ):
        print(f"{left:,} runs are left. Run this again, with more minutes if it stored none.")
    else:
        print("Done.")


if __name__ == "__main__":
    main()
