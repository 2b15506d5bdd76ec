"""The work folder: arrays in memory-mapped files, named by the content that they were made from."""

import os
import re
import secrets
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from scipy import sparse

from hopstack.runtime.messages import InputError, note
from hopstack.runtime.progress import Callback, no_progress
from hopstack.runtime.store.batched import Batched
from hopstack.runtime.store.cache import cache_folder
from hopstack.runtime.store.digest import digest
from hopstack.runtime.store.locks import locked
from hopstack.runtime.store.rows import Matrix, Rows
from hopstack.runtime.store.writing import check_disk, refuse_url

# Each user of a shared disk has a folder of their own.
NAME = "hopstack-work" + ("" if sys.platform == "win32" else f"-{os.getuid()}")
_UNFINISHED, _RUNNING = "hopstack-unfinished-", "hopstack-running-"
_BLOCK = re.compile(r"[0-9a-f]{32}\.npy")


class WorkFolder(Batched):
    """Blocks have names, and outlive a kill. Scratch arrays vanish with their last reference."""

    mapped = True

    def __init__(self, path: Path, progress: Callback = no_progress) -> None:
        super().__init__(progress)
        self.path, self.token = path, secrets.token_hex(8)
        self._mappings: weakref.WeakKeyDictionary[Any, Path] = weakref.WeakKeyDictionary()

    def name_for(self, *made_from: Any) -> str:
        return digest(*made_from)

    def owned(self, array: np.ndarray) -> np.ndarray:
        return np.require(array, requirements="O")

    def scratch(self) -> Path:
        """A new folder that goes when this run ends or, after a kill, when the next one starts."""
        with writing(self.path):
            return Path(tempfile.mkdtemp(prefix=f"{_UNFINISHED}{self.token}-", dir=self.path))

    def blocks(self) -> list[Path]:
        return [file for file in self.path.iterdir() if _BLOCK.fullmatch(file.name)]

    def require(self, size: int) -> None:
        """Refuse work that needs more disk than is free. Blocks that are there already count."""
        check_disk(self.path, size - sum(k.stat().st_size for k in self.blocks()), "work_folder")

    def find(self, name: str) -> np.ndarray | None:
        """The block whose name is this digest, read-only, unless it is missing or cut short."""
        with writing(self.path), suppress(FileNotFoundError, EOFError, ValueError):
            return self._mapped(self.path / f"{name}.npy")
        return None

    def keep(self, name: str, parts: Iterable[np.ndarray]) -> np.ndarray:
        """Write a block from batches of its rows. It gets its name only once it is whole."""
        with writing(self.path):
            descriptor, unfinished = tempfile.mkstemp("", f"{_UNFINISHED}{self.token}-", self.path)
            with os.fdopen(descriptor, "wb") as file:
                ArrayFile(file).write(parts)
                file.flush()
                os.fsync(descriptor)
            # Windows refuses if another run has made and mapped the same block, which then serves.
            with suppress(PermissionError):
                Path(unfinished).replace(self.path / f"{name}.npy")
            return self._mapped(self.path / f"{name}.npy")

    def sweep(self) -> None:
        """Remove the unfinished files and scratch folders of this run, and of any killed one."""
        for left in list(self.path.glob(f"{_UNFINISHED}*")):
            token = left.name.removeprefix(_UNFINISHED).partition("-")[0]
            with locked(self.path / f"{_RUNNING}{token}", wait=False) as abandoned:
                if abandoned or token == self.token:
                    shutil.rmtree(left, ignore_errors=True) if left.is_dir() else _remove(left)

    def remove(self, blocks: bool) -> None:
        """Remove the folder, and perhaps its blocks, but nothing else."""
        for file in self.blocks() * blocks:
            _remove(file)
        # Windows removes no file that is mapped, so those go with the last array that reads them.
        for mapping, file in list(self._mappings.items()):
            if blocks and file.exists():
                weakref.finalize(mapping, _remove, file, folder_too=True)
        self.path.rmdir()

    def stacked(self, parts: Iterable[Matrix]) -> Matrix:
        with writing(self.path), ExitStack() as files:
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

    def _mapped(self, file: Path) -> np.ndarray:
        block = np.load(file, mmap_mode="r")
        self._mappings[block.base] = file
        return np.asarray(block)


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
    parent: str | Path | None, progress: Callback = no_progress, is_last_step: bool = True
) -> Iterator[WorkFolder]:
    """Our own folder in `parent`. Runs share it, and the last to end removes it.

    A run that does not finish leaves its blocks for the next, and so does a step that is not its
    last. Others' files are never removed.
    """
    refuse_url(path := _within(parent))
    path = path.absolute()  # Ray's workers have another current folder.
    work, finished = WorkFolder(path, progress), False
    # Runs come and go one at a time, so that none removes the folder as another enters it.
    door = path.with_name(f"{NAME}.lock")
    with ExitStack() as running:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with locked(door):
                path.mkdir(mode=0o700, exist_ok=True)
                tempfile.TemporaryFile(dir=path).close()
                running.enter_context(locked(path / f"{_RUNNING}{work.token}"))
                work.sweep()
        try:
            yield work
            finished = True
        finally:
            with suppress(OSError), locked(door):
                running.close()
                work.sweep()
                if not finished and work.blocks():
                    note("warning", f"The finished blocks stay in {path}, for the next run.")
                if not any(map(_is_alive, list(path.glob(f"{_RUNNING}*")))):
                    work.remove(blocks=finished and is_last_step)


def clear_leftovers(parent: str | Path | None, blocks: bool = True) -> None:
    """Remove what a killed run left, or all of that but its finished `blocks`."""
    with suppress(InputError, OSError):
        if _within(parent).is_dir():
            with work_folder(parent, is_last_step=blocks):
                pass


def _within(parent: str | Path | None) -> Path:
    return Path(cache_folder() if parent is None else parent).expanduser() / NAME


def _is_alive(run: Path) -> bool:
    with locked(run, wait=False) as got:
        return got is False


def _remove(file: Path, folder_too: bool = False) -> None:
    with suppress(OSError):
        file.unlink()
        if folder_too:
            file.parent.rmdir()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to the work folder {path}: {error.strerror or error}. Make room there, "
            "or name another with `work_folder`."
        ) from error
