"""Checked downloads, and the folder that keeps them."""

import hashlib
import http.client
import shutil
import urllib.error
import urllib.request
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path, PurePosixPath

MAX_BYTES = 8 * 2**30
TIMEOUT_SECONDS = 30


class DownloadError(Exception):
    """A download that failed. The message gives the cause; the caller knows the remedy."""


def download(url: str, path: Path, sha256: str | None = None) -> None:
    """Fetch `url` into `path`, which belongs in a scratch folder: a failure leaves part of it."""
    digest, size = hashlib.sha256(), 0
    try:
        with (
            urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response,
            path.open("wb") as file,
        ):
            promised = response.length
            while chunk := response.read(2**20):
                size += len(chunk)
                if size > MAX_BYTES:
                    raise DownloadError(f"{url} is larger than {MAX_BYTES:,} bytes")
                digest.update(chunk)
                file.write(chunk)
    except urllib.error.HTTPError as error:
        error.close()
        raise DownloadError(f"{url} answered {error.code} {error.reason}") from error
    except (OSError, http.client.HTTPException) as error:
        raise DownloadError(f"{url} failed with: {getattr(error, 'reason', error)}") from error
    if promised is not None and size != promised:
        raise DownloadError(f"{url} broke off after {size:,} of {promised:,} bytes")
    if sha256 is not None and digest.hexdigest() != sha256:
        raise DownloadError(f"{url} is not the expected file, as its SHA-256 differs")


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
        raise DownloadError(f"{archive.name} is not a sound zip file ({error})") from error
