"""Block Lanczos, and what it gives: the grade of a Krylov space, and any analytic filter."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import scipy
from numpy.polynomial import Chebyshev

from hopstack.hops.block_krylov import Inner, check_count, check_inner, inner_product, signal_on
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.rows import Matrix

Filter = Callable[[np.ndarray], np.ndarray]

# Shares of a column's length below which what is left of it counts as nothing. Features are
# float32, and scaling their noise up to a direction would bring float64's own with it. A filter
# comes to no harm from a direction too many.
_FLOAT32_NOISE, _FLOAT64_NOISE = 1e-6, 1e-12
# A filter treats each column alone, and the work of a Lanczos step grows with the width squared.
_FILTERED_AT_ONCE = 4
_STEPS_TO_SPAN_THE_SPECTRUM, _PROBES, _ROUGHLY = 16, 4096, 1e-3


@dataclass(frozen=True, eq=False)
class Lanczos:
    """L and X, seen from an orthonormal basis V of their Krylov space.

    Attributes:
        blocks: The blocks of V, orthonormal under the inner product. A direction that earlier
            blocks hold already is dropped (classical) or left at zero (loop-interchange).
        diagonal: ⟨Vₖ, L Vₖ⟩ for each block.
        factors: What each block was divided by: X = V₀ B₀, and Bₖ = ⟨Vₖ, L Vₖ₋₁⟩.
        complete: Whether L leads out of the space no more, so that the blocks number the grade.
    """

    blocks: tuple[np.ndarray, ...]
    diagonal: tuple[np.ndarray, ...]
    factors: tuple[np.ndarray, ...]
    complete: bool

    @cached_property
    def basis(self) -> np.ndarray:
        """V: the blocks side by side."""
        return np.hstack(self.blocks)

    @cached_property
    def tridiagonal(self) -> np.ndarray:
        """The block tridiagonal matrix T. If the space is complete, L V = V T."""
        matrix = scipy.linalg.block_diag(*self.diagonal)
        ends = np.cumsum([len(block) for block in self.diagonal])
        for end, factor in zip(ends, self.factors[1:], strict=False):
            rows, columns = slice(end, end + len(factor)), slice(end - factor.shape[1], end)
            matrix[rows, columns], matrix[columns, rows] = factor, factor.T
        return matrix

    @cached_property
    def _used(self) -> np.ndarray:
        """A column of zeros would add an eigenvalue 0, at which a filter may not exist."""
        return np.count_nonzero(self.basis, axis=0) > 0

    @cached_property
    def _eigenpairs(self) -> tuple[np.ndarray, np.ndarray]:
        return np.linalg.eigh(self.tridiagonal[np.ix_(self._used, self._used)])

    def filter(self, function: Filter) -> np.ndarray:
        """V g(T) E₁ B₀: g(L)X if the space is complete, and else an approximation of it."""
        used, (values, vectors) = self._used, self._eigenpairs
        start = np.pad(self.factors[0], ((0, len(used) - len(self.factors[0])), (0, 0)))[used]
        gains = np.asarray(function(values)).reshape(-1, 1)
        return self.basis[:, used] @ (vectors @ (gains * (vectors.T @ start)))


def block_lanczos(
    operator: Matrix,
    signal: Any,
    steps: int | None = None,
    *,
    inner: Inner = "classical",
    tolerance: float = _FLOAT32_NOISE,
) -> Lanczos:
    """Orthonormalise the Krylov matrix of a symmetric L: at most `steps` blocks, or all of it.

    A new direction is dropped if it is shorter than `tolerance`, relative to the longest column of
    X in the first block and to the largest row sum of |L| in later ones.

    >>> lanczos = block_lanczos(np.diag([1.0, 2.0, 2.0]), [1, 1, 1])
    >>> lanczos.basis.shape, np.linalg.eigvalsh(lanczos.tridiagonal).round(9)
    ((3, 2), array([1., 2.]))
    """
    signal = _symmetric_problem(operator, signal, inner)
    if steps is not None:
        check_count("steps", steps)
    *_, last = islice(_lanczos_steps(operator, signal, inner, tolerance), steps)
    return last


def krylov_grade(
    operator: Matrix, signal: Any, *, inner: Inner = "classical", tolerance: float = _FLOAT32_NOISE
) -> int:
    """The fewest blocks m after which further powers of a symmetric L add nothing.

    This is equation 5 of "Break the Ceiling". Rounding can add blocks to a long run. The whole
    basis is kept, so it takes up to N × N values.

    >>> krylov_grade(np.diag([1.0, 2.0, 3.0]), [[1, 0], [1, 0], [0, 1]])
    2
    """
    lanczos = block_lanczos(operator, signal, inner=inner, tolerance=tolerance)
    return sum(bool(block.any()) for block in lanczos.blocks)


def apply_filter(
    operator: Matrix,
    signal: Any,
    function: Filter,
    *,
    inner: Inner = "classical",
    tolerance: float = 1e-10,
    max_steps: int = 200,
) -> np.ndarray:
    """g(L)X for a symmetric L, by block Lanczos, with no eigendecomposition of L.

    Args:
        operator: L.
        signal: X. The result has its shape.
        function: g, applied to an array of eigenvalues. It should be analytic around them all.
        inner: The block inner product.
        tolerance: Stop once three steps running change the result by less than this share.
        max_steps: Refuse if that has not happened after this many steps.

    >>> apply_filter(np.diag([1.0, 4.0]), [1, 1], np.sqrt)
    array([1., 2.])
    """
    block = _symmetric_problem(operator, signal, inner)
    check_count("max_steps", max_steps)
    # At unit length, a small column is not taken for the rounding error of a large one.
    lengths = np.linalg.norm(block, axis=0)
    unit = block / np.where(lengths > 0, lengths, 1)
    filtered = []
    for start in range(0, max(block.shape[1], 1), _FILTERED_AT_ONCE):
        columns = unit[:, start : start + _FILTERED_AT_ONCE]
        steps = _lanczos_steps(operator, columns, inner, _FLOAT64_NOISE)
        filtered.append(_settled(islice(steps, max_steps), function, tolerance))
    return (np.hstack(filtered) * lengths).reshape(np.shape(signal))


def _settled(steps: Iterator[Lanczos], function: Filter, tolerance: float) -> np.ndarray:
    previous, calm = None, 0
    for lanczos in steps:
        result = lanczos.filter(function)
        if not np.isfinite(result).all():
            raise InputError("The filter must be finite from the least eigenvalue to the greatest.")
        # One calm step is not enough: an odd or even filter stands still at every other one.
        change = np.inf if previous is None else np.linalg.norm(result - previous)
        calm = calm + 1 if change <= tolerance * np.linalg.norm(result) else 0
        if lanczos.complete or (calm >= 3 and _resolves(lanczos, function)):
            return result
        previous = result
    if calm >= 3:
        return result
    raise InputError(
        f"The filter has not settled after {len(lanczos.blocks)} steps, as happens if it has a "
        "jump or a pole near an eigenvalue. Smooth it, or raise max_steps or tolerance."
    )


def _resolves(lanczos: Lanczos, function: Filter) -> bool:
    """Whether so many steps can follow the filter. The first ones may all miss a narrow peak."""
    steps = len(lanczos.blocks)
    if steps < _STEPS_TO_SPAN_THE_SPECTRUM:
        return False
    ends = lanczos._eigenpairs[0][[0, -1]]
    grid = np.linspace(ends[0], ends[1], _PROBES)
    gains = np.asarray(function(grid))
    misses = Chebyshev.interpolate(function, steps, ends)(grid) - gains
    return bool(np.abs(misses).max() <= _ROUGHLY * np.abs(gains).max())


def _lanczos_steps(
    operator: Matrix, signal: np.ndarray, inner: Inner, tolerance: float
) -> Iterator[Lanczos]:
    blocks: list[np.ndarray] = []
    diagonal: list[np.ndarray] = []
    longest = np.linalg.norm(signal, axis=0).max(initial=0)
    block, factor = _normalise(signal, inner, tolerance * longest)
    factors, floor = [factor], tolerance * abs(operator).sum(axis=1).max()
    while True:
        blocks.append(block)
        product = operator @ block
        diagonal.append(inner_product(block, product, inner))
        # Against every earlier block, and twice, since the three-term recurrence alone soon
        # loses its orthogonality to rounding.
        block, first = _normalise(_without(product, blocks, inner), inner, floor)
        block, second = _normalise(_without(block, blocks, inner), inner, _FLOAT32_NOISE)
        complete = not block.any()
        yield Lanczos(tuple(blocks), tuple(diagonal), tuple(factors), complete)
        if complete:
            return
        factors.append(second @ first)


def _without(block: np.ndarray, others: list[np.ndarray], inner: Inner) -> np.ndarray:
    for other in others:
        block = block - other @ inner_product(other, block, inner)
    return block


def _normalise(block: np.ndarray, inner: Inner, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """An orthonormal V and a B with block = V B, less the directions no longer than `floor`."""
    if inner == "classical":
        vectors, triangle, order = scipy.linalg.qr(block, mode="economic", pivoting=True)
        rank = np.count_nonzero(np.abs(triangle.diagonal()) > floor)
        return vectors[:, :rank], triangle[:rank, order.argsort()]
    lengths = np.sqrt(inner_product(block, block, inner).diagonal())
    kept = lengths > floor
    return block / np.where(kept, lengths, np.inf), np.diag(lengths * kept)


def _symmetric_problem(operator: Matrix, signal: Any, inner: Inner) -> np.ndarray:
    check_inner(inner)
    block = signal_on(operator, signal)
    if abs(operator - operator.T).max() > _FLOAT32_NOISE * abs(operator).max():
        raise InputError("Lanczos needs a symmetric operator. Use a '-sym' kind, not a '-rw' one.")
    return block
