"""The model file: fitted state as one safetensors file. docs/model-file.md gives the format."""

import hashlib
import json
import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors
import safetensors.numpy

from hopstack.pipeline.migrations import migrated
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.codec import Tensors, built, flatten, unflatten
from hopstack.runtime.store.writing import whole_file
from hopstack.schema.schema import Schema
from hopstack.schema.unread import unread_columns

FORMAT, VERSION = "hopstack-model", 3
MAX_HEADER_BYTES = 2**26
_REMEDY = "Give the model.safetensors that `hopstack fit` wrote."


class Saved(ABC):
    """What a model file holds: a pipeline for labels, or one for links."""

    schema: Schema

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Nothing in the file is run as code."""
        return load_model(path, cls)

    def save(self, path: str | Path) -> None:
        write_model(path, self)

    @abstractmethod
    def columns_read(self) -> set[str]: ...

    def schema_to_score(self) -> Schema:
        """It also ignores the columns of a database that gave no feature, so none is fetched."""
        unread = unread_columns(self.schema, self.columns_read())
        return self.schema.with_options(ignore=[*self.schema.options.ignore, *unread])


def write_model(path: str | os.PathLike[str], state: Any) -> None:
    """Write a state, whole or not at all. The same state always gives the same bytes."""
    tensors: Tensors = {}
    tree = flatten(state, tensors)
    document = {"version": VERSION, "sha256": _checksum(tree, tensors), "state": tree}
    # One entry, because safetensors writes several in an order that changes from run to run.
    metadata = {FORMAT: json.dumps(document, separators=(",", ":"))}
    content = safetensors.numpy.save(tensors, metadata)
    if _header_size(content) > MAX_HEADER_BYTES:
        raise InputError(
            f"The model has too many columns or classes to be saved in {path}: their description "
            f"takes more than {MAX_HEADER_BYTES:,} bytes. Pass wide data as a feature matrix."
        )
    with whole_file(Path(path)) as temporary:
        temporary.touch(mode=0o600)  # It holds some of the user's data.
        temporary.write_bytes(content)


def load_model(path: str | os.PathLike[str], *kinds: type[Saved]) -> Any:
    version, state = read_model(path)
    try:
        if not isinstance(pipeline := built(migrated(state, version)), Saved):
            raise TypeError("it holds no pipeline")
    except InputError:
        raise
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"The model file {path} does not hold a complete model ({type(error).__name__}: "
            f"{str(error)[:120]}). Train it again."
        ) from error
    if not isinstance(pipeline, kinds):
        raise InputError(f"{path} predicts links, but a model that predicts labels is needed here.")
    return pipeline


def read_model(path: str | os.PathLike[str]) -> tuple[int, Any]:
    """The file's format version and its records, in memory proportional to the file's size."""
    try:
        _check_start(Path(path))
        with safetensors.safe_open(path, framework="numpy") as file:
            document = _document(path, file.metadata() or {})
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
        if document["sha256"] != _checksum(document["state"], tensors):
            raise ValueError("its content does not match its checksum")
        return document["version"], unflatten(document["state"], tensors)
    except InputError:
        raise
    except OSError as error:
        raise InputError(
            f"The model file {path} cannot be opened: {error.strerror or error}. {_REMEDY}"
        ) from error
    # A damaged header can fail in as many ways as there are steps in reading it.
    except Exception as error:
        cause = str(error).partition("\n")[0][:120]
        raise InputError(
            f"The model file {path} is cut short or damaged ({cause}). "
            "Copy it again, or train it again."
        ) from error


def _header_size(content: bytes) -> int:
    return int.from_bytes(content[:8], "little")


def _check_start(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(9)
    if len(start) == 9 and (start[8:] != b"{" or _header_size(start) > MAX_HEADER_BYTES):
        raise _foreign(path)


def _foreign(path: str | os.PathLike[str]) -> InputError:
    return InputError(f"{path} is not a hopstack model file. {_REMEDY}")


def _document(path: str | os.PathLike[str], metadata: dict[str, str]) -> dict[str, Any]:
    if FORMAT not in metadata:
        raise _foreign(path)
    document = json.loads(metadata[FORMAT])
    if type(document["version"]) is not int or document["version"] < 1:
        raise ValueError("it has no valid format version")
    if document["version"] > VERSION:
        raise InputError(
            f"The model file {path} has format version {document['version']}, and this hopstack "
            f"reads up to version {VERSION}. Install a newer hopstack."
        )
    return document


def _checksum(tree: Any, tensors: Tensors) -> str:
    digest = hashlib.sha256(json.dumps(tree).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, tensor.dtype.name, tensor.shape]).encode())
        digest.update(tensor.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
