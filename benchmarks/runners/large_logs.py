"""Churn on a generated log of 100 million events and 2 million customers, with `--memory 4G`.

    python -m benchmarks.runners.large_logs size     a tenth of it and the whole: time and memory
    python -m benchmarks.runners.large_logs tenth    only the tenth, also from CSV and a database
    python -m benchmarks.runners.large_logs equal    the tenth in parts, and whole in memory
    unshare --net python tests/namespace.py python -m benchmarks.runners.large_logs ray

Each fit prints the seconds of each stage, from which docs/scaling.md makes its calculation.
The logs are kept in benchmarks/results/, where the whole takes 1.2 GB. A stopped job goes on where
it was. Exits with 1 if a target is missed.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import hopstack
from benchmarks.data.places import RESULTS
from benchmarks.runners.cluster import FLOAT32_ROUNDING, compared, measure
from benchmarks.tools.results_file import Record, run_job

WHOLE, TENTH, EVENTS_OF_A_CUSTOMER = 100_000_000, 10_000_000, 50
MOST_GB, MOST_SECONDS, MOST_RATIO = 4.5, 15 * 60, 12
CHURN = {"outcome": "count(*) = 0", "horizon": "30d", "time": "date"}
_DAYS, _ROWS_IN_A_FILE, _PRODUCTS = 730, 1_000_000, 20_000


def log_of(events: int, form: str, seed: int) -> dict[str, object]:
    """The options that name it. Customers come, buy at a pace of their own, and leave."""
    folder = RESULTS / f"log-{events}-{form}-{seed}"
    if not folder.exists():
        shutil.rmtree(unfinished := folder.with_suffix(".unfinished"), ignore_errors=True)
        _write(unfinished, events, form, seed)
        unfinished.rename(folder)
    if form == "database":
        return {"database": folder, "nodes": "customers", "events": "lines"}
    return {"events": folder / "orders", "id": "customer_id"}


def _write(folder: Path, events: int, form: str, seed: int) -> None:
    random, count = np.random.default_rng(seed), events // EVENTS_OF_A_CUSTOMER
    pace, comes = random.gamma(3, size=count), random.uniform(-_DAYS, _DAYS - 30, count)
    leaves = np.maximum(comes, 0) + 30 + random.exponential(500, count)
    prices = random.lognormal(2.5, size=_PRODUCTS).round(2)
    files = max(events // _ROWS_IN_A_FILE, 50)
    rows, days = events // files, _DAYS / files

    def write(name: str, frame: pl.DataFrame) -> None:
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        suffix = "csv" if form == "csv" else "parquet"
        getattr(frame, f"write_{suffix}")(f"{path}.{suffix}")

    for file in range(files):
        weights = pace * ((comes < file * days + 1) & (file * days < leaves))
        seconds = np.sort(random.uniform(file, file + 1, rows) * days * 86_400).astype(int)
        products = (random.random(rows) ** 2 * _PRODUCTS).astype(int)
        log = pl.DataFrame(
            {
                "customer_id": random.choice(count, rows, p=weights / weights.sum()),
                "date": np.datetime64("2024-01-01", "ms") + 1000 * seconds,
                "product_id": products,
                "quantity": random.geometric(0.5, rows),
                "price": prices[products],
            }
        )
        if form == "database":  # Four lines make an order, and reach their customer only by it.
            log = log.with_columns(order_id=(file * rows + np.arange(rows)) // 4)
            write(f"lines/{file}", log.select("order_id", "product_id", "quantity"))
            log = log.select("order_id", "customer_id", "date").gather_every(4)
        write(f"orders/{file}", log)
    if form == "database":
        write("customers", pl.DataFrame({"customer_id": range(count), "joined": comes // 365}))
        write("products", pl.DataFrame({"product_id": range(_PRODUCTS), "price": prices}))


def flags_of(events: int, form: str = "parquet", seed: int = 0) -> list[object]:
    options = log_of(events, form, seed) | CHURN | {"memory": "4G"}
    return [each for name, value in options.items() for each in (f"--{name}", value)]


def fitted(subject: str, seed: int) -> Record:
    events, form = subject.split()
    found = measure(subject, flags_of(int(events), form, seed))
    return {"run": [subject, seed], **vars(found), "answers": len(found.answers)}


def report_sizes(records: list[Record]) -> bool:
    for each in records:
        text = "{run[0]}: {seconds:.0f} s, {peak:.2f} GB, {disk:.2f} GB of disk, {answers:,} rows"
        print(text.format(**each))
    seconds = {each["run"][0]: each["seconds"] for each in records}
    ratio = seconds.get(f"{WHOLE} parquet", 0) / seconds.get(f"{TENTH} parquet", np.inf)
    if ratio:
        print(f"The whole takes {ratio:.1f} times as long as the tenth.")
    within = (each["peak"] < MOST_GB and each["seconds"] <= MOST_SECONDS for each in records)
    return all(within) and ratio <= MOST_RATIO


def equal(form: str, seed: int) -> Record:
    """Python reads it whole where the budget allows, and then scores it all at once."""
    files = log_of(TENTH, form, seed)
    in_parts = measure("In parts", flags_of(TENTH, form, seed)).answers
    graph = hopstack.read_graph(**files, **CHURN, memory="20G")
    assert graph.parts is None
    with tempfile.TemporaryDirectory() as folder:
        model = hopstack.NodeClassifier(memory="20G").fit(graph)
        model.write_predictions(graph, path := Path(folder, "whole.csv"))
        whole = pl.read_csv(path)
    same = whole["id", "time", "prediction"].equals(in_parts["id", "time", "prediction"])
    gap = (whole["p_true"] - in_parts["p_true"]).abs().max() if same else np.inf
    return {"run": [form, seed], "gap": gap, "answers": len(whole)}


def report_equal(records: list[Record]) -> bool:
    for each in records:
        print("{run[0]}: {answers:,} probabilities differ by at most {gap:.1e}".format(**each))
    return all(each["gap"] <= FLOAT32_ROUNDING for each in records)


def on_ray(form: str, seed: int) -> Record:
    return {"run": [form, seed], "met": compared(flags_of(TENTH, form, seed))}


def report_ray(records: list[Record]) -> bool:
    for each in records:
        print(*(f"{name}: {'met' if met else 'missed'}." for name, met in each["met"].items()))
    return all(all(each["met"].values()) for each in records)


JOBS = {
    "size": (fitted, report_sizes, [f"{TENTH} parquet", f"{WHOLE} parquet"], 1),
    "tenth": (fitted, report_sizes, [f"{TENTH} {k}" for k in ("parquet", "csv", "database")], 1),
    "equal": (equal, report_equal, ["parquet"], 1),
    "ray": (on_ray, report_ray, ["parquet"], 1),
}

if __name__ == "__main__":
    run_job(__file__, __doc__, JOBS)
