"""Graphs, their operators, and the one sparse product."""

from hopstack.graph.graph import Graph

__all__ = ["Graph"]
