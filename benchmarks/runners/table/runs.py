"""One side on one draw of a job. Its result is kept under a key of all that it depends on."""

import json
import os
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.data.places import BENCHMARKS, DATA, RESULTS
from benchmarks.data.problem import Draw
from benchmarks.data.truth import scores
from benchmarks.runners.table.jobs import JOBS
from benchmarks.runners.table.sides import Side
from benchmarks.tools.digest import digest

LIBRARIES = ("numpy", "scipy", "polars", "scikit-learn", "lightgbm", "torch", "rdkit")
HARNESS = ("data/truth.py", "tools/cost.py", "runners/table/sides.py", "runners/table/in_python.py")
_digest_at_start = cache(digest)


class CodeChangedError(Exception):
    """The result would be kept under the key of other code than that which made it."""


@cache
def posed(name: str, draw: Draw) -> Path:
    """The folder of a draw's files. They are written anew when their code changes."""
    folder = RESULTS / "jobs" / f"{name}-{'dev-' * draw.development}{draw.number}"
    code = _digest_at_start(BENCHMARKS / "data", Path(__file__).with_name("jobs.py"), str(DATA))
    if not (stamp := folder.with_name(f"{folder.name}.code")).exists() or stamp.read_text() != code:
        stamp.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        problem, truth = JOBS[name].pose(folder, draw)
        problem.save(folder)
        truth.write_parquet(folder / "truth.parquet")
        stamp.write_text(code)
    return folder


@cache
def _conditions() -> str:
    threads = [os.cpu_count(), *map(os.environ.get, ("OMP_NUM_THREADS", "POLARS_MAX_THREADS"))]
    return digest(
        *(BENCHMARKS / file for file in HARNESS), str([*map(version, LIBRARIES), threads])
    )


@dataclass(frozen=True)
class Run:
    """One that is not `timed` skips `predict`, and may have shared the machine."""

    job: str
    draw: Draw
    side: Side
    timed: bool

    def __str__(self) -> str:
        return f"{self.job}, draw {self.draw.number}, {self.side.name}, {self.side.face}"

    @cached_property
    def file(self) -> Path:
        inputs = map(_digest_at_start, (posed(self.job, self.draw), *self.side.code))
        key = digest(repr(self), *JOBS[self.job].metrics, _conditions(), *inputs)
        return RESULTS / "table" / f"{self.job}-{key}.json"

    def result(self) -> dict[str, Any] | None:
        return json.loads(self.file.read_text()) if self.file.exists() else None

    def measure(self) -> dict[str, Any]:
        folder, metrics = posed(self.job, self.draw), JOBS[self.job].metrics
        self.file.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=RESULTS) as out:
            found, answers = self.side.run(folder, Path(out), metrics[0], predict=self.timed)
            if any(digest(each) != _digest_at_start(each) for each in self.side.code):
                raise CodeChangedError("The code has changed since the start.")
            found["scores"] = scores(pl.read_parquet(folder / "truth.parquet"), answers, metrics)
            found["unanswered"] = (
                answers["prediction"].null_count() if "prediction" in answers else 0
            )
            (whole := Path(out, "result.json")).write_text(json.dumps({"run": str(self)} | found))
            whole.replace(self.file)
        return found
