"""`Block`: columns of numbers, each of which knows where it came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy import sparse

from hopstack.runtime.store.rows import Matrix

FeatureKind = Literal["number", "category", "bag", "embedding"]


class Feature(NamedTuple):
    """What one column means.

    Attributes:
        name: In the user's words, such as "city = Oslo".
        table: The node type or edge type that it was made from.
        column: The user's column there, unless it was made from several or from none.
        aggregate: How several rows became one value, such as "mean" or "count".
        span: The seconds over which an event's weight falls by a factor of e, or infinity.
    """

    name: str
    table: str
    column: str | None = None
    aggregate: str | None = None
    span: float | None = None


def aggregated(columns: Sequence[Feature], *aggregates: str) -> list[Feature]:
    """All the columns under the first aggregate, then all under the next."""
    return [
        each._replace(name=f"{how} {each.name}", aggregate=how)
        for how in aggregates
        for each in columns
    ]


@dataclass(frozen=True)
class FeatureGroup:
    """The columns `start:stop`, which are scaled alike and explained together.

    A "bag" is sparse and not negative, such as the words of a text. A "number" is standardised.
    An "embedding" has its weight already.

    Attributes:
        section: In dated data, whether they are an entity's "own", or its "near" or "far" history.
    """

    name: str
    kind: FeatureKind
    start: int
    stop: int
    section: str = "own"


@dataclass(frozen=True, eq=False)
class Block:
    """Finite float32 `features` of about unit size, and a `Feature` for each of their columns."""

    features: Matrix
    groups: tuple[FeatureGroup, ...] = ()
    columns: tuple[Feature, ...] = ()

    @classmethod
    def of(cls, features: Matrix, columns: Sequence[Feature], kind: FeatureKind = "number") -> Self:
        """With a group for each column."""
        groups = (FeatureGroup(each.name, kind, k, k + 1) for k, each in enumerate(columns))
        return cls(features.astype(np.float32), tuple(groups), tuple(columns))

    @staticmethod
    def joined(blocks: Sequence["Block"], features: Matrix) -> "Block":
        """Given the features of them all, in this order."""
        starts = np.cumsum([0, *(len(block.columns) for block in blocks)]).tolist()
        groups = (
            replace(group, start=start + group.start, stop=start + group.stop)
            for block, start in zip(blocks, starts, strict=False)
            for group in block.groups
        )
        return Block(features, tuple(groups), tuple(c for block in blocks for c in block.columns))

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, features=self.features[rows])


def side_by_side(parts: Sequence[Matrix], rows: int) -> Matrix:
    if len(parts) == 1 and not sparse.issparse(parts[0]):
        return parts[0]
    if not any(map(sparse.issparse, parts)):
        return np.hstack([np.empty((rows, 0), np.float32), *parts])
    joined = sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
    if joined.nnz <= np.iinfo(np.int32).max:
        joined.indices = joined.indices.astype(np.int32, copy=False)
        joined.indptr = joined.indptr.astype(np.int32, copy=False)
    return joined
