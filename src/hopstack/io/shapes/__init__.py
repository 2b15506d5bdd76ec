"""Cells that are not a table with a row for each edge or node, but can be told by their shape.

To add one, write its file and give it a row here.
"""

from hopstack.io.grid import Grid
from hopstack.io.header import Clues
from hopstack.io.network import Network
from hopstack.io.shapes.exports import of_apoc, of_cytoscape
from hopstack.io.shapes.label_lists import labels_after_id
from hopstack.io.shapes.matrix import adjacency_matrix, edge_index
from hopstack.io.shapes.neighbours import adjacency_list, columns_of_neighbours, lists_of_neighbours
from hopstack.io.shapes.spaced_names import names_of_several_words, refuse_spaces_in_names
from hopstack.io.shapes.word2vec import embedding
from hopstack.schema.table import Table

# Each gives `None` for cells of another shape. The first that does not is taken.
_GRIDS_OF_EDGES = (
    adjacency_matrix,
    edge_index,
    names_of_several_words,
    adjacency_list,
    refuse_spaces_in_names,
)
_TABLES_OF_EDGES = (of_apoc, of_cytoscape, lists_of_neighbours, columns_of_neighbours)


def network_in_grid(grid: Grid) -> Network | None:
    """A cheap look spares the plain list of pairs all the others."""
    if not len(grid) or grid.counts.max() < 3:
        return None
    return next(filter(None, (shape(grid) for shape in _GRIDS_OF_EDGES)), None)


def network_in_table(table: Table) -> Network | None:
    return next(filter(None, (shape(table) for shape in _TABLES_OF_EDGES)), None)


def nodes_in_grid(grid: Grid, role: str, clues: Clues) -> Table | None:
    if len(grid) < 2:
        return None
    found = embedding(grid)
    return labels_after_id(grid, clues) if found is None and role != "features" else found
