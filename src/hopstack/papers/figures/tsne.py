"""t-SNE of what the first paper's three networks make of Cora."""

from functools import partial
from statistics import median
from typing import Any

import numpy as np

from hopstack.analysis import plots
from hopstack.models.presets import Preset, find_preset
from hopstack.papers.ceiling import NETWORKS
from hopstack.papers.cost import node_run
from hopstack.papers.experiment import Result
from hopstack.papers.figures.figure import PaperFigure, Part, Results, field, table
from hopstack.papers.gain import verdict
from hopstack.papers.measurements import paper_data, percent, trained

_PUBLISHED = "/published"
_TITLES = {
    **{model + _PUBLISHED: f"{name}, published setting" for name, model in NETWORKS.items()},
    "input": "Input features",
    **{model: f"{name}, default setting" for name, model in NETWORKS.items()},
}
_COMPONENTS, _NEIGHBOURS, _GRID, _SECONDS = 50, 10, 500, 20

_METHOD = f"""\
Every node of Cora, after training on the public split. The features are the last hidden layer's \
output, cut to {_COMPONENTS} principal components and laid out by scikit-learn's t-SNE with \
perplexity 30; the paper names neither its layer nor its t-SNE settings. The published settings \
are Table 3's: 12 layers of 1,400 and 6 of 3,800 for the Snowballs, and 30 blocks at width 500 for \
Krylov. This package's far cheaper defaults, and the input with rows of unit length, are our \
additions. The picture is of the first run."""


def _preset(name: str) -> Preset:
    model = name.removesuffix(_PUBLISHED)
    return Preset(model, {}) if model == name else find_preset(f"{model}-cora-public")


def _seconds(name: str) -> float:
    if not name.endswith(_PUBLISHED):
        return _SECONDS
    return _SECONDS + node_run("cora", "public", True, _preset(name)).reference_seconds


def measure(name: str, seed: int, device: str) -> Result:
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE
    from sklearn.metrics import silhouette_score
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import normalize

    graph, accuracy = paper_data("cora"), None
    if name == "input":
        features = normalize(graph.features).toarray()
    else:
        preset = _preset(name)
        model, accuracy = trained("cora", preset.model, preset.settings, seed, device)
        features = model.transform(graph)
    reduced = PCA(min(_COMPONENTS, *features.shape), random_state=seed).fit_transform(features)
    points = TSNE(perplexity=30, random_state=seed).fit_transform(reduced)

    classes, test = graph.labels.values, graph.splits[0].test
    nearest = NearestNeighbors(n_neighbors=_NEIGHBOURS).fit(points).kneighbors()[1]
    on_grid = np.rint((points - points.min(axis=0)) / np.ptp(points, axis=0).max() * _GRID)
    return {
        "accuracy": accuracy,
        "silhouette": round(float(silhouette_score(features[test], classes[test])), 3),
        "alike": percent(float(np.mean(classes[nearest[test]] == classes[test, None]))),
        "points": [on_grid[classes == each].T.astype(int).tolist() for each in np.unique(classes)],
    }


def draw(results: Results) -> "plots.Figure":
    drawn = {name: title for name, title in _TITLES.items() if results.get(name)}
    figure = plots.blank_figure(12, 4 * -(-len(drawn) // 3) + 0.6)
    ring = {"boxstyle": "circle", "facecolor": "white"}
    for axes, name in zip(plots.add_panels(figure, drawn.values(), 3), drawn, strict=True):
        axes.set(xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])
        for index, (x, y) in enumerate(results[name][0]["points"]):
            style: dict[str, Any] = {"color": plots.COLOURS[index], "marker": plots.MARKERS[index]}
            axes.plot(x, y, ls="", ms=4, mew=0.6, mfc="none", label=str(index), **style)
            if name != "input":
                axes.text(median(x), median(y), str(index), ha="center", va="center", bbox=ring)
    plots.add_legend(figure, len(plots.MARKERS), "Class. A ringed number is at the class's median")
    for legend in figure.legends:
        for line in legend.get_lines():
            line.set(markersize=8, markeredgewidth=1.2)
    return figure


def findings(results: Results) -> list[str]:
    alike = {name: field(results, name, "alike").mean() for name in _TITLES if results.get(name)}
    rows = [
        [
            _TITLES[name],
            str(len(results[name])),
            "" if name == "input" else f"{field(results, name, 'accuracy').mean():.1f}",
            f"{field(results, name, 'silhouette').mean():.2f}",
            f"{share:.1f}%",
        ]
        for name, share in alike.items()
    ]
    nearest = f"Of the {_NEIGHBOURS} nearest in the picture, in the same class"
    found = table(["Test nodes", "Runs", "Accuracy", "Silhouette of the classes", nearest], rows)
    if "input" in alike and len(alike) > 1:
        least = min(share for name, share in alike.items() if name != "input")
        outcome = verdict(1 if least > alike["input"] else -1).lower()
        found.append(
            f"The networks' features set the classes apart: **{outcome}**. "
            f"At least {least:.1f}% of a test node's neighbours in the picture share its class, "
            f"against {alike['input']:.1f}% for the input."
        )
    return found


_PARTS = [Part(name, 1, _seconds(name), partial(measure, name), "cora") for name in _TITLES]
_TITLE = "t-SNE of the learned features (Break the Ceiling, Figure 3)"
FIGURE = PaperFigure(_TITLE, _METHOD, _PARTS, draw, findings)
