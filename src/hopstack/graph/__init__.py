"""`Graph` and collections of graphs: their assembly from tables, and conversion."""

from hopstack.graph.graph import Graph

__all__ = ["Graph"]
