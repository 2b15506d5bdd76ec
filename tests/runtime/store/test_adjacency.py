import numpy as np
import polars as pl
import psutil
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hopstack.features.edge_weights import typical_weight
from hopstack.runtime.store import adjacency, entries, rows
from hopstack.runtime.store.spilling import spilled
from hopstack.runtime.store.work_folder import work_folder


@pytest.fixture
def matrix(monkeypatch):
    monkeypatch.setattr(rows, "CELLS_AT_ONCE", 64)
    monkeypatch.setattr(entries, "ENTRIES_IN_A_PART", 50)
    return sparse.random_array((400, 400), density=0.002, format="csr", dtype=np.float32, rng=0)


def test_turning_and_joining_through_files(matrix, tmp_path):
    with work_folder(tmp_path) as work:
        back = adjacency.transposed(matrix, work)
        both = adjacency.both_ways(matrix, back, work)
    np.testing.assert_array_equal(back.toarray(), matrix.toarray().T)
    np.testing.assert_array_equal(both.toarray(), np.maximum(back.toarray(), matrix.toarray()))


def test_weak_components_by_strips(matrix):
    count, expected = connected_components(matrix, connection="weak")
    found = adjacency.components(matrix, directed=True)
    assert 1 < count == len(set(found)) == len(set(zip(found, expected, strict=True)))


@pytest.mark.parametrize("spread", [1e-3, 1, 1e30])
def test_the_typical_weight_is_the_lower_median(matrix, spread):
    matrix.data = 1 + matrix.data * np.float32(spread)
    assert typical_weight(matrix) == np.quantile(matrix.data, 0.5, method="lower")


def test_spilled_columns_keep_their_gaps_and_are_no_copies(tmp_path):
    columns = [
        pl.Series("a", [1.5, None, np.nan]),
        pl.Series("b", ["x"]),
        pl.Series("c", [3, None]),
    ]
    with work_folder(tmp_path) as work:
        kept = spilled(columns, work)
    assert all(
        one.equals(other, check_dtypes=True, check_names=True)
        for one, other in zip(kept, columns, strict=True)
    )
    address = kept[0].head(1).to_arrow().buffers()[1].address
    regions = (
        each.addr.split("-")
        for each in psutil.Process().memory_maps(False)
        if str(tmp_path) in each.path
    )
    assert any(int(start, 16) <= address < int(stop, 16) for start, stop in regions)
