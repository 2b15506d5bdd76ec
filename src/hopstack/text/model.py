"""`TextModel`: which pretrained model, exactly, and where its files are to be had."""

import hashlib
import re
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Self

from hopstack.runtime.extras import require_extra
from hopstack.runtime.messages import InputError, cause_of
from hopstack.runtime.store.codec import stored

# Settings, vocabularies and weights. Neither code nor a pickle is ever fetched.
_FILES = ["*.json", "*.txt", "*.model", "*.safetensors"]
_OTHER_FORMATS = ["onnx/*", "openvino/*", ".*"]
_HUB_NAME, USUAL_OWNER = r"(\w[\w.-]*/)?\w[\w.-]*", "sentence-transformers"


@stored("text model")
@dataclass(frozen=True)
class TextModel:
    """A model is known by its content, so a copy of it will do wherever that lies.

    Attributes:
        name: Its name on the Hugging Face hub, or its folder.
        revision: The hub's commit. A folder has none.
        digest: Of its files.
    """

    name: str
    revision: str | None
    digest: str

    @classmethod
    def named(cls, name: str) -> Self:
        """The user's own choice, which may be downloaded."""
        require_extra("text")
        if folder := _own_folder(name):
            return cls(str(folder.resolve()), None, _digest(folder))
        name = _hub_name(name)
        folder = _on_this_machine(name, None) or _downloaded(name, None)
        return cls(name, folder.name, _digest(folder))

    def files(self, asked: str | None) -> tuple[Path, str]:
        """Their folder and digest. Nothing is downloaded unless the user has `asked` for it."""
        require_extra("text")
        if copied := _own_folder(asked):
            found: Path | None = copied
        elif asked is not None:
            name = _hub_name(asked)
            revision = self.revision if name == self.name else None
            if self.revision and not revision:
                raise self._another(asked)
            found = _on_this_machine(name, revision) or _downloaded(name, revision)
        elif self.revision is not None:
            found = _on_this_machine(self.name, self.revision)
        else:
            found = _own_folder(self.name)
        if found is None:
            download = f"Pass `text_model={self.name!r}` to download it, or name"
            raise InputError(
                f"The model was fitted with the text model {self}, which is not on this machine. "
                f"{download if self.revision else 'With `text_model`, name'} a folder that holds a "
                "copy."
            )
        # The hub's cache holds more or fewer of a revision's files, by who fetched them.
        if (digest := _digest(found)) != self.digest and (copied or self.revision is None):
            raise self._another(asked or self.name)
        return found, digest

    def __str__(self) -> str:
        return f"{self.name} at revision {(self.revision or self.digest)[:12]}"

    def _another(self, name: str) -> InputError:
        return InputError(
            f"The model was fitted with the text model {self}, and the files of {name} are "
            "different. Name a copy of the original with `text_model`, or fit again."
        )


def _own_folder(name: str | None) -> Path | None:
    """An empty name, as from a variable that was never set, is not the current folder."""
    return folder if name and (folder := Path(name).expanduser()).is_dir() else None


def _hub_name(name: str) -> str:
    if not re.fullmatch(_HUB_NAME, name):
        raise InputError(
            f"The text model {name!r} is neither a folder nor a name on the Hugging Face hub, such "
            "as all-MiniLM-L6-v2. Check `text_model`."
        )
    return name if "/" in name else f"{USUAL_OWNER}/{name}"


def _on_this_machine(name: str, revision: str | None) -> Path | None:
    try:
        folder = _snapshot(name, revision, local_files_only=True)
    except (OSError, ValueError):
        return None
    return folder if any(folder.rglob("*.safetensors")) else None


def _downloaded(name: str, revision: str | None) -> Path:
    try:
        return _snapshot(name, revision, local_files_only=False)
    # The hub's client passes on the errors of whichever library carries its requests.
    except Exception as error:
        cause = cause_of(error)
        raise InputError(
            f"The text model {name} is not a folder, and could not be downloaded ({cause}). Check "
            "the name and the connection, or give `text_model` a folder that holds a copy."
        ) from error


def _snapshot(name: str, revision: str | None, local_files_only: bool) -> Path:
    from huggingface_hub import snapshot_download

    patterns = {"allow_patterns": _FILES, "ignore_patterns": _OTHER_FORMATS}
    return Path(
        snapshot_download(name, revision=revision, local_files_only=local_files_only, **patterns)
    )


def _digest(folder: Path) -> str:
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))
    names = [name for name in names if _matches(name, _FILES) > _matches(name, _OTHER_FORMATS)]
    if not any(name.endswith(".safetensors") for name in names):
        raise InputError(
            f"{folder} holds no text model with weights as .safetensors. Weights in other formats "
            "are pickles, which can run code and are never opened. Check `text_model`."
        )
    state = hashlib.sha256()
    for name in names:
        stamp = (folder / name).stat()
        state.update(name.encode() + _file_digest(folder / name, stamp.st_size, stamp.st_mtime_ns))
    return state.hexdigest()[:32]


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


@cache
def _file_digest(path: Path, size: int, modified: int) -> bytes:
    """The size and the time are there to make a changed file be read again."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
