"""Where the energy of features and labels lies: in the low channel or the high one."""

from functools import partial

from hopstack.analysis import channel_energy, label_energy, plots
from hopstack.papers.experiment import Result
from hopstack.papers.figures.figure import PaperFigure, Part, Results
from hopstack.papers.measurements import paper_data

_CITATIONS = ("cora", "citeseer", "pubmed")
_OTHERS = ("tolokers", "chameleon_filtered", "minesweeper", "actor", "cornell", "texas")
_DATASETS = (*_CITATIONS, *_OTHERS)
_SIGNALS = ("features", "labels")

_METHOD = """\
The second paper argues that a low-pass filter discards part of every signal, and does not measure \
how much. Each bar divides ‖LP x‖² + ‖HP x‖² between its two terms, with the filters of equation 5 \
at γ = 1, summed over centred columns x. Features are as the dataset stores them. Labels are \
one-hot, and all of them are used, since nothing is chosen by this. Nodes without a neighbour are \
left out. The paper uses the first three graphs; the others are known for links between \
classes."""


def measure(dataset: str, _seed: int, _device: str) -> Result:
    graph = paper_data(dataset).with_task(splits=())
    energies = {"features": channel_energy(graph), "labels": label_energy(graph)}
    return {signal: round(energy.low_share or 0, 4) for signal, energy in energies.items()}


def draw(results: Results) -> "plots.Figure":
    signals = {s.capitalize(): _low_shares(results, _DATASETS, s) for s in _SIGNALS}
    return plots.energy_figure(signals)


def findings(results: Results) -> list[str]:
    sentences = []
    for place, names in [("the citation graphs", _CITATIONS), ("the other graphs", _OTHERS)]:
        if any(results.get(name) for name in names):
            features, labels = (_high_range(_low_shares(results, names, s)) for s in _SIGNALS)
            sentences.append(
                f"On {place} the high channel holds {features} of the features' energy, and "
                f"{labels} of the labels'."
            )
    return [" ".join([*sentences, "Noise would put 50% there."])] if sentences else []


def _low_shares(results: Results, names: tuple[str, ...], signal: str) -> list[tuple[str, float]]:
    return [(plots.name_of(name), results[name][0][signal]) for name in names if results.get(name)]


def _high_range(low_shares: list[tuple[str, float]]) -> str:
    ends = (f"{1 - end(share for _, share in low_shares):.0%}" for end in (max, min))
    return " to ".join(dict.fromkeys(ends))


_PARTS = [Part(name, 1, 0.2, partial(measure, name), name, trains=False) for name in _DATASETS]
FIGURE = PaperFigure("Energy in the low and the high channel", _METHOD, _PARTS, draw, findings)
