"""Write files whole or not at all."""

import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hopstack.runtime.messages import InputError, note
from hopstack.runtime.store.locks import locked
from hopstack.runtime.store.memory import size_in_words

RESULT_FILES = ("predictions.csv", "model.safetensors", "summary.json", "report.html")

_WORK_PREFIX, _TOKEN_BYTES = ".hopstack-writing-", 8
_LOCK, _TURN = f"{_WORK_PREFIX}lock", ".hopstack-running"
# Ends the name of the lock beside a work folder, which its run holds for as long as it lives.
_ALIVE = "-lock"
# In a work folder: the new files, the one of them that lands first, and the files they replace.
_NEW, _FIRST, _ASIDE = "new", "first", "aside"


def refuse_url(path: Path) -> None:
    """As a path, a URL is a folder that is named after its scheme, and then after its password."""
    if len(path.parts) > 1 and re.fullmatch(r"[A-Za-z][\w+:]+:", path.parts[0]):
        raise InputError(
            f"{path.parts[0]}//… is a URL, where a file or a folder is needed. A database's URL "
            "can be read as `database`, and predict can write to one with `out` and `table`."
        )


def check_output(
    paths: Iterable[str | Path], inputs: Iterable[str | Path] = (), option: str = "out"
) -> None:
    """Refuse, before any long work, files that cannot be written or that are among the inputs."""
    existing_inputs, change = [Path(k) for k in inputs if Path(k).exists()], f"Change `{option}`."
    for path in map(Path, paths):
        refuse_url(path)
        with _explaining_failure(path, option):
            if path.exists() and not path.is_file():
                raise InputError(f"{path} is not a file, so it cannot be replaced. {change}")
            if path.exists() and any(path.samefile(given) for given in existing_inputs):
                raise InputError(f"{path} is an input and would be overwritten. {change}")
            folder = next(parent for parent in path.resolve().parents if parent.exists())
            if not folder.is_dir():
                raise InputError(f"Cannot write {path}: {folder} is not a folder. {change}")
            tempfile.TemporaryFile(dir=folder).close()


def check_disk(path: Path, size: int, option: str = "out") -> None:
    """Refuse, before any long work, to write more bytes than are free."""
    folder = next(each for each in (path, *path.resolve().parents) if each.exists())
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"This work needs about {size_in_words(size)} of disk for {path}, but only "
            f"{size_in_words(free)} is free. Make room, or name another disk with `{option}`."
        )


@contextmanager
def alone_in(out: Path) -> Iterator[None]:
    """Wait until no other run is fitting into `out`, where they would share checkpoints too."""
    with ExitStack() as stack:
        with _explaining_failure(out):
            stack.enter_context(_made(out))
        if stack.enter_context(locked(out / _TURN, wait=False)) is False:
            note(
                "warning",
                f"Another run is writing to {out}. This run will wait, and then replace those "
                "results.",
            )
            stack.enter_context(locked(out / _TURN))
        yield


@contextmanager
def whole_file(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that replaces `path` if the block succeeds."""
    check_output([path])
    with _explaining_failure(path):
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
                        f"Another run has replaced the results in {out}. Give each its own `out`."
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
    work = folder / f"{_WORK_PREFIX}{secrets.token_hex(_TOKEN_BYTES)}"
    with _made(folder):
        if any(folder.glob(f"{_WORK_PREFIX}*")):
            with _locked(folder):  # Which clears up after killed runs.
                pass
        with locked(folder / f"{work.name}{_ALIVE}"):
            work.mkdir()
            try:
                yield work
            finally:
                if not _is_landing(work):  # Otherwise it holds results, for the next to settle.
                    shutil.rmtree(work, ignore_errors=True)


@contextmanager
def _made(folder: Path) -> Iterator[None]:
    """Make a folder, and take it away again if nothing was put in it."""
    refuse_url(folder)
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        for path in created:
            with suppress(OSError):
                path.rmdir()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Take turns with other runs, and begin by settling what killed ones have left."""
    with locked(folder / _LOCK):
        left = folder.glob(f"{_WORK_PREFIX}{'[0-9a-f]' * 2 * _TOKEN_BYTES}*")
        for name in {path.name.removesuffix(_ALIVE) for path in left}:
            work = folder / name
            with locked(folder / f"{name}{_ALIVE}", wait=False) as abandoned:
                # A live run lands only under the folder's lock.
                if abandoned or _is_landing(work):
                    _settle(work)
        yield


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def _explaining_failure(path: str | Path, option: str = "out") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = f"Make room there, or change `{option}`."
        raise InputError(f"Cannot write {path}: {error.strerror or error}. {remedy}") from error
