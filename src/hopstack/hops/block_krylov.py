"""Block Krylov algebra, from section 3 of "Break the Ceiling", on NumPy and SciPy matrices.

A signal X has a row for each node, and L is any square matrix, sparse or dense. All is computed in
float64.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal, get_args

import numpy as np
from scipy import sparse

from hopstack.hops.bases import check_basis, next_block
from hopstack.runtime.messages import InputError, unknown_name
from hopstack.runtime.store.rows import Matrix

Inner = Literal["classical", "global", "loop-interchange"]


def krylov_matrix(
    operator: Matrix, signal: Any, blocks: int, *, basis: str = "powers"
) -> np.ndarray:
    """[X, LX, …, Lᵐ⁻¹X] for m `blocks`. With `basis="chebyshev"`, Tₖ(L) stands for Lᵏ.

    >>> krylov_matrix(np.diag([1.0, 2.0]), [1, 1], 3)
    array([[1., 1., 1.],
           [1., 2., 4.]])
    """
    check_count("blocks", blocks)
    return np.hstack(list(islice(krylov_blocks(operator, signal, basis), blocks)))


def krylov_blocks(operator: Matrix, signal: Any, basis: str) -> Iterator[np.ndarray]:
    """The blocks of the Krylov matrix, without end."""
    check_basis(basis)
    block, earlier = signal_on(operator, signal), None
    while True:
        yield block
        block, earlier = next_block(basis, operator @ block, earlier), block


def block_inner(x: Any, y: Any, inner: Inner = "classical") -> np.ndarray:
    """XᵀY if "classical", trace(XᵀY)·I if "global", and its diagonal if "loop-interchange".

    >>> block_inner([[1, 2]], [[3, 4]], "loop-interchange")
    array([[3., 0.],
           [0., 8.]])
    """
    check_inner(inner)
    x, y = as_block(x), as_block(y)
    if x.shape != y.shape:
        raise InputError(f"An inner product needs equal shapes, not {x.shape} and {y.shape}.")
    return inner_product(x, y, inner)


def as_block(signal: Any) -> np.ndarray:
    """A signal as a dense float64 matrix. A vector becomes one column."""
    try:
        block = np.asarray(signal.toarray() if sparse.issparse(signal) else signal, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"A signal must hold numbers only: {error}.") from error
    if block.ndim not in (1, 2) or not np.isfinite(block).all():
        raise InputError("A signal must be a vector or a matrix, with no empty or infinite value.")
    return block[:, None] if block.ndim == 1 else block


def inner_product(x: np.ndarray, y: np.ndarray, inner: Inner) -> np.ndarray:
    """`block_inner` without its checks. The classical one takes blocks of any two widths."""
    if inner == "classical":
        return x.T @ y
    by_column = np.einsum("ij,ij->j", x, y)
    return by_column.sum() * np.eye(len(by_column)) if inner == "global" else np.diag(by_column)


def signal_on(operator: Matrix, signal: Any) -> np.ndarray:
    block, shape = as_block(signal), getattr(operator, "shape", None)
    if shape is None:
        raise InputError("The operator must be a matrix. Get a graph's from operator_matrix.")
    if shape != (len(block), len(block)):
        raise InputError(
            f"The signal has {len(block):,} rows, so the operator must be square and of that "
            f"size, but it has the shape {shape}."
        )
    return block


def check_inner(inner: str) -> None:
    if inner not in get_args(Inner):
        raise unknown_name("inner product", inner, get_args(Inner))


def check_count(name: str, count: int) -> None:
    if count < 1:
        raise InputError(f"{name} must be at least 1, not {count}.")
