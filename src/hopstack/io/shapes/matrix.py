"""Adjacency matrices as text or in a sheet, with or without names, and PyG's `edge_index`."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.io.grid import Grid
from hopstack.io.header import FOOTER, is_word
from hopstack.io.network import Network, ends_table, not_square
from hopstack.runtime.messages import InputError
from hopstack.schema.cells import MISSING_MARKS, as_numbers
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import positions_in
from hopstack.schema.role_columns import END_NAMES, end_name

# A list of edges with no more columns than this could be square by chance.
_FEW = 5
_TITLE_ROWS, _SAMPLE_ROWS = 20, 1000
_MARKS = {"true": 1.0, "false": 0.0, "x": 1.0}


def adjacency_matrix(grid: Grid) -> Network | None:
    grid = _without_margins(grid)
    if len(grid) < 3 or grid.counts[1] < 3 or (grid.counts[1:] != grid.counts[1]).any():
        return None
    header, body, width = grid.row(0), grid.take(slice(1, None)), int(grid.counts[1])
    ends = {end_name(name) for name in header[:_TITLE_ROWS]}
    of_edges = any(a in ends and b in ends for a, b in END_NAMES if len(a) > 1)
    if len(header) not in (width, width - 1):  # R has no cell in the corner.
        return None
    columns = header[1 - width :]
    # Distances too have the same first row and column, but those start with a number.
    cornered = len(header) < width or not header[0] or is_word(header[0])
    network = _same_names(body, columns) if cornered and len(body) == width - 1 else None
    if network is None and not of_edges and len(header) == width and header[0]:
        if len(grid) == width:
            network = _square(_numbers(grid, 0), grid.name, None)
        elif len(body) == width and (names := _names(header)) is not None:
            network = _square(_numbers(body, 0), grid.name, names)
        elif width > _FEW and _are_flags(_numbers(grid.take(slice(_TITLE_ROWS)), 0)):
            raise not_square(grid.name, "a matrix", (len(grid), width))
    if network is None and cornered and not of_edges:
        network = _other_names(body, columns)
    if network is not None:
        Guess.SHAPE.say(file=grid.name, shape="an adjacency matrix")
    return network


def edge_index(grid: Grid) -> Network | None:
    """A row of sources above a row of targets, perhaps as pandas saves those."""
    if len(grid) not in (2, 3) or grid.counts[0] <= _FEW or (grid.counts != grid.counts[0]).any():
        return None
    indexed = int(grid.row(0)[0] == "")
    if len(grid) == 3 and grid.row(0)[indexed:] != [*map(str, range(grid.counts[0] - indexed))]:
        return None
    ends = _numbers(grid.take(slice(-2, None)), indexed)
    if ends is None or not (np.abs(ends) < 2**53).all() or (ends % 1).any():
        return None
    Guess.SHAPE.say(file=grid.name, shape="two rows, of sources and of targets")
    return Network(ends_table(grid.name, *ends.astype(np.int64)))


def _without_margins(grid: Grid) -> Grid:
    """Without titles, totals, and the empty cell that a last separator leaves."""
    titles = int((grid.take(slice(_TITLE_ROWS)).filled() > 1).argmax())
    grid = grid.take(slice(titles, None))
    for _ in range(2):
        if len(grid) > 1 and FOOTER.fullmatch(grid.row(len(grid) - 1)[0]):
            grid = grid.take(slice(-1))
        last = grid.row(0)[-1]
        if FOOTER.fullmatch(last) or not (last or grid.filled(int(grid.counts[0]) - 1).any()):
            grid = replace(grid, counts=np.maximum(grid.counts - 1, 1))
    return grid


def _same_names(body: Grid, header: list[str]) -> Network | None:
    """With the rows' names above the columns, in any order, or as R respells them."""
    rows, columns = _names(_owners(body)), _names(header)
    if rows is None or columns is None:
        return None
    order = positions_in(rows, columns)
    if (order < 0).any():
        order = np.arange(len(rows))
        unlike = [_respelt(a) != _respelt(b) for a, b in zip(rows, columns, strict=True)]
        if sum(unlike) > len(rows) / 4 or (any(unlike) and not all(map(is_word, columns))):
            return None
        if any(unlike):
            at = unlike.index(True)
            raise InputError(
                f"In the matrix {body.name}, row {body.lines[at]} is called {rows[at]!r} and its "
                f"column {columns[at]!r}. Spell them the same way."
            )
    if (matrix := _numbers(body, 1)) is not None:
        return _of_matrix(matrix[:, order], body.name, rows)
    if len(rows) <= _FEW:
        return None
    each = (_numbers(body.take(slice(row, row + 1)), 1, marked=False) for row in range(len(body)))
    at = next(row for row, numbers in enumerate(each) if numbers is None)
    raise InputError(
        f"Row {body.lines[at]} of the matrix {body.name} has a cell that is not a number. Correct "
        "it."
    )


