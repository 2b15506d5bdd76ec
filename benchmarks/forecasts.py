"""Questions as of a date, with the defaults.

    python benchmarks/forecasts.py formula1    three tasks, from the database alone
    python benchmarks/forecasts.py bitcoin     each quarter from the earlier ones
    python benchmarks/forecasts.py scale       generated events, and a tenth of them

Results gather in benchmarks/results/forecasts-NAME.jsonl, so a run can be resumed. Delete it after
changing the model. Exits with 1 if a target is missed.
"""

import argparse
import logging
import resource
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from relations import TABLES
from results_file import Record, ResultsFile
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score

import hopstack
from hopstack.graph.labels import Split

TASKS = {
    "dnf": (30, "roc-auc", 0.83),
    "top3": (30, "roc-auc", 0.925),
    "position": (60, "mae", -2.6),
}
SEEDS = 3
QUARTERS = [str(date(2013 + k // 4, 1 + 3 * (k % 4), 1)) for k in range(9)]
PR_AUC, HELD, HORIZON = 0.24, 7, timedelta(90)
EVENTS, SECONDS, BYTES, GROWTH = 10_000_000, 300, 6e9, 12


@cache
def races(task: str) -> hopstack.Graph:
    return hopstack.read_graph(
        database=TABLES / "formula1/database",
        nodes="drivers",
        labels=TABLES / f"formula1/driver-{task}.csv",
        label="target",
        time="date",
        horizon=f"{TASKS[task][0]}d",
    )


def measure_race(task: str, seed: int) -> Record:
    start, metric = time.process_time(), TASKS[task][1]
    kind = hopstack.NodeRegressor if metric == "mae" else hopstack.NodeClassifier
    model = kind(metric=metric, random_state=seed).fit(races(task))
    found = {"score": model.score(races(task)), "estimate": model.estimate_["value"]}
    return {"run": [task, seed], **found, "seconds": time.process_time() - start}


def formula1() -> bool:
    runs = [(task, seed) for seed in range(SEEDS) for task in TASKS]
    table = gathered("formula1", measure_race, runs).group_by("subject", maintain_order=True).mean()
    print(table)
    return all(score >= TASKS[task][2] for task, score in table["subject", "score"].rows())


@cache
def ratings() -> tuple[hopstack.Graph, pl.DataFrame]:
    folder = TABLES / "bitcoin_otc"
    files = {"edges": folder / "ratings.csv", "labels": folder / "flagged.csv"}
    graph = hopstack.read_graph(
        **files, label="flagged", time=["date", "timestamp"], horizon=HORIZON
    )
    return graph, pl.read_csv(files["labels"], try_parse_dates=True)


def measure_quarter(quarter: str, seed: int) -> Record:
    (graph, rows), start = ratings(), time.process_time()
    dates, truth, day = (
        rows["date"],
        rows["flagged"].to_numpy(),
        date.fromisoformat(quarter),
    )
    train, test = (dates + HORIZON < day).to_numpy(), (dates == day).to_numpy()
    split = Split(train, np.zeros_like(test), test)
    graph = graph.subgraph(np.arange(len(truth))).with_task(splits=(split,))
    model = hopstack.NodeClassifier(metric="pr-auc", random_state=seed).fit(graph)
    score = average_precision_score(truth[test], model.predict_proba(graph)[test, 1])
    seconds, table = time.process_time() - start, by_hand()
    trees = HistGradientBoostingClassifier(
        learning_rate=0.03, max_iter=200, max_depth=4, l2_regularization=5, random_state=seed
    )
    theirs = trees.fit(table[train], truth[train]).predict_proba(table[test])[:, 1]
    value, low, high = (model.estimate_[key] for key in ("value", "low", "high"))
    found = {"score": score, "rival": average_precision_score(truth[test], theirs)}
    found |= {"estimate": value, "low": low, "high": high, "held": float(low <= score <= high)}
    return {"run": [quarter, seed], **found, "seconds": seconds}


@cache
def by_hand() -> np.ndarray:
    """Counts, means, extremes and recency of the ratings given and received, in three windows."""
    events = pl.read_csv(TABLES / "bitcoin_otc/ratings.csv")
    table = ratings()[1].with_row_index().with_columns(now=pl.col("date").dt.epoch("s"))
    found, rating, age = (
        table.select("index"),
        pl.col("weight"),
        pl.col("now") - pl.col("timestamp"),
    )
    for side in ("source", "target"):
        pairs = table.join(events, left_on="id", right_on=side).filter(age > 0)
        for days in (30, 180, 10_000):
            figures = [
                pl.len(),
                rating.mean(),
                rating.min(),
                (rating < 0).sum(),
                age.min(),
                age.max(),
            ]
            named = [each.alias(f"{side}{days}-{k}") for k, each in enumerate(figures)]
            made = pairs.filter(age < days * 86_400).group_by("index").agg(named)
            found = found.join(made, on="index", how="left", maintain_order="left")
    return found.drop("index").cast(pl.Float64).to_numpy()


def bitcoin() -> bool:
    table = gathered("bitcoin", measure_quarter, [(quarter, 0) for quarter in QUARTERS])
    print(table, means := table.drop("subject").mean())
    return means["score"][0] >= max(PR_AUC, means["rival"][0]) and table["held"].sum() >= HELD


def gathered(name: str, measure, runs: list[tuple[str, int]]) -> pl.DataFrame:
    results = ResultsFile(f"forecasts-{name}")
    done = [tuple(record["run"]) for record in results.records()]
    results.extend(measure, [run for run in runs if run not in done], np.inf)
    return pl.DataFrame([{"subject": each.pop("run")[0]} | each for each in results.records()])


def write_payments(folder: Path, events: int) -> None:
    """Two years of payments, and ten dates on which each account is asked about."""
    random, accounts, year = np.random.default_rng(0), events // 100, 365 * 86_400
    risk = random.normal(size=accounts)
    payer, payee = random.integers(accounts, size=(2, events))
    payments = {
        "source": payer,
        "target": payee,
        "weight": random.lognormal(0.3 * risk[payer]),
        "at": 50 * year + random.integers(2 * year, size=events),
    }
    pl.DataFrame(payments).write_parquet(folder / "payments.parquet")
    ids, turns = np.tile(np.arange(accounts), 10), np.repeat(np.arange(1, 11), accounts)
    bad = pl.Series(risk[ids] + random.normal(size=len(ids)) > 1.5).set(
        pl.Series(turns == 10), None
    )
    questions = {"id": ids, "at": 50 * year + turns * year // 5, "bad": bad}
    pl.DataFrame(questions).write_parquet(folder / "questions.parquet")


def scale() -> bool:
    seconds = []
    for events in (EVENTS // 10, EVENTS):
        with tempfile.TemporaryDirectory() as folder:
            write_payments(Path(folder), events)
            command = "fit --edges payments.parquet --labels questions.parquet --label bad"
            command += " --time at --horizon 30d --quiet --out out"
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "hopstack", *command.split()], cwd=folder, check=True
            )
            seconds.append(time.perf_counter() - start)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        print(f"{events:,} events: {seconds[-1]:.0f} s, {peak / 1e9:.2f} GB")
    return seconds[1] <= min(SECONDS, GROWTH * seconds[0]) and peak <= BYTES


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    jobs = {job.__name__: job for job in (formula1, bitcoin, scale)}
    parser.add_argument("names", nargs="+", choices=jobs)
    logging.getLogger("hopstack").setLevel(logging.ERROR)
    pl.Config.set_float_precision(3).set_tbl_cols(-1)
    met = [jobs[name]() for name in parser.parse_args().names]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
