"""A few dense columns for the rows of a dated table, chosen and scaled by its early rows alone."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.domains.temporal.waits import Wait, with_wait
from hopstack.features.block import Feature
from hopstack.features.columns.encoder import Encoder
from hopstack.features.setup import Setup
from hopstack.graph.tables import FeatureTable
from hopstack.runtime.messages import muted_notes
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import MANY_ROWS, Matrix, dense
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.table import COLUMN_TYPES, Table
from hopstack.schema.times import DEADLINE_OR_BIRTH
from hopstack.schema.words import words

_ROWS_AT_ONCE = 1_000_000
# Without evidence, an embedding gets only this part of the columns, for its main components.
_FOR_AN_EMBEDDING = 1 / 3
# Of categories and words, so many of the commonest are tried. So few columns are always all kept.
_MOST_TRIED, FEWEST_KEPT = 200, 4
_RAREST = 0.02


class Named(NamedTuple):
    values: np.ndarray
    columns: list[Feature]


@stored("narrow")
@dataclass(frozen=True, eq=False)
class Narrow:
    """The columns of an `encoder` that are `kept`."""

    encoder: Encoder
    kept: np.ndarray

    @classmethod
    def of_nothing(cls) -> Self:
        return cls(Encoder([], {}), np.zeros(0, int))

    @property
    def owners(self) -> np.ndarray:
        """The name of each column's encoding."""
        encodings = self.encoder.encodings
        return np.array([each.name for each in encodings for _ in each.reader.names()])[self.kept]

    @property
    def has_waits(self) -> bool:
        return any(isinstance(each.reader, Wait) for each in self.encoder.encodings)

    def transform(self, table: FeatureTable, name: str, setup: Setup) -> Named:
        """Once it is fitted, an encoder reads raw text cell by cell."""
        found = np.zeros((len(table), len(self.kept)), np.float32)
        for start in range(0, max(len(table), 1) if len(self.kept) else 0, _ROWS_AT_ONCE):
            rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(table)))
            block = self.encoder.apart(table.take(rows), name, setup)
            found[rows] = dense(block.features[:, self.kept])
        return Named(found, self.columns(name))

    def columns(self, table: str) -> list[Feature]:
        columns = [column for each in self.encoder.encodings for column in each.columns(table)]
        return [columns[k] for k in self.kept]


