"""The work folder: arrays in memory-mapped files, named by the content that they were made from."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from scipy import sparse

from hopstack.messages import InputError, note
from hopstack.parallel.workers import HERE, Workers
from hopstack.progress import Callback, no_progress
from hopstack.store.cache import cache_folder
from hopstack.store.digest import digest
from hopstack.store.rows import MANY_ROWS, Matrix, Rows, Tall, batches, row_cells, spans
from hopstack.store.store import Store

# Each user of a shared disk has a folder of their own.
NAME = "hopstack-work" + ("" if sys.platform == "win32" else f"-{os.getuid()}")
_UNFINISHED = "hopstack-unfinished-"
_BLOCK = re.compile(r"[0-9a-f]{32}\.npy")


class WorkFolder(Store):
    """Blocks have names, and outlive a kill. Scratch arrays vanish with their last reference."""

    mapped, float_type = True, np.float32

    def __init__(
        self, path: Path, workers: Workers = HERE, progress: Callback = no_progress
    ) -> None:
        super().__init__(workers, progress)
        self.path = path

    def rowwise(self, function: Callable[..., Matrix], *parts: Tall) -> Tall:
        return Rows(function, *parts)

    def total(self, function: Callable[..., Any], *parts: Tall) -> Any:
        each = spans(parts[0].shape[0], row_cells(parts))
        return sum(function(*(part[rows] for part in parts)) for rows in each)

    def stored(self, matrix: Tall) -> Matrix:
        return self.stacked(batches(matrix))

    def block(self, make: Callable[[], Tall], *made_from: Any) -> np.ndarray:
        found = self.find(name := digest(*made_from))
        return self.keep(name, batches(make())) if found is None else found

    def spans(self, count: int, width: int) -> Iterable[slice]:
        return spans(count, width)

    def sample(self, rows: np.ndarray) -> np.ndarray:
        if len(rows) <= MANY_ROWS:
            return rows
        return np.sort(np.random.default_rng(0).choice(rows, MANY_ROWS, replace=False))

    def owned(self, array: np.ndarray) -> np.ndarray:
        return np.require(array, requirements="O")

    def within_reach(self, workers: Workers) -> Workers:
        return HERE

    def blocks(self) -> list[Path]:
        return [file for file in self.path.iterdir() if _BLOCK.fullmatch(file.name)]

    def require(self, size: int) -> None:
        """Refuse work that needs more disk than is free. Blocks that are there already count."""
        free = shutil.disk_usage(self.path).free
        if size > free + sum(file.stat().st_size for file in self.blocks()):
            raise InputError(
                f"This work needs about {size / 1e9:,.1f} GB of disk in {self.path}, but "
                f"{free / 1e9:,.1f} GB is free. Make room, or name another disk with "
                "--work-folder."
            )

    def find(self, name: str) -> np.ndarray | None:
        """The block whose name is this digest, read-only, unless it is missing or cut short."""
        with self._writing(), suppress(FileNotFoundError, EOFError, ValueError):
            return np.asarray(np.load(self.path / f"{name}.npy", mmap_mode="r"))
        return None

    def keep(self, name: str, parts: Iterable[np.ndarray]) -> np.ndarray:
        """Write a block from batches of its rows. It gets its name only once it is whole."""
        with self._writing():
            descriptor, unfinished = tempfile.mkstemp(prefix=_UNFINISHED, dir=self.path)
            with os.fdopen(descriptor, "wb") as file:
                ArrayFile(file).write(parts)
                file.flush()
                os.fsync(descriptor)
            whole = Path(unfinished).replace(self.path / f"{name}.npy")
            return np.asarray(np.load(whole, mmap_mode="r"))

    def stacked(self, parts: Iterable[Matrix]) -> Matrix:
        """Batches of rows, all dense or all sparse, as one scratch matrix."""
        with self._writing(), ExitStack() as files:
            values, columns = (
                ArrayFile(files.enter_context(tempfile.TemporaryFile(dir=self.path))) for _ in "ab"
            )
            lengths = []
            for part in parts:
                values.write([part if isinstance(part, np.ndarray) else part.data])
                if not isinstance(part, np.ndarray):
                    columns.write([part.indices.astype(np.int32, copy=False)])
                    lengths.append(np.diff(part.indptr))
            if not lengths:
                return values.mapped()
            data, indices = values.mapped(), columns.mapped()
        offsets = np.concatenate([[0], *lengths]).cumsum()
        # SciPy wants one type for both, and would widen the indices in memory.
        if offsets[-1] <= np.iinfo(np.int32).max:
            offsets = offsets.astype(np.int32)
        else:
            indices = self.stored(Rows(np.int64, indices[:, None]))[:, 0]
        return sparse.csr_array((data, indices, offsets), shape=(len(offsets) - 1, part.shape[1]))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise _unwritable(self.path, error) from error


class ArrayFile:
    """Writes a .npy file in order. Through a mapping, a full disk would be a crash."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.shape: tuple[int, ...] = ()

    def write(self, parts: Iterable[np.ndarray]) -> Self:
        """Add batches of rows."""
        for part in parts:
            if not self.shape:
                self.dtype, self.shape = part.dtype, (0, *part.shape[1:])
            self.shape = self.shape[0] + len(part), *self.shape[1:]
            # NumPy leaves room in the header for the number of rows to grow.
            header = {"descr": self.dtype.str, "fortran_order": False, "shape": self.shape}
            self.file.seek(0)
            np.lib.format.write_array_header_1_0(self.file, header)
            self.start = self.file.tell()
            self.file.seek(0, os.SEEK_END)
            self.file.write(np.ascontiguousarray(part, self.dtype).reshape(-1).view(np.uint8).data)
        return self

    def mapped(self) -> np.ndarray:
        self.file.flush()
        # Not copy-on-write, which Linux refuses for a file that is larger than its memory.
        return np.asarray(np.memmap(self.file, self.dtype, "r+", self.start, self.shape))


