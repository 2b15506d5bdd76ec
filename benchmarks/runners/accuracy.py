"""How accurate the default model is, beside three baselines and the figures that it aims at.

    python -m benchmarks.runners.accuracy [TABLE ...] [--method NAME] [--seconds N] [--time]

It runs whatever is missing, and then prints the tables.
"""

import argparse
import logging
import math
import sys
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from torch.nn import functional

import hopstack
from benchmarks.data.real_graphs import load
from benchmarks.runners.estimates import wilson_width
from benchmarks.tools.results_file import ResultsFile
from hopstack.features.setup import Setup
from hopstack.graph.collection import GraphCollection
from hopstack.graph.labels import Split
from hopstack.hops.sparse import SparseMatrix
from hopstack.nn.dropout import dropout
from hopstack.pipeline.domains import featurize
from hopstack.pipeline.splits import make_splits

RESULTS = ResultsFile(__file__)
SEED = 0
BASELINES = ("GCN", "label propagation", "logistic regression")
AUTO, SHARES, UNSEEN = "auto", "auto with class shares", "auto, test nodes unseen"
UNAIDED = "auto, validation labels withheld"
CITATIONS = ("Cora", "CiteSeer", "PubMed")
# With fewer test rows than this, the test score is too noisy to stand for the true one.
MANY_TEST_ROWS = 500


@dataclass(frozen=True)
class Case:
    """One row of a table. `target` is a published figure or a goal, in percent."""

    data: str
    split: str
    target: float | None = None
    runs: int = 10
    methods: tuple[str, ...] = (AUTO, *BASELINES)
    effort: str = "standard"
    metric: str = "accuracy"

    @property
    def name(self) -> str:
        return f"{self.data} {self.split} {self.effort}"


# The best of the three networks in each column of Table 2 of Luan et al. (2019).
TABLE_2 = {
    "Cora": {0.005: 72.2, 0.01: 75.7, 0.02: 79.4, 0.03: 80.9, 0.04: 82.5, 0.05: 82.8},
    "CiteSeer": {0.005: 60.9, 0.01: 66.2, 0.02: 69.5, 0.03: 71.8, 0.04: 72.4, 0.05: 73.2},
    "PubMed": {0.0003: 69.1, 0.0005: 71.8, 0.001: 76.1, 0.003: 80.1},
}
TABLES = {
    "rates": (
        "Label rates, no validation labels (goal: a mean of 74.5, and 75.0 with class shares)",
        [
            Case(data, f"rate:{rate}", best, methods=(AUTO, SHARES, *BASELINES))
            for data, columns in TABLE_2.items()
            for rate, best in columns.items()
        ],
    ),
    "three": (
        "Three labels per class (goal: a mean of 67.5)",
        [Case(data, "per-class:3") for data in CITATIONS],
    ),
    "thirty": (
        "Thirty labels at random (goal: a mean of 73.0)",
        [Case(data, "random:30") for data in CITATIONS],
    ),
    "thorough": (
        "Public splits at thorough effort",
        [
            Case(data, "public", best, runs=3, effort="thorough")
            for data, best in zip(CITATIONS, (83.7, 74.2, 81.1), strict=True)
        ],
    ),
    "public": (
        "Public splits at standard effort",
        [Case(data, "public", runs=5, methods=(AUTO, UNAIDED)) for data in CITATIONS],
    ),
    "other": (
        "Other kinds of graph (goal: within a standard error of the target, or above)",
        [
            Case("texas", "public", 82.2),
            Case("cornell", "public", 77.3),
            Case("actor", "public", 35.7, runs=5),
            Case("chameleon_filtered", "public", 42.6),
            Case("minesweeper", "public", 95.0, runs=5, metric="roc-auc"),
            Case("tolokers", "public", 85.0, runs=3, metric="roc-auc"),
            Case("facebook_pages", "random:449", 87.1, runs=5),
            Case("email_eu_core", "random:201", 59.9),
            Case("airports_usa", "random:238", 61.6),
        ],
    ),
    "whole": (
        "Whole graphs",
        [
            Case(data, "folds:10", goal, methods=(AUTO, "logistic regression"))
            for data, goal in {
                "MUTAG": 87.0,
                "PTC_MR": 62.0,
                "PROTEINS": 75.5,
                "NCI1": 85.0,
            }.items()
        ],
    ),
    "unseen": (
        "Test nodes added after the fit (goal: a loss under 3 points)",
        [Case("Cora", "public", runs=5, methods=(AUTO, UNSEEN))],
    ),
}


def split_of(case: Case, run: int) -> Split:
    """Only the published splits have validation labels."""
    data, published = load(case.data), case.split == "public"
    runs = 1 if case.split.startswith("folds") else case.runs
    return make_splits(data.task, case.split, runs, SEED, published)[run]


def score(case: Case, rows: np.ndarray, probabilities: np.ndarray) -> float:
    """Of probabilities that have a row for every node or graph, and a column for every class."""
    labels = load(case.data).labels
    return labels.target.score(case.metric, labels.values[rows], probabilities[rows])


