"""Features that come as a matrix, and how its rows are matched to the nodes."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.graph.assembly.edges import EdgeList
from hopstack.graph.tables import row_numbers
from hopstack.runtime.messages import InputError, note
from hopstack.runtime.store.rows import Matrix
from hopstack.schema.cells import as_numbers
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import positions_in
from hopstack.schema.role_columns import is_called_like_ids
from hopstack.schema.table import Table, is_plain

MAX_FEATURES = 10_000_000


@dataclass(frozen=True, eq=False)
class FeatureFile:
    """Numeric features from a file. Without `ids`, its rows are those of the node table."""

    matrix: Matrix
    name: str
    ids: pl.Series | None = None

    def numbered(self, edge_list: EdgeList | None) -> "FeatureFile":
        """With its row numbers for ids: from 0, unless the edges go from 1 to the last row."""
        rows = self.matrix.shape[0]
        ends = pl.Series([0]) if edge_list is None else edge_list.ends.cast(pl.Int64, strict=False)
        if ends.min() != 1 or ends.max() != rows:
            return replace(self, ids=row_numbers(rows))
        Guess.NUMBERED.say(file=self.name, first=1)
        return replace(self, ids=row_numbers(rows + 1)[1:])

    def numbered_by(
        self, nodes: Table, ids: pl.Series, edge_list: EdgeList | None
    ) -> "FeatureFile":
        """`numbered`, if the table lists some of those numbers and not every row."""
        rows, numbers = self.matrix.shape[0], ids.cast(pl.Int64, strict=False)
        if len(nodes) >= rows or numbers.has_nulls() or not numbers.is_between(0, rows).all():
            return self
        numbered = self.numbered(edge_list)
        if (positions_in(ids, pl.Series(numbered.ids)) < 0).any():
            return self
        Guess.ROWS_BY_ID.say(file=self.name, other=nodes.name)
        return numbered

    def check_aligned(self, nodes: Table, ids: pl.Series) -> None:
        """Without ids, it must have a row for each row of the node table."""
        if self.matrix.shape[0] != len(nodes):
            raise InputError(
                f"{self.name} has {self.matrix.shape[0]:,} rows and {nodes.name} has "
                f"{len(nodes):,}. Give one row of features for each row of the table, in its order."
            )
        numbers = row_numbers(len(ids))
        if not ids.equals(numbers) and ids.sort().equals(numbers.sort()):
            note(
                "warning",
                f"The rows of {self.name} were matched to the rows of {nodes.name} in order, not "
                "by id. If row 0 belongs to the node with id 0, sort the table by id.",
            )

    def take(self, rows: np.ndarray) -> Matrix:
        """Row -1 is empty in a sparse matrix, and NaN in a dense one."""
        matrix = self.matrix
        if np.array_equal(rows, np.arange(matrix.shape[0])):
            return matrix
        if isinstance(matrix, np.ndarray):
            taken = matrix[rows]
            taken[rows < 0] = np.nan
            return taken
        empty = sparse.csr_array((1, matrix.shape[1]), dtype=matrix.dtype)
        return sparse.vstack([matrix, empty], format="csr")[rows]


def from_pairs(table: Table, num_rows: int | None) -> FeatureFile | Table:
    """A table with a row for each id and feature, and perhaps its value. Any other, as it is.

    Numbered features give a matrix, and named ones a list of words. `num_rows` is the length of
    the node table, which a table of small counts without ids would share.
    """
    names = table.without([table.index]).names
    if len(names) not in (2, 3) or not all(map(is_plain, table.frame)):
        return table
    cells = pl.DataFrame({str(place): table.text(name) for place, name in enumerate(names)})
    owners, features = cells["0"], cells["1"]
    by_position = len(table) == num_rows and not is_called_like_ids(names[0])
    if by_position or owners.has_nulls() or features.has_nulls():
        return table
    pairs = cells.unique(maintain_order=True)
    if pairs.height < 0.95 * len(table) or owners.n_unique() > 0.9 * pairs.height:
        return table
    if pairs.select("0", "1").is_duplicated().any():
        return table
    ids, numbers = owners.unique(maintain_order=True), pairs["1"].cast(pl.Int64, strict=False)
    values = as_numbers(pairs["2"]) if len(names) == 3 else pl.ones(pairs.height, eager=True)
    numbered = not numbers.has_nulls() and numbers.is_between(0, MAX_FEATURES - 1).all()
    if numbered and not values.has_nulls():
        Guess.PAIRS.say(file=table.name)
        where = positions_in(pairs["0"], ids), numbers.to_numpy()
        entries = values.cast(pl.Float32).to_numpy()
        return FeatureFile(sparse.csr_array((entries, where)), table.name, ids)
    if len(names) == 3 or as_numbers(features).count():
        return table
    Guess.PAIRS.say(file=table.name)
    words = pairs.group_by("0", maintain_order=True).agg("1")
    columns = {names[0]: words["0"], names[1]: words["1"]}
    return Table.of_file(columns, table.name, known={"id": names[0]})
