"""Numbers, rankings and queues on real data, with the defaults.

    python benchmarks/jobs.py numbers     us_county's columns, and wiki_chameleon's traffic
    python benchmarks/jobs.py ranking     the genes of the 20 largest diseases
    python benchmarks/jobs.py queue       the precision delivered on tolokers

Results gather in benchmarks/results/jobs-NAME.jsonl, so a run can be resumed. Delete it after
changing the model. Exits with 1 if a target is missed.
"""

import os
import time
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from results_file import Record, run_job
from scipy import sparse
from sklearn.metrics import average_precision_score, r2_score

import hopstack

TABLES = Path(os.environ.get("HOPSTACK_DATA", "."), "tables")
R2 = {"income": 0.80, "education": 0.715, "unemployment": 0.785, "election": 0.71, "traffic": 0.74}
LABELLED, SPLITS, COVERED = 0.6, 5, (0.87, 0.93)
DISEASES, RESTART, TIMES_THE_WALK = 20, 0.5, 1.3
PRECISIONS, QUEUE_SPLITS, PRECISION_WITHIN = (0.5, 0.6, 0.7, 0.8), 10, 0.05


@cache
def quantities(column: str) -> tuple[hopstack.Graph, np.ndarray]:
    """A graph without labels, and each node's true value or NaN."""
    if column == "traffic":
        folder = TABLES / "wiki_chameleon"
        files = folder / "chameleon_edges.csv", folder / "chameleon_target.csv"
        more = {"features": folder / "chameleon.json", "label": "target"}
    else:
        files = TABLES / "us_county/borders.csv", TABLES / "us_county/counties.csv"
        more = {"id": "fips", "label": column}
    graph = hopstack.read_graph(*files, **more, task="regression")
    truth = np.where(graph.labels.known, graph.labels.values, np.nan)
    return graph.with_task(labels=None), np.log(truth) if column == "traffic" else truth


def measure_numbers(column: str, seed: int) -> Record:
    graph, truth = quantities(column)
    shown = np.random.default_rng(seed).permutation(len(truth)) < LABELLED * len(truth)
    start, tested = time.process_time(), ~shown & ~np.isnan(truth)
    model = hopstack.NodeRegressor(random_state=seed).fit(graph, np.where(shown, truth, np.nan))
    said, low, high = model.predict_frame(graph)["prediction", "low", "high"].to_numpy()[tested].T
    return {
        "run": [column, seed],
        "r2": r2_score(truth[tested], said),
        "estimate": model.estimate_["value"],
        "covered": float(np.mean((low <= truth[tested]) & (truth[tested] <= high))),
        "seconds": time.process_time() - start,
    }


def report_numbers(records: list[Record]) -> bool:
    print("| Column | Runs | R² | Estimated | 90% intervals cover | CPU seconds |")
    print("|---" * 6 + "|")
    met = []
    for column, wanted in R2.items():
        if runs := [each for each in records if each["run"][0] == column]:
            r2, estimate, covered, seconds = (
                np.mean([each[key] for each in runs])
                for key in ("r2", "estimate", "covered", "seconds")
            )
            figures = f"{r2:.3f} | {estimate:.3f} | {covered:.1%} | {seconds:.1f}"
            print(f"| {column} | {len(runs)} | {figures} |")
            met.append(r2 >= wanted and COVERED[0] <= covered <= COVERED[1])
    return all(met)


@cache
def proteins() -> tuple[hopstack.Graph, list[np.ndarray]]:
    """The network, and the rows of each disease's genes, the largest disease first."""
    folder = TABLES / "disease_genes"
    graph = hopstack.read_graph(folder / "bio-pathways-network.csv")
    text = (folder / "bio-pathways-associations.csv").read_text(encoding="latin-1")
    genes = pl.read_csv(text.encode()).get_column("Associated Gene IDs").str.extract_all(r"\d+")
    rows = [np.flatnonzero(graph.ids.is_in(listed.implode())) for listed in genes]
    return graph, sorted(rows, key=len, reverse=True)


def walk_with_restart(links: sparse.csr_array, starts: np.ndarray) -> np.ndarray:
    home = np.bincount(starts, minlength=links.shape[0]) / len(starts)
    visits, degrees = home, links.sum(axis=1).clip(1)
    for _ in range(40):
        visits = RESTART * home + (1 - RESTART) * (links @ (visits / degrees))
    return visits


def measure_ranking(disease: int, seed: int) -> Record:
    graph, diseases = proteins()
    given, hidden = np.array_split(np.random.default_rng(seed).permutation(diseases[disease]), 2)
    start, others = time.process_time(), np.setdiff1d(np.arange(graph.num_nodes), given)
    model = hopstack.NodeRanker(random_state=seed).fit(graph, graph.ids.gather(given))
    scores = {
        "auto": model.predict(graph),
        "walk with restart": walk_with_restart(graph.adjacency, given),
        "degree": np.diff(graph.adjacency.indptr),
    }
    truth = np.isin(others, hidden)
    found = {name: average_precision_score(truth, each[others]) for name, each in scores.items()}
    found |= {"auto's estimate": model.estimate_["value"], "seconds": time.process_time() - start}
    return {"run": [disease, seed], "found": found}


def report_ranking(records: list[Record]) -> bool:
    means = pl.DataFrame([each["found"] for each in records]).mean().row(0, named=True)
    ratio = means["auto"] / means["walk with restart"]
    print(", ".join(f"{name} {value:.4f}" for name, value in means.items()))
    print(f"Mean average precision is {ratio:.2f} times the walk's, over {len(records)} runs.")
    return ratio >= TIMES_THE_WALK


def measure_queue(split: int, seed: int) -> Record:
    """One fit serves every precision, since a queue is a decision on its probabilities."""
    graph = hopstack.load_dataset("tolokers")
    graph = graph.with_task(splits=(graph.splits[split],))
    model = hopstack.NodeClassifier(positive=1, flag_top=1, random_state=seed).fit(graph)
    found = {}
    for precision in PRECISIONS:
        queue = model.set_params(flag_top=None, flag_precision=precision).queue_outlook(graph)
        found[str(precision)] = queue["test"] | {"expected": queue["precision"]}
    return {"run": [split, seed], "found": found}


def report_queue(records: list[Record]) -> bool:
    print("| Asked for | Could be had | Flagged | Delivered | Mean miss | Interval held | Recall |")
    print("|---" * 7 + "|")
    met = []
    for asked in PRECISIONS:
        runs = [run for each in records if (run := each["found"][str(asked)])["flagged"]]
        if not runs:
            continue
        got = np.array([run["precision"] for run in runs])
        held = [
            run["expected"]["low"] <= run["precision"] <= run["expected"]["high"] for run in runs
        ]
        flagged, recall = (np.mean([run[key] for run in runs]) for key in ("flagged", "recall"))
        print(
            f"| {asked:.0%} | {len(runs)} of {len(records)} | {flagged:.0f} | {got.mean():.1%} "
            f"| {100 * np.abs(got - asked).mean():.1f} | {np.mean(held):.0%} | {recall:.1%} |"
        )
        met.append(abs(got.mean() - asked) <= PRECISION_WITHIN)
    return bool(met) and all(met)


JOBS = {
    "numbers": (measure_numbers, report_numbers, list(R2), SPLITS),
    "ranking": (measure_ranking, report_ranking, range(DISEASES), 1),
    "queue": (measure_queue, report_queue, range(QUEUE_SPLITS), 1),
}


if __name__ == "__main__":
    run_job("jobs", __doc__, JOBS)
