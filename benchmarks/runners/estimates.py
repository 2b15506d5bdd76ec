"""Whether the estimate holds, however the labels were gathered.

    python -m benchmarks.runners.estimates          run whatever is missing, then print the tables
    python -m benchmarks.runners.estimates --rare   a class of 3%: its mean probability

The truth is the accuracy on every node without a label. Exits with 1 if a target is missed.
"""

import argparse
import logging
import math
import sys
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

import hopstack
from benchmarks.data.gathering import WAYS
from benchmarks.data.real_graphs import load
from benchmarks.tools.results_file import Record, ResultsFile

GRAPHS = ("Cora", "CiteSeer", "PubMed", "facebook_pages", "email_eu_core", "airports_usa")
DRAWS, MOST_LABELS, LABELLED_SHARE = 10, 300, 0.2
# Earlier draws served to set the constants of the interval.
FIRST_DRAW = 10
RARE_SHARE, RARE_LABELS = 0.03, 1000
BIAS, HELD, HELD_AT_RANDOM, COVERED, WIDTH, WIDTH_AT_RANDOM = 0.03, 0.8, 0.87, 0.85, 0.22, 1.5


def gathered(name: str, way: str, seed: int) -> tuple[hopstack.Graph, np.ndarray]:
    """The graph with only the gathered labels, and which nodes are left to predict."""
    graph = load(name)
    count = min(MOST_LABELS, int(LABELLED_SHARE * graph.num_nodes))
    rows = WAYS[way](graph.adjacency, count, np.random.default_rng(seed))
    known = np.bincount(rows, minlength=graph.num_nodes) > 0
    labels = replace(graph.labels, known=known & graph.labels.known)
    return graph.with_task(labels=labels, splits=()), ~known & graph.labels.known


def measure(model: str, name: str, way: str, seed: int) -> Record:
    graph, rest = gathered(name, way, seed)
    fitted = hopstack.NodeClassifier(model, cross_validate=True, random_state=seed).fit(graph)
    truth = graph.labels.classes[graph.labels.values][rest]
    sets, is_true = fitted.predict_sets(graph)[rest], truth[:, None] == fitted.classes_
    return {
        "run": [name, way, seed],
        "estimate": fitted.estimate_,
        "truth": float(np.mean(fitted.predict(graph)[rest] == truth)),
        "covered": float((sets & is_true).any(axis=1).mean()),
    }


def figures(records: list[Record]) -> dict[str, float]:
    value, low, high = (
        np.array([each["estimate"][key] for each in records]) for key in ("value", "low", "high")
    )
    truth = np.array([each["truth"] for each in records])
    return {
        "truth": truth.mean(),
        "bias": np.mean(value - truth),
        "error": np.abs(value - truth).mean(),
        "held": np.mean((low <= truth) & (truth <= high)),
        "width": np.mean(high - low),
        "binomials": np.mean((high - low) / [wilson_width(each["estimate"]) for each in records]),
        "covered": np.mean([each["covered"] for each in records]),
    }


def wilson_width(estimate: dict[str, Any]) -> float:
    """Of the plain 90% binomial interval on as many labels as were held out."""
    share, shrink = estimate["value"], 1.645**2 / estimate["labels"]
    return 2 * math.sqrt(shrink * share * (1 - share) + shrink**2 / 4) / (1 + shrink)


def meets_targets(way: str, found: dict[str, float]) -> bool:
    if way == "at random":
        useful = found["held"] >= HELD_AT_RANDOM and found["binomials"] <= WIDTH_AT_RANDOM
    else:
        useful = found["held"] >= HELD and found["width"] < WIDTH
    return useful and abs(found["bias"]) <= BIAS and found["covered"] >= COVERED


def print_table(parts: dict[str, list[Record]]) -> None:
    print("\n| | Runs | Accuracy | Bias | Mean error | Interval held | Width | × binomial | Sets |")
    print("|---" * 9 + "|")
    for name, records in parts.items():
        if records:
            found = figures(records)
            print(
                f"| {name} | {len(records)} | {100 * found['truth']:.1f} "
                f"| {100 * found['bias']:+.1f} | {100 * found['error']:.1f} | {found['held']:.0%} "
                f"| {100 * found['width']:.1f} | {found['binomials']:.2f} "
                f"| {found['covered']:.1%} |"
            )


def rare_class(model: str) -> bool:
    """Cora's or CiteSeer's first class is thinned to 3%, and sought by macro-F1."""
    ratios = []
    for name, seed in product(("Cora", "CiteSeer"), range(5)):
        graph, random = load(name), np.random.default_rng(seed)
        rare = graph.labels.values == 0
        count = round(RARE_SHARE / (1 - RARE_SHARE) * np.sum(~rare))
        kept = np.union1d(np.flatnonzero(~rare), random.choice(np.flatnonzero(rare), count, False))
        graph, rare = graph.subgraph(kept).with_task(splits=()), rare[kept]
        known = random.permutation(len(kept)) < RARE_LABELS
        fitted = hopstack.NodeClassifier(model, metric="macro-f1", cross_validate=True)
        fitted.fit(graph, np.where(known, rare, np.nan))
        ratios.append(fitted.predict_proba(graph)[~known, 1].mean() / rare.mean())
    print(
        f"{model}: the mean probability is {np.mean(ratios):.2f} times the true share "
        f"({min(ratios):.2f} to {max(ratios):.2f} over {len(ratios)} runs)."
    )
    return abs(np.mean(ratios) - 1) <= 0.25


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no run after this")
    parser.add_argument("--model", default="auto")
    parser.add_argument("--draws", type=int, default=DRAWS)
    parser.add_argument("--rare", action="store_true")
    arguments = parser.parse_args()
    logging.getLogger("hopstack").setLevel(logging.ERROR)
    if arguments.rare:
        sys.exit(not rare_class(arguments.model))
    results = ResultsFile(__file__, arguments.model)
    done = [tuple(record["run"]) for record in results.records()]
    seeds = range(FIRST_DRAW, FIRST_DRAW + arguments.draws)
    runs = [(name, way, seed) for seed in seeds for name in GRAPHS for way in WAYS]
    missing = [run for run in runs if run not in done]
    left = results.extend(partial(measure, arguments.model), missing, arguments.seconds)

    records = results.records()
    by_way = {way: [each for each in records if each["run"][1] == way] for way in WAYS}
    print_table(by_way)
    print_table(
        {
            f"{name}, {way}": [each for each in by_way[way] if each["run"][0] == name]
            for way, name in product(WAYS, GRAPHS)
        }
    )
    print(f"\n{left} runs are left.", file=sys.stderr)
    sys.exit(not all(some and meets_targets(way, figures(some)) for way, some in by_way.items()))


if __name__ == "__main__":
    main()
