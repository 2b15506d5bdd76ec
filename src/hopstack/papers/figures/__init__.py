"""The papers' figures, and some of our own. Importing them loads neither torch nor matplotlib."""

from hopstack.papers.figures import basis, depth, energy, rank, spectrum, tsne
from hopstack.papers.figures.figure import PaperFigure, Part

__all__ = ["FIGURES", "PaperFigure", "Part"]

FIGURES: dict[str, PaperFigure] = {
    "rank": rank.FIGURE,
    "depth": depth.FIGURE,
    "tsne": tsne.FIGURE,
    "spectrum": spectrum.FIGURE,
    "basis": basis.FIGURE,
    "energy": energy.FIGURE,
}
