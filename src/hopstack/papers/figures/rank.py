"""Rank against depth, in networks with random weights on a random graph."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from hopstack.analysis import plots
from hopstack.analysis.rank import NETWORKS, Network, numerical_ranks, singular_values_by_depth
from hopstack.graph.graph import Graph
from hopstack.papers.experiment import Result
from hopstack.papers.figures.figure import PaperFigure, Part, Results, field, table
from hopstack.papers.gain import Gain, verdict
from hopstack.runtime.messages import counted

NODES, EDGE_CHANCE, FEATURES, WIDTH, DEPTH = 1000, 0.01, 500, 128, 100
ACTIVATIONS = ("relu", "tanh", "identity", "leaky-relu", "elu", "sigmoid", "adarelu")
_RUNS = 20
_SECONDS: dict[Network, float] = {"gcn": 0.6, "snowball": 6.5, "krylov": 0.9}

_METHOD = f"""\
The set-up of appendix B, at full size. Each run draws an Erdős–Rényi graph G({NODES:,}, \
{EDGE_CHANCE}) and {FEATURES} standard normal features, whose rows are divided by their sums. It \
passes them through {DEPTH} layers of width {WIDTH} with standard normal weights and no biases; \
a Krylov layer has 3 blocks. Lines are means, and bands one standard deviation. The paper makes \
{_RUNS} runs; the table gives ours. It names no precision or tolerance. We compute in float64, \
and count the singular values above {NODES:,} times the machine epsilon times the largest, as \
NumPy does. Its text names only ReLU, tanh and the identity, so the other activations are our \
choice. AdaReLU is the second paper's, with the threshold ‖x‖₂/√N. We compare with the claims in \
its text, and not with its plotted curves."""


def measure(network: Network, activation: str, seed: int, _device: str) -> Result:
    # A stream of its own, since the weights are drawn from the seed itself.
    random = np.random.default_rng(seed).spawn(1)[0]
    edges = np.triu(random.random((NODES, NODES)) < EDGE_CHANCE, 1)
    features = random.standard_normal((NODES, FEATURES))
    features /= features.sum(axis=1, keepdims=True)
    graph = Graph.from_scipy(edges + edges.T)
    values = singular_values_by_depth(graph, features, network, activation, DEPTH, WIDTH, seed)
    return {
        "ranks": numerical_ranks(values, NODES, np.float64).tolist(),
        "last_float32": int(numerical_ranks(values, NODES, np.float32)[-1]),
    }


def draw(results: Results) -> "plots.Figure":
    figure = plots.blank_figure(11, 9.5)
    upper, lower = figure.subfigures(2, squeeze=False, height_ratios=[4.3, 5.2], hspace=0.03).flat
    upper.suptitle("Each network under every activation", fontweight="bold")
    ranks: dict[str, dict[str, np.ndarray]]
    ranks = {n: {a: _ranks(results, n, a) for a in ACTIVATIONS} for n in NETWORKS}
    plots.draw_ranks(upper, ranks, WIDTH)
    lower.suptitle("Each activation in every network", fontweight="bold")
    plots.draw_ranks(lower, {a: {n: ranks[n][a] for n in NETWORKS} for a in ACTIVATIONS}, WIDTH)
    return figure


def findings(results: Results) -> list[str]:
    rows = [
        [plots.name_of(activation), *(_last_layer(results, n, activation) for n in NETWORKS)]
        for activation in ACTIVATIONS
    ]
    return [
        f"The mean rank of layer {DEPTH}, out of {WIDTH}. After the slash is the rank of the same "
        "values at float32's tolerance, which is what a network in that precision could use.",
        *table(["Activation", *map(plots.name_of, NETWORKS)], rows),
        *table(["Claim", "Verdict", "Evidence"], _claims(results)),
    ]


def _claims(results: Results) -> Iterator[list[str]]:
    if len(relu := _ranks(results, "gcn", "relu")):
        halved = np.flatnonzero(relu.mean(axis=0) <= WIDTH / 2)
        when = f"is halved by layer {halved[0] + 1}" if len(halved) else "is never halved"
        early = len(halved) and halved[0] < DEPTH / 2
        evidence = f"The mean rank {when}, and ends at {relu[:, -1].mean():.1f}"
        yield ["Under ReLU a GCN soon loses rank", verdict(1 if early else -1), evidence]
    if len(tanh := _ranks(results, "gcn", "tanh")):
        lowest = tanh.mean(axis=0).min()
        evidence = f"The mean rank is never below {lowest:.1f}"
        yield ["Under tanh it varies little", verdict(1 if lowest > 0.9 * WIDTH else -1), evidence]
    comparisons = [
        ("The identity keeps more rank than ReLU in a GCN", "gcn", "identity"),
        ("Snowball keeps more rank than a GCN under ReLU", "snowball", "relu"),
        ("Truncated Krylov keeps more rank than a GCN under ReLU", "krylov", "relu"),
    ]
    for claim, network, activation in comparisons:
        favoured = _ranks(results, network, activation)
        if (gain := Gain.paired(map(np.mean, favoured), map(np.mean, relu))).tested:
            ends = f"{favoured[:, -1].mean():.1f} against {relu[:, -1].mean():.1f} at the last"
            yield [claim, verdict(gain.sign), f"{gain} averaged over the layers; {ends}"]


def _ranks(results: Results, network: str, activation: str) -> np.ndarray:
    return field(results, f"{network}/{activation}", "ranks")


def _last_layer(results: Results, network: str, activation: str) -> str:
    if not len(ranks := _ranks(results, network, activation)):
        return "not run"
    coarse = field(results, f"{network}/{activation}", "last_float32").mean()
    return f"{ranks[:, -1].mean():.1f} / {coarse:.1f} ({counted(len(ranks), 'run')})"


_PARTS = [
    Part(f"{network}/{name}", _RUNS, seconds, partial(measure, network, name), trains=False)
    for network, seconds in _SECONDS.items()
    for name in ACTIVATIONS
]
_TITLE = "Rank against depth (Break the Ceiling, Figures 1, 4 and 5)"
FIGURE = PaperFigure(_TITLE, _METHOD, _PARTS, draw, findings)
