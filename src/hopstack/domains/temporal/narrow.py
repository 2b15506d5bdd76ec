"""A few dense columns for the rows of a dated table, chosen and scaled by its early rows alone."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from hopstack.domains.temporal.waits import Wait, with_wait
from hopstack.features.block import Feature
from hopstack.features.columns import readers
from hopstack.features.columns.coded import Coded, coded
from hopstack.features.columns.encoder import Encoder
from hopstack.features.setup import Setup
from hopstack.graph.tables import FeatureTable
from hopstack.graph.written_types import with_guessed_types
from hopstack.runtime.messages import muted_notes
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import MANY_ROWS, dense
from hopstack.schema.times import DEADLINE_OR_BIRTH
from hopstack.schema.words import words

_ROWS_AT_ONCE = 1_000_000
# Without evidence, an embedding gets only this part of the columns, for its main components.
_FOR_AN_EMBEDDING = 1 / 3
# Of categories and words, so many of the commonest are tried. So few columns are always all kept.
_MOST_TRIED, FEWEST_KEPT = 200, 4
_RAREST = 0.02
# So many events say which values are common, and how numbers are spread.
_ENOUGH_EVENTS = 10_000
# Their sums stay within the range of float32.
_LARGEST = 1e25
_QUANTITY = re.compile(r"quantity|\b(qty|units)\b|qty$")
_PRICE = re.compile(r"price|\bunit (cost|value)\b")


class Named(NamedTuple):
    values: np.ndarray
    columns: list[Feature]


class Encoded(NamedTuple):
    """A table's rows: their scaled columns, and their amounts in the user's units or NaN."""

    scaled: Named
    amounts: Named


@stored("narrow")
@dataclass(frozen=True, eq=False)
class Narrow:
    """The columns of an `encoder` that are `kept`.

    Attributes:
        amounts: What is totalled: each is the product of some of the user's columns.
    """

    encoder: Encoder
    kept: np.ndarray
    amounts: list[list[str]] = field(default_factory=list)

    @classmethod
    def of_nothing(cls) -> Self:
        return cls(Encoder([], {}), np.zeros(0, int))

    @property
    def owners(self) -> np.ndarray:
        """The name of each column's encoding."""
        return self._places[0]

    @cached_property
    def _places(self) -> list[np.ndarray]:
        return [each[self.kept] for each in _layout(self.encoder)]

    @property
    def has_waits(self) -> bool:
        return any(isinstance(each.reader, Wait) for each in self.encoder.encodings)

    def transform(
        self, table: FeatureTable, name: str, setup: Setup, whole: dict[str, Coded] | None = None
    ) -> Encoded:
        """Once it is fitted, an encoder reads raw text cell by cell, unless the `whole` is read."""
        scaled = np.zeros((len(table), len(self.kept)), np.float32, order="F")
        amounts = np.zeros((len(table), len(self.amounts)), np.float32, order="F")
        owners, places = self._places
        for start in range(0, max(len(table), 1) if self.encoder.encodings else 0, _ROWS_AT_ONCE):
            rows = slice(start, min(start + _ROWS_AT_ONCE, len(table)))
            some = table.take(np.arange(rows.start, rows.stop))
            parts = whole or coded(self.encoder, some, name, setup)
            for owner in dict.fromkeys(owners):
                own = np.flatnonzero(owners == owner)
                for place, column in zip(own, parts[owner].columns(places[own]), strict=True):
                    scaled[rows, place] = column
            some = replace(some, columns=self.encoder.matched(some.columns))
            factors = {k: _quantities(some, k, setup) for each in self.amounts for k in each}
            for column, names in zip(amounts.T, self.amounts, strict=True):
                product = np.prod([factors[k] for k in names], axis=0)
                column[rows] = product.clip(-_LARGEST, _LARGEST)
        totalled = [
            Feature(" × ".join(each), name, each[0] if len(each) == 1 else None)
            for each in self.amounts
        ]
        return Encoded(Named(scaled, self.columns(name)), Named(amounts, totalled))

    def columns(self, table: str) -> list[Feature]:
        return [each._replace(table=table) for each in self._columns]

    @cached_property
    def _columns(self) -> list[Feature]:
        columns = [column for each in self.encoder.encodings for column in each.columns("")]
        return [columns[k] for k in self.kept]


