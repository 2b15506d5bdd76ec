"""Chebyshev's basis against plain powers: how well conditioned each is, and how accurate."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from hopstack.analysis import operator_matrix, plots
from hopstack.graph.bases import BASES
from hopstack.graph.block_krylov import krylov_blocks
from hopstack.graph.lanczos import block_lanczos
from hopstack.papers.figures.figure import (
    PaperFigure,
    Part,
    Result,
    Results,
    field,
    lead,
    mean_and_error,
    table,
)
from hopstack.papers.figures.public_split import trained

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLOCKS = (3, 10, 30)
_MIXTURES = 16
_CONDITIONED = {
    "powers": ("powers", "renormalised-sym"),
    "Chebyshev": ("chebyshev", "renormalised-sym"),
    "Chebyshev, operator affinity-sym": ("chebyshev", "affinity-sym"),
    "Lanczos": ("lanczos", "renormalised-sym"),
}
_METRICS = {"cora": "accuracy", "chameleon_filtered": "accuracy", "minesweeper": "roc-auc"}
_METRIC_NAMES = {"accuracy": "accuracy", "roc-auc": "ROC AUC"}

_METHOD = f"""\
The first paper leaves open how to do better than truncating the powers of L. The first panel \
gives the condition number of the first m blocks, each flattened to a vector of unit length, where \
X is {_MIXTURES} random mixtures of Cora's features. L is `renormalised-sym` unless stated. \
Lanczos, under the global inner product, is there as the ideal; it is not a setting. The other \
panels train `krylov` with its defaults, which were chosen for powers, and change only `basis` and \
`blocks`. Run k has seed k and the dataset's k-th published split, of which Cora has one. Lines \
are means, and bands one standard deviation."""


def measure_conditioning(seed: int, _device: str) -> Result:
    from hopstack.papers.trials import paper_data

    graph, count = paper_data("cora"), max(BLOCKS)
    mixtures = np.random.default_rng(seed).standard_normal((graph.features.shape[1], _MIXTURES))
    signal, digits = graph.features @ mixtures, {}
    for label, (basis, kind) in _CONDITIONED.items():
        operator = operator_matrix(graph, kind)
        if basis == "lanczos":
            blocks = block_lanczos(operator, signal, count, inner="global").blocks
        else:
            blocks = tuple(islice(krylov_blocks(operator, signal, basis), count))
        columns = np.column_stack([block.ravel() / np.linalg.norm(block) for block in blocks])
        # The first m columns have the singular values of R's leading m × m corner.
        triangle = np.linalg.qr(columns, mode="r")
        conditions = [np.linalg.cond(triangle[:m, :m]) for m in range(1, count + 1)]
        digits[label] = np.log10(conditions).round(2).tolist()
    return digits


def measure_scores(dataset: str, basis: str, seed: int, device: str) -> Result:
    settings = ({"basis": basis, "blocks": blocks} for blocks in BLOCKS)
    metric = _METRICS[dataset]
    return {"scores": [trained(dataset, "krylov", s, seed, device, metric)[1] for s in settings]}


def draw(results: Results) -> "Figure":
    figure = plots.blank_figure(9.5, 7.5)
    first, *others = plots.add_panels(figure, 2, 2).flat
    _draw_conditioning(first, results)
    for axes, (dataset, metric) in zip(others, _METRICS.items(), strict=True):
        for style, basis in enumerate(BASES):
            if len(runs := field(results, f"{dataset}/{basis}", "scores")):
                plots.draw_runs(axes, BLOCKS, runs, plots.name_of(basis), style)
        axes.set(title=plots.name_of(dataset), xscale="log", xlabel="Blocks")
        axes.set_ylabel(f"Test {_METRIC_NAMES[metric]} (%)")
        axes.set_xticks(BLOCKS, map(str, BLOCKS))
        axes.minorticks_off()
    plots.add_legend(figure, len(_CONDITIONED))
    return figure


def _draw_conditioning(axes: "Axes", results: Results) -> None:
    for style, label in enumerate(_CONDITIONED):
        if len(runs := field(results, "conditioning", label)):
            plots.draw_runs(axes, range(1, runs.shape[1] + 1), runs, label, style)
    limit = -np.log10(np.finfo(np.float32).eps)
    axes.axhline(limit, color="0.5", linewidth=0.7)
    axes.text(1, limit + 0.15, "dependent in float32", color="0.3")
    axes.set(title="Conditioning on Cora", xlabel="Blocks", ylabel="log₁₀ of the condition number")


def findings(results: Results) -> list[str]:
    columns = [f"{blocks} blocks" for blocks in BLOCKS]
    conditions = [
        [label, *(f"{10 ** runs[:, blocks - 1].mean():.2g}" for blocks in BLOCKS)]
        for label in _CONDITIONED
        if len(runs := field(results, "conditioning", label))
    ]
    signs: list[int] = []
    found = table(["Condition number", *columns], conditions)
    found += table(["Test score", "", *columns], _score_rows(results, signs))
    if signs:
        found.append(
            f"By the 95% interval of the paired difference, Chebyshev's basis is ahead in "
            f"{signs.count(1)} of these {len(signs)} comparisons, behind in {signs.count(-1)}, and "
            f"within noise in {signs.count(0)}."
        )
    return found


def _score_rows(results: Results, signs: list[int]) -> Iterator[list[str]]:
    """Also adds the outcome of each comparison to `signs`."""
    for dataset, metric in _METRICS.items():
        runs = {basis: field(results, f"{dataset}/{basis}", "scores") for basis in BASES}
        heading = f"{plots.name_of(dataset)}, {_METRIC_NAMES[metric]}"
        for basis, scores in runs.items():
            if len(scores):
                label = f"{plots.name_of(basis)} ({len(scores)} runs)"
                yield [heading, label, *map(mean_and_error, scores.T)]
                heading = ""
        pairs = zip(runs["chebyshev"].T, runs["powers"].T, strict=False)
        if gains := [gain for pair in pairs if (gain := lead(*pair))]:
            signs += [sign for sign, _ in gains]
            yield ["", "difference", *(text for _, text in gains)]


FIGURE = PaperFigure(
    "Chebyshev's basis against plain powers",
    _METHOD,
    (
        Part("conditioning", 3, 0.5, measure_conditioning, "cora"),
        *(
            Part(f"{dataset}/{basis}", 5, 7, partial(measure_scores, dataset, basis), dataset)
            for dataset in _METRICS
            for basis in BASES
        ),
    ),
    draw,
    findings,
)
