"""`python -m benchmarks.tools.stages FILE ARGUMENTS` runs hopstack, and times its stages.

The file gets a line whenever the stage that the progress bar would show changes.
"""

import atexit
import json
import runpy
import sys
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path


def seconds_by_stage(file: Path) -> dict[str, list[float]]:
    """Those on the clock, and those of the command's own CPU time."""
    starts = [("Starting", 0, 0), *map(json.loads, file.read_text().splitlines())]
    found: dict[str, list[float]] = defaultdict(lambda: [0, 0])
    for (stage, *start), (_, *end) in pairwise(starts):
        for k in (0, 1):
            found["Cutting" if stage.startswith("Cutting") else stage][k] += end[k] - start[k]
    return found


def main() -> None:
    path, start, latest = Path(sys.argv.pop(1)), time.perf_counter(), ""
    from hopstack.runtime import progress

    def record(stage: str, *_: int) -> None:
        nonlocal latest
        if stage != latest:
            with path.open("a") as file:
                times = time.perf_counter() - start, time.process_time()
                print(json.dumps([latest := stage, *times]), file=file)

    atexit.register(record, "Ended")
    progress._bar.set(record)  # noqa: SLF001
    runpy.run_module("hopstack", run_name="__main__")


if __name__ == "__main__":
    main()
