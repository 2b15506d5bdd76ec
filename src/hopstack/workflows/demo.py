"""A graph to try things on, made from the handwritten digits that ship with scikit-learn."""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_digits
from sklearn.neighbors import kneighbors_graph

from hopstack.runtime.messages import InputError
from hopstack.runtime.store.writing import whole_file

NEIGHBOURS, LABELS_PER_CLASS = 10, 5


def write_digits(folder: Path) -> pl.Series:
    """Write nodes.csv, with most labels blanked, and edges.csv. Returns every node's true label."""
    pixels, digits = load_digits(return_X_y=True)
    ids, truth = pl.Series([f"image{k}" for k in range(len(digits))]), pl.Series(digits)
    shuffled = np.random.default_rng(0).permutation(len(digits))
    kept = np.concatenate([shuffled[digits[shuffled] == d][:LABELS_PER_CLASS] for d in range(10)])
    given = truth.clear(len(truth)).scatter(kept, truth.gather(kept))
    columns = {f"pixel{k}": values.astype(int) for k, values in enumerate(pixels.T) if values.any()}

    # Whole-number distances tie, and a hair of noise breaks the ties the same way on any machine.
    jittered = pixels + np.random.default_rng(0).uniform(0, 1e-3, pixels.shape)
    links = kneighbors_graph(jittered, NEIGHBOURS)
    sources, targets = (links + links.T).tocsr().sorted_indices().nonzero()
    once = sources < targets
    tables = {
        "nodes.csv": pl.DataFrame({"id": ids, "digit": given} | columns),
        "edges.csv": pl.DataFrame({"source": ids[sources[once]], "target": ids[targets[once]]}),
    }
    contents = {folder / name: table.write_csv().encode() for name, table in tables.items()}
    for path, content in contents.items():
        if path.is_file() and path.read_bytes() != content:
            raise InputError(
                f"{path} was not written by the demo, and would be overwritten. Change `out`."
            )
    for path, content in contents.items():
        with whole_file(path) as temporary:
            temporary.write_bytes(content)
    return truth.cast(pl.String)
