"""Cytoscape's SIF: a node, an edge type, and any number of nodes that it is related to."""

from hopstack.io.delimited import read_grid
from hopstack.io.files import File
from hopstack.io.network import Network
from hopstack.io.shapes.neighbours import of_neighbours
from hopstack.runtime.messages import InputError


def read_sif(file: File) -> Network:
    """Names may hold spaces if the file has any tab."""
    grid = read_grid(file, "\t" if b"\t" in file.data else " ")
    if (unfinished := grid.filled() == 2).any():
        raise InputError(
            f"Line {grid.lines[unfinished.argmax()]} of {file.name} has two names. A SIF line has "
            "either one node, or a node, a relation and a node. Complete the line or, if the file "
            "is a table, rename it to end in .txt."
        )
    return of_neighbours(grid, first_neighbour=2)
