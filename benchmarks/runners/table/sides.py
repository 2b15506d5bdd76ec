"""Who does a job: this tree or the last release, through either face, or a peer."""

import compileall
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.data.places import BENCHMARKS, RESULTS, ROOT, SOURCE
from benchmarks.data.problem import Problem
from benchmarks.tools.cost import cost_of

RELEASE = "11cf5b5"
SOURCES = {"now": SOURCE, "release": RESULTS / RELEASE / "src"}
# featuretools needs an older pandas than ours.
OWN_PYTHON = {"deep_features.featuretools": RESULTS / "featuretools/bin/python"}

# The costs of `fit` and `predict` and any `estimate`, and then the answers.
Outcome = tuple[dict[str, Any], pl.DataFrame]


@dataclass(frozen=True)
class Hopstack:
    name: str

    @property
    def code(self) -> tuple[Path | str, ...]:
        if self.name == "release":
            return (RELEASE,)
        return (SOURCES[self.name] / "hopstack",)

    def prepare(self) -> None:
        if not SOURCES[self.name].exists():
            unpack(RELEASE, SOURCES[self.name].parent)
        compileall.compile_dir(SOURCES[self.name], quiet=1)

    @property
    def environment(self) -> dict[str, str]:
        return environment(SOURCES[self.name])


class Command(Hopstack):
    face = "command"

    def run(self, folder: Path, out: Path, metric: str, predict: bool) -> Outcome:
        problem, hopstack = Problem.load(folder), [sys.executable, "-m", "hopstack"]
        fit = [*hopstack, "fit", *fit_flags(problem, metric), "--quiet", "--out", str(out)]
        found = {"fit": cost_of(fit, self.environment)}
        if predict:
            again = [*hopstack, "predict", str(out / "model.safetensors"), *problem.flags]
            again += ["--quiet", "--out", str(out / "again.csv")]
            found["predict"] = cost_of(again, self.environment)
        found["estimate"] = json.loads((out / "summary.json").read_text())["estimate"]
        return found, predictions(out)


class Python(Hopstack):
    face = "python"

    def run(self, folder: Path, out: Path, metric: str, predict: bool) -> Outcome:
        script = [sys.executable, "-m", "benchmarks.runners.table.in_python"]
        cost_of([*script, str(folder), str(out), metric], self.environment)
        return json.loads((out / "found.json").read_text()), predictions(out)


@dataclass(frozen=True)
class Peer:
    """A whole script, and so it stands beside the command."""

    name: str
    face = "command"

    @property
    def code(self) -> tuple[Path | str, ...]:
        return (BENCHMARKS / "baselines",)

    @property
    def python(self) -> Path:
        return OWN_PYTHON.get(self.name, Path(sys.executable))

    def prepare(self) -> None:
        if not self.python.exists():
            sys.exit(f"{self.name} needs {self.python}, which `make bench` builds.")

    def run(self, folder: Path, out: Path, metric: str, predict: bool) -> Outcome:
        script = [self.python, "-m", "benchmarks.baselines.peer", self.name, folder, out]
        # The second run finds the model that the first one saved.
        stages = ["fit", "predict"] if predict else ["fit"]
        found = {stage: cost_of([*map(str, script)], environment()) for stage in stages}
        with np.load(out / "answers.npz") as columns:
            return found, pl.DataFrame(dict(columns))


Side = Command | Python | Peer


def fit_flags(problem: Problem, metric: str) -> list[str]:
    """Links have no choice of metric."""
    return [
        *problem.flags,
        *["--metric", metric] * (not problem.asked),
        "--seed",
        str(problem.seed),
    ]


def predictions(out: Path) -> pl.DataFrame:
    return pl.read_csv(out / "predictions.csv", infer_schema_length=None)


def environment(*sources: Path) -> dict[str, str]:
    """Libraries keep the bytecode that they compile, as a user's do."""
    path = os.pathsep.join(map(str, [*sources, ROOT]))
    return os.environ | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": ""}


def unpack(commit: str, folder: Path) -> None:
    archive = ["git", "archive", commit, "src"]
    ran = subprocess.run(archive, cwd=ROOT, capture_output=True, check=False)
    if ran.returncode:
        sys.exit(
            f"The last release, commit {commit}, is not in this copy of the repository. Fetch its "
            "history with `git fetch --unshallow`, or leave it out with `--sides now peers`."
        )
    folder.parent.mkdir(exist_ok=True)
    # It appears whole or not at all.
    partial = Path(tempfile.mkdtemp(dir=folder.parent))
    with tarfile.open(fileobj=io.BytesIO(ran.stdout)) as files:
        files.extractall(partial, filter="data")
    partial.rename(folder)
