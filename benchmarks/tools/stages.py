"""`python -m benchmarks.tools.stages FILE ARGUMENTS` runs hopstack, and times its stages.

The file gets a line whenever the stage that the progress bar would show changes.
"""

import json
import runpy
import sys
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path


def seconds_by_stage(file: Path, seconds: float) -> dict[str, float]:
    """Of a run that took so many in all."""
    starts = [("Starting", 0), *map(json.loads, file.read_text().splitlines()), ("", seconds)]
    found: Counter[str] = Counter()
    for (stage, start), (_, end) in pairwise(starts):
        found["Cutting" if stage.startswith("Cutting") else stage] += end - start
    return dict(found)


def main() -> None:
    start, latest = time.perf_counter(), ""
    from hopstack.runtime import progress

    def record(stage: str, *_: int) -> None:
        nonlocal latest
        if stage != latest:
            print(json.dumps([latest := stage, time.perf_counter() - start]), file=file, flush=True)

    with Path(sys.argv.pop(1)).open("w") as file:
        progress._bar.set(record)  # noqa: SLF001
        runpy.run_module("hopstack", run_name="__main__")


if __name__ == "__main__":
    main()
