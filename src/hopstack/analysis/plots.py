"""Pictures of the analyses. Lines differ in dashes and markers too, so colour is never needed."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hopstack.analysis.eigenvalues import Spectrum

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Figure
    from matplotlib.figure import SubFigure

COLOURS = ("#000000", "#d55e00", "#0072b2", "#009e73", "#aa4499", "#997700", "#332288")
MARKERS = ("o", "s", "^", "x", "D", "v", "+")
_DASHES = ("-", "--", "-.", ":", (0, (6, 2)), (0, (3, 1, 1, 1, 1, 1)), (0, (1, 3)))

_NAMES = {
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
    return _NAMES.get(key, key)


def blank_figure(width: float, height: float) -> Figure:
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def add_panels(figure: Figure | SubFigure, titles: Collection[str], columns: int) -> list[Axes]:
    """A panel under each title, row by row."""
    grid = figure.add_gridspec(-(-len(titles) // columns), columns)
    panels = [figure.add_subplot(grid[place], title=title) for place, title in enumerate(titles)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return panels


def outcome_figure(made: Mapping[str, Any]) -> Figure:
    """The outcome's mean at each date, above the number of nodes that have a label then."""
    figure, dates = blank_figure(8, 5.5), made["dates"]
    titles = {"mean": made["title"], "nodes": f"{made['nodes']} with a label"}
    panels = add_panels(figure, [title.replace("$", r"\$") for title in titles.values()], 1)
    marked = range(0, len(dates), 1 + len(dates) // 7)
    for axes, key in zip(panels, titles, strict=True):
        axes.plot([each[key] for each in dates], color=COLOURS[2], marker=".")
        axes.update_datalim([(0, 0)])
        axes.autoscale_view()
        axes.set_xticks(marked, [dates[place]["date"] for place in marked])
    return figure


def log_ticks(axes: Axes, values: Sequence[int]) -> None:
    """A logarithmic x axis, marked at these values only."""
    axes.set_xscale("log")
    axes.set_xticks(values, map(str, values))
    axes.minorticks_off()


def draw_runs(axes: Axes, x: Sequence[float], runs: Any, label: str, style: int) -> None:
    """The mean of the rows of `runs`, if there are any, in a band of one standard deviation."""
    if not len(runs):
        return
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


def spectrum_figure(spectra: Mapping[str, Sequence[Spectrum]]) -> Figure:
    """A panel for each title, with bars for counted eigenvalues and dots for estimated ones."""
    figure = blank_figure(max(3.7 * len(spectra), 6.5), 3.5)
    for axes, found in zip(
        add_panels(figure, spectra, len(spectra)), spectra.values(), strict=True
    ):
        for each in found:
            if each.exact:
                width = each.centres[1] - each.centres[0]
                axes.bar(each.centres, each.shares, width, fc="0.8", ec="0.45", label="counted")
            else:
                axes.plot(each.centres, each.shares, "k.:", linewidth=1, label="estimated")
        axes.set(xlabel="Eigenvalue", xticks=np.linspace(-1, 1, 5))
        axes.set(ylabel="Share of the eigenvalues", ylim=(0, None))
        axes.yaxis.set_major_formatter(_percent)
    add_legend(figure, 2)
    return figure


def energy_figure(signals: Mapping[str, Sequence[tuple[str, float]]]) -> Figure:
    """A panel for each title, in which a named signal's bar is divided at its low share."""
    figure = blank_figure(3 + 3.5 * len(signals), 1.7 + 0.3 * max(map(len, signals.values())))
    for axes, bars in zip(add_panels(figure, signals, len(signals)), signals.values(), strict=True):
        rows, low = np.arange(len(bars)), np.array([share for _, share in bars])
        axes.barh(rows, low, fc="0.75", ec="0.3", label="low channel")
        axes.barh(rows, 1 - low, left=low, fc="white", ec="0.3", hatch="///", label="high channel")
        axes.axvline(0.5, color="black", linestyle="--", label="noise")
        axes.set_yticks(rows, [name for name, _ in bars], parse_math=False)
        axes.set(xlabel="Share of the energy", xlim=(0, 1), ylim=(max(len(rows), 1) - 0.4, -0.6))
        axes.xaxis.set_major_formatter(_percent)
    add_legend(figure, 3)
    return figure


def draw_ranks(
    figure: Figure | SubFigure, ranks: Mapping[str, Mapping[str, Any]], width: int
) -> None:
    """A panel for each outer key and a line for each inner one, of a run's ranks or of several."""
    panels = add_panels(figure, [*map(name_of, ranks)], min(len(ranks), 4))
    for axes, lines in zip(panels, ranks.values(), strict=True):
        for style, (key, runs) in enumerate(lines.items()):
            if len(runs):
                layers = range(1, np.shape(runs)[-1] + 1)
                draw_runs(axes, layers, np.atleast_2d(runs), name_of(key), style)
        axes.set(xlabel="Layer", ylabel="Rank", ylim=(-0.03 * width, 1.05 * width))
    add_legend(figure, len(MARKERS))


def _percent(share: float, _position: float) -> str:
    return f"{100 * share:g}%"