@dataclass(frozen=True, eq=False)
class Wide:
    """The columns of a `table` that a `Narrow` is chosen from, at these `places` of its encoding.

    Attributes:
        shares: Of the early rows that have each. A number's is 1.
        components: Each one's place in its embedding, or 0.
        whole: The encoding of all the rows, unless they are too many.
    """

    name: str
    table: FeatureTable
    setup: Setup
    encoder: Encoder
    places: np.ndarray
    shares: np.ndarray
    components: np.ndarray
    whole: dict[str, Coded] | None = None

    @classmethod
    def fit(cls, name: str, table: FeatureTable, rows: np.ndarray, own: bool, setup: Setup) -> Self:
        """All is learned from those of the early `rows` that have any cell."""
        described = np.full(len(table), table.features is not None)
        for column in table.columns:
            described |= column.is_not_null().to_numpy()
        encoder, none, rows = Encoder([], {}), np.zeros(0, int), rows[described[rows]]
        if len(rows) > (enough := MANY_ROWS if own else _ENOUGH_EVENTS):
            rows = np.sort(np.random.default_rng(0).choice(rows, enough, replace=False))
        if len(rows):
            with muted_notes():
                early = with_guessed_types(table.take(rows))
                encoder = _for_dates(Encoder.fit(early, setup), early, own, setup)
        if not encoder.encodings:
            return cls(name, table, setup, encoder, none, none, none)
        whole = coded(encoder, table, name, setup) if len(table) <= _ROWS_AT_ONCE else None
        parts = whole or coded(encoder, early, name, setup)
        rows = rows if whole else np.arange(len(rows))
        shares = np.concatenate([parts[each.name].shares(rows) for each in encoder.encodings])
        owners, components = _layout(encoder)
        kinds = {each.name: each.scaler.kind for each in encoder.encodings}
        of_columns = np.array([kinds[owner] for owner in owners])
        shares[np.isin(of_columns, ("number", "embedding"))] = 1
        components[of_columns != "embedding"] = 0
        too_rare = np.sort(shares[shares < 1])[::-1][_MOST_TRIED:].max(initial=0)
        places = np.flatnonzero(shares > too_rare)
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
        if (parts := self.whole) is None:
            used = np.flatnonzero(np.bincount(weights.indices, minlength=len(self.table)))
            parts = coded(self.encoder, self.table.take(used), self.name, self.setup)
            weights = weights[:, used]
        owners, places = (each[self.places] for each in _layout(self.encoder))
        return np.hstack(
            [parts[k].averaged(weights, places[owners == k]) for k in dict.fromkeys(owners)]
        )

    def encoded(self, narrow: Narrow) -> Encoded:
        """What one that was chosen from it makes of the table."""
        return narrow.transform(self.table, self.name, self.setup, self.whole)

    def narrowed(
        self,
        most: int,
        evidence: np.ndarray | None = None,
        rarest: float = _RAREST,
        totalled: int = 0,
    ) -> Narrow:
        """The best first: by the `evidence`, then numbers and the commonest others, then by spread.

        Without evidence, a category or a word must be in the `rarest` share of the rows. So many
        of the numbers are also `totalled`, besides a quantity times its price.
        """
        scores, spreads = np.zeros((2, self.width)) if evidence is None else evidence
        usual = self.shares >= rarest
        usual &= self.components < max(int(_FOR_AN_EMBEDDING * most), 1)
        order = np.lexsort((-spreads, self.components, -self.shares, -scores))
        kept = self.places[order[(usual | (scores > 0))[order]][:most]]
        owners, encodings = _layout(self.encoder)[0], self.encoder.encodings
        numbers = [each.name for each in encodings if isinstance(each.reader, readers.Number)]
        best = [[name] for name in dict.fromkeys(owners[kept].tolist()) if name in numbers]
        amounts = _products(numbers) + best[:totalled] if totalled else []
        names = {*owners[kept], *(name for each in amounts for name in each)}
        used = np.isin(owners, [*names])
        encoder = _only(self.encoder, [each.name in names for each in encodings])
        return Narrow(encoder, (used.cumsum() - 1)[kept], amounts)


def _layout(encoder: Encoder) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the name of its encoding and its place there."""
    widths = np.array([len(each.reader.names()) for each in encoder.encodings], int)
    owners = np.repeat(np.array([each.name for each in encoder.encodings], object), widths)
    return owners, np.arange(len(owners)) - np.repeat(widths.cumsum() - widths, widths)


def _products(numbers: list[str]) -> list[list[str]]:
    """The columns that multiply to what a line of an order comes to, if there are such.

    >>> _products(["InvoiceNo", "Quantity", "UnitPrice"]), _products(["price", "freight"])
    ([['Quantity', 'UnitPrice']], [])
    """
    prices = [name for name in numbers if _PRICE.search(words(name))]
    quantities = [name for name in numbers if _QUANTITY.search(words(name)) and name not in prices]
    return [[*pair] for pair in zip(quantities[:1], prices[:1], strict=False)]


def _quantities(table: FeatureTable, column: str, setup: Setup) -> np.ndarray:
    values = dense(readers.Number(column, flag_gaps=False).read(table, setup))[:, 0]
    return np.where(np.isfinite(values), values.clip(-_LARGEST, _LARGEST), np.nan)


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
