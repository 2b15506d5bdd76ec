"""Write files whole or not at all."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from hopstack.messages import InputError

RESULT_FILES = ("predictions.csv", "model.safetensors", "summary.json", "report.html")


_WORK_PREFIX = ".hopstack-writing-"


def check_output(paths: Iterable[str | Path], inputs: Iterable[str | Path] = ()) -> None:
    """Refuse, before any long work, files that cannot be written or that are among the inputs."""
    existing_inputs = [Path(path) for path in inputs if Path(path).exists()]
    for path in map(Path, paths):
        with _explaining_failure(path):
            if path.exists() and not path.is_file():
                raise InputError(f"{path} is not a file, so it cannot be replaced. Change --out.")
            if path.exists() and any(path.samefile(given) for given in existing_inputs):
                raise InputError(f"{path} is an input and would be overwritten. Change --out.")
            folder = next(parent for parent in path.resolve().parents if parent.exists())
            if not folder.is_dir():
                raise InputError(f"Cannot write {path}: {folder} is not a folder. Change --out.")
            tempfile.TemporaryFile(dir=folder).close()


@contextmanager
def whole_file(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that replaces `path` if the block succeeds."""
    check_output([path])
    final = Path(path).resolve()
    with _explaining_failure(path), _work_folder(final.parent) as work:
        temporary = work / f"new{final.suffix}"
        yield temporary
        _flush(temporary)
        temporary.replace(final)


@contextmanager
def whole_folder(out: str | Path, results: Iterable[str] = RESULT_FILES) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files land in `out` all together.

    Files named in `results` that the block did not write are removed in the same step. No other
    file in `out` is touched. Wherever the process is killed, the names in `out` show either all
    the old results or all the new. On a file system without links a kill during the last few
    renames can leave some files of one run missing, but never files of two runs side by side.
    """
    folder = Path(out).resolve()
    with _explaining_failure(out), _work_folder(folder) as work:
        staging = work / "new"
        staging.mkdir()
        yield staging
        written = [file.name for file in staging.iterdir()]
        for name in written:
            _flush(staging / name)
        names = sorted({*written, *(name for name in results if (folder / name).is_file())})
        check_output(folder / name for name in names)
        with _locked(folder):
            _switch(folder, work, names)


def _switch(folder: Path, work: Path, names: list[str]) -> None:
    """Turn each name into a link through one pointer, and move that from the old files to the new.

    One rename is all that a file system does atomically. `_settle` makes plain files of the links.
    """
    old, new, pointer = work / "old", work / "new", work / "current"
    old.mkdir()
    present = [name for name in names if (folder / name).exists()]
    try:
        pointer.symlink_to(old.name, target_is_directory=True)
        (work / "next").symlink_to(new.name, target_is_directory=True)
        for name in present:
            os.link((folder / name).resolve(), old / name)
    except OSError:
        for name in present:
            (folder / name).unlink()
        for file in list(new.iterdir()):
            file.replace(folder / file.name)
        return
    for name in names:
        (work / "link").symlink_to(Path(work.name, pointer.name, name))
        (work / "link").replace(folder / name)
    (work / "next").replace(pointer)


def _settle(work: Path) -> None:
    """Replace each link into a work folder by the file that it shows, and remove the folder."""
    if (work / "current").is_symlink():
        for link in list(work.parent.iterdir()):
            if link.is_symlink() and link.readlink().parts[0] == work.name:
                if link.exists():
                    link.resolve().replace(link)
                else:
                    link.unlink()
    shutil.rmtree(work, ignore_errors=True)


@contextmanager
def _work_folder(folder: Path) -> Iterator[Path]:
    """A hidden folder in `folder`, so on the same disk. Those of killed runs are cleared up."""
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for left in folder.glob(f"{_WORK_PREFIX}*"):
        process = left.name.removeprefix(_WORK_PREFIX).partition("-")[0]
        if process.isdecimal() and not psutil.pid_exists(int(process)):
            _settle(left)
    work = folder / f"{_WORK_PREFIX}{os.getpid()}-{secrets.token_hex(4)}"
    work.mkdir()
    try:
        yield work
    finally:
        with _locked(folder):
            _settle(work)
        for path in created:
            with suppress(OSError):  # It is not empty: the results have landed.
                path.rmdir()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Make two runs that finish together take turns, where the system can lock a folder."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def _explaining_failure(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Make room there, or change --out."
        ) from error
