"""Files and named data sets in, tables out."""

from hopstack.io.datasets import load_dataset
from hopstack.io.read import read_graph, read_graphs

__all__ = ["load_dataset", "read_graph", "read_graphs"]
