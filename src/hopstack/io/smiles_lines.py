"""A .smi file: on each line a SMILES, and then perhaps a name that may hold spaces and commas."""

import re
from dataclasses import replace

from hopstack.io.delimited import read_grid
from hopstack.io.files import File
from hopstack.io.grid import Grid

_SUFFIXES = (".smi", ".smiles", ".cxsmiles")
# CXSMILES go on after a space, between bars.
_FIRST_CELL = re.compile(rb"(?m)^[ \t]*+([^\s#]\S*+(?: \|[^|\n]*\|)?+) *\t?")


def read_smiles_lines(file: File) -> Grid | None:
    """`None` for any other file, and for an ordinary table that only has the suffix."""
    if file.suffix not in _SUFFIXES:
        return None
    data = file.utf8()
    lines = [words for line in data.splitlines() if (words := line.split()) and line[:1] != b"#"]
    if not lines or re.search(rb'[,;"|]', lines[0][0]):
        return None
    if len(lines[0]) > 2 and b"smiles" in map(bytes.lower, lines[0]):
        return None
    file = replace(file, data=data, encoding=None)
    # As many words on each line are columns, such as a name and a label.
    if len({*map(len, lines)}) == 1 and not re.search(rb"[|\t]", data):
        return read_grid(file, " ")
    return read_grid(replace(file, data=_FIRST_CELL.sub(rb"\1\t", data)), "\t")
