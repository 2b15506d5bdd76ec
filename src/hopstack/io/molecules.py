"""Read a table of molecules from a file or a data frame."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from hopstack.chemistry.structures import Structures
from hopstack.extras import require_extra
from hopstack.graph.assemble_molecules import assemble_molecules
from hopstack.graph.molecules import Molecules
from hopstack.io.files import File, checked_encoding
from hopstack.io.grid import Grid
from hopstack.io.header import Clues, part_like, table_of, table_under, usual_width
from hopstack.io.parts import parts_of
from hopstack.io.tables import read_cells
from hopstack.messages import InputError
from hopstack.tables.roles import Roles
from hopstack.tables.stacking import stacked
from hopstack.tables.table import Table

_OF_GRAPHS = ("source", "target", "weight", "graph_id", "edge_type", "edge_features")
_OF_GRAPHS_TOO = ("other_kind", "link_by", "key")
_STRUCTURE_FILES = (".sdf", ".sd", ".mol", ".mol2", ".pdb")


def read_molecules(given: Any, smiles: str | None, roles: Roles, beside: bool) -> Molecules:
    """`beside` says that files of a graph were given too."""
    if given is None:
        raise InputError("--smiles names a column of the table of --molecules. Give that too.")
    if beside:
        raise InputError(
            "--molecules is the whole of the data: a table of SMILES, labels and other columns. "
            "Leave out the other files."
        )
    require_extra("molecules")
    for role in (*_OF_GRAPHS, *_OF_GRAPHS_TOO, "directed"):
        if getattr(roles, role):
            flag = role.replace("_", "-")
            raise InputError(f"A molecule's edges are its bonds. Leave out --{flag}.")
    if not isinstance(given, str | PathLike):
        return assemble_molecules(Table.from_frame(given, "the frame"), smiles, roles)
    encoding = roles.encoding or roles.remembered.get("encoding")
    roles = replace(roles, encoding=encoding and checked_encoding(encoding))
    names = [*roles.named(), smiles or roles.remembered.get("smiles", "smiles"), "smiles"]
    tables: list[Table] = []
    for path in parts_of(Path(given)):
        tables.append(_table(File.read(path, roles.encoding), names, tables))
    return assemble_molecules(stacked(tables, str(given)), smiles, roles)


def _table(file: File, names: list[str], earlier: list[Table]) -> Table:
    if file.suffix in _STRUCTURE_FILES:
        raise InputError(
            f"{file.name} holds coordinates, and --molecules takes a table of SMILES. Export it as "
            "CSV, as RDKit's PandasTools.LoadSDF(path, smilesName='smiles') does."
        )
    if not isinstance(cells := read_cells(file, "molecules"), Grid):
        return cells
    if _starts_with_a_molecule(cells):
        return table_under([""] * usual_width(cells), cells)
    clues = Clues(names, [cells.cells])
    return part_like(earlier[0], cells, clues) if earlier else table_of(cells, clues)


def _starts_with_a_molecule(grid: Grid) -> bool:
    """A SMILES is made of letters, and would pass for a heading. So might a heading such as NO."""
    if len(grid) < 2:
        return len(grid) == 1 and bool(Structures.parse(grid.row(0))[0].valid.any())
    first, second = (Structures.parse(grid.row(k)[:50])[0].valid for k in (0, 1))
    return any(one and other for one, other in zip(first, second, strict=False))
