"""Finished runs on disk: a file for each experiment, and a line of JSON for each run."""

import json
import os
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path

from hopstack.papers.experiment import Cell, Result
from hopstack.runtime.messages import InputError, note

FORMAT_VERSION = 1


@dataclass(frozen=True)
class StoredRun:
    """`seconds` is processor time on a CPU, summed over threads, and clock time on a GPU."""

    cell: str
    seed: int
    result: Result
    seconds: float
    device: str
    hopstack: str


class RunLog:
    """Lines are only ever added, so several jobs can share a folder and a kill loses one run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "runs"
        self._runs: dict[str, dict[int, StoredRun]] = defaultdict(dict)
        self.refresh()

    def refresh(self) -> None:
        """Read what is on disk now, which includes the runs of any other job in this folder."""
        self._runs.clear()
        for path in sorted(self.folder.glob("*.jsonl")):
            for number, line in enumerate(path.read_bytes().splitlines(), 1):
                if line.strip() and (run := _parse(line, f"Line {number} of {path}")):
                    self._runs[run.cell].setdefault(run.seed, run)

    def runs(self, cell: Cell) -> list[StoredRun]:
        return [run for _, run in sorted(self._runs[cell.name].items())]

    def missing(self, cell: Cell, asked: int | None) -> list[int]:
        """The seeds still to run."""
        return sorted(set(range(cell.runs_wanted(asked))) - self._runs[cell.name].keys())

    def add(self, cell: Cell, run: StoredRun) -> None:
        line = json.dumps({"format_version": FORMAT_VERSION, **asdict(run)}, separators=(",", ":"))
        path = self.folder / f"{cell.experiment}.jsonl"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with path.open("ab+") as file:
                file.seek(max(file.tell() - 1, 0))
                cut_short = file.read(1) not in b"\n"
                file.write(b"\n" * cut_short + line.encode() + b"\n")
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise InputError(
                f"Cannot write {path}: {error.strerror}. Make room there, or change `out`."
            ) from error
        self._runs[cell.name][run.seed] = run


def _parse(line: bytes, place: str) -> StoredRun | None:
    try:
        fields = json.loads(line)
        newer = fields.pop("format_version") > FORMAT_VERSION
        if not newer:
            return StoredRun(**fields)
    except (AttributeError, KeyError, TypeError, ValueError):
        note("repaired", f"{place} is not a whole run, so it was skipped.")
        return None
    raise InputError(f"{place} was written by a newer hopstack. Upgrade it, or change `out`.")
