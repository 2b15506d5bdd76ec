"""For data without edges: each row is answered as if it alone had joined the rows of the fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.features.blocks import Blocks
from hopstack.features.by_id import KnownLabels, keeps_ids
from hopstack.features.columns.nearest import links_to_nearest
from hopstack.features.degrees import degree_statistics
from hopstack.graph.adjacency import no_edges
from hopstack.graph.entities import Nodes
from hopstack.graph.tables import row_numbers
from hopstack.models.model import Fitted, Model, Which, Wrapper
from hopstack.models.training.run import Run
from hopstack.runtime.messages import muted_notes
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix, Tall, dense
from hopstack.targets.positives import Positives

# Under this name, joined blocks say how many of their rows are the fit's.
FITTED_ROWS = "fitted rows"


@stored("among the fitted rows")
@dataclass(frozen=True, eq=False)
class AmongFitted(Wrapper):
    """It holds the fit's graph. A new row's links go one way, so nothing flows from it."""

    features: Matrix
    adjacency: sparse.csr_array
    ids: pl.Series
    known: KnownLabels

    @classmethod
    def fit(cls, blocks: Blocks, run: Run, /, fitted: Fitted) -> Fitted:
        """`fitted` as it is, if it was given edges or reads none."""
        inputs, model = blocks.inputs, fitted.model
        if not inputs.link_nearest:
            return fitted
        if not model.reads_labels:
            alone = replace(inputs, adjacency=no_edges(inputs.num_rows), same_nodes=False)
            with muted_notes():
                unlinked = model.outputs(blocks.on(alone, blocks.known))
            if np.array_equal(unlinked, model.outputs(blocks)):
                return fitted
        known = KnownLabels.of(inputs, blocks.known, model.reads_labels)
        by_id = model.reads_labels or keeps_ids(blocks.basis)
        ids = inputs.ids if by_id else row_numbers(inputs.num_rows)
        kept = cls(model, inputs.features, inputs.adjacency, ids, known)
        return replace(fitted, model=kept)

    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        if isinstance(blocks.target, Positives):
            return self.outputs(blocks)[rows]
        joined, places = self._joined(blocks)
        return self.model.scores(joined, places[rows])

    def outputs(self, blocks: Blocks) -> np.ndarray:
        joined, places = self._joined(blocks)
        outputs = self.model.outputs(joined)[places]
        if isinstance(blocks.target, Positives):  # A rank is among the given rows.
            return blocks.target.ranked(outputs[:, 0], blocks.known.rows)
        return outputs

    def embeddings(self, blocks: Blocks) -> Tall:
        joined, places = self._joined(blocks)
        return self.model.embeddings(joined)[places]

    def afresh(self, blocks: Blocks) -> Model:
        """Questions about changed links are about those of the graph at hand."""
        return self.model.afresh(blocks)

    def holds(self, blocks: Blocks) -> bool:
        """Whether these are the rows of the fit, or have edges of their own."""
        given = blocks.inputs.features
        if not blocks.inputs.link_nearest or given is self.features:
            return True
        return given.shape == self.features.shape and not abs(given - self.features).sum()

    def _joined(self, blocks: Blocks) -> tuple[Blocks, np.ndarray]:
        """The fit's rows and then the new ones, and where each of the given rows is among them."""
        if not blocks.inputs.link_nearest:
            return blocks, np.arange(blocks.inputs.num_rows)
        return blocks.once((self, "joined"), lambda: self._join(blocks))

    def _join(self, blocks: Blocks) -> tuple[Blocks, np.ndarray]:
        given, count = blocks.inputs.features, len(self.ids)
        in_full = isinstance(self.features, np.ndarray)
        rows = dense(given) if in_full else sparse.csr_array(given)
        places = np.array([self._twins.get(key, -1) for key in _keys(rows)], np.int64)
        new = np.flatnonzero(places < 0)
        if given is self.features and not len(new):
            return blocks, places
        places[new], size = count + np.arange(len(new)), count + len(new)
        links, nearest = links_to_nearest(rows[new], self.features, np.diff(self.adjacency.indptr))
        adjacency = sparse.vstack([self.adjacency, links], format="csr")
        adjacency.resize(size, size)
        parts = [self.features, rows[new]]
        inputs = replace(
            blocks.inputs,
            features=np.vstack(parts) if in_full else sparse.vstack(parts, format="csr"),
            adjacency=adjacency,
            # No id of a user's holds this separator.
            ids=pl.concat([self.ids, ("\x1f" + row_numbers(len(new))).alias(self.ids.name)]),
            entities=Nodes(size),
            same_nodes=True,
        )
        joined = blocks.on(inputs, self.known.on(inputs, blocks.target))
        # Measured here, roles would count the new rows. Each takes that of its nearest instead.
        like = np.append(np.arange(count), nearest)
        joined.shared("degrees", lambda: degree_statistics(self.adjacency, False)[like])
        joined.shared(FITTED_ROWS, lambda: count)
        return joined, places

    @cached_property
    def _twins(self) -> dict[bytes, int]:
        """The fitted row that answers for some features. Of copies, no one's label may decide."""
        labelled = self.ids.is_in(self.known.ids.implode()).to_list()
        open_rows: dict[bytes, int] = {}
        others: dict[bytes, int] = {}
        for row, key in enumerate(_keys(self.features)):
            if labelled[row]:
                others[key] = -1 if key in others else row
            else:
                open_rows.setdefault(key, row)
        return others | open_rows


def _keys(rows: Matrix) -> Iterator[bytes]:
    if isinstance(rows, np.ndarray):
        return (row.tobytes() for row in rows.astype(np.float32, copy=False))
    rows = rows.sorted_indices()
    cells = np.column_stack([rows.indices, rows.data]).astype(np.float64, order="C")
    return (row.tobytes() for row in np.split(cells, rows.indptr[1:-1]))
