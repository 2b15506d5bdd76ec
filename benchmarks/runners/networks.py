"""How accurate each network is with its default settings, beside the one-channel baselines.

    python -m benchmarks.runners.networks [WORD ...]   run what is missing, then print the table
    python -m benchmarks.runners.networks --facebook   time `hopstack fit` on files, and score it

A row is what `hopstack evaluate --runs 5` gives, or for whole graphs one pass of ten folds. WORDs
pick the rows whose names hold them all.
"""

import argparse
import logging
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import hopstack
from benchmarks.data.places import TABLES
from benchmarks.tools.results_file import ResultsFile
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.splits import make_splits
from hopstack.pipeline.workspace import Workspace
from hopstack.workflows.evaluate import score_split, summarise

RESULTS = ResultsFile(__file__)
RUNS, FOLDS = 5, 10


@dataclass(frozen=True)
class Case:
    data: str
    model: str
    floor: float | None = None
    metric: str = "accuracy"
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return " ".join([self.data, self.model, *(f"{k}={v}" for k, v in self.settings.items())])

    @property
    def whole_graphs(self) -> bool:
        return self.model.endswith("gin")


CITATION_FLOORS = {
    **dict.fromkeys(["snowball", "linear-snowball", "krylov"], (80.5, 70.0, 77.0)),
    "fb-gcn": (81.5, 70.0, 78.0),
    "fb-sage": (77.0, 68.0, 76.0),
    **dict.fromkeys(["gcn", "sage", "mlp"], (None, None, None)),
}
CASES = [
    *(
        Case(data, model, floors[column])
        for column, data in enumerate(["Cora", "CiteSeer", "PubMed"])
        for model, floors in CITATION_FLOORS.items()
    ),
    Case("CiteSeer", "fb-gcn", 67.4, settings={"mix": "concat"}),
    Case("CiteSeer", "fb-gcn", settings={"activation_first": "both"}),
    *(Case("Cora", "fb-snowball", 79.0, settings={"depth": depth}) for depth in (4, 32)),
    *(Case("Cora", "gcn", settings={"depth": depth}) for depth in (4, 32)),
    Case("texas", "fb-snowball"),
    Case("texas", "gcn"),
    Case("minesweeper", "fb-snowball", 95.0, "roc-auc"),
    Case("minesweeper", "gcn", None, "roc-auc"),
    *(Case("pcg_multilabel", model, None, "micro-f1") for model in ("fb-sage", "sage")),
    *(
        Case(data, model, floor if model == "fb-gin" else None)
        for data, floor in {"MUTAG": 84.0, "PROTEINS": 73.0, "NCI1": 78.0}.items()
        for model in ("fb-gin", "gin")
    ),
]


@cache
def load(name: str) -> Any:
    if name != "pcg_multilabel":
        return hopstack.load_dataset(name)
    files = (TABLES / name / file for file in ("edges.csv", "nodes.csv"))
    return hopstack.read_graph(
        *files, label="phenotypes", label_separator=";", split_column="split"
    )


def measure(case: Case, run: int) -> dict[str, Any]:
    data = load(case.data)
    spec, runs = (f"folds:{FOLDS}", 1) if case.whole_graphs else ("public", RUNS)
    split = make_splits(data.task, spec, runs, seed=0, validation=True)[run]
    plan = Plan.of(data, case.model, settings=case.settings, metric=case.metric, random_state=run)
    scores = score_split(plan, data, Workspace(), split)["scores"]
    return {"case": case.name, "run": run, "scores": scores}


def read_results() -> dict[str, dict[int, dict[str, float]]]:
    done = defaultdict(dict)
    for record in RESULTS.records():
        done[record["case"]][record["run"]] = record["scores"]
    return done


def table_row(case: Case, runs: list[dict[str, float]]) -> str:
    def cell(metric: str) -> str:
        found = summarise([100 * scores[metric] for scores in runs])
        return f"{found['mean']:.1f} ± {found['standard_error'] or 0:.1f}"

    missed = case.floor and 100 * np.mean([scores[case.metric] for scores in runs]) < case.floor
    floor = f"{case.floor or ''}{' (missed)' if missed else ''}"
    cells = case.name, case.metric, cell(case.metric), floor, cell("macro-f1"), str(len(runs))
    return f"| {' | '.join(cells)} |"


def fit_facebook_pages() -> None:
    """Blank 98% of the labels, and run the command on the files as a user would."""
    source = TABLES / "facebook_pages"
    nodes = pl.read_csv(source / "facebook_target.csv", infer_schema=False)
    blanked = np.random.default_rng(0).permutation(len(nodes))[len(nodes) // 50 :]
    with tempfile.TemporaryDirectory() as folder:
        given = nodes["page_type"].clone().scatter(blanked, None)
        nodes.with_columns(given).write_csv(Path(folder, "nodes.csv"))
        command = [sys.executable, "-m", "hopstack", "fit", "--model", "krylov", "--out", folder]
        command += ["--nodes", f"{folder}/nodes.csv", "--edges", f"{source}/facebook_edges.csv"]
        command += ["--features", f"{source}/facebook_features.json", "--label", "page_type"]
        start = time.perf_counter()
        subprocess.run(command, check=True)
        seconds = time.perf_counter() - start
        predicted = pl.read_csv(Path(folder, "predictions.csv"))["prediction"]
    accuracy = (predicted == nodes["page_type"])[blanked].mean()
    gigabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(f"{accuracy:.1%} right (floor 82%), {seconds:.0f} s (60), {gigabytes:.2f} GB (2)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--seconds", type=float, default=float("inf"))
    parser.add_argument("--facebook", action="store_true")
    options = parser.parse_args()
    if options.facebook:
        fit_facebook_pages()
        return

    logging.getLogger("hopstack").setLevel(logging.ERROR)
    done = read_results()
    cases = [case for case in CASES if set(options.words) <= set(case.name.split())]
    missing = [
        (case, run)
        for case in cases
        for run in range(FOLDS if case.whole_graphs else RUNS)
        if run not in done[case.name]
    ]
    left = RESULTS.extend(measure, missing, options.seconds)

    done = read_results()
    print(f"| Data and model | Metric | Score | Floor | Macro-F1 | Runs |\n{'|---' * 6}|")
    for case in cases:
        if done[case.name]:
            print(table_row(case, list(done[case.name].values())))
    print(f"\n{left} runs are still missing.")


if __name__ == "__main__":
    main()
