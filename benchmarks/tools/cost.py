"""What a command costs: CPU seconds, wall seconds and peak memory.

On Linux a process's peak starts from its parent's. So this file is also a small program that stands
between a runner and the command, and imports nothing heavy.
"""

import json
import resource
import subprocess
import sys
import time

Cost = dict[str, float]
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")


def cost_of(command: list[str], environment: dict[str, str]) -> Cost:
    """Raises `CalledProcessError`, with what the command said, if that fails."""
    between = [sys.executable, "-I", "-S", __file__, *command]
    ran = subprocess.run(between, env=environment, capture_output=True, text=True, check=True)
    return json.loads(ran.stdout)


def usage(who: int = resource.RUSAGE_SELF) -> Cost:
    used = resource.getrusage(who)
    cpu, gigabytes = used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e9
    return {"cpu": cpu, "wall": time.perf_counter(), "peak": gigabytes}


def since(start: Cost, who: int = resource.RUSAGE_SELF) -> Cost:
    now = usage(who)
    return now | {clock: now[clock] - start[clock] for clock in ("cpu", "wall")}


if __name__ == "__main__":
    before = usage(resource.RUSAGE_CHILDREN)
    status = subprocess.run(sys.argv[1:], stdout=sys.stderr, check=False).returncode
    print(json.dumps(since(before, resource.RUSAGE_CHILDREN)))
    sys.exit(status)
