"""Every job beside the last release and its peers: score, CPU seconds, wall seconds and memory.

    make bench                                       run what is missing, then print the tables
    make bench ARGS="bace --sides now peers"         chosen rows and sides
    make bench ARGS="--scores"                       every draw's score, in two processes
    make bench ARGS="retail-churn --scores --dev"    other seeds and dates, to try a change on
    make bench ARGS="chinook --files"                write a job's files, and print its command

A result is kept in benchmarks/results/table, and is run again when the code or data that made it
changes. Needs Linux. Exits with 1 if a run fails.
"""

import argparse
import logging
import math
import os
import shlex
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from subprocess import CalledProcessError

from benchmarks.data.places import TABLES
from benchmarks.data.problem import Draw, Problem
from benchmarks.runners.table import markdown
from benchmarks.runners.table.jobs import JOBS, SCORED, TIMED
from benchmarks.runners.table.runs import CodeChangedError, Run, posed
from benchmarks.runners.table.sides import Command, Peer, Python, Side, fit_flags
from benchmarks.tools.cost import ONE_THREAD

SIDES, FACES = ("now", "release", "peers"), ("command", "python")


def parsed(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"The rows: {', '.join(JOBS)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW")
    add("--sides", nargs="+", choices=SIDES, help="by default all, or with --scores only now")
    add("--faces", nargs="+", choices=FACES, help="by default both, or with --scores only python")
    add("--scores", action="store_true", help="all of a job's draws, on one thread each")
    add("--processes", type=int, default=2, help="how many run at once with --scores")
    add("--draws", type=int, help="this many of each job")
    add("--dev", action="store_true", help="other seeds and dates than those that are reported")
    add("--seconds", type=float, default=math.inf, help="start no run after this; 0 only prints")
    add("--files", action="store_true", help="write the rows' files, and print their commands")
    options = parser.parse_args(arguments)
    if unknown := [row for row in options.rows if row not in JOBS]:
        parser.error(f"there is no row {unknown[0]!r}. The rows are {', '.join(JOBS)}")
    return options


def planned(options: argparse.Namespace) -> Iterator[Run]:
    """The command comes before Python, and the sides of a draw take turns."""
    wanted = options.sides or (["now"] if options.scores else SIDES)
    versions = [name for name in ("now", "release") if name in wanted]
    faces = options.faces or (["python"] if options.scores else FACES)
    for face in faces:
        kind = Command if face == "command" else Python
        for name in options.rows or (SCORED if options.scores else TIMED):
            job = JOBS[name]
            sides: list[Side] = [kind(each) for each in versions if job.released or each == "now"]
            if "peers" in wanted and face == faces[0]:
                sides += map(Peer, job.peers + job.untimed_peers * options.scores)
            draws = job.draws if options.scores else job.timed_draws if face == "command" else 1
            for number in range(options.draws or draws):
                draw = Draw(number, options.dev)
                yield from (Run(name, draw, side, not options.scores) for side in sides)


def measure(runs: list[Run], processes: int, seconds: float) -> bool:
    """Whether none failed."""
    deadline = time.monotonic() + seconds

    def attempt(run: Run) -> bool:
        if time.monotonic() >= deadline:
            return True
        try:
            found = run.measure()
        except CalledProcessError as error:
            print(f"{run} failed:\n{error.stderr[-2000:]}", file=sys.stderr)
            return False
        scores = "".join(f"{name} {value:.4f}, " for name, value in found["scores"].items())
        print(f"{run}: {scores}{found['fit']['cpu']:.1f} CPU seconds", file=sys.stderr)
        return True

    for side in dict.fromkeys(run.side for run in runs if seconds):
        side.prepare()
    with ThreadPoolExecutor(processes) as pool:
        return all([*pool.map(attempt, runs)])


def main(arguments: list[str] | None = None) -> int | str:
    options = parsed(arguments)
    if not TABLES.is_dir():
        return f"There is no {TABLES}. Set HOPSTACK_DATA as benchmarks/README.md says."
    logging.getLogger("hopstack").setLevel(logging.ERROR)
    if options.files:
        for name in options.rows or TIMED:
            problem = Problem.load(posed(name, Draw(0, options.dev)))
            flags = fit_flags(problem, JOBS[name].metrics[0])
            print(shlex.join(["hopstack", "fit", *flags, "--out", name]))
        return 0
    if options.scores:
        os.environ.update(ONE_THREAD)
    runs = list(planned(options))
    missing = [run for run in runs if not run.result()]
    try:
        went_well = measure(missing, options.processes if options.scores else 1, options.seconds)
    except CodeChangedError as error:
        return f"{error} Run this again."
    tables = markdown.scores_table if options.scores else markdown.costs_tables
    print(*tables(markdown.gathered(runs)), sep="\n")
    if left := sum(not run.result() for run in runs):
        print(f"{left} of {len(runs)} runs are left.", file=sys.stderr)
    return int(not went_well)


if __name__ == "__main__":
    sys.exit(main())
