"""Molecules and pretrained text models on real data, with the defaults.

    python benchmarks/extras.py scaffolds   OGB's splits of BACE, BBBP and ESOL, beside a forest
    python benchmarks/extras.py tables      BBBP.csv and tox21.csv, as users get them
    python benchmarks/extras.py text        citeseer_titles, with all-MiniLM-L6-v2 and without

The last downloads that model. Results gather in benchmarks/results/extras-NAME.jsonl, so a run can
be resumed. Delete it after changing the model. Exits with 1 if a target is missed.
"""

import os
import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from results_file import Record, run_job
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import roc_auc_score, root_mean_squared_error

import hopstack

DATA = Path(os.environ.get("HOPSTACK_DATA", "."))
OGB = {"bace": ("roc-auc", 0.84), "bbbp": ("roc-auc", 0.725), "esol": ("rmse", 0.75)}
SEEDS, BACE_WITHIN = 3, 0.05
TREES, RADIUS, BITS = 500, 2, 2048
TEXT_MODEL, ACCURACY, DRAWS = "all-MiniLM-L6-v2", {50: 0.72, 500: 0.80}, 5


@cache
def ogb(name: str) -> tuple[pl.DataFrame, Any]:
    """The table, and its molecules with the labels of `train` and `val` alone."""
    table = pl.read_csv(DATA / "molecules" / f"{name}_ogb.csv")
    shown = table.select("smiles", label=pl.when(pl.col("split") != "test").then(pl.nth(1)))
    return table, hopstack.read_graphs(molecules=shown, label="label")


def forest(table: pl.DataFrame, numbers: bool, seed: int) -> np.ndarray:
    """scikit-learn's defaults but for more trees, on RDKit's usual count fingerprints."""
    from rdkit import Chem, rdBase
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    count = GetMorganGenerator(radius=RADIUS, fpSize=BITS).GetCountFingerprintAsNumPy
    with rdBase.BlockLogs():
        counts = np.array([count(Chem.MolFromSmiles(each.strip())) for each in table["smiles"]])
    tested = (table["split"] == "test").to_numpy()
    model = (RandomForestRegressor if numbers else RandomForestClassifier)(TREES, random_state=seed)
    model.fit(counts[~tested], table[:, 1].to_numpy()[~tested])
    return model.predict(counts[tested]) if numbers else model.predict_proba(counts[tested])[:, 1]


def measure_scaffolds(name: str, seed: int) -> Record:
    (table, molecules), metric = ogb(name), OGB[name][0]
    numbers, tested = metric == "rmse", (table["split"] == "test").to_numpy()
    kind = hopstack.GraphRegressor if numbers else hopstack.GraphClassifier
    start, model = time.process_time(), kind(metric=metric, random_state=seed).fit(molecules)
    said = model.predict(molecules) if numbers else model.predict_proba(molecules)[:, 1]
    seconds, truth = time.process_time() - start, table[:, 1].to_numpy()[tested]
    score = root_mean_squared_error if numbers else roc_auc_score
    return {
        "run": [name, seed],
        "auto": score(truth, said[tested]),
        "forest": score(truth, forest(table, numbers, seed)),
        **{key: model.estimate_[key] for key in ("value", "low", "high", "method")},
        "seconds": seconds,
    }


def report_scaffolds(records: list[Record]) -> bool:
    print("| Data | Runs | `auto` | Forest | Estimate | Its 90% interval | CPU seconds |")
    print("|---" * 7 + "|")
    met = []
    for name, (metric, wanted) in OGB.items():
        if runs := [each for each in records if each["run"][0] == name]:
            auto, value, low, high, seconds = (
                np.mean([each[key] for each in runs])
                for key in ("auto", "value", "low", "high", "seconds")
            )
            scores = " | ".join(spread([each[k] for each in runs]) for k in ("auto", "forest"))
            figures = f"{scores} | {value:.3f} | {low:.3f} to {high:.3f} | {seconds:.0f}"
            print(f"| {name}, {metric} | {len(runs)} | {figures} |")
            met.append(auto <= wanted if metric == "rmse" else auto >= wanted)
            met.append(name != "bace" or abs(value - auto) <= BACE_WITHIN)
    return all(met)


def measure_tables(name: str, seed: int) -> Record:
    path, start = DATA / "molecules" / name, time.process_time()
    labels = "p_np" if name == "BBBP.csv" else pl.read_csv(path, n_rows=1).columns[:12]
    molecules = hopstack.read_graphs(molecules=path, label=labels)
    model = hopstack.GraphClassifier(metric="roc-auc", random_state=seed).fit(molecules)
    answers = model.predict_frame(molecules)
    return {
        "run": [name, seed],
        "in_order": answers["smiles"].equals(pl.read_csv(path)["smiles"].str.strip_chars()),
        "rows": len(answers),
        "empty": answers["prediction"].null_count(),
        "estimate": model.estimate_["value"],
        "seconds": round(time.process_time() - start),
    }


def report_tables(records: list[Record]) -> bool:
    print(*records, sep="\n")
    return all(each["in_order"] for each in records)


@cache
def papers(text_model: str | None) -> hopstack.Graph:
    folder = DATA / "tables" / "citeseer_titles"
    files = folder / "citations.csv", folder / "papers.csv"
    return hopstack.read_graph(*files, label="field", text_model=text_model)


def measure_text(labels: int, draw: int) -> Record:
    found: Record = {"run": [labels, draw]}
    embedded = [0]

    def watch(stage: str, done: int, total: int) -> None:
        embedded.append(total * (stage == "Embedding text"))

    for name, graph in (("model", papers(TEXT_MODEL)), ("words", papers(None))):
        shown = np.random.default_rng(draw).permutation(graph.num_nodes) < labels
        truth = graph.labels.classes[graph.labels.values]
        model = hopstack.NodeClassifier(random_state=draw, verbose=watch)
        model.fit(graph.with_task(labels=replace(graph.labels, known=shown)))
        found[name] = float(np.mean((model.predict(graph) == truth)[~shown]))
    return found | {"embedded": max(embedded)}


def report_text(records: list[Record]) -> bool:
    print(f"| Labels | Draws | With {TEXT_MODEL} | Word counts alone |\n|---|---|---|---|")
    met = []
    for labels, wanted in ACCURACY.items():
        if runs := [each for each in records if each["run"][0] == labels]:
            scores = " | ".join(spread([each[k] for each in runs]) for k in ("model", "words"))
            print(f"| {labels} | {len(runs)} | {scores} |")
            met.append(np.mean([each["model"] for each in runs]) >= wanted)
    again = sum(each["embedded"] for each in records[1:])
    print(f"The runs after the first embedded {again} texts.")
    return all(met) and not again


def spread(values: list[float]) -> str:
    error = f" ± {np.std(values, ddof=1) / len(values) ** 0.5:.3f}" if len(values) > 1 else ""
    return f"{np.mean(values):.3f}{error}"


JOBS = {
    "scaffolds": (measure_scaffolds, report_scaffolds, [*OGB], SEEDS),
    "tables": (measure_tables, report_tables, ["BBBP.csv", "tox21.csv"], 1),
    "text": (measure_text, report_text, [*ACCURACY], DRAWS),
}


if __name__ == "__main__":
    run_job("extras", __doc__, JOBS)
