"""The limits that Linux's control groups put on this process: a container's, or a batch job's."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_MEMBERSHIP, _MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For versions 2 and 1: the file with the limit, and the prefix in memory.stat that counts children.
_MEMORY_FILES = {"memory.max": "", "memory.limit_in_bytes": "total_"}
# The rest is pages of files, mapped ones too, which the kernel drops when it needs the memory.
_HELD = ("active_anon", "inactive_anon", "unevictable")
# For versions 2 and 1: the files that hold the time allowed, and then the period.
_QUOTA_FILES = (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])


class MemoryLimit(NamedTuple):
    """In bytes. `used` is by all the group's processes."""

    limit: int
    used: int


def memory_limits() -> Iterator[MemoryLimit]:
    for group in _groups("memory"):
        for name, prefix in _MEMORY_FILES.items():
            with suppress(OSError, ValueError):  # "max" says that there is no limit.
                limit = int((group / name).read_text())
                counts = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                yield MemoryLimit(limit, sum(int(counts.get(prefix + key, 0)) for key in _HELD))


def cpu_quota() -> int | None:
    """How many cores' worth of time this process may use, if that is limited."""
    quotas = []
    for group in _groups("cpu"):
        for names in _QUOTA_FILES:
            with suppress(OSError, ValueError):  # "max" and -1 say that there is no limit.
                text = " ".join((group / name).read_text() for name in names)
                allowed, period = map(int, text.split())
                quotas += [math.ceil(allowed / period)] if allowed > 0 else []
    return min(quotas, default=None)


def _groups(controller: str) -> Iterator[Path]:
    """Our own group and all above it. A container may see its own as the topmost."""
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                top, own = _MOUNT / (controllers and controller), Path(path.lstrip("/"))
                yield from (top / each for each in (own, *own.parents))
