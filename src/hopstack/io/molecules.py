"""Read a table of molecules from a file or a data frame."""

import re
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from hopstack.chemistry.structures import Structures
from hopstack.graph.assemble_molecules import assemble_molecules
from hopstack.graph.molecules import Molecules
from hopstack.io.files import File, checked_encoding
from hopstack.io.grid import Grid
from hopstack.io.header import Clues, part_like, table_of, table_under, usual_width
from hopstack.io.parts import parts_of
from hopstack.io.smiles_lines import read_smiles_lines
from hopstack.io.tables import read_cells
from hopstack.runtime.extras import require_extra
from hopstack.runtime.messages import InputError
from hopstack.schema.roles import Roles
from hopstack.schema.stacking import stacked
from hopstack.schema.table import Table

# The flags that mean nothing here, after the reason.
_REFUSED = {
    "A molecule's edges are its bonds": (
        *("source", "target", "weight", "directed", "graph_id"),
        *("edge_type", "edge_features", "other_kind", "link_by", "key"),
    ),
    "Dates are for questions about nodes, and not for molecules": ("time", "horizon", "at"),
}
_SPELLED_LIKE_SMILES = r"(?=.*[A-Za-z])(\[[^\]]*\]|Cl|Br|[BCNOPSFIbcnops\d()=#/\\%.*:-])+"
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 20, 50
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
    for reason, refused in _REFUSED.items():
        if flags := [f"--{role.replace('_', '-')}" for role in refused if getattr(roles, role)]:
            raise InputError(f"{reason}. Leave out {' and '.join(flags)}.")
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
    cells = read_smiles_lines(file) or read_cells(file, "molecules")
    if not isinstance(cells, Grid):
        return cells
    if _starts_with_a_molecule(cells):
        return table_under([""] * usual_width(cells), cells)
    clues = Clues(names, [cells.cells])
    return part_like(earlier[0], cells, clues) if earlier else table_of(cells, clues)


def _starts_with_a_molecule(grid: Grid) -> bool:
    """A SMILES is made of letters, and would pass for a heading.

    Only the column with the most molecules counts, since a heading such as NO is a SMILES too.
    """
    if not len(grid):
        return False
    first, sample = grid.row(0)[:_SAMPLED_COLUMNS], grid.take(slice(_SAMPLED_ROWS))
    # By its spelling, so that a slip in the first molecule does not make it a heading.
    spelled = [bool(re.fullmatch(_SPELLED_LIKE_SMILES, cell.split(" |")[0])) for cell in first]
    if not any(spelled):
        return False
    columns = (sample.column(place).unique().to_list() for place in range(len(first)))
    lengths = [Structures.parse(cells)[0].smiles.str.len_chars().sum() for cells in columns]
    return max(lengths) > 0 and spelled[lengths.index(max(lengths))]
