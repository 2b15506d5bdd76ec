"""Short tables for the terminal, which stay aligned beside characters of double width."""

from collections.abc import Sequence

from hopstack.cli.terminal import Lines, printable

MOST_LINES, _NAME_WIDTH = 12, 30


def table(heading: str, rows: Sequence[Sequence[str]], alignments: str) -> Lines:
    """The first rows, with each column aligned left (<) or right (>)."""
    from rich.cells import cell_len

    def padded(cell: str, width: int, alignment: str) -> str:
        gap = " " * (width - cell_len(cell))
        return cell + gap if alignment == "<" else gap + cell

    shown = [[shortened(cell) for cell in row] for row in rows[:MOST_LINES]]
    widths = [max(map(cell_len, column)) for column in zip(*shown, strict=True)]
    lines = ["  ".join(map(padded, row, widths, alignments)).rstrip() for row in shown]
    if len(rows) > MOST_LINES:
        lines.append(f"… and {len(rows) - MOST_LINES:,} more; --json lists them all")
    return [("" if position else heading, line) for position, line in enumerate(lines)]


def shortened(cell: str) -> str:
    from rich.cells import cell_len, set_cell_size

    cell = printable(cell).replace("\n", r"\n")
    return cell if cell_len(cell) <= _NAME_WIDTH else set_cell_size(cell, _NAME_WIDTH - 1) + "…"
