"""Checked downloads, and the unpacking of those that are archives."""

import io
import logging
import shutil
import zipfile
import zlib
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Any

MAX_BYTES = 8 * 2**30
TIMEOUT_SECONDS = 30


class DownloadError(Exception):
    """A download that failed. The message gives the cause; the caller knows the remedy."""


class _LimitedFile(io.BufferedWriter):
    def write(self, chunk: Any) -> int:
        if self.tell() + len(chunk) > MAX_BYTES:
            raise OSError(f"it is larger than {MAX_BYTES:,} bytes")
        return super().write(chunk)


def download(url: str, path: Path, sha256: str | None = None) -> None:
    """Fetch `url` into `path`. A failure leaves nothing there."""
    import pooch

    def fetch_within_limit(url: str, name: str, _: object) -> None:
        with _LimitedFile(io.FileIO(name, "w")) as file, ExitStack() as responses:
            # pooch leaves the connection open if the transfer fails.
            hooks = {"response": lambda response, **_: responses.enter_context(response)}
            fetch = pooch.HTTPDownloader(chunk_size=2**20, timeout=TIMEOUT_SECONDS, hooks=hooks)
            fetch(url, file, None)

    def is_warning(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING

    # Its other messages are advice to programmers, printed to standard error.
    pooch.get_logger().addFilter(is_warning)
    try:
        pooch.retrieve(url, sha256, path.name, path.parent, downloader=fetch_within_limit)
    except OSError as error:
        raise DownloadError(f"{url} {_failure(error)}") from error
    except ValueError as error:
        raise DownloadError(f"{url} is not the expected file, as its SHA-256 differs") from error
    finally:
        pooch.get_logger().removeFilter(is_warning)


def _failure(error: BaseException) -> str:
    """The server's answer, or else the first cause, which the libraries wrap several times."""
    if (response := getattr(error, "response", None)) is not None:
        return f"answered {response.status_code} {response.reason}"
    while cause := error.__cause__ or (isinstance(error, OSError) and _wrapped(error)):
        error = cause
    if isinstance(expected := getattr(error, "expected", None), int):
        return f"broke off {expected:,} bytes before its end"
    return f"failed with: {error}"


def _wrapped(error: OSError) -> BaseException | None:
    return next((each for each in error.args if isinstance(each, BaseException)), None)


def unpack(archive: Path, names: Collection[str]) -> None:
    """Put the zip file's members with these names beside it, whatever folder they are in."""
    try:
        with zipfile.ZipFile(archive) as opened:
            members = {PurePosixPath(info.filename).name: info for info in opened.infolist()}
            wanted = {name: members[name] for name in names if name in members}
            if sum(info.file_size for info in wanted.values()) > MAX_BYTES:
                raise DownloadError(f"{archive.name} unpacks to more than {MAX_BYTES:,} bytes")
            for name, info in wanted.items():
                with opened.open(info) as member, archive.with_name(name).open("wb") as file:
                    shutil.copyfileobj(member, file)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DownloadError(f"{archive.name} is not a valid zip file ({error})") from error
