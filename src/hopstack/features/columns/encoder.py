"""The encoder: fitted on one graph's raw data, and applied to any graph with the same columns."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self, get_args

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.features.columns import readers, scalers
from hopstack.features.columns.choose import Encoding, choose_encodings
from hopstack.features.columns.leaks import warn_of_leaks
from hopstack.features.columns.nearest import link_nearest
from hopstack.features.columns.text_embedding import embed_ahead, meanings_of
from hopstack.features.edge_weights import in_units_of, typical_weight
from hopstack.features.groups import FeatureGroup
from hopstack.features.inputs import Inputs
from hopstack.graph.graph import Graph
from hopstack.graph.units import Data, nodes_of, units_of
from hopstack.runtime.messages import InputError, note, unknown_name
from hopstack.runtime.progress import Callback, no_progress
from hopstack.runtime.store.batched import Batched
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix, Rows, Tall, row_cells, spans
from hopstack.runtime.store.store import IN_MEMORY, Store

# A sparse column of categories or numbers may come out dense, and up to about this wide.
_DENSE_CELLS = 256


@stored("encoder")
@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns raw columns and a feature matrix into finite numbers. Labels never influence it.

    Attributes:
        dropped: Why each unused column is left out.
        weight_unit: The edge weight that counts as 1, like a self-loop. `None` is the typical one
            of the graph at hand. Whole graphs keep training's, so that none affects another.
    """

    encodings: list[Encoding]
    dropped: dict[str, str]
    weight_unit: float | None = 1.0

    @classmethod
    def fit(
        cls, data: Data, bags: scalers.Bags = "tfidf", progress: Callback = no_progress
    ) -> Self:
        """Choose how to encode each column.

        Args:
            bags: How words and the like are scaled: "tfidf", "unit" (the same without the IDF),
                "row-sum" (each row sums to 1) or "raw".
        """
        if bags not in get_args(scalers.Bags):
            raise unknown_name("scaling of words", bags, get_args(scalers.Bags))
        graph = nodes_of(data)
        encodings, dropped = choose_encodings(graph, bags)
        meanings = meanings_of(graph, encodings, progress)
        dropped = {k: v for k, v in dropped.items() if all(m.sources != [k] for m in meanings)}
        by_reason = defaultdict(list)
        for name, reason in dropped.items():
            by_reason[reason].append(name)
        for reason, names in by_reason.items():
            note("guessed", f"Not used as a feature ({reason}): {_listed(names)}.", len(names))
        single = [each.name for each in encodings if each.sources == [each.name]]
        columns = {name: readers.cells_of(graph, name) for name in single}
        warn_of_leaks(data, columns, graph.features)
        unit = None if units_of(data).share_ids else typical_weight(graph.adjacency)
        return cls(encodings + meanings, dropped, unit)

    def rows(self, data: Data) -> Graph:
        """The nodes whose columns it encodes."""
        return nodes_of(data)

    def transform(
        self, data: Data, store: Store = IN_MEMORY, progress: Callback = no_progress
    ) -> Inputs:
        graph = nodes_of(data)
        if graph.history is not None:
            raise InputError(
                "The model was fitted without dates. Leave out --time, or fit again with it."
            )
        graph = replace(graph, columns=self.matched(graph.columns))
        embed_ahead(graph, self.encodings, progress)
        groups, start = [], 0
        for encoding in self.encodings:
            stop = start + len(encoding.reader.names())
            groups.append(FeatureGroup(encoding.name, encoding.scaler.kind, start, stop))
            start = stop
        gaps = dict.fromkeys((encoding.name for encoding in self.encodings), 0)

        def encode(raws: Iterable[Matrix], rows: int) -> Matrix:
            parts = []
            for encoding, raw in zip(self.encodings, raws, strict=True):
                gaps[encoding.name] += encoding.count_gaps(raw)
                parts.append(encoding.scaler.scale(raw))
            return _side_by_side(parts, rows)

        if not isinstance(store, Batched):
            features = encode(
                (encoding.reader.read(graph) for encoding in self.encodings), graph.num_nodes
            )
        else:
            raws = [_read_for_batches(encoding.reader, graph, store) for encoding in self.encodings]
            features = store.stacked(
                encode((raw[rows] for raw in raws), rows.stop - rows.start)
                for rows in spans(graph.num_nodes, max(row_cells(raws), min(start, _DENSE_CELLS)))
            )
        if total := sum(gaps.values()):
            names = _listed([name for name, count in gaps.items() if count])
            text = f"Filled in {total:,} empty, infinite or unreadable cell(s) of {names}"
            note("repaired", f"{text} with a typical value.", total)

        unit = self.weight_unit or typical_weight(graph.adjacency)
        adjacency, units = in_units_of(unit, graph.adjacency, store), units_of(data)
        if graph.link_nearest and start and units.share_ids:
            adjacency = link_nearest(features)
            text = "There are no edges, so each node was linked to those with the nearest features"
            note("guessed", f"{text} ({adjacency.nnz // 2:,} edges).", adjacency.nnz // 2)
        return Inputs(
            adjacency=adjacency,
            features=features,
            groups=tuple(groups),
            ids=graph.ids,
            directed=graph.directed,
            units=units,
            store=store,
        )

    def describe(self) -> list[dict[str, Any]]:
        """The `column`, `type`, `encoding` and `width` of each column, dropped ones last."""
        used = [
            (encoding.name, encoding.type, encoding.scaler.describe(), len(encoding.reader.names()))
            for encoding in self.encodings
        ]
        dropped = [(name, "dropped", reason, 0) for name, reason in self.dropped.items()]
        keys = ("column", "type", "encoding", "width")
        return [dict(zip(keys, row, strict=True)) for row in used + dropped]

    def feature_names(self) -> list[str]:
        """What each encoded column means, such as "age", "city = Oslo" or "title: graph"."""
        return [name for encoding in self.encodings for name in encoding.reader.names()]

    def sources(self) -> list[str]:
        """The names of the columns that training used."""
        return [name for encoding in self.encodings for name in encoding.sources]

    def matched(self, table: pl.DataFrame) -> pl.DataFrame:
        """The columns that training used, under the names that they had then."""
        present = {column.name: column for column in table}
        loosely = {name.strip().casefold(): column for name, column in present.items()}
        needed = self.sources()
        found = {name: present.get(name, loosely.get(name.strip().casefold())) for name in needed}
        if missing := [name for name, column in found.items() if column is None]:
            raise InputError(
                f"The model was trained with the column(s) {_listed(missing)}, which this data "
                f"lacks. Its columns are: {_listed(table.columns) or 'none'}. "
                "Add what is missing; the cells may be empty."
            )
        return pl.DataFrame(found)


def _read_for_batches(reader: readers.Reader, graph: Graph, work: Batched) -> Tall:
    """Plain numbers are read on demand. The rest is read whole, so its notes count all rows."""
    if isinstance(reader, readers.Number):
        column = graph.columns.get_column(reader.column)
        if column.dtype.is_numeric():
            return Rows(lambda cells: reader.read(replace(graph, columns=cells.to_frame())), column)
    raw = reader.read(graph)
    return raw if raw is graph.features else work.stored(raw)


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
