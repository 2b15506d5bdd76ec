"""The work folder: arrays in memory-mapped files, named by the content that they were made from."""

import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.messages import InputError, note
from hopstack.store.cache import cache_folder
from hopstack.store.rows import Matrix, Rows, Tall, batches

# Each user of a shared disk has a folder of their own.
NAME = "hopstack-work" + ("" if sys.platform == "win32" else f"-{os.getuid()}")
_UNFINISHED = "hopstack-unfinished-"
_BLOCK = re.compile(r"[0-9a-f]{32}\.npy")
_VERSION = version("hopstack")


def digest(*values: Any) -> str:
    """A name for this content: arrays, text series and plain values, in lists and dicts."""
    state = hashlib.sha256(_VERSION.encode())
    for piece in _pieces(values):
        state.update(piece)
    return state.hexdigest()[:32]


def _pieces(value: Any) -> Iterator[Any]:
    if isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode()
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    elif isinstance(value, Rows):
        for batch in batches(value):
            yield from _pieces(batch)
    elif sparse.issparse(value):
        yield from _pieces([value.shape, value.indptr, value.indices, value.data])
    elif isinstance(value, pl.Series):
        yield from _pieces([pl.__version__, value.hash().to_numpy()])
    elif isinstance(value, list | tuple | dict):
        yield f"[{len(value)}".encode()
        for item in value.items() if isinstance(value, dict) else value:
            yield from _pieces(item)
    else:
        yield f"{value!r},".encode()


class WorkFolder:
    """Blocks have names, and outlive a kill. Scratch arrays vanish with their last reference.

    Attributes:
        progress: Called with a stage's name, the steps done and their number.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.progress: Callable[[str, int, int], None] = lambda stage, done, total: None

    def __reduce__(self) -> tuple[Any, ...]:
        """It is `None` in another process, which may be on a machine that lacks the folder."""
        return type(None), ()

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

    def block(self, name: str, make: Callable[[], Tall]) -> np.ndarray:
        """The dense block of this name, which is made unless it is there."""
        found = self.find(name)
        return self.keep(name, batches(make())) if found is None else found

    def scratch(self, matrix: Tall) -> Matrix:
        """The same values in a file."""
        return self.stacked(batches(matrix))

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
            indices = self.scratch(Rows(np.int64, indices[:, None]))[:, 0]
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
def work_folder(parent: str | Path | None) -> Iterator[WorkFolder]:
    """Our own folder in `parent`. Runs share it, and the last to end removes it.

    A run that does not finish leaves its blocks for the next. Others' files are never removed.
    """
    path = Path(cache_folder() if parent is None else parent).expanduser() / NAME
    with _shared(path) as is_last:
        work, finished = WorkFolder(path), False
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
