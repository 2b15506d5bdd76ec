"""New nodes of a plain graph, each scored among its neighbours."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.domains.graphs.node_blocks import NodeBlocks
from hopstack.domains.links.matrices import strongest
from hopstack.features.blocks import Blocks
from hopstack.features.edge_weights import typical_weight
from hopstack.features.inputs import Inputs
from hopstack.graph.assembly.assemble import assemble
from hopstack.graph.data import Data
from hopstack.graph.entities import Nodes
from hopstack.online.cells import Unusual
from hopstack.online.engine import Ask, Whole
from hopstack.online.source import Rows, ids_in, joined
from hopstack.online.sources import FEATURES
from hopstack.runtime.store.rows import Tall, dense
from hopstack.targets.examples import Supervision

# The part of the graph around a new node: so many nodes, which a walk of so many steps visits most.
_AROUND, _STEPS = 600, 3


class Stored(NodeBlocks):
    """The blocks of a part of a graph. Its first rows are `nodes` of the `whole`, and are its."""

    whole: Blocks
    nodes: np.ndarray

    def compute(self, name: str) -> Tall:
        found = super().compute(name)
        if name in ("features", "compact", "leading"):  # These come from a node's own row.
            return found
        found = np.array(dense(found))
        found[: len(self.nodes)] = self.whole[name][self.nodes]
        return found


class PlainGraph(Whole):
    """A node that was there when the graph was read keeps its answer until it is read again."""

    @property
    def is_behind(self) -> bool:  # type: ignore[override]
        return bool(self.sources.added)

    def add(self, rows: Rows) -> None:
        self._assembled(rows)

    def predict(self, ask: Ask, rows: Rows) -> pl.DataFrame:
        is_known = [text in self.ids.places for text in ask.ids]
        if all(is_known) and not rows:
            return super().predict(ask, rows)
        if ask.reasons or (rows and any(is_known)):
            raise Unusual
        if not (rows or self.sources.added):
            self.ids.require(ask.ids)
        data, inputs = self._assembled(joined([self.sources.added, rows]))
        places, tables = {text: place for place, text in enumerate(data.ids)}, []
        for text, known in zip(ask.ids, is_known, strict=True):
            if known or text not in places:
                tables.append(super().predict(replace(ask, ids=[text]), {}))
            else:
                own = self.data.changed(task=data.task.take(np.array([places[text]])))
                tables.append(self.table(own, self._scored(inputs, places[text]), ask))
        return pl.concat(tables, how="vertical_relaxed")

    def _assembled(self, rows: Rows) -> tuple[Data, Inputs]:
        """These rows as a graph of their own, where an old node has empty cells."""
        sources = self.sources
        tables = {k: v for k, v in sources.by_place.items() if k.startswith(("nodes", FEATURES))}
        named = dict[str | None, None]()
        for place, cells in rows.items():
            ends = [sources.role(place, role) for role in ("source", "target")]
            columns = tables[place].naming if place in tables else [*filter(None, ends)]
            if not columns or not (place in tables or place.startswith("edges")):
                raise Unusual
            named |= dict.fromkeys(text for name in columns for text in ids_in(cells, [name]))
        for text in named:
            if text is None or (text not in self.ids.places and not self.ids.check_new(text)):
                raise Unusual
        for place, source in tables.items():
            if not source.naming:
                raise Unusual
            given = {*ids_in(rows[place], source.naming)} if place in rows else ()
            blank = source.read_ids([text for text in named if text not in given])
            rows = joined([rows, {place: blank}])
        data = assemble(replace(sources.with_rows(rows, alone=True), labels=None), self.roles)
        data = self.pipeline.leaks.removed_from(data)
        inputs = self.pipeline.featurizers.transform(
            data.dataset, data.task, self.space.setup(data)
        )
        if inputs.hetero is not None:
            raise Unusual
        return data, replace(inputs, adjacency=data.dataset.matrix / np.float32(self._unit))

    @cached_property
    def _unit(self) -> float:
        return typical_weight(self.data.dataset.matrix)

    def _scored(self, more: Inputs, node: int) -> np.ndarray:
        whole, links = self.blocks.inputs, more.hops.undirected
        near = np.append(node, links[[node]].indices)
        near = np.union1d(near, links[near].indices)
        places = np.array([self.ids.places.get(text, -1) for text in more.ids.gather(near)])
        new, beside = near[places < 0], np.isin(near, links[[node]].indices)
        old = np.union1d(self._around(places[beside & (places >= 0)]), places[places >= 0])
        count, size = len(old), len(old) + len(new)
        places = np.where(places < 0, count + new.searchsorted(near), old.searchsorted(places))
        adjacency, edges = whole.adjacency[old][:, old], more.adjacency[near][:, near].tocoo()
        adjacency.resize(size, size)
        added = sparse.csr_array((edges.data, (places[edges.row], places[edges.col])), (size, size))
        parts = whole.features[old], more.features[new]
        inputs = replace(
            whole,
            adjacency=adjacency.maximum(added).astype(np.float32),
            features=sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts),
            ids=pl.concat([whole.ids.gather(old), more.ids.gather(new).alias(whole.ids.name)]),
            entities=Nodes(size),
        )
        known = self.blocks.known
        inside = known.take(np.flatnonzero(np.isin(known.rows, old)))
        labels = Supervision.only(replace(inside, rows=old.searchsorted(inside.rows)))
        blocks = Stored(inputs, labels, self.blocks.basis, None, self.space.device)
        blocks.whole, blocks.nodes = self.blocks, old
        return self.pipeline.model.outputs_of(blocks, count + new.searchsorted([node]))

    def _around(self, nodes: np.ndarray) -> np.ndarray:
        """The old nodes that short walks from these visit most."""
        walk = self._walk
        here = sparse.csr_array(
            (np.ones(len(nodes), np.float32), nodes, [0, len(nodes)]), (1, walk.shape[0])
        )
        visits = here
        for _ in range(_STEPS):
            visits = visits + (here := strongest(here @ walk, _AROUND))
        return strongest(visits, _AROUND).indices

    @cached_property
    def _walk(self) -> sparse.csr_array:
        return self.blocks.inputs.hops.walk.matrix(np.dtype(np.float32))
