"""Names for content, by which the work folder knows what it has made before."""

import hashlib
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.runtime.store.rows import Rows, batches


def digest(*values: Any) -> str:
    """A name for this content: arrays, text series and plain values, however nested."""
    state = hashlib.sha256(_version().encode())
    for buffer in _buffers(values):
        state.update(buffer)
    return state.hexdigest()[:32]


def _buffers(value: Any) -> Iterator[Any]:
    if isinstance(value, np.ndarray) and value.dtype.kind not in "biuf":
        yield from _buffers(value.tolist())
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode()
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    elif isinstance(value, Rows):
        for batch in batches(value):
            yield from _buffers(batch)
    elif sparse.issparse(value):
        yield from _buffers([value.shape, value.indptr, value.indices, value.data])
    elif isinstance(value, pl.Series):
        yield from _buffers([pl.__version__, value.hash().to_numpy()])
    elif is_dataclass(value):
        yield from _buffers(
            [type(value).__name__, *(getattr(value, f.name) for f in fields(value))]
        )
    elif isinstance(value, list | tuple | dict):
        yield f"[{len(value)}".encode()
        for item in value.items() if isinstance(value, dict) else value:
            yield from _buffers(item)
    else:
        yield f"{value!r},".encode()


@cache
def _version() -> str:
    from importlib.metadata import version

    return version("hopstack")
