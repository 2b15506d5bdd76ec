"""Read the files of one data set, in formats that are told apart by their content."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from hopstack.graph.assembly.feature_file import FeatureFile
from hopstack.io import shapes
from hopstack.io.chunks import (
    ParquetFile,
    TextFile,
    count_rows,
    is_worth_cutting,
    memory_to_read_all,
)
from hopstack.io.delimited import read_grid
from hopstack.io.features import read_features
from hopstack.io.files import File
from hopstack.io.formats import format_of
from hopstack.io.grid import Grid
from hopstack.io.header import (
    Clues,
    below_any_title,
    likely_values,
    part_like,
    table_of,
    usual_width,
)
from hopstack.io.label_files import read_label_file
from hopstack.io.network import Network
from hopstack.io.parquet import read_parquet
from hopstack.io.parts import parts_of, with_partition
from hopstack.io.shapes.exports import without_apoc_edges
from hopstack.io.shapes.sizes import without_sizes
from hopstack.io.workbook import BadSheet, read_sheet, read_sheets
from hopstack.runtime.messages import InputError, guesses_alone
from hopstack.runtime.store.budget import DEFAULT_BUDGET, MemoryBudget
from hopstack.runtime.store.store import IN_MEMORY, Store
from hopstack.schema.large_table import large
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule
from hopstack.schema.stacking import stacked, with_later_columns
from hopstack.schema.table import Table
from hopstack.schema.table_sample import TableSample

Content = Table | Network | FeatureFile
LargeFile = ParquetFile | TextFile

_NOT_TABLES = {
    rb"\x80[\x02-\x05]": "a pickle, which is never opened. Save the table as CSV or Parquet",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel file. Save it as plain xlsx or CSV",
    rb"\x89HDF": "an HDF5 file. Save the table as CSV or Parquet",
    rb"ARROW1": "a Feather file. Save the table as CSV or Parquet",
    # Not a time of day, which has two digits after its colon.
    rb"(?:[-+.,\d]++(?: \d++:(?!\d\d\s)[-+.\de]++)++ ?\n){3}": (
        "in the LIBSVM format. Load it with scikit-learn's load_svmlight_file, and save the matrix "
        "with scipy.sparse.save_npz"
    ),
    rb"\s*\[\s*[\[{]": "JSON. Pass features as `features`, and tables as CSV",
}
_SUFFIXES_OF_EDGES = (".edgelist", ".edges", ".ncol")
# A later part is compared with so many runs of cells, or the cost would be quadratic in the parts.
_MOST_COMPARED = 16


@dataclass(frozen=True)
class Source:
    """What the user gave to one option: "edges", "graph", "nodes", "features" or "labels".

    A "table" is one of a database's, and "events" are read as one.
    """

    option: str
    path: Path

    @property
    def role(self) -> str:
        return {"graph": "edges", "events": "table"}.get(self.option, self.option)


def read_sources(
    sources: Sequence[Source],
    roles: Roles,
    plain: bool,
    store: Store = IN_MEMORY,
    budget: MemoryBudget = DEFAULT_BUDGET,
) -> list[tuple[Source, Content]]:
    """What each holds. They are read together since each tells whether another has a header.

    `plain` says that edges come as a table with a row for each, as they do if both ends are named.
    With a mapped store, large tables are read in chunks, and of the edges only the `TableSample`.
    """
    plain |= bool(roles.source and roles.target)
    contents: list[tuple[Source, Content]] = []
    pending: dict[int, list[Grid | Table]] = {}
    opened = _opened(sources, roles, plain) if store.mapped else {}
    if store.mapped and (whole := [s for place, s in enumerate(sources) if place not in opened]):
        _warn_of_reading_whole(whole, budget)
    for place, source in enumerate(sources):
        if place in opened:
            pending[place] = [each.start for each in opened[place]]
            continue
        for content in _read_parts(source, roles, plain):
            if isinstance(content, Grid | Table):
                pending.setdefault(place, []).append(content)
            else:
                contents.append((source, content))
            del content
    for place in list(pending):
        source, own = sources[place], pending.pop(place)  # Popped, to free the memory.
        others = [
            *(each for _, each in contents),
            *(below_any_title(part) if isinstance(part, Grid) else part for part in own[1:]),
            *(p for ps in pending.values() for p in ps),
        ]
        values = [cells for each in others for cells in _values(each)]
        if place not in opened:
            table = _stacked(_tables(own, source, roles, values), source)
        elif (found := _in_chunks(opened[place], source, roles, values, plain, store)) is not None:
            table = found
        else:
            _warn_of_reading_whole([source], budget)
            contents += read_sources([source], roles, plain)
            continue
        del own, others, values
        if source.role != "edges":
            contents.append((source, without_apoc_edges(table)))
        else:
            network = None if plain or place in opened else shapes.network_in_table(table)
            contents.append((source, network or table))
    return sorted(contents, key=lambda content: sources.index(content[0]))


def _warn_of_reading_whole(sources: Sequence[Source], budget: MemoryBudget) -> None:
    needs = {each.path: memory_to_read_all([each.path]) for each in sources}
    largest = max(needs, key=lambda path: needs[path])
    if is_worth_cutting(parts_of(largest)):
        reason = f"{largest} is not a plain table, or its graph has several types or dates"
        budget.check_whole(sum(needs.values()), reason)


def _read_parts(source: Source, roles: Roles, plain: bool) -> Iterator[Content | Grid]:
    """A part that starts with the very header of an earlier one is text like that one."""
    parts, separators = parts_of(source.path), dict[bytes, str]()
    for path in parts:
        file = File.read(path, roles.encoding, roles.schema)
        if separator := separators.get(first_line := file.data[: file.data.find(b"\n") + 1]):
            yield read_grid(file, separator)
            continue
        content = _read(file, source, len(parts) == 1, plain)
        del file
        if first_line and isinstance(content, Grid) and content.separator and _is_headed(content):
            separators[first_line] = content.separator
        yield content


def _is_headed(grid: Grid) -> bool:
    return len(grid) > 1 and grid.lines[0] == 1 and grid.counts[0] == usual_width(grid) > 1


def _read(file: File, source: Source, alone: bool, plain: bool) -> Content | Grid:
    role = source.role
    if role == "features" and (matrix := read_features(file)) is not None:
        if not alone:
            raise InputError(f"{source.path} has several matrices. Save the features as one.")
        return matrix
    if role == "labels" and (labels := read_label_file(file)) is not None:
        return labels
    if (kind := format_of(file)) is not None and role == "edges":
        return kind.read(file)
    if kind is not None and not kind.like_a_table:
        raise InputError(
            f"{file.name} is not a table: it is {kind.name}. Pass a graph as `graph`, "
            "and a matrix or JSON of features as `features`."
        )
    cells = read_cells(file, role)
    if role == "edges" and alone and not plain and isinstance(cells, Grid):
        cells = without_sizes(cells)
        if (network := shapes.network_in_grid(cells)) is not None:
            return network
    if source.option == "graph" and file.suffix not in _SUFFIXES_OF_EDGES:
        raise InputError(
            f"{file.name} is not in a graph format that hopstack reads, such as GraphML, GEXF, "
            "GML, Pajek or node-link JSON. Pass a table of edges as `edges`."
        )
    return cells


def read_workbook(path: Path, roles: Roles) -> dict[str, Table | BadSheet]:
    """A table for each sheet that shows and has cells, by the sheet's name."""
    file = File.read(path)
    with file.parsing("an xlsx workbook"):
        found = read_sheets(file)
    tables: dict[str, Table | BadSheet] = {
        k: v for k, v in found.items() if isinstance(v, BadSheet)
    }
    sheets = {name: sheet for name, sheet in found.items() if not isinstance(sheet, BadSheet)}
    values = {name: _values(sheet) for name, sheet in sheets.items()}
    for name, sheet in sheets.items():
        others = [cells for other in values if other != name for cells in values[other]]
        try:
            [table] = _tables([sheet], Source("table", path), roles, others)
            tables[name] = replace(table, name=f"table {name!r}")
        except InputError as error:
            tables[name] = BadSheet(error, sheet if isinstance(sheet, Grid) else None)
    return tables


