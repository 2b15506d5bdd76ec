"""A benchmark's runs, each kept as a line of JSON, so that a later call goes on from there."""

import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

Record = dict[str, Any]


class ResultsFile:
    def __init__(self, name: str) -> None:
        self.path = Path(__file__).parent / "results" / f"{name}.jsonl"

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
