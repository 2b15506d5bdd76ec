"""Labels from events: the scores on real logs, and what making the labels costs.

    python -m benchmarks.runners.events retail
    python -m benchmarks.runners.events cdnow
    python -m benchmarks.runners.events formula1
    python -m benchmarks.runners.events cost

Exits with 1 if a target is missed. `make bench ARGS="--dev ..."` asks about other dates.
"""

import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

import hopstack
from benchmarks.baselines import lifetimes
from benchmarks.baselines.logs import position_again, spend_again
from benchmarks.data import logs
from benchmarks.data.problem import Draw, Problem
from benchmarks.data.truth import scores
from benchmarks.tools.results_file import Record, run_job
from hopstack.graph.assembly.events import assemble

RETAIL = {"churn": ("roc-auc", 0.74), "spend": ("r2", 0.52)}
SIZES, DATES = (1_000_000, 3_000_000, 10_000_000), 12
# Ten times the events may take so many times the time, and still count as linear.
LINEAR = 15


def answers_to(problem: Problem, metric: str) -> pl.DataFrame:
    data = hopstack.read_graph(**problem.data)
    model = getattr(hopstack, problem.estimator)(metric=metric, random_state=problem.seed)
    return model.fit(data).predict_frame(data).cast({"id": pl.Int64})


def answers_of(peer, problem: Problem) -> pl.DataFrame:
    return pl.DataFrame(peer(problem, lambda fit: fit()))


def errors(truth: pl.DataFrame, answers: pl.DataFrame) -> np.ndarray:
    both = truth.join(answers, "id", "left", maintain_order="left")
    return (both["prediction_right"] - both["prediction"]).to_numpy()


def mean_of(records: list[Record], key: str) -> float:
    return float(np.mean([each[key] for each in records]))


def retail(outcome: str, seed: int) -> Record:
    problem, truth = logs.retail(outcome, Path(), Draw(seed))
    names = RETAIL[outcome][:1]
    found = scores(truth, answers_to(problem, *names), names)
    if problem.numbers:
        found["rule"] = scores(truth, answers_of(spend_again, problem), names)["r2"]
    return {"run": [outcome, seed], **found}


def report_retail(records: list[Record]) -> bool:
    met = []
    for outcome, (metric, wanted) in RETAIL.items():
        runs = [each for each in records if each["run"][0] == outcome]
        keys = [key for key in (metric, "rule", "covered") if runs and key in runs[0]]
        print(outcome, *(f"{key} {mean_of(runs, key):.3f}" for key in keys), sep="  ")
        met.append(bool(runs) and mean_of(runs, metric) >= wanted)
    return all(met)


def cdnow(_: str, seed: int) -> Record:
    """The noise is the standard error of the difference in RMSE, over the customers."""
    problem, truth = logs.cdnow(Path(), Draw(seed))
    both = answers_to(problem, "rmse"), answers_of(lifetimes.bg_nbd, problem)
    ours, theirs = (errors(truth, each) ** 2 for each in both)
    found = {"hopstack": ours.mean() ** 0.5, "bg_nbd": theirs.mean() ** 0.5}
    noise = (ours - theirs).std() / len(ours) ** 0.5 / sum(found.values())
    return {"run": [_, seed], "noise": noise, **found}


def report_cdnow(records: list[Record]) -> bool:
    ours, theirs, noise = (mean_of(records, key) for key in ("hopstack", "bg_nbd", "noise"))
    print(f"RMSE {ours:.4f}; BG/NBD {theirs:.4f}; standard error of the difference {noise:.4f}")
    return ours <= theirs + 2 * noise


def formula1(year: int, seed: int) -> Record:
    problem, truth = logs.formula1(Path(), Draw(year))
    both = answers_to(problem, "mae"), answers_of(position_again, problem)
    ours, rule = (float(np.abs(errors(truth, each)).mean()) for each in both)
    return {"run": [year, seed], "at": problem.data["at"], "hopstack": ours, "rule": rule}


def report_formula1(records: list[Record]) -> bool:
    for each in records:
        print("{at}  MAE {hopstack:.2f}; as in the last period {rule:.2f}".format(**each))
    ours, rule = mean_of(records, "hopstack"), mean_of(records, "rule")
    print(f"The mean    MAE {ours:.2f}; as in the last period {rule:.2f}")
    return ours < rule


def cost(events: int, seed: int) -> Record:
    """CPU seconds. Making the labels is all of the reading that follows that of the log itself."""
    log, marks = logs.purchases(events, seed), [time.process_time()]

    def marked(read, *arguments):
        found = read(*arguments)
        marks.append(time.process_time())
        return found

    with patch.object(assemble, "read_events", partial(marked, assemble.read_events)):
        data = hopstack.Graph.from_frames(
            events=log, id="customer_id", time="date", outcome="sum(amount)", horizon="30d"
        )
    marks.append(time.process_time())
    assert data.made_labels["time"].n_unique() == DATES
    hopstack.NodeRegressor().fit(data)
    seconds = np.diff([*marks, time.process_time()]).tolist()
    found = dict(zip(("read", "labels", "fit"), seconds, strict=True))
    return {"run": [events, seed], "made": len(data.made_labels), **found}


def report_cost(records: list[Record]) -> bool:
    print("| Events | Labels | Reading | Making the labels | Fit |\n|---|---|---|---|---|")
    for each in records:
        print("| {run[0]:,} | {made:,} | {read:.1f} | {labels:.2f} | {fit:.1f} |".format(**each))
    if len(records) < len(SIZES):
        return False
    small, *_, large = records
    return large["labels"] < min(large["fit"], LINEAR * small["labels"])


if __name__ == "__main__":
    jobs = {
        "retail": (retail, report_retail, RETAIL, 3),
        "cdnow": (cdnow, report_cdnow, ["purchases"], 3),
        "formula1": (formula1, report_formula1, range(len(logs.RACES_ASKED)), 1),
        "cost": (cost, report_cost, SIZES, 1),
    }
    run_job(__file__, __doc__, jobs)
