"""A budget that was given is kept, or refused before the work starts."""

import generated
import numpy as np
import polars as pl
import pytest

from hopstack import InputError, NodeClassifier, read_graph


def test_one_that_files_cannot_keep_is_refused_before_any_is_written(tmp_path):
    graph, _ = generated.labelled_graph()
    with pytest.raises(InputError, match=r"Even with files .* 400 MB .* Raise `memory`"):
        NodeClassifier(memory="100M", work_folder=tmp_path / "work").fit(graph)
    assert not (tmp_path / "work").exists()


def test_it_counts_the_rows_and_columns_of_linked_tables():
    random = np.random.default_rng(0)
    ids = [f"c{k}" for k in range(100)]
    tables = {"customers": pl.DataFrame({"customer_id": ids, "kind": ["a", "b"] * 50})}
    for k in range(8):
        cells = {"customer_id": ids * 60, "shop": random.integers(40, size=6000)}
        tables[f"log{k}"] = pl.DataFrame(cells).with_columns(shop=pl.format("s{}", "shop"))
    graph = read_graph(database=tables, nodes="customers", label="kind")
    with pytest.raises(InputError, match="the budget is 600 MB"):
        NodeClassifier(memory="600M", verbose=lambda *_: pytest.fail("it started")).fit(graph)