def read_cells(file: File, role: str) -> Table | Grid:
    if file.data.startswith(b"PAR1") or file.suffix in (".parquet", ".pq"):
        with file.parsing("Parquet"):
            return read_parquet(file)
    if file.data.startswith(b"PK\x03\x04"):
        with file.parsing("an xlsx workbook"):
            return read_sheet(file, role)
    for start, what in _NOT_TABLES.items():
        if file.starts_like(start):
            raise InputError(f"{file.name} is not a table: it is {what}.")
    return read_grid(file)


def _opened(sources: Sequence[Source], roles: Roles, plain: bool) -> dict[int, list[LargeFile]]:
    """The starts of the large tables, by their places."""
    found, edges = {}, sum(source.role == "edges" for source in sources)
    for place, source in enumerate(sources):
        paths = [
            path for path in parts_of(source.path) if not path.is_file() or path.stat().st_size
        ]
        wanted = roles.in_chunks or (edges < 2 and roles.is_plain)
        if wanted and source.option != "graph" and is_worth_cutting(paths):
            files = [_start_of(path, source, roles, len(paths), plain) for path in paths]
            if all(files):
                found[place] = [each for each in files if each]
    return found


def _start_of(
    path: Path, source: Source, roles: Roles, files: int, plain: bool
) -> LargeFile | None:
    if parquet := ParquetFile.open(path, source.path, files):
        return parquet
    file = TextFile.first_lines(path, roles.encoding, files)
    # What is wrong with the start of a file may be right with the whole, which will tell.
    with suppress(InputError), guesses_alone():
        if file and not format_of(file):
            cells = _read(file, source, files == 1, plain)
            return TextFile(path, source.path, file, cells) if isinstance(cells, Grid) else None
    return None


