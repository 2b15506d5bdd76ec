"""Work on several cores of this machine. NumPy and SciPy release the GIL as they work."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import threadpool_info, threadpool_limits

from hopstack.runtime.parallel.container import cpu_quota

Made = TypeVar("Made")

# Each holds a batch of its own in memory.
_MOST_THREADS = 8


@cache
def thread_count() -> int:
    """As many as NumPy's linear algebra has, which heeds OMP_NUM_THREADS, within the quota."""
    pools = [pool["num_threads"] for pool in threadpool_info()]
    return min(filter(None, [*pools, os.cpu_count(), cpu_quota()]), default=1)


def one_blas_thread() -> AbstractContextManager[Any]:
    """For work with threads of its own, on whose cores BLAS's idle threads would spin."""
    return threadpool_limits(1, "blas") if thread_count() > 1 else nullcontext()


def threaded(function: Callable[[Any], Made], parts: Sequence[Any]) -> Iterator[Made]:
    """`map`, on several threads."""
    threads = min(thread_count(), len(parts), _MOST_THREADS) if len(parts) > 1 else 1
    if threads < 2:
        yield from map(function, parts)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(function, parts)
