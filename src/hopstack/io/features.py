"""Read a features file: a NumPy array, a sparse matrix, or JSON keyed by node id."""

import json
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.graph.assembly.feature_file import MAX_FEATURES, FeatureFile
from hopstack.graph.convert import as_matrix
from hopstack.io.arrays import read_arrays
from hopstack.io.files import File
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.rows import Matrix
from hopstack.schema.guesses import Guess

MAX_ROWS = 200_000_000


def read_features(file: File) -> FeatureFile | None:
    """The file's matrix, or `None` if the file is to be read as a table."""
    if (arrays := read_arrays(file)) is not None:
        if len(arrays) != 1:
            raise InputError(
                f"{file.name} holds {len(arrays)} arrays. Save the features alone, with numpy.save "
                "or scipy.sparse.save_npz, or pass a file that holds the whole graph as `graph`."
            )
        return checked_features(arrays.popitem()[1], file.name)
    if file.suffix == ".json" or file.data[:100].lstrip().startswith(b"{"):
        with file.parsing("JSON"):
            return _read_json(file)
    return None


def checked_features(matrix: Any, name: str) -> FeatureFile:
    rows, columns = (*matrix.shape, 1, 1)[:2]
    if not (0 < rows <= MAX_ROWS and 0 < columns <= MAX_FEATURES):
        raise InputError(
            f"{name} has the shape {matrix.shape}. Give a row for each node (at most {MAX_ROWS:,}) "
            f"and from 1 to {MAX_FEATURES:,} columns."
        )
    return FeatureFile(as_matrix(matrix, name), name)


def _read_json(file: File) -> FeatureFile:
    def without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for key, value in pairs:
            if entries.setdefault(key, value) is not value and entries[key] != value:
                raise InputError(f"{file.name} has two different entries for {key!r}. Keep one.")
        return entries

    entries = json.loads(file.utf8(), object_pairs_hook=without_conflicts)
    expected = 'Give each id a list of feature numbers, as in {"a": [0, 7], "b": [2]}.'
    if not isinstance(entries, dict) or not entries:
        raise InputError(f"{file.name} is not a JSON object with an entry for each id. {expected}")
    for key, row in entries.items():
        if not isinstance(row, list) or not set(map(type, row)) <= {int, float}:
            raise InputError(f"In {file.name}, {key!r} has no list of numbers. {expected}")
    return FeatureFile(_matrix_of(entries, file.name), file.name, pl.Series(list(entries)))


def _matrix_of(entries: dict[str, list], name: str) -> Matrix:
    rows = list(entries.values())
    lengths = np.array([len(row) for row in rows])
    values = np.fromiter(chain.from_iterable(rows), np.float64, lengths.sum())
    wrong = ~((values >= 0) & (values < MAX_FEATURES) & (values == values.round()))
    if lengths.min() == lengths.max() > 0:
        # Feature numbers are whole, and a node does not have the same one twice.
        repeating = sum(len(set(row)) < len(row) for row in rows)
        if (values < 0).any() or (values != values.round()).any() or repeating > len(rows) / 2:
            Guess.VALUES.say(file=name, count=lengths[0])
            return as_matrix(values.reshape(len(rows), -1), name)
    offsets = np.concatenate([[0], lengths.cumsum()])
    if wrong.any():
        key = list(entries)[np.searchsorted(offsets, wrong.argmax(), side="right") - 1]
        raise InputError(
            f"In {name}, {key!r} has the feature number {values[wrong.argmax()]:g}. Use whole "
            f"numbers from 0 to {MAX_FEATURES - 1:,}, or give every id equally many values."
        )
    matrix = sparse.csr_array(
        (np.ones(len(values), np.float32), values.astype(np.int32), offsets.astype(np.int32)),
        shape=(len(rows), int(values.max(initial=0)) + 1),
    )
    matrix.sum_duplicates()
    matrix.data[:] = 1
    return matrix
