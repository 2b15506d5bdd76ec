import numpy as np
import polars as pl
import pytest
from compounds import compounds

from hopstack import GraphRegressor, read_graphs

pytest.importorskip("rdkit")


def test_columns_beside_many_molecules_are_not_lost_among_the_descriptors():
    table = pl.concat([compounds()] * 9).select("smiles")
    heat, acid = np.random.default_rng(0).normal(size=(2, len(table)))
    table = table.with_columns(heat=heat, acid=acid, rate=2 * (heat > 0.3) + np.abs(acid))
    model = GraphRegressor(effort="quick", random_state=0)
    assert model.fit(read_graphs(molecules=table, label="rate")).estimate_["value"] > 0.9
