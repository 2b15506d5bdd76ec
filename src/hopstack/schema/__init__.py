"""A user's tables: cells, column types, ids, and which column is which."""

__all__: list[str] = []
