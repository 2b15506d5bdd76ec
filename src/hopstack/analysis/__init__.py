"""Measurements of a graph."""

from hopstack.analysis.summary import describe

__all__ = ["describe"]
