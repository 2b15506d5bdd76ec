"""Whether the first driver is the planted cause, and what the drivers add to a fit's time.

python -m benchmarks.runners.drivers planted    20 databases and logs, with one cause each
python -m benchmarks.runners.drivers develop    the same on other seeds, for trying changes
python -m benchmarks.runners.drivers time       the CPU time of `fit` and of its drivers
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import hopstack
from benchmarks.data.planted import CAUSES, Cause, planted
from benchmarks.data.problem import DEVELOPMENT_SEED, Draw
from benchmarks.runners.table.jobs import JOBS
from benchmarks.tools.results_file import Record, run_job

FEWEST_FOUND, MOST_ADDED = 19, 0.1
TIMED = ("retail-churn", "f1-dnf", "cora", "bace", "chinook", "us_county", "proteins")
TIMED += ("titles-500", "disease_genes", "shop-200k", "payments-300k", "blocks-200k")
# Runs the command, and prints the CPU seconds of the drivers and of all of it.
TIMER = """
import time
from hopstack.cli import main
from hopstack.pipeline.explaining import Explainer
def timed(self, with_drivers=Explainer.with_drivers):
    start, found = time.process_time(), with_drivers(self)
    print(time.process_time() - start)
    return found
Explainer.with_drivers = timed
try:
    main()
finally:
    print(time.process_time())
"""


def is_cause(driver: Record, cause: Cause) -> bool:
    """A category has no direction, so its level has to be at the right end of the plot."""
    if (driver["table"], driver["column"]) != (cause.table, cause.column):
        return False
    if cause.level and isinstance(driver["curve"][0][0], str):
        return driver["curve"][0 if cause.sign > 0 else -1][0] == cause.level
    # The number of a customer's dates with an order is a near-copy of that of its orders.
    aggregate = {"distinct dates": "count"}.get(driver["aggregate"], driver["aggregate"])
    same = aggregate == cause.aggregate and (not cause.level or cause.level in driver["name"])
    return same and driver["direction"] == ("up" if cause.sign > 0 else "down")


def measure_planted(first_seed: int, number: int, run: int) -> Record:
    cause = CAUSES[number]
    with tempfile.TemporaryDirectory() as folder:
        graph = hopstack.read_graph(**planted(cause, Path(folder), first_seed + number))
        model = hopstack.NodeRegressor if cause.numeric else hopstack.NodeClassifier
        first = model(random_state=run).fit(graph).drivers_[0]
    return {"run": [number, run], "first": first, "found": is_cause(first, cause)}


def report_planted(records: list[Record]) -> bool:
    for each in records:
        cause, first = CAUSES[each["run"][0]], each["first"]
        what = " ".join(filter(None, (cause.aggregate, cause.table, cause.column, cause.level)))
        found = f"{first['name']}, {first['direction']}, {first['importance']:.0%}"
        print(f"{cause.form:15}{what:32}{cause.sign:+}  {found}{'  MISSED' * (not each['found'])}")
    count = sum(each["found"] for each in records)
    print(f"The first driver is the cause in {count} of {len(records)}.")
    return count >= FEWEST_FOUND


def measure_time(name: str, run: int) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        problem, _ = JOBS[name].pose(Path(folder), Draw(run))
        command = [sys.executable, "-c", TIMER, "fit", *problem.flags, "--out", f"{folder}/out"]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    drivers, whole = float(lines.split()[0]), float(lines.split()[-1])
    return {"run": [name, run], "drivers": drivers, "rest": whole - drivers}


def report_time(records: list[Record]) -> bool:
    for each in records:
        seconds = f"{each['drivers']:.2f} s on top of {each['rest']:.1f} s"
        print(f"{each['run'][0]:15}{seconds}: {each['drivers'] / each['rest']:.1%}")
    return all(each["drivers"] <= MOST_ADDED * each["rest"] for each in records)


if __name__ == "__main__":
    numbers = range(len(CAUSES))
    jobs = {
        "planted": (partial(measure_planted, 0), report_planted, numbers, 1),
        "develop": (partial(measure_planted, DEVELOPMENT_SEED), report_planted, numbers, 1),
        "time": (measure_time, report_time, TIMED, 1),
    }
    run_job(__file__, __doc__, jobs)