@dataclass(frozen=True, eq=False)
class Wide:
    """The columns of a `table` that a `Narrow` is chosen from, at these `places` of its encoding.

    Attributes:
        shares: Of the early rows that have each. A number's is 1.
        components: Each one's place in its embedding, or 0.
        whole: Those columns of all the rows, unless they are too many.
    """

    name: str
    table: FeatureTable
    setup: Setup
    encoder: Encoder
    places: np.ndarray
    shares: np.ndarray
    components: np.ndarray
    whole: Matrix | None = None

    @classmethod
    def fit(cls, name: str, table: FeatureTable, rows: np.ndarray, own: bool, setup: Setup) -> Self:
        """All is learned from those of the early `rows` that have any cell."""
        described = np.full(len(table), table.features is not None)
        for column in table.columns:
            described |= column.is_not_null().to_numpy()
        encoder, none, rows = Encoder([], {}), np.zeros(0, int), rows[described[rows]]
        if len(rows := rows[:: 1 + len(rows) // MANY_ROWS]):
            with muted_notes():
                early = _typed(table.take(rows))
                encoder = _for_dates(Encoder.fit(early, setup), early, own, setup)
        if not encoder.encodings:
            return cls(name, table, setup, encoder, none, none, none)
        is_whole = len(table) <= MANY_ROWS
        block = encoder.apart(table if is_whole else early, name, setup)
        shares = np.ravel((block.features[rows if is_whole else slice(None)] != 0).mean(axis=0))
        components = np.zeros(len(shares), int)
        for group in block.groups:
            if group.kind in ("number", "embedding"):
                shares[group.start : group.stop] = 1
            if group.kind == "embedding":
                components[group.start : group.stop] = range(group.stop - group.start)
        too_rare = np.sort(shares[shares < 1])[::-1][_MOST_TRIED:].max(initial=0)
        places = np.flatnonzero(shares > too_rare)
        whole = block.features[:, places] if is_whole else None
        return cls(name, table, setup, encoder, places, shares[places], components[places], whole)

    @property
    def width(self) -> int:
        return len(self.places)

    @property
    def is_small(self) -> bool:
        """Whether there is nothing to choose."""
        return self.width <= FEWEST_KEPT and bool((self.shares >= _RAREST).all())

    def averaged(self, weights: sparse.csr_array) -> np.ndarray:
        """The product of some weights on the table's rows and its columns."""
        if self.whole is not None:
            return dense(weights @ self.whole)
        used = np.flatnonzero(np.bincount(weights.indices, minlength=len(self.table)))
        block = self.encoder.apart(self.table.take(used), self.name, self.setup)
        return dense(weights[:, used] @ block.features[:, self.places])

    def known(self, narrow: Narrow) -> Named | None:
        """What one that was chosen from it makes of the table, if that is at hand."""
        if self.whole is None:
            return None
        names = [each.name for each in narrow.encoder.encodings]
        used = [e.name in names for e in self.encoder.encodings for _ in e.reader.names()]
        places = np.searchsorted(self.places, np.flatnonzero(used)[narrow.kept])
        return Named(dense(self.whole[:, places]), narrow.columns(self.name))

    def narrowed(
        self, most: int, evidence: np.ndarray | None = None, rarest: float = _RAREST
    ) -> Narrow:
        """The best first: by the `evidence`, then numbers and the commonest others, then by spread.

        Without evidence, a category or a word must be in the `rarest` share of the rows.
        """
        scores, spreads = np.zeros((2, self.width)) if evidence is None else evidence
        usual = self.shares >= rarest
        usual &= self.components < max(int(_FOR_AN_EMBEDDING * most), 1)
        order = np.lexsort((-spreads, self.components, -self.shares, -scores))
        kept = self.places[order[(usual | (scores > 0))[order]][:most]]
        widths = [len(each.reader.names()) for each in self.encoder.encodings]
        owners = np.repeat(np.arange(len(widths)), widths)
        used = np.isin(np.arange(len(widths)), owners[kept])
        return Narrow(_only(self.encoder, used.tolist()), (used[owners].cumsum() - 1)[kept])


def _for_dates(encoder: Encoder, early: FeatureTable, own: bool, setup: Setup) -> Encoder:
    """Beyond an entity's `own` row, any date but a deadline or a birth may be filled in later."""
    known = [
        own or each.type != "date" or bool(DEADLINE_OR_BIRTH.search(words(each.name)))
        for each in encoder.encodings
    ]
    encoder = _only(encoder, known)
    waits = [each for one in encoder.encodings for each in with_wait(one, early, setup)]
    return replace(encoder, encodings=waits)


def _only(encoder: Encoder, used: list[bool]) -> Encoder:
    pairs = [*zip(encoder.encodings, used, strict=True)]
    left_out = {each.name: "not of use in a history" for each, is_used in pairs if not is_used}
    return Encoder([each for each, is_used in pairs if is_used], encoder.dropped | left_out)


def _typed(table: FeatureTable) -> FeatureTable:
    """With the types that these rows alone suggest."""
    told = {name: each for name, each in table.column_types.items() if each in COLUMN_TYPES}
    texts = pl.DataFrame([each for each in table.columns if each.dtype == pl.String])
    guessed = typed_columns(Table(texts, "", types=told))
    columns = pl.DataFrame([guessed.get_column(c.name, default=c) for c in table.columns])
    return replace(table, columns=columns, column_types=told)
