"""Pictures of the analyses. Lines differ in dashes and markers too, so colour is never needed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hopstack.analysis.eigenvalues import Spectrum

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

COLOURS = ("#000000", "#d55e00", "#0072b2", "#009e73", "#aa4499", "#997700", "#332288")
MARKERS = ("o", "s", "^", "x", "D", "v", "+")
_DASHES = ("-", "--", "-.", ":", (0, (6, 2)), (0, (3, 1, 1, 1, 1, 1)), (0, (1, 3)))

NAMES = {
    "gcn": "GCN",
    "snowball": "Snowball",
    "linear-snowball": "Linear Snowball",
    "krylov": "Truncated Krylov",
    "relu": "ReLU",
    "leaky-relu": "LeakyReLU",
    "adarelu": "AdaReLU",
    "elu": "ELU",
    "cora": "Cora",
    "citeseer": "CiteSeer",
    "pubmed": "PubMed",
    "chebyshev": "Chebyshev",
}


def name_of(key: str) -> str:
    """A network, an activation or a dataset, as the papers write it."""
    return NAMES.get(key, key)


def panels(rows: int, columns: int, height: float = 3.0, **shared: Any) -> tuple[Figure, Any]:
    """A figure, and its axes as a two-dimensional array."""
    figure = blank_figure(max(3.7 * columns, 6.5), height * rows + 0.5)
    return figure, add_panels(figure, rows, columns, **shared)


def blank_figure(width: float, height: float) -> Figure:
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def add_panels(figure: Figure | SubFigure, rows: int, columns: int, **shared: Any) -> Any:
    grid = figure.subplots(rows, columns, squeeze=False, **shared)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return grid


def draw_runs(axes: Axes, x: Sequence[float], runs: Any, label: str, style: int) -> None:
    """The mean of the rows of `runs`, in a band of one standard deviation."""
    mean, colour = np.mean(runs, axis=0), COLOURS[style]
    # Staggered, so that lines which coincide still show their markers.
    every = len(x) // 5 if len(x) > 20 else 1
    axes.plot(
        x,
        mean,
        label=label,
        color=colour,
        linestyle=_DASHES[style],
        linewidth=1.3,
        marker=MARKERS[style],
        markevery=(style * every // len(MARKERS), every),
        markerfacecolor="white",
        markersize=5.5,
    )
    if len(runs) > 1:
        deviation = np.std(runs, axis=0, ddof=1)
        axes.fill_between(x, mean - deviation, mean + deviation, color=colour, alpha=0.13, lw=0)


def add_legend(figure: Figure | SubFigure, columns: int, title: str | None = None) -> None:
    """One legend under all panels, with each label once."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        figure.legend(
            list(entries.values()),
            list(entries),
            loc="outside lower center",
            ncols=columns,
            title=title,
            frameon=False,
            handlelength=3.5,
        )


def draw_spectrum(axes: Axes, spectrum: Spectrum) -> None:
    """Bars for counted eigenvalues, and dots for estimated ones."""
    if spectrum.exact:
        width = spectrum.centres[1] - spectrum.centres[0]
        axes.bar(spectrum.centres, spectrum.shares, width, fc="0.8", ec="0.45", label="counted")
    else:
        axes.plot(spectrum.centres, spectrum.shares, "k.:", linewidth=1, label="estimated")
    axes.set(xlabel="Eigenvalue", ylabel="Share of the eigenvalues", xticks=np.linspace(-1, 1, 5))
    axes.yaxis.set_major_formatter(_percent)


def draw_energy(axes: Axes, low_shares: Sequence[tuple[str, float]]) -> None:
    """A bar for each named signal, divided between the channels."""
    rows, low = np.arange(len(low_shares)), np.array([share for _, share in low_shares])
    axes.barh(rows, low, fc="0.75", ec="0.3", label="low channel")
    axes.barh(rows, 1 - low, left=low, fc="white", ec="0.3", hatch="///", label="high channel")
    axes.axvline(0.5, color="black", linestyle="--", label="noise")
    axes.set_yticks(rows, [name for name, _ in low_shares], parse_math=False)
    axes.set(xlabel="Share of the energy", xlim=(0, 1), ylim=(max(len(rows), 1) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(_percent)


def draw_ranks(axes: Axes, runs: Mapping[str, Any], order: Sequence[str], width: int) -> None:
    """A line for each name in `order` that has runs. Its place there sets its style."""
    for style, key in enumerate(order):
        if len(ranks := runs.get(key, ())):
            draw_runs(axes, range(1, len(ranks[0]) + 1), ranks, name_of(key), style)
    axes.set(xlabel="Layer", ylabel="Rank", ylim=(-0.03 * width, 1.05 * width))


def _percent(share: float, _position: float) -> str:
    return f"{100 * share:g}%"
