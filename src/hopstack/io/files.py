"""From a path to bytes, and from bytes to UTF-8, within the limits on size."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from hopstack.runtime.messages import InputError, unknown_name
from hopstack.schema.guesses import Guess
from hopstack.schema.rules import Rule
from hopstack.schema.schema import Schema

MAX_BYTES = 8 << 30
# A packed file may unpack to the larger of these two.
UNPACKED_ALLOWANCE = 256 << 20
UNPACKED_RATIO = 100

_Open = Callable[..., Any]
_PACKERS: dict[bytes, _Open] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
_MARKS_ALONE = ["\ufeff".encode(f"utf-{form}") for form in ("8", "16le", "16be", "32le", "32be")]


@dataclass(frozen=True)
class File:
    """A file's content, unpacked. `suffix` is in lower case, and is never a packer's.

    Attributes:
        encoding: That of its text, if the user named one and it is not UTF-8.
        lines_before: If the content is a chunk of the file, how many lines come before it.
        rules: The names of those that it is read by.
    """

    name: str
    suffix: str
    data: bytes
    encoding: str | None = None
    lines_before: int = 0
    rules: Collection[str] = tuple(Rule)

    @classmethod
    def read(cls, path: Path, encoding: str | None = None, fitted: Schema | None = None) -> Self:
        data = _read_bytes(path)
        if unpack := _unpacker(data):
            data = _unpacked(unpack(io.BytesIO(data)), len(data), str(path))
        file = cls.named(path, data, encoding)
        return replace(file, rules=fitted.rules) if fitted else file

    @classmethod
    def named(cls, path: Path, data: bytes = b"", encoding: str | None = None) -> Self:
        suffixes = [s.lower() for s in path.suffixes if s.lower() not in (".gz", ".bz2", ".xz")]
        return cls(str(path), suffixes[-1] if suffixes else "", data, encoding)

    def starts_like(self, pattern: bytes) -> bool:
        """Whether its first lines match, in any encoding that is ASCII but for its zeros."""
        start = self.data[: 1 << 16].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")
        return re.match(pattern, start.replace(b"\r\n", b"\n").replace(b"\r", b"\n")) is not None

    def utf8(self) -> bytes:
        """The content as UTF-8 with no byte-order mark, and a line feed at the end of each line."""
        data, encoding = _as_utf8(self.data, self.encoding)
        if b"\0" in data:
            raise InputError(
                f"{self.name} contains NUL bytes, so it is not text, is damaged, or is UTF-16 or "
                "UTF-32 without a byte-order mark. Save it again as UTF-8, or name its encoding, "
                "such as `encoding` utf-16-le."
            )
        if encoding == "latin-1":
            raise InputError(
                f"{self.name} is not UTF-8, UTF-16 or {self.encoding or 'Windows-1252'} text. Save "
                "it again as UTF-8, or name its encoding, such as `encoding` shift_jis."
            )
        if encoding == "cp1252" and self.encoding is None:
            word = re.search(rb"\w{0,20}[\x80-\xff][\w\x80-\xff]{0,40}", data)
            Guess.ENCODING.warn(file=self.name, example=word and word[0].decode(errors="ignore"))
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data

    def archive(self) -> zipfile.ZipFile:
        """The zip archive that an xlsx or npz file is, once its sizes are known to be true."""
        archive = zipfile.ZipFile(io.BytesIO(self.data))
        if sum(member.file_size for member in archive.infolist()) > _allowance(len(self.data)):
            raise _too_packed(self.name, _allowance(len(self.data)))
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"its part {damaged} is damaged")
        return archive

    @contextmanager
    def parsing(self, kind: str) -> Iterator[None]:
        """Turn whatever a format's library raises on a bad file into a refusal."""
        try:
            yield
        except InputError:
            raise
        except (Exception, pl.exceptions.PanicException) as error:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
            cause = (cause.strip() or type(error).__name__).splitlines()[0][:200].rstrip(".")
            raise InputError(
                f"Cannot read {self.name} as {kind}: {cause}. Check that the file is complete, or "
                "save it again."
            ) from error


