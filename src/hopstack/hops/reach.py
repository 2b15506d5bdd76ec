"""The part of a graph that some rows' answers depend on."""

import torch
from torch import Tensor

from hopstack.hops.sparse import Pattern, SparseMatrix, row_offsets


def walk_back(
    operator: SparseMatrix,
    rows: Tensor,
    steps: int,
    fan_out: int | None = None,
    generator: torch.Generator | None = None,
) -> tuple[Tensor, list[SparseMatrix]]:
    """Cut an operator down to what `steps` products need in order to give these distinct rows.

    Nodes are renumbered by their distance from `rows`. Each product's output rows are then the
    first rows of its input, so a layer finds a node's own value with a slice.

    Args:
        operator: A square operator.
        rows: The rows wanted in the end.
        steps: How many products there are.
        fan_out: If given, each product reads at most this many random entries of a row.
        generator: Draws those entries. By default, torch's own.

    Returns:
        The nodes that the first product reads, and the products' matrices from first to last.
    """
    nodes = rows.long()
    position = operator.pattern.columns.new_full((operator.shape[0],), -1)
    position[nodes] = _count(0, len(nodes), position)
    hops: list[SparseMatrix] = []
    while len(hops) < steps:
        block = operator[nodes]
        if fan_out is not None:
            block = sample_entries(block, fan_out, generator)
        columns = block.pattern.columns
        new = columns[position.index_select(0, columns) < 0].unique()
        position[new] = _count(len(nodes), len(new), position)
        nodes = torch.cat([nodes, new])
        pattern = Pattern(block.pattern.offsets, position.index_select(0, columns), len(nodes))
        # Once nothing new is reached, every earlier product is this same one.
        repeats = steps - len(hops) if fan_out is None and len(new) == 0 else 1
        hops += [SparseMatrix(pattern, block.values)] * repeats
    return nodes, hops[::-1]


def entry_by_entry(hop: SparseMatrix, wanted: Pattern) -> tuple[Tensor, SparseMatrix]:
    """Cut L·X down to some entries of its result.

    Returns:
        The places in the flattened X that they read, starting with their own, and the matrix that
        makes the entries from a column of the values at those places.
    """
    block, count = hop[wanted.rows], len(wanted.columns)
    columns = wanted.columns.index_select(0, block.pattern.rows)
    read = block.pattern.columns.long().mul_(wanted.num_columns).add_(columns)
    pattern = Pattern(block.pattern.offsets, _count(count, len(read), columns), count + len(read))
    return torch.cat([wanted.places, read]), SparseMatrix(pattern, block.values)


def sample_entries(
    matrix: SparseMatrix, fan_out: int, generator: torch.Generator | None = None
) -> SparseMatrix:
    """Keep at most `fan_out` random entries of each row, in their order and with the row's sum."""
    pattern = matrix.pattern
    kept = torch.empty_like(pattern.rows, dtype=torch.bool)
    kept[shuffled_within_rows(pattern, generator)] = places_in_rows(pattern) < fan_out
    rows = pattern.rows[kept]
    sample = SparseMatrix(
        Pattern(row_offsets(rows, pattern.num_rows), pattern.columns[kept], pattern.num_columns),
        matrix.values[kept],
    )
    scale = (matrix.row_sums / sample.row_sums).nan_to_num(1.0, 1.0, 1.0)
    return sample.with_values(sample.values * scale[rows, 0])


def places_in_rows(pattern: Pattern) -> Tensor:
    """Each entry's position within its row."""
    return _count(0, len(pattern.rows), pattern.rows) - pattern.offsets[pattern.rows]


def shuffled_within_rows(pattern: Pattern, generator: torch.Generator | None = None) -> Tensor:
    """An order of the entries that is random within each row and leaves the rows in place."""
    rows = pattern.rows.long()
    keys = torch.randint(1 << 31, rows.shape, generator=generator, device=rows.device)
    return ((rows << 31) + keys).argsort()


def _count(start: int, count: int, like: Tensor) -> Tensor:
    return torch.arange(start, start + count, dtype=like.dtype, device=like.device)
