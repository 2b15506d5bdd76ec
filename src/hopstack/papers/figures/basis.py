"""Chebyshev's basis against plain powers: how well conditioned each is, and how accurate."""

from collections.abc import Iterator
from functools import partial
from itertools import islice, product

import numpy as np

from hopstack.analysis import operator_matrix, plots
from hopstack.hops.block_krylov import krylov_blocks
from hopstack.papers.experiment import Result
from hopstack.papers.figures.figure import PaperFigure, Part, Results, field, table
from hopstack.papers.gain import Gain, mean_and_error
from hopstack.papers.measurements import paper_data, trained
from hopstack.targets.scales import spelt

BLOCKS = (3, 10, 30)
_MIXTURES = 16
_DEFAULT, _STRETCHED = "powers/renormalised-sym", "chebyshev/stretched-sym"
_VARIANTS = {name: name.split("/") for name in (_DEFAULT, "chebyshev/renormalised-sym", _STRETCHED)}
_METRICS = {"cora": "accuracy", "chameleon_filtered": "accuracy", "minesweeper": "roc-auc"}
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


def draw(results: Results) -> "plots.Figure":
    figure, count = plots.blank_figure(11.1, 6.5), len(_METRICS)
    panels = plots.add_panels(figure, [*map(plots.name_of, _METRICS), *[""] * count], count)
    for dataset, upper, lower in zip(_METRICS, panels[:count], panels[count:], strict=True):
        for style, variant in enumerate(_VARIANTS):
            digits, label = _digits(results, dataset, variant), _label(variant)
            plots.draw_runs(upper, range(1, digits.shape[-1] + 1), digits, label, style)
            plots.draw_runs(lower, BLOCKS, _scores(results, dataset, variant), label, style)
        upper.axhline(_FLOAT32_DIGITS, color="0.6", linewidth=0.7)
        upper.set(xlabel="Blocks", ylabel="log₁₀ of the condition number", ylim=(0, 17))
        lower.set(xlabel="Blocks", ylabel=f"Test {spelt(_METRICS[dataset])} (%)")
        plots.log_ticks(lower, BLOCKS)
    plots.add_legend(figure, len(_VARIANTS))
    return figure


def findings(results: Results) -> list[str]:
    rows = []
    for dataset, variant in product(_METRICS, _VARIANTS):
        digits, scores = _digits(results, dataset, variant), _scores(results, dataset, variant)
        if len(scores):
            condition = f"{10 ** digits[:, -1].mean():.0e}" if len(digits) else "not run"
            names = [plots.name_of(dataset), _label(variant), condition, str(len(scores))]
            rows.append([*names, *map(mean_and_error, scores.T)])
    header = ["", "", f"Condition, {BLOCKS[-1]} blocks", "Runs", *(f"{m} blocks" for m in BLOCKS)]
    found = table(header, rows)
    if outcomes := [text for dataset in _METRICS if (text := _outcome(results, dataset))]:
        rule = "Against the default, by the 95% interval of the paired difference"
        found.append(f"{rule}, Chebyshev's basis on `stretched-sym` is {'; '.join(outcomes)}.")
    return found


def _outcome(results: Results, dataset: str) -> str | None:
    chebyshev, powers = (_scores(results, dataset, name).T for name in (_STRETCHED, _DEFAULT))
    signs = [gain.sign for gain in map(Gain.paired, chebyshev, powers) if gain.tested]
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


def _parts() -> Iterator[Part]:
    for dataset in _METRICS:
        conditioning = partial(measure_conditioning, dataset)
        yield Part(f"{dataset}/conditioning", 3, 0.5, conditioning, dataset, trains=False)
        runs, seconds = (3, 13) if dataset == "minesweeper" else (5, 5)
        for variant in _VARIANTS:
            scores = partial(measure_scores, dataset, variant)
            yield Part(f"{dataset}/{variant}", runs, seconds, scores, dataset)


_TITLE = "Chebyshev's basis against plain powers"
FIGURE = PaperFigure(_TITLE, _METHOD, [*_parts()], draw, findings)
