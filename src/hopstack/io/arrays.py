"""The named arrays in a file of NumPy, SciPy, MATLAB or Matrix Market, read by their libraries."""

import io
import math
import pickle
import re
import subprocess
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.io.files import File
from hopstack.runtime.messages import InputError
from hopstack.schema.table import series_of

LABEL_NAMES = re.compile(r"y|gnd|groups?|class(es)?|(node_?)?labels?", re.IGNORECASE)
_MOST_COLUMNS = 50
# SciPy only warns of a variable that it cannot read.
_LOAD_MATLAB = """
import io, pickle, sys, warnings, scipy.io
warnings.filterwarnings("error", "Unreadable variable")
variables = scipy.io.loadmat(io.BytesIO(sys.stdin.buffer.read()), simplify_cells=True)
pickle.dump(variables, sys.stdout.buffer)
"""

# Name to array, dense or sparse. An array that is alone in its file may have the name "".
Arrays = dict[str, Any]


def read_arrays(file: File) -> Arrays | None:
    """`None` if the file is of none of these formats."""
    return next((kind.read(file) for kind in FORMATS if kind.holds(file)), None)


def columns_of(name: str, array: Any) -> list[pl.Series]:
    """An array as columns, if it can be. A matrix of labels gives each row's as their positions."""
    if array.ndim == 1 and not sparse.issparse(array):
        return [series_of(array).alias(name)] if array.dtype.kind in "biufUO" else []
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        return []
    if array.shape[1] > 1 and LABEL_NAMES.fullmatch(name):
        flags = sparse.csr_array(array != 0)
        rows = [row.tolist() for row in np.split(flags.indices, flags.indptr[1:-1])]
        lists = pl.Series(name, rows, pl.List(pl.Int64))
        return [lists if np.diff(flags.indptr).max(initial=0) > 1 else lists.list.first()]
    if array.shape[1] > _MOST_COLUMNS:
        return []
    cells = (array.toarray() if sparse.issparse(array) else array).astype(np.float64)
    names = (
        [f"{name}[{place}]" for place in range(cells.shape[1])] if cells.shape[1] != 1 else [name]
    )
    return [pl.Series(title, column) for title, column in zip(names, cells.T, strict=True)]


class ArrayFormat(NamedTuple):
    """`first` is the number that the format's users give to a matrix's first row."""

    name: str
    holds: Callable[[File], bool]
    load: Callable[[File], Arrays]
    first: int

    def read(self, file: File) -> Arrays:
        with file.parsing(self.name):
            arrays = self.load(file)
            for array in arrays.values():
                if hasattr(array, "check_format"):  # Or SciPy would trust the stored indices.
                    array.check_format(full_check=True)
        return arrays


def _is_npy(file: File) -> bool:
    return file.suffix == ".npy" or file.data.startswith(b"\x93NUMPY")


def _load_npy(file: File) -> Arrays:
    return {"": _array(file.data, file.name)}


def _array(data: bytes, name: str) -> np.ndarray:
    _check_header(data, name)
    return np.load(io.BytesIO(data), allow_pickle=False)


def _check_header(data: bytes, name: str) -> None:
    stream, layout = io.BytesIO(data), np.lib.format
    first_version = layout.read_magic(stream) == (1, 0)
    read_header = layout.read_array_header_1_0 if first_version else layout.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError(
            f"{name} holds pickled Python objects, which are never opened. Save plain numbers: "
            "numpy.save(path, array.astype('float32'))."
        )
    if math.prod(shape) * dtype.itemsize > len(data) - stream.tell():
        raise ValueError(f"it claims the shape {shape} but is too short for that")


def _is_npz(file: File) -> bool:
    """A zip archive gives the name of its first member at byte 30."""
    name = file.data[30 : 30 + int.from_bytes(file.data[26:28], "little")]
    return file.suffix == ".npz" or (file.data.startswith(b"PK\x03\x04") and name.endswith(b".npy"))


def _load_npz(file: File) -> Arrays:
    with file.archive() as archive:
        members = archive.namelist()
        if "format.npy" not in members:
            arrays = {m.removesuffix(".npy"): _array(archive.read(m), file.name) for m in members}
            return _with_sparse_joined(arrays)
        for member in members:
            _check_header(archive.read(member), file.name)
    return {"": sparse.load_npz(io.BytesIO(file.data))}


def _with_sparse_joined(arrays: Arrays) -> Arrays:
    """Benchmarks keep a CSR matrix as `adj_data`, `adj_indices`, `adj_indptr` and `adj_shape`."""
    for stem in [name.removesuffix("indptr") for name in arrays if name.endswith("indptr")]:
        names = [stem + part for part in ("data", "indices", "indptr", "shape")]
        if set(names) <= arrays.keys():
            *parts, shape = map(arrays.pop, names)
            name = re.sub(r"(_matrix)?[_.]$", "", stem)
            arrays[name] = sparse.csr_array(tuple(parts), shape=tuple(shape))
    return arrays


def _is_matlab(file: File) -> bool:
    return file.starts_like(rb"MATLAB \d\.\d MAT-file")


def _load_matlab(file: File) -> Arrays:
    """In a process of its own, since a damaged file can crash SciPy's reader."""
    if file.data.startswith(b"MATLAB 7.3"):
        raise InputError(
            f"{file.name} is a MATLAB 7.3 file, which hopstack cannot read. Save it again with "
            "save(name, '-v7')."
        )
    command = [sys.executable, "-P", "-c", _LOAD_MATLAB]
    ran = subprocess.run(command, input=file.data, capture_output=True, check=False)
    if ran.returncode:
        said = ran.stderr.decode(errors="replace").strip().split("\n")
        raise ValueError(said[-1].partition(": ")[2] if ran.returncode == 1 else "it is damaged")
    variables = pickle.loads(ran.stdout)  # What that process made of the file, and not the file.
    arrays: Arrays = {}
    for name, value in variables.items():  # SuiteSparse keeps its matrix in a struct.
        arrays |= value if isinstance(value, dict) else {name: value}
    return {
        name: value
        for name, value in arrays.items()
        if (isinstance(value, np.ndarray) or sparse.issparse(value)) and value.ndim
    }


def _is_matrix_market(file: File) -> bool:
    return file.starts_like(rb"(?i)\s*%+\s*MatrixMarket\s+matrix")


def _load_matrix_market(file: File) -> Arrays:
    from scipy.io import mminfo, mmread

    # Some collections write the banner with one percent sign.
    data = re.sub(rb"\A\s*%+\s*MatrixMarket", b"%%MatrixMarket", file.utf8(), flags=re.I) + b"\n"
    rows, columns, entries, *_ = mminfo(io.BytesIO(data))
    if not 0 <= entries <= len(data) or not rows or not columns:
        raise ValueError(f"it claims {entries:,} entries in {rows:,} rows of {columns:,} columns")
    return {"": mmread(io.BytesIO(data))}


MATRIX_MARKET = ArrayFormat("a Matrix Market file", _is_matrix_market, _load_matrix_market, first=1)
FORMATS = (
    ArrayFormat("a NumPy array", _is_npy, _load_npy, first=0),
    ArrayFormat("a SciPy or NumPy matrix", _is_npz, _load_npz, first=0),
    ArrayFormat("a MATLAB file", _is_matlab, _load_matlab, first=1),
    MATRIX_MARKET,
)
