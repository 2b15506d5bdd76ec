"""Locks between runs. The system lifts a killed run's, so a lock also shows that its run is alive.

A process id would not: in another container, or on another machine, it names another process.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[bool | None]:
    """Yield whether the lock was got, or `None` on a disk that cannot lock. It leaves no file."""
    from filelock import FileLock, Timeout

    lock, got = FileLock(path, timeout=-1 if wait else 0), None
    try:
        lock.acquire()
        got = True
    except Timeout:
        got = False
    except OSError:  # Some network disks cannot lock, and results are still wanted there.
        pass
    try:
        yield got
    finally:
        if got is not False:
            # While it is held: a run that was waiting for this file then makes a new one.
            with suppress(OSError):
                path.unlink()
        lock.release()
