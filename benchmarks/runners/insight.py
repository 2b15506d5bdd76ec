"""Whether suggestions, suspect labels, explanations and prediction sets do what they promise.

    python -m benchmarks.runners.insight                     all of it
    python -m benchmarks.runners.insight suggest --on cora   one part, on one of its graphs
    python -m benchmarks.runners.insight --seed 100          other seeds, for trying a change out

Exits with 1 if a target is missed.
"""

import argparse
import logging
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

import hopstack
from benchmarks.data.places import TABLES
from hopstack import Graph, NodeClassifier
from hopstack.analysis.explain.doubts import suspects
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.workspace import Workspace
from hopstack.workflows.demo import write_digits
from hopstack.workflows.fit import fit_to_folder

# A line to print, and whether its target is met.
Results = Iterator[tuple[str, bool]]


@cache
def load(name: str) -> Graph:
    if name != "facebook_pages":
        return hopstack.load_dataset(name).with_task(splits=())
    folder = TABLES / name
    return hopstack.read_graph(
        edges=folder / "facebook_edges.csv",
        nodes=folder / "facebook_target.csv",
        features=folder / "facebook_features.json",
        label="page_type",
    )


def only(graph: Graph, rows: np.ndarray) -> Graph:
    """The graph with every label but these hidden."""
    known = np.isin(np.arange(graph.num_nodes), rows) & graph.labels.known
    return graph.with_task(labels=replace(graph.labels, known=known))


def drawn(graph: Graph, count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).choice(np.flatnonzero(graph.labels.known), count, False)


def others(graph: Graph, rows: np.ndarray) -> np.ndarray:
    return np.setdiff1d(np.flatnonzero(graph.labels.known), rows)


def spread(values: list[float] | np.ndarray) -> str:
    error = np.std(values, ddof=1) / len(values) ** 0.5
    return f"{100 * np.mean(values):.1f} ± {100 * error:.1f}"


def accuracy(graph: Graph, rows: np.ndarray, seed: int) -> float:
    """Of auto with these labels, on all the other nodes."""
    answers = NodeClassifier(random_state=seed).fit(only(graph, rows)).predict(graph)
    return np.mean((answers == graph.labels.classes[graph.labels.targets])[others(graph, rows)])


def suggest(seed: int, on: list[str] | None) -> Results:
    gains = []
    for name in on or ("cora", "citeseer", "pubmed"):
        graph, chosen, random = load(name), [], []
        for run in range(seed, seed + 10):
            ids = NodeClassifier(random_state=run).suggest(graph.with_task(labels=None), 30)["id"]
            chosen.append(accuracy(graph, [graph.ids.index_of(each) for each in ids], run))
            random.append(accuracy(graph, drawn(graph, 30, run), run))
        gains.append(np.subtract(chosen, random))
        yield f"{name}: suggested {spread(chosen)}, random {spread(random)}", True
    yield f"gain {spread(np.mean(gains, axis=0))} points (target: 2)", np.mean(gains) >= 0.02


def second_round(seed: int, on: list[str] | None) -> Results:
    """Thirty more labels, after thirty random ones."""
    for name in on or ("cora", "citeseer", "pubmed"):
        graph, chosen, random = load(name), [], []
        for run in range(seed, seed + 5):
            rows = drawn(graph, 60, run)
            begun = only(graph, rows[:30])
            model = NodeClassifier(effort="quick", random_state=run).fit(begun)
            more = [graph.ids.index_of(each) for each in model.suggest(begun, 30)["id"]]
            chosen.append(accuracy(graph, np.append(rows[:30], more), run))
            random.append(accuracy(graph, rows, run))
        yield f"{name}: suggested {spread(chosen)}, random {spread(random)}", True


def flipped(seed: int, on: list[str] | None) -> Results:
    for name in on or ("cora",):
        graph, shares = load(name), []
        labels, classes = graph.labels, len(graph.labels.classes)
        for run in range(seed, seed + 10):
            rows, targets = drawn(graph, 640, run), labels.targets.copy()
            wrong = rows[:64]
            targets[wrong] += np.random.default_rng([run, 1]).integers(1, classes, len(wrong))
            noisy = only(graph.with_task(labels=replace(labels, values=targets % classes)), rows)
            held_out = Pipeline.fit(Plan.of(noisy, random_state=run), noisy, Workspace())[
                0
            ].held_out
            shares.append(np.isin(held_out.examples.rows[suspects(held_out, 30)], wrong).sum() / 30)
        text = f"{name}: {spread(shares)}% of the top 30 (worst run {min(shares):.0%}; target: 80)"
        yield text, np.mean(shares) >= 0.8


def without_edge(graph: Graph, node: int, other: int) -> Graph:
    edge = sparse.csr_array(([1, 1], ([node, other], [other, node])), graph.adjacency.shape)
    return graph.with_dataset(matrix=(graph.adjacency - graph.adjacency * edge).astype(np.float32))


