"""A sparse square matrix whose rows are parted among the machines of a Ray cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from hopstack.runtime.store.entries import Entries, turned
from hopstack.runtime.store.rows import strip

if TYPE_CHECKING:
    from hopstack.runtime.parallel.shards import Shards

ENTRIES_IN_A_PART = 2**23
# With several for each worker, those of a lost machine can be shared evenly.
_PARTS_FOR_A_WORKER = 3


def even_parts(offsets: np.ndarray, workers: int) -> list[slice]:
    """Runs of rows with about as many entries each, given how many come before each row.

    >>> even_parts(np.array([0, 4, 6, 8, 12]), workers=1)
    [slice(0, 1, None), slice(1, 3, None), slice(3, 4, None)]
    """
    step = _PARTS_FOR_A_WORKER * max(workers, 1)
    count = step * max(1, -(-int(offsets[-1]) // (step * ENTRIES_IN_A_PART)))
    cuts = np.searchsorted(offsets, np.linspace(0, offsets[-1], count + 1)[1:-1]).tolist()
    return [slice(*pair) for pair in pairwise([0, *cuts, len(offsets) - 1])]


@dataclass(frozen=True, eq=False)
class Partitioned:
    """Like a `csr_array`, as far as that needs no one to hold its entries. See `adjacency.py`.

    Attributes:
        parts: The rows of each of the `shards`.
    """

    shards: "Shards"
    parts: Sequence[slice]

    @classmethod
    def of(cls, matrix: sparse.csr_array, workers: int) -> Self:
        from hopstack.runtime.parallel.shards import Shards

        parts = even_parts(matrix.indptr, workers)
        return cls(Shards.of(strip(matrix, rows) for rows in parts), parts)

    @classmethod
    def dealt(
        cls,
        read: Callable[[Any, Any], tuple[Any, Entries]],
        tasks: Iterable[Any],
        shared: Any,
        parts: Sequence[slice],
    ) -> tuple[Self, list[Any]]:
        """From `read(shared, task)`, which gives a report and some entries. Also those reports."""
        from hopstack.runtime.parallel.shards import Shards

        def deal(task: Any, shared: Any) -> list[Any]:
            report, entries = read(shared, task)
            return [report, *entries.dealt(parts)]

        shards, reports = Shards.dealt(deal, tasks, shared, Entries.matrix, len(parts))
        return cls(shards, parts), reports

    @property
    def shape(self) -> tuple[int, int]:
        return (self.parts[-1].stop,) * 2

    @cached_property
    def indptr(self) -> np.ndarray:
        lengths = [each for _, each in self.each(lambda part, _: np.diff(part.indptr))]
        offsets = np.concatenate([[0], *lengths]).cumsum()
        return offsets.astype(sparse.get_index_dtype(maxval=offsets[-1]))

    @property
    def nnz(self) -> int:
        return int(self.indptr[-1])

    def each(self, function: Callable[..., Any], *shared: Any) -> Iterator[tuple[slice, Any]]:
        """Each part's rows with `function(part, rows, *shared)`, which runs where the part is."""
        found = self.shards.each(function, dict(enumerate(self.parts)), *shared)
        return zip(self.parts, found, strict=True)

    def changed(
        self, function: Callable[..., sparse.csr_array], other: Any = None
    ) -> "Partitioned":
        """With `function(part, rows, other)` for each. Of another such matrix, it gets the part."""
        other = other.shards if isinstance(other, Partitioned) else other
        return Partitioned(self.shards.changed(function, self.parts, other), self.parts)

    def transposed(self) -> "Partitioned":
        parts = self.parts
        shards = self.shards.shuffled(lambda *own: turned(*own).dealt(parts), parts, Entries.matrix)
        return Partitioned(shards, parts)

    def __getitem__(self, which: Any) -> Any:
        """Some rows as a matrix, or for rows and columns the values there."""
        rows, *columns = which if isinstance(which, tuple) else [which]
        rows = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        owners = np.searchsorted([each.stop for each in self.parts], rows, "right")
        order, asked = np.argsort(owners, kind="stable"), {}
        for number in np.unique(owners).tolist() or [0]:
            own = np.flatnonzero(owners == number)
            asked[number] = (rows[own] - self.parts[number].start, *(each[own] for each in columns))
        found = [*self.shards.each(_taken, asked)]
        together = np.concatenate(found) if columns else sparse.vstack(found, format="csr")
        return together[np.argsort(order)]


def _taken(part: sparse.csr_array, which: tuple[np.ndarray, ...]) -> Any:
    return part[which] if len(which) == 2 else part[which[0]]