def _other_names(body: Grid, header: list[str]) -> Network | None:
    """Such as people by clubs, in which most cells are zero."""
    top = body.take(slice(_SAMPLE_ROWS))
    sample = None if _names(_owners(top)) is None else _numbers(top, 1)
    if sample is None or sample.shape[1] < 3 or (sample == 0).mean() < 0.3:
        return None
    numbered = not any(map(is_word, _owners(top)))
    if numbered and sample.shape[1] <= _FEW and not _are_flags(sample):
        return None
    rows, columns, matrix = _names(_owners(body)), _names(header), _numbers(body, 1)
    if rows is None or columns is None or matrix is None:
        return None
    if numbered and rows.is_in(columns.implode()).any():
        raise not_square(body.name, "a matrix", matrix.shape)
    sources, targets = np.nonzero(matrix)
    ids, lines = pl.concat([rows, columns]), body.lines[sources]
    network = Network.of_ends(body.name, rows[sources], columns[targets], ids, lines)
    weights = [] if _are_flags(matrix) else [pl.Series("weight", matrix[sources, targets])]
    return replace(network, edges=network.edges.with_columns(weights))


def _square(matrix: np.ndarray | None, name: str, ids: pl.Series | None) -> Network | None:
    if matrix is None:
        return None
    plain = not matrix.diagonal().any() or (matrix == matrix.T).all() or _are_flags(matrix)
    return _of_matrix(matrix, name, ids) if plain or len(matrix) > _FEW else None


def _of_matrix(matrix: np.ndarray, name: str, ids: pl.Series | None) -> Network:
    """Names that only count, as those of pandas and R do, are no names."""
    for first in (0, 1):
        if ids is None or ids.to_list() == [*map(str, range(first, first + len(ids)))]:
            return Network.of_matrix(matrix, name, first=first)
    return Network.of_matrix(matrix, name, ids)


def _are_flags(matrix: np.ndarray | None) -> bool:
    return matrix is not None and bool(np.isin(matrix, (0, 1)).all())


def _numbers(grid: Grid, skipped: int, marked: bool = True) -> np.ndarray | None:
    """Rows of one length without their first cells, if all are numbers. An empty cell is 0."""
    places = grid.starts[:, None] + np.arange(skipped, grid.counts[0])
    cells = grid.cells.gather(places.ravel())
    numbers = as_numbers(cells, "," if grid.separator == ";" else ".").fill_nan(None)
    at = (numbers.is_null() & cells.is_not_null()).arg_true()
    words = cells.gather(at).str.strip_chars().str.to_lowercase()
    marks = _MARKS if marked and not (numbers != 0).any() else {}  # Among numbers, x is a slip.
    if not words.is_in([*MISSING_MARKS, *marks]).all():
        return None
    numbers.scatter(at, words.replace_strict(_MARKS, default=0.0, return_dtype=numbers.dtype))
    return numbers.fill_null(0).to_numpy().reshape(places.shape)


def _owners(grid: Grid) -> list[str]:
    return grid.column(0).str.strip_chars().fill_null("").to_list()


def _names(cells: list[str]) -> pl.Series | None:
    return pl.Series(cells, dtype=pl.String) if all(cells) and len({*cells}) == len(cells) else None


def _respelt(name: str) -> str:
    """R makes V1 or X1 of a column's number, and dots of its punctuation. People add capitals."""
    return re.sub(r"^[VX](?=\d)|[\W_]", "", name).casefold()
