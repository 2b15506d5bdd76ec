"""The data model: `Dataset` and `Task`, their assembly from tables, and `Graph`, their face."""

from hopstack.graph.graph import Graph

__all__ = ["Graph"]
