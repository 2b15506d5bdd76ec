"""How much memory there is, and sizes as people write them."""

import math
import re

import psutil

from hopstack.runtime.messages import InputError
from hopstack.runtime.parallel.container import memory_limits

_UNITS = "kmgt"


def parse_memory(memory: int | str) -> int:
    """In bytes.

    >>> [parse_memory(size) for size in ("8G", "1.5 gb", "2MiB", 1000)]
    [8000000000, 1500000000, 2097152, 1000]
    """
    found = re.fullmatch(
        rf"([0-9]*\.?[0-9]+) ?(?:([{_UNITS}])(i?))?(b?)", str(memory).strip().lower()
    )
    # A bare number on the command line is more likely meant as gigabytes than as bytes.
    if found and (found[2] or found[4] or not isinstance(memory, str)):
        power = _UNITS.index(found[2]) + 1 if found[2] else 0
        if 1 <= (size := float(found[1]) * (1024 if found[3] else 1000) ** power) < math.inf:
            return round(size)
    raise InputError(f"The memory budget must be a size such as 8G or 500M, not {memory!r}.")


def size_in_words(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"


def available_memory() -> int:
    """In bytes. A container may be allowed less than its host has free."""
    left = [max(limit - used, 0) for limit, used in memory_limits()]
    return min([psutil.virtual_memory().available, *left])


def total_memory() -> int:
    """The most that this process could have, in bytes."""
    return min([psutil.virtual_memory().total, *(each.limit for each in memory_limits())])
