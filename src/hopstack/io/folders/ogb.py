"""One graph or many, in the raw layout of the Open Graph Benchmark: edge.csv.gz and the rest."""

from pathlib import Path

import numpy as np
import polars as pl

from hopstack.graph.assembly.given import Tables
from hopstack.io.files import File
from hopstack.io.folders.layout import Folder, existing, folders_near
from hopstack.io.network import check_node_count, ends_table
from hopstack.runtime.messages import InputError
from hopstack.schema.table import Table

_PARTS = ("edge", "num-node-list", "num-edge-list", "node-feat", "node-label", "graph-label")
_SPLIT = ("train", "valid", "test")


def find(path: Path) -> Folder | None:
    for folder in [path.parent] if path.name in ("edge.csv", "edge.csv.gz") else folders_near(path):
        files = existing(folder, ((part, f"{part}.csv") for part in _PARTS))
        if set(_PARTS[:3]) <= files.keys():
            raw = folder.resolve()
            splits = sorted(raw.parent.glob("split/*/")) if raw.name == "raw" else []
            for split in splits[:1]:
                files |= existing(split, ((part, f"{part}.csv") for part in _SPLIT))
            return _OgbFolder(files)
    return None


class _OgbFolder(Folder):
    layout = "the layout of OGB"

    @property
    def holds_many(self) -> bool:
        return len(self.numbers("num-node-list")) > 1

    def tables(self) -> Tables:
        sizes = self.numbers("num-node-list")[:, 0]
        lengths = self.numbers("num-edge-list", rows=len(sizes))[:, 0]
        ends, count = self.numbers("edge", 2, int(lengths.sum())), int(sizes.sum())
        check_node_count(count, File.read(self.files["edge"]))
        graphs = np.arange(len(sizes))
        owners = np.repeat(graphs, lengths)
        if not count or (ends >= sizes[owners, None]).any():
            raise InputError(
                f"{self.files['edge']} mentions more nodes than {self.files['num-node-list']} "
                "gives a graph. Number each graph's nodes from 0."
            )
        edges: dict[str, pl.Series] = {}
        nodes = {"id": pl.Series(np.arange(count) - np.repeat(sizes.cumsum() - sizes, sizes))}
        labels = None
        if len(sizes) == 1:
            nodes |= self.columns("node-label", "label", count) | self._split(count)
        else:
            edges["graph"], nodes["graph"] = pl.Series(owners), pl.Series(np.repeat(graphs, sizes))
            if given := self.columns("graph-label", "label", len(sizes)):
                columns = {"graph": pl.Series(graphs)} | given | self._split(len(sizes))
                labels = Table.of_file(columns, str(self.files["graph-label"]))
        return Tables(
            [ends_table(str(self.files["edge"]), *ends.T, **edges)],
            [Table.of_file(nodes, f"the nodes of {self.name}", known={"id": "id"})],
            labels,
            self.features("node-feat", count),
        )

    def _split(self, count: int) -> dict[str, pl.Series]:
        parts = pl.repeat(None, count, dtype=pl.String, eager=True)
        for part in (part for part in _SPLIT if part in self.files):
            rows = self.numbers(part)[:, 0]
            if (rows >= count).any():
                raise InputError(f"{self.files[part]} goes past the {count:,} rows. Correct it.")
            parts.scatter(np.unique(rows), part)
        return {"split": parts} if parts.count() else {}
