"""The encoder: fitted on one graph's raw data, and applied to any graph with the same columns."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self, get_args

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.features.columns import readers, scalers
from hopstack.features.columns.choose import Block, choose_blocks
from hopstack.features.columns.leaks import warn_of_leaks
from hopstack.features.columns.nearest import link_nearest
from hopstack.graph.collection import GraphCollection
from hopstack.graph.graph import Graph
from hopstack.messages import InputError, note, unknown_name
from hopstack.store.rows import Matrix, Rows, Tall, row_cells, spans
from hopstack.store.work_folder import WorkFolder
from hopstack.training.problem import FeatureGroup, Inputs, State

# A sparse column of categories or numbers may come out dense, and up to about this wide.
_DENSE_CELLS = 256
# Model files hold these names, and the names of these classes' fields.
_STORED: dict[str, type] = {
    "number": readers.Number,
    "counts": readers.Counts,
    "date": readers.Date,
    "category": readers.Category,
    "words": readers.Words,
    "matrix": readers.FeatureMatrix,
    "one-hot": scalers.OneHot,
    "bag": scalers.Bag,
    "sparse-numbers": scalers.SparseNumbers,
    "standardiser": scalers.Standardiser,
}


class Encoder:
    """Turns raw columns and a feature matrix into finite numbers. Labels never influence it.

    Args:
        bags: How words and the like are scaled: "tfidf", "unit" (the same without the IDF),
            "row-sum" (each row sums to 1) or "raw".
    """

    _blocks: list[Block]
    _dropped: dict[str, str]

    def __init__(self, bags: scalers.Bags = "tfidf") -> None:
        if bags not in get_args(scalers.Bags):
            raise unknown_name("scaling of words", bags, get_args(scalers.Bags))
        self.bags = bags

    def fit(self, data: Graph | GraphCollection) -> Self:
        graph = _nodes(data)
        self._blocks, self._dropped = choose_blocks(graph, self.bags)
        by_reason = defaultdict(list)
        for name, reason in self._dropped.items():
            by_reason[reason].append(name)
        for reason, names in by_reason.items():
            note("guessed", f"Not used as a feature ({reason}): {_listed(names)}.", len(names))
        single = [block.name for block in self._blocks if block.sources == [block.name]]
        warn_of_leaks(data, {name: readers.cells_of(graph, name) for name in single})
        return self

    def transform(self, data: Graph | GraphCollection, work: WorkFolder | None = None) -> Inputs:
        """Given a work folder, the features are encoded into it, a batch of rows at a time."""
        graph = _nodes(data)
        graph = replace(graph, columns=self._match(graph.columns))
        groups, start = [], 0
        for block in self._blocks:
            stop = start + len(block.reader.names())
            groups.append(FeatureGroup(block.name, block.scaler.kind, start, stop))
            start = stop
        gaps = dict.fromkeys((block.name for block in self._blocks), 0)

        def encode(raws: Iterable[Matrix], rows: int) -> Matrix:
            parts = []
            for block, raw in zip(self._blocks, raws, strict=True):
                gaps[block.name] += block.count_gaps(raw)
                parts.append(block.scaler.scale(raw))
            return _side_by_side(parts, rows)

        if work is None:
            features = encode((block.reader.read(graph) for block in self._blocks), graph.num_nodes)
        else:
            raws = [_read_for_batches(block.reader, graph, work) for block in self._blocks]
            features = work.stacked(
                encode((raw[rows] for raw in raws), rows.stop - rows.start)
                for rows in spans(graph.num_nodes, max(row_cells(raws), min(start, _DENSE_CELLS)))
            )
        if total := sum(gaps.values()):
            names = _listed([name for name, count in gaps.items() if count])
            text = f"Filled in {total:,} empty, infinite or unreadable cell(s) of {names}"
            note("repaired", f"{text} with a typical value.", total)

        adjacency = graph.adjacency
        if graph.link_nearest and start and isinstance(data, Graph):
            adjacency = link_nearest(features)
            text = "There are no edges, so each node was linked to those with the nearest features"
            note("guessed", f"{text} ({adjacency.nnz // 2:,} edges).", adjacency.nnz // 2)
        return Inputs(
            adjacency=adjacency,
            features=features,
            groups=tuple(groups),
            ids=graph.ids,
            directed=graph.directed,
            offsets=data.offsets if isinstance(data, GraphCollection) else None,
            work=work,
        )

    def describe(self) -> list[dict[str, Any]]:
        """The `column`, `type`, `encoding` and `width` of each column, dropped ones last."""
        used = [
            (block.name, block.type, block.scaler.describe(), len(block.reader.names()))
            for block in self._blocks
        ]
        dropped = [(name, "dropped", reason, 0) for name, reason in self._dropped.items()]
        keys = ("column", "type", "encoding", "width")
        return [dict(zip(keys, row, strict=True)) for row in used + dropped]

    def feature_names(self) -> list[str]:
        """What each encoded column means, such as "age", "city = Oslo" or "title: graph"."""
        return [name for block in self._blocks for name in block.reader.names()]

    def state(self) -> State:
        name_of = {cls: name for name, cls in _STORED.items()}

        def stored(part: object) -> State:
            return {"class": name_of[type(part)], "fields": dict(vars(part))}

        blocks = [
            vars(block) | {"reader": stored(block.reader), "scaler": stored(block.scaler)}
            for block in self._blocks
        ]
        return {"bags": self.bags, "blocks": blocks, "dropped": [*map(list, self._dropped.items())]}

    @classmethod
    def restore(cls, state: State) -> Self:
        def built(part: State) -> Any:
            return _STORED[part["class"]](**part["fields"])

        encoder = cls(state["bags"])
        encoder._dropped = dict(state["dropped"])
        encoder._blocks = [
            Block(**block | {"reader": built(block["reader"]), "scaler": built(block["scaler"])})
            for block in state["blocks"]
        ]
        return encoder

    def _match(self, table: pl.DataFrame) -> pl.DataFrame:
        """The columns that training used, under the names that they had then."""
        present = {column.name: column for column in table}
        loosely = {name.strip().casefold(): column for name, column in present.items()}
        needed = [name for block in self._blocks for name in block.sources]
        found = {name: present.get(name, loosely.get(name.strip().casefold())) for name in needed}
        if missing := [name for name, column in found.items() if column is None]:
            raise InputError(
                f"The model was trained with the column(s) {_listed(missing)}, which this data "
                f"lacks. Its columns are: {_listed(table.columns) or 'none'}. "
                "Add what is missing; the cells may be empty."
            )
        return pl.DataFrame(found)


def _nodes(data: Graph | GraphCollection) -> Graph:
    return data.union if isinstance(data, GraphCollection) else data


def _read_for_batches(reader: readers.Reader, graph: Graph, work: WorkFolder) -> Tall:
    """Plain numbers are read on demand. The rest is read whole, so its notes count all rows."""
    if isinstance(reader, readers.Number):
        column = graph.columns.get_column(reader.column)
        if column.dtype.is_numeric():
            return Rows(lambda cells: reader.read(replace(graph, columns=cells.to_frame())), column)
    raw = reader.read(graph)
    return raw if raw is graph.features else work.scratch(raw)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
    return ", ".join(map(repr, names[:8])) + more


def _side_by_side(parts: list[Matrix], rows: int) -> Matrix:
    if not any(map(sparse.issparse, parts)):
        return parts[0] if len(parts) == 1 else np.hstack([np.empty((rows, 0), np.float32), *parts])
    joined = sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
    if joined.nnz <= np.iinfo(np.int32).max:
        joined.indices = joined.indices.astype(np.int32, copy=False)
        joined.indptr = joined.indptr.astype(np.int32, copy=False)
    return joined