def measure(case: Case, method: str, run: int) -> dict[str, Any]:
    data, split = load(case.data), split_of(case, run)
    if method in ("GCN", "logistic regression"):
        fit = pyg_gcn if method == "GCN" else logistic_regression
        return {"score": score(case, split.test, fit(case, split, SEED + run))}

    whole_graphs = isinstance(data, GraphCollection)
    model = (hopstack.GraphClassifier if whole_graphs else hopstack.NodeClassifier)(
        "label-propagation" if method == "label propagation" else "auto",
        effort=case.effort,
        metric=case.metric,
        class_shares=data.labels.counts() if method == SHARES else None,
        device="cpu",
        random_state=SEED + run,
    )
    seen = data.with_task(splits=(replace(split, val=split.val & (method != UNAIDED)),))
    if whole_graphs:
        seen = data.take(np.flatnonzero(split.train))
    elif method == UNSEEN:
        seen = seen.subgraph(np.flatnonzero(~split.test))
    start = time.process_time()
    model.fit(seen)
    seconds = time.process_time() - start
    test = data.labels.examples(split.test)
    # The model may have seen only some of the classes.
    target, *tested = replace(test.target, classes=model.classes_).aligned(
        test.target, test.values, model.predict_proba(data)[test.rows]
    )
    return {
        "score": target.score(case.metric, *tested),
        "calibration_error": target.calibration_error(*tested),
        "labels": int(np.sum(split.train | split.val)),
        "test_rows": int(split.test.sum()),
        "cpu_seconds": seconds,
        "estimate": model.estimate_,
        "blend": model.details_.get("blend"),
    }


@cache
def encoded(name: str) -> sparse.csr_array:
    """The features that `auto` gets. A graph without any has a column for each node."""
    features = featurize(load(name), Setup(load(name).schema))[1].features
    identity = sparse.eye_array(features.shape[0], dtype=np.float32)
    return sparse.csr_array(features if features.shape[1] else identity)


def logistic_regression(case: Case, split: Split, seed: int) -> np.ndarray:
    """On a node's features, its edges if it has no features, or a graph's summed features."""
    data, features = load(case.data), encoded(case.data)
    if isinstance(data, GraphCollection):
        features = np.arcsinh(np.add.reduceat(features.toarray(), data.offsets[:-1]))
    elif data.features is None:
        features = data.adjacency
    targets = data.labels.targets

    def fitted(strength: float, weights: str | None) -> np.ndarray:
        model = LogisticRegression(C=strength, class_weight=weights, max_iter=2000)
        model.fit(features[split.train], targets[split.train])
        probabilities = np.zeros((len(targets), len(data.labels.classes)))
        probabilities[:, model.classes_] = model.predict_proba(features)
        return probabilities

    if not split.val.any():
        # With a few labels and unweighted classes, it would answer with the commonest class.
        return fitted(10, "balanced")
    tried = [fitted(strength, None) for strength in (0.1, 1, 10, 100)]
    return max(tried, key=lambda each: score(case, split.val, each))


def pyg_gcn(case: Case, split: Split, seed: int) -> np.ndarray:
    """Two `GCNConv` layers with Kipf and Welling's settings, but 64 wide off the citation graphs.

    Validation labels, where there are any, choose the epoch.
    """
    from torch_geometric.nn import GCNConv
    from torch_geometric.nn.conv.gcn_conv import gcn_norm

    torch.manual_seed(seed)
    data, features = load(case.data), SparseMatrix.from_scipy(encoded(case.data))
    edges = torch.tensor(np.stack(data.adjacency.tocoo().coords)).long()
    (source, target), weight = gcn_norm(edges, num_nodes=data.num_nodes)
    adjacency = SparseMatrix.from_entries(target, source, weight, (data.num_nodes,) * 2)

    class Conv(GCNConv):
        """The same sums by hopstack's sparse product, which saves most of the benchmark's time."""

        def propagate(self, edge_index: Any, x: torch.Tensor, **_: Any) -> torch.Tensor:
            return adjacency @ x

    width = 16 if case.data in CITATIONS else 64
    first = Conv(features.shape[1], width, normalize=False)
    second = Conv(width, len(data.labels.classes), normalize=False)
    optimiser = torch.optim.Adam(
        [*first.parameters(), *second.parameters()], 0.01, weight_decay=5e-4
    )
    # The first layer's weights are applied here, so that sparse features can stay sparse.
    weights, first.lin = first.lin.weight, torch.nn.Identity()
    targets = data.labels.targets

    def logits(training: bool) -> torch.Tensor:
        kept = features.with_values(dropout(features.values, 0.5 * training))
        hidden = first(kept @ weights.T, edges).relu()
        return second(dropout(hidden, 0.5 * training), edges)

    best, answer = -1.0, np.zeros(0)
    for epoch in range(200):
        optimiser.zero_grad()
        loss = functional.cross_entropy(
            logits(True)[split.train], torch.tensor(targets[split.train])
        )
        loss.backward()
        optimiser.step()
        if split.val.any() or epoch == 199:
            with torch.no_grad():
                probabilities = logits(False).softmax(dim=1).numpy()
            result = score(case, split.val, probabilities)
            if not result < best:
                best, answer = result, probabilities
    return answer


