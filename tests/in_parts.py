"""Lets a few thousand rows count as large data, which is cut into parts."""

from contextlib import contextmanager

import pytest

_SIZES = {
    "schema.large_table.LARGE_ROWS": 2000,
    "schema.large_table.MOST_CELLS_HELD": 6000,
    "graph.parts.parts.SAMPLE_ROWS": 1200,
    "graph.parts.cutting.CELLS_IN_A_PART": 6000,
    "graph.parts.cutting.MOST_IN_ONE_PASS": 4,
    "graph.parts.parts.FEWEST_NODES": 20,
    "graph.parts.routes.FEWEST_NODES": 20,
    "io.large.CELLS_IN_A_PART": 6000,
    "io.chunks.CELLS_IN_A_CHUNK": 5000,
    "io.chunks.BYTES_IN_A_CHUNK": 40_000,
    "io.databases.snapshot.CELLS_IN_A_CHUNK": 5000,
    "io.databases.snapshot._FIRST_ROWS": 100,
}


@contextmanager
def small_sizes():
    with pytest.MonkeyPatch.context() as patch:
        for name, size in _SIZES.items():
            patch.setattr(f"hopstack.{name}", size)
        yield
