"""Edge ends that are stored as whole numbers take their own path, and must read as text does."""

import polars as pl
import pytest

from hopstack import Graph
from hopstack.runtime.messages import collecting_notes
from hopstack.runtime.store import rows


@pytest.mark.parametrize(
    "ids",
    [
        ["3", "2", "1", "-4"],
        ["1", "02", "2", "+3", "x"],
        ["1.0", " 2", "3"],
        ["01", "02", "03", "-4"],
    ],
)
def test_numbers_match_as_their_text_would(ids, monkeypatch):
    monkeypatch.setattr(rows, "CELLS_AT_ONCE", 4)
    edges = pl.DataFrame({"source": [1, 2, 3, None, -4, 1], "target": [2, 3, 1, 1, 2, 2]})
    nodes, read = pl.DataFrame({"id": ids}), []
    for table in (edges, edges.cast(pl.String)):
        with collecting_notes() as notes:
            graph = Graph.from_frames(table, nodes)
        read.append((graph.ids.to_list(), graph.adjacency.toarray().tolist(), notes))
    assert read[0] == read[1]
