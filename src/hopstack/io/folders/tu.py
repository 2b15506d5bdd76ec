"""Many graphs in the layout of the TU Dortmund collection: NAME_A.txt and the files beside it."""

import re
from pathlib import Path

import polars as pl

from hopstack.graph.assembly.given import Tables
from hopstack.io.folders.layout import Folder, existing, folders_near
from hopstack.io.network import ends_table
from hopstack.runtime.messages import InputError
from hopstack.schema.table import Table

_LABELS = ("graph_labels", "graph_attributes")
_PARTS = ("A", "graph_indicator", *_LABELS, "node_labels", "node_attributes")


def find(path: Path) -> Folder | None:
    inside = [file for folder in folders_near(path) for file in sorted(folder.glob("*_A.txt*"))]
    for edges in (path, *inside[:1]) if len(inside) < 2 else (path,):
        if name := re.fullmatch(r"(.+)_A\.txt(\.gz)?", edges.name):
            files = existing(edges.parent, ((part, f"{name[1]}_{part}.txt") for part in _PARTS))
            if {"A", "graph_indicator"} <= files.keys():
                return _TuFolder(files)
    return None


class _TuFolder(Folder):
    layout = "the TU layout"
    holds_many = True

    def tables(self) -> Tables:
        graphs, ends = self.numbers("graph_indicator")[:, 0], self.numbers("A", 2)
        count = len(graphs)
        if not count or graphs.min() < 1 or not ((ends >= 1) & (ends <= count)).all():
            raise InputError(
                f"The TU layout counts graphs from 1, and nodes from 1 to the {count:,} rows of "
                f"{self.files['graph_indicator']}. Number those in {self.name} that way."
            )
        tags = self.columns("node_labels", "node_label", count)
        keys = {"graph": pl.Series(graphs), "id": pl.int_range(1, count + 1, eager=True)}
        name, types = str(self.files["graph_indicator"]), dict.fromkeys(tags, "category")
        nodes = Table.of_file(keys | tags, name, known={"id": "id"}, types=types)
        edges = ends_table(str(self.files["A"]), *ends.T)
        labels = None
        if part := next((each for each in _LABELS if each in self.files), None):
            values = self.columns(part, "label", int(graphs.max()))
            numbers = {"graph": pl.int_range(1, int(graphs.max()) + 1, eager=True)}
            labels = Table.of_file(numbers | values, str(self.files[part]))
        return Tables([edges], [nodes], labels, self.features("node_attributes", count))
