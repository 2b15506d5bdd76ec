"""`Store`: where a matrix lives. Work is written once, and the store decides how it is cut up."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, cast

import numpy as np
from scipy import sparse

from hopstack.runtime.parallel.workers import Workers
from hopstack.runtime.progress import Callback, no_progress
from hopstack.runtime.store.rows import Matrix, Tall, dense


class Store:
    """Holds everything whole, in memory. A large graph has a `Batched` store instead.

    Attributes:
        mapped: Whether matrices are in mapped files, and too large to be held whole.
        float_type: For a sum that has a row for every node.
        progress: Told of the work on the batches that a matrix is cut into.
    """

    mapped: ClassVar[bool] = False
    float_type: ClassVar[type] = np.float64

    def __init__(self, progress: Callback = no_progress) -> None:
        self.progress = progress

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets its matrices as copies, and may be far from any folder of ours."""
        return Store, ()

    def rowwise(self, function: Callable[..., Matrix], *parts: Tall) -> Tall:
        """`function(*parts)`, which treats each row alone. Its rows may come on demand."""
        return function(*parts)

    def total(self, function: Callable[..., Any], *parts: Tall) -> Any:
        """`function(*parts)`, which is a sum over the rows."""
        return function(*parts)

    def stacked(self, parts: Iterable[Matrix]) -> Matrix:
        """Batches of rows, all dense or all sparse, as one matrix."""
        waiting = list(parts)
        if not isinstance(first := waiting[0], np.ndarray):
            return sparse.vstack(waiting, format="csr")
        # Each batch is let go once it is copied, so the rows are never held twice.
        whole = np.empty((stop := sum(map(len, waiting)), *first.shape[1:]), first.dtype)
        while waiting:
            part = waiting.pop()
            whole[stop - len(part) : stop] = part
            stop -= len(part)
        return whole

    def stored(self, matrix: Tall) -> Matrix:
        """All the rows, computed once."""
        return cast(Matrix, matrix)

    def block(self, make: Callable[[], Tall], *made_from: Any) -> np.ndarray:
        """A dense matrix that is worth keeping through a kill. `made_from` decides its values."""
        return dense(make())

    def spans(self, count: int, width: int) -> Iterable[slice]:
        """Batches of `count` rows, each of which has `width` cells."""
        return [slice(0, count)]

    def sample(self, rows: np.ndarray) -> np.ndarray:
        """These rows, or a random choice of as many as there is memory to learn from."""
        return rows

    def owned(self, array: np.ndarray) -> np.ndarray:
        """The same values, in an array that outlives the store."""
        return array

    def within_reach(self, workers: Workers) -> Workers:
        """Who can run a task that reads whole matrices: these workers, or only this process."""
        return workers


IN_MEMORY = Store()