@contextmanager
def work_folder(
    parent: str | Path | None, workers: Workers = HERE, progress: Callback = no_progress
) -> Iterator[WorkFolder]:
    """Our own folder in `parent`. Runs share it, and the last to end removes it.

    A run that does not finish leaves its blocks for the next. Others' files are never removed.
    """
    path = Path(cache_folder() if parent is None else parent).expanduser() / NAME
    with _shared(path) as is_last:
        work, finished = WorkFolder(path, workers, progress), False
        try:
            yield work
            finished = True
        finally:
            with suppress(OSError):
                if not finished and work.blocks():
                    note("warning", f"The finished blocks stay in {path}, for the next run.")
                if is_last():
                    for file in [*path.glob(f"{_UNFINISHED}*"), *work.blocks() * finished]:
                        file.unlink()
                    path.rmdir()


@contextmanager
def _shared(path: Path) -> Iterator[Callable[[], bool]]:
    """Make the folder, and yield a way to ask whether no other run is using it."""
    _make(path)
    if sys.platform == "win32":
        yield lambda: True  # Files that another run has mapped cannot be removed there.
        return
    import fcntl

    def is_last() -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        return True

    while True:
        with suppress(FileNotFoundError):
            descriptor = os.open(path, os.O_RDONLY)
            with suppress(OSError):  # Some file systems have no locks.
                fcntl.flock(descriptor, fcntl.LOCK_SH)
            if os.fstat(descriptor).st_nlink:
                break
            os.close(descriptor)
        _make(path)  # Another run removed it while this one waited.
    try:
        yield is_last
    finally:
        os.close(descriptor)


def _make(path: Path) -> None:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        raise _unwritable(path, error) from error


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot write to the work folder {path}: {error.strerror or error}. Make room there, or "
        "name another with --work-folder."
    )
