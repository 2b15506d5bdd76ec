"""The eigenvalues of the citation graphs' operator."""

from functools import partial

import numpy as np

from hopstack.analysis import plots
from hopstack.analysis.eigenvalues import CENTRES, Spectrum, spectrum
from hopstack.papers.experiment import Result
from hopstack.papers.figures.figure import PaperFigure, Part, Results, field, table
from hopstack.papers.gain import verdict
from hopstack.papers.measurements import paper_data

_DATASETS = ("cora", "citeseer", "pubmed")
_WAYS = {"counted": True, "estimated": False}

_METHOD = """\
A histogram of the eigenvalues of D̃^-½ Ã D̃^-½, in bins of 0.05. Bars count every eigenvalue. \
Dots are the estimate that large graphs get, from 200 sparse products with random vectors. PubMed \
is only estimated, and CiteSeer is without its 15 unlabelled nodes."""


def measure(dataset: str, exact: bool, seed: int, _device: str) -> Result:
    found = spectrum(paper_data(dataset), exact=exact, seed=seed)
    return {"shares": found.shares.round(5).tolist()}


def draw(results: Results) -> "plots.Figure":
    spectra = {plots.name_of(dataset): _spectra(results, dataset) for dataset in _DATASETS}
    return plots.spectrum_figure(spectra)


def findings(results: Results) -> list[str]:
    rows, ranks = [], []
    for dataset in _DATASETS:
        if spectra := _spectra(results, dataset):
            best, *others = spectra
            ranks.append(_rank_for_nine_tenths(best))
            shares = (best.negative, best.near_zero, ranks[-1])
            error = f"{np.abs(others[0].shares - best.shares).max():.2%}" if others else ""
            rows.append([plots.name_of(dataset), *(f"{share:.1%}" for share in shares), error])
    if not rows:
        return []
    outcome = verdict(1 if min(ranks) > 0.1 else -1).lower()
    header = ["", "Negative", "Within 0.125 of 0", "Needed for 90% of ‖L‖²", "Estimate's worst bin"]
    return [
        *table(header, rows),
        f"The operator is not of low rank: **{outcome}**. To keep 90% of its squared Frobenius "
        f"norm takes at least {min(ranks):.0%} of the eigenvalues; we would call under 10% low.",
    ]


def _spectra(results: Results, dataset: str) -> list[Spectrum]:
    """The first run of each way, the counted one first."""
    runs = {exact: field(results, f"{dataset}/{way}", "shares") for way, exact in _WAYS.items()}
    return [Spectrum(CENTRES, shares[0], exact) for exact, shares in runs.items() if len(shares)]


def _rank_for_nine_tenths(found: Spectrum) -> float:
    order = np.argsort(-np.abs(found.centres))
    shares = np.pad(found.shares[order].cumsum(), (1, 0))
    squares = np.pad((found.shares * found.centres**2)[order].cumsum(), (1, 0))
    return float(np.interp(0.9 * squares[-1], squares, shares))


_PARTS = [
    Part(f"{name}/{way}", 1, 3 if exact else 0.3, partial(measure, name, exact), name, trains=False)
    for name in _DATASETS
    for way, exact in _WAYS.items()
    if not (exact and name == "pubmed")
]
_TITLE = "The operator's spectrum (Break the Ceiling, Figure 6)"
FIGURE = PaperFigure(_TITLE, _METHOD, _PARTS, draw, findings)