def without_column(graph: Graph, column: int) -> Graph:
    kept = (np.arange(graph.features.shape[1]) != column).astype(np.float32)
    features = sparse.csr_array(graph.features @ sparse.diags_array(kept))
    nodes = replace(graph.dataset.nodes, features=features)
    return graph.changed(dataset=graph.dataset.with_nodes(nodes))


def falls(model: NodeClassifier, graph: Graph, node: int, seed: int) -> dict[str, list[float]]:
    """How far the probability falls without what is ranked first, and without a random one.

    Things are removed from the raw graph, so this shares no code with the explanation. Random
    columns are among the node's own words, since most others would do nothing.
    """
    found = model.explain(graph, graph.ids[node])
    target = [str(name) for name in model.classes_].index(found["class"])
    neighbour = found["neighbours"][0]
    named = [each["value"] for each in found["reasons"] if each["effect"] > 0 and each["value"]]

    def fall(changed: Graph) -> float:
        return found["probability"] - model.predict_proba(changed)[node, target]

    cuts = {
        graph.ids[int(k)]: fall(without_edge(graph, node, k))
        for k in graph.adjacency[[node]].indices
    }
    words = np.random.default_rng([seed, node]).permutation(graph.features[[node]].nonzero()[1])
    # Where no reason names a word, one of the node's own stands for it.
    columns = [int([*re.findall(r"feature (\d+)", " ".join(named)), words[-1]][0]), *words[:3]]
    first, *random = (fall(without_column(graph, k)) for k in columns)
    by_neighbour = [cuts[neighbour["id"]], np.mean([*cuts.values()])]
    by_column = [first, np.mean(random)]
    return {
        "first word": by_column,
        "first neighbour": by_neighbour,
        "best possible neighbour": [max(cuts.values()), by_neighbour[1]],
    }


def explain(seed: int, on: list[str] | None) -> Results:
    """On Cora with 140 random labels. `on` names models. The first line has the target."""
    graph, rows = load("cora"), drawn(load("cora"), 140, seed)
    nodes = np.random.default_rng([seed, 1]).choice(others(graph, rows), 100, replace=False)
    for name in on or ("auto", "gcn"):
        model = NodeClassifier(name, random_state=seed).fit(only(graph, rows))
        found = [falls(model, graph, node, seed) for node in nodes.tolist()]
        for line, kind in enumerate(found[0]):
            first, chance = np.transpose([each[kind] for each in found])
            ratio = first.mean() / chance.mean()
            text = f"{name}, {kind}: {spread(first)} points, random {spread(chance)}, {ratio:.1f}×"
            met = first.mean() >= 3 * max(chance.mean(), 0)
            yield (text, True) if line else (f"{text} (target: 3)", met)


def sets(seed: int, on: list[str] | None) -> Results:
    for name in on or ("cora", "facebook_pages"):
        graph, covered, sizes = load(name), [], []
        for run in range(seed, seed + 5):
            rows = drawn(graph, 500, run)
            model, test = (
                NodeClassifier(random_state=run).fit(only(graph, rows)),
                others(graph, rows),
            )
            found = model.predict_sets(graph, 0.9)[test]
            truth = graph.labels.classes[graph.labels.targets[test], None] == model.classes_
            covered.append((found & truth).any(axis=1).mean())
            sizes.append(found.sum(axis=1).mean())
        text = f"cover {spread(covered)}% ({min(covered):.1%} to {max(covered):.1%}; target: 87-95)"
        met = min(covered) >= 0.87 and max(covered) <= 0.95 and max(sizes) < 1.6
        yield f"{name}: {text}, {np.mean(sizes):.2f} labels (target: under 1.6)", met


def report(seed: int, on: list[str] | None) -> Results:
    for name in on or ("demo", "facebook_pages", "mutag"):
        with tempfile.TemporaryDirectory() as temporary:
            out = Path(temporary)
            if name == "demo":
                write_digits(out)
                data = hopstack.read_graph(out / "edges.csv", out / "nodes.csv", label="digit")
            elif name == "mutag":
                data = hopstack.load_dataset(name)
            else:
                data = only(load(name), drawn(load(name), load(name).num_nodes // 50, seed))
            plan = Plan.of(data, random_state=0 if name == "mutag" else seed)
            seconds = fit_to_folder(plan, data, Workspace(), out)["seconds"]["report"]
            size = (out / "report.html").stat().st_size
        yield f"{name}: {seconds:.1f} s, {size / 1e3:.0f} kB (target: under 5 MB)", size < 5e6


def main() -> None:
    parts = {f.__name__: f for f in (suggest, second_round, flipped, explain, sets, report)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("part", nargs="?", choices=parts)
    parser.add_argument("--on", nargs="+", help="The part's graphs, or for explain its models.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.getLogger("hopstack").setLevel(logging.ERROR)
    missed = False
    for name in [options.part] if options.part else parts:
        for text, met in parts[name](options.seed, options.on):
            print(f"{name:13}{text}{'' if met else '  MISSED'}", flush=True)
            missed |= not met
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
