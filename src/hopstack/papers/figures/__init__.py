"""The papers' figures, and some of our own. Only drawing them loads matplotlib."""

from hopstack.papers.figures import basis, depth, energy, rank, spectrum, tsne

FIGURES = {
    "rank": rank.FIGURE,
    "depth": depth.FIGURE,
    "tsne": tsne.FIGURE,
    "spectrum": spectrum.FIGURE,
    "basis": basis.FIGURE,
    "energy": energy.FIGURE,
}