def is_packed(path: Path) -> bool:
    return next(blocks_of(path, 8, unpacked=False), b"").startswith(tuple(_PACKERS))


def blocks_of(path: Path, size: int, unpacked: bool = True) -> Iterator[bytes]:
    """A regular file's content, so many bytes at a time."""
    try:
        with path.open("rb") as file:
            stream = unpack(file) if unpacked and (unpack := _unpacker(file.peek())) else file
            allowed = max(UNPACKED_ALLOWANCE, UNPACKED_RATIO * path.stat().st_size)
            while block := stream.read(size):
                if stream.tell() > allowed:
                    raise _too_packed(str(path), allowed)
                yield block
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot read {path}: {cause}. Check the file, or copy it again."
        ) from error


def checked_encoding(name: str) -> str:
    """Python's own name for an encoding of text."""
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise InputError(
            f"There is no encoding {name!r}. Give `encoding` a name such as cp1251, latin-1, "
            "shift_jis, gbk or utf-16-le."
        ) from None
    return codecs.lookup(name).name


def _as_utf8(data: bytes, named: str | None) -> tuple[bytes, str | None]:
    """The text in UTF-8 without its mark, and the encoding that it was in."""
    if data in _MARKS_ALONE:  # The library takes an empty text for a failure.
        return b"", None
    wide = named is not None and b"\0" in data  # UTF-16 may pass for UTF-8 with zeros in it.
    if data.isascii() and not wide:  # Spares the import, and a copy.
        return data, None
    from bs4 import UnicodeDammit

    # Any bytes are Latin-1. So the library never goes on to guess by statistics or to replace
    # characters, either of which would misread a file.
    text = UnicodeDammit(
        data, user_encodings=[*["utf-8"] * (not wide), named or "cp1252", "latin-1"]
    )
    encoding = text.original_encoding
    return (text.markup if encoding == "utf-8" else str(text.unicode_markup).encode()), encoding


def _unpacker(start: bytes) -> _Open | None:
    return next((unpack for magic, unpack in _PACKERS.items() if start.startswith(magic)), None)


def _read_bytes(path: Path) -> bytes:
    try:
        if path.is_file() and path.stat().st_size > MAX_BYTES:
            raise _too_large(path)
        with path.open("rb") as stream:
            data = stream.read() if path.is_file() else _read_up_to(stream, MAX_BYTES)
    except FileNotFoundError:
        beside = sorted(map(str, path.parent.glob("[!.]*.*")))
        if beside:
            raise unknown_name("file", str(path), beside) from None
        raise InputError(f"There is no file {str(path)!r}. Check the path.") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}. Give the path of a file.") from error
    if data is None:
        raise _too_large(path)
    return data


def _read_up_to(stream: io.BufferedIOBase, limit: int) -> bytes | None:
    content = io.BytesIO()
    while block := stream.read(1 << 22):
        content.write(block)
        if content.tell() > limit:
            return None
    return content.getvalue()


def _unpacked(stream: io.BufferedIOBase, packed_size: int, name: str) -> bytes:
    try:
        with stream:
            data = _read_up_to(stream, _allowance(packed_size))
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(
            f"Cannot decompress {name}: {error}. Copy or compress the file again."
        ) from error
    if data is None:
        raise _too_packed(name, _allowance(packed_size))
    return data


def _allowance(packed_size: int) -> int:
    return min(MAX_BYTES, max(UNPACKED_ALLOWANCE, UNPACKED_RATIO * packed_size))


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} is over the limit of {MAX_BYTES >> 30} GB. Save it as Parquet.")


def _too_packed(name: str, allowed: int) -> InputError:
    return InputError(
        f"{name} unpacks to more than {allowed >> 20:,} MB, the limit for a file "
        "of its size. If that is right, save it without compression."
    )
