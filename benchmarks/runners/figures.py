"""All of `auto`'s accuracy figures in docs/benchmarks.md, without the baselines, in two processes.

    make figures                          run what is missing, and print each part as it ends
    make figures ARGS="--minutes 20"      start no part after that; the next call goes on
    make figures ARGS="leaks insight"     only the parts whose commands have one of these words
    make figures ARGS="--list"            the parts, and about what each costs

What a part printed is kept in benchmarks/results/figures until the code changes. Exits with 1 if
a part fails. One that only misses its target does not count as failed.
"""

import argparse
import math
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

from benchmarks.data.places import BENCHMARKS, RESULTS, ROOT, SOURCE
from benchmarks.tools.cost import ONE_THREAD
from benchmarks.tools.digest import digest

TABLE, AUTO = "table --scores --processes 1", "--method auto"
# Each runner's command, with a rough guess at its CPU minutes. The most telling come first.
PARTS = {
    f"{TABLE} f1-dnf f1-top3 f1-position retail-churn retail-spend bitcoin_otc": 5,
    f"{TABLE} bace bbbp esol chinook acm freebase_films": 5,
    f"{TABLE} us_county us_county-education us_county-unemployment us_county-election": 2,
    f"accuracy other {AUTO}": 7,
    f"{TABLE} imdb_films wiki_chameleon": 7,
    f"accuracy whole {AUTO}": 4,
    f"accuracy public thirty three {AUTO}": 3,
    f"{TABLE} disease_genes titles-50 titles-500 bbbp-whole tox21-whole": 5,
    "leaks olist": 0.3,
    f"accuracy rates {AUTO}": 7,
    "queues tolokers": 7,
    "estimates": 12,
    "leaks planted": 8,
    "leaks honest": 5,
    f"accuracy thorough {AUTO}": 2,
    "insight sets": 1,
    "insight flipped": 0.5,
    "estimates --rare": 0.5,
    f"{TABLE} titles-50-minilm titles-500-minilm": 3,
    "insight suggest": 3,
    "insight second_round": 2,
    "insight explain --on auto": 2,
    "accuracy public --method 'auto, validation labels withheld'": 1,
    "accuracy unseen --method 'auto, test nodes unseen'": 0.3,
    "accuracy rates --method 'auto with class shares'": 7,
    "keys": 0.1,
}


class PartError(Exception):
    """With the end of what it said."""


def code() -> str:
    folders = (BENCHMARKS / name for name in ("data", "baselines", "runners", "tools"))
    return digest(SOURCE / "hopstack", *folders)


def printed(part: str, deadline: float) -> str | None:
    """What the part prints, unless it is too late to start it."""
    before = code()
    if (file := RESULTS / "figures" / f"{digest(part, before)}.md").exists():
        return file.read_text()
    if time.monotonic() >= deadline:
        return None
    runner, *arguments = shlex.split(part)
    command = [sys.executable, "-m", f"benchmarks.runners.{runner}", *arguments]
    ran = subprocess.run(
        command, cwd=ROOT, env=os.environ | ONE_THREAD, capture_output=True, text=True, check=False
    )
    # A missed target has the same status as an exception.
    if ran.returncode not in (0, 1) or "Traceback" in ran.stderr or not ran.stdout:
        raise PartError(ran.stderr[-2000:])
    if code() == before:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(ran.stdout)
    return ran.stdout


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--minutes", type=float, default=math.inf)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--list", action="store_true")
    options = parser.parse_args(arguments)
    parts = [part for part in PARTS if not options.words or {*options.words} & {*part.split()}]
    if options.list:
        print(*(f"{PARTS[part]:4} CPU minutes: {part}" for part in parts), sep="\n")
        return 0
    deadline, left, failed = time.monotonic() + 60 * options.minutes, len(parts), False
    with ThreadPoolExecutor(options.processes) as pool:
        started = {pool.submit(printed, part, deadline): part for part in parts}
        for future in as_completed(started):
            try:
                if text := future.result():
                    print(f"## {started[future]}\n\n{text}", flush=True)
                    left -= 1
            except PartError as error:
                print(f"{started[future]} failed:\n{error}", file=sys.stderr)
                failed = True
    print(f"{left} of {len(parts)} parts are left.", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
