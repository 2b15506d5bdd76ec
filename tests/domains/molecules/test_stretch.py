import numpy as np
import polars as pl
import pytest
from compounds import compounds

from hopstack import GraphClassifier, read_graphs

pytest.importorskip("rdkit")


def test_the_estimate_is_for_the_source_that_the_open_rows_are_from():
    """The first source's labels are coin tosses. The second has one class, and is easily told."""
    random, base = np.random.default_rng(0), compounds()["smiles"]
    smiles = [start + each for start in ("F", "FC", "BrCC", "BrCCC") for each in base]
    mixed = [random.choice(["yes", "no"]) if row % 4 else None for row in range(128)]
    order = [*random.permutation(128), *range(128, 256)]
    table = pl.DataFrame({"smiles": [smiles[k] for k in order], "y": [*mixed, *["yes"] * 128]})

    def estimate(rows):
        model = GraphClassifier(effort="quick", metric="roc-auc")
        return model.fit(read_graphs(molecules=rows, label="y")).estimate_

    found = estimate(table)
    assert found["low"] < 0.5 < found["high"]
    assert "one part" in found["sample"]["text"]
    shuffled = estimate(table.sample(fraction=1, shuffle=True, seed=0))
    assert "one part" not in shuffled["sample"]["text"]
