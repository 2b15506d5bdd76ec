"""The model file: a nested state as one safetensors file. docs/model-file.md gives the format."""

import hashlib
import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import safetensors
import safetensors.numpy
from scipy import sparse

from hopstack.messages import InputError
from hopstack.store.writing import whole_file
from hopstack.training.problem import State

FORMAT, VERSION = "hopstack-model", 1
MAX_HEADER_BYTES, MAX_DEPTH, MAX_SPARSE_COLUMNS = 2**26, 32, 2**31 - 1

# Neither byte occurs in UTF-8.
_END, _NULL = b"\xff", b"\xfe"
_REMEDY = "Give the model.safetensors that `hopstack fit` wrote."

Tensors = dict[str, np.ndarray]


def write_model(path: str | os.PathLike[str], state: State) -> None:
    """Write a state, whole or not at all. The same state always gives the same bytes."""
    tensors: Tensors = {}
    tree = _flatten(state, tensors, depth=0)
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
        temporary.write_bytes(content)


def read_model(path: str | os.PathLike[str]) -> State:
    """Read a state, in memory proportional to the file's size. Tuples come back as lists."""
    try:
        _check_start(Path(path))
        with safetensors.safe_open(path, framework="numpy") as file:
            document = _document(path, file.metadata() or {})
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
        if document["sha256"] != _checksum(document["state"], tensors):
            raise ValueError("its content does not match its checksum")
        state = _rebuild(document["state"], tensors, depth=0)
        if not isinstance(state, dict):
            raise ValueError("it holds no model")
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
    return state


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


def _flatten(value: Any, tensors: Tensors, depth: int) -> Any:
    """JSON in which every object is a marker of ours, so no text of the user's can pass for one."""

    def stored(array: np.ndarray) -> str:
        if array.dtype.kind not in "biuf":
            raise TypeError(f"A model file cannot hold an array of {array.dtype}.")
        name = str(len(tensors))
        tensors[name] = np.asarray(array, dtype=array.dtype.newbyteorder("<"), order="C")
        return name

    _check_depth(depth)
    match value:
        case np.generic():
            return _flatten(value.item(), tensors, depth)
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case list() | tuple():
            return [_flatten(item, tensors, depth + 1) for item in value]
        case dict() if all(isinstance(key, str) for key in value):
            return {
                "dict": {key: _flatten(item, tensors, depth + 1) for key, item in value.items()}
            }
        case np.ndarray():
            return {"array": stored(value)}
        case sparse.csr_array():
            parts = value.data[: value.nnz], value.indices[: value.nnz], value.indptr
            return {"csr": [*map(stored, parts), int(value.shape[1])]}
        case pl.Series() if value.dtype == pl.String:
            content = _END.join([*value.cast(pl.Binary).fill_null(_NULL).to_list(), b""])
            return {"text": [value.name, stored(np.frombuffer(content, np.uint8))]}
    raise TypeError(f"A model file cannot hold this {type(value).__name__}.")


def _rebuild(tree: Any, tensors: Tensors, depth: int) -> Any:
    """Undo `_flatten`. Each tensor is taken once, so a small file cannot unfold into much."""
    _check_depth(depth)
    match tree:
        case None | bool() | int() | float() | str():
            return tree
        case list():
            return [_rebuild(item, tensors, depth + 1) for item in tree]
        case {"float": str(text)}:
            return float(text)
        case {"dict": dict(items)}:
            return {key: _rebuild(item, tensors, depth + 1) for key, item in items.items()}
        case {"array": str(name)}:
            return tensors.pop(name)
        case {"csr": [str(data), str(indices), str(starts), int(width)]}:
            return _checked_csr(tensors.pop(data), tensors.pop(indices), tensors.pop(starts), width)
        case {"text": [str(title), str(name)]}:
            cells = tensors.pop(name).tobytes().split(_END)[:-1]
            texts = [None if cell == _NULL else cell.decode() for cell in cells]
            return pl.Series(title, texts, dtype=pl.String)
    raise ValueError("it holds an entry of an unknown kind")


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")


def _checked_csr(
    data: np.ndarray, indices: np.ndarray, starts: np.ndarray, width: int
) -> sparse.csr_array:
    """SciPy's kernels trust these arrays, and would read or write out of bounds."""
    sound = (
        indices.dtype.kind == starts.dtype.kind == "i"
        and 0 <= width <= MAX_SPARSE_COLUMNS
        and starts[0] == 0
        and starts[-1] == len(indices)
        and np.all(starts[:-1] <= starts[1:])
        and np.all((indices >= 0) & (indices < width))
    )
    if not sound:
        raise ValueError("a sparse matrix has indices out of range")
    return sparse.csr_array((data, indices, starts), shape=(len(starts) - 1, width))
