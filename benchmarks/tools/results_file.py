"""A benchmark's runs, each kept as a line of JSON, so that a later call goes on from there."""

import argparse
import json
import logging
import math
import sys
import time
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.data.places import BENCHMARKS, RESULTS, SOURCE
from benchmarks.tools.digest import digest

Record = dict[str, Any]


def code_of(script: Path) -> str:
    return digest(script, SOURCE / "hopstack", BENCHMARKS / "data", BENCHMARKS / "baselines")


class ResultsFile:
    """Its name has a digest of the script and all that it runs, so a change starts a new file."""

    def __init__(self, script: str, *parts: str) -> None:
        name = "-".join([Path(script).stem, *parts, code_of(Path(script))])
        self.path = RESULTS / f"{name}.jsonl"

    def records(self) -> list[Record]:
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        return [json.loads(line) for line in lines]

    def extend(self, measure: Callable[..., Record], runs: Sequence[tuple], seconds: float) -> int:
        """Add each `measure(*run)`, starting none after `seconds`. Returns how many are left."""
        deadline = time.monotonic() + seconds
        self.path.parent.mkdir(exist_ok=True)
        for done, run in enumerate(runs):
            if time.monotonic() >= deadline:
                return len(runs) - done
            line = json.dumps(measure(*run))
            with self.path.open("a") as file:
                print(line, file=file)
        return 0


def run_job(script: str, description: str, jobs: dict[str, tuple]) -> None:
    """The one that the command names. Each has a measure, a report, subjects and so many seeds."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no run after this")
    arguments = parser.parse_args()
    logging.getLogger("hopstack").setLevel(logging.ERROR)
    measure, report, subjects, seeds = jobs[arguments.job]
    results = ResultsFile(script, arguments.job)
    done = [tuple(record["run"]) for record in results.records()]
    missing = [run for run in product(subjects, range(seeds)) if run not in done]
    left = results.extend(measure, missing, arguments.seconds)
    print(f"{left} runs are left.", file=sys.stderr)
    sys.exit(not report(results.records()))
