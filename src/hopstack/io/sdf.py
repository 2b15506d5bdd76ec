"""A structure-data file (SDF): each record is a molfile, followed by its properties."""

import re
from typing import Any

import polars as pl

from hopstack.chemistry.parsing import rdkit
from hopstack.io.files import File
from hopstack.schema.table import Table

_SUFFIXES = (".sdf", ".sd", ".mol")
_HEADING = re.compile(r"(?m)^>[^<\n]*<([^\n]+)>[^\n]*\n")
# Three lines come before that of the counts, but writers add blank ones and strip them.
_BEFORE_COUNTS = re.compile(r"(?s)(.*?)(?=(?m:^)[ \d]{6}[^\n]* V[23]000)")


def read_sdf(file: File) -> Table | None:
    """A row for each record, with its `smiles`, `title` and properties. `None` for another file."""
    if file.suffix not in _SUFFIXES and not file.starts_like(rb"(.*\n){3}[ \d]{6}.* V[23]000\n"):
        return None
    records = re.split(r"(?m)^\$\$\$\$.*\n?", file.utf8().decode())
    with rdkit() as chem:
        rows = [_row(chem, record) for record in records if record.strip()]
    names = dict.fromkeys(["smiles", *(name for row in rows for name in row)])
    columns = {name: pl.Series([row.get(name) for row in rows], dtype=pl.String) for name in names}
    return Table.of_file(columns, file.name)


def _row(chem: Any, record: str) -> dict[str, str | None]:
    if found := _BEFORE_COUNTS.match(record):
        lines = ["", "", "", *found[1].split("\n")]
        record = "\n".join(lines[-4:]) + record[found.end() :]
    structure, end, rest = record.partition("M  END")
    block = structure + end
    # One that is not sanitised is kept so that the user is told what is wrong with it.
    molecule = chem.MolFromMolBlock(block) or chem.MolFromMolBlock(block, sanitize=False)
    row = {"smiles": molecule and chem.MolToSmiles(molecule)}
    if title := structure.partition("\n")[0].strip():
        row["title"] = title
    parts = [part.strip() for part in _HEADING.split(rest)]
    for name, value in zip(parts[1::2], parts[2::2], strict=True):
        # The record's own SMILES stands in only for a structure that is missing.
        if name.casefold() == "smiles":
            row["smiles"] = row["smiles"] or value
        else:
            row[name] = value or None
    return row
