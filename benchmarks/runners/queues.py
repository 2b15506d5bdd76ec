"""The precision that a queue delivers on tolokers' ten splits.

    python -m benchmarks.runners.queues tolokers

Exits with 1 if a target is missed.
"""

import numpy as np

import hopstack
from benchmarks.tools.results_file import Record, run_job

PRECISIONS, SPLITS, PRECISION_WITHIN = (0.5, 0.6, 0.7, 0.8), 10, 0.05


def measure(split: int, seed: int) -> Record:
    """One fit serves every precision, since a queue is a decision on its probabilities."""
    graph = hopstack.load_dataset("tolokers")
    graph = graph.with_task(splits=(graph.splits[split],))
    model = hopstack.NodeClassifier(positive=1, flag_top=1, random_state=seed).fit(graph)
    found = {}
    for precision in PRECISIONS:
        queue = model.set_params(flag_top=None, flag_precision=precision).queue_outlook(graph)
        found[str(precision)] = queue["test"] | {"expected": queue["precision"]}
    return {"run": [split, seed], "found": found}


def report(records: list[Record]) -> bool:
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


if __name__ == "__main__":
    run_job(__file__, __doc__, {"tolokers": (measure, report, range(SPLITS), 1)})
