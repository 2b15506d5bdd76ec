"""The polynomials in L whose products with X make up a Krylov matrix."""

from typing import Any, TypeVar

from hopstack.runtime.messages import InputError, unknown_name

BASES = ("powers", "chebyshev")

Block = TypeVar("Block", bound=Any)  # A NumPy array or a tensor.


def next_block(basis: str, product: Block, earlier: Block | None) -> Block:
    """Block k + 1, from L times block k, and from block k − 1 if there is one.

    Powers need no more than the product. Chebyshev's Tₖ₊₁ is 2·L·Tₖ − Tₖ₋₁. `earlier` may have
    more rows than the product, and its first rows are then read.
    """
    if basis == "powers" or earlier is None:
        return product
    return 2 * product - earlier[: len(product)]


def within_unit_interval(operator: str) -> bool:
    """Whether this kind of operator has its eigenvalues in [−1, 1] on every undirected graph."""
    return operator.startswith(("affinity-", "renormalised-", "stretched-", "lazy-"))


def check_basis(basis: str, operator: str | None = None) -> None:
    if basis not in BASES:
        raise unknown_name("basis", basis, BASES)
    if basis == "chebyshev" and operator is not None and not within_unit_interval(operator):
        raise InputError(
            f"Chebyshev polynomials blow up outside -1 to 1, where the operator {operator!r} has "
            "eigenvalues. Use the operator 'stretched-sym', or the basis 'powers'."
        )
