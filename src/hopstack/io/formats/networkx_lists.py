"""The adjacency lists and edge lists that networkx writes.

Its own readers are passed over, since they cut names at # and stop at NumPy's numbers.
"""

import re
from dataclasses import replace

import polars as pl

from hopstack.io.delimited import read_grid
from hopstack.io.files import File
from hopstack.io.grid import Grid
from hopstack.io.network import ENDS, Network
from hopstack.io.shapes.neighbours import of_neighbours
from hopstack.io.shapes.spaced_names import names_of_several_words, spaces_in_names
from hopstack.runtime.messages import InputError
from hopstack.schema.table import Table

_MOST_ATTRIBUTES = 100
_DICTIONARY = r"[ \t,;](\{(?:'.*)?\})\s*$"
_TUPLE = r"(\([^()]*\))"


def read_adjacency_list(file: File) -> Network:
    data = re.sub(rb"\A#.*(?=\n# GMT )", b"#", file.utf8())  # The command that wrote it.
    if re.search(rb"(?m)^[^#\n{]*+(?<=[ \t,;])\{.*\}$", data):
        raise InputError(
            f"{file.name} is a multi-line adjacency list, which hopstack cannot read. Save the "
            "graph with write_adjlist, write_edgelist or write_graphml."
        )
    grid = _grid(file, _lines(data))
    network = of_neighbours(grid)
    # networkx gives each node a line, so a word without one is part of a name.
    by_networkx = data.startswith(b"#\n# GMT ")
    if by_networkx and network.nodes is not None and len(network.nodes) != len(grid):
        raise InputError(
            f"The names in {file.name} hold spaces, or lines are missing. Write it with "
            "delimiter=',', or as GraphML."
        )
    return network


def read_edge_list(file: File) -> Network:
    """Two ends, which may be tuples, and then a dictionary of attributes or a weight."""
    lines = _lines(file.utf8())
    grid = _grid(file, lines.str.replace(_DICTIONARY, ""))
    dictionaries = lines.str.extract(_DICTIONARY).gather(grid.lines - 1)
    if not dictionaries.count() and (grid.counts == 3).all():
        columns = {"source": grid.column(0), "target": grid.column(1), "weight": grid.column(2)}
    elif (grid.counts == 2).all():
        columns = {"source": grid.column(0), "target": grid.column(1)}
    elif (named := names_of_several_words(grid)) is not None:
        columns = {end: named.edges.frame[end] for end in ENDS}
    else:
        raise spaces_in_names(grid, int((grid.counts != 2).argmax()))
    keys = (
        dictionaries.str.extract_all(r"'\w+': ").explode().drop_nulls().unique(maintain_order=True)
    )
    for key in keys.head(_MOST_ATTRIBUTES):
        value = dictionaries.str.extract(rf"[{{ ]{key}(?:np\.\w+\()?('[^']*'|[^,)}}]*)")
        columns.setdefault(key[1:-3], value.str.strip_chars("'").replace("None", None))
    return Network(replace(Table.of_file(columns, file.name, known=ENDS), lines=grid.lines))


def _lines(data: bytes) -> pl.Series:
    return pl.Series([data.decode()]).str.split("\n").explode()


def _grid(file: File, lines: pl.Series) -> Grid:
    """With tuples in quotes, so that their commas and spaces part nothing."""
    rows = lines.filter(~lines.str.starts_with("#")).head(1000).str.replace_all(_TUPLE, "t")
    rows = rows.filter(rows.str.contains(r"[\s,;]"))
    marks = (mark for mark in "\t,;" if rows.str.contains(mark, literal=True).sum() > len(rows) / 2)
    quoted = lines.str.replace_all(_TUPLE, '"$1"').zip_with(lines.str.starts_with("("), lines)
    data = quoted.str.join("\n").item().encode()
    return read_grid(File(file.name, file.suffix, data), next(marks, " "))
