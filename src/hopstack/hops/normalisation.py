"""The kinds of operator, and the one normalisation that makes them, for NumPy and torch alike."""

from collections.abc import Callable
from typing import Any, NamedTuple

from hopstack.runtime.messages import InputError, unknown_name


class _Recipe(NamedTuple):
    form: str
    scaling: str | None = None


OPERATORS = {
    "adjacency": _Recipe("plain"),  # A
    "adjacency-loops": _Recipe("loops"),  # Ã = A + I
    "affinity-sym": _Recipe("plain", "sym"),  # P = D^-½ A D^-½
    "affinity-rw": _Recipe("plain", "rw"),  # P = D⁻¹ A
    "renormalised-sym": _Recipe("loops", "sym"),  # D̃^-½ Ã D̃^-½
    "renormalised-rw": _Recipe("loops", "rw"),  # D̃⁻¹ Ã
    "stretched-sym": _Recipe("stretched", "sym"),  # D̃^-½ Ã D̃^-½, stretched over [−1, 1]
    "lazy-sym": _Recipe("lazy", "sym"),  # (γI + P) / (1 + γ)
    "lazy-rw": _Recipe("lazy", "rw"),
    "laplacian": _Recipe("laplacian"),  # D − A
    "laplacian-sym": _Recipe("laplacian", "sym"),  # I − P
    "laplacian-rw": _Recipe("laplacian", "rw"),
}


class Factors(NamedTuple):
    """An operator is diag(left)·A·diag(right) + diag(diagonal), where A has no self-loops."""

    left: Any
    right: Any
    diagonal: Any

    def lazy(self, gamma: float) -> "Factors":
        """(γI + L)/(1 + γ)"""
        check_gamma(gamma)
        return Factors(self.left / (1 + gamma), self.right, (gamma + self.diagonal) / (1 + gamma))


def normalised(
    kind: str,
    totals: Any,
    loops: Any,
    gamma: float = 1.0,
    stretch: Callable[[Factors], float] | None = None,
) -> Factors:
    """A node that receives no edge keeps its own value under an affinity.

    Args:
        kind: A key of `OPERATORS`.
        totals: A's row sums, as an array or a tensor.
        loops: The weight of each node's own loop, which is kept and never gets a second.
        gamma: The self-loop weight of the lazy walks.
        stretch: Gives the γ that stretches an operator over [−1, 1], for the kinds that need it.
    """
    if kind not in OPERATORS:
        raise unknown_name("operator", kind, OPERATORS)
    form, scaling = OPERATORS[kind]
    if form in ("loops", "stretched"):
        loops = loops + (loops == 0)
    degrees = totals + loops
    left = right = ones = degrees**0
    if scaling is not None:
        isolated = degrees == 0
        loops, degrees = loops + isolated, degrees + isolated
        left, right = (1 / degrees, ones) if scaling == "rw" else (degrees**-0.5,) * 2
        loops, degrees = loops / degrees, ones
    if form == "laplacian":
        return Factors(-left, right, degrees - loops)
    factors = Factors(left, right, loops)
    if form == "stretched":
        assert stretch is not None
        return factors.lazy(stretch(factors))
    return factors.lazy(gamma) if form == "lazy" else factors


def check_gamma(gamma: float) -> None:
    if not gamma > -1:
        raise InputError(f"gamma must exceed -1, since the filters divide by 1 + gamma: {gamma}.")
