"""Chebyshev's basis against plain powers: how well conditioned each is, and how accurate."""

from functools import partial
from itertools import islice, product
from typing import TYPE_CHECKING

import numpy as np

from hopstack.analysis import operator_matrix, plots
from hopstack.hops.block_krylov import krylov_blocks
from hopstack.papers.experiment import Result
from hopstack.papers.figures.figure import (
    PaperFigure,
    Part,
    Results,
    field,
    lead,
    mean_and_error,
    table,
)
from hopstack.papers.figures.public_split import trained
from hopstack.papers.measurements import paper_data

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLOCKS = (3, 10, 30)
_MIXTURES = 16
_DEFAULT, _STRETCHED = "powers/renormalised-sym", "chebyshev/stretched-sym"
_VARIANTS = {name: name.split("/") for name in (_DEFAULT, "chebyshev/renormalised-sym", _STRETCHED)}
_METRICS = {"cora": "accuracy", "chameleon_filtered": "accuracy", "minesweeper": "roc-auc"}
_METRIC_NAMES = {"accuracy": "accuracy", "roc-auc": "ROC AUC"}
_FLOAT32_DIGITS = -np.log10(np.finfo(np.float32).eps)

_METHOD = f"""\
The first paper leaves open how to do better than truncating the powers of L. The upper row gives \
the condition number of the first m blocks, each flattened to a vector of unit length, where X is \
{_MIXTURES} random mixtures of the features. Above the grey line the blocks are dependent in \
float32, and near 10¹⁶ float64 can no longer measure it. The lower row trains `krylov` with its \
defaults, which were chosen for powers of `renormalised-sym`, and changes only `basis`, `operator` \
and `blocks`. Run k has seed k and the dataset's k-th published split, of which Cora has one. \
Lines are means, and bands one standard deviation."""


def measure_conditioning(dataset: str, seed: int, _device: str) -> Result:
    graph, count = paper_data(dataset), max(BLOCKS)
    mixtures = np.random.default_rng(seed).standard_normal((graph.features.shape[1], _MIXTURES))
    signal, digits = graph.features @ mixtures, {}
    for variant, (basis, kind) in _VARIANTS.items():
        blocks = islice(krylov_blocks(operator_matrix(graph, kind), signal, basis), count)
        columns = np.column_stack([block.ravel() / np.linalg.norm(block) for block in blocks])
        # The first m columns have the singular values of R's leading m × m corner.
        triangle = np.asarray(np.linalg.qr(columns, mode="r"))
        conditions = [np.linalg.cond(triangle[:m, :m]) for m in range(1, count + 1)]
        digits[variant] = np.log10(conditions).round(2).tolist()
    return digits


def measure_scores(dataset: str, variant: str, seed: int, device: str) -> Result:
    (basis, kind), metric = _VARIANTS[variant], _METRICS[dataset]
    settings = ({"basis": basis, "operator": kind, "blocks": blocks} for blocks in BLOCKS)
    return {"scores": [trained(dataset, "krylov", s, seed, device, metric)[1] for s in settings]}


def draw(results: Results) -> "Figure":
    figure, grid = plots.panels(2, len(_METRICS))
    for (upper, lower), dataset in zip(grid.T, _METRICS, strict=True):
        _draw_dataset(upper, lower, results, dataset)
    plots.add_legend(figure, len(_VARIANTS))
    return figure


def _draw_dataset(upper: "Axes", lower: "Axes", results: Results, dataset: str) -> None:
    for style, variant in enumerate(_VARIANTS):
        if len(digits := _digits(results, dataset, variant)):
            plots.draw_runs(upper, range(1, digits.shape[1] + 1), digits, _label(variant), style)
        if len(scores := _scores(results, dataset, variant)):
            plots.draw_runs(lower, BLOCKS, scores, _label(variant), style)
    upper.axhline(_FLOAT32_DIGITS, color="0.6", linewidth=0.7)
    upper.set(title=plots.name_of(dataset), xlabel="Blocks", ylabel="log₁₀ of the condition number")
    upper.set_ylim(0, 17)
    lower.set(xscale="log", xlabel="Blocks", ylabel=f"Test {_METRIC_NAMES[_METRICS[dataset]]} (%)")
    lower.set_xticks(BLOCKS, map(str, BLOCKS))
    lower.minorticks_off()


def findings(results: Results) -> list[str]:
    rows = []
    for dataset, variant in product(_METRICS, _VARIANTS):
        digits, scores = _digits(results, dataset, variant), _scores(results, dataset, variant)
        if len(scores):
            condition = f"{10 ** digits[:, -1].mean():.0e}" if len(digits) else "not run"
            names = [plots.name_of(dataset), _label(variant), condition, str(len(scores))]
            rows.append([*names, *map(mean_and_error, scores.T)])
    header = ["", "", f"Condition, {BLOCKS[-1]} blocks", "Runs", *(f"{m} blocks" for m in BLOCKS)]
    outcomes = [text for dataset in _METRICS if (text := _outcome(results, dataset))]
    if outcomes:
        rule = "Against the default, by the 95% interval of the paired difference"
        return [
            *table(header, rows),
            f"{rule}, Chebyshev's basis on `stretched-sym` is {'; '.join(outcomes)}.",
        ]
    return table(header, rows)


def _outcome(results: Results, dataset: str) -> str | None:
    chebyshev, powers = (_scores(results, dataset, name).T for name in (_STRETCHED, _DEFAULT))
    signs = [gain[0] for pair in zip(chebyshev, powers, strict=False) if (gain := lead(*pair))]
    if not signs:
        return None
    counts = f"ahead in {signs.count(1)} and behind in {signs.count(-1)} of {len(signs)}"
    return f"{counts} on {plots.name_of(dataset)}"


def _digits(results: Results, dataset: str, variant: str) -> np.ndarray:
    return field(results, f"{dataset}/conditioning", variant)


def _scores(results: Results, dataset: str, variant: str) -> np.ndarray:
    return field(results, f"{dataset}/{variant}", "scores")


def _label(variant: str) -> str:
    basis, kind = _VARIANTS[variant]
    return f"{plots.name_of(basis)}, {kind}"


def _parts(dataset: str) -> list[Part]:
    runs, seconds = (3, 13) if dataset == "minesweeper" else (5, 5)
    return [
        Part(
            f"{dataset}/conditioning",
            3,
            0.5,
            partial(measure_conditioning, dataset),
            dataset,
            trains=False,
        ),
        *(
            Part(
                f"{dataset}/{variant}",
                runs,
                seconds,
                partial(measure_scores, dataset, variant),
                dataset,
            )
            for variant in _VARIANTS
        ),
    ]


FIGURE = PaperFigure(
    "Chebyshev's basis against plain powers",
    _METHOD,
    tuple(part for dataset in _METRICS for part in _parts(dataset)),
    draw,
    findings,
)