def read_results() -> dict[tuple[str, str], list[dict[str, Any]]]:
    results = defaultdict(list)
    for record in RESULTS.records():
        results[record["case"], record["method"]].append(record)
    return results


def run_missing(
    tables: list[tuple[str, list[Case]]], seconds: float, methods: list[str] | None
) -> int:
    """Every case's first run comes before any second one. Returns how many are left."""

    def record(case: Case, method: str, run: int) -> dict[str, Any]:
        return {"case": case.name, "method": method, "run": run} | measure(case, method, run)

    results = read_results()
    # A dict, since one run may stand in two tables.
    distinct = {
        (case.name, method, run): (case, method, run)
        for run in range(10)
        for _, cases in tables
        for case in cases
        for method in case.methods
        if len(results[case.name, method]) <= run < case.runs and method in (methods or [method])
    }
    return RESULTS.extend(record, list(distinct.values()), seconds)


def print_table(title: str, cases: list[Case], results: dict) -> None:
    """Means in percent, with their standard errors."""
    methods = cases[0].methods
    rows = [["Data", "Split", "Runs", *methods, "Target"], ["---"] * (len(methods) + 4)]
    means = []
    for case in cases:
        scores = [[100 * each["score"] for each in results[case.name, name]] for name in methods]
        means.append([*(np.mean(each or math.nan) for each in scores), case.target or math.nan])
        cells = [f"{mean:.1f}" for mean in means[-1]]
        if len(scores[0]) > 1:
            cells[0] += f" ± {np.std(scores[0], ddof=1) / len(scores[0]) ** 0.5:.1f}"
        name = case.data + " (ROC AUC)" * (case.metric == "roc-auc")
        rows.append([name, case.split, str(max(map(len, scores))), *cells])
    if len(cases) > 1 and cases[0].data in CITATIONS:
        rows.append(["**Mean**", "", "", *(f"{mean:.1f}" for mean in np.mean(means, axis=0))])
    lines = ("| " + " | ".join(row).replace("nan", "") + " |" for row in rows)
    print(f"\n### {title}\n", *lines, sep="\n")


def print_honesty(results: dict) -> None:
    runs = [each for (_, method), some in results.items() if method == AUTO for each in some]
    print("\n### The estimate (goals: held 80%, width at most 1.5, calibration error under 0.06)\n")
    print(
        "| Runs of auto | Count | Interval held the test score | Mean width ÷ binomial | Widest "
        "| Estimate − test score | Calibration error, 100 labels or more |\n" + "|---" * 7 + "|"
    )
    well_tested = [each for each in runs if each["test_rows"] >= MANY_TEST_ROWS]
    for name, some in (("All", runs), (f"{MANY_TEST_ROWS} test rows or more", well_tested)):
        errors = [each["calibration_error"] for each in some if each["labels"] >= 100]
        if not errors:
            continue
        pairs = [(each["estimate"], each["score"]) for each in some]
        held = np.mean([found["low"] <= true <= found["high"] for found, true in pairs])
        widths = [(found["high"] - found["low"]) / wilson_width(found) for found, _ in pairs]
        bias = np.mean([found["value"] - true for found, true in pairs])
        print(
            f"| {name} | {len(some)} | {held:.0%} | {np.mean(widths):.2f} | {max(widths):.2f} "
            f"| {100 * bias:+.1f} | {np.mean(errors):.3f} |"
        )


def print_times() -> None:
    for case in (Case("Cora", "public"), Case("facebook_pages", "random:449")):
        split = split_of(case, 0)
        if case.data == "Cora":
            # Validation labels would spare it the cross-validation.
            split = replace(split, val=np.zeros_like(split.val))
        graph = load(case.data).with_task(splits=(split,))
        start = time.perf_counter()
        model = hopstack.NodeClassifier(device="cpu").fit(graph)
        fitted = time.perf_counter()
        model.predict_proba(graph)
        print(
            f"{case.data}: fit {fitted - start:.1f} s, predict {time.perf_counter() - fitted:.2f} s"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of: {', '.join(TABLES)}")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no run after this")
    parser.add_argument(
        "--method", action="append", choices=[AUTO, SHARES, UNAIDED, UNSEEN, *BASELINES]
    )
    parser.add_argument("--time", action="store_true", help="measure speed instead of accuracy")
    arguments = parser.parse_args()
    logging.getLogger("hopstack").setLevel(logging.ERROR)
    if arguments.time:
        print_times()
        return
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"there is no table {unknown.pop()!r}")
    tables = [TABLES[name] for name in arguments.tables or TABLES]
    left = run_missing(tables, arguments.seconds, arguments.method)
    results = read_results()
    for title, cases in tables:
        print_table(title, cases, results)
    print_honesty(results)
    print(f"\n{left} runs are left.", file=sys.stderr)


if __name__ == "__main__":
    main()
