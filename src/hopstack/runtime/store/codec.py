"""The one codec for fitted state: dataclasses, as a tree of JSON values and a set of arrays.

A field may hold JSON values, NumPy arrays, SciPy CSR arrays, polars text series and other stored
dataclasses, nested in lists and in dicts with text keys. Tuples come back as lists.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np
import polars as pl
from scipy import sparse

MAX_DEPTH, MAX_SPARSE_COLUMNS = 32, 2**31 - 1
# Neither byte occurs in UTF-8.
_END, _NULL = b"\xff", b"\xfe"

Tensors = dict[str, np.ndarray]
Declared = TypeVar("Declared", bound=type)

_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}


def stored(name: str) -> Callable[[Declared], Declared]:
    """Declare that a dataclass's fields are its state.

    Model files hold this name and the fields' names, so changing one takes a migration.
    """

    def declare(cls: Declared) -> Declared:
        if _CLASSES.setdefault(name, cls).__qualname__ != cls.__qualname__:
            raise TypeError(f"{_CLASSES[name].__name__} is stored as {name!r} already.")
        _CLASSES[name], _NAMES[cls] = cls, name
        return cls

    return declare


@dataclass(frozen=True)
class Record:
    """A stored dataclass as it was read, which a migration may change before it is built."""

    name: str
    fields: dict[str, Any]


def built(value: Any) -> Any:
    """With each record made into its class. Only a declared class can be named."""
    match value:
        case Record(name, state) if name in _CLASSES:
            return _CLASSES[name](**built(state))
        case Record(name):
            raise LookupError(f"nothing here is stored as {name!r}")
        case list():
            return [built(item) for item in value]
        case dict():
            return {key: built(item) for key, item in value.items()}
    return value


def flatten(value: Any, tensors: Tensors, depth: int = 0) -> Any:
    """JSON in which every object is a marker of ours, so no text of the user's can pass for one."""

    def tensor(array: np.ndarray) -> str:
        name = str(len(tensors))
        tensors[name] = np.asarray(array, dtype=array.dtype.newbyteorder("<"), order="C")
        return name

    _check_depth(depth)
    match value:
        case np.generic():
            return flatten(value.item(), tensors, depth)
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case list() | tuple():
            return [flatten(item, tensors, depth + 1) for item in value]
        case dict() if all(isinstance(key, str) for key in value):
            return {"dict": {key: flatten(item, tensors, depth + 1) for key, item in value.items()}}
        case np.ndarray() if value.dtype.kind in "biuf":
            return {"array": tensor(value)}
        case np.ndarray() if value.ndim == 1:
            return {"labels": flatten(_plain_labels(value), tensors, depth + 1)}
        case sparse.csr_array():
            parts = value.data[: value.nnz], value.indices[: value.nnz], value.indptr
            return {"csr": [*map(tensor, parts), int(value.shape[1])]}
        case pl.Series() if value.dtype == pl.String:
            content = _END.join([*value.cast(pl.Binary).fill_null(_NULL).to_list(), b""])
            return {"text": [value.name, tensor(np.frombuffer(content, np.uint8))]}
        case _ if type(value) in _NAMES:
            state = {each.name: getattr(value, each.name) for each in fields(value)}
            return {"record": [_NAMES[type(value)], flatten(state, tensors, depth)["dict"]]}
    raise TypeError(f"A model file cannot hold this {type(value).__name__}.")


def unflatten(tree: Any, tensors: Tensors, depth: int = 0) -> Any:
    """Undo `flatten`. Each tensor is taken once, so a small file cannot unfold into much."""
    _check_depth(depth)
    match tree:
        case None | bool() | int() | float() | str():
            return tree
        case list():
            return [unflatten(item, tensors, depth + 1) for item in tree]
        case {"float": str(text)}:
            return float(text)
        case {"dict": dict(items)}:
            return {key: unflatten(item, tensors, depth + 1) for key, item in items.items()}
        case {"array": str(name)}:
            return tensors.pop(name)
        case {"labels": [bool(mixed), list(labels)]}:
            return np.array(unflatten(labels, tensors, depth + 1), object if mixed else str)
        case {"record": [str(name), dict(items)]}:
            return Record(name, unflatten({"dict": items}, tensors, depth))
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


def _plain_labels(array: np.ndarray) -> tuple[bool, list[Any]]:
    """Whether they are objects, and their values. What is no number, such as a date, is text."""
    values = array.tolist()
    if all(isinstance(value, str | int | float) for value in values):
        return array.dtype == object, values
    return False, [str(value) for value in values]
