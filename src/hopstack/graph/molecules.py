"""A table with a molecule to a row, as a collection of graphs of atoms."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from hopstack.chemistry.structures import Structures
from hopstack.graph.adjacency import no_edges
from hopstack.graph.collection import GraphCollection
from hopstack.graph.fields import row_numbers
from hopstack.graph.graph import Graph
from hopstack.graph.labels import Split


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Molecules(GraphCollection):
    """Every row of the table is kept. One that holds no molecule has no nodes, and no label.

    Attributes:
        written: Each row's SMILES, as the user wrote it, under the name of its column.
        table: The other columns, as a graph with a node for each row and no edges.
        stripped: Which rows lost a smaller part, such as a salt's counter-ion.
    """

    noun: ClassVar[str] = "molecules"
    structures: Structures
    written: pl.Series
    table: Graph
    stripped: np.ndarray

    def __post_init__(self) -> None:
        # Here, so that it also holds for the labels that a program gives later.
        valid = self.structures.valid
        if (labels := self.labels) is not None:
            numbers = labels.numbers and replace(labels.numbers, known=labels.numbers.known & valid)
            labels = replace(labels, known=labels.known & valid, numbers=numbers)
        splits = (Split(*(part & valid for part in vars(each).values())) for each in self.splits)
        object.__setattr__(self, "labels", labels)
        object.__setattr__(self, "splits", tuple(splits))

    @classmethod
    def around(cls, structures: Structures, table: Graph, **fields: Any) -> Self:
        atoms = structures.atoms()
        union = Graph(
            adjacency=atoms.bonds,
            ids=row_numbers(len(atoms.features)),
            features=atoms.features,
            reading=table.reading,
        )
        fields |= {"structures": structures, "table": table, "ids": table.ids}
        return cls(union=union, offsets=atoms.offsets, **fields)

    def variants(self, row: int, structures: Structures) -> Self:
        """Other molecules, each with this row's other columns."""
        table = _rows(self.table, np.full(len(structures), row))
        stripped = np.zeros(len(structures), bool)
        return self.around(structures, table, written=structures.smiles, stripped=stripped)

    def with_rows(self, positions: np.ndarray, **fields: Any) -> Self:
        return replace(
            self,
            structures=self.structures.take(positions),
            written=self.written.gather(positions),
            table=_rows(self.table, positions),
            stripped=self.stripped[positions],
            **fields,
        )

    def summary(self) -> dict[str, Any]:
        structures, valid = self.structures, self.structures.valid
        return {
            "column": self.written.name,
            "valid": int(valid.sum()),
            "invalid": self.ids.filter(~valid).to_list(),
            "distinct": len(np.unique(structures.twins[valid])),
            "scaffolds": len(np.unique(structures.scaffolds[valid])),
            "stripped": int(self.stripped.sum()),
        }

    def __repr__(self) -> str:
        return f"Molecules(rows={len(self)}, atoms={self.union.num_nodes})"


def _rows(table: Graph, rows: np.ndarray) -> Graph:
    return table.with_nodes(rows, no_edges(len(rows)))
