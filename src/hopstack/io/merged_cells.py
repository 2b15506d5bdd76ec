"""A sheet's cells that span several rows, whose value the file keeps only in the first."""

import re
import zipfile
from xml.etree import ElementTree

import numpy as np
import polars as pl

from hopstack.runtime.messages import counted, note
from hopstack.schema.role_columns import is_usual_name

# Its column, and its first and last row, all from 0.
Span = tuple[int, int, int]

_MERGED = rb"""mergeCell\s+ref=["']([A-Z]{1,3})([0-9]{1,7}):\1([0-9]{1,7})["']"""


def spans_of(archive: zipfile.ZipFile, sheet: str) -> list[Span]:
    """Columns count from the first one that has a cell, as they do in the loaded sheet."""
    members = {name.lower(): name for name in archive.namelist()}  # Excel ignores their case.
    book, links = (
        ElementTree.fromstring(archive.read(members[member]))
        for member in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    )
    own = next(each for each in book.iterfind(".//{*}sheet") if each.get("name") == sheet)
    id = next(value for key, value in own.items() if key.endswith("}id"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == id)
    content = archive.read(members["xl/" + target.lower().removeprefix("/").removeprefix("xl/")])
    if not (merged := re.findall(_MERGED, content)):
        return []
    used = set(re.findall(rb"""[<:]c\s[^>]*?\br=["']([A-Z]+)[0-9][^>]*(?<!/)>(?!</)""", content))
    left = min(map(column_number, used), default=1)
    return [(column_number(at) - left, int(top) - 1, int(end) - 1) for at, top, end in merged]


def filled_down(columns: list[pl.Series], spans: list[Span], name: str) -> list[pl.Series]:
    """Headings that span two rows stay as they are, or their copies would be data."""
    top = min(
        (int(cells.is_not_null().arg_true()[0]) for cells in columns if cells.count()), default=0
    )
    sources: dict[int, np.ndarray] = {}
    count = 0
    for place, first, last in spans:
        if not 0 <= place < len(columns) or not top < first < len(columns[place]):
            continue
        if (value := columns[place][first]) is not None and not is_usual_name(value):
            if place not in sources:
                sources[place] = np.arange(len(columns[place]))
            sources[place][first : last + 1] = first
            count += 1
    if count:
        note(
            "repaired",
            f"Copied the value of {counted(count, 'merged cell')} in {name} to every row that the "
            "merge covers.",
            count,
        )
    return [
        cells.gather(sources[at]) if at in sources else cells for at, cells in enumerate(columns)
    ]


def column_number(letters: bytes) -> int:
    return sum((code - 64) * 26**place for place, code in enumerate(reversed(letters.upper())))
