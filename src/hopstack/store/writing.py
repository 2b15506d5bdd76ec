"""Write files whole or not at all."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from hopstack.messages import InputError

RESULT_FILES = ("predictions.csv", "model.safetensors", "summary.json", "report.html")

_WORK_PREFIX = ".hopstack-writing-"
_LOCK = f"{_WORK_PREFIX}lock"
# In a work folder: the new files, the one of them that lands first, and the files they replace.
_NEW, _FIRST, _ASIDE = "new", "first", "aside"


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
    with _explaining_failure(path):
        _clear_up(Path(path).parent)  # First, since `path` may be a link into what a kill left.
        final = Path(path).resolve()
        with _work_folder(final.parent) as work:
            temporary = work / f"file{final.suffix}"
            yield temporary
            _flush(temporary)
            temporary.replace(final)


@contextmanager
def whole_folder(
    out: str | Path,
    results: Iterable[str] = RESULT_FILES,
    only_beside: Mapping[str, bytes] | None = None,
) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files land in `out` all together.

    Files of two runs are never side by side. A kill during the last few renames can leave some
    files of one run hidden, until the next write to `out` puts them in place.

    Args:
        results: Files that are removed in the same step if the block did not write them. No other
            file in `out` is touched.
        only_beside: For files that join a set that landed earlier: the content of some of that
            set, by name. If another run has replaced it since, they are refused.
    """
    folder = Path(out).resolve()
    with _explaining_failure(out), _work_folder(folder) as work:
        staging = work / _NEW
        staging.mkdir()
        yield staging
        written = sorted(file.name for file in staging.iterdir())
        for name in written:
            _flush(staging / name)
        check_output(folder / name for name in written)
        with _locked(folder):
            for name, content in (only_beside or {}).items():
                if not (folder / name).is_file() or (folder / name).read_bytes() != content:
                    raise InputError(
                        f"Another run has replaced the results in {out}. Give each its own --out."
                    )
            try:
                _land(work, written, results)
            finally:
                _settle(work)


def _land(work: Path, written: list[str], results: Iterable[str]) -> None:
    """Set aside all the old files but one, replace that one, and move the other new files in.

    One rename is all that a file system does atomically, so that replacement decides which run's
    set stands. By the order of names it is the model's, which therefore is never missing.
    """
    folder = work.parent
    old = {name for name in (*written, *results) if (folder / name).is_file()}
    first = min(old.intersection(written) or written)
    (work / _NEW / first).replace(work / _FIRST)
    (work / _ASIDE).mkdir()
    for name in old - {first}:
        (folder / name).replace(work / _ASIDE / name)
    (work / _FIRST).replace(folder / first)
    _move_files(work / _NEW, folder)


def _settle(work: Path) -> None:
    """Complete the set that stands, wherever `_land` was stopped, and remove the work folder."""
    if _is_landing(work):
        if (work / _FIRST).exists():
            _move_files(work / _ASIDE, work.parent)
            (work / _ASIDE).rmdir()  # Before `first` goes, or the new set would seem to stand.
        else:
            _move_files(work / _NEW, work.parent)
    shutil.rmtree(work, ignore_errors=True)


def _is_landing(work: Path) -> bool:
    return (work / _ASIDE).is_dir()


def _move_files(source: Path, target: Path) -> None:
    for file in list(source.glob("*")):
        file.replace(target / file.name)


@contextmanager
def _work_folder(folder: Path) -> Iterator[Path]:
    """A hidden folder in `folder`, so on the same disk."""
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    _clear_up(folder)
    work = folder / f"{_WORK_PREFIX}{os.getpid()}-{secrets.token_hex(4)}"
    work.mkdir()
    try:
        yield work
    finally:
        if not _is_landing(work):  # Otherwise it holds results, which the next write settles.
            shutil.rmtree(work, ignore_errors=True)
        for path in created:
            with suppress(OSError):  # It is not empty: the results have landed.
                path.rmdir()


def _clear_up(folder: Path) -> None:
    if any(folder.glob(f"{_WORK_PREFIX}*")):
        with _locked(folder):
            pass


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Take turns with other runs, and begin by settling what killed ones have left."""
    from filelock import FileLock

    lock = FileLock(folder / _LOCK)
    with suppress(OSError):  # Some network disks cannot lock, and results are still wanted there.
        lock.acquire()
    try:
        _settle_abandoned(folder)
        yield
    finally:
        # While it is held: a run that was waiting for this file then makes a new one.
        with suppress(OSError):
            (folder / _LOCK).unlink()
        lock.release()


def _settle_abandoned(folder: Path) -> None:
    from psutil import pid_exists

    for work in list(folder.glob(f"{_WORK_PREFIX}[0-9]*-*")):
        _replace_links_into(work)
        process = work.name.removeprefix(_WORK_PREFIX).partition("-")[0]
        # A live run lands only under the lock, and a dead one's number may be in use again.
        if _is_landing(work) or (process.isdecimal() and not pid_exists(int(process))):
            _settle(work)


def _replace_links_into(work: Path) -> None:
    """Version 0.1 landed its results as links through `current`, and a kill could leave those."""
    if not (work / "current").is_symlink():
        return
    for link in list(work.parent.iterdir()):
        if link.is_symlink() and link.readlink().parts[:1] == (work.name,):
            if link.exists():
                link.resolve().replace(link)
            else:
                link.unlink()
    shutil.rmtree(work, ignore_errors=True)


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