def _in_chunks(
    files: list[LargeFile],
    source: Source,
    roles: Roles,
    others: list[pl.Series],
    plain: bool,
    store: Store,
) -> Table | None:
    """`None` for a shape that only the whole shows."""
    with guesses_alone():
        samples = _tables([each.start for each in files], source, roles, others)
        if len({frozenset(each.names) for each in samples if len(each)}) > 1:
            return None
        first = _stacked(samples, source)
        other_shape = source.role == "edges" and not plain and shapes.network_in_table(first)
    if other_shape or not len(first) or without_apoc_edges(first) is not first:
        return None
    chunks = [each.chunks(sample, store) for each, sample in zip(files, samples, strict=True)]
    if None in chunks:
        return None
    every = [chunk for each in chunks for chunk in each or ()]
    if roles.in_chunks:
        return large(first, every, count_rows([source.path]))
    sample = TableSample.of(first, every, store)
    return sample if source.role == "edges" else sample.whole(roles)


def _stacked(tables: list[Table], source: Source) -> Table:
    parts = with_later_columns([with_partition(table, source.path) for table in tables])
    return stacked(parts, str(source.path))


def _tables(
    parts: Sequence[Grid | Table], source: Source, roles: Roles, others: list[pl.Series]
) -> list[Table]:
    tables: list[Table] = []
    for part in parts:
        if isinstance(part, Grid):
            first = next((table for table in tables if table.names), None)
            compared = others if first is None else others[:_MOST_COMPARED]
            clues = Clues(
                roles.named(), [part.cells, *compared], roles.follows(Rule.ROW_OF_UNITS_SKIPPED)
            )
            shaped = None
            if source.role not in ("edges", "table") and len(parts) == 1:
                shaped = shapes.nodes_in_grid(part, source.role, clues)
            if shaped is not None:
                part = shaped
            else:
                part = table_of(part, clues) if first is None else part_like(first, part, clues)
        tables.append(part)
    return tables


def _values(content: Content | Grid) -> list[pl.Series]:
    """The cells that are data for certain."""
    if isinstance(content, Grid):
        return [likely_values(content)]
    if isinstance(content, FeatureFile):
        return [] if content.ids is None else [content.ids]
    if isinstance(content, Network):
        return _values(content.edges if content.nodes is None else content.nodes)
    return [cells for cells in content.frame if cells.dtype == pl.String]
