"""Read a table of molecules from a file or a data frame."""

import re
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hopstack.chemistry.parsing import rdkit
from hopstack.chemistry.structures import Structures
from hopstack.io.files import File
from hopstack.io.grid import Grid
from hopstack.io.header import Clues, part_like, table_of, table_under, usual_width
from hopstack.io.parts import parts_of
from hopstack.io.sdf import read_sdf
from hopstack.io.smiles_lines import read_smiles_lines
from hopstack.io.tables import read_cells
from hopstack.runtime.extras import require_extra
from hopstack.runtime.messages import InputError
from hopstack.schema.roles import Roles
from hopstack.schema.stacking import stacked
from hopstack.schema.table import Table

_SPELLED_LIKE_SMILES = r"(?=.*[A-Za-z])(\[[^\]]*\]|Cl|Br|[BCNOPSFIbcnops\d()=#/\\%.*:-])+"
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 20, 50
_STRUCTURE_FILES = (".mol2", ".pdb")


def read_molecules(given: Any, roles: Roles) -> Table:
    require_extra("molecules")
    if not isinstance(given, str | PathLike):
        return Table.from_frame(_with_smiles_for_objects(given), "the frame")
    fitted = roles.schema and roles.schema.of_table("nodes")
    names = [*roles.named(), (fitted and fitted.roles.get("smiles")) or "smiles", "smiles"]
    tables: list[Table] = []
    for path in parts_of(Path(given)):
        tables.append(_table(File.read(path, roles.encoding, roles.schema), names, tables))
    return stacked(tables, str(given))


def _with_smiles_for_objects(frame: Any) -> Any:
    """As text, an RDKit molecule is its address in memory or a picture."""
    if not isinstance(frame, pl.DataFrame) and not hasattr(frame, "assign"):
        return frame
    objects = (
        name
        for name, kind in zip(frame.columns, frame.dtypes, strict=True)
        if str(kind).lower() == "object"
    )
    with rdkit() as chem:
        written = {
            name: [
                chem.MolToSmiles(each) if isinstance(each, chem.Mol) else None
                for each in frame[name]
            ]
            for name in objects
            if any(isinstance(each, chem.Mol) for each in frame[name])
        }
    if isinstance(frame, pl.DataFrame):
        return frame.with_columns(pl.Series(name, cells) for name, cells in written.items())
    return frame.assign(**written)


def _table(file: File, names: list[str], earlier: list[Table]) -> Table:
    if file.suffix in _STRUCTURE_FILES:
        raise InputError(
            f"{file.name} holds coordinates, and `molecules` takes a table of SMILES or an SDF "
            "file. Export it as one of those."
        )
    if (records := read_sdf(file)) is not None:
        return records
    cells = read_smiles_lines(file) or read_cells(file, "molecules")
    if not isinstance(cells, Grid):
        return cells
    if _starts_with_a_molecule(cells):
        table = table_under([""] * usual_width(cells), cells)
    else:
        clues = Clues(names, [cells.cells])
        table = part_like(earlier[0], cells, clues) if earlier else table_of(cells, clues)
    return _with_empty_rows(table, cells, file)


def _with_empty_rows(table: Table, grid: Grid, file: File) -> Table:
    """A grid drops them, but here each is a missing molecule, and the answers have to line up.

    A bare line is a row only in a table of one column. Below the last molecule, only "" is.
    """
    if table.lines is None or not len(table):
        return table
    first = grid.lines[grid.lines < table.lines[0]].max(initial=0) if table.has_header else 0
    first, last = int(first or table.lines[0]), int(table.lines[-1])
    if grid.separator is None:
        empty = np.setdiff1d(np.arange(first, last), grid.lines).tolist()
    else:
        mark = grid.separator.encode()
        empty = [
            number
            for number, line in enumerate(file.utf8().split(b"\n")[first:], first + 1)
            if not line.strip(b' "' + mark)
            and (b'"' in line or (number < last and (table.width == 1 or mark in line)))
        ]
    if not empty:
        return table
    lines = np.union1d(table.lines, empty)
    rows = np.where(np.isin(lines, table.lines), np.searchsorted(table.lines, lines), -1)
    return replace(table.take(rows), lines=lines)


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
