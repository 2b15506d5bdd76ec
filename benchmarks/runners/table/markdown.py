"""The tables of docs/benchmarks.md. A figure appears only when all of its draws are current."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from benchmarks.runners.table.jobs import HEADLINE, JOBS
from benchmarks.runners.table.runs import Run
from benchmarks.runners.table.sides import RELEASE

Results = list[dict[str, Any]]
# For each job and face, each side's results.
Rows = dict[tuple[str, str], dict[str, Results]]

MISSING = "–"
# Each metric's name, and the factor and decimals that it is shown with.
SHOWN = {
    "accuracy": ("Accuracy", 100, 1),
    "roc-auc": ("ROC AUC", 100, 1),
    "pr-auc": ("PR AUC", 100, 2),
    "hits@100": ("Hits@100", 100, 1),
    "recall@10": ("Recall@10", 100, 1),
    "recall@20": ("Recall@20", 100, 1),
    "ndcg@20": ("NDCG@20", 100, 1),
    "map@10": ("MAP@10", 100, 1),
    "r2": ("R²", 1, 3),
    "mae": ("MAE", 1, 2),
    "rmse": ("RMSE", 1, 3),
}
COSTS = {"cpu": ("CPU seconds", 1), "wall": ("Wall seconds", 1), "peak": ("Peak memory, GB", 2)}
CLOCKS = ("cpu", "wall")


def gathered(runs: Iterable[Run]) -> Rows:
    rows: Rows = defaultdict(lambda: defaultdict(list))
    for run in runs:
        rows[run.job, run.side.face][run.side.name].append(run.result())
    return {
        row: {side: results if all(results) else [] for side, results in sides.items()}
        for row, sides in rows.items()
    }


def costs_tables(rows: Rows) -> Iterator[str]:
    yield f"A cell reads: now / release {RELEASE} / the peers, of those that were asked for.\n"
    order = sorted(rows, key=lambda row: [*JOBS].index(row[0]))
    costs = [*(name for name, _ in COSTS.values()), "Speed-up (CPU; wall)"]
    fits = (
        [*row, _peers(rows[row]), *_scores(row[0], rows[row]), *_costs(rows[row], "fit")]
        for row in order
    )
    yield from _table(["`fit`", "Through", "Peers", "Metric", "Score", *costs], fits)
    predictions = ([*row, *_costs(rows[row], "predict")] for row in order)
    yield from _table(["`predict`", "Through", *costs], predictions)
    yield mean_speed_up(rows)


def mean_speed_up(rows: Rows) -> str:
    found = [_speed_ups(rows.get((job, "command"), {}), "fit") for job in HEADLINE]
    if not all(found):
        return f"The mean speed-up lacks {found.count([])} of its {len(HEADLINE)} jobs."
    cpu, wall = map(statistics.geometric_mean, zip(*found, strict=True))
    return (
        f"Over the first {len(HEADLINE)} jobs, the whole of `hopstack fit` is **{cpu:.2f}×** as "
        f"fast as the release in CPU time, and **{wall:.2f}×** in wall time (geometric means)."
    )


def scores_table(rows: Rows) -> Iterator[str]:
    header = ["Job", "Side", "Runs", "Metric", "Score", "Estimate", "Its 90% interval", "Held"]
    header += ["90% intervals cover", "Rows unanswered", "CPU seconds"]
    lines = (
        [job, side, str(len(results)), *_scores(job, {side: results}), *_claims(job, results)]
        for job in dict.fromkeys(job for job, _ in rows)
        for (name, _), sides in rows.items()
        for side, results in sides.items()
        if name == job and results
    )
    yield from _table(header, lines)


def _table(header: list[str], rows: Iterable[list[str]]) -> Iterator[str]:
    yield f"| {' | '.join(header)} |\n{'|---' * len(header)}|"
    yield from (f"| {' | '.join(row)} |" for row in rows)
    yield ""


def _peers(sides: dict[str, Results]) -> str:
    return " / ".join(f"`{name}`" for name in sides if name not in ("now", "release"))


def _shown(metric: str, value: float) -> str:
    _, factor, decimals = SHOWN[metric]
    return f"{factor * value:.{decimals}f}"


def _scores(job: str, sides: dict[str, Results]) -> list[str]:
    def cell(metric: str, results: Results) -> str:
        if not (values := [each["scores"][metric] for each in results if each["scores"]]):
            return MISSING
        mean = _shown(metric, statistics.mean(values))
        if len(values) == 1:
            return mean
        return f"{mean} ± {_shown(metric, statistics.stdev(values) / len(values) ** 0.5)}"

    metrics = JOBS[job].metrics
    cells = (" / ".join(cell(metric, results) for results in sides.values()) for metric in metrics)
    return ["; ".join(SHOWN[metric][0] for metric in metrics), "; ".join(cells)]


def _claims(job: str, results: Results) -> list[str]:
    """What the fits said of themselves, how far it was true, and what they cost."""
    metric, cells = JOBS[job].metrics[0], ["", "", "", ""]
    estimates = [each.get("estimate") for each in results]
    # That of links is of lists, and so says nothing of given pairs.
    if all(estimates) and ("top" not in estimates[0] or metric.startswith("recall")):
        value, low, high = (
            _shown(metric, statistics.mean(each[key] for each in estimates))
            for key in ("value", "low", "high")
        )
        cells[:2] = value, f"{low} to {high}"
        pairs = zip(estimates, (each["scores"] for each in results), strict=True)
        if held := [said["low"] <= true[metric] <= said["high"] for said, true in pairs if true]:
            cells[2] = f"{sum(held)} of {len(held)}"
    if "covered" in results[0]["scores"]:
        cells[3] = f"{statistics.mean(each['scores']['covered'] for each in results):.1%}"
    return [*cells, str(results[0]["unanswered"] or ""), f"{_cost(results, 'fit', 'cpu'):.1f}"]


def _cost(results: Results, stage: str, kind: str) -> float:
    return statistics.mean(each[stage][kind] for each in results)


def _speed_ups(sides: dict[str, Results], stage: str) -> list[float]:
    now, release = sides.get("now"), sides.get("release")
    if not now or not release:
        return []
    return [_cost(release, stage, clock) / _cost(now, stage, clock) for clock in CLOCKS]


def _costs(sides: dict[str, Results], stage: str) -> list[str]:
    def cell(results: Results, kind: str) -> str:
        if not results:
            return MISSING
        cost = _cost(results, stage, kind)
        return f"{cost:.{2 if cost < 1 else COSTS[kind][1]}f}"

    cells = [" / ".join(cell(results, kind) for results in sides.values()) for kind in COSTS]
    return [*cells, "; ".join(f"{each:.1f}×" for each in _speed_ups(sides, stage))]
