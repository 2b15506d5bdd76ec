"""Operators and their one normalisation, the sparse product, reach, block Krylov algebra."""

__all__: list[str] = []
